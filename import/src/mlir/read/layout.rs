//! Tensors that are not yet broadcast, and the ops that only move their elements.

use super::sizes::{range_of, size_of, size_value};
use super::{Read, Reader, malformed, unread};
use actlow_ir::{Axes, Builder, DType, Dim, Op, Rule, Type, Value};

/// An SSA value. Broadcasting is put off, so that a constant stays one and a row's sum stays small.
#[derive(Clone, PartialEq)]
pub(super) struct Term<'b> {
    /// A scalar, or a tensor of the same rank that broadcasts to `shape`.
    pub value: Value<'b>,
    pub shape: Vec<Dim>,
}

impl<'b> Term<'b> {
    pub fn new(value: Value<'b>, shape: Vec<Dim>) -> Self {
        let value = match value.rank() {
            0 => value,
            _ => value.with_rank(shape.len()),
        };
        Self { value, shape }
    }

    pub fn of(value: Value<'b>) -> Self {
        Self::new(value, value.ty().shape)
    }

    pub fn scalar(value: Value<'b>) -> Self {
        Self::new(value, Vec::new())
    }

    pub fn full(&self) -> Value<'b> {
        self.value.broadcast_to(&self.shape)
    }

    /// The value, broadcast along `axes` alone.
    pub fn full_along(&self, axes: Axes) -> Value<'b> {
        let own = self.value.with_rank(self.shape.len()).ty().shape;
        let sizes = own.iter().zip(&self.shape).enumerate();
        let shape = sizes.map(|(axis, (own, full))| if axes.contains(axis) { full } else { own });
        self.value.broadcast_to(&shape.cloned().collect::<Vec<_>>())
    }

    /// The same in `shape`, with axis `i` as axis `targets[i]`, and repeated along the others.
    pub fn spread(&self, targets: &[usize], shape: Vec<Dim>) -> Self {
        let targets: Vec<_> = targets.iter().copied().map(Some).collect();
        Self::new(moved(self.value, &targets, shape.len()), shape)
    }

    /// Drops `axes`, along which it does not vary.
    pub fn without(&self, axes: Axes) -> Self {
        self.picking(&others(axes, self.shape.len()))
    }

    /// These axes, in this order. It does not vary along the others.
    pub fn picking(&self, axes: &[usize]) -> Self {
        let target = |axis| axes.iter().position(|&picked| picked == axis);
        let targets: Vec<_> = (0..self.shape.len()).map(target).collect();
        let shape = axes.iter().map(|&axis| self.shape[axis].clone()).collect();
        Self::new(moved(self.value, &targets, axes.len()), shape)
    }
}

/// The axes of a tensor of this rank that are not among `axes`.
pub(super) fn others(axes: Axes, rank: usize) -> Vec<usize> {
    Axes::all(rank).without(axes).iter().collect()
}

/// `value` with axis `i` as axis `targets[i]` of `rank`. An axis with no target has size 1.
pub(super) fn moved<'b>(value: Value<'b>, targets: &[Option<usize>], rank: usize) -> Value<'b> {
    let own = value.ty().shape;
    if own.len() != targets.len() || own.is_empty() {
        return value;
    }
    let mut shape = vec![Dim::fixed(1); rank];
    for (dim, target) in own.iter().zip(targets) {
        if let Some(slot) = target.and_then(|target| shape.get_mut(target)) {
            slot.clone_from(dim);
        }
    }
    if value
        .ty()
        .varying()
        .iter()
        .is_sorted_by_key(|axis| targets[axis])
    {
        return value.reshape(&shape);
    }
    let mut order: Vec<_> = (0..own.len()).collect();
    order.sort_by_key(|&axis| targets[axis]);
    value.transpose(&order).reshape(&shape)
}

/// The positions along one axis of `shape`, with size 1 along the others.
pub(super) fn positions<'b>(
    builder: &'b Builder,
    shape: &[Dim],
    axis: usize,
    dtype: DType,
) -> Value<'b> {
    let size = |(own, dim): (usize, &Dim)| if own == axis { dim.clone() } else { 1.into() };
    let line: Vec<_> = shape.iter().enumerate().map(size).collect();
    builder.iota(&line, axis, dtype)
}

