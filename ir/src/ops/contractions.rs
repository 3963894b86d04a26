//! Sums of products.

use super::parameter::{X, Y};
use super::reductions::sum;
use super::{Definition, formula};
use crate::{Axes, DType, Dim, Error, Value};

pub(super) const OPS: &[Definition] = &[formula("matmul", &[X, Y], |a| {
    let (x, y) = (a.x(), a.value("y"));
    let dtype = shared_dtype("matmul", &[x, y])?;
    Ok(product(widened(x), widened(y))?.cast(dtype))
})];

/// Contractions accumulate in `f32`.
fn widened(x: Value<'_>) -> Value<'_> {
    if x.dtype().is_float() {
        x.cast(DType::F32)
    } else {
        x
    }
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
    let batches = [&left, &right].map(|shape| shape.iter().rev().skip(2));
    let [own, other] = batches;
    if let Some((own, other)) = own
        .zip(other)
        .find(|(a, b)| a != b && !a.is_one() && !b.is_one())
    {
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
