//! Direct forms of the named activations, which neither overflow nor cancel in `f64`.
//!
//! They only save time: where one gives no answer, the op's definition is evaluated.

use crate::{Attribute, Call, Graph, NodeId};
use libm::{erfc, exp, expm1, log1p};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

#[derive(Clone, Copy, Debug)]
pub(super) enum Activation {
    Gelu,
    GeluTanh,
    GeluSigmoid,
    Sigmoid,
    LogSigmoid,
    Silu,
    Mish,
    Softplus,
    Elu { alpha: f64 },
    Selu,
    Relu,
    LeakyRelu { slope: f64 },
    Hardswish,
}

impl Activation {
    /// Covers the rounding of an exponent as large as the range of `f64` allows.
    pub(super) const RELATIVE_ERROR: f64 = 1e-12;

    /// The form for `call`, and its operand.
    pub(super) fn of(graph: &Graph, call: &Call) -> Option<(Self, NodeId)> {
        let [(_, Attribute::Value(x)), options @ ..] = call.arguments.as_slice() else {
            return None;
        };
        let number = |option: &Attribute<NodeId>| match option {
            Attribute::Value(node) => match &graph[*node].op {
                crate::Op::Const(number) => Some(number.to_f64()),
                _ => None,
            },
            _ => None,
        };
        let activation = match (call.name, options) {
            ("gelu", [(_, Attribute::Text(form))]) => match form.as_str() {
                "none" => Self::Gelu,
                "tanh" => Self::GeluTanh,
                "sigmoid" => Self::GeluSigmoid,
                _ => return None,
            },
            ("sigmoid", []) => Self::Sigmoid,
            ("log_sigmoid", []) => Self::LogSigmoid,
            ("silu", []) => Self::Silu,
            ("mish", []) => Self::Mish,
            ("softplus", [("beta", beta), (_, Attribute::None)]) if number(beta)? == 1.0 => {
                Self::Softplus
            }
            ("elu", [("alpha", alpha)]) => Self::Elu {
                alpha: number(alpha)?,
            },
            ("selu", []) => Self::Selu,
            ("relu", []) => Self::Relu,
            ("leaky_relu", [("negative_slope", slope)]) => Self::LeakyRelu {
                slope: number(slope)?,
            },
            ("hardswish", []) => Self::Hardswish,
            _ => return None,
        };
        (graph[*x].ty == graph[call.result].ty).then_some((activation, *x))
    }

    /// Whether it is plain arithmetic. Its definition then keeps exact values exact, which serves
    /// later comparisons better than this form does.
    pub(super) fn is_arithmetic(self) -> bool {
        matches!(self, Self::Relu | Self::LeakyRelu { .. } | Self::Hardswish)
    }

    #[inline(always)]
    pub(super) fn eval(self, x: f64) -> f64 {
        match self {
            Self::Gelu => 0.5 * x * erfc(-x * FRAC_1_SQRT_2),
            Self::GeluTanh => x * sigmoid(SQRT_2 * FRAC_2_SQRT_PI * x * (1.0 + 0.044715 * x * x)),
            Self::GeluSigmoid => x * sigmoid(1.702 * x),
            Self::Sigmoid => sigmoid(x),
            Self::LogSigmoid => -softplus(-x),
            Self::Silu => x * sigmoid(x),
            Self::Mish => x * libm::tanh(softplus(x)),
            Self::Softplus => softplus(x),
            Self::Elu { alpha } => elu(x, alpha),
            Self::Selu => 1.050_700_987_355_480_5 * elu(x, 1.673_263_242_354_377_2),
            Self::Relu | Self::LeakyRelu { .. } if x > 0.0 => x,
            Self::Relu => 0.0,
            Self::LeakyRelu { slope } => slope * x,
            Self::Hardswish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        }
    }
}

fn sigmoid(x: f64) -> f64 {
    let small = exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + log1p(exp(-x.abs()))
}

fn elu(x: f64, alpha: f64) -> f64 {
    if x > 0.0 { x } else { alpha * expm1(x) }
}
