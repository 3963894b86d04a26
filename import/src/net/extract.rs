//! Makes a graph of a region. Regions that compute the same thing give equal graphs.

use super::{Id, Net, Op, Step, Symbols, on_target};
use actlow_ir::{
    Builder, DType, Dim, Error, Fold, Graph, Interval, NodeId, Number, Origin, Type, Value,
};
use rustc_hash::FxHashMap;

/// How to read a region.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    /// Gives the promise on each value that the region reads.
    pub ranges: Option<&'a dyn Fn(Id) -> Interval>,
    /// Whether each tensor that the model names, or that is read twice, is stored: no compiler
    /// regroups or fuses across it.
    pub stored: bool,
    /// Whether 16-bit floats become `f32`.
    pub widened: bool,
}

/// A region as a graph. The origin of each node is a position in [`Step::nodes`].
#[derive(Clone, Debug)]
pub struct Extract {
    /// The graph, with an output for each of [`Step::outputs`].
    pub graph: Graph,
    /// What each of its inputs stands for.
    pub inputs: Vec<Id>,
    /// The node that each of [`Step::nodes`] became.
    pub nodes: Vec<NodeId>,
    /// What each named dimension stands for.
    pub dims: Vec<(String, Dim)>,
}

impl Extract {
    /// The position in [`Step::nodes`] of what made a node of the graph, or of a program for it.
    pub fn position(&self, origin: Origin) -> usize {
        origin
            .id
            .map_or(self.nodes.len() - 1, |position| position as usize)
    }
}

impl Net {
    /// The graph of a region. What is `f64` in the model is `f32` in it, as on any target.
    pub fn extract(&self, step: &Step, reading: Reading<'_>) -> Result<Extract, Error> {
        let builder = Builder::new();
        let mut copy = Copier {
            net: self,
            builder: &builder,
            reading,
            values: FxHashMap::default(),
            inputs: Vec::new(),
            dims: Vec::new(),
        };
        let mut uses = FxHashMap::<Id, usize>::default();
        for &arg in step.nodes.iter().flat_map(|&id| &self[id].args) {
            *uses.entry(arg).or_default() += 1;
        }
        let mut nodes = Vec::new();
        for (position, &id) in step.nodes.iter().enumerate() {
            builder.at(position as u64);
            let mut value = copy.node(id);
            builder.at(Origin::default());
            let is_open = matches!(self[id].op, Op::Map(func) if func.is_arithmetic())
                && value.dtype().is_float();
            let readers = uses.get(&id).copied().unwrap_or(0);
            if reading.stored && is_open && readers + usize::from(self.name(id).is_some()) > 1 {
                value = value.fence();
            }
            builder.name(&format!("v{position}"), value);
            copy.values.insert(id, value);
            nodes.push(value.id());
        }
        for (number, output) in step.outputs.iter().enumerate() {
            builder.output(&format!("y{number}"), copy.values[output]);
        }
        let graph = builder
            .finish()
            .map_err(|error| self.blame(step.nodes[0], error))?;
        Ok(Extract {
            graph,
            inputs: copy.inputs,
            nodes,
            dims: copy.dims,
        })
    }
}

struct Copier<'a, 'b> {
    net: &'a Net,
    builder: &'b Builder,
    reading: Reading<'a>,
    values: FxHashMap<Id, Value<'b>>,
    inputs: Vec<Id>,
    dims: Vec<(String, Dim)>,
}

impl<'b> Copier<'_, 'b> {
    fn node(&mut self, id: Id) -> Value<'b> {
        let node = &self.net[id];
        let args: Vec<_> = node
            .args
            .iter()
            .map(|&arg| self.operand(arg, matches!(node.op, Op::Map(_))))
            .collect();
        let Type { dtype, shape } = self.ty(id);
        match node.op {
            // A constant that filled a shape has come as a scalar, and its shape is restored here.
            Op::Map(func) => self.builder.map(func, &args).broadcast_to(&shape),
            Op::Cast => args[0].cast(dtype),
            Op::Reduce(fold, axes) => args[0].reduce(fold, axes),
            Op::Scan { axis, exclusive } => args[0].scan(Fold::Sum, axis, exclusive),
            Op::Reshape => args[0].reshape(&shape),
            Op::Broadcast => args[0].broadcast_to(&shape),
            _ => self.builder.fail(Error::new("a graph cannot hold it")),
        }
    }

    /// A constant number, a size or an input, where the operand lies outside the region.
    fn operand(&mut self, id: Id, may_be_scalar: bool) -> Value<'b> {
        if let Some(&value) = self.values.get(&id) {
            return value;
        }
        let ty = self.ty(id);
        if let Some(number) = self.net.splat(id).and_then(|x| number(x, ty.dtype)) {
            let constant = self.builder.constant(number, ty.dtype);
            return if may_be_scalar {
                constant
            } else {
                constant.broadcast_to(&ty.shape)
            };
        }
        if let Some(size) = self.size(id) {
            return self.builder.size(&size, ty.dtype);
        }
        let name = format!("x{}", self.inputs.len());
        let value = self.builder.input(&name, ty);
        if let Some(range) = self.reading.ranges.map(|ranges| ranges(id)) {
            let most = value.dtype().largest();
            self.builder
                .promise(&name, range.lo.min(most), range.hi.max(-most));
        }
        self.inputs.push(id);
        self.values.insert(id, value);
        value
    }

    /// The value as a product of the graph's own sizes, as the count of a mean is.
    fn size(&self, id: Id) -> Option<Dim> {
        let (Op::Sizes(sizes), true) = (
            &self.net[id].op,
            self.net[id].ty.rank() == 0 && self.net.dtype(id).is_float(),
        ) else {
            return None;
        };
        let (mut rest, mut product) = (sizes[0].clone(), Dim::fixed(1));
        for (name, dim) in self.dims.iter().rev() {
            while let Some(quotient) = rest.divide(dim) {
                (rest, product) = (quotient, &product * &Dim::named(name));
            }
        }
        rest.as_whole().map(|_| &product * &rest)
    }

    fn ty(&mut self, id: Id) -> Type {
        let Type { dtype, shape } = &self.net[id].ty;
        let dtype = if self.reading.widened && dtype.is_float() {
            DType::F32
        } else {
            on_target(*dtype)
        };
        Type::new(dtype, shape.iter().map(|dim| self.dim(dim)))
    }

    /// Gives each symbolic size a name that an input can bind.
    fn dim(&mut self, dim: &Dim) -> Dim {
        if dim.as_whole().is_some() {
            return dim.clone();
        }
        if let Some((name, _)) = self.dims.iter().find(|(_, known)| known == dim) {
            return Dim::named(name);
        }
        let name = format!("n{}", self.dims.len());
        let Interval { lo, hi } = self.net.symbols.range(dim).clamp(Symbols::ANY);
        self.builder.dim(&name, lo as u64..=hi as u64);
        self.dims.push((name.clone(), dim.clone()));
        Dim::named(&name)
    }
}

fn number(x: f64, dtype: DType) -> Option<Number> {
    if dtype.is_float() {
        Number::from_f64(x)
    } else {
        Some((x as i64).into())
    }
}
