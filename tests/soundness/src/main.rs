//! Holds the checker and the stabiliser to their word on random graphs, in the kernel simulator.
//!
//! Each graph comes from its own seed, which a failure prints. `SOUNDNESS_SEEDS=500..600` picks other
//! seeds, and `scripts/soundness` runs 100,000.

mod accuracy;
mod formulas;
mod graphs;
mod inputs;
mod verdicts;

use actlow_ir::{Program, Sizes, Target, text};
use actlow_passes::check::{Options, Verdict};
use actlow_runtime::{Device, Executable};
use fastrand::Rng;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use verdicts::{hold_to_safe_ranges, hold_to_verdict};

const QUICK: Range<u64> = 0..600;

/// One graph in this many is lowered too, and one in this many is held to its safe ranges.
const THOROUGH: u64 = 4;

/// One graph in this many is a curve that lowering must clamp.
const CURVES: u64 = 4 * THOROUGH;

/// One graph in this many is for a target file, which may mix habits as no built-in model does.
const EXTENDED: u64 = 5;

type Outcome<T = ()> = Result<T, String>;

/// The verdict on each form of one graph that was judged.
type Verdicts = Vec<(&'static str, Verdict)>;

#[test]
fn verdicts_hold_on_random_graphs() {
    let seeds = std::env::var("SOUNDNESS_SEEDS").map_or(QUICK, |range| {
        let (start, end) = range
            .split_once("..")
            .expect("seeds are written `start..end`");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let examined = seeds.into_par_iter().map(|seed| {
        let mut verdicts = Verdicts::new();
        let outcome = examine(seed, &mut verdicts).inspect_err(|why| println!("{why}"));
        (verdicts, outcome.is_err().then_some(seed))
    });
    let (verdicts, failed): (Vec<_>, Vec<_>) = examined.unzip();
    let mut tally = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for (form, verdict) in verdicts.into_iter().flatten() {
        *tally.entry(form).or_default().entry(verdict).or_default() += 1;
    }
    for (form, counts) in &tally {
        let total: usize = counts.values().sum();
        let share = |(verdict, &count)| {
            format!(
                "{count} {verdict} ({:.1}%)",
                100.0 * count as f64 / total as f64
            )
        };
        let shares: Vec<_> = counts.iter().map(share).collect();
        println!("{total} graphs {form}: {}", shares.join(", "));
    }
    let failed: Vec<_> = failed.into_iter().flatten().collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    // A checker that never proves or never refutes would pass all the rest.
    let written = &tally["as written"];
    let total: usize = written.values().sum();
    let undecided = written.get(&Verdict::Unproved).unwrap_or(&0);
    assert!(
        10 * undecided <= total.max(10),
        "{undecided} of {total} are unproved"
    );
}

/// Judges the graph of one seed in each form, and tests each verdict.
fn examine(seed: u64, verdicts: &mut Verdicts) -> Outcome {
    let rng = &mut Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let (source, scales) = match seed % CURVES {
        0 => (graphs::curve(rng), accuracy::every_scale(rng)),
        _ => (graphs::random(rng), accuracy::some_scales(rng)),
    };
    let built_in = Target::all().swap_remove(rng.usize(..4));
    let target = match seed % EXTENDED {
        0 => extended_target(seed / EXTENDED),
        _ => built_in,
    };
    let steps = || -> Outcome {
        let graph = text::parse(&source).map_err(say)?;
        let written = actlow_passes::expand::as_written(&graph, &target).map_err(say)?;
        let options = Options {
            safe_ranges: seed % THOROUGH == 1,
            ..Options::default()
        };
        let report = hold_to_verdict(&graph, &written, options, rng)?;
        verdicts.push(("as written", report.verdict));
        hold_to_safe_ranges(&graph, &target, &report, rng)
            .map_err(|it| format!("in its safe ranges, {it}"))?;
        if seed.is_multiple_of(THOROUGH) {
            let lowered = actlow_passes::lower(&graph, &target).map_err(say)?;
            let options = Options {
                proof: Some(&lowered.proof),
                ..Options::default()
            };
            let report = hold_to_verdict(&graph, &lowered.program, options, rng)
                .map_err(|it| format!("lowered, {it}"))?;
            verdicts.push(("lowered", report.verdict));
            accuracy::compare(&graph, [&written, &lowered.program], &scales, rng)?;
        }
        Ok(())
    };
    let outcome =
        catch_unwind(AssertUnwindSafe(steps)).unwrap_or_else(|_| Err("it panicked".into()));
    outcome.map_err(|why| format!("seed {seed} on {}: {why}\n{source}", target.name))
}

fn extended_target(turn: u64) -> Target {
    let files = include_str!("../../suite/extended.toml").split("\n\n");
    let mut all = Target::shipped();
    all.extend(files.map(|file| Target::from_toml(file).unwrap()));
    all.swap_remove(turn as usize % all.len())
}

fn load(program: &Program, sizes: &Sizes, habits: Option<u64>) -> Outcome<Executable> {
    Device::sim(habits)
        .load_for(program, sizes.clone())
        .map_err(say)
}

fn say(error: impl std::fmt::Display) -> String {
    error.to_string()
}
