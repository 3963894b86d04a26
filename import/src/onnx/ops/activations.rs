//! Activations and softmax.

use super::{Call, Definition, many, one};
use crate::net::{Term, formula};
use actlow_ir::{Argument, DType, Error, Func, Operand, Value};

pub(super) const OPS: &[Definition] = &[
    one("Relu", |c| formula(c.inputs()?, |[x]| x.relu())),
    one("Sigmoid", |c| formula(c.inputs()?, |[x]| x.sigmoid())),
    one("Softplus", |c| formula(c.inputs()?, |[x]| x.softplus())),
    one("Softsign", |c| {
        formula(c.inputs()?, |[x]| x / (1.0 + x.abs()))
    }),
    one("Mish", |c| formula(c.inputs()?, |[x]| x.mish())),
    one("HardSwish", |c| formula(c.inputs()?, |[x]| x.hardswish())),
    one("HardSigmoid", |c| {
        formula(c.inputs()?, |[x]| {
            (c.float("alpha", 0.2) * x + c.float("beta", 0.5)).clamp(0.0, 1.0)
        })
    }),
    one("LeakyRelu", |c| leaky(c, c.input(0)?)),
    one("PRelu", |c| {
        formula(c.inputs()?, |[x, slope]| {
            x.call("leaky_relu", [("negative_slope", slope.into())])
        })
    }),
    one("Elu", |c| {
        formula(c.inputs()?, |[x]| {
            with(x, "elu", "alpha", c.float("alpha", 1.0))
        })
    }),
    one("Selu", |c| {
        formula(c.inputs()?, |[x]| {
            c.float("gamma", 1.050_701) * with(x, "elu", "alpha", c.float("alpha", 1.673_263_2))
        })
    }),
    one("Celu", |c| {
        let alpha = c.float("alpha", 1.0);
        formula(c.inputs()?, |[x]| alpha * (x / alpha).elu())
    }),
    one("ThresholdedRelu", |c| {
        formula(c.inputs()?, |[x]| {
            x.gt(c.float("alpha", 1.0)).select(x, 0.0)
        })
    }),
    one("Swish", |c| swish(c, 1.0)),
    one("Gelu", |c| {
        formula(c.inputs()?, |[x]| x.gelu(&c.text("approximate", "none")))
    }),
    one("com.microsoft.Gelu", |c| gelu(c, "none")),
    one("com.microsoft.BiasGelu", |c| gelu(c, "none")),
    one("com.microsoft.FastGelu", |c| gelu(c, "tanh")),
    one("com.microsoft.QuickGelu", |c| swish(c, 1.702)),
    one("Softmax", |c| rows_of(c, c.input(0)?, "softmax", c.opset)),
    one("LogSoftmax", |c| {
        rows_of(c, c.input(0)?, "log_softmax", c.opset)
    }),
    many("Dropout", dropout),
];

/// Calls a named op with one number as a parameter.
fn with<'b>(x: Value<'b>, op: &str, parameter: &str, number: f64) -> Value<'b> {
    x.call(op, [(parameter, number.into_value(x.builder()).into())])
}

pub(super) fn leaky<'d>(c: &Call<'_, 'd>, x: Term<'d>) -> Result<Term<'d>, Error> {
    formula([x], |[x]| {
        with(x, "leaky_relu", "negative_slope", c.float("alpha", 0.01))
    })
}

fn swish<'d>(c: &Call<'_, 'd>, default: f32) -> Result<Term<'d>, Error> {
    let alpha = c.float("alpha", default);
    formula(c.inputs()?, |[x]| {
        if alpha == 1.0 {
            x.silu()
        } else {
            x * (alpha * x).sigmoid()
        }
    })
}

/// `x`, plus a bias if there is one.
pub(super) fn biased<'d>(x: Term<'d>, bias: Option<Term<'d>>) -> Result<Term<'d>, Error> {
    bias.map_or(Ok(x), |bias| x.with(Func::Add, bias))
}

fn gelu<'d>(c: &Call<'_, 'd>, approximate: &str) -> Result<Term<'d>, Error> {
    formula([biased(c.input(0)?, c.optional(1))?], |[x]| {
        x.gelu(approximate)
    })
}

/// Applies the activation that onnxruntime has fused into a node.
pub(super) fn fused<'d>(c: &Call<'_, 'd>, x: Term<'d>) -> Result<Term<'d>, Error> {
    let listed = c
        .attribute("activation_params")
        .map_or(&[][..], |list| &list.floats);
    let [alpha, beta] = [(0, "activation_alpha"), (1, "activation_beta")]
        .map(|(number, name)| c.float(name, listed.get(number).copied().unwrap_or(0.0)));
    match c.text("activation", "").as_str() {
        "" => Ok(x),
        "Relu" => formula([x], |[x]| x.relu()),
        "Tanh" => x.map(Func::Tanh),
        "Sigmoid" => formula([x], |[x]| x.sigmoid()),
        "LeakyRelu" => formula([x], |[x]| with(x, "leaky_relu", "negative_slope", alpha)),
        "Clip" => formula([x], |[x]| x.clamp(alpha, beta)),
        "HardSigmoid" => formula([x], |[x]| (alpha * x + beta).clamp(0.0, 1.0)),
        other => Err(c.unsupported(format!("the activation `{other}`"))),
    }
}

/// Before opset 13, a row is all the axes from `axis` on.
pub(super) fn rows_of<'d>(
    c: &Call<'_, 'd>,
    x: Term<'d>,
    op: &str,
    opset: i64,
) -> Result<Term<'d>, Error> {
    let first = x.axis(c.int("axis").unwrap_or(if opset < 13 { 1 } else { -1 }))?;
    let end = if opset < 13 { x.rank() } else { first + 1 };
    formula([x], |[x]| {
        x.call(
            op,
            [("axis", Argument::from_iter(first as i64..end as i64))],
        )
    })
}

fn dropout<'d>(c: &Call<'_, 'd>) -> Result<Vec<Term<'d>>, Error> {
    c.ignore(&["seed", "ratio"]);
    let (x, _ratio) = (c.input(0)?, c.optional(1));
    if c.wholes(2, "modes")?
        .is_some_and(|training| training != [0])
    {
        return Err(c.unsupported("dropout in training"));
    }
    Ok(vec![x, c.scalar(1.0, DType::Bool).broadcast(x.shape())?])
}
