//! Shape inference for the primitives that are not elementwise.

use super::{Indexing, Op, Symbols, Term, size};
use actlow_ir::{Axes, DType, Dim, Error, Func, Interval, Type};

/// Whether two sizes are fixed, and differ.
fn clash(a: &Dim, b: &Dim) -> bool {
    a.as_whole().zip(b.as_whole()).is_some_and(|(a, b)| a != b)
}

impl<'d> Term<'d> {
    /// The position of an axis, which counts from the end if it is negative.
    pub fn axis(self, axis: i64) -> Result<usize, Error> {
        let from_start = if axis < 0 {
            axis + self.rank() as i64
        } else {
            axis
        };
        let found = usize::try_from(from_start)
            .ok()
            .filter(|&axis| axis < self.rank());
        found.ok_or_else(|| Error::new(format!("{} has no axis {axis}", self.ty())))
    }

    pub fn axes(self, axes: &[i64]) -> Result<Axes, Error> {
        axes.iter().map(|&axis| self.axis(axis)).collect()
    }

    pub fn dim(self, axis: i64) -> Result<Dim, Error> {
        Ok(self.shape().swap_remove(self.axis(axis)?))
    }

    /// The shape of a tensor that must have `N` axes.
    pub fn dims<const N: usize>(self) -> Result<[Dim; N], Error> {
        self.shape()
            .try_into()
            .map_err(|_| Error::new(format!("{} does not have {N} axes", self.ty())))
    }

    fn misfit(self, other: Self) -> Error {
        Error::new(format!(
            "{} and {} do not fit together",
            self.ty(),
            other.ty()
        ))
    }

    fn moved(self, op: Op, others: &[Self], shape: Vec<Dim>) -> Result<Self, Error> {
        self.draft.push(
            op,
            &[&[self], others].concat(),
            Type::new(self.dtype(), shape),
        )
    }

    /// The shape that `self` and a tensor of `shape` broadcast to.
    pub fn joint(self, shape: &[Dim]) -> Result<Vec<Dim>, Error> {
        joint(&self.shape(), shape, &mut self.draft.symbols())
    }

    /// The shape that `terms` broadcast to, and the terms with each size either 1 or that shape's.
    pub(super) fn aligned(terms: &[Self]) -> Result<(Vec<Self>, Vec<Dim>), Error> {
        let shape = terms
            .iter()
            .try_fold(Vec::new(), |shape, term| term.joint(&shape))?;
        let align = |term: &Self| {
            let sizes = term
                .shape()
                .into_iter()
                .zip(&shape[shape.len() - term.rank()..]);
            term.broadcast(
                sizes
                    .map(|(own, joint)| if own.is_one() { own } else { joint.clone() })
                    .collect(),
            )
        };
        Ok((terms.iter().map(align).collect::<Result<_, _>>()?, shape))
    }

    pub fn reshape(self, shape: Vec<Dim>) -> Result<Self, Error> {
        if self.shape() == shape {
            return Ok(self);
        }
        super::check_shape(&shape)?;
        if clash(&Dim::product(&self.shape()), &Dim::product(&shape)) {
            return Err(Error::new(format!(
                "{} cannot take the shape {}",
                self.ty(),
                Dim::list(&shape)
            )));
        }
        self.moved(Op::Reshape, &[], shape)
    }

    /// The size that, with `others`, holds as many elements as the tensor.
    pub fn remaining(self, others: &[Dim]) -> Result<Dim, Error> {
        super::check_shape(others)?;
        let (total, known) = (Dim::product(&self.shape()), Dim::product(others));
        let size = self.draft.symbols().quotient(&total, &known);
        match size {
            Some(size) => Ok(size),
            None if known.as_whole().is_none() => Ok(self
                .draft
                .symbols()
                .derive(format!("({total}) / ({known})"), Symbols::OPEN)),
            None => Err(Error::new(format!(
                "no size goes with {} to hold {}",
                Dim::list(others),
                self.ty()
            ))),
        }
    }

    /// Adds leading axes of size 1, up to `rank`.
    pub fn with_rank(self, rank: usize) -> Result<Self, Error> {
        self.reshape(
            [
                vec![Dim::fixed(1); rank.saturating_sub(self.rank())],
                self.shape(),
            ]
            .concat(),
        )
    }

    /// A vector as a tensor of this rank, along `axis`.
    pub fn along(self, axis: usize, rank: usize) -> Result<Self, Error> {
        let length = Dim::product(&self.shape());
        self.reshape(
            (0..rank)
                .map(|other| {
                    if other == axis {
                        length.clone()
                    } else {
                        Dim::fixed(1)
                    }
                })
                .collect(),
        )
    }

