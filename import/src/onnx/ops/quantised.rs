//! Linear quantisation, and products of quantised operands.

use super::activations::{biased, leaky, rows_of};
use super::linear::transposed_product;
use super::reductions::{fold, mean};
use super::windows::convolve;
use super::{Call, Definition, many, one};
use crate::net::{Format, Library, Term, formula};
use actlow_ir::{Axes, DType, Dim, Error, Fold, Func};

pub(super) const OPS: &[Definition] = &[
    one("DequantizeLinear", dequantise_node),
    one("QuantizeLinear", quantise_node),
    one("com.microsoft.DequantizeLinear", dequantise_node),
    one("com.microsoft.QuantizeLinear", quantise_node),
    many("DynamicQuantizeLinear", |c| {
        c.format.set(Some(BYTE));
        quantise_dynamically(c.input(0)?).map(Vec::from)
    }),
    one("MatMulInteger", |c| {
        c.format.set(Some(Format::Plain(DType::I32)));
        let rows = c
            .optional(2)
            .map(|zero| {
                if zero.rank() == 1 {
                    zero.along(0, 2)
                } else {
                    Ok(zero)
                }
            })
            .transpose()?;
        centred(c.input(0)?, rows)?.matmul(centred(c.input(1)?, c.optional(3))?)
    }),
    one("ConvInteger", |c| {
        c.format.set(Some(Format::Plain(DType::I32)));
        let [x, weights] = c.inputs()?;
        let zero = c
            .optional(3)
            .map(|zero| zero.along(0, weights.rank()))
            .transpose()?;
        convolve(c, centred(x, c.optional(2))?, centred(weights, zero)?)
    }),
    one("com.microsoft.DynamicQuantizeMatMul", |c| {
        let [steps, scale, zero] = quantise_dynamically(c.input(0)?)?;
        let weights = dequantise(c.input(1)?, c.input(2)?, c.optional(3))?;
        biased(
            dequantise(steps, scale, Some(zero))?.matmul(weights)?,
            c.optional(4),
        )
    }),
    one("com.microsoft.MatMulIntegerToFloat", |c| {
        let [a, b] =
            [0, 1].map(|side| dequantise(c.input(side)?, c.input(2 + side)?, c.optional(4 + side)));
        biased(a?.matmul(b?)?, c.optional(6))
    }),
    one("QLinearMatMul", |c| {
        if c.input(1)?.shape().iter().any(|dim| !dim.is_one()) {
            return Err(c.unsupported("a scale for each row"));
        }
        requantised(c, 6, real(c, 0)?.matmul(real(c, 3)?)?)
    }),
    one("QLinearConv", quantised_convolution),
    one("com.microsoft.QLinearAdd", |c| {
        requantised(c, 6, real(c, 0)?.with(Func::Add, real(c, 3)?)?)
    }),
    one("com.microsoft.QLinearMul", |c| {
        requantised(c, 6, real(c, 0)?.with(Func::Mul, real(c, 3)?)?)
    }),
    one("com.microsoft.QLinearSigmoid", |c| {
        requantised(c, 3, formula([real(c, 0)?], |[x]| x.sigmoid())?)
    }),
    one("com.microsoft.QLinearLeakyRelu", |c| {
        requantised(c, 3, leaky(c, real(c, 0)?)?)
    }),
    one("com.microsoft.QLinearSoftmax", |c| {
        requantised(c, 3, rows_of(c, real(c, 0)?, "softmax", c.count("opset")?)?)
    }),
    one("com.microsoft.QLinearGlobalAveragePool", |c| {
        let (x, first) = (real(c, 0)?, 2 - usize::from(c.flag("channels_last")));
        let axes = (first..).take(x.rank().saturating_sub(2));
        requantised(c, 3, mean(x, axes.collect())?)
    }),
    one("com.microsoft.QLinearConcat", |c| {
        let rest = (5..c.operands.len())
            .step_by(3)
            .map(|number| real(c, number));
        let (first, rest) = (real(c, 2)?, rest.collect::<Result<Vec<_>, _>>()?);
        requantised(
            c,
            0,
            first.concat(&rest, first.axis(c.int("axis").unwrap_or(0))?)?,
        )
    }),
    one("com.microsoft.QGemm", quantised_product),
    one("com.microsoft.MatMulNBits", packed_product),
];

