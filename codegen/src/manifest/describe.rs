//! The part of a manifest that follows from the graph, whatever the schedules.

use super::{Admitted, Argument, Check, Manifest, Requirements, Size, Slot, Status};
use crate::fuse::Fused;
use crate::schedule::VECTOR_BYTES;
use actlow_ir::{Dim, Error, Graph, Input, Op, Origin, Program, Type};
use rustc_hash::FxHashSet;

impl Manifest {
    /// The arguments and checks of `program`, with no kernels yet. `overwrites` gives each output's
    /// input, if it has one. Fails if a check can never hold.
    pub(crate) fn describe(
        program: &Program,
        overwrites: &[Option<usize>],
        fused: &Fused,
    ) -> Result<Self, Error> {
        let graph = program.graph();
        let inputs = graph.inputs().iter().map(|input| Argument {
            promise: Some(Admitted::by(input)),
            ..argument(&input.name, &input.ty)
        });
        let outputs = graph
            .outputs()
            .iter()
            .zip(overwrites)
            .map(|(output, &overwrites)| Argument {
                overwrites,
                ..argument(&output.name, &graph[output.node].ty)
            });
        let dims = graph
            .dims()
            .iter()
            .map(|(name, sizes)| (name.clone(), [*sizes.start(), *sizes.end()]));
        Ok(Self {
            version: Self::VERSION,
            target: program.target().name.clone(),
            requires: Requirements::default(),
            dims: dims.collect(),
            inputs: inputs.collect(),
            outputs: outputs.collect(),
            alignment: VECTOR_BYTES,
            bind_group: 0,
            first_binding: 0,
            scratch: Vec::new(),
            status: Status::of(graph),
            checks: checks(graph, overwrites, fused)?,
            kernels: Vec::new(),
            steps: Vec::new(),
        })
    }
}

fn argument(name: &str, ty: &Type) -> Argument {
    Argument {
        name: name.into(),
        dtype: ty.dtype,
        shape: ty.shape.iter().map(Size::from).collect(),
        promise: None,
        overwrites: None,
    }
}

impl Admitted {
    pub(crate) fn by(input: &Input) -> Self {
        let (range, dtype) = (input.admitted(), input.ty.dtype);
        Self {
            lo: range.lo.max(dtype.lowest()),
            hi: range.hi.min(dtype.largest()),
            minus_infinity: range.lo.is_infinite(),
            plus_infinity: range.hi.is_infinite(),
        }
    }
}

/// All that keeps indices within 32 bits and accesses within their views.
fn checks(graph: &Graph, overwrites: &[Option<usize>], fused: &Fused) -> Result<Vec<Check>, Error> {
    let mut checks = Checks::default();
    let mut shapes = FxHashSet::default();
    for (id, node) in graph.live() {
        checks.origin = node.origin;
        let is_limited = !fused.inflated[id.index()];
        if shapes.insert((&node.ty.shape, is_limited)) {
            checks.natural(&node.ty.shape)?;
            if is_limited {
                checks.limited(&node.ty.shape)?;
            }
        }
        if let Op::Slice { axis, start, step } = &node.op {
            let (length, whole) = (&node.ty.shape[*axis], &graph[node.args[0]].ty.shape[*axis]);
            if matches!(graph[node.args[0]].op, Op::ArgSort { .. }) {
                checks.require(Size::from(length).at_most(whole), || {
                    format!("`topk` cannot take k = {length} elements from an axis of size {whole}")
                })?;
            }
            checks.slice(start, length, *step, whole)?;
        }
    }
    for region in &fused.regions {
        checks.origin =
            (region.values.last()).map_or(checks.origin, |root| graph[root.node].origin);
        for shape in region.extents(&fused.inflated) {
            checks.limited(&shape)?;
        }
    }
    for (index, input) in graph.inputs().iter().enumerate() {
        checks.view(Slot::Input(index), &input.name, &input.ty)?;
    }
    for (index, (output, input)) in graph.outputs().iter().zip(overwrites).enumerate() {
        checks.view(Slot::Output(index), &output.name, &graph[output.node].ty)?;
        if let Some(input) = *input {
            let (a, b) = (Slot::Output(index), Slot::Input(input));
            let same = [Size::Offset, Size::RowStride]
                .map(|of| [of(a).at_most(of(b)), of(b).at_most(of(a))]);
            let name = &graph.inputs()[input].name;
            checks.require(Size::all(same.concat()), || {
                format!(
                    "`{}` overwrites `{name}`, so they must have the same view",
                    output.name
                )
            })?;
        }
    }
    Ok(checks.list)
}

#[derive(Default)]
struct Checks {
    list: Vec<Check>,
    seen: FxHashSet<Size>,
    origin: Origin,
}

impl Checks {
    fn require(&mut self, holds: Size, otherwise: impl FnOnce() -> String) -> Result<(), Error> {
        match holds.as_fixed() {
            Some(0) => return Err(Error::new(otherwise()).at(self.origin)),
            None if self.seen.insert(holds.clone()) => self.list.push(Check {
                holds,
                otherwise: otherwise(),
            }),
            _ => {}
        }
        Ok(())
    }

    fn natural(&mut self, shape: &[Dim]) -> Result<(), Error> {
        for dim in shape
            .iter()
            .filter(|dim| dim.terms().any(|(factor, _)| factor < 0))
        {
            let negated = Size::from(dim * &Dim::fixed(-1));
            self.require(negated.at_most(0), || format!("the size {dim} is negative"))?;
        }
        Ok(())
    }

    fn limited(&mut self, shape: &[Dim]) -> Result<(), Error> {
        self.require(Size::from(Dim::product(shape)).at_most(Dim::MAX), || {
            format!(
                "a tensor of shape {} has more than the limit of 2^31 elements",
                Dim::list(shape)
            )
        })
    }

    /// The builder has shown that a slice fits at every promised size, but others may be launched.
    /// An axis of size 0 is never read.
    fn slice(&mut self, start: &Dim, length: &Dim, step: u64, whole: &Dim) -> Result<(), Error> {
        let last = Size::from(start) + (Size::from(length) - 1) * step;
        let before_start = Size::from(start * &Dim::fixed(-1));
        let fits = Size::all([(last + 1).at_most(whole), before_start.at_most(0)]);
        let is_empty = Size::from(length * whole).at_most(0);
        self.require(fits.max(is_empty), || {
            format!("a slice from {start} lies outside its axis of size {whole}")
        })
    }

    fn view(&mut self, slot: Slot, name: &str, ty: &Type) -> Result<(), Error> {
        let (length, outer) = ty
            .shape
            .split_last()
            .map_or((1.into(), &[][..]), |(last, outer)| (last.into(), outer));
        let (length, gaps): (Size, _) = (length, Size::from(Dim::product(outer)) - 1);
        if gaps != Size::Fixed(0) {
            self.require(length.clone().at_most(Size::RowStride(slot)), || {
                format!("the row stride of `{name}` is less than the length of its rows")
            })?;
        }
        let end = Size::Offset(slot) + gaps * Size::RowStride(slot) + length;
        self.require(end.at_most(u64::from(u32::MAX)), || {
            format!("the view of `{name}` ends past the limit of 2^32 - 1 elements into its buffer")
        })
    }
}