    /// Drops `axes`, which have size 1.
    pub fn squeeze(self, axes: Axes) -> Result<Self, Error> {
        let kept = self
            .shape()
            .into_iter()
            .enumerate()
            .filter(|&(axis, _)| !axes.contains(axis));
        self.reshape(kept.map(|(_, dim)| dim).collect())
    }

    /// Replaces the sizes of some neighbouring axes with others that hold as many elements.
    pub fn regroup(self, axes: std::ops::Range<usize>, sizes: &[Dim]) -> Result<Self, Error> {
        self.axis(axes.end as i64 - 1)?;
        let shape = self.shape();
        self.reshape([&shape[..axes.start], sizes, &shape[axes.end..]].concat())
    }

    /// Repeats the tensor up to a shape that it broadcasts to.
    pub fn broadcast(self, shape: Vec<Dim>) -> Result<Self, Error> {
        let aligned = self.with_rank(shape.len())?;
        let fits = |(own, wanted): (&Dim, &Dim)| own.is_one() || !clash(own, wanted);
        if aligned.rank() > shape.len() || !aligned.shape().iter().zip(&shape).all(fits) {
            return Err(Error::new(format!(
                "{} does not broadcast to {}",
                self.ty(),
                Dim::list(&shape)
            )));
        }
        if aligned.shape() == shape {
            Ok(aligned)
        } else {
            aligned.moved(Op::Broadcast, &[], shape)
        }
    }

    /// Axis `i` of the result is axis `perm[i]` of `self`.
    pub fn transpose(self, perm: &[usize]) -> Result<Self, Error> {
        let shape = self.shape();
        if perm.len() != shape.len()
            || Axes::from_iter(perm.iter().copied()) != Axes::all(shape.len())
        {
            return Err(Error::new(format!(
                "{perm:?} is not an order of the axes of {}",
                self.ty()
            )));
        }
        if perm.is_sorted() {
            return Ok(self);
        }
        self.moved(
            Op::Transpose(perm.to_vec()),
            &[],
            perm.iter().map(|&axis| shape[axis].clone()).collect(),
        )
    }

    /// Exchanges two axes.
    pub fn swap(self, first: i64, second: i64) -> Result<Self, Error> {
        let mut perm = Vec::from_iter(0..self.rank());
        perm.swap(self.axis(first)?, self.axis(second)?);
        self.transpose(&perm)
    }

    /// Joins `rest` to `self` along `axis`.
    pub fn concat(self, rest: &[Self], axis: usize) -> Result<Self, Error> {
        let mut shape = self.shape();
        for &part in rest {
            if part.rank() != shape.len() || part.dtype() != self.dtype() {
                return Err(self.misfit(part));
            }
            for (other, (joint, own)) in shape.iter_mut().zip(part.shape()).enumerate() {
                match own {
                    _ if other == axis => *joint = &*joint + &own,
                    _ if clash(joint, &own) => return Err(self.misfit(part)),
                    _ if own.as_whole().is_some() => *joint = own,
                    _ => {}
                }
            }
        }
        if rest.is_empty() {
            Ok(self)
        } else {
            self.moved(Op::Concat(axis), rest, shape)
        }
    }

    /// The slices along `axis` that `indices` lists.
    pub fn gather(self, axis: usize, indices: Self) -> Result<Self, Error> {
        self.axis(axis as i64)?;
        let mut shape = self.shape();
        shape.splice(axis..=axis, indices.shape());
        self.moved(Op::Gather(axis), &[indices], shape)
    }

    /// Makes `axis` of `length` slices, each from the `source` position or else full of `fill`.
    /// There need be no `source` where a size is symbolic.
    pub fn take(
        self,
        axis: usize,
        length: &Dim,
        source: Option<impl Fn(usize) -> Option<usize>>,
        fill: Option<Self>,
    ) -> Result<Self, Error> {
        let mut slab = self.shape();
        slab[axis] = Dim::fixed(1);
        let fill = fill.map(|fill| fill.broadcast(slab)).transpose()?;
        let position = source.map(|source| move |at| source(at).map_or(-1.0, |from| from as f64));
        let positions = self.draft.table(
            length,
            DType::I64,
            Interval::new(-1.0, Symbols::ANY.hi),
            position,
        );
        self.concat(fill.as_slice(), axis)?.gather(axis, positions)
    }

    /// `length` slices along `axis`, `step` apart from `start`.
    pub fn slice(self, axis: usize, start: &Dim, length: &Dim, step: i64) -> Result<Self, Error> {
        if *length == self.dim(axis as i64)? && step == 1 {
            return Ok(self);
        }
        let source = start
            .as_whole()
            .map(|start| move |at: usize| Some((start + at as i64 * step) as usize));
        self.take(axis, length, source, None)
    }

    /// The tensor with `axis` in reverse.
    pub fn flip(self, axis: usize) -> Result<Self, Error> {
        let length = self.dim(axis as i64)?;
        self.slice(axis, &(&length - &Dim::fixed(1)), &length, -1)
    }

