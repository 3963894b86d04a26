//! The elementwise operations of a program, on elements of any type.

use super::code::{Code, ZERO};
use super::integer;
use crate::kernel::{Expr, Operand};
use actlow_ir::{DType, Func, Graph, Node, NodeId, Number, Op};
use smallvec::{SmallVec, smallvec};

/// The operands that hold one element: two for an `i64`, and else one.
pub(crate) type Element = SmallVec<[Operand; 2]>;

/// The length of an [`Element`] of this type.
pub(crate) fn words(dtype: DType) -> usize {
    dtype.bytes().div_ceil(4)
}

impl Code<'_> {
    /// `value`, which is a value of `dtype` or, for an integer type, an infinity that saturates.
    pub fn constant(&mut self, dtype: DType, value: f64) -> Element {
        match dtype {
            DType::Bool => smallvec![Operand::Bool(value != 0.0)],
            _ if dtype.is_int() => integer::constant(dtype.round(value) as i64, words(dtype)),
            _ => smallvec![self.float_constant(value)],
        }
    }

    pub fn number(&mut self, dtype: DType, number: &Number) -> Element {
        match number.to_i64() {
            Some(whole) if dtype == DType::I64 => integer::constant(whole, 2),
            _ => self.constant(dtype, dtype.round(number.to_f64())),
        }
    }

    /// An unsigned word as an element of `dtype`.
    pub fn count_as(&mut self, dtype: DType, word: Operand) -> Element {
        if dtype.is_float() {
            let float = self.eval(Expr::ToFloat(word));
            smallvec![self.round(dtype, float)]
        } else {
            self.cast(DType::I64, dtype, &smallvec![word, ZERO])
        }
    }

    /// The element of a constant, a map, a cast or a layout op, from those of the nodes `sources`.
    pub fn apply(
        &mut self,
        graph: &Graph,
        node: &Node,
        sources: &[NodeId],
        args: &[Element],
    ) -> Element {
        let dtype = node.ty.dtype;
        let operand_dtype = node.args.last().map_or(dtype, |&arg| graph[arg].ty.dtype);
        let pass_on =
            |code: &mut Self, nth: usize| code.sealed(&graph[sources[nth]].op, args[nth].clone());
        match &node.op {
            Op::Const(number) => self.number(dtype, number),
            // A choice that is settled here leaves nothing in the kernel, and must still end a tree.
            Op::Map(Func::Select) => {
                let chosen = self.map(Func::Select, operand_dtype, args);
                let arm = (1..3).find(|&arm| args[arm] == chosen);
                arm.map_or(chosen, |arm| pass_on(self, arm))
            }
            Op::Map(func) => self.map(*func, operand_dtype, args),
            Op::Cast => self.cast(operand_dtype, dtype, &args[0]),
            _ => pass_on(self, 0),
        }
    }

    /// What `op` gave, for a fold or a layout op. The proof takes a tree of arithmetic to end at
    /// those, and they leave nothing in the kernel that would end it.
    pub fn sealed(&mut self, op: &Op, mut element: Element) -> Element {
        if matches!(op, Op::Map(func) if func.is_arithmetic()) {
            element[0] = self.fence(element[0]);
        }
        element
    }

    /// `func` of `args`, of which the last has type `dtype`.
    pub fn map(&mut self, func: Func, dtype: DType, args: &[Element]) -> Element {
        let firsts: SmallVec<[Operand; 3]> = args.iter().map(|arg| arg[0]).collect();
        match func {
            // To fold equal arms would drop the ops of the condition, whose faults the checker counts.
            Func::Select if args[1] == args[2] && dtype != DType::Bool => {
                let (mut disguised, bits) = (args[2].clone(), self.bits(firsts[2]));
                disguised[0] = self.opaque(bits);
                self.choose(firsts[0], &args[1], &disguised)
            }
            Func::Select => self.choose(firsts[0], &args[1], &args[2]),
            _ if dtype.is_int() => self.integer_map(func, args),
            _ if dtype.is_float() => smallvec![self.float_map(func, dtype, &firsts)],
            _ => smallvec![self.logic(func, firsts[0], firsts[firsts.len() - 1])],
        }
    }

    pub fn choose(&mut self, condition: Operand, a: &Element, b: &Element) -> Element {
        let pairs = a.iter().zip(b);
        pairs.map(|(&a, &b)| self.select(condition, a, b)).collect()
    }

    fn logic(&mut self, func: Func, a: Operand, b: Operand) -> Operand {
        let not_b = self.not(b);
        match func {
            Func::And => self.both(a, b),
            Func::Or => self.either(a, b),
            Func::Not => not_b,
            Func::Eq => self.select(a, b, not_b),
            Func::Ne => self.select(a, not_b, b),
            _ => unreachable!("`{}` takes no truth values", func.name()),
        }
    }

    pub fn cast(&mut self, from: DType, to: DType, x: &Element) -> Element {
        match (from, to) {
            _ if from == to => x.clone(),
            (DType::Bool, _) => {
                let (one, zero) = (self.constant(to, 1.0), self.constant(to, 0.0));
                self.choose(x[0], &one, &zero)
            }
            (_, DType::Bool) => {
                let zero = self.constant(from, 0.0);
                self.map(Func::Ne, from, &[x.clone(), zero])
            }
            _ if from.is_int() && to.is_int() => self.resize(x, words(to)),
            _ if from.is_int() => {
                let float = self.integer_to_float(x);
                smallvec![self.round(to, float)]
            }
            (_, DType::I32) => {
                let float = self.float(x[0]);
                smallvec![self.eval(Expr::ToInt(float))]
            }
            (_, DType::I64) => self.float_to_long(x[0]),
            _ => smallvec![self.round(to, x[0])],
        }
    }
}
