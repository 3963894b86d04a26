//! Decides which loads and stores are wide, and what that asks of the sizes and the views.

use super::Context;
use super::limits::VECTOR_BYTES;
use crate::emit::Port;
use crate::fuse::{Kind, Region, Write};
use crate::index::{Atom, Index};
use crate::manifest::{Size, Slot};
use actlow_ir::{Dim, Type};
use std::collections::{BTreeMap, BTreeSet};

/// One load or store of a region.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub slot: Slot,
    pub ty: &'a Type,
    pub position: &'a Index,
    pub writes: bool,
}

impl Access<'_> {
    /// The length of the tensor's last axis.
    pub fn row_length(&self) -> Dim {
        self.ty.shape.last().cloned().unwrap_or(1.into())
    }

    /// Whether a view can put space between the tensor's rows.
    pub fn has_stride(&self) -> bool {
        !matches!(self.slot, Slot::Scratch(_))
            && self.ty.shape.iter().rev().skip(1).any(|dim| !dim.is_one())
    }
}

pub(super) fn accesses<'a>(cx: &Context<'a>, region: &'a Region) -> Vec<Access<'a>> {
    let loads = region.of_kind(Kind::Load).map(|id| cx.load(region, id));
    let stores = region
        .writes
        .iter()
        .filter(|write| write.slot != Slot::Status);
    loads.chain(stores.map(Access::from)).collect()
}

impl<'a> From<&'a Write> for Access<'a> {
    fn from(write: &'a Write) -> Self {
        Self {
            slot: write.slot,
            ty: &write.ty,
            position: &write.position,
            writes: true,
        }
    }
}

/// The neighbouring elements that a thread takes at once: a vector of the narrowest type, but no
/// more than 8, since each needs registers.
pub(super) fn vector_lanes(cx: &Context, region: &Region) -> u32 {
    let innermost = |run| run + 1 == region.space.runs.len();
    let accesses = accesses(cx, region);
    let moving = accesses
        .iter()
        .filter(|access| access.position.depends_on(&innermost));
    let narrowest = moving
        .map(|access| access.ty.dtype.bytes() as u32)
        .filter(|&bytes| bytes > 1)
        .min();
    VECTOR_BYTES / narrowest.unwrap_or(4).min(4)
}

/// How a position changes across the lanes of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stepping {
    Constant,
    /// By one, from a multiple of the number of lanes.
    Contiguous,
    Scattered,
}

pub(super) struct Layout {
    pub lanes: u32,
    /// What the sizes and views must satisfy.
    pub condition: Size,
    steppings: BTreeMap<(Slot, Index), Stepping>,
    dense: BTreeSet<Slot>,
    wide: BTreeSet<Slot>,
    typed_buffers: bool,
}

impl Layout {
    /// An element at a time, which suits every size and view.
    pub fn scalar(cx: &Context) -> Self {
        Self {
            lanes: 1,
            condition: Size::Fixed(1),
            steppings: BTreeMap::new(),
            dense: BTreeSet::new(),
            wide: BTreeSet::new(),
            typed_buffers: cx.limits.typed_buffers,
        }
    }

    /// Vectors along the innermost run, if any access can be wide. Tensors must be dense unless
    /// `strided` accepts the length of their rows.
    pub fn vector(cx: &Context, region: &Region, strided: impl Fn(&Dim) -> bool) -> Option<Self> {
        let mut layout = Self {
            lanes: vector_lanes(cx, region),
            ..Self::scalar(cx)
        };
        let accesses = accesses(cx, region);
        let mut conditions = Vec::new();
        for access in &accesses {
            if access.has_stride() && !strided(&access.row_length()) {
                layout.dense.insert(access.slot);
                conditions.push(Size::RowStride(access.slot).at_most(access.row_length()));
            }
            conditions.push(layout.classify(access, region.space.runs.len() - 1));
        }
        if layout.typed_buffers {
            for access in &accesses {
                conditions.push(layout.keep_one_width(access));
            }
        }
        for access in accesses
            .iter()
            .filter(|access| layout.wide.contains(&access.slot))
        {
            let elements = layout.port(access, true).elements();
            if !matches!(access.slot, Slot::Scratch(_)) {
                conditions.push(Size::Offset(access.slot).divisible_by(elements));
            }
            if !layout.is_dense(access) {
                conditions.push(Size::RowStride(access.slot).divisible_by(elements));
            }
        }
        layout.condition = Size::all(conditions);
        (!layout.wide.is_empty()).then_some(layout)
    }

