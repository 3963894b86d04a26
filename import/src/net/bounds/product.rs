//! Bounds a product of matrices, which accumulates in `f32` in any order and then rounds.

use super::rows::{Ball, Row};
use super::{Bounds, drift, rounded, widened, with_signs_of};
use crate::net::{Array, Id, on_target};
use actlow_ir::{DType, Error, Interval};

/// Sums down each column of a weight.
pub(super) struct Columns(Vec<Column>);

#[derive(Clone, Copy, Default)]
struct Column {
    positive: f64,
    magnitudes: f64,
    /// The product with a ball's shift.
    shifted: f64,
    /// The sum of squares, after a ball's scale.
    squares: f64,
}

impl Bounds<'_> {
    pub(super) fn product(&mut self, id: Id, transposed: bool) -> Result<Interval, Error> {
        let node = &self.net[id];
        let (a, b, dtype) = (node.args[0], node.args[1], on_target(node.ty.dtype));
        let (left, right) = (self.range(a), self.range(b));
        let terms = self.size(&self.net[a].ty.shape[node.ty.rank() - 1]);
        let accumulator = if dtype.is_float() { DType::F32 } else { dtype };
        let excess = drift(accumulator, terms);
        // Each operand, product and partial sum may flush.
        let flushed = if dtype.is_float() {
            terms
                * (dtype.min_normal() * (left.magnitude() + right.magnitude())
                    + 2.0 * accumulator.min_normal())
        } else {
            0.0
        };

        let total = match self.rows.get(&a) {
            Some(&Row::Weights(total)) => total.min(terms * left.magnitude()),
            _ => terms * left.magnitude(),
        };
        let mut magnitudes = total * right.magnitude();
        // Flushing only moves a factor toward 0, which this bound allows for.
        let mut range = widened(with_signs_of(left, total) * right, excess * magnitudes);
        if self.net[b].is_weight && terms > 0.0 {
            let ball = match self.rows.get(&a) {
                Some(Row::Ball(ball)) => Some(ball.clone()),
                _ => None,
            };
            let columns = self.columns(id, transposed, ball.as_ref())?;
            let error = if dtype.is_float() {
                excess + 4.0 * dtype.epsilon()
            } else {
                0.0
            };
            let bound = |column: &Column| {
                widened(
                    column.range(left, ball.as_ref()),
                    error * left.magnitude() * column.magnitudes + flushed,
                )
            };
            let tight = columns.iter().map(bound).reduce(Interval::hull);
            range = tight.map_or(range, |tight| tight.clamp(range));
            let heaviest = columns.iter().map(|it| it.magnitudes).fold(0.0, f64::max);
            magnitudes = magnitudes.min(left.magnitude() * heaviest);
        }
        // A partial sum can overflow where the whole would not.
        let partial = (1.0 + excess) * magnitudes;
        Ok(if partial > accumulator.largest() {
            Interval::symmetric(partial)
        } else {
            rounded(range, dtype, 1.0)
        })
    }

    /// The sums down the weight of `product`, which is read once for all targets.
    fn columns(
        &mut self,
        product: Id,
        transposed: bool,
        ball: Option<&Ball>,
    ) -> Result<&[Column], Error> {
        let key = (product, ball.is_some());
        if !self.weights.columns.contains_key(&key) {
            let weight = self.stored(self.net[product].args[1])?;
            let columns = Columns::of(&weight, transposed, ball);
            self.weights.columns.insert(key, columns);
        }
        Ok(&self.weights.columns[&key].0)
    }
}

impl Columns {
    fn of(weight: &Array, transposed: bool, ball: Option<&Ball>) -> Self {
        let [.., lines, width] = *weight.shape() else {
            return Self(Vec::new());
        };
        let per_matrix = if transposed { lines } else { width };
        let mut columns = Vec::new();
        let place = |depth: usize| {
            ball.map_or((0.0, 0.0), |ball| {
                (
                    ball.scale[depth % ball.scale.len()],
                    ball.shift[depth % ball.shift.len()],
                )
            })
        };
        let places = Vec::from_iter((0..if transposed { width } else { lines }).map(place));
        for matrix in 0..weight.len().checked_div(lines * width).unwrap_or(0) {
            let mut own = vec![Column::default(); per_matrix];
            for number in 0..lines {
                let start = (matrix * lines + number) * width;
                let line = weight.slice(start..start + width);
                if transposed {
                    let column = &mut own[number];
                    line.iter()
                        .zip(&places)
                        .for_each(|(&w, &place)| column.add(w, place));
                } else {
                    let place = places[number];
                    own.iter_mut()
                        .zip(&*line)
                        .for_each(|(column, &w)| column.add(w, place));
                }
            }
            columns.extend(own);
        }
        // A NaN is reported where it is stored, and bounds nothing here.
        if columns.iter().any(|column| column.magnitudes.is_nan()) {
            columns.clear();
        }
        Self(columns)
    }
}

impl Column {
    #[inline]
    fn add(&mut self, w: f64, (scale, shift): (f64, f64)) {
        self.positive += 0.5 * (w + w.abs());
        self.magnitudes += w.abs();
        self.shifted += shift * w;
        self.squares += (scale * w) * (scale * w);
    }

    /// The real product with a row of elements in `range`, by Cauchy and Schwarz if it is in a ball.
    fn range(&self, range: Interval, ball: Option<&Ball>) -> Interval {
        let by_elements = range * Interval::point(self.positive)
            + range * Interval::point(self.positive - self.magnitudes);
        ball.map_or(by_elements, |ball| {
            let reach = ball.radius * self.squares.sqrt() + ball.noise * self.magnitudes;
            widened(Interval::point(self.shifted), reach).clamp(by_elements)
        })
    }
}
