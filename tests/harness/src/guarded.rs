//! Runs on views into one arena, and checks that nothing outside the outputs changes.

use crate::Error;
use actlow_codegen::manifest::View;
use actlow_ir::{Graph, Tensor, Type};
use actlow_runtime::{Executable, Layout, Place};
use std::ops::Range;

/// What fills the arena. Read as any float it is huge, so a stray load spoils a result too.
const GUARD: u8 = 0x7b;

/// How views are laid out.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// Each view starts at an odd element, and its rows are adjacent.
    Odd,
    /// Each view starts at an odd element, with three elements between its rows.
    Strided,
    /// Each row starts at a multiple of 16 bytes, after a gap.
    Padded,
}

/// Runs `executable`, which was compiled from `graph`, and returns its outputs.
pub fn run_guarded(
    executable: &Executable,
    graph: &Graph,
    inputs: &[Tensor],
    placement: Placement,
) -> Result<Vec<Tensor>, Error> {
    let sizes = graph.bind(inputs)?;
    let mut arena = Vec::new();
    let mut allot = |ty: &Type| -> Result<_, Error> {
        Ok(Region::allot(
            &mut arena,
            ty,
            ty.resolve(&sizes)?,
            placement,
        ))
    };
    let sources = graph.inputs().iter().map(|input| allot(&input.ty));
    let sources: Vec<_> = sources.collect::<Result<_, _>>()?;
    let results = graph
        .outputs()
        .iter()
        .zip(&executable.module().manifest.outputs);
    let results = results.map(|(output, argument)| match argument.overwrites {
        Some(input) => Ok(sources[input].clone()),
        None => allot(&graph[output.node].ty),
    });
    let results: Vec<_> = results.collect::<Result<_, _>>()?;
    for (region, tensor) in sources.iter().zip(inputs) {
        let positions = region.bytes();
        positions
            .zip(tensor.bytes())
            .for_each(|(at, &byte)| arena[at] = byte);
    }

    let layout = Layout {
        sizes,
        inputs: sources.iter().map(|region| region.place).collect(),
        outputs: results.iter().map(|region| region.place).collect(),
    };
    let mut after = [arena.clone()];
    executable.run_in(&layout, &mut after)?;
    let [after] = after;
    for at in results.iter().flat_map(Region::bytes) {
        arena[at] = after[at];
    }
    if let Some(at) = arena.iter().zip(&after).position(|(old, new)| old != new) {
        return Err(format!("byte {at} changed, outside every output of {layout:?}").into());
    }
    let tensors = graph.outputs().iter().zip(results).map(|(output, region)| {
        let bytes = region.bytes().map(|at| after[at]).collect();
        Tensor::from_bytes(graph[output.node].ty.dtype, &region.shape, bytes)
    });
    Ok(tensors.collect::<Result<_, _>>()?)
}

/// A tensor's part of the arena.
#[derive(Clone)]
struct Region {
    place: Place,
    shape: Vec<usize>,
    /// The bytes of each row.
    rows: Vec<Range<usize>>,
}

impl Region {
    /// Grows `arena` by a view and the guards on both sides of it.
    fn allot(arena: &mut Vec<u8>, ty: &Type, shape: Vec<usize>, placement: Placement) -> Self {
        let width = ty.dtype.bytes();
        let (&length, outer) = shape.split_last().unwrap_or((&1, &[]));
        let aligned = (arena.len() + 16).next_multiple_of(16) / width;
        let (offset, stride) = match placement {
            Placement::Odd => (aligned + 1, length),
            Placement::Strided => (aligned + 3, length + 3),
            Placement::Padded => (aligned, (length + 1).next_multiple_of(16 / width)),
        };
        let count = outer.iter().product::<usize>();
        arena.resize(
            ((offset + count * stride) * width + 16).next_multiple_of(16),
            GUARD,
        );
        let starts = (0..count).map(|row| (offset + row * stride) * width);
        let view = View {
            offset: offset as u64,
            row_stride: Some(stride as u64),
        };
        Self {
            place: Place { arena: 0, view },
            rows: starts.map(|start| start..start + length * width).collect(),
            shape,
        }
    }

    /// The position of each byte, in the tensor's order.
    fn bytes(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().cloned().flatten()
    }
}
