//! Tensors as views into the caller's memory.

use crate::Error;
use actlow_codegen::manifest::{Slot, View, Views};
use actlow_ir::{Graph, Sizes, Type};
use std::ops::Range;

/// Where one tensor lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The position of its arena among the caller's.
    pub arena: usize,
    /// Its offset and row stride there, in elements.
    pub view: View,
}

/// The sizes of a run, and where each of its tensors lies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The size of each named dimension.
    pub sizes: Sizes,
    /// The inputs, in the order declared.
    pub inputs: Vec<Place>,
    /// The outputs, in the order declared. One that overwrites an input has that input's place.
    pub outputs: Vec<Place>,
}

impl Layout {
    fn places(&self) -> impl Iterator<Item = (Slot, Place)> {
        let inputs = (0..).map(Slot::Input).zip(self.inputs.iter().copied());
        inputs.chain((0..).map(Slot::Output).zip(self.outputs.iter().copied()))
    }

    pub(crate) fn views(&self) -> Views {
        let view = |(slot, place): (Slot, Place)| (slot, place.view);
        self.places().map(view).collect()
    }

    /// Fails unless every view lies inside its arena and no output shares a byte with another
    /// tensor, but for the input that it `overwrites`.
    pub(crate) fn validate(
        &self,
        graph: &Graph,
        overwrites: &[Option<usize>],
        arenas: &[Vec<u8>],
    ) -> Result<(), Error> {
        let (inputs, outputs) = (graph.inputs(), graph.outputs());
        if (self.inputs.len(), self.outputs.len()) != (inputs.len(), outputs.len()) {
            return Err(Error::data(format!(
                "the layout places {} inputs and {} outputs, not {} and {}",
                self.inputs.len(),
                self.outputs.len(),
                inputs.len(),
                outputs.len()
            )));
        }
        let declared = inputs.iter().map(|input| (&input.name, &input.ty));
        let declared = declared.chain(outputs.iter().map(|it| (&it.name, &graph[it.node].ty)));
        let mut earlier = Vec::<Footprint>::new();
        for ((slot, place), (name, ty)) in self.places().zip(declared) {
            let own = Footprint::new(name, ty, &self.sizes, place)?;
            own.check_inside(arenas)?;
            if let Slot::Output(index) = slot {
                own.check_writable(&earlier, overwrites[index])?;
            }
            earlier.push(own);
        }
        Ok(())
    }
}

/// The bytes of an arena that a view covers.
struct Footprint<'a> {
    name: &'a str,
    place: Place,
    start: u64,
    rows: u64,
    row_bytes: u64,
    stride: u64,
}

impl<'a> Footprint<'a> {
    fn new(name: &'a str, ty: &Type, sizes: &Sizes, place: Place) -> Result<Self, Error> {
        let mut outer = ty.resolve(sizes)?;
        let length = outer.pop().unwrap_or(1) as u64;
        let bytes = |elements: u64| elements.saturating_mul(ty.dtype.bytes() as u64);
        Ok(Self {
            name,
            place,
            start: bytes(place.view.offset),
            rows: if length == 0 {
                0
            } else {
                outer.iter().product::<usize>() as u64
            },
            row_bytes: bytes(length),
            stride: bytes(place.view.row_stride.unwrap_or(length)),
        })
    }

    fn row(&self, index: u64) -> Range<u64> {
        let start = self.start.saturating_add(index.saturating_mul(self.stride));
        start..start.saturating_add(self.row_bytes)
    }

    fn check_inside(&self, arenas: &[Vec<u8>]) -> Result<(), Error> {
        let Self { name, place, .. } = self;
        let Some(arena) = arenas.get(place.arena) else {
            let missing = format!("`{name}` lies in arena {}, which is not given", place.arena);
            return Err(Error::data(missing));
        };
        let end = self
            .rows
            .checked_sub(1)
            .map_or(0, |last| self.row(last).end);
        if end > arena.len() as u64 {
            return Err(Error::data(format!(
                "`{name}` ends at byte {end} of an arena of {}",
                arena.len()
            )));
        }
        Ok(())
    }

    fn check_writable(&self, earlier: &[Self], overwrites: Option<usize>) -> Result<(), Error> {
        let name = self.name;
        if self.rows > 1 && self.stride < self.row_bytes {
            return Err(Error::data(format!("the rows of `{name}` overlap")));
        }
        for (index, other) in earlier.iter().enumerate() {
            let problem = match overwrites == Some(index) {
                true if self.place != other.place => "must have the same place as",
                false if self.meets(other) => "overlaps",
                _ => continue,
            };
            return Err(Error::data(format!("`{name}` {problem} `{}`", other.name)));
        }
        Ok(())
    }

    /// Compares row by row, since the columns of one matrix may be shared out among several views.
    fn meets(&self, other: &Self) -> bool {
        let (mut own_row, mut other_row) = (0, 0);
        while self.place.arena == other.place.arena && own_row < self.rows && other_row < other.rows
        {
            let (own, theirs) = (self.row(own_row), other.row(other_row));
            if own.end <= theirs.start {
                own_row += 1;
            } else if theirs.end <= own.start {
                other_row += 1;
            } else {
                return true;
            }
        }
        false
    }
}
