//! Ops that read, write or sort by position.

use super::parameter::{AXIS, X};
use super::positions::{along, checked, fits, flattened, float, widened};
use super::{Arguments, Body, Definition, Kind, Parameter, core, formula};
use crate::builder::broadcast_shape;
use crate::{Combine, DType, Dim, Error, Fold, Rule, Value};

const INDEX: Parameter = Parameter::new("index", Kind::Tensor);
const SRC: Parameter = Parameter::new("src", Kind::Tensor);
const LAST: Parameter = AXIS.or(-1.0);
const DESCENDING: Parameter = Parameter::new("descending", Kind::Flag);
const INCLUDE_SELF: Parameter = Parameter::new("include_self", Kind::Flag);
const SORTING: &[Parameter] = &[X, LAST, DESCENDING, Parameter::new("stable", Kind::Flag)];

const fn reduce(choices: &'static [&'static str]) -> Parameter {
    Parameter::new("reduce", Kind::Choice(choices)).required()
}

pub(super) const OPS: &[Definition] = &[
    formula("gather", &[X, AXIS, INDEX], gather),
    formula(
        "index_add",
        &[X, AXIS, INDEX, SRC, Parameter::number("alpha", 1.0)],
        index_add,
    ),
    formula("scatter", &[X, AXIS, INDEX, SRC], |a| {
        scattered(a, |x, axis, index, src| {
            x.scatter(axis, index, src, Combine::Last, false)
        })
    }),
    formula("scatter_add", &[X, AXIS, INDEX, SRC], |a| {
        scattered(a, |x, axis, index, src| {
            x.scatter(axis, index, src, Combine::Sum, true)
        })
    }),
    formula(
        "scatter_reduce",
        &[
            X,
            AXIS,
            INDEX,
            SRC,
            reduce(&["sum", "prod", "mean", "amax", "amin"]),
            INCLUDE_SELF.or(1.0),
        ],
        scatter_reduce,
    ),
    formula(
        "index_put",
        &[
            X,
            Parameter::new("indices", Kind::Tensors),
            Parameter::new("values", Kind::Tensor),
            Parameter::new("accumulate", Kind::Flag),
        ],
        index_put,
    ),
    formula("argsort", SORTING, |a| {
        let order = a.x().argsort(a.axis_of_x()?, a.flag("descending"));
        Ok(order.cast(DType::I64))
    }),
    Definition {
        name: "sort",
        parameters: SORTING,
        body: Body::Pair(|a| {
            let axis = a.axis_of_x()?;
            let order = a.x().argsort(axis, a.flag("descending"));
            Ok(ordered(a.x(), axis, order))
        }),
    },
    Definition {
        name: "topk",
        parameters: &[
            X,
            Parameter::new("k", Kind::Whole),
            LAST,
            Parameter::new("largest", Kind::Flag).or(1.0),
            Parameter::new("sorted", Kind::Flag).or(1.0),
        ],
        body: Body::Pair(topk),
    },
];

/// The core ops under their own names, as a stable form is printed.
pub(super) const CORE: &[Definition] = &[
    core(
        "checked",
        &[
            INDEX,
            Parameter::new("limit", Kind::Whole),
            Parameter::new("rule", Kind::Choice(&["index", "signed", "offsets"])),
            Parameter::new("ignore_index", Kind::Whole).optional(),
            Parameter::new("name", Kind::Text).optional(),
        ],
        check,
    ),
    core("gather_or_zero", &[X, INDEX, AXIS], |a| {
        Ok(a.x().gather(a.axis_of_x()?, a.value("index")))
    }),
    core(
        "scatter_or_drop",
        &[
            X,
            INDEX,
            SRC,
            AXIS,
            reduce(&["sum", "prod", "max", "min", "last"]),
            INCLUDE_SELF,
        ],
        |a| {
            let named = |combine: &Combine| combine.name() == a.choice("reduce");
            let combine = Combine::ALL
                .into_iter()
                .find(named)
                .unwrap_or(Combine::Last);
            let (axis, index) = (a.axis_of_x()?, a.value("index"));
            Ok((a.x()).scatter(axis, index, a.value("src"), combine, a.flag("include_self")))
        },
    ),
    core(
        "segments",
        &[
            X,
            Parameter::new("offsets", Kind::Tensor),
            AXIS,
            reduce(&["sum", "max", "min"]),
        ],
        |a| {
            let fold = match a.choice("reduce") {
                "sum" => Fold::Sum,
                "max" => Fold::Max,
                _ => Fold::Min,
            };
            Ok(a.x().segments(fold, a.axis_of_x()?, a.value("offsets")))
        },
    ),
    core("sort_order", &[X, AXIS, DESCENDING], |a| {
        Ok(a.x().argsort(a.axis_of_x()?, a.flag("descending")))
    }),
];

