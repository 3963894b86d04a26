//! Facts about whole rows, along the last axis: a normalised row has a bounded length, and
//! softmax's weights have a bounded sum. Each op is charged its rounding and its flush.

use super::{Bounds, drift};
use crate::net::{Id, Op, on_target, size};
use actlow_ir::{Axes, DType, Error, Fold, Func};
use std::rc::Rc;

/// A bound on the error of one op, in units in the last place, on every target.
const UNITS: f64 = 8.0;

#[derive(Clone, Debug)]
pub(super) enum Row {
    /// Each element is the square of one of `base`.
    Squares {
        base: Id,
    },
    Measure(Measure),
    Ball(Ball),
    /// The magnitudes in a row sum to at most this.
    Weights(f64),
}

/// One number for each row of `base`, which follows the norm of that row to some `degree`.
/// For a positive degree `value + lost >= factor * norm^degree`, and for a negative one
/// `0 <= value <= factor * norm^degree`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measure {
    base: Id,
    /// Whether the norm is the Euclidean one, or else the sum of magnitudes.
    is_euclidean: bool,
    degree: i32,
    factor: f64,
    lost: f64,
}

/// Each row is within `noise`, element by element, of `scale * z + shift` for some `z` no longer
/// than `radius`.
#[derive(Clone, Debug)]
pub(super) struct Ball {
    pub radius: f64,
    pub scale: Rc<[f64]>,
    pub shift: Rc<[f64]>,
    pub noise: f64,
}

