//! Ops that look rows up in a table.

use super::parameter::optional;
use super::positions::{along, fits, float, widened};
use super::{Arguments, Definition, Kind, Parameter, formula};
use crate::{Axes, Combine, DType, Dim, Error, Fold, Rule, Value};

const IDS: Parameter = Parameter::new("ids", Kind::Tensor);
const TABLE: Parameter = Parameter::new("w", Kind::Tensor);
const PADDING: Parameter = Parameter::new("padding_idx", Kind::Whole).optional();

pub(super) const OPS: &[Definition] = &[
    formula("embedding", &[IDS, TABLE, PADDING], embedding),
    formula(
        "embedding_bag",
        &[
            IDS,
            TABLE,
            optional("offsets"),
            Parameter::new("mode", Kind::Choice(&["mean", "sum", "max"])),
            optional("per_sample_weights"),
            Parameter::new("include_last_offset", Kind::Flag),
            PADDING,
        ],
        embedding_bag,
    ),
];

fn embedding<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let [count, width] = table_shape(a)?;
    let ids = a.positions("ids", Rule::Index, &count);
    let index = along(ids, 0, 2);
    let mut rows = a.value("w").gather(0, index);
    if let Some(padding) = padding(a, &count)? {
        rows = index.equals(padding as f64).select(rows.detach(), rows);
    }
    Ok(rows.reshape(&[ids.ty().shape, vec![width]].concat()))
}

fn table_shape(a: &Arguments<'_>) -> Result<[Dim; 2], Error> {
    let table = a.value("w").concrete().ty();
    let shape = table.shape.clone().try_into();
    shape.map_err(|_| a.misused(format!("needs a matrix as `w`, not {table}")))
}

/// The row that stands for no token. A negative one counts from the end.
fn padding(a: &Arguments<'_>, count: &Dim) -> Result<Option<i64>, Error> {
    let row = |given: i64| {
        let rows = count.as_whole();
        let row = if given < 0 {
            rows.map(|rows| rows + given)
        } else {
            Some(given)
        };
        let inside = |row: &i64| (0..rows.unwrap_or(i32::MAX.into())).contains(row);
        row.filter(inside).ok_or_else(|| {
            Error::new(format!(
                "`padding_idx` is {given}, which is not one of 0..{count}"
            ))
        })
    };
    a.fixed("padding_idx")?.map(row).transpose()
}

fn embedding_bag<'b>(a: &Arguments<'b>) -> Result<Value<'b>, Error> {
    let (table, [count, width]) = (float(a, "w")?, table_shape(a)?);
    let padding = padding(a, &count)?;
    let ids = a.positions("ids", padding.map_or(Rule::Index, Rule::Ignoring), &count);
    let bags = Bags::of(a)?;
    let as_column = |x: Value<'b>| x.reshape(&[x.ty().shape, vec![Dim::fixed(1)]].concat());
    let rows = table.gather(0, along(ids, 0, 2));
    let mut rows = widened(rows.reshape(&[ids.ty().shape, vec![width.clone()]].concat()));
    if let Some(weights) = sample_weights(a)? {
        rows = rows * widened(as_column(weights));
    }
    // Padding, and an id that broke its check, have no position.
    let present = as_column(ids).ge(0.0);
    let combined = match a.choice("mode") {
        "sum" => bags.fold(Fold::Sum, rows),
        "max" if padding.is_some() => bags.max_where(present, rows),
        "max" => bags.fold(Fold::Max, present.select(rows, table.dtype().lowest())),
        _ => {
            let count = bags.fold(Fold::Sum, present.cast(DType::F32));
            bags.fold(Fold::Sum, present.select(rows, 0.0)) / count.maximum(1.0)
        }
    };
    let mut kept = combined.ty().shape.first().cloned().unwrap_or_default();
    let combined = combined.reshape(&[kept.clone(), width]);
    if a.flag("include_last_offset") && matches!(bags, Bags::At(_)) {
        if !fits(combined, &Dim::fixed(1), &kept) {
            return Err(a.misused("with `include_last_offset` needs at least one offset"));
        }
        kept = &kept - &Dim::fixed(1);
    }
    Ok((combined.slice(0, &Dim::default(), &kept, 1)).cast(table.dtype()))
}

fn sample_weights<'b>(a: &Arguments<'b>) -> Result<Option<Value<'b>>, Error> {
    if a.optional("per_sample_weights").is_none() {
        return Ok(None);
    }
    if a.choice("mode") != "sum" {
        return Err(a.misused("takes `per_sample_weights` only with `mode=\"sum\"`"));
    }
    let (weights, ids) = (float(a, "per_sample_weights")?, a.value("ids").ty());
    if weights.ty().shape != ids.shape {
        return Err(Error::new(format!(
            "mismatched shapes: the ids {ids} need as many weights, not {}",
            weights.ty()
        )));
    }
    Ok(Some(weights))
}

/// How the looked-up rows are grouped.
#[derive(Clone, Copy)]
enum Bags<'b> {
    /// The ids are a vector, and bags start at these offsets.
    At(Value<'b>),
    /// The ids are a matrix, with a bag in each row.
    Even,
}

impl<'b> Bags<'b> {
    fn of(a: &Arguments<'b>) -> Result<Self, Error> {
        match (&a.value("ids").ty().shape[..], a.optional("offsets")) {
            ([length], Some(offsets)) if offsets.rank() == 1 => {
                let offsets = a.positions("offsets", Rule::Offsets, length);
                Ok(Self::At(along(offsets, 0, 2)))
            }
            ([_, _], None) => Ok(Self::Even),
            _ => Err(a.misused(
                "needs a vector of `ids` and a vector of `offsets`, or a matrix of `ids` alone",
            )),
        }
    }

    fn fold(self, fold: Fold, rows: Value<'b>) -> Value<'b> {
        match self {
            Self::At(offsets) => rows.segments(fold, 0, offsets),
            Self::Even => rows.reduce(fold, Axes::one(1)),
        }
    }

    /// The largest of the rows that are `present`. A scatter drops the rest, with no need of −∞.
    fn max_where(self, present: Value<'b>, rows: Value<'b>) -> Value<'b> {
        let (builder, shape) = (rows.builder(), self.fold(Fold::Max, rows).ty().shape);
        let (axis, bag) = match self {
            Self::At(offsets) => {
                let length = Dim::product(&present.ty().shape);
                (0, offsets.segment_of(0, &length))
            }
            Self::Even => (1, builder.constant(0.into(), DType::I32)),
        };
        let index = present.select(bag, f64::from(Rule::NOWHERE));
        let zeros = builder.constant(0.into(), DType::F32).broadcast_to(&shape);
        zeros.scatter(axis, index, rows, Combine::Max, false)
    }
}