const BYTE: Format = Format::Unsigned(8);

fn centred<'d>(steps: Term<'d>, zero: Option<Term<'d>>) -> Result<Term<'d>, Error> {
    zero.map_or(Ok(steps), |zero| steps.with(Func::Sub, zero))
}

fn dequantise<'d>(
    steps: Term<'d>,
    scale: Term<'d>,
    zero: Option<Term<'d>>,
) -> Result<Term<'d>, Error> {
    centred(steps, zero)?
        .cast(scale.dtype())?
        .with(Func::Mul, scale)
}

fn quantise<'d>(
    x: Term<'d>,
    scale: Term<'d>,
    zero: Option<Term<'d>>,
    format: Format,
) -> Result<Term<'d>, Error> {
    let scale = scale.cast(DType::F32)?;
    let steps = x.cast(DType::F32)?.library(Library::Steps, Some(scale))?;
    let (steps, limits) = (
        biased(steps, zero.map(|zero| zero.cast(DType::F32)).transpose()?)?,
        format.limits(),
    );
    formula([steps], |[steps]| steps.clamp(limits.lo, limits.hi))?.cast(format.dtype())
}

/// The real values of an operand whose scale and zero point follow it.
fn real<'d>(c: &Call<'_, 'd>, number: usize) -> Result<Term<'d>, Error> {
    dequantise(
        c.input(number)?,
        c.input(number + 1)?,
        c.optional(number + 2),
    )
}

/// Quantises a result by the scale at this operand, and the zero point after it.
fn requantised<'d>(c: &Call<'_, 'd>, number: usize, x: Term<'d>) -> Result<Term<'d>, Error> {
    let format = c
        .operand(number + 1)
        .or(c.operand(0))
        .map_or(BYTE, |operand| operand.format);
    c.format.set(Some(format));
    quantise(x, c.input(number)?, c.optional(number + 1), format)
}

fn quantised_convolution<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let rank = c.input(3)?.rank();
    let weights = dequantise(
        c.input(3)?,
        c.input(4)?.along(0, rank)?,
        Some(c.input(5)?.along(0, rank)?),
    )?;
    let scale = c.input(1)?.with(Func::Mul, c.input(4)?)?;
    let bias = c
        .optional(8)
        .map(|bias| dequantise(bias, scale, None)?.along(1, rank))
        .transpose()?;
    requantised(c, 6, biased(convolve(c, real(c, 0)?, weights)?, bias)?)
}

/// The bias is in steps of the product, and the result is left as floats if it has no scale.
fn quantised_product<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let by_column = |number| c.input(number)?.along(usize::from(!c.flag("transB")), 2);
    let weights = dequantise(c.input(3)?, by_column(4)?, Some(by_column(5)?))?;
    let scale = formula([c.input(1)?, c.input(4)?], |[a, b]| {
        a * b * c.float("alpha", 1.0)
    })?;
    let bias = c.optional(6).map(|bias| dequantise(bias, scale, None));
    let result = biased(
        transposed_product(c, [real(c, 0)?, weights])?,
        bias.transpose()?,
    )?;
    match c.optional(7) {
        Some(_) => requantised(c, 7, result),
        None => Ok(result),
    }
}

/// The scale or the zero point of a node, laid against its first operand.
fn parameter<'d>(c: &Call<'_, 'd>, given: Term<'d>) -> Result<Term<'d>, Error> {
    let (x, axis, block) = (
        c.input(0)?,
        c.int("axis").unwrap_or(1),
        c.int("block_size").unwrap_or(0),
    );
    match given.rank() {
        _ if block > 0 => given.take(
            given.axis(axis)?,
            &x.dim(axis)?,
            Some(|at| Some(at / block as usize)),
            None,
        ),
        _ if Dim::product(&given.shape()).is_one() => given.reshape(Vec::new()),
        _ => given.along(x.axis(axis)?, x.rank()),
    }
}

