//! The limits on a graph, which keep the time and the memory of every later pass in bounds.

use super::Builder;
use crate::{Dim, Error, Type};

impl Builder {
    /// The most nodes in a graph.
    const MAX_NODES: usize = 1 << 20;

    /// The most inputs of a graph, and the most outputs.
    const MAX_PORTS: usize = 1 << 14;

    /// The most nodes that the gradients in a graph may span, all told. Each multiplies its nodes.
    const MAX_DIFFERENTIATED: usize = 1 << 17;

    /// The most elements that the fixed sizes of one tensor may multiply to.
    const MAX_ELEMENTS: u64 = 1 << 48;

    /// Checks that there is room for a node of this type.
    pub(super) fn check_node(&self, ty: &Type) -> Result<(), Error> {
        if self.graph.borrow().nodes.len() >= Self::MAX_NODES {
            return Err(Error::new(
                "the graph has more than the limit of 2^20 nodes",
            ));
        }
        Dim::check_shape(&ty.shape)?;
        let is_negative =
            |dim: &&Dim| dim.terms().all(|(factor, _)| factor < 0) && dim.terms().next().is_some();
        if let Some(dim) = ty.shape.iter().find(is_negative) {
            return Err(Error::new(format!("the size {dim} is negative")));
        }
        let largest_factor = |dim: &Dim| {
            let factors = dim.terms().map(|(factor, _)| factor.unsigned_abs());
            factors.max().unwrap_or(1)
        };
        let factors = ty.shape.iter().map(largest_factor);
        if factors.fold(1, u64::saturating_mul) > Self::MAX_ELEMENTS {
            return Err(Error::new(format!(
                "{ty} has more than the limit of 2^48 elements"
            )));
        }
        Ok(())
    }

    /// Checks that there is room for one more input or output, beside the `count` there are.
    pub(super) fn check_ports(count: usize, what: &str) -> Result<(), Error> {
        match count < Self::MAX_PORTS {
            true => Ok(()),
            false => Err(Error::new(format!(
                "the graph has more than the limit of 2^14 {what}"
            ))),
        }
    }

    /// Counts the nodes that one more gradient spans.
    pub(crate) fn differentiate(&self, nodes: usize) -> Result<(), Error> {
        self.differentiated.update(|before| before + nodes);
        match self.differentiated.get() <= Self::MAX_DIFFERENTIATED {
            true => Ok(()),
            false => Err(Error::new(
                "the graph's gradients span more than the limit of 2^17 nodes",
            )
            .with_help("each `grad` of a `grad` multiplies the nodes")),
        }
    }
}

impl Dim {
    /// The most terms in the product of a shape's sizes.
    pub(crate) const MAX_TERMS: usize = 1024;

    /// The most names that one of those terms multiplies.
    pub(crate) const MAX_DEGREE: usize = 32;

    /// Checks that a shape has few enough axes, and that its sizes are quick to multiply out.
    #[doc(hidden)]
    pub fn check_shape(shape: &[Self]) -> Result<(), Error> {
        if shape.len() > Type::MAX_RANK {
            let (rank, most) = (shape.len(), Type::MAX_RANK);
            return Err(Error::new(format!(
                "{rank} axes are more than the limit of {most}"
            )));
        }
        let terms = shape.iter().map(|dim| dim.terms().count().max(1));
        let degree: usize = shape.iter().map(Self::degree).sum();
        if terms.fold(1, usize::saturating_mul) > Self::MAX_TERMS || degree > Self::MAX_DEGREE {
            return Err(Error::new(format!(
                "the sizes of this shape multiply out past the limit of {} terms of {} names",
                Self::MAX_TERMS,
                Self::MAX_DEGREE
            )));
        }
        Ok(())
    }

    pub(crate) fn degree(&self) -> usize {
        self.terms()
            .map(|(_, names)| names.len())
            .max()
            .unwrap_or(0)
    }
}
