//! Computes elements of one node from those of its operands.

use super::{Column, Walk};
use crate::reference::arithmetic::Arithmetic;
use crate::reference::layout::{self, Access, Elements, Group, View};
use crate::reference::routes::{Route, Sources};
use crate::reference::semantics::{Element, Semantics};
use crate::{Combine, DType, Fold, Func, NodeId, Op, philox};

impl Walk<'_> {
    pub(super) fn compute<A: Arithmetic>(
        &self,
        semantics: &Semantics<'_, A>,
        elements: &Elements,
        columns: &[Column<A::Real>],
    ) -> Vec<Element<A::Real>> {
        let id = semantics.node;
        let node = &self.graph[id];
        let operands = self.operands::<A>(id);
        let positions = (0..elements.count(self.len(id))).map(|rank| elements.position(rank));
        let read = |operand: usize, position| columns[operands[operand].index()].get(position);
        match (&node.op, self.access(id, operands)) {
            (Op::Input(index), _) => positions
                .map(|position| self.input(semantics, *index, position))
                .collect(),
            (Op::Const(number), _) => {
                vec![semantics.opaque(semantics.arithmetic.number(number), 0, &[])]
            }
            (Op::Size(dim), _) => {
                let size = dim.resolve(&self.sizes);
                vec![semantics.exact(size.map_or(f64::NAN, |size| size as f64))]
            }
            (Op::Iota(axis), _) => {
                let coordinate = View::coordinate(self.shape(id), *axis);
                positions
                    .map(|position| semantics.exact(coordinate.at(position) as f64))
                    .collect()
            }
            (Op::Uniform, _) => {
                let whole = |operand| self.whole::<A>(operands[operand], read(operand, 0));
                let stream = whole(0).zip(whole(1));
                let element = |position: usize| match stream {
                    Some((seed, offset)) => {
                        let place = (position as u64).wrapping_add_signed(offset);
                        semantics.exact(philox::draw(seed, place, node.ty.dtype))
                    }
                    None => semantics.opaque(A::UNKNOWN, position as u64, &[]),
                };
                positions.map(element).collect()
            }
            (Op::Checked(_) | Op::ArgSort { .. }, _)
                if let Some(Route::Positions(all)) = self.routes.get(&id) =>
            {
                let element = |position: usize| semantics.exact(all[position].into());
                positions.map(element).collect()
            }
            (op, Access::Routed { sources, from }) => positions
                .map(|position| routed(semantics, op, sources, from, position, read))
                .collect(),
            (_, Access::Each(views)) => {
                let activation = self.activation::<A>(id).zip(A::DIRECT);
                let element = |position| {
                    let operand = |index: usize| read(index, views[index].at(position));
                    match activation {
                        Some((&(activation, _), direct)) => {
                            semantics.opaque(direct(activation, &operand(0).real), 0, &[operand(0)])
                        }
                        None => self.elementwise(semantics, operand),
                    }
                };
                positions.map(element).collect()
            }
            (_, Access::Joined(runs)) => positions
                .map(|position| layout::joined(&runs, position))
                .map(|(operand, position)| read(operand, position).clone())
                .collect(),
            (Op::Reduce(fold, _), Access::Groups(groups)) => positions
                .map(|position| grouped(semantics, *fold, &groups, position, read))
                .collect(),
            (_, Access::Groups(_)) => unreachable!("only a reduction reads a group"),
            (_, Access::Running { coordinate, stride }) => {
                let mut values = Vec::new();
                for position in positions {
                    let before = (coordinate.at(position) > 0).then(|| position - stride);
                    let state = before.map(|before| (&values[elements.rank(before)], before));
                    let next = self.step(semantics, state, position, coordinate.at(position), read);
                    values.push(next.reduced());
                }
                values
            }
        }
    }

    /// An `i64` scalar, if all its digits are known. Those of a leaf are, even in `f64`.
    fn whole<A: Arithmetic>(&self, id: NodeId, element: &Element<A::Real>) -> Option<i64> {
        match &self.graph[id].op {
            Op::Const(number) => number.to_i64(),
            Op::Input(index) => {
                let bytes = self.inputs[*index].bytes().first_chunk();
                bytes.copied().map(i64::from_le_bytes)
            }
            _ => A::whole(&element.real),
        }
    }

    #[inline]
    fn input<A: Arithmetic>(
        &self,
        semantics: &Semantics<'_, A>,
        index: usize,
        position: usize,
    ) -> Element<A::Real> {
        let tensor = &self.inputs[index];
        if tensor.dtype() == DType::I64 {
            let whole = i64::from_le_bytes(tensor.bytes().as_chunks().0[position]);
            if whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS {
                return semantics.opaque(
                    semantics.arithmetic.number(&whole.into()),
                    whole as u64,
                    &[],
                );
            }
        }
        let value = tensor.value(position);
        semantics.exact(match self.nudge {
            Some(nudge) if nudge.input == index => nudge.apply(position, value),
            _ => value,
        })
    }

    #[inline]
    fn elementwise<'c, A: Arithmetic<Real: 'c>>(
        &self,
        semantics: &Semantics<'_, A>,
        operand: impl Fn(usize) -> &'c Element<A::Real>,
    ) -> Element<A::Real> {
        let node = &self.graph[semantics.node];
        let (first, dtype) = (operand(0), node.ty.dtype);
        match node.op {
            Op::Map(Func::Select) => semantics.select(first, operand(1), operand(2)),
            Op::Map(Func::Fma) => semantics.apply(
                Func::Add,
                &semantics.apply(Func::Mul, first, operand(1)),
                operand(2),
            ),
            Op::Map(Func::Keep) if dtype.is_float() && self.nudge.is_none() => {
                semantics.stepped(first, |x| dtype.round(x))
            }
            Op::Map(func) => semantics.apply(func, first, operand(func.arity() - 1)),
            Op::Cast => semantics.cast(first, self.graph[node.args[0]].ty.dtype, dtype),
            _ => first.clone(),
        }
    }

    /// One element of a scan or a recurrence, from the element before it and where that is.
    fn step<'c, A: Arithmetic<Real: 'c>>(
        &self,
        semantics: &Semantics<'_, A>,
        before: Option<(&Element<A::Real>, usize)>,
        position: usize,
        coordinate: usize,
        read: impl Fn(usize, usize) -> &'c Element<A::Real>,
    ) -> Element<A::Real> {
        let node = &self.graph[semantics.node];
        let Op::Scan {
            fold, exclusive, ..
        } = node.op
        else {
            let Some((state, _)) = before else {
                return read(1, position).clone();
            };
            let decayed = semantics.apply(Func::Mul, read(0, position), state);
            return semantics.apply(Func::Add, &decayed, read(1, position));
        };
        let dtype = node.ty.dtype;
        match (exclusive, before) {
            (false, None) => read(0, position).clone(),
            (false, Some((state, _))) => semantics.apply(fold.func(), state, read(0, position)),
            (true, None) => semantics.exact(fold.identity().clamp(dtype.lowest(), dtype.largest())),
            (true, Some((_, before))) if coordinate == 1 => read(0, before).clone(),
            (true, Some((state, before))) => semantics.apply(fold.func(), state, read(0, before)),
        }
    }
}