fn check<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let rule = match (a.choice("rule"), a.fixed("ignore_index")?) {
        ("index", ignored) => ignored.map_or(Rule::Index, Rule::Ignoring),
        (_, Some(_)) => return Err(a.misused("takes either a `rule` or an `ignore_index`")),
        ("signed", _) => Rule::Signed,
        _ => Rule::Offsets,
    };
    let limit = Dim::product(&a.dims("limit"));
    if !fits(a.value("index"), &Dim::default(), &limit) {
        return Err(Error::new(format!("the size {limit} may be negative")));
    }
    Ok(match a.choice("name") {
        "" => a.positions("index", rule, &limit),
        name => a.value("index").checked(name, rule, &limit),
    })
}

fn gather<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (axis, index, reached) = elementwise_index(a)?;
    Ok(corner(a.x(), "x", &reached)?.gather(axis, index))
}

/// The axis, an index that has a position for each element, and the part of `x` that it may reach.
fn elementwise_index<'b>(a: &Arguments<'b>) -> Result<(usize, Value<'b>, Vec<Dim>), Error> {
    let (x, index) = (a.x().ty(), a.value("index").ty());
    let axis = a.axis(x.rank())?;
    if index.rank() != x.rank() {
        return Err(Error::new(format!(
            "mismatched shapes: the index {index} must have as many axes as {x}"
        )));
    }
    let mut reached = index.shape;
    reached[axis] = x.shape[axis].clone();
    let index = a.positions("index", Rule::Index, &x.shape[axis]);
    Ok((axis, index, reached))
}

/// The first elements of `x` along each axis. As in PyTorch, an index does not broadcast.
fn corner<'b>(x: Value<'b>, name: &str, shape: &[Dim]) -> Result<Value<'b>, Error> {
    let ty = x.ty();
    let mut axes = shape.iter().zip(&ty.shape).enumerate();
    axes.try_fold(x, |part, (axis, (wanted, own))| {
        if fits(x, wanted, own) {
            return Ok(part.slice(axis, &Dim::default(), wanted, 1));
        }
        Err(Error::new(format!(
            "mismatched shapes: along axis {axis} the index has size {wanted}, \
             and `{name}`, which is {ty}, may have less"
        )))
    })
}

/// `x` with its corner of this `shape` replaced.
fn in_corner<'b>(x: Value<'b>, shape: &[Dim], changed: Value<'b>) -> Value<'b> {
    let whole = x.ty().shape;
    let cut = |axis: &usize| shape[*axis] != whole[*axis];
    (0..shape.len()).filter(cut).fold(changed, |head, axis| {
        let rest = x.slice(axis, &shape[axis], &(&whole[axis] - &shape[axis]), 1);
        let beside = |rest: Value<'b>, later| rest.slice(later, &Dim::default(), &shape[later], 1);
        let rest = (axis + 1..shape.len()).fold(rest, beside);
        x.builder().concat(&[head, rest], axis)
    })
}

/// Calls `scatter` with `x`, the axis, the index and `src`, each cut to what the index reaches.
fn scattered<'b>(
    a: &Arguments<'b>,
    scatter: impl FnOnce(Value<'b>, usize, Value<'b>, Value<'b>) -> Value<'b>,
) -> Result<Value<'b>, Error> {
    let (axis, index, reached) = elementwise_index(a)?;
    let src = match a.value("src") {
        scalar if scalar.rank() == 0 => scalar,
        src if src.rank() == index.rank() => corner(src, "src", &index.ty().shape)?,
        src => {
            return Err(Error::new(format!(
                "mismatched shapes: `src`, which is {}, must be a scalar or have as many axes as the index",
                src.ty()
            )));
        }
    };
    let changed = scatter(corner(a.x(), "x", &reached)?, axis, index, src);
    Ok(in_corner(a.x(), &reached, changed))
}

fn scatter_reduce<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let include_self = a.flag("include_self");
    let combine = match a.choice("reduce") {
        "sum" => Combine::Sum,
        "prod" => Combine::Prod,
        "amax" => Combine::Max,
        "amin" => Combine::Min,
        _ => return scatter_mean(a, include_self),
    };
    scattered(a, |x, axis, index, src| {
        x.scatter(axis, index, src, combine, include_self)
    })
}