impl Bounds<'_> {
    pub(super) fn follow_rows(&mut self, id: Id) -> Result<(), Error> {
        let node = &self.net[id];
        if !node.ty.dtype.is_float() || node.is_weight || self.reads_infinity(id) {
            return Ok(());
        }
        let row = match (&node.op, &node.args[..]) {
            (Op::Map(Func::Mul), &[a, b]) if a == b => Some(Row::Squares {
                base: self.exact(a),
            }),
            (Op::Map(func @ (Func::Add | Func::Mul)), &[a, b]) => {
                match self.combined(*func, a, b)? {
                    None => self.combined(*func, b, a)?,
                    row => row,
                }
            }
            (Op::Map(func @ (Func::Div | Func::Sub | Func::Max)), &[a, b]) => {
                self.combined(*func, a, b)?
            }
            (Op::Map(Func::Sqrt), &[a]) => self.root(a).map(Row::Measure),
            (Op::Map(Func::Rsqrt), &[a]) => self.root(a).map(Measure::inverse).map(Row::Measure),
            (Op::Map(Func::Recip), &[a]) => self.divisor(a).map(Measure::inverse).map(Row::Measure),
            (Op::Map(Func::Select), &[_, a, b]) => self.masked(a, b).or_else(|| self.masked(b, a)),
            (&Op::Reduce(Fold::Sum, axes), &[a]) if axes == Axes::one(node.ty.rank() - 1) => {
                Some(Row::Measure(self.sum(a)))
            }
            (Op::Cast, &[a]) => self
                .rows
                .get(&a)
                .filter(|row| !matches!(row, Row::Squares { .. }))
                .cloned(),
            _ => {
                self.follow_layout(id);
                None
            }
        };
        let charged = row.map(|row| self.charged(row, id));
        self.rows.extend(charged.map(|row| (id, row)));
        Ok(())
    }

    /// Rows keep their facts through a layout op that moves them whole.
    fn follow_layout(&mut self, id: Id) {
        let node = &self.net[id];
        let Some((&arg, last)) = node.args.first().zip(node.ty.rank().checked_sub(1)) else {
            return;
        };
        let is_whole = self.net[arg].ty.shape.last() == node.ty.shape.last()
            && match &node.op {
                Op::Reshape | Op::Broadcast => true,
                Op::Transpose(perm) => perm[last] == last,
                Op::Gather(axis) => axis + 1 < self.net[arg].ty.rank(),
                _ => false,
            };
        if let Some(row @ (Row::Ball(_) | Row::Weights(_))) =
            self.rows.get(&arg).filter(|_| is_whole)
        {
            self.rows.insert(id, row.clone());
        }
    }

    /// The first value that holds the same numbers as `id`, before casts that lose nothing.
    fn exact(&self, mut id: Id) -> Id {
        while let (Op::Cast, &[arg]) = (&self.net[id].op, &self.net[id].args[..]) {
            if !self.net.dtype(arg).is_float() || on_target(self.net.dtype(id)) != DType::F32 {
                break;
            }
            id = arg;
        }
        id
    }

    fn length(&self, id: Id) -> f64 {
        self.net[id]
            .ty
            .shape
            .last()
            .map_or(1.0, |length| self.size(length))
    }

    /// The type that a value is rounded to, and the most that a flush takes from it.
    fn precision(&self, id: Id) -> (DType, f64) {
        let dtype = on_target(self.net.dtype(id));
        match self.is_mended {
            true => (DType::F32, 0.0),
            false => (dtype, dtype.min_normal()),
        }
    }

    fn sum(&self, terms: Id) -> Measure {
        let ((dtype, tiny), length) = (self.precision(terms), self.length(terms));
        let (base, is_euclidean) = match self.rows.get(&terms) {
            Some(&Row::Squares { base }) => (base, true),
            _ => (self.exact(terms), false),
        };
        // A negative term takes its magnitude off the sum, where the norm adds it.
        let negative = if is_euclidean {
            0.0
        } else {
            (-self.range(terms).lo).max(0.0)
        };
        let excess = drift(dtype, length);
        Measure {
            base,
            is_euclidean,
            degree: if is_euclidean { 2 } else { 1 },
            factor: libm::pow(1.0 + excess, -1.01),
            lost: (1.0 + excess) * length * 2.0 * (negative + tiny),
        }
    }

    /// The measure of a positive value, with what it has lost made up out of its factor.
    fn divisor(&self, id: Id) -> Option<Measure> {
        let least = self.range(id).lo;
        match *self.rows.get(&id)? {
            Row::Measure(it) if it.degree > 0 && it.lost == 0.0 && self.is_mended => Some(it),
            Row::Measure(it) if it.degree > 0 && least > 0.0 && it.factor > 0.0 => Some(Measure {
                factor: it.factor / (1.0 + it.lost / least),
                lost: 0.0,
                ..it
            }),
            _ => None,
        }
    }

    fn root(&self, id: Id) -> Option<Measure> {
        let square = self.divisor(id).filter(|it| it.degree == 2)?;
        Some(Measure {
            degree: 1,
            factor: square.factor.sqrt(),
            ..square
        })
    }

    /// What `func` makes of `a` and `b`, from a fact about one of them.
    fn combined(&self, func: Func, a: Id, b: Id) -> Result<Option<Row>, Error> {
        let other = self.range(b);
        let inverse = match (func, self.rows.get(&b)) {
            (Func::Div, _) => self.divisor(b).map(Measure::inverse),
            (Func::Mul, Some(&Row::Measure(it))) => Some(it),
            _ => None,
        };
        if let Some(inverse) = inverse.filter(|it| it.degree == -1) {
            if inverse.base == self.exact(a) {
                return Ok(self.normalised(a, inverse));
            }
            if self.net.splat(a).is_some_and(|numerator| numerator > 0.0) {
                return Ok(Some(Row::Measure(Measure {
                    factor: inverse.factor * self.range(a).hi,
                    ..inverse
                })));
            }
        }
        let is_one_a_row = self.length(b) == 1.0;
        Ok(match (func, self.rows.get(&a)) {
            (_, Some(&Row::Measure(it))) if it.degree > 0 && other.lo >= 0.0 && is_one_a_row => {
                match func {
                    Func::Add | Func::Max => Some(it),
                    Func::Mul if other.lo == other.hi => Some(it.scaled(other.lo)),
                    Func::Div if other.lo > 0.0 && other.hi < 2.0 * other.lo => Some(Measure {
                        lost: it.lost / other.lo,
                        ..it.scaled(1.0 / other.hi)
                    }),
                    _ => None,
                }
                .map(Row::Measure)
            }
            (Func::Mul, Some(Row::Weights(total)))
                if self.length(a) >= self.length(b) && self.length(a) > 1.0 =>
            {
                Some(Row::Weights(total * other.magnitude()))
            }
            (Func::Add | Func::Sub | Func::Mul, Some(Row::Ball(ball))) => {
                self.affine(ball, func, b)?.map(Row::Ball)
            }
            _ => None,
        })
    }

    fn normalised(&self, base: Id, inverse: Measure) -> Option<Row> {
        if !inverse.is_euclidean {
            return Some(Row::Weights(inverse.factor));
        }
        let length = size(self.net[base].ty.shape.last()?).filter(|&length| length <= 1 << 20)?;
        Some(Row::Ball(Ball {
            radius: inverse.factor,
            scale: vec![1.0; length].into(),
            shift: vec![0.0; length].into(),
            noise: 0.0,
        }))
    }

    /// A ball times, plus or minus a weight that is one number or one for each place in a row.
    fn affine(&self, ball: &Ball, func: Func, weight: Id) -> Result<Option<Ball>, Error> {
        let (node, length) = (&self.net[weight], ball.scale.len());
        let is_row = node.ty.shape.iter().rev().skip(1).all(|dim| dim.is_one());
        if !node.is_weight || !is_row || self.length(weight) > length as f64 {
            return Ok(None);
        }
        let array = self.stored(weight)?;
        let values = array.values();
        let each = |of: &[f64]| {
            of.iter()
                .zip(values.iter().cycle())
                .map(|(&x, &w)| func.eval([x, w, 0.0]))
                .collect()
        };
        let dtype = on_target(node.ty.dtype);
        let most = self.range(weight).magnitude();
        // The target's own copy of the weight may be rounded, or flushed.
        let error = 4.0 * dtype.epsilon() * most + dtype.min_normal();
        Ok(Some(match func {
            Func::Mul => Ball {
                scale: each(&ball.scale),
                shift: each(&ball.shift),
                noise: ball.noise * most + error * ball.magnitude(),
                ..*ball
            },
            _ => Ball {
                shift: each(&ball.shift),
                noise: ball.noise + error,
                ..ball.clone()
            },
        }))
    }

    /// Putting zeros among weights leaves their sum no larger.
    fn masked(&self, kept: Id, other: Id) -> Option<Row> {
        let is_zero = self.net.splat(other) == Some(0.0) && self.length(kept) > 1.0;
        self.rows
            .get(&kept)
            .filter(|row| is_zero && matches!(row, Row::Weights(_)))
            .cloned()
    }

    /// Allows for the error of the op that made `row`.
    fn charged(&self, row: Row, id: Id) -> Row {
        let (dtype, tiny) = self.precision(id);
        // A 16-bit op runs in f32, and then rounds once.
        let error = UNITS * f64::from(f32::EPSILON) + dtype.epsilon();
        match row {
            Row::Measure(it) if it.degree > 0 => Row::Measure(Measure {
                lost: it.lost + 2.0 * tiny,
                ..it.scaled(1.0 - error)
            }),
            // A reciprocal may be subnormal, with two bits fewer.
            Row::Measure(it) => Row::Measure(it.scaled(1.0 + 4.0 * error)),
            Row::Ball(ball) => Row::Ball(Ball {
                noise: ball.noise + error * ball.magnitude() + 2.0 * tiny,
                ..ball
            }),
            Row::Weights(total) => {
                Row::Weights(total * (1.0 + error) + self.length(id) * tiny * dtype.epsilon())
            }
            Row::Squares { .. } => row,
        }
    }
}

impl Measure {
    fn scaled(self, by: f64) -> Self {
        Self {
            factor: self.factor * by,
            lost: self.lost * by,
            ..self
        }
    }

    fn inverse(self) -> Self {
        Self {
            degree: -self.degree,
            factor: 1.0 / self.factor,
            ..self
        }
    }
}

impl Ball {
    /// A bound on every element.
    pub fn magnitude(&self) -> f64 {
        let places = self.scale.iter().zip(&*self.shift);
        self.noise
            + places
                .map(|(scale, shift)| self.radius * scale.abs() + shift.abs())
                .fold(0.0, f64::max)
    }
}