    /// The row-major positions in `self` that `indices` name.
    pub fn locate(self, indexing: Indexing, indices: Self) -> Result<Self, Error> {
        let (own, mut shape) = (self.shape(), indices.shape());
        let fits = match indexing {
            Indexing::Along(axis) => {
                let inside = |other: usize| {
                    other == axis
                        || size(&shape[other])
                            .zip(size(&own[other]))
                            .is_none_or(|(a, b)| a <= b)
                };
                shape.len() == own.len() && (0..own.len()).all(inside)
            }
            Indexing::Tuples(shared) => {
                let width = shape
                    .pop()
                    .as_ref()
                    .and_then(size)
                    .filter(|&width| width > 0);
                let rest = width.and_then(|width| own.get(shared.checked_add(width)?..));
                let fits = rest.is_some()
                    && shared <= shape.len()
                    && !shape.iter().zip(&own[..shared]).any(|(a, b)| clash(a, b));
                shape.extend_from_slice(rest.unwrap_or_default());
                fits
            }
        };
        if !fits {
            return Err(self.misfit(indices));
        }
        self.draft.push(
            Op::Locate(indexing),
            &[self, indices],
            Type::new(DType::I64, shape),
        )
    }

    /// The elements that `indices` name.
    pub fn pick(self, indexing: Indexing, indices: Self) -> Result<Self, Error> {
        self.along(0, 1)?.gather(0, self.locate(indexing, indices)?)
    }

    /// The tensor with `updates` combined into the elements that `indices` name, or replacing them.
    pub fn scatter(
        self,
        indexing: Indexing,
        indices: Self,
        updates: Self,
        combine: Option<Func>,
    ) -> Result<Self, Error> {
        let positions = self.locate(indexing, indices)?;
        self.moved(
            Op::Scatter(combine),
            &[positions, updates.reshape(positions.shape())?],
            self.shape(),
        )
    }

    /// The positions along `axis`, in the stable order of their elements.
    pub fn order(self, axis: usize, descending: bool) -> Result<Self, Error> {
        self.draft.push(
            Op::Order { axis, descending },
            &[self],
            Type::new(DType::I64, self.shape()),
        )
    }

    /// Multiplies the elements along `axes`, which stay with size 1.
    pub fn product(self, axes: Axes) -> Result<Self, Error> {
        let mut shape = self.shape();
        axes.iter().for_each(|axis| shape[axis] = Dim::fixed(1));
        self.moved(Op::Product(axes), &[], shape)
    }

    /// The product of stacks of matrices, as in NumPy.
    pub fn matmul(self, other: Self) -> Result<Self, Error> {
        match (self.rank(), other.rank()) {
            (0, _) | (_, 0) => return Err(self.misfit(other)),
            (1, _) => {
                let product = self.with_rank(2)?.matmul(other)?;
                return product.squeeze(Axes::one(product.rank().saturating_sub(2)));
            }
            (rank, 1) => {
                return self
                    .matmul(other.along(0, 2)?)?
                    .squeeze(Axes::one(rank - 1));
            }
            _ => {}
        }
        let (rows, columns, rank) = (self.dim(-2)?, other.dim(-1)?, self.rank().max(other.rank()));
        if clash(&self.dim(-1)?, &other.dim(-2)?) || self.dtype() != other.dtype() {
            return Err(self.misfit(other));
        }
        let stored = other.before_transposing();
        let [a, b] = [
            self.with_rank(rank)?,
            stored.unwrap_or(other).with_rank(rank)?,
        ];
        let (left, right) = (a.shape(), b.shape());
        let mut shape = joint(
            &left[..rank - 2],
            &right[..rank - 2],
            &mut self.draft.symbols(),
        )?;
        shape.extend([rows, columns]);
        a.moved(
            Op::MatMul {
                transposed: stored.is_some(),
            },
            &[b],
            shape,
        )
    }

    /// The tensor of which `self` exchanges the last two axes. A product reads that in place.
    fn before_transposing(self) -> Option<Self> {
        let mut swapped = Vec::from_iter(0..self.rank());
        swapped.swap(self.rank() - 2, self.rank() - 1);
        self.look(|node| {
            matches!(&node.op, Op::Transpose(perm) if *perm == swapped).then(|| Self {
                id: node.args[0],
                ..self
            })
        })
    }
}

fn joint(a: &[Dim], b: &[Dim], symbols: &mut Symbols) -> Result<Vec<Dim>, Error> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = long.to_vec();
    for (joint, own) in shape.iter_mut().rev().zip(short.iter().rev()) {
        let misfit = || {
            Error::new(format!(
                "the shapes {} and {} do not broadcast",
                Dim::list(a),
                Dim::list(b)
            ))
        };
        *joint = symbols.join(joint, own).ok_or_else(misfit)?;
    }
    Ok(shape)
}
