//! A model's inputs, and the promises on them.

use super::proto::{self, text};
use super::{Model, tensor};
use crate::net::{Format, Symbols};
use actlow_ir::{Dim, Error, Interval, Tensor};

/// A tensor that the caller supplies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Input {
    /// Its name.
    pub name: String,
    /// How its elements are stored.
    pub format: Format,
    /// The size of each axis, where the model gives one or names one, if it gives a rank.
    pub shape: Option<Vec<Option<Dim>>>,
    /// The values that proofs cover. An infinite bound admits that infinity.
    pub admitted: Interval,
    /// Whether that range is actlow's guess, which any promise replaces.
    pub is_assumed: bool,
}

impl Input {
    /// The inputs of `graph` that no weight stands in for.
    pub(super) fn all(graph: &proto::Graph) -> Result<Vec<Self>, Error> {
        let weights: rustc_hash::FxHashSet<_> = graph
            .initializer
            .iter()
            .map(|tensor| &tensor.name)
            .collect();
        graph
            .input
            .iter()
            .filter(|input| !weights.contains(&input.name))
            .map(Self::of)
            .collect()
    }

    fn of(declared: &proto::ValueInfo) -> Result<Self, Error> {
        let name = text(&declared.name);
        let format = declared.format().ok_or_else(|| {
            Error::new(format!(
                "the input `{name}` is not a tensor of a type that actlow reads"
            ))
        })?;
        // Exporters declare masks as any integer, and then multiply them by the lowest float.
        let is_assumed = format.dtype().is_int() && name.to_lowercase().ends_with("mask");
        let admitted = if is_assumed {
            Interval::new(0.0, 1.0)
        } else {
            format.limits()
        };
        Ok(Self {
            name: name.into(),
            format,
            shape: declared.shape(),
            admitted,
            is_assumed,
        })
    }

    /// Whether `name`, as [`Model::promise`] takes it, stands for this input.
    #[doc(hidden)]
    pub fn answers_to(&self, name: &str) -> bool {
        name.strip_suffix('*')
            .map_or(self.name == name, |start| self.name.starts_with(start))
    }

    fn promise(&mut self, lo: f64, hi: f64) -> Result<(), Error> {
        let (dtype, limits) = (self.format.dtype(), self.format.limits());
        let admitted = match dtype.is_float() {
            true => Interval::new(dtype.round(lo), dtype.round(hi)).clamp(limits),
            false => Interval::new(lo.ceil(), hi.floor()),
        };
        if !(lo <= hi && admitted.lo <= admitted.hi && lo <= limits.hi && hi >= limits.lo) {
            return Err(Error::new(format!(
                "the range [{lo}, {hi}] of `{}` holds no finite {dtype}",
                self.name
            )));
        }
        let Interval {
            lo: least,
            hi: most,
        } = admitted.clamp(limits);
        let keep_infinite = |bound: f64, finite| {
            if bound.is_infinite() && dtype.is_float() {
                bound
            } else {
                finite
            }
        };
        self.admitted = Interval::new(keep_infinite(lo, least), keep_infinite(hi, most));
        self.is_assumed = false;
        Ok(())
    }

    fn accepts(&self, tensor: &Tensor) -> bool {
        let fits = |(dim, &size): (&Option<Dim>, &usize)| {
            dim.as_ref()
                .and_then(Dim::as_fixed)
                .is_none_or(|fixed| fixed == size as u64)
        };
        let has_shape = |shape: &Vec<Option<Dim>>| {
            shape.len() == tensor.shape().len() && shape.iter().zip(tensor.shape()).all(fits)
        };
        tensor.dtype() == self.format.dtype() && self.shape.as_ref().is_none_or(has_shape)
    }
}

impl proto::ValueInfo {
    pub fn format(&self) -> Option<Format> {
        tensor::format(self.tensor_type()?.elem_type?)
    }

    pub fn shape(&self) -> Option<Vec<Option<Dim>>> {
        let dim = |dim: &proto::Dimension| match (dim.dim_value, text(&dim.dim_param)) {
            (Some(size @ 0..), _) => Some(Dim::fixed(size)),
            (_, name) if name.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
                Some(Dim::named(name))
            }
            _ => None,
        };
        Some(
            self.tensor_type()?
                .shape
                .as_ref()?
                .dim
                .iter()
                .map(dim)
                .collect(),
        )
    }
}

impl Model {
    /// The inputs, in the order declared.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Sets or replaces the promise on an input. A name that ends in `*` stands for every input
    /// whose name starts with the rest.
    pub fn promise(&mut self, input: &str, lo: f64, hi: f64) -> Result<(), Error> {
        let mut inputs = self.inputs.clone();
        let mut meant = inputs
            .iter_mut()
            .filter(|it| it.answers_to(input))
            .peekable();
        meant
            .peek()
            .ok_or_else(|| Error::new(format!("there is no input `{input}`")))?;
        meant.try_for_each(|declared| declared.promise(lo, hi))?;
        self.inputs = inputs;
        Ok(())
    }

    /// Sets or replaces the promise on a named dimension.
    pub fn promise_dim(
        &mut self,
        name: &str,
        sizes: std::ops::RangeInclusive<u64>,
    ) -> Result<(), Error> {
        let mut dims = self
            .inputs
            .iter()
            .flat_map(|input| input.shape.iter().flatten().flatten());
        if !dims.any(|dim| dim.as_name() == Some(name)) {
            return Err(Error::new(format!("there is no dimension `{name}`")));
        }
        let (lo, hi) = sizes.into_inner();
        if lo > hi || hi == 0 || hi > Dim::MAX {
            return Err(Error::new(format!(
                "the sizes [{lo}, {hi}] of `{name}` are not a range within [1, 2^31]"
            )));
        }
        self.dims.insert(
            name.into(),
            Interval::new(lo as f64, hi as f64).clamp(Symbols::ANY),
        );
        Ok(())
    }

    /// Checks that there is a tensor of the right type and shape for each input.
    pub(super) fn bind(&self, tensors: &[Tensor]) -> Result<(), Error> {
        if self.inputs.len() != tensors.len() {
            return Err(Error::new(format!(
                "the model takes {} inputs, not {}",
                self.inputs.len(),
                tensors.len()
            )));
        }
        let Some((input, tensor)) = self
            .inputs
            .iter()
            .zip(tensors)
            .find(|(input, tensor)| !input.accepts(tensor))
        else {
            return Ok(());
        };
        let dims = input
            .shape
            .iter()
            .flatten()
            .map(|dim| dim.clone().unwrap_or_else(|| Dim::named("?")));
        let declared = format!(
            "{}{}",
            input.format.dtype(),
            Dim::list(&Vec::from_iter(dims))
        );
        Err(Error::new(format!(
            "`{}` is declared {declared}, but its data is {}{:?}",
            input.name,
            tensor.dtype(),
            tensor.shape()
        )))
    }
}
