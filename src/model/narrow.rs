//! Finds the 16-bit nodes of a doubted region that need `f32`.

use super::survey::{Proof, Survey, as_written};
use crate::{Error, Interval, Kind, Target};
use actlow_import::net::{Id, Net, Reading, Step};
use std::collections::HashSet;

pub(super) fn is_narrow(net: &Net, id: Id) -> bool {
    net.dtype(id).is_float() && net.dtype(id).bytes() == 2
}

/// The 16-bit nodes of a region that, were it all `f32`, would be rid of a doubt, or would make or
/// read a value past their type.
pub(super) fn too_narrow(
    net: &Net,
    survey: &Survey,
    target: &Target,
    step: &Step,
    doubts: &[(usize, Kind)],
) -> Result<Vec<Id>, Error> {
    if !step.nodes.iter().any(|&id| is_narrow(net, id)) {
        return Ok(Vec::new());
    }
    let ranges = |id| survey.ranges[id];
    let reading = Reading {
        widened: true,
        ..as_written(&ranges)
    };
    let wide = Proof::of(&net.extract(step, reading)?, target)?;
    let is_large = |(&id, range): (&Id, &Option<Interval>)| {
        let is_past = |bound: f64| bound.is_finite() && bound.abs() > net.dtype(id).largest();
        let is_large = range.is_some_and(|range| is_past(range.lo) || is_past(range.hi));
        (is_large && is_narrow(net, id)).then_some(id)
    };
    let large: HashSet<_> = step
        .nodes
        .iter()
        .zip(&wide.ranges)
        .filter_map(is_large)
        .collect();
    let meets_large =
        |id: &Id| large.contains(id) || net.operands(*id).iter().any(|arg| large.contains(arg));
    let is_cured = |position: &usize| wide.doubts.iter().all(|doubt| doubt.0 != *position);
    let cured = doubts.iter().map(|doubt| doubt.0).filter(is_cured);
    let all = step
        .nodes
        .iter()
        .copied()
        .filter(meets_large)
        .chain(cured.map(|position| step.nodes[position]));
    Ok(all.filter(|&id| is_narrow(net, id)).collect())
}