/// One element of a reduction. With two `groups`, its terms are their products.
fn grouped<'c, A: Arithmetic<Real: 'c>>(
    semantics: &Semantics<'_, A>,
    fold: Fold,
    groups: &[Group],
    position: usize,
    read: impl Fn(usize, usize) -> &'c Element<A::Real>,
) -> Element<A::Real> {
    let firsts = [0, groups.len() - 1].map(|operand| groups[operand].first.at(position));
    let factor =
        |operand: usize, rank| read(operand, firsts[operand] + groups[operand].rest.at(rank));
    let term = |rank| match groups.len() {
        1 => factor(0, rank).clone(),
        _ => semantics.apply(Func::Mul, factor(0, rank), factor(1, rank)),
    };
    match groups[0].rest.len() {
        0 => semantics.exact(fold.identity()).reduced(),
        count => reduce(semantics, fold.func(), 0..count, &term).reduced(),
    }
}

/// One element of a gather, a scatter or a bag, whose `sources` are in operand number `from`.
fn routed<'c, A: Arithmetic<Real: 'c>>(
    semantics: &Semantics<'_, A>,
    op: &Op,
    sources: &Sources,
    from: usize,
    position: usize,
    read: impl Fn(usize, usize) -> &'c Element<A::Real>,
) -> Element<A::Real> {
    let (combine, include_self) = match *op {
        Op::Scatter {
            combine,
            include_self,
            ..
        } => (combine, include_self),
        Op::Segments(fold, _) => (fold.into(), false),
        _ => (Combine::Last, false),
    };
    let sources = sources.of(position);
    let term = |rank: usize| read(from, sources[rank]).clone();
    match (sources.len(), combine.func()) {
        (0, _) if from == 0 => semantics.exact(0.0),
        (0, _) => read(0, position).clone(),
        (count, None) => term(count - 1),
        (count, Some(func)) if include_self => {
            let updates = reduce(semantics, func, 0..count, &term);
            semantics.apply(func, read(0, position), &updates).reduced()
        }
        (count, Some(func)) => reduce(semantics, func, 0..count, &term).reduced(),
    }
}

/// Combines at least one term by halves, so that the error grows with the logarithm of the count.
fn reduce<A: Arithmetic>(
    semantics: &Semantics<'_, A>,
    func: Func,
    ranks: std::ops::Range<usize>,
    term: &impl Fn(usize) -> Element<A::Real>,
) -> Element<A::Real> {
    if ranks.len() == 1 {
        return term(ranks.start);
    }
    let middle = ranks.start + ranks.len() / 2;
    let halves = [ranks.start..middle, middle..ranks.end];
    let [left, right] = halves.map(|half| reduce(semantics, func, half, term));
    semantics.apply(func, &left, &right)
}
