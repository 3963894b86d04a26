//! The elementwise ops of every dialect.

use super::layout::Term;
use super::scalar::{apply, converted, of_sizes};
use super::values::{exact, number};
use super::{Read, Reader, malformed, unread};
use crate::mlir::constant::numbers;
use crate::mlir::names::{self, EXPONENT, MAGNITUDE};
use crate::mlir::tree::{OpId, Operation, ValueId, bits};
use actlow_ir::Func::{self, *};
use actlow_ir::{DType, Op, Value};
use std::f64::consts::LOG10_E;

/// An integer that holds those bits of an `f32` that are in a mask.
#[derive(Clone, Copy)]
pub(super) struct Bits<'b> {
    float: Value<'b>,
    mask: i64,
}

const ALL_BITS: i64 = -1;

/// The name under which an op is known, where several mean the same.
fn canonical(name: &str) -> String {
    if let Some(op) = (name.strip_prefix("mhlo.")).or(name.strip_prefix("chlo.broadcast_")) {
        return format!("stablehlo.{op}");
    }
    let same = match name {
        "arith.maxnumf" => "arith.maximumf",
        "arith.minnumf" => "arith.minimumf",
        "index.add" => "arith.addi",
        "index.sub" => "arith.subi",
        "index.mul" => "arith.muli",
        "tosa.bitwise_and" => "arith.andi",
        "tosa.bitwise_or" => "arith.ori",
        "tosa.logical_xor" | "tosa.bitwise_xor" | "stablehlo.xor" => "arith.xori",
        "tosa.intdiv" => "arith.divsi",
        "tosa.ceil" | "stablehlo.ceil" => "math.ceil",
        "stablehlo.round_nearest_afz" => "math.round",
        "stablehlo.round_nearest_even" => "math.roundeven",
        "stablehlo.is_finite" => "math.isfinite",
        "stablehlo.tan" | "chlo.tan" => "math.tan",
        "stablehlo.logistic" => "tosa.sigmoid",
        "stablehlo.bitcast_convert" => "arith.bitcast",
        other => other,
    };
    same.into()
}

