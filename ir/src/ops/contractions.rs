//! Sums of products.

use super::parameter::{X, Y, optional};
use super::positions::{along, float, widened};
use super::reductions::sum;
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::{Axes, DType, Dim, Error, Value};

pub(super) const OPS: &[Definition] = &[
    formula("matmul", &[X, Y], |a| {
        let (x, y) = (a.x(), a.value("y"));
        let dtype = shared_dtype("matmul", &[x, y])?;
        Ok(product(widened(x), widened(y))?.cast(dtype))
    }),
    formula(
        "attention",
        &[
            Parameter::new("q", Kind::Tensor),
            Parameter::new("k", Kind::Tensor),
            Parameter::new("v", Kind::Tensor),
            optional("mask"),
            Parameter::new("causal", Kind::Flag),
            optional("scale"),
        ],
        attention,
    ),
];

fn attention<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let [q, k, v] = [float(a, "q")?, float(a, "k")?, float(a, "v")?];
    let dtype = shared_dtype("attention", &[q, k, v])?;
    let width = match [q, k, v]
        .map(|x| x.ty().shape)
        .each_ref()
        .map(Vec::as_slice)
    {
        [[.., _, width], [.., keys, own], [.., values, _]] if width == own && keys == values => {
            width.clone()
        }
        shapes => {
            let [q, k, v] = shapes.map(Dim::list);
            let error = format!("mismatched shapes: `attention` of {q}, {k} and {v}");
            return Err(Error::new(error).with_help(
                "`q` is [.., queries, width], `k` is [.., keys, width] and `v` is [.., keys, columns]",
            ));
        }
    };
    let mut swapped: Vec<_> = (0..k.rank()).collect();
    swapped.swap(k.rank() - 2, k.rank() - 1);
    let scores = product(widened(q), widened(k).transpose(&swapped))?;
    let scores = match a.optional("scale") {
        Some(scale) if scale.rank() > 0 => return Err(a.misused("needs a scalar as `scale`")),
        Some(scale) => scores * scale.cast(DType::F32),
        None => scores / a.builder.size(&width, DType::F32).sqrt(),
    };
    Ok(product(masked(a, scores)?.softmax(-1), widened(v))?.cast(dtype))
}

/// The scores, with −∞ where a query may not see a key.
fn masked<'b>(a: &Arguments<'b>, mut scores: Value<'b>) -> Result<Value<'b>, Error> {
    let (shape, mut allowed) = (scores.ty().shape, None);
    if let Some(mask) = a.optional("mask") {
        let own = mask.ty().shape;
        let mut sizes = own.iter().rev().zip(shape.iter().rev());
        if own.len() > shape.len() || sizes.any(|(own, size)| !own.is_one() && own != size) {
            let (own, shape) = (Dim::list(&own), Dim::list(&shape));
            return Err(Error::new(format!(
                "mismatched shapes: the mask {own} does not broadcast to the scores {shape}"
            )));
        }
        match mask.dtype() {
            DType::Bool => allowed = Some(mask),
            dtype if dtype.is_float() => scores = scores + widened(mask),
            dtype => return Err(a.misused(format!("needs a bool or a float `mask`, not {dtype}"))),
        }
    }
    if let ([.., queries, keys], true) = (&shape[..], a.flag("causal")) {
        let positions = |size: &Dim, axis| {
            along(
                a.builder.iota(std::slice::from_ref(size), 0, DType::I32),
                axis,
                2,
            )
        };
        let is_past = positions(keys, 1).le(positions(queries, 0));
        allowed = Some(allowed.map_or(is_past, |allowed| allowed & is_past));
    }
    Ok(allowed.map_or(scores, |allowed| allowed.select(scores, f64::NEG_INFINITY)))
}

fn shared_dtype(name: &str, operands: &[Value<'_>]) -> Result<DType, Error> {
    let dtype = operands[0].concrete().dtype();
    let mut others = operands.iter().map(|operand| operand.concrete().dtype());
    match others.find(|&other| other != dtype) {
        None if dtype == DType::Bool => {
            Err(Error::new(format!("`{name}` needs numbers, not bool"))
                .with_help("convert it with `cast(x, f32)`"))
        }
        None => Ok(dtype),
        Some(other) => Err(Error::new(format!(
            "mismatched types: `{name}` of {dtype} and {other}"
        ))
        .with_help(format!("convert one side with `cast(x, {dtype})`"))),
    }
}

/// NumPy's `matmul`: leading axes broadcast, and a vector is a row on the left and a column on the right.
fn product<'b>(x: Value<'b>, y: Value<'b>) -> Result<Value<'b>, Error> {
    let mismatch = |cause: String| {
        Error::new(format!(
            "mismatched shapes: {} and {} cannot be multiplied, since {cause}",
            Dim::list(&x.ty().shape),
            Dim::list(&y.ty().shape)
        ))
    };
    let (mut left, mut right) = (x.ty().shape, y.ty().shape);
    let (Some(own), Some(other)) = (left.last(), right.get(right.len().saturating_sub(2))) else {
        return Err(mismatch("one is a scalar".into()));
    };
    if own != other {
        return Err(mismatch(format!("{own} is not {other}")));
    }
    let mut batches = left.iter().rev().zip(right.iter().rev()).skip(2);
    if let Some((own, other)) = batches.find(|(a, b)| a != b && !a.is_one() && !b.is_one()) {
        return Err(mismatch(format!("{own} is not {other}")));
    }
    // The terms have the shape [.., rows, inner, columns], less the axis that a vector lacks.
    if y.rank() > 1 {
        left.push(Dim::fixed(1));
        if x.rank() > 1 {
            right.insert(y.rank() - 2, Dim::fixed(1));
        }
    }
    let terms = x.reshape(&left) * y.reshape(&right);
    let inner = Axes::one(terms.rank().saturating_sub(y.rank().min(2)));
    Ok(sum(terms, inner).squeeze(inner))
}
