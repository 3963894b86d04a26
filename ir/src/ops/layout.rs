//! Ops that move elements or count them.

use super::parameter::{AXIS, X};
use super::{Arguments, Definition, Kind, Parameter, core};
use crate::{DType, Dim, Error, Value};

const SHAPE: Parameter = Parameter::new("shape", Kind::Wholes);
const PERM: Parameter = Parameter::new("perm", Kind::Wholes).optional();
const DTYPE: Parameter = Parameter::new("dtype", Kind::DType).optional();

pub(super) const OPS: &[Definition] = &[
    core("reshape", &[X, SHAPE], reshape),
    core("transpose", &[X, PERM, whole("dim1").optional()], transpose),
    core("broadcast_to", &[X, SHAPE], |a| {
        Ok(a.x().broadcast_to(&a.dims("shape")))
    }),
    core(
        "concat",
        &[Parameter::new("tensors", Kind::Tensors), AXIS.or(0.0)],
        concat,
    ),
    core(
        "slice",
        &[
            X,
            AXIS.or(0.0),
            whole("start").or(0.0),
            whole("end").optional(),
            whole("step").or(1.0),
        ],
        slice,
    ),
    core("iota", &[SHAPE, AXIS.or(0.0), DTYPE], |a| {
        let shape = a.dims("shape");
        let positions = a.builder.iota(
            &shape,
            a.axis(shape.len())?,
            a.dtype().unwrap_or(DType::I32),
        );
        Ok(positions.weak(a.dtype().is_none()))
    }),
    core("size", &[whole("dim"), DTYPE], |a| {
        let dim = Dim::product(&a.dims("dim"));
        if a.builder.inspect(|graph| graph.size_range(&dim).lo) < 0.0 {
            return Err(Error::new(format!("the size {dim} may be negative")));
        }
        Ok(a.builder
            .size(&dim, a.dtype().unwrap_or(DType::F32))
            .weak(a.dtype().is_none()))
    }),
];

const fn whole(name: &'static str) -> Parameter {
    Parameter::new(name, Kind::Whole)
}

fn reshape<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (ty, mut shape) = (a.x().ty(), a.dims("shape"));
    Dim::check_shape(&shape)?;
    let is_open = |dim: &Dim| dim.as_whole() == Some(-1);
    if shape.iter().filter(|dim| is_open(dim)).count() > 1 {
        return Err(Error::new("only one size in a shape can be -1"));
    }
    if let Some(open) = shape.iter().position(is_open) {
        let total = Dim::product(&ty.shape);
        let known = Dim::product(shape.iter().filter(|dim| !is_open(dim)));
        shape[open] = total.divide(&known).ok_or_else(|| {
            let shape = Dim::list(&shape);
            Error::new(format!(
                "mismatched shapes: {ty} has {total} elements, which do not fill {shape} evenly"
            ))
        })?;
    }
    Ok(a.x().reshape(&shape))
}

/// Takes a whole order of the axes, or two axes to swap. With neither, it reverses them.
fn transpose<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let rank = a.x().rank();
    let mut perm: Vec<_> = (0..rank).collect();
    match (
        &a.axis_list("perm", rank)?[..],
        &a.axis_list("dim1", rank)?[..],
    ) {
        ([], []) => perm.reverse(),
        (order, []) => perm = order.to_vec(),
        (&[first], &[second]) => perm.swap(first, second),
        _ => return Err(a.misused("takes either an order of the axes or two axes to swap")),
    }
    Ok(a.x().transpose(&perm))
}

fn concat<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let parts = a.values();
    let lead = parts.iter().find(|part| part.is_typed()).or(parts.first());
    let lead = lead.ok_or_else(|| a.misused("needs at least one tensor"))?;
    let typed = |part: &Value<'b>| {
        if part.is_weak() {
            part.cast(lead.dtype())
        } else {
            *part
        }
    };
    let parts: Vec<_> = parts.iter().map(typed).collect();
    Ok(a.builder.concat(&parts, a.axis(lead.rank())?))
}

/// Python's `start:end:step`. A negative bound counts from the end, and a bound past an end stops there.
fn slice<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let axis = a.axis(a.x().rank())?;
    let size = &a.x().ty().shape[axis];
    let range = |dim: &Dim| a.builder.inspect(|graph| graph.size_range(dim));
    let position = |bound: Dim| {
        let position = if range(&bound).hi < 0.0 {
            size + &bound
        } else {
            bound
        };
        match (
            range(&position).hi <= 0.0,
            range(&(&position - size)).lo >= 0.0,
        ) {
            (true, _) => Dim::fixed(0),
            (_, true) => size.clone(),
            _ => position,
        }
    };
    let start = a.dims("start").pop().map_or(Dim::fixed(0), position);
    let end = a.dims("end").pop().map_or(size.clone(), position);
    let step = a
        .dims("step")
        .pop()
        .and_then(|step| step.as_whole())
        .filter(|&step| step > 0);
    let step = step.ok_or_else(|| a.misused("needs a fixed `step` of at least 1"))?;
    let span = &end - &start;
    let length = if range(&span).hi <= 0.0 {
        Dim::fixed(0)
    } else {
        steps_in(&span, step)?
    };
    Ok(a.x().slice(axis, &start, &length, step as u64))
}

/// `span / step`, rounded up.
fn steps_in(span: &Dim, step: i64) -> Result<Dim, Error> {
    let constant = span
        .terms()
        .find(|(_, names)| names.is_empty())
        .map_or(0, |(constant, _)| constant);
    let padding = constant.saturating_neg().rem_euclid(step);
    (span + &Dim::fixed(padding))
        .divide(&Dim::fixed(step))
        .ok_or_else(|| {
            Error::new(format!(
                "a step of {step} through {span} elements does not come out even at every size"
            ))
            .with_help(format!(
                "reshape the axis to a multiple, such as `{step} * n`"
            ))
        })
}
