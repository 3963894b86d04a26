//! What each primitive means: real arithmetic, for which `f64` stands.

use super::draft::MAX_TABLE;
use super::{Array, Id, Library, Net, Op, count, kernels};
use actlow_ir::{DType, Error, Func, reference};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

impl Net {
    /// The nodes between those `at_hand` and a value, and how often each value is read.
    fn needed(
        &self,
        id: Id,
        at_hand: &FxHashMap<Id, Array>,
    ) -> (BTreeSet<Id>, FxHashMap<Id, usize>) {
        let (mut pending, mut needed) = (vec![id], BTreeSet::new());
        let mut uses = FxHashMap::<Id, usize>::default();
        while let Some(next) = pending.pop() {
            *uses.entry(next).or_default() += 1;
            if !at_hand.contains_key(&next) && needed.insert(next) {
                pending.extend(&self[next].args);
            }
        }
        (needed, uses)
    }

    /// Computes a known value, from those `at_hand` or else from the start.
    pub(super) fn value(&self, id: Id, at_hand: &FxHashMap<Id, Array>) -> Result<Array, Error> {
        let (needed, mut uses) = self.needed(id, at_hand);
        let mut made = FxHashMap::<Id, Array>::default();
        let mut take = |made: &mut FxHashMap<Id, Array>, id: Id| {
            let array = at_hand.get(&id).unwrap_or_else(|| &made[&id]).clone();
            if *uses.entry(id).and_modify(|left| *left -= 1).or_default() == 0 {
                made.remove(&id);
            }
            array
        };
        for next in needed {
            let args: Vec<_> = self[next]
                .args
                .iter()
                .map(|&arg| take(&mut made, arg))
                .collect();
            made.insert(next, self.apply(next, &args)?);
        }
        Ok(take(&mut made, id))
    }

    /// About the number of elements that a whole run touches.
    pub fn work(&self) -> usize {
        self.work_of(self.live())
    }

    /// The same for [`Net::value`].
    pub(super) fn work_for(&self, id: Id, at_hand: &FxHashMap<Id, Array>) -> usize {
        self.work_of(self.needed(id, at_hand).0)
    }

    fn work_of(&self, nodes: impl IntoIterator<Item = Id>) -> usize {
        let elements = |id: Id| self.fixed_shape(id).map_or(0, |shape| count(&shape));
        let work = |id: Id| match (&self[id].op, &self[id].args[..]) {
            (Op::Const(_) | Op::Reshape, _) => 0,
            (Op::MatMul { .. }, &[left, _]) => {
                let depth = self[left].ty.shape.last().and_then(super::size);
                elements(id).saturating_mul(depth.unwrap_or(0).max(1))
            }
            (_, args) => args
                .iter()
                .map(|&arg| elements(arg))
                .fold(elements(id), usize::max),
        };
        nodes.into_iter().map(work).fold(0, usize::saturating_add)
    }

    /// Refuses a run in which some tensor is too large, before any is computed.
    pub(crate) fn check_sizes(&self) -> Result<(), Error> {
        let check = |id: Id| self.check_size(id).map_err(|error| self.blame(id, error));
        self.live().into_iter().try_for_each(check)
    }

    fn check_size(&self, id: Id) -> Result<(), Error> {
        let node = &self[id];
        let elements = self.fixed_shape(id).map_or(0, |shape| count(&shape));
        let limit = match node.op {
            Op::Const(_) | Op::Input(..) | Op::Reshape | Op::Unknown => return Ok(()),
            Op::Cast if node.ty.dtype.is_float() => return Ok(()),
            Op::Within(_) if elements > MAX_TABLE => {
                return Err(Error::new(format!(
                    "it makes an axis of {elements} elements, past the limit of 2^{}",
                    MAX_TABLE.ilog2()
                )));
            }
            _ => reference::MAX_ELEMENTS,
        };
        match elements <= limit {
            true => Ok(()),
            false => Err(Error::new(format!(
                "{} has more than the limit of 2^{} elements",
                node.ty,
                limit.ilog2()
            ))),
        }
    }

    /// Computes one node from its operands.
    pub(super) fn apply(&self, id: Id, args: &[Array]) -> Result<Array, Error> {
        self.compute(id, args).map_err(|mut error| {
            if let Some(index) = &mut error.index {
                index.name = self.describe(self[id].args[1]);
                error.message = index.to_string();
            }
            self.blame(id, error)
        })
    }

