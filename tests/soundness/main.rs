//! Holds the checker and the stabiliser to their word on random graphs, in the kernel simulator.
//!
//! Each graph comes from its own seed, which a failure prints. `SOUNDNESS_SEEDS=500..600` picks other
//! seeds, and `scripts/soundness` runs 100,000.

mod graphs;
mod inputs;

use actlow::{
    Device, Executable, Graph, Report, Run, Sizes, Target, Tensor, Verdict, reference, text,
};
use actlow_ir::Program;
use actlow_passes::check::{self, Options};
use fastrand::Rng;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

const QUICK: Range<u64> = 0..500;

/// One graph in this many is lowered too, and one in this many is held to its safe ranges.
const THOROUGH: u64 = 4;

type Outcome<T = ()> = Result<T, String>;

#[test]
fn verdicts_hold_on_random_graphs() {
    let seeds = std::env::var("SOUNDNESS_SEEDS").map_or(QUICK, |range| {
        let (start, end) = range
            .split_once("..")
            .expect("seeds are written `start..end`");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let outcomes: Vec<_> = seeds.into_par_iter().map(examine).collect();
    let mut tally = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for &(form, verdict) in outcomes.iter().flatten().flatten() {
        *tally.entry(form).or_default().entry(verdict).or_default() += 1;
    }
    for (form, counts) in &tally {
        let total: usize = counts.values().sum();
        let share =
            |(verdict, &count)| format!("{:.1}% {verdict}", 100.0 * count as f64 / total as f64);
        let shares: Vec<_> = counts.iter().map(share).collect();
        println!("{total} graphs {form}: {}", shares.join(", "));
    }
    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(
        failures.is_empty(),
        "{} failed:\n\n{}",
        failures.len(),
        failures.join("\n")
    );
    // A checker that never proves or never refutes would pass all the rest.
    let written = &tally["as written"];
    let total: usize = written.values().sum();
    let undecided = written.get(&Verdict::Unproved).unwrap_or(&0);
    assert!(
        10 * undecided <= total,
        "{undecided} of {total} are unproved"
    );
}

/// Judges the graph of one seed in each form, and tests each verdict.
fn examine(seed: u64) -> Outcome<Vec<(&'static str, Verdict)>> {
    let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let source = graphs::random(&mut rng);
    let target = Target::all().swap_remove(rng.usize(..4));
    let mut verdicts = Vec::new();
    let steps = || -> Outcome {
        let graph = text::parse(&source).map_err(say)?;
        let written = actlow_passes::expand::as_written(&graph, &target).map_err(say)?;
        let report = hold_to_verdict(&graph, &written, seed % THOROUGH == 1, &mut rng)?;
        verdicts.push(("as written", report.verdict));
        hold_to_safe_ranges(&graph, &target, &report, &mut rng)
            .map_err(|it| format!("in its safe ranges, {it}"))?;
        if seed.is_multiple_of(THOROUGH) {
            let lowered = actlow_passes::lower(&graph, &target).map_err(say)?.program;
            let report = hold_to_verdict(&graph, &lowered, false, &mut rng)
                .map_err(|it| format!("lowered, {it}"))?;
            verdicts.push(("lowered", report.verdict));
            compare(&graph, &written, &lowered, &mut rng)?;
        }
        Ok(())
    };
    let outcome =
        catch_unwind(AssertUnwindSafe(steps)).unwrap_or_else(|_| Err("it panicked".into()));
    outcome.map_err(|why| format!("seed {seed} on {}: {why}\n{source}", target.name))?;
    Ok(verdicts)
}

/// Checks `program`. Each witness must fault, and no run may contradict the proof.
fn hold_to_verdict(
    graph: &Graph,
    program: &Program,
    safe_ranges: bool,
    rng: &mut Rng,
) -> Outcome<Report> {
    let faults = |program: &Program, inputs: &[Tensor], habits| {
        simulate(program, inputs, habits).is_ok_and(|run| !run.faults.is_empty())
    };
    let options = Options {
        simulate: Some(&faults),
        safe_ranges,
        ..Options::default()
    };
    let report = check::check(graph, program, &options);
    // A constant overflows before any kernel runs, so the simulator has nothing to say of it.
    if report
        .findings
        .iter()
        .any(|finding| finding.op == "constant")
    {
        return Ok(report);
    }
    for witness in report
        .findings
        .iter()
        .filter_map(|finding| finding.witness.as_ref())
    {
        let mut samples = graph.inputs().iter().zip(&witness.inputs);
        let admitted = samples
            .all(|(input, it)| it.values.iter().all(|&x| input.admitted().contains(x)))
            && witness
                .sizes
                .iter()
                .all(|(name, size)| graph.dims()[name].contains(size));
        let is_small = witness.sizes.values().product::<u64>() <= 1 << 12;
        if !admitted
            || is_small && !faults(program, &witness.tensors().map_err(say)?, witness.habits)
        {
            return Err(format!("this is no witness: {witness}"));
        }
    }
    let runs = if report.verdict == Verdict::Proved {
        3
    } else {
        1
    };
    for habits in (0..runs)
        .map(|run| (run != 1).then(|| rng.u64(..1000)))
        .collect::<Vec<_>>()
    {
        let sizes = inputs::sizes(graph, rng);
        let kernels = load(program, &sizes, habits)?;
        for _ in 0..3 {
            let inputs = inputs::extreme(graph, &sizes, rng);
            let run = kernels.run(&inputs).map_err(say)?;
            hold_to_proof(program, &report, &run)
                .map_err(|why| format!("under habits {habits:?}, {why}"))?;
        }
    }
    Ok(report)
}

/// A proved program does not fault, and a run without harm stays in the range that was proved.
fn hold_to_proof(program: &Program, report: &Report, run: &Run) -> Outcome {
    let range = report.ranges[program.graph().outputs()[0].node.index()];
    // Beside an infinity that is meant, the simulator cannot tell whether an overflow was absorbed.
    let is_finite = range.is_none_or(|range| range.magnitude().is_finite());
    let absorbs = program.target().defines_non_finite;
    let harm = run
        .faults
        .iter()
        .find(|fault| fault.reaches_output && is_finite || !absorbs);
    match (report.verdict, harm) {
        (Verdict::Proved, Some(fault)) => {
            return Err(format!(
                "a proved {} {} at {:?}",
                fault.op, fault.fault, fault.operands
            ));
        }
        (Verdict::Proved, None) => {}
        _ if !run.faults.is_empty() => return Ok(()),
        _ => {}
    }
    match run.outputs[0]
        .values()
        .find(|&y| range.is_none_or(|range| !range.contains(y)))
    {
        Some(y) => Err(format!("the output {y:e} is outside {range:?}")),
        None => Ok(()),
    }
}

/// Safe ranges end just short of a fault, so they are the hardest promises to keep.
fn hold_to_safe_ranges(graph: &Graph, target: &Target, report: &Report, rng: &mut Rng) -> Outcome {
    if report.safe_ranges.is_empty() {
        return Ok(());
    }
    let mut graph = graph.clone();
    for range in &report.safe_ranges {
        match range.is_dim {
            true => graph.promise_dim(&range.name, range.lo as u64..=range.hi as u64),
            false => graph.promise(&range.name, range.lo, range.hi),
        }
        .map_err(say)?;
    }
    let program = actlow_passes::expand::as_written(&graph, target).map_err(say)?;
    match hold_to_verdict(&graph, &program, false, rng)?.verdict {
        Verdict::Proved => Ok(()),
        verdict => Err(format!("{:?}, it is {verdict}", report.safe_ranges)),
    }
}

/// Wherever the graph as written is accurate throughout, the lowered one agrees with the reference.
fn compare(graph: &Graph, written: &Program, lowered: &Program, rng: &mut Rng) -> Outcome {
    /// How many times the accuracy bar counts as materially worse.
    const MARGIN: f64 = 32.0;
    let inputs = inputs::ordinary(graph, &inputs::sizes(graph, rng), rng);
    let exact = reference::evaluate(graph, &inputs)
        .map_err(say)?
        .remove(0)
        .exact;
    let errors = |program: &Program| -> Outcome<Vec<f64>> {
        let output = simulate(program, &inputs, None)?.outputs.remove(0);
        let error = |(got, &exact)| {
            reference::ulp_error(output.dtype(), got, exact, program.target().flushes)
        };
        Ok(output.values().zip(&exact).map(error).collect())
    };
    let (before, after) = (errors(written)?, errors(lowered)?);
    let worst_before = before.iter().copied().fold(0.0, f64::max);
    if worst_before > 1e5 || !exact.iter().all(|y| y.is_finite()) {
        return Ok(());
    }
    let bar = |kappa| reference::allowed_ulp(kappa, exact.len()).max(worst_before) * MARGIN;
    // A result of exactly zero has no relative accuracy to keep, but must stay finite.
    let counts = |at: usize| exact[at] != 0.0 || after[at].is_infinite();
    let suspects = (0..exact.len()).filter(|&at| counts(at) && after[at] > bar(1.0));
    let suspects: Vec<_> = suspects.take(4).collect();
    if suspects.is_empty() {
        return Ok(());
    }
    let kappas = reference::condition(graph, &inputs, 0, &suspects).map_err(say)?;
    match suspects
        .iter()
        .zip(kappas)
        .find(|&(&at, kappa)| after[at] > bar(kappa))
    {
        Some((&at, _)) => Err(format!(
            "lowered, {:e} is off by {:.0} ULP, and as written by at most {worst_before:.0}",
            exact[at], after[at]
        )),
        None => Ok(()),
    }
}

fn simulate(program: &Program, inputs: &[Tensor], habits: Option<u64>) -> Outcome<Run> {
    let sizes = program.graph().bind(inputs).map_err(say)?;
    load(program, &sizes, habits)?.run(inputs).map_err(say)
}

/// Compiles for these sizes alone, which is far quicker than for all.
fn load(program: &Program, sizes: &Sizes, habits: Option<u64>) -> Outcome<Executable> {
    let mut graph = program.graph().clone();
    for (name, &size) in sizes {
        graph.promise_dim(name, size..=size).map_err(say)?;
    }
    let program = Program::new(graph, program.target().clone()).map_err(say)?;
    Device::sim(habits).load(&program).map_err(say)
}

fn say(error: impl std::fmt::Display) -> String {
    error.to_string()
}
