//! A host compiles only the kernels that it launches, and each once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, PoisonError};

/// What a driver made of each kernel so far, by the kernel's position in its module.
pub(crate) struct Compiled<T>(Mutex<HashMap<usize, T>>);

impl<T: Clone> Compiled<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get<E>(
        &self,
        kernel: usize,
        compile: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(match known.entry(kernel) {
            Entry::Occupied(found) => found.get().clone(),
            Entry::Vacant(slot) => slot.insert(compile()?).clone(),
        })
    }
}