fn parameters<'d>(c: &Call<'_, 'd>) -> Result<(Term<'d>, Option<Term<'d>>), Error> {
    Ok((
        parameter(c, c.input(1)?)?,
        c.optional(2).map(|zero| parameter(c, zero)).transpose()?,
    ))
}

fn dequantise_node<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (scale, zero) = parameters(c)?;
    let dtype = c
        .named_format("output_dtype")?
        .map_or(scale.dtype(), Format::dtype);
    dequantise(c.input(0)?, scale.cast(dtype)?, zero)
}

fn quantise_node<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    c.ignore(&["saturate"]);
    let (scale, zero) = parameters(c)?;
    let format = c
        .named_format("output_dtype")?
        .or(c.operand(2).map(|zero| zero.format))
        .unwrap_or(BYTE);
    if format.dtype().is_float() {
        return Err(c.unsupported("quantisation to floats"));
    }
    c.format.set(Some(format));
    quantise(c.input(0)?, scale, zero, format)
}

/// The steps, the scale and the zero point that spread a byte over the tensor's range and 0.
fn quantise_dynamically(x: Term<'_>) -> Result<[Term<'_>; 3], Error> {
    let [least, most] = [Fold::Min, Fold::Max]
        .map(|which| fold(x, which, Axes::all(x.rank()))?.reshape(Vec::new()));
    let below = formula([least?], |[least]| -least.minimum(0.0))?;
    let scale = formula([below, most?], |[below, most]| {
        let width = most.maximum(0.0) + below;
        width.equals(0.0).select(1.0, width / 255.0).map(Func::Keep)
    })?;
    // Where the scale underflows, any steps will do: they stand for next to nothing.
    let divisor = formula([scale], |[scale]| scale.maximum(DType::F32.min_normal()))?;
    let zero = quantise(below, divisor, None, BYTE)?;
    Ok([quantise(x, divisor, Some(zero), BYTE)?, scale, zero])
}

/// A product with weights of 4 or 8 bits, which are stored by column, in blocks that share a scale.
fn packed_product<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    c.ignore(&["accuracy_level"]);
    let (depth, columns, block, bits) = (
        c.count("K")?,
        c.count("N")?,
        c.count("block_size")?,
        c.int("bits").unwrap_or(4),
    );
    let blocks = Dim::fixed((depth + block - 1) / block);
    let by_column = |term: Term<'d>, length: &Dim| {
        let rows = term.reshape(vec![
            Dim::fixed(columns),
            term.remaining(&[Dim::fixed(columns)])?,
        ])?;
        rows.slice(1, &Dim::fixed(0), length, 1)
    };
    let unpacked = |term: Term<'d>| {
        let array = term
            .value()?
            .filter(|_| matches!(bits, 4 | 8))
            .and_then(|array| array.unpacked(bits as u32));
        Ok::<_, Error>(c.draft.constant(
            array.ok_or_else(|| c.unsupported("weights packed in this way"))?,
            DType::I32,
        ))
    };
    let each_block =
        |term: Term<'d>| by_column(term, &blocks)?.regroup(1..2, &[blocks.clone(), Dim::fixed(1)]);
    let padded = &blocks * &Dim::fixed(block);
    let steps = by_column(unpacked(c.input(1)?)?, &padded)?
        .regroup(1..2, &[blocks.clone(), Dim::fixed(block)])?;
    let zero = match c.optional(3) {
        Some(zero) => each_block(unpacked(zero)?)?,
        None => c.scalar(f64::from(1 << (bits - 1)), DType::I32),
    };
    let weights = by_column(
        dequantise(steps, each_block(c.input(2)?)?, Some(zero))?,
        &Dim::fixed(depth),
    )?;
    biased(c.input(0)?.matmul(weights.swap(0, 1)?)?, c.optional(5))
}