    /// The same for a fold, in which no vector may straddle the end of the innermost run.
    pub fn vector_for_fold(cx: &Context, region: &Region) -> Option<Self> {
        let extent = &region.space.innermost().extent;
        let mut layout = Self::vector(cx, region, |length| length == extent)?;
        layout.condition = Size::all([multiple(extent, layout.lanes), layout.condition]);
        (layout.condition != Size::Fixed(0)).then_some(layout)
    }

    /// Records how `access` steps, and returns the condition under which it does.
    fn classify(&mut self, access: &Access, run: usize) -> Size {
        let mut multiples = Vec::new();
        let stepping = stepping(access.position, run, &mut multiples);
        if stepping == Stepping::Contiguous && !self.is_dense(access) {
            multiples.push(access.row_length());
        }
        let condition = Size::all(multiples.iter().map(|dim| multiple(dim, self.lanes)));
        if stepping == Stepping::Scattered || condition == Size::Fixed(0) {
            return Size::Fixed(1);
        }
        if stepping == Stepping::Contiguous {
            self.wide.insert(access.slot);
        }
        self.steppings
            .insert((access.slot, access.position.clone()), stepping);
        condition
    }

    /// One element of a wide buffer can be read with its whole vector, if that lies in the view.
    /// It cannot be written, so then the buffer is narrow after all.
    fn keep_one_width(&mut self, access: &Access) -> Size {
        if self.wide.contains(&access.slot) && self.stepping(access) != Stepping::Contiguous {
            let whole_vectors = multiple(&access.row_length(), self.lanes);
            if !access.writes && whole_vectors != Size::Fixed(0) {
                return whole_vectors;
            }
            self.wide.remove(&access.slot);
        }
        Size::Fixed(1)
    }

    pub fn stepping(&self, access: &Access) -> Stepping {
        match self.steppings.get(&(access.slot, access.position.clone())) {
            Some(Stepping::Contiguous) if !self.wide.contains(&access.slot) => Stepping::Scattered,
            known => known.copied().unwrap_or(Stepping::Scattered),
        }
    }

    pub fn is_dense(&self, access: &Access) -> bool {
        !access.has_stride() || self.dense.contains(&access.slot)
    }

    /// The port for a vector of elements, or for one.
    pub fn port(&self, access: &Access, vector: bool) -> Port {
        let bytes = access.ty.dtype.bytes() as u32;
        let width = match self.typed_buffers {
            typed if vector || (typed && self.wide.contains(&access.slot)) => {
                VECTOR_BYTES.min(bytes * self.lanes)
            }
            true => bytes.max(4),
            false => bytes,
        };
        Port {
            slot: access.slot,
            dtype: access.ty.dtype,
            width,
        }
    }

    pub fn describe(&self) -> String {
        match self.lanes {
            1 => "any alignment".into(),
            lanes => format!("vectors of {lanes}"),
        }
    }
}

/// The condition that `dim` is a multiple of `factor`, which is fixed where it can be told now.
pub(super) fn multiple(dim: &Dim, factor: u32) -> Size {
    match dim.divide(&Dim::fixed(factor.into())) {
        Some(_) => Size::Fixed(1),
        None => Size::from(dim).divisible_by(factor),
    }
}

/// How `index` steps along `run`, provided that all `multiples` are multiples of the lanes.
fn stepping(index: &Index, run: usize, multiples: &mut Vec<Dim>) -> Stepping {
    let (mut contiguous, mut others) = (false, vec![index.constant.clone()]);
    for (atom, factor) in &index.terms {
        let own = match atom {
            Atom::Coordinate(own, _) if *own == run => Stepping::Contiguous,
            Atom::Coordinate(..) => Stepping::Constant,
            Atom::Picked(_, inner, _) | Atom::Previous(inner) => {
                match stepping(inner, run, multiples) {
                    Stepping::Constant => Stepping::Constant,
                    _ => Stepping::Scattered,
                }
            }
            Atom::Quotient(inner, divisor) | Atom::Remainder(inner, divisor) => {
                let inner = stepping(inner, run, multiples);
                if inner == Stepping::Contiguous {
                    multiples.push(divisor.clone());
                }
                match (atom, inner) {
                    (Atom::Quotient(..), Stepping::Contiguous) => Stepping::Constant,
                    _ => inner,
                }
            }
        };
        match own {
            Stepping::Constant => others.push(factor.clone()),
            Stepping::Contiguous if factor.is_one() && !contiguous => contiguous = true,
            _ => return Stepping::Scattered,
        }
    }
    if !contiguous {
        return Stepping::Constant;
    }
    multiples.extend(others);
    Stepping::Contiguous
}
