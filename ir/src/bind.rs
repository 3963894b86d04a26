//! Matches data with declared types, and reads the named sizes off it.

use crate::{Dim, Error, Graph, Input, Op, Sizes, Tensor, Type};

impl Graph {
    /// Checks `inputs`, in the order declared, and returns the size of each named dimension.
    pub fn bind(&self, inputs: &[Tensor]) -> Result<Sizes, Error> {
        if self.inputs().len() != inputs.len() {
            let (declared, given) = (self.inputs().len(), inputs.len());
            return Err(Error::new(format!(
                "the graph takes {declared} inputs, not {given}"
            )));
        }
        let mut sizes = Sizes::new();
        for (input @ Input { ty, .. }, tensor) in self.inputs().iter().zip(inputs) {
            if tensor.dtype() != ty.dtype || tensor.shape().len() != ty.rank() {
                return Err(self.mismatch(input, tensor));
            }
            for (dim, &size) in ty.shape.iter().zip(tensor.shape()) {
                if let Some(dim) = dim.as_name() {
                    sizes.entry(dim.into()).or_insert(size as u64);
                }
            }
        }
        for (input @ Input { ty, node, .. }, tensor) in self.inputs().iter().zip(inputs) {
            let expected = ty
                .resolve(&sizes)
                .map_err(|error| error.at(self[*node].origin))?;
            if expected != tensor.shape() {
                let help = format!("the sizes seen so far make its shape {expected:?}");
                let named = ty.shape.iter().any(|dim| dim.as_fixed().is_none());
                let error = self.mismatch(input, tensor);
                return Err(if named { error.with_help(help) } else { error });
            }
        }
        self.check_tops(&sizes)?;
        Ok(sizes)
    }

    /// `topk` is the one slice that the promised sizes need not hold.
    fn check_tops(&self, sizes: &Sizes) -> Result<(), Error> {
        for (id, node) in self.nodes() {
            if let (&Op::Slice { axis, .. }, Some(&order)) = (&node.op, node.args.first())
                && matches!(self[order].op, Op::ArgSort { .. })
                && let [Some(k), Some(n)] =
                    [id, order].map(|it| self[it].ty.shape[axis].resolve(sizes))
                && k > n
                && self.live().any(|(live, _)| live == id)
            {
                let message =
                    format!("`topk` cannot take k = {k} elements from an axis of size {n}");
                return Err(Error::new(message).at(node.origin));
            }
        }
        Ok(())
    }

    fn mismatch(&self, Input { name, ty, node, .. }: &Input, tensor: &Tensor) -> Error {
        let (dtype, shape) = (tensor.dtype(), tensor.shape());
        Error::new(format!(
            "`{name}` is declared {ty}, but its data is {dtype}{shape:?}"
        ))
        .at(self[*node].origin)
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
