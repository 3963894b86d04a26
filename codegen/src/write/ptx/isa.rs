//! The architectures, and the instructions that each has.

use crate::kernel::{Expr, WordOp};
use actlow_ir::{Error, Func};

/// An architecture, and the oldest version of PTX that has it and all our instructions for it.
#[derive(Clone, Copy)]
pub(crate) struct Isa {
    pub arch: u32,
    pub version: &'static str,
}

impl Isa {
    const KNOWN: &[(u32, &'static str)] = &[
        (50, "7.0"),
        (60, "7.0"),
        (70, "7.0"),
        (75, "7.0"),
        (80, "7.0"),
        (86, "7.1"),
        (87, "7.4"),
        (89, "7.8"),
        (90, "7.8"),
        (100, "8.6"),
        (120, "8.7"),
    ];

    /// The newest that is not past `arch`. The driver compiles PTX for any later device.
    pub fn for_arch(arch: u32) -> Result<Self, Error> {
        let known = Self::KNOWN.iter().rfind(|(known, _)| *known <= arch);
        let too_old = || Error::new(format!("sm_{arch} is too old: PTX kernels need sm_50"));
        let &(arch, version) = known.ok_or_else(too_old)?;
        Ok(Self { arch, version })
    }
}

/// The one instruction that computes `expr` from its operands in their order, if there is one.
pub(super) fn opcode(expr: &Expr, arch: u32) -> Option<&'static str> {
    Some(match *expr {
        Expr::Float(func, _) => return float_opcode(func, arch),
        Expr::Word(op, ..) => word_opcode(op),
        Expr::And(..) => "and.pred",
        Expr::Or(..) => "or.pred",
        Expr::Not(_) => "not.pred",
        Expr::ToBits(_) | Expr::FromBits(_) => "mov.b32",
        Expr::ToFloat(_) => "cvt.rn.f32.u32",
        Expr::ToInt(_) => "cvt.rzi.s32.f32",
        _ => return None,
    })
}

fn float_opcode(func: Func, arch: u32) -> Option<&'static str> {
    Some(match func {
        Func::Add => "add.rn.f32",
        Func::Sub => "sub.rn.f32",
        Func::Mul => "mul.rn.f32",
        Func::Fma => "fma.rn.f32",
        Func::Div => "div.rn.f32",
        Func::Sqrt => "sqrt.rn.f32",
        Func::Recip => "rcp.approx.ftz.f32",
        Func::Exp2 => "ex2.approx.ftz.f32",
        Func::Log2 => "lg2.approx.f32",
        Func::Rsqrt => "rsqrt.approx.f32",
        Func::Tanh if arch >= 75 => "tanh.approx.f32",
        Func::Max if arch >= 80 => "max.NaN.f32",
        Func::Min if arch >= 80 => "min.NaN.f32",
        Func::Neg => "neg.f32",
        Func::Abs => "abs.f32",
        Func::Floor => "cvt.rmi.f32.f32",
        Func::Lt => "setp.lt.f32",
        Func::Le => "setp.le.f32",
        Func::Eq => "setp.eq.f32",
        Func::Ne => "setp.neu.f32",
        _ => return None,
    })
}

fn word_opcode(op: WordOp) -> &'static str {
    match op {
        WordOp::Add => "add.u32",
        WordOp::Sub => "sub.u32",
        WordOp::Mul => "mul.lo.u32",
        WordOp::MulHigh => "mul.hi.u32",
        WordOp::Div => "div.u32",
        WordOp::Rem => "rem.u32",
        WordOp::Min => "min.u32",
        WordOp::And => "and.b32",
        WordOp::Or => "or.b32",
        WordOp::Xor => "xor.b32",
        WordOp::Shl => "shl.b32",
        WordOp::Shr => "shr.u32",
        WordOp::Lt => "setp.lt.u32",
        WordOp::Eq => "setp.eq.u32",
    }
}