/// A slot that no update reaches counts its own value once, so no count is 0.
fn scatter_mean<'b>(a: &Arguments<'b>, include_self: bool) -> Result<Value<'b>, Error> {
    let dtype = float(a, "x")?.dtype();
    let one = a.builder.constant(1.into(), DType::F32);
    scattered(a, |x, axis, index, src| {
        let sum = |x: Value<'b>, src| x.scatter(axis, index, src, Combine::Sum, include_self);
        let count = sum(one.broadcast_to(&x.ty().shape), one);
        (sum(widened(x), widened(src)) / count).cast(dtype)
    })
}

fn index_add<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (x, index, src) = (a.x(), a.value("index"), a.value("src"));
    let (axis, mut shape) = (a.axis(x.rank())?, x.ty().shape);
    if index.rank() > 1 {
        return Err(a.misused(format!("needs a vector as `index`, not {}", index.ty())));
    }
    let index = along(
        a.positions("index", Rule::Index, &shape[axis]),
        axis,
        x.rank(),
    );
    shape[axis] = Dim::product(&index.ty().shape);
    if src.rank() > 0 && src.ty().shape != shape {
        return Err(Error::new(format!(
            "mismatched shapes: `src` must have the shape {}, not {}",
            Dim::list(&shape),
            Dim::list(&src.ty().shape)
        )));
    }
    let src = if a.is("alpha", 1.0) {
        src
    } else {
        a.value("alpha") * src
    };
    Ok(x.scatter(axis, index, src, Combine::Sum, true))
}

/// `x[indices[0], indices[1], ...] = values`, through one position in the flattened leading axes.
fn index_put<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (x, indices, values) = (a.x(), a.list("indices"), a.value("values"));
    if let [mask] = indices[..]
        && mask.dtype() == DType::Bool
    {
        return masked_put(a, mask);
    }
    let shape = x.ty().shape;
    let split = shape.split_at_checked(indices.len());
    let Some((leading, rest)) = split.filter(|_| !indices.is_empty()) else {
        return Err(a.misused(format!(
            "is given {} indices for the axes of {}",
            indices.len(),
            x.ty()
        )));
    };
    let check = |(number, (&index, size))| {
        checked(index, &format!("indices[{number}]"), Rule::Signed, size)
    };
    let coordinates: Vec<_> = indices.iter().zip(leading).enumerate().map(check).collect();
    let places = broadcast_shape(&coordinates)?;
    let as_rows = |x: Value<'b>, rows| x.reshape(&[&[Dim::product(rows)], rest].concat());
    let updates = as_rows(values.broadcast_to(&[&places, rest].concat()), &places[..]);
    let index = along(flattened(&coordinates, leading), 0, 1 + rest.len());
    let combine = if a.flag("accumulate") {
        Combine::Sum
    } else {
        Combine::Last
    };
    Ok((as_rows(x, leading).scatter(0, index, updates, combine, true)).reshape(&shape))
}

/// `x[mask] = values`, for values that do not depend on how many elements the mask holds.
fn masked_put<'b>(a: &Arguments<'b>, mask: Value<'b>) -> Result<Value<'b>, Error> {
    let (x, values, shape) = (a.x(), a.value("values"), a.x().ty().shape);
    let mut leading = mask.ty().shape;
    let rest = shape.strip_prefix(&leading[..]).ok_or_else(|| {
        Error::new(format!(
            "mismatched shapes: the mask {} does not match the first axes of {}",
            mask.ty(),
            x.ty()
        ))
    })?;
    if values
        .ty()
        .varying()
        .iter()
        .any(|axis| values.rank() - axis > rest.len())
    {
        return Err(a.misused("with a mask needs the same `values` for each chosen place"));
    }
    let values = if a.flag("accumulate") {
        x + values
    } else {
        values
    };
    leading.resize(shape.len(), Dim::fixed(1));
    Ok(mask
        .reshape(&leading)
        .select(values, x)
        .broadcast_to(&shape))
}

fn topk<'b>(a: &Arguments<'b>) -> Result<[Value<'b>; 2], Error> {
    let (x, k) = (a.x(), Dim::product(&a.dims("k")));
    let axis = a.axis(x.rank())?;
    let size = &x.ty().shape[axis];
    if !fits(x, &Dim::default(), &k) {
        return Err(a.misused(format!("cannot take {k} elements")));
    }
    if fits(x, &(size + &Dim::fixed(1)), &k) {
        return Err(Error::new(format!(
            "`topk` cannot take {k} elements from an axis of size {size}"
        )));
    }
    let order = x.argsort(axis, a.flag("largest"));
    Ok(ordered(x, axis, order.slice(axis, &Dim::default(), &k, 1)))
}

/// The elements of `x` at the positions `order`, and those positions.
fn ordered<'b>(x: Value<'b>, axis: usize, order: Value<'b>) -> [Value<'b>; 2] {
    [x.gather(axis, order), order.cast(DType::I64)]
}
