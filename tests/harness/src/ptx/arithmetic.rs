//! The instructions that compute one register from others, written from the PTX manual and
//! sharing no code with actlow. An approximate function is here rounded correctly.

use super::memory::BLOCK_SPACING;
use half::{bf16, f16};

/// The bits of a result from the bits of the operands.
pub type Operation = fn([u64; 3]) -> u64;

pub fn operation(opcode: &str) -> Option<Operation> {
    integer(opcode)
        .or_else(|| floating(opcode))
        .or_else(|| conversion(opcode))
}

/// What `atom` and `red` do to a global word. Their addition flushes subnormals.
pub fn atomic(op: &str, ty: &str) -> Option<Operation> {
    match (op, ty) {
        ("min", "u32") => integer("min.u32"),
        ("add", "f32") => Some(|[a, b, _]| flush(bits(float(flush(a)) + float(flush(b))))),
        _ => None,
    }
}

fn integer(opcode: &str) -> Option<Operation> {
    Some(match opcode {
        "mov.pred" | "mov.b32" | "mov.b64" | "mov.u32" | "mov.f32" | "cvta.to.global.u64" => {
            |[a, ..]| a
        }
        "selp.b32" | "selp.f32" => |[a, b, holds]| if holds != 0 { a } else { b },
        "add.u32" => |[a, b, _]| low(a + b),
        "sub.u32" => |[a, b, _]| low(a.wrapping_sub(b)),
        "mul.lo.u32" => |[a, b, _]| low(a * b),
        "mul.hi.u32" => |[a, b, _]| (a * b) >> 32,
        "mad.lo.u32" => |[a, b, c]| low(a * b + c),
        "mad.wide.u32" => |[a, b, c]| (a * b).wrapping_add(c),
        "div.u32" => |[a, b, _]| a / b,
        "rem.u32" => |[a, b, _]| a % b,
        "min.u32" => |[a, b, _]| a.min(b),
        "and.b32" | "and.pred" => |[a, b, _]| a & b,
        "or.b32" | "or.pred" => |[a, b, _]| a | b,
        "xor.b32" => |[a, b, _]| a ^ b,
        "not.pred" => |[a, ..]| a ^ 1,
        "shl.b32" => |[a, b, _]| low(a << b.min(32)),
        "shr.u32" => |[a, b, _]| a >> b.min(32),
        "setp.lt.u32" => |[a, b, _]| (a < b).into(),
        "setp.eq.u32" => |[a, b, _]| (a == b).into(),
        "mapa.shared::cluster.u32" => |[address, rank, _]| address + (rank + 1) * BLOCK_SPACING,
        _ => return None,
    })
}

fn floating(opcode: &str) -> Option<Operation> {
    Some(match opcode {
        "add.rn.f32" => |[a, b, _]| bits(float(a) + float(b)),
        "sub.rn.f32" => |[a, b, _]| bits(float(a) - float(b)),
        "mul.rn.f32" => |[a, b, _]| bits(float(a) * float(b)),
        "div.rn.f32" => |[a, b, _]| bits(float(a) / float(b)),
        "fma.rn.f32" => |[a, b, c]| bits(float(a).mul_add(float(b), float(c))),
        "neg.f32" => |[a, ..]| bits(-float(a)),
        "abs.f32" => |[a, ..]| bits(float(a).abs()),
        "copysign.f32" => |[sign, a, _]| bits(float(a).copysign(float(sign))),
        "max.NaN.f32" => |[a, b, _]| propagating(a, b, f32::max),
        "min.NaN.f32" => |[a, b, _]| propagating(a, b, f32::min),
        "max.f32" => |[a, b, _]| bits(float(a).max(float(b))),
        "min.f32" => |[a, b, _]| bits(float(a).min(float(b))),
        "sqrt.rn.f32" => |[a, ..]| through(a, f64::sqrt),
        "rsqrt.approx.f32" => |[a, ..]| through(a, |x| x.sqrt().recip()),
        "lg2.approx.f32" => |[a, ..]| through(a, f64::log2),
        "tanh.approx.f32" => |[a, ..]| through(a, f64::tanh),
        "rcp.approx.ftz.f32" => |[a, ..]| flush(through(flush(a), f64::recip)),
        "ex2.approx.ftz.f32" => |[a, ..]| flush(through(flush(a), f64::exp2)),
        "setp.lt.f32" => |[a, b, _]| (float(a) < float(b)).into(),
        "setp.le.f32" => |[a, b, _]| (float(a) <= float(b)).into(),
        "setp.eq.f32" => |[a, b, _]| (float(a) == float(b)).into(),
        "setp.neu.f32" => |[a, b, _]| (float(a) != float(b)).into(),
        "setp.ne.f32" => |[a, b, _]| (float(a) != float(b) && !has_nan(a, b)).into(),
        "setp.nan.f32" => |[a, b, _]| has_nan(a, b).into(),
        _ => return None,
    })
}

fn conversion(opcode: &str) -> Option<Operation> {
    Some(match opcode {
        "cvt.rmi.f32.f32" => |[a, ..]| bits(float(a).floor()),
        "cvt.rn.f32.u32" => |[a, ..]| bits(a as f32),
        "cvt.rzi.s32.f32" => |[a, ..]| low(float(a) as i32 as u64),
        "cvt.f32.f16" => |[a, ..]| bits(f16::from_bits(a as u16).to_f32()),
        "cvt.rn.f16.f32" => |[a, ..]| to_f16(a),
        "cvt.rn.f16x2.f32" => |[upper, lower, _]| to_f16(upper) << 16 | to_f16(lower),
        "cvt.rn.bf16x2.f32" => |[upper, lower, _]| to_bf16(upper) << 16 | to_bf16(lower),
        _ => return None,
    })
}

fn low(register: u64) -> u64 {
    register & 0xffff_ffff
}

fn float(register: u64) -> f32 {
    f32::from_bits(register as u32)
}

/// Every NaN that a GPU computes has these bits, which a careless rounding carries into the sign.
fn bits(value: f32) -> u64 {
    match value.is_nan() {
        true => 0x7fff_ffff,
        false => value.to_bits().into(),
    }
}

fn through(register: u64, function: fn(f64) -> f64) -> u64 {
    bits(function(float(register).into()) as f32)
}

fn flush(register: u64) -> u64 {
    match float(register).is_subnormal() {
        true => register & 0x8000_0000,
        false => register,
    }
}

fn has_nan(a: u64, b: u64) -> bool {
    float(a).is_nan() || float(b).is_nan()
}

fn propagating(a: u64, b: u64, function: fn(f32, f32) -> f32) -> u64 {
    bits(match has_nan(a, b) {
        true => f32::NAN,
        false => function(float(a), float(b)),
    })
}

fn to_f16(register: u64) -> u64 {
    f16::from_f32(float(register)).to_bits().into()
}

fn to_bf16(register: u64) -> u64 {
    bf16::from_f32(float(register)).to_bits().into()
}
