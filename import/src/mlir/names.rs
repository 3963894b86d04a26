//! What each dialect calls the core's elementwise functions, for reading and for writing.

use actlow_ir::Func::{self, *};

/// A column of the table.
#[derive(Clone, Copy)]
pub(super) enum Column {
    Float,
    Integer,
    Tosa,
    StableHlo,
}

#[rustfmt::skip]
const NAMES: &[(Func, [&str; 4])] = &[
    (Add,    ["arith.addf",     "arith.addi",   "tosa.add",         "stablehlo.add"]),
    (Sub,    ["arith.subf",     "arith.subi",   "tosa.sub",         "stablehlo.subtract"]),
    (Mul,    ["arith.mulf",     "arith.muli",   "tosa.mul",         "stablehlo.multiply"]),
    (Div,    ["arith.divf",     "arith.divsi",  "",                 "stablehlo.divide"]),
    (Neg,    ["arith.negf",     "",             "tosa.negate",      "stablehlo.negate"]),
    (Recip,  ["",               "",             "tosa.reciprocal",  ""]),
    (Fma,    ["math.fma",       "",             "",                 ""]),
    (Abs,    ["math.absf",      "math.absi",    "tosa.abs",         "stablehlo.abs"]),
    (Sign,   ["",               "",             "",                 "stablehlo.sign"]),
    (Floor,  ["math.floor",     "",             "tosa.floor",       "stablehlo.floor"]),
    (Max,    ["arith.maximumf", "arith.maxsi",  "tosa.maximum",     "stablehlo.maximum"]),
    (Min,    ["arith.minimumf", "arith.minsi",  "tosa.minimum",     "stablehlo.minimum"]),
    (Exp,    ["math.exp",       "",             "tosa.exp",         "stablehlo.exponential"]),
    (Exp2,   ["math.exp2",      "",             "",                 ""]),
    (Expm1,  ["math.expm1",     "",             "",                 "stablehlo.exponential_minus_one"]),
    (Log,    ["math.log",       "",             "tosa.log",         "stablehlo.log"]),
    (Log2,   ["math.log2",      "",             "",                 ""]),
    (Log1p,  ["math.log1p",     "",             "",                 "stablehlo.log_plus_one"]),
    (Sqrt,   ["math.sqrt",      "",             "",                 "stablehlo.sqrt"]),
    (Rsqrt,  ["math.rsqrt",     "",             "tosa.rsqrt",       "stablehlo.rsqrt"]),
    (Pow,    ["math.powf",      "",             "tosa.pow",         "stablehlo.power"]),
    (Sin,    ["math.sin",       "",             "tosa.sin",         "stablehlo.sine"]),
    (Cos,    ["math.cos",       "",             "tosa.cos",         "stablehlo.cosine"]),
    (Tanh,   ["math.tanh",      "",             "tosa.tanh",        "stablehlo.tanh"]),
    (Sinh,   ["math.sinh",      "",             "",                 "chlo.sinh"]),
    (Cosh,   ["math.cosh",      "",             "",                 "chlo.cosh"]),
    (Asinh,  ["math.asinh",     "",             "",                 "chlo.asinh"]),
    (Atanh,  ["math.atanh",     "",             "",                 "chlo.atanh"]),
    (Erf,    ["math.erf",       "",             "tosa.erf",         "chlo.erf"]),
    (Erfc,   ["math.erfc",      "",             "",                 "chlo.erfc"]),
    (Eq,     ["",               "",             "tosa.equal",       ""]),
    (And,    ["",               "arith.andi",   "tosa.logical_and", "stablehlo.and"]),
    (Or,     ["",               "arith.ori",    "tosa.logical_or",  "stablehlo.or"]),
    (Not,    ["",               "",             "tosa.logical_not", "stablehlo.not"]),
    (Select, ["arith.select",   "arith.select", "tosa.select",      "stablehlo.select"]),
    (IsInf,  ["math.isinf",     "",             "",                 "chlo.is_inf"]),
];

/// The bits of an `f32` that hold its exponent, which alone are those of infinity.
pub(super) const EXPONENT: i64 = 0x7f80_0000;

/// The bits of an `f32` but for its sign.
pub(super) const MAGNITUDE: i64 = 0x7fff_ffff;

/// The function that an op computes.
pub(super) fn function(op: &str) -> Option<Func> {
    let row = NAMES.iter().find(|(_, names)| names.contains(&op));
    row.map(|&(func, _)| func)
}

/// The op that computes a function.
pub(super) fn op(func: Func, column: Column) -> Option<&'static str> {
    let (_, names) = NAMES.iter().find(|(own, _)| *own == func)?;
    Some(names[column as usize]).filter(|name| !name.is_empty())
}
