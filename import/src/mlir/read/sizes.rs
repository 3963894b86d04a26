//! Sizes: naming each `?`, finding which are equal, and the integers that hold them.

use super::layout::{Term, elements};
use super::{Read, Reader, Stop, unread};
use crate::mlir::tree::ValueType;
use actlow_ir::{Builder, DType, Dim, Interval, Op, Value};

/// In a list of sizes, this stands for the next operand.
const DYNAMIC: i64 = i64::MIN;

/// The most terms and factors in a size that is worked out, which keeps products from exploding.
const MAX_PARTS: usize = 32;

impl<'b> Reader<'_, 'b> {
    /// The shape of an input, in which a `?` along axis 1 is called `{name}_1`.
    pub(super) fn named_shape(&mut self, name: &str, ty: &ValueType) -> Vec<Dim> {
        let dim = |(axis, size): (usize, &Option<i64>)| {
            size.map(Dim::fixed).unwrap_or_else(|| {
                let name = format!("{name}_{axis}");
                let known = self.lessons.sizes.get(&name).cloned();
                self.sizes.push(name.clone());
                known.unwrap_or_else(|| Dim::named(&name))
            })
        };
        ty.sizes().iter().enumerate().map(dim).collect()
    }

    /// Takes two sizes to be equal, as the op in hand requires.
    pub(super) fn equate(&mut self, a: &Dim, b: &Dim) -> Read<()> {
        if a == b {
            return Ok(());
        }
        let difference = a - b;
        let solve = |name: &String| {
            let mut terms = difference.terms();
            let (factor, _) =
                terms.find(|(_, names)| matches!(names, [only] if **only == **name))?;
            let rest = &(&Dim::named(name) * &Dim::fixed(factor)) - &difference;
            let size = rest.divide(&Dim::fixed(factor))?;
            let is_size = size.terms().all(|(factor, _)| factor > 0);
            let is_free = size.names().all(|other| other != name);
            (is_size && is_free).then(|| (name.clone(), size))
        };
        let Some((name, size)) = self.sizes.iter().rev().find_map(solve) else {
            return unread(format!("needs the sizes {a} and {b} to be equal"));
        };
        for known in self.lessons.sizes.values_mut() {
            *known = substituted(known, &name, &size);
        }
        self.lessons.sizes.insert(name, size);
        Err(Stop::Again)
    }

    pub(super) fn equate_shapes(&mut self, a: &[Dim], b: &[Dim]) -> Read<()> {
        if a.len() != b.len() {
            return super::malformed();
        }
        a.iter().zip(b).try_for_each(|(a, b)| self.equate(a, b))
    }

    /// The shape to which all `args` broadcast.
    pub(super) fn joint_shape(&mut self, args: &[Term<'b>]) -> Read<Vec<Dim>> {
        let rank = args.iter().map(|arg| arg.shape.len()).max().unwrap_or(0);
        let mut shape = vec![Dim::fixed(1); rank];
        for arg in args {
            for (joint, own) in shape.iter_mut().rev().zip(arg.shape.iter().rev()) {
                if joint.is_one() {
                    joint.clone_from(own);
                } else if !own.is_one() {
                    self.equate(joint, own)?;
                }
            }
        }
        Ok(shape)
    }
}

fn substituted(dim: &Dim, name: &str, size: &Dim) -> Dim {
    dim.terms().fold(Dim::default(), |sum, (factor, names)| {
        let term = names.iter().fold(Dim::fixed(factor), |term, own| {
            let kept = Dim::named(own);
            &term * if **own == *name { size } else { &kept }
        });
        &sum + &term
    })
}

/// An integer as a size, if it is known before any launch.
pub(super) fn size_of(value: Value<'_>) -> Option<Dim> {
    match value.definition().filter(|_| value.dtype().is_int())? {
        (Op::Const(number), _) => number.to_i64().map(Dim::fixed),
        (Op::Size(dim), _) => Some(dim),
        _ => None,
    }
}

/// The sizes that a scalar or a short vector holds.
pub(super) fn sizes_of(term: &Term<'_>) -> Read<Vec<Dim>> {
    let sizes = elements(term).and_then(|all| all.into_iter().map(size_of).collect());
    sizes.map_or_else(|| unread("has a size that depends on the data"), Ok)
}

/// The sizes in `listed`, of which each dynamic one is the next of `operands`.
pub(super) fn mixed_sizes<'t, 'b: 't>(
    listed: impl IntoIterator<Item = i64>,
    operands: &mut impl Iterator<Item = &'t Term<'b>>,
) -> Read<Vec<Dim>> {
    let size = |size| match size {
        DYNAMIC => operands.next().and_then(|operand| size_of(operand.value)),
        _ => Some(Dim::fixed(size)),
    };
    let sizes: Option<_> = listed.into_iter().map(size).collect();
    sizes.map_or_else(|| unread("has a size that depends on the data"), Ok)
}

/// The shape of `ty`, in which each `?` is the next of `operands`.
pub(super) fn shape_of(ty: &ValueType, operands: &[Term<'_>]) -> Read<Vec<Dim>> {
    let listed = ty.sizes().iter().map(|size| size.unwrap_or(DYNAMIC));
    mixed_sizes(listed, &mut operands.iter())
}

/// A size as a scalar, unless it is too large or too long to be held exactly.
pub(super) fn size_value<'b>(builder: &'b Builder, dim: &Dim, dtype: DType) -> Option<Value<'b>> {
    let limit = if dtype == DType::I32 {
        1 << 31
    } else {
        1 << 62
    };
    let is_held = dim.terms().all(|(factor, _)| factor.unsigned_abs() < limit);
    (is_held && dim.names().count() <= MAX_PARTS).then(|| match dim.as_whole() {
        Some(whole) => builder.constant(whole.into(), dtype),
        None => builder.size(dim, dtype),
    })
}

/// The values that a size may take.
pub(super) fn range_of(builder: &Builder, dim: &Dim) -> Interval {
    builder.inspect(|graph| graph.size_range(dim))
}