    fn compute(&self, id: Id, args: &[Array]) -> Result<Array, Error> {
        let (node, open) = (&self[id], || {
            Error::new("its result depends on what is not known")
        });
        let (shape, dtype) = (self.fixed_shape(id).ok_or_else(open)?, node.ty.dtype);
        let from = node.args.first().map_or(dtype, |&arg| self.dtype(arg));
        match &node.op {
            Op::Const(array) | Op::Input(_, Some(array)) => return Ok(array.clone()),
            Op::Reshape => return Ok(args[0].reshaped(shape)),
            Op::Cast if dtype.is_float() => return Ok(args[0].clone()),
            _ if count(&shape) == 0 => return Ok(Array::new(shape, Vec::new())),
            _ => self.check_size(id)?,
        }
        let mut values = match &node.op {
            Op::Iota => (0..shape[0]).map(|position| position as f64).collect(),
            Op::Map(Func::Keep) => kernels::each(args, &shape, |[x, ..]| dtype.round(x)),
            Op::Map(func) => kernels::each(args, &shape, |args| func.eval(args)),
            Op::Cast => kernels::each(args, &shape, |[x, ..]| cast(x, from, dtype)),
            Op::Library(function)
                if dtype.is_int() && args[args.len() - 1].values().contains(&0.0) =>
            {
                return Err(Error::new(
                    format!("an integer {function:?} divides by 0").to_lowercase(),
                ));
            }
            Op::Library(function) => {
                kernels::each(args, &shape, |[a, b, _]| function.eval(dtype.round(a), b))
            }
            Op::Reduce(fold, axes) => {
                kernels::reduce(&args[0], *axes, fold.func(), fold.identity())
            }
            Op::Product(axes) => kernels::reduce(&args[0], *axes, Func::Mul, 1.0),
            Op::Scan { axis, exclusive } => {
                kernels::lines(&args[0], *axis, |line| accumulate(line, *exclusive))
            }
            Op::Order { axis, descending } => {
                kernels::lines(&args[0], *axis, |line| order(line, *descending))
            }
            Op::MatMul { transposed } => kernels::matmul(&args[0], &args[1], *transposed, &shape),
            Op::Locate(indexing) => kernels::locate(*indexing, args[0].shape(), &args[1])?,
            Op::Scatter(combine) => kernels::scatter(*combine, &args[0], &args[1], &args[2]),
            op if op.is_layout() => kernels::moved(op, args, &shape)?,
            _ => return Err(open()),
        };
        if dtype.is_int() {
            values
                .iter_mut()
                .for_each(|x| *x = cast(*x, DType::F64, dtype));
        }
        Ok(Array::new(shape, values))
    }
}

/// Between floats a cast changes nothing. To an integer, it acts on the operand rounded to its type.
pub(super) fn cast(x: f64, from: DType, to: DType) -> f64 {
    match to {
        _ if to.is_float() => x,
        DType::I32 if x.is_finite() => f64::from(from.round(x) as i64 as i32),
        _ => to.round(from.round(x)),
    }
}

impl Library {
    fn eval(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Quotient => (a - a % b) / b,
            Self::Modulo if a % b * b < 0.0 => a % b + b,
            Self::Remainder | Self::Modulo => a % b,
            Self::Round => a.round_ties_even(),
            Self::Atan => libm::atan(a),
            Self::Steps => f64::from((a as f32 / b as f32).round_ties_even())
                .clamp(-Self::MOST_STEPS, Self::MOST_STEPS),
        }
    }
}

fn accumulate(line: &mut [f64], exclusive: bool) {
    let mut total = 0.0;
    for x in line {
        let before = total;
        total += *x;
        *x = if exclusive { before } else { total };
    }
}

fn order(line: &mut [f64], descending: bool) {
    let key = |x: f64| if x.is_nan() { f64::NAN } else { x + 0.0 };
    let mut positions = Vec::from_iter(0..line.len());
    positions.sort_by(|&a, &b| {
        let rising = key(line[a]).total_cmp(&key(line[b]));
        if descending { rising.reverse() } else { rising }
    });
    line.iter_mut()
        .zip(positions)
        .for_each(|(x, position)| *x = position as f64);
}