impl<'b> Reader<'_, 'b> {
    pub(super) fn elementwise(&mut self, id: OpId, args: &[Term<'b>]) -> Read<Option<Term<'b>>> {
        let op = &self.tree[id];
        let name = canonical(&op.name);
        let (args, scales) = args.split_at(match &*name {
            "tosa.mul" => args.len().min(2),
            "tosa.negate" => args.len().min(1),
            _ => args.len(),
        });
        let values: Vec<_> = args.iter().map(|arg| arg.value).collect();
        let is_known = names::function(&name).is_some() || formula_arity(&name).is_some();
        if !is_known {
            return Ok(None);
        }
        let arity = names::function(&name).map(Func::arity);
        if arity.or(formula_arity(&name)) != Some(args.len()) {
            return malformed();
        }
        if scales.iter().any(|it| exact(it.value) != Some(0.0)) {
            return unread("has a shift or a zero point");
        }
        let (dtype, shape) = (self.computed_type(op)?, self.joint_shape(args)?);
        let is_aligned = op.attribute("broadcast_dimensions").is_none()
            || (op.axes("broadcast_dimensions", shape.len())?.iter().rev())
                .zip((0..shape.len()).rev())
                .all(|(&listed, trailing)| listed == trailing);
        if !is_aligned || (self.loops.is_some() && !shape.is_empty()) {
            return malformed();
        }
        let value = match (self.of_bits(id, &name, &values)?, names::function(&name)) {
            (Some(value), _) => value,
            (None, Some(func)) => function(op, func, &values)?,
            (None, None) => self.formula(op, &name, &values, dtype)?,
        };
        Ok(Some(Term::new(value, shape)))
    }

    /// Follows the bits of an `f32` as far as its binade, or a test for infinity.
    fn of_bits(&mut self, id: OpId, name: &str, args: &[Value<'b>]) -> Read<Option<Value<'b>>> {
        let op = &self.tree[id];
        let known = self.bits.get(&args[0].id()).copied();
        let other = args.get(1).and_then(|&it| exact(it)).map(|it| it as i64);
        let is_f32 =
            |values: &[ValueId]| values.iter().any(|&it| self.tree[it].ty.element == "f32");
        let bits = match (name, known, other) {
            ("arith.bitcast", None, _) if is_f32(&op.operands) && !is_f32(&op.results) => Bits {
                float: args[0],
                mask: ALL_BITS,
            },
            ("arith.bitcast", Some(Bits { float, mask }), _) if is_f32(&op.results) => {
                return Ok((mask == EXPONENT).then(|| float.map(Binade)));
            }
            ("arith.andi" | "stablehlo.and", Some(Bits { float, mask }), Some(kept)) => Bits {
                float,
                mask: mask & kept,
            },
            ("arith.cmpi", Some(Bits { float, mask }), Some(EXPONENT)) => {
                let is_test = mask == MAGNITUDE && op.integers("predicate")? == [0];
                return Ok(is_test.then(|| float.map(IsInf)));
            }
            _ => return Ok(None),
        };
        let value = self.hollow(id, DType::I32, "works on the bits of a float");
        self.bits.insert(value.id(), bits);
        Ok(Some(value))
    }

    /// The ops that are not one function of the core. There are as many `args` as they take.
    fn formula(
        &self,
        op: &Operation,
        name: &str,
        args: &[Value<'b>],
        dtype: DType,
    ) -> Read<Value<'b>> {
        let (x, y, z) = (args[0], args[args.len() / 2], args[args.len() - 1]);
        let like = |value: f64| number(self.builder, value, x.dtype());
        let clamp = |x, lo, hi| apply(Min, &[apply(Max, &[x, lo]), hi]);
        let is_bool = x.dtype() == DType::Bool;
        Ok(match name {
            "arith.cmpf" => float_comparison(predicate(op)?, x, y),
            "arith.cmpi" => integer_comparison(predicate(op)?, x, y),
            "stablehlo.compare" => stablehlo_comparison(op, x, y)?,
            "tosa.greater" => apply(Lt, &[y, x]),
            "tosa.greater_equal" => apply(Le, &[y, x]),
            "arith.xori" if is_bool && exact(y) == Some(1.0) => apply(Not, &[x]),
            "arith.xori" if is_bool => apply(Ne, &[x, y]),
            "arith.extsi" | "arith.sitofp" | "arith.index_cast" if is_bool => -converted(x, dtype),
            "arith.extui" | "arith.uitofp" | "arith.index_castui" if !is_bool => {
                let width = bits(&self.tree[op.operands[0]].ty.element);
                let wide = converted(x, if width < 32 { DType::I32 } else { DType::I64 });
                if width == 64 {
                    return unread("reads 64 bits as unsigned");
                }
                let [zero, span] =
                    [0, 1_u64 << width].map(|it| number(self.builder, it as f64, wide.dtype()));
                let shift = apply(Select, &[apply(Lt, &[wide, zero]), span, zero]);
                converted(apply(Add, &[wide, shift]), dtype)
            }
            "arith.trunci" | "arith.fptosi" | "arith.index_cast" if dtype == DType::Bool => {
                return unread("keeps only the lowest bit");
            }
            "tosa.cast" if x.dtype().is_float() && dtype.is_int() => {
                converted(rounded(x, true), dtype)
            }
            _ if CONVERSIONS.contains(&name) => converted(kept_if_widened(x, dtype), dtype),
            "math.clampf" => clamp(x, y, z),
            "stablehlo.clamp" => clamp(y, x, z),
            "tosa.clamp" => clamp(x, like(bound(op, "min_val")?), like(bound(op, "max_val")?)),
            "math.fpowi" => x.pow(converted(y, x.dtype())),
            "chlo.square" => x * x,
            "tosa.sigmoid" => x.sigmoid(),
            "math.log10" => x.log() * LOG10_E,
            "math.tan" => x.map(Sin) / x.map(Cos),
            "math.ceil" => -(-x).floor(),
            "math.trunc" => signed(x.abs().floor(), x),
            "math.round" => rounded(x, false),
            "math.roundeven" => rounded(x, true),
            "math.copysign" => signed(apply(Abs, &[x]), y),
            "math.isnan" => apply(Ne, &[x, x]),
            "math.isfinite" => apply(Le, &[apply(Abs, &[x]), like(x.dtype().largest())]),
            _ => return unread(format!("is not read on {}", x.dtype())),
        })
    }
}

#[rustfmt::skip]
const CONVERSIONS: &[&str] = &[
    "arith.extf", "arith.truncf", "arith.extsi", "arith.extui", "arith.trunci", "arith.sitofp",
    "arith.uitofp", "arith.fptosi", "arith.index_cast", "arith.index_castui", "tosa.cast",
    "stablehlo.convert",
];

/// `x`, with its rounding kept if it was narrowed only to be widened to `dtype`.
fn kept_if_widened(x: Value<'_>, dtype: DType) -> Value<'_> {
    // The writer spells a kept rounding as a fence.
    let narrowed = match x.definition() {
        Some((Op::Map(Fence), args)) => args[0],
        _ => x,
    };
    let is_widened = x.dtype().is_float() && dtype.is_float() && x.dtype().bytes() < dtype.bytes();
    match narrowed.definition() {
        Some((Op::Cast, args)) if is_widened && args[0].dtype().is_float() => narrowed.map(Keep),
        _ => x,
    }
}

/// The number of operands of an op that [`Reader::formula`] knows.
fn formula_arity(name: &str) -> Option<usize> {
    Some(match name {
        _ if CONVERSIONS.contains(&name) => 1,
        "arith.bitcast" | "chlo.square" | "math.ceil" | "math.isfinite" | "math.isnan"
        | "math.log10" | "math.round" | "math.roundeven" | "math.tan" | "math.trunc"
        | "tosa.clamp" | "tosa.sigmoid" => 1,
        "arith.cmpf" | "arith.cmpi" | "arith.xori" | "math.copysign" | "math.fpowi"
        | "stablehlo.compare" | "tosa.greater" | "tosa.greater_equal" => 2,
        "math.clampf" | "stablehlo.clamp" => 3,
        _ => return None,
    })
}

/// A function of the core, on operands for which it means what the op does.
fn function<'b>(op: &Operation, func: Func, args: &[Value<'b>]) -> Read<Value<'b>> {
    let dtype = args[args.len() - 1].dtype();
    let is_logical = matches!(func, And | Or | Not);
    let result = match (func, dtype) {
        (Select | Eq, _) => Some(apply(func, args)),
        (Add | Max, DType::Bool) if op.dialect() != "arith" => Some(apply(Or, args)),
        (Mul | Min, DType::Bool) if op.dialect() != "arith" => Some(apply(And, args)),
        (_, DType::Bool) => is_logical.then(|| apply(func, args)),
        _ if dtype.is_float() || func.takes_integers() => Some(apply(func, args)),
        _ => of_sizes(func, args),
    };
    result.map_or_else(|| unread(format!("is not read on {dtype}")), Ok)
}

fn predicate(op: &Operation) -> Read<i64> {
    let predicate = op.integers("predicate")?.first().copied();
    predicate.map_or_else(malformed, Ok)
}

fn bound(op: &Operation, name: &str) -> Read<f64> {
    let typed = op.attribute(name).and_then(|text| text.split_once(" : "));
    let bound = typed.and_then(|(value, element)| numbers(value, element)?.first().copied());
    bound.map_or_else(malformed, Ok)
}

/// The predicates are `false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true`. Each is
/// the opposite of the one as far from the other end.
fn float_comparison<'b>(predicate: i64, x: Value<'b>, y: Value<'b>) -> Value<'b> {
    match predicate {
        1 => apply(Eq, &[x, y]),
        2 => apply(Lt, &[y, x]),
        3 => apply(Le, &[y, x]),
        4 => apply(Lt, &[x, y]),
        5 => apply(Le, &[x, y]),
        6 => x.lt(y) | y.lt(x),
        7 => x.equals(x) & y.equals(y),
        13 => apply(Ne, &[x, y]),
        8..=15 => {
            let opposite = [6, 5, 4, 3, 2, 1, 7, 0][predicate as usize - 8];
            apply(Not, &[float_comparison(opposite, x, y)])
        }
        _ => number(x.builder(), 0.0, DType::Bool),
    }
}

/// The predicates are `eq ne slt sle sgt sge ult ule ugt uge`.
fn integer_comparison<'b>(predicate: i64, x: Value<'b>, y: Value<'b>) -> Value<'b> {
    match predicate {
        0 => apply(Eq, &[x, y]),
        1 => apply(Ne, &[x, y]),
        2 => apply(Lt, &[x, y]),
        3 => apply(Le, &[x, y]),
        4 => apply(Lt, &[y, x]),
        6..=9 => {
            // As unsigned numbers, the negative ones come after the rest.
            let zero = number(x.builder(), 0.0, x.dtype());
            let differ = apply(Ne, &[x, y].map(|it| apply(Lt, &[it, zero])));
            apply(Ne, &[integer_comparison(predicate - 4, x, y), differ])
        }
        _ => apply(Le, &[y, x]),
    }
}

fn stablehlo_comparison<'b>(op: &Operation, x: Value<'b>, y: Value<'b>) -> Read<Value<'b>> {
    let word = |name| {
        let text = op.attribute(name).unwrap_or_default();
        text.trim_end_matches(['>', '"']).rsplit([' ', '"']).next()
    };
    let directions = ["EQ", "NE", "LT", "LE", "GT", "GE"].map(Some);
    match directions
        .iter()
        .position(|it| *it == word("comparison_direction"))
    {
        Some(_) if word("compare_type") == Some("TOTALORDER") => unread("orders NaN and -0"),
        Some(predicate) => Ok(integer_comparison(predicate as i64, x, y)),
        None => malformed(),
    }
}

fn signed<'b>(magnitude: Value<'b>, sign: Value<'b>) -> Value<'b> {
    sign.lt(0.0).select(apply(Neg, &[magnitude]), magnitude)
}

/// The nearest whole number, with ties to even or away from zero.
fn rounded(x: Value<'_>, to_even: bool) -> Value<'_> {
    // Every larger number is whole already.
    let small = x.abs().minimum(1.0 / x.dtype().epsilon());
    let (below, fraction) = (small.floor(), small - small.floor());
    let is_odd = (below * 0.5).floor().lt(below * 0.5);
    let rises = match to_even {
        true => fraction.gt(0.5) | (fraction.equals(0.5) & is_odd),
        false => fraction.ge(0.5),
    };
    signed(rises.select(below + 1.0, x.abs().floor()), x)
}
