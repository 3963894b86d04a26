//! Operators that follow positions in the data.

use super::shapes::iota;
use super::{Call, Definition, one};
use crate::net::{Array, Indexing, Op, Term, formula, size};
use actlow_ir::{DType, Dim, Error, Func, Interval, Type};

pub(super) const OPS: &[Definition] = &[
    one("Gather", |c| {
        let [x, indices] = c.inputs()?;
        let axis = x.axis(c.int("axis").unwrap_or(0))?;
        limit_length(c, indices, &x.dim(axis as i64)?);
        x.gather(axis, indices)
    }),
    one("GatherElements", |c| {
        c.input(0)?.pick(along(c)?, c.input(1)?)
    }),
    one("GatherND", |c| {
        c.input(0)?.pick(
            Indexing::Tuples(c.int("batch_dims").unwrap_or(0) as usize),
            c.input(1)?,
        )
    }),
    one("ScatterElements", |c| scatter(c, along(c)?)),
    one("ScatterND", |c| scatter(c, Indexing::Tuples(0))),
    one("OneHot", one_hot),
    one("NonZero", non_zero),
];

fn along(c: &Call<'_, '_>) -> Result<Indexing, Error> {
    Ok(Indexing::Along(
        c.input(0)?.axis(c.int("axis").unwrap_or(0))?,
    ))
}

/// A model that looks each position up in a table runs no sequence longer than the table.
fn limit_length(c: &Call<'_, '_>, mut indices: Term<'_>, rows: &Dim) {
    while let Some(id) = indices.look(|node| matches!(node.op, Op::Reshape).then(|| node.args[0])) {
        indices.id = id;
    }
    let is_conditional = c
        .draft
        .site
        .get()
        .is_none_or(|site| c.draft.net.borrow().sites[site].is_conditional);
    if let (true, Some(rows)) = (
        indices.look(|node| matches!(node.op, Op::Iota)) && !is_conditional,
        size(rows),
    ) {
        let length = indices.shape().remove(0);
        c.draft.symbols().limit(&length, rows as f64);
    }
}

fn scatter<'d>(c: &Call<'_, 'd>, indexing: Indexing) -> Result<Term<'d>, Error> {
    let combine = match c.text("reduction", "none").as_str() {
        "none" => None,
        "add" => Some(Func::Add),
        "mul" => Some(Func::Mul),
        "max" => Some(Func::Max),
        "min" => Some(Func::Min),
        other => return Err(c.unsupported(format!("the reduction `{other}`"))),
    };
    c.input(0)?
        .scatter(indexing, c.input(1)?, c.input(2)?, combine)
}

fn one_hot<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let (indices, values) = (
        c.input(0)?.cast(DType::I64)?,
        c.input(2)?.reshape(vec![Dim::fixed(2)])?,
    );
    let depth = c
        .sizes(1, "depth")?
        .pop()
        .ok_or_else(|| Error::new("it lacks its depth"))?;
    let mut shape = indices.shape();
    let axis = indices
        .with_rank(shape.len() + 1)?
        .axis(c.int("axis").unwrap_or(-1))?;
    shape.insert(axis, Dim::fixed(1));
    let classes = iota(c, &depth)?.along(axis, shape.len())?;
    let operands = [
        indices.reshape(shape)?,
        classes,
        c.draft.sizes(vec![depth], Type::scalar(DType::I64)),
    ];
    let is_hot = formula(operands, |[index, class, depth]| {
        index.equals(class) | index.equals(class - depth)
    })?;
    c.format.set(c.operand(2).map(|values| values.format));
    values.gather(0, is_hot.cast(DType::I64)?)
}

fn non_zero<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let x = c.input(0)?;
    let Some(array) = x.value()? else {
        let ty = Type::new(DType::I64, [Dim::fixed(x.rank() as i64), c.open_size(0)]);
        return c
            .draft
            .push(Op::Within(Interval::new(0.0, Dim::MAX as f64)), &[x], ty);
    };
    let (shape, values) = (array.shape(), array.values());
    let found: Vec<_> = (0..values.len()).filter(|&at| values[at] != 0.0).collect();
    let coordinates = |axis: usize| {
        found
            .iter()
            .map(move |at| (at / crate::net::count(&shape[axis + 1..]) % shape[axis]) as f64)
    };
    let coordinates = (0..shape.len()).flat_map(coordinates).collect();
    Ok(c.draft.constant(
        Array::new(vec![shape.len(), found.len()], coordinates),
        DType::I64,
    ))
}
