//! Tensors that stay small however large their shape.

use smallvec::SmallVec;

/// A size or a position for each axis.
pub type Index = SmallVec<[usize; 4]>;

/// A tensor stored as a block in its first corner. Along each axis, the block's last position
/// repeats to fill the shape. Elementwise ops and reductions keep that form.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Padded<T> {
    pub shape: Index,
    pub block: Index,
    /// The block's elements, in row-major order.
    pub values: Vec<T>,
}

/// The number of positions in `shape`, or `usize::MAX` if there are more.
pub fn count(shape: &[usize]) -> usize {
    shape
        .iter()
        .fold(1, |count, &size| count.saturating_mul(size))
}

/// The position in `shape` of the element at `offset` in row-major order.
pub fn position(shape: &[usize], mut offset: usize) -> Index {
    let mut index: Index = shape.into();
    for size in index.iter_mut().rev() {
        (*size, offset) = (offset % *size, offset / *size);
    }
    index
}

/// Moves `index` to the next position of `shape` in row-major order.
fn advance(index: &mut [usize], shape: &[usize]) {
    for (entry, &size) in index.iter_mut().zip(shape).rev() {
        *entry += 1;
        if *entry < size {
            return;
        }
        *entry = 0;
    }
}

/// The inverse of [`position`]. A position past the end of an axis is taken as its last.
pub fn offset(shape: &[usize], index: &[usize]) -> usize {
    let axes = shape.iter().zip(index);
    axes.fold(0, |offset, (&size, &at)| offset * size + at.min(size - 1))
}

impl<T: Copy> Padded<T> {
    /// Computes each element of the block, which is cut to fit `shape`, from its position.
    pub fn from_fn(
        shape: &[usize],
        block: &[usize],
        mut element: impl FnMut(&[usize]) -> T,
    ) -> Self {
        let mut block = Index::from_slice(&block[..shape.len()]);
        for (own, &size) in block.iter_mut().zip(shape) {
            *own = (*own).max(1).min(size);
        }
        let mut index = Index::from_elem(0, block.len());
        let values = (0..count(&block)).map(|_| {
            let value = element(&index);
            advance(&mut index, &block);
            value
        });
        Self {
            shape: Index::from_slice(shape),
            values: values.collect(),
            block,
        }
    }

    /// The element at `index`. Axes of size 1 broadcast, and so does a scalar.
    pub fn get(&self, index: &[usize]) -> T {
        self.values[offset(&self.block, index)]
    }

    pub fn map<U>(&self, change: impl FnMut(T) -> U) -> Padded<U> {
        Padded {
            shape: self.shape.clone(),
            block: self.block.clone(),
            values: self.values.iter().copied().map(change).collect(),
        }
    }

    /// The tensor that repeats position `at` all along `axis`.
    pub fn repeating(&self, axis: usize, at: usize) -> Self {
        let mut block = self.block.clone();
        block[axis] = 1;
        Self::from_fn(&self.shape, &block, |index| {
            self.get(&with(index, axis, at))
        })
    }

    /// Combines the elements along `axis` in a balanced tree, with at most `most` copies of the one
    /// that repeats.
    pub fn reduce(
        &self,
        axis: usize,
        identity: T,
        most: usize,
        mut combine: impl FnMut(T, T) -> T,
    ) -> Self {
        let (size, stored) = (self.shape[axis], self.block[axis]);
        Self::from_fn(&with(&self.shape, axis, 1), &self.block, |index| {
            let mut row: SmallVec<[T; 4]> = (0..stored)
                .map(|at| self.get(&with(index, axis, at)))
                .collect();
            if let Some(last) = row.last_mut() {
                *last = repeated(*last, most.min(size - stored + 1), &mut combine);
            }
            while row.len() > 1 {
                let pairs = row
                    .chunks(2)
                    .filter_map(|pair| pair.iter().copied().reduce(&mut combine));
                row = pairs.collect();
            }
            row.pop().unwrap_or(identity)
        })
    }

    /// Replaces each element of the block by `combine` of the result before it along `axis` and itself.
    pub fn accumulate(&mut self, axis: usize, mut combine: impl FnMut(T, T) -> T) {
        let stride = count(&self.block[axis + 1..]);
        for at in 0..self.values.len() {
            if !(at / stride).is_multiple_of(self.block[axis]) {
                self.values[at] = combine(self.values[at - stride], self.values[at]);
            }
        }
    }
}

/// `index` with another entry for one axis.
pub fn with(index: &[usize], axis: usize, entry: usize) -> Index {
    let mut index = Index::from_slice(index);
    index[axis] = entry;
    index
}

/// Combines `count` copies of `element` by doubling.
fn repeated<T: Copy>(element: T, count: usize, combine: &mut impl FnMut(T, T) -> T) -> T {
    (0..count.ilog2()).rev().fold(element, |half, bit| {
        let even = combine(half, half);
        if count >> bit & 1 == 1 {
            combine(even, element)
        } else {
            even
        }
    })
}