/// A tensor of these scalars, of which there is at least one, or of one throughout.
pub(super) fn listed<'b>(elements: &[Value<'b>], shape: Vec<Dim>) -> Term<'b> {
    if elements.iter().all(|element| *element == elements[0]) {
        return Term::new(elements[0], shape);
    }
    let cells: Vec<_> = elements.iter().map(|it| it.with_rank(1)).collect();
    Term::of(elements[0].builder().concat(&cells, 0).reshape(&shape))
}

/// The scalars of which a short tensor was [`listed`].
pub(super) fn elements<'b>(term: &Term<'b>) -> Option<Vec<Value<'b>>> {
    let count = Dim::product(&term.shape).as_fixed()?;
    let flat = |value: Value<'b>| match value.definition() {
        Some((Op::Reshape, inner)) => inner[0],
        _ => value,
    };
    let all = match flat(term.value).definition()? {
        _ if count > 2 * Type::MAX_RANK as u64 => return None,
        (Op::Concat(0), cells) => cells.into_iter().map(flat).collect(),
        _ => vec![flat(term.value); count as usize],
    };
    (all.len() as u64 == count && all.iter().all(|it| it.rank() == 0)).then_some(all)
}

impl<'b> Reader<'_, 'b> {
    pub(super) fn reshape(&mut self, term: &Term<'b>, shape: Vec<Dim>) -> Read<Term<'b>> {
        self.equate(&Dim::product(&term.shape), &Dim::product(&shape))?;
        let varying = |shape: &[Dim]| Type::new(DType::F32, shape.to_vec()).varying();
        let moves: Vec<_> = (varying(&term.shape).iter().zip(varying(&shape).iter())).collect();
        if term.value.rank() > 0
            && moves
                .iter()
                .any(|&(old, new)| term.shape[old] != shape[new])
        {
            return Ok(Term::of(term.full().reshape(&shape)));
        }
        let (old, new): (Vec<_>, Vec<_>) = moves.into_iter().unzip();
        Ok(term.picking(&old).spread(&new, shape))
    }

    pub(super) fn transpose(&mut self, term: &Term<'b>, order: &[usize]) -> Read<Term<'b>> {
        if order.len() != term.shape.len() {
            return malformed();
        }
        Ok(term.picking(order))
    }

    /// Takes `lengths` elements along each axis, `steps` apart, from `starts`.
    pub(super) fn slice(
        &mut self,
        term: &Term<'b>,
        [starts, lengths, steps]: [&[Dim]; 3],
    ) -> Read<Term<'b>> {
        if [starts, lengths, steps].map(<[_]>::len) != [term.shape.len(); 3] {
            return malformed();
        }
        let mut value = term.value;
        for axis in term.value.ty().varying().iter() {
            let Some(step) = steps[axis].as_fixed() else {
                return unread("steps backwards, or by a size");
            };
            value = match step {
                1 => join(
                    &self.pieces(value, axis, &starts[axis], &lengths[axis]),
                    axis,
                ),
                _ => value.slice(axis, &starts[axis], &lengths[axis], step),
            };
        }
        Ok(Term::new(value, lengths.into()))
    }

    /// A slice, as the parts of a concatenation if it is made of whole ones. What was overwritten is
    /// then not needed.
    fn pieces(&self, value: Value<'b>, axis: usize, start: &Dim, length: &Dim) -> Vec<Value<'b>> {
        let size = |value: Value<'b>| value.ty().shape.get(axis).cloned().unwrap_or_default();
        let (end, least) = (start + length, |dim| range_of(self.builder, &dim).lo);
        if let (Some(name), Some(needed)) = (size(value).as_name(), end.as_fixed())
            && least(size(value)) < needed as f64
        {
            // With fewer elements the op is undefined.
            self.builder.dim(name, needed..=Dim::MAX);
        }
        let whole = || vec![value.slice(axis, start, length, 1)];
        let Some((_, parts)) = value.definition().filter(|it| it.0 == Op::Concat(axis)) else {
            return whole();
        };
        let ordered = |a: &Dim, b: &Dim| match () {
            () if least(b - a) >= 0.0 => Some([a.clone(), b.clone()]),
            () => (least(a - b) >= 0.0).then(|| [b.clone(), a.clone()]),
        };
        let (mut pieces, mut offset) = (Vec::new(), Dim::default());
        for part in parts {
            let next = &offset + &size(part);
            let (Some([_, from]), Some([to, _])) = (ordered(&offset, start), ordered(&next, &end))
            else {
                return whole();
            };
            if least(&from - &to) < 0.0 {
                pieces.push(part.slice(axis, &(&from - &offset), &(&to - &from), 1));
            }
            offset = next;
        }
        if pieces.is_empty() { whole() } else { pieces }
    }

    /// `base`, with `patch` in it from `starts`, which are those of the axes from `axis` on.
    pub(super) fn overwritten(
        &self,
        base: Value<'b>,
        patch: Value<'b>,
        axis: usize,
        starts: &[Dim],
    ) -> Value<'b> {
        let [size, length] = [base, patch].map(|it| it.ty().shape.get(axis).cloned());
        let (Some((start, later)), Some(size), Some(length)) = (starts.split_first(), size, length)
        else {
            return patch;
        };
        let end = start + &length;
        let middle = join(&self.pieces(base, axis, start, &length), axis);
        let mut parts = self.pieces(base, axis, &Dim::default(), start);
        parts.push(self.overwritten(middle, patch, axis + 1, later));
        parts.extend(self.pieces(base, axis, &end, &(&size - &end)));
        join(&parts, axis)
    }

    pub(super) fn concat(&mut self, parts: &[Term<'b>], axis: usize) -> Read<Term<'b>> {
        let Some(first) = parts.first().filter(|it| axis < it.shape.len()) else {
            return malformed();
        };
        let beside = |term: &Term<'b>| {
            let sizes = term.shape.iter().enumerate().filter(|it| it.0 != axis);
            sizes.map(|(_, dim)| dim.clone()).collect::<Vec<_>>()
        };
        for part in parts {
            self.equate_shapes(&beside(first), &beside(part))?;
        }
        self.is_fixed = true;
        let parts: Vec<_> = parts.iter().map(Term::full).collect();
        Ok(Term::of(join(&parts, axis)))
    }

    pub(super) fn pad(
        &mut self,
        term: &Term<'b>,
        filler: Value<'b>,
        [low, high]: [&[Dim]; 2],
    ) -> Read<Term<'b>> {
        if [low.len(), high.len()] != [term.shape.len(); 2] {
            return malformed();
        }
        let mut padded = term.clone();
        for axis in 0..term.shape.len() {
            let [low, high] = [low, high].map(|sizes| {
                let mut shape = padded.shape.clone();
                shape[axis] = sizes[axis].clone();
                Term::new(filler, shape)
            });
            padded = self.concat(&[low, padded, high], axis)?;
            if padded.shape.len() != term.shape.len() {
                return malformed();
            }
        }
        Ok(padded)
    }

    /// The elements of `term` at `indices`, one for each axis, which are scalars or of one rank.
    pub(super) fn pick(&mut self, term: &Term<'b>, indices: &[Value<'b>]) -> Read<Value<'b>> {
        if indices.len() != term.shape.len() {
            return malformed();
        }
        let (own, ones) = (term.value.ty(), vec![Dim::fixed(1); indices.len()]);
        let known: Option<Vec<_>> = indices.iter().copied().map(size_of).collect();
        if let Some(starts) = known {
            return Ok(self
                .slice(term, [&starts, &ones, &ones])?
                .value
                .reshape(&[]));
        }
        let mut position = None;
        for axis in own.varying().iter() {
            let Some(size) = size_value(self.builder, &own.shape[axis], DType::I32) else {
                return unread("indexes an axis that is too long");
            };
            let index = indices[axis].checked("index", Rule::Index, &own.shape[axis]);
            position = Some(position.map_or(index, |earlier| earlier * size + index));
        }
        let Some(position) = position else {
            return Ok(term.value.reshape(&[]));
        };
        self.is_fixed = true;
        let flat = |value: Value<'b>| value.reshape(&[Dim::product(&value.ty().shape)]);
        let picked = flat(term.value).gather(0, flat(position));
        Ok(picked.reshape(&position.ty().shape))
    }
}

/// Joins those of `parts`, of which there is at least one, that hold anything.
fn join<'b>(parts: &[Value<'b>], axis: usize) -> Value<'b> {
    let holds = |part: &Value<'b>| part.ty().shape.get(axis) != Some(&Dim::default());
    match &parts.iter().copied().filter(holds).collect::<Vec<_>>()[..] {
        [] => parts[0],
        parts => parts[0].builder().concat(parts, axis),
    }
}
