//! The combining steps of reductions and scans, and the trees in which one thread applies them.

use super::code::{Code, ZERO};
use super::element::Element;
use crate::kernel::Operand;
use actlow_ir::target::Rounding;
use actlow_ir::{Combine, DType, Fold, Func, Node, NodeId, Op};
use smallvec::smallvec;

/// The most results that a loop adds to one accumulator. More take nested loops, which keeps the
/// depth of the tree, and so the rounding error, logarithmic.
pub(crate) const RADIX: u32 = 32;

/// An associative operation with an identity.
#[derive(Clone, Copy)]
pub(crate) struct Monoid {
    node: NodeId,
    dtype: DType,
    /// `None` for a recurrence, whose elements are a decay and a term.
    fold: Option<Combine>,
}

impl Monoid {
    pub fn of(id: NodeId, node: &Node) -> Self {
        let fold = match node.op {
            Op::Reduce(fold, _) | Op::Scan { fold, .. } | Op::Segments(fold, _) => {
                Some(fold.into())
            }
            Op::Scatter { combine, .. } => Some(combine),
            _ => None,
        };
        Self {
            node: id,
            dtype: node.ty.dtype,
            fold,
        }
    }

    /// The sum of words, on behalf of `node`.
    pub fn counting(node: NodeId) -> Self {
        Self {
            node,
            dtype: DType::I32,
            fold: Some(Combine::Sum),
        }
    }

    /// Whether swapping two operands keeps every bit. A target that may round either way need not
    /// choose alike for `a + b` and `b + a`.
    pub fn commutes(self, code: &Code) -> bool {
        let rounds =
            self.dtype.is_float() && !matches!(self.fold, Some(Combine::Max | Combine::Min));
        !rounds || code.target.rounding == Rounding::Nearest
    }

    fn identity(self) -> f64 {
        match self.fold {
            Some(Combine::Prod) => 1.0,
            Some(Combine::Max) => Fold::Max.identity(),
            Some(Combine::Min) => Fold::Min.identity(),
            _ => 0.0,
        }
    }

    /// What a thread without an element contributes. It changes no bit of a result.
    pub fn padding(self, code: &mut Code) -> Element {
        match self.fold {
            None => smallvec![code.float_constant(1.0), code.float_constant(0.0)],
            Some(Combine::Sum) => code.constant(self.dtype, -0.0),
            Some(_) if code.target.defines_non_finite => self.of_nothing(code),
            Some(_) => self.finite_identity(code),
        }
    }

    /// The result of a reduction over no elements.
    pub fn of_nothing(self, code: &mut Code) -> Element {
        code.constant(self.dtype, self.identity())
    }

    pub fn finite_identity(self, code: &mut Code) -> Element {
        let identity = self.identity();
        code.constant(
            self.dtype,
            identity.clamp(self.dtype.lowest(), self.dtype.largest()),
        )
    }

    /// An element of the monoid from operands that may hold floats as words.
    pub fn typed(self, code: &mut Code, operands: impl IntoIterator<Item = Operand>) -> Element {
        let convert = |x| {
            if self.dtype.is_float() {
                code.float(x)
            } else {
                x
            }
        };
        operands.into_iter().map(convert).collect()
    }

    /// Sums and products are fenced, so that a target that regroups keeps the tree, and the bits, as scheduled.
    pub fn combine(self, code: &mut Code, first: &Element, second: &Element) -> Element {
        code.node = Some(self.node);
        let Some(fold) = self.fold else {
            let decay = code.float_map(Func::Mul, self.dtype, &[first[0], second[0]]);
            let decayed = code.float_map(Func::Mul, self.dtype, &[first[1], second[0]]);
            let term = code.float_map(Func::Add, self.dtype, &[decayed, second[1]]);
            return smallvec![code.fence(decay), code.fence(term)];
        };
        let func = fold.func().expect("the last update is found, not combined");
        let mut result = code.map(func, self.dtype, &[first.clone(), second.clone()]);
        if func.is_arithmetic() {
            result[0] = code.fence(result[0]);
        }
        result
    }

