//! Lets outputs overwrite inputs.

use super::{Fused, Kind, Region, Role, Space, Value, Write, bytes};
use crate::manifest::Slot;
use actlow_ir::Graph;
use std::rc::Rc;

/// Makes it safe for `output` to share its memory with `input`, which has the same type. Where a
/// store could destroy what is still to be read, the output goes to scratch and is copied last.
pub(crate) fn overwrite(fused: &mut Fused, graph: &Graph, output: usize, input: usize) {
    let (from, to) = (Slot::Input(input), Slot::Output(output));
    let writes = |region: &Region| region.writes.iter().any(|write| write.slot == to);
    let reads = |region: &Region| region.homes.values().any(|&home| home == from);
    let Some(first) = fused.regions.iter().position(writes) else {
        return;
    };
    let (writer, later) = (&fused.regions[first], &fused.regions[first + 1..]);
    if !later.iter().any(reads) && reads_before_writing(writer, from, to) {
        // WebGPU forbids two bindings of one writable range.
        rename(&mut fused.regions[first], from, to);
        return;
    }
    let node = graph.outputs()[output].node;
    let scratch = Slot::Scratch(fused.scratch.len());
    let ty = graph[node].ty.clone();
    fused.scratch.push(bytes(&ty));
    for region in &mut fused.regions {
        rename(region, to, scratch);
    }
    let space = Space::flat(&ty.shape);
    let copied = Value {
        node,
        position: Rc::new(space.element()),
        kind: Kind::Load,
        args: Default::default(),
        varies: false,
        level: 0,
    };
    fused.regions.push(Region {
        homes: [(node, scratch)].into(),
        writes: vec![Write {
            value: 0,
            slot: to,
            ty,
            position: space.element(),
            varies: false,
        }],
        ..Region::new(space, vec![copied], Vec::new())
    });
}

/// Whether each element of `from` is read only by the thread that then writes it to `to`.
fn reads_before_writing(region: &Region, from: Slot, to: Slot) -> bool {
    let own = match region.space.role {
        // A scatter has one thread to a slot. The team of a segment reads its neighbour's offset.
        Role::Bags { .. } if region.grouping.is_some() => region.space.row(),
        _ => region.space.element(),
    };
    let mut loads = region
        .loads()
        .filter(|load| region.homes[&load.node] == from);
    let writes = || region.writes.iter().filter(|write| write.slot == to);
    loads.all(|load| *load.position == own && writes().all(|write| write.position == own))
}

fn rename(region: &mut Region, from: Slot, to: Slot) {
    let written = region.writes.iter_mut().map(|write| &mut write.slot);
    for slot in written.chain(region.homes.values_mut()) {
        if *slot == from {
            *slot = to;
        }
    }
}
