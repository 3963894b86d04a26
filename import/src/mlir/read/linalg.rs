//! `linalg`. A named op has maps and a body too, so all but `softmax` are read as one loop nest.

use super::attributes::{Linear, Map};
use super::fold::Accumulator;
use super::layout::{Term, moved, others, positions};
use super::{Read, Reader, malformed, unknown, unread};
use crate::mlir::tree::{OpId, Operation};
use actlow_ir::{Axes, DType, Dim, Type, Value};

impl<'b> Reader<'_, 'b> {
    pub(super) fn linalg(&mut self, id: OpId, args: &[Term<'b>]) -> Read<Vec<Term<'b>>> {
        let op = &self.tree[id];
        match (&*op.name, args) {
            ("linalg.softmax", [x, _]) => {
                let axis = op.axis("dimension", x.shape.len())?;
                let value = x.full_along(Axes::one(axis)).softmax(axis as i64);
                Ok(vec![Term::new(value, x.shape.clone())])
            }
            _ if op.blocks.is_empty() || op.results.is_empty() => unknown(),
            _ => self.nest(id, args, &maps(op, args)?),
        }
    }

    fn nest(&mut self, id: OpId, args: &[Term<'b>], maps: &[Map]) -> Read<Vec<Term<'b>>> {
        let loops = self.loop_sizes(args, maps)?;
        let inputs = args.len().saturating_sub(self.tree[id].results.len());
        let views = args
            .iter()
            .zip(maps)
            .map(|(arg, map)| self.view(arg, map, &loops));
        let views = views.collect::<Read<Vec<_>>>()?;
        let placements = (args.iter().zip(maps).skip(inputs)).map(|(arg, map)| placement(arg, map));
        let placements = placements.collect::<Read<Vec<_>>>()?;
        let accumulator = |(&start, targets): (&Value<'b>, &Vec<Option<usize>>)| Accumulator {
            start,
            axes: (0..loops.len())
                .filter(|&it| targets[it].is_none())
                .collect(),
        };
        let accumulators = views[inputs..].iter().zip(&placements).map(accumulator);
        let accumulators: Vec<_> = accumulators.collect();
        // A reduction over more loops than any operand has is a contraction.
        let spanned = Type::new(DType::F32, loops.clone()).varying();
        self.is_fixed |= accumulators.iter().any(|it| !it.axes.is_empty())
            && views.iter().all(|view| view.ty().varying() != spanned);
        let arrange = |marks: &[Value<'b>]| [&views[..inputs], marks].concat();
        let results = self.fold(id, &loops, &accumulators, arrange)?;
        let results = results.into_iter().zip(&placements).zip(&args[inputs..]);
        let placed = results.map(|((value, targets), out)| {
            Term::new(moved(value, targets, out.shape.len()), out.shape.clone())
        });
        Ok(placed.collect())
    }

    fn loop_sizes(&mut self, args: &[Term<'b>], maps: &[Map]) -> Read<Vec<Dim>> {
        let rank = maps.first().map_or(0, |map| map.rank);
        let fits = |(arg, map): (&Term<'b>, &Map)| {
            map.rank == rank && map.results.len() == arg.shape.len()
        };
        if args.len() != maps.len() || rank > Type::MAX_RANK || !args.iter().zip(maps).all(fits) {
            return malformed();
        }
        let mut loops = vec![None; rank];
        for (arg, map) in args.iter().zip(maps) {
            for (size, result) in arg.shape.iter().zip(&map.results) {
                if let Some(known) = result.dimension().and_then(|it| loops.get_mut(it)) {
                    self.equate(known.get_or_insert_with(|| size.clone()), size)?;
                }
            }
        }
        let loops: Option<_> = loops.into_iter().collect();
        loops.map_or_else(malformed, Ok)
    }

    /// The element of `arg` that each turn of the loops reads.
    fn view(&mut self, arg: &Term<'b>, map: &Map, loops: &[Dim]) -> Read<Value<'b>> {
        let targets: Vec<_> = map.results.iter().map(Linear::dimension).collect();
        let is_projection = map.results.iter().enumerate().all(|(axis, result)| {
            let is_first = |_| !targets[..axis].contains(&targets[axis]);
            result.terms.is_empty() || targets[axis].is_some_and(is_first)
        });
        if is_projection {
            let starts: Vec<_> = map.results.iter().map(|it| it.constant.into()).collect();
            let length =
                |(size, target): (&Dim, &Option<_>)| target.map_or(1.into(), |_| size.clone());
            let lengths: Vec<_> = arg.shape.iter().zip(&targets).map(length).collect();
            let steps = vec![Dim::fixed(1); starts.len()];
            let part = self.slice(arg, [&starts, &lengths, &steps])?;
            return Ok(moved(part.value, &targets, loops.len()));
        }
        let turns = (0..loops.len()).map(|axis| positions(self.builder, loops, axis, DType::I64));
        let turns: Vec<_> = turns.collect();
        let indices = map.results.iter().map(|sum| self.evaluate(sum, &turns));
        self.pick(arg, &indices.collect::<Read<Vec<_>>>()?)
    }
}

/// For each loop, the axis of an output along which it runs.
fn placement(out: &Term<'_>, map: &Map) -> Read<Vec<Option<usize>>> {
    let mut targets = vec![None; map.rank];
    for (axis, (result, size)) in map.results.iter().zip(&out.shape).enumerate() {
        match result.dimension().and_then(|it| targets.get_mut(it)) {
            Some(target @ None) => *target = Some(axis),
            None if result.terms.is_empty() && size.is_one() => {}
            _ => return unread("writes only a part of its result"),
        }
    }
    Ok(targets)
}

/// The indexing map of each operand.
fn maps(op: &Operation, args: &[Term<'_>]) -> Read<Vec<Map>> {
    // MLIR's verifier leaves the maps of a named op in the second.
    let listed = ["indexing_maps", "linalg.memoized_indexing_maps"];
    if let Some(text) = listed.into_iter().find_map(|name| op.attribute(name)) {
        return Map::all(text);
    }
    let rank = args.iter().map(|arg| arg.shape.len()).max().unwrap_or(0);
    let smaller = match &*op.name {
        "linalg.transpose" => {
            let order = op.axes("permutation", rank)?;
            let input = (0..rank).filter_map(|axis| order.iter().position(|&it| it == axis));
            return Ok(vec![Map::of(rank, input), Map::of(rank, 0..rank)]);
        }
        "linalg.reduce" | "linalg.broadcast" => {
            others(op.axes("dimensions", rank)?.into_iter().collect(), rank)
        }
        _ => Vec::new(),
    };
    let map = |arg: &Term<'_>| match arg.shape.len() == rank {
        true => Map::of(rank, 0..rank),
        false => Map::of(rank, smaller.iter().copied()),
    };
    Ok(args.iter().map(map).collect())
}
