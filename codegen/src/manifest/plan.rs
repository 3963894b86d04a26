//! Works out the launches for given sizes and views.

use super::{Argument, Manifest, Size, Slot};
use actlow_ir::{Error, Sizes};
use std::collections::BTreeMap;

/// Where a tensor lies in its buffer. A row runs along the last axis, and element `c` of row `r`
/// is element `offset + r * row_stride + c` of the buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View {
    /// The elements before the first.
    pub offset: u64,
    /// The elements from one row's start to the next; `None` if rows are adjacent.
    pub row_stride: Option<u64>,
}

/// The view of each input and output. One that is left out is dense, at offset 0.
pub type Views = BTreeMap<Slot, View>;

/// What to allocate and launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The shape of each output.
    pub output_shapes: Vec<Vec<u64>>,
    /// The bytes in each scratch buffer, a multiple of 16 that may be 0.
    pub scratch_bytes: Vec<u64>,
    /// The launches, in order. Each must see all that earlier ones wrote.
    pub dispatches: Vec<Dispatch>,
}

/// One launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dispatch {
    /// The position in [`Manifest::kernels`].
    pub kernel: usize,
    /// The groups along x and y, neither 0.
    pub groups: [u32; 2],
    /// The value of each parameter.
    pub params: Vec<u32>,
    /// The bytes read and written.
    pub bytes_moved: u64,
}

impl Manifest {
    /// Chooses the variants for these sizes and views. Fails if a size is missing or a
    /// [check](Manifest::checks) does not hold.
    pub fn plan(&self, sizes: &Sizes, views: &Views) -> Result<Plan, Error> {
        super::json::check_version(self.version)?;
        if let Some(name) = self.dims.keys().find(|name| !sizes.contains_key(*name)) {
            return Err(Error::new(format!("the dimension `{name}` has no size")));
        }
        let launch = Launch {
            manifest: self,
            sizes,
            views,
        };
        for check in &self.checks {
            if launch.value(&check.holds)? == 0 {
                return Err(Error::new(&check.otherwise));
            }
        }
        let shape = |output: &Argument| launch.values(&output.shape);
        Ok(Plan {
            output_shapes: self.outputs.iter().map(shape).collect::<Result<_, _>>()?,
            scratch_bytes: launch.values(&self.scratch)?,
            dispatches: launch.dispatches()?,
        })
    }
}

struct Launch<'a> {
    manifest: &'a Manifest,
    sizes: &'a Sizes,
    views: &'a Views,
}

impl Launch<'_> {
    fn dispatches(&self) -> Result<Vec<Dispatch>, Error> {
        let mut dispatches = Vec::new();
        for step in &self.manifest.steps {
            let conditions = self.values(step.variants.iter().map(|variant| &variant.when))?;
            let chosen = conditions.iter().position(|&holds| holds != 0);
            let chosen =
                chosen.ok_or_else(|| Error::new("no kernel suits these sizes and views"))?;
            for &kernel in &step.variants[chosen].kernels {
                let entry = self.manifest.kernels.get(kernel).ok_or_else(malformed)?;
                let groups = [self.word(&entry.groups[0])?, self.word(&entry.groups[1])?];
                if groups.contains(&0) {
                    continue;
                }
                let params = entry.params.iter().map(|param| self.word(&param.value));
                dispatches.push(Dispatch {
                    kernel,
                    groups,
                    params: params.collect::<Result<_, _>>()?,
                    bytes_moved: self.value(&entry.bytes_moved)?,
                });
            }
        }
        Ok(dispatches)
    }

    fn word(&self, size: &Size) -> Result<u32, Error> {
        let value = self.value(size)?;
        u32::try_from(value)
            .map_err(|_| Error::new(format!("the size {value} is past the limit of 2^32 - 1")))
    }

    fn values<'s>(&self, sizes: impl IntoIterator<Item = &'s Size>) -> Result<Vec<u64>, Error> {
        sizes.into_iter().map(|size| self.value(size)).collect()
    }

    fn value(&self, size: &Size) -> Result<u64, Error> {
        size.eval(&|leaf| self.leaf(leaf)).ok_or_else(malformed)
    }

    fn leaf(&self, leaf: &Size) -> Option<u64> {
        let view = |slot| self.views.get(slot).copied().unwrap_or_default();
        match leaf {
            Size::Offset(slot) => Some(view(slot).offset),
            Size::RowStride(slot) => view(slot).row_stride.or_else(|| self.row_length(*slot)),
            _ => leaf.dimension(self.sizes),
        }
    }

    fn row_length(&self, slot: Slot) -> Option<u64> {
        let argument = match slot {
            Slot::Input(index) => self.manifest.inputs.get(index)?,
            Slot::Output(index) => self.manifest.outputs.get(index)?,
            Slot::Scratch(_) | Slot::Status => return None,
        };
        let length = argument.shape.last().unwrap_or(&Size::Fixed(1));
        length.eval(&|leaf| leaf.dimension(self.sizes))
    }
}

fn malformed() -> Error {
    Error::new("the manifest refers to something that it does not define")
}
