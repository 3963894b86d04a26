//! Matches data with declared types, and reads the named sizes off it.

use crate::{Dim, Error, Graph, Sizes, Tensor, Type};

impl Graph {
    /// Checks `inputs`, in the order declared, and returns the size of each named dimension.
    pub fn bind(&self, inputs: &[Tensor]) -> Result<Sizes, Error> {
        let declared: Vec<_> = self
            .inputs()
            .iter()
            .map(|input| (input.name.as_str(), &input.ty))
            .collect();
        bind(&declared, inputs)
    }
}

impl Type {
    /// The shape at launch. Fails if a size is unknown or negative, or the tensor too large to index.
    pub fn resolve(&self, sizes: &Sizes) -> Result<Vec<usize>, Error> {
        if let Some(name) =
            (self.shape.iter().flat_map(Dim::names)).find(|&name| !sizes.contains_key(name))
        {
            return Err(Error::new(format!("no input gives the size of `{name}`")));
        }
        let shape: Option<Vec<usize>> = (self.shape.iter())
            .map(|dim| dim.resolve(sizes)?.try_into().ok())
            .collect();
        let indexable = |shape: &Vec<usize>| {
            let bytes = |total: usize, &size: &usize| total.checked_mul(size.max(1));
            shape.iter().try_fold(self.dtype.bytes(), bytes).is_some()
        };
        shape.filter(indexable).ok_or_else(|| {
            let given: Vec<_> = sizes
                .iter()
                .map(|(name, size)| format!("{name} = {size}"))
                .collect();
            Error::new(format!(
                "{self} has no valid shape where {}",
                given.join(", ")
            ))
        })
    }
}

/// Checks each tensor against its name and type, and returns the size of each named dimension.
pub fn bind(declared: &[(&str, &Type)], inputs: &[Tensor]) -> Result<Sizes, Error> {
    if declared.len() != inputs.len() {
        return Err(Error::new(format!(
            "the graph takes {} inputs, not {}",
            declared.len(),
            inputs.len()
        )));
    }
    let mut sizes = Sizes::new();
    for (&(name, ty), tensor) in declared.iter().zip(inputs) {
        if tensor.dtype() != ty.dtype || tensor.shape().len() != ty.rank() {
            return Err(mismatch(name, ty, tensor));
        }
        for (dim, &size) in ty.shape.iter().zip(tensor.shape()) {
            if let Some(dim) = dim.as_name() {
                sizes.entry(dim.into()).or_insert(size as u64);
            }
        }
    }
    for (&(name, ty), tensor) in declared.iter().zip(inputs) {
        let expected = ty.resolve(&sizes)?;
        if expected != tensor.shape() {
            let help = format!("the sizes seen so far make its shape {expected:?}");
            let named = ty.shape.iter().any(|dim| dim.as_fixed().is_none());
            let error = mismatch(name, ty, tensor);
            return Err(if named { error.with_help(help) } else { error });
        }
    }
    Ok(sizes)
}

fn mismatch(name: &str, ty: &Type, tensor: &Tensor) -> Error {
    Error::new(format!(
        "`{name}` is declared {ty}, but its data is {}{:?}",
        tensor.dtype(),
        tensor.shape()
    ))
}