    /// Combines neighbours, then neighbouring pairs, and so on. Padding at the end changes nothing.
    pub fn tree(self, code: &mut Code, mut elements: Vec<Element>) -> Element {
        while elements.len() > 1 {
            let pairs = elements.chunks(2).map(|pair| match pair {
                [first, second] => self.combine(code, first, second),
                _ => pair[0].clone(),
            });
            elements = pairs.collect();
        }
        elements.pop().unwrap_or_else(|| self.padding(code))
    }
}

/// Given a step's number and the combination of all steps before it, emits that step's elements.
pub(crate) type Step<'s, 'a> = dyn FnMut(&mut Code<'a>, Operand, &[Element]) -> Vec<Element> + 's;

/// Combines, for each monoid, the elements of `count` steps, where `count` is at most `most`.
pub(crate) fn accumulate<'a>(
    code: &mut Code<'a>,
    monoids: &[Monoid],
    count: Operand,
    most: u64,
    step: &mut Step<'_, 'a>,
) -> Vec<Element> {
    accumulate_onto(code, monoids, None, count, most, step)
}

/// The same, carrying on from `start`. Up to [`RADIX`] steps join it one by one.
pub(crate) fn accumulate_onto<'a>(
    code: &mut Code<'a>,
    monoids: &[Monoid],
    start: Option<Vec<Element>>,
    count: Operand,
    most: u64,
    step: &mut Step<'_, 'a>,
) -> Vec<Element> {
    let mut span = 1;
    while u64::from(span) * u64::from(RADIX) < most {
        span *= RADIX;
    }
    let nothing: Vec<_> = monoids.iter().map(|monoid| monoid.padding(code)).collect();
    if most <= 1 {
        let own = step(code, ZERO, start.as_ref().unwrap_or(&nothing));
        return combine_each(code, monoids, start.as_deref(), &own);
    }
    let nest = Nest {
        monoids,
        count,
        nothing: &nothing,
    };
    let start = start.as_ref().unwrap_or(&nothing);
    nest.level(code, ZERO, span, [&nothing, start], step)
}

/// Combines each monoid's element of `first`, if there are any, with its element of `second`.
pub(crate) fn combine_each(
    code: &mut Code,
    monoids: &[Monoid],
    first: Option<&[Element]>,
    second: &[Element],
) -> Vec<Element> {
    let Some(first) = first else {
        return second.to_vec();
    };
    let pairs = monoids.iter().zip(first.iter().zip(second));
    pairs
        .map(|(monoid, (a, b))| monoid.combine(code, a, b))
        .collect()
}

struct Nest<'n> {
    monoids: &'n [Monoid],
    count: Operand,
    nothing: &'n [Element],
}

impl Nest<'_> {
    /// One loop, from step `first`, whose every turn covers `span` steps. Its result includes
    /// `start`, and leaves out what came `before`.
    fn level<'a>(
        &self,
        code: &mut Code<'a>,
        first: Operand,
        span: u32,
        [before, start]: [&[Element]; 2],
        step: &mut Step<'_, 'a>,
    ) -> Vec<Element> {
        let left = code.sub(self.count, first);
        let padded = code.add(left, span - 1);
        let turns = code.div(padded, span);
        let turns = code.min(turns, RADIX);
        let cells: Vec<Vec<_>> = (start.iter())
            .map(|start| start.iter().map(|&x| code.cell(x)).collect())
            .collect();
        let read = |code: &mut Code| -> Vec<Element> {
            let element = |cells: &Vec<_>| cells.iter().map(|&cell| code.get(cell)).collect();
            cells.iter().map(element).collect()
        };
        code.repeat(turns, |code, turn| {
            let (index, so_far) = (code.mad(turn, span, first), read(code));
            let before = combine_each(code, self.monoids, Some(before), &so_far);
            let own = match span {
                1 => step(code, index, &before),
                _ => self.level(code, index, span / RADIX, [&before, self.nothing], step),
            };
            let totals = combine_each(code, self.monoids, Some(&so_far), &own);
            for (&cell, &total) in cells.iter().flatten().zip(totals.iter().flatten()) {
                code.set(cell, total);
            }
        });
        read(code)
    }
}
