//! A lowered graph agrees with the reference wherever the graph as written does.

use crate::{Outcome, inputs, load, say};
use actlow_ir::{DType, Graph, Program, Target, Tensor, reference};
use actlow_passes::expand::as_written;
use actlow_runtime::Run;
use fastrand::Rng;
use std::cell::LazyCell;

/// How many times the accuracy bar, or the error as written, counts as materially worse.
const MARGIN: f64 = 32.0;

/// The error as written, in units in the last place, from which the formula is no yardstick. In a
/// 16-bit type that is a result with no digit right, such as 0.
fn hopeless(dtype: DType) -> f64 {
    dtype.ulp(1.0).recip().min(1e5)
}

/// Scales of data: ordinary, where exponentials overflow, and any.
pub fn some_scales(rng: &mut Rng) -> Vec<f64> {
    let exponents = [3.0, 4.0 + 4.0 * rng.f64(), 80.0 * rng.f64() - 16.0];
    exponents.map(f64::exp2).into()
}

/// Scales that leave no gap in which a clamp or a change of regime could hide.
pub fn every_scale(rng: &mut Rng) -> Vec<f64> {
    let (near, far) = (
        (2..8).map(f64::from),
        (3..23).chain([40]).map(|step| 3.0 * f64::from(step)),
    );
    near.chain(far)
        .map(|exponent| (exponent + rng.f64()).exp2())
        .collect()
}

/// Compares the two programs on data at each of `scales`.
pub fn compare(
    graph: &Graph,
    [written, lowered]: [&Program; 2],
    scales: &[f64],
    rng: &mut Rng,
) -> Outcome {
    let (sizes, target) = (inputs::sizes(graph, rng), written.target());
    let [written, lowered] = [load(written, &sizes, None)?, load(lowered, &sizes, None)?];
    // Where fast math faults, safe math may absorb the overflow, and so show what a clamp must keep.
    let safely = LazyCell::new(|| {
        let program = as_written(graph, &Target::metal_safe()).map_err(say)?;
        load(&program, &sizes, None)
    });
    for &scale in scales {
        let inputs = inputs::around(scale, graph, &sizes, rng);
        let mut before = written.run(&inputs).map_err(say)?;
        let after = lowered.run(&inputs).map_err(say)?;
        if !before.faults.is_empty() && (target.regroups || !target.defines_non_finite) {
            // Both fault, which is a matter for the verdict.
            if !after.faults.is_empty() {
                continue;
            }
            before = safely.as_ref()?.run(&inputs).map_err(say)?;
        }
        judge(graph, &inputs, [&before, &after], target.flushes)?;
    }
    Ok(())
}

fn judge(graph: &Graph, inputs: &[Tensor], runs: [&Run; 2], flushes: bool) -> Outcome {
    let results = reference::evaluate(graph, inputs).map_err(say)?;
    for (output, result) in results.iter().enumerate() {
        let exact = &result.exact;
        let [before, after] = runs.map(|run| {
            let tensor = &run.outputs[output];
            let error = |(got, &exact)| reference::ulp_error(tensor.dtype(), got, exact, flushes);
            tensor.values().zip(exact).map(error).collect::<Vec<_>>()
        });
        let worst_before = before.iter().copied().fold(0.0, f64::max);
        let fits = result.rounded.values().all(f64::is_finite);
        if worst_before >= hopeless(result.rounded.dtype()) || !fits {
            continue;
        }
        let bar = |kappa| reference::allowed_ulp(kappa, exact.len()).max(worst_before) * MARGIN;
        // A result of exactly zero has no relative accuracy to keep, but must stay finite.
        let counts = |at: usize| exact[at] != 0.0 || after[at].is_infinite();
        let suspects = (0..exact.len()).filter(|&at| counts(at) && after[at] > bar(1.0));
        let suspects: Vec<_> = suspects.take(4).collect();
        if suspects.is_empty() {
            continue;
        }
        let kappas = reference::condition(graph, inputs, output, &suspects).map_err(say)?;
        let mut judged = suspects.iter().zip(kappas);
        if let Some((&at, _)) = judged.find(|&(&at, kappa)| after[at] > bar(kappa)) {
            let x = inputs[0].values().nth(at).unwrap_or(f64::NAN);
            return Err(format!(
                "lowered, {:e} at x = {x:e} is off by {:.0} ULP, and as written by at most {worst_before:.0}",
                exact[at], after[at]
            ));
        }
    }
    Ok(())
}
