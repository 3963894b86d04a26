//! What must hold of a report: its witnesses fault, and no run contradicts its proof.

use crate::{Outcome, inputs, load, say};
use actlow_ir::{Graph, Program, Target, Tensor};
use actlow_passes::check::{self, Finding, Options, Report, Verdict, replay};
use actlow_runtime::Run;
use fastrand::Rng;

/// A larger witness is not simulated, since the few there are would take a quarter of the time.
const MOST_ELEMENTS: u64 = 1 << 12;

/// Checks `program`, and holds it to the report.
pub fn hold_to_verdict(
    graph: &Graph,
    program: &Program,
    options: Options<'_>,
    rng: &mut Rng,
) -> Outcome<Report> {
    let confirms = |program: &Program, inputs: &[Tensor], habits| {
        let is_long = inputs
            .iter()
            .any(|input| input.values().len() as u64 > MOST_ELEMENTS);
        is_long || faults(program, inputs, habits)
    };
    let options = Options {
        simulate: Some(&confirms),
        ..options
    };
    let report = check::check(graph, program, &options);
    for finding in &report.findings {
        hold_to_witness(program, finding)?;
    }
    let loads = if report.verdict == Verdict::Proved {
        3
    } else {
        1
    };
    for turn in 0..loads {
        let habits = (turn != 1).then(|| rng.u64(..1000));
        let sizes = inputs::sizes(graph, rng);
        let kernels = load(program, &sizes, habits)?;
        for _ in 0..3 {
            let inputs = inputs::extreme(graph, &sizes, rng);
            let run = kernels.run(&inputs).map_err(say)?;
            let seen = Seen {
                program,
                inputs: &inputs,
                habits,
                run,
            };
            let held = match report.verdict {
                Verdict::Proved => seen
                    .is_harmless(&report)
                    .and_then(|()| seen.is_in_bounds(&report)),
                _ if seen.run.faults.is_empty() => {
                    let excuse = |why| {
                        if seen.faults_as_written() {
                            Ok(())
                        } else {
                            Err(why)
                        }
                    };
                    seen.is_in_bounds(&report).or_else(excuse)
                }
                _ => Ok(()),
            };
            held.map_err(|why| format!("under habits {habits:?}, {why}"))?;
        }
    }
    Ok(report)
}

/// Safe ranges end just short of a fault, so they are the hardest promises to keep.
pub fn hold_to_safe_ranges(
    graph: &Graph,
    target: &Target,
    report: &Report,
    rng: &mut Rng,
) -> Outcome {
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
    match hold_to_verdict(&graph, &program, Options::default(), rng)?.verdict {
        Verdict::Proved => Ok(()),
        verdict => Err(format!("{:?}, it is {verdict}", report.safe_ranges)),
    }
}

/// A witness is admitted, and faults when it is spelled out in full.
fn hold_to_witness(program: &Program, finding: &Finding) -> Outcome {
    let (graph, Some(witness)) = (program.graph(), &finding.witness) else {
        return Ok(());
    };
    let mut samples = graph.inputs().iter().zip(&witness.inputs);
    let mut holds = samples
        .all(|(input, it)| it.values.iter().all(|&x| input.admitted().contains(x)))
        && (witness.sizes.iter()).all(|(name, size)| graph.dims()[name].contains(size));
    let elements = |shape: &[usize]| shape.iter().map(|&size| size as f64).product::<f64>();
    if witness
        .inputs
        .iter()
        .all(|input| elements(&input.shape) <= MOST_ELEMENTS as f64)
    {
        let (node, inputs) = (&graph[finding.node], witness.tensors().map_err(say)?);
        // A kernel shows neither an integer that wraps, nor a constant that did not fit.
        holds &= if node.constant().is_some() || node.ty.dtype.is_int() {
            replay(program, &inputs, witness.habits)
                .is_some_and(|harmed| harmed.contains(&finding.node))
        } else {
            faults(program, &inputs, witness.habits)
        };
    }
    holds
        .then_some(())
        .ok_or_else(|| format!("this is no witness: {witness}"))
}

fn faults(program: &Program, inputs: &[Tensor], habits: Option<u64>) -> bool {
    let sizes = program.graph().bind(inputs).map_err(say);
    let run = sizes.and_then(|sizes| load(program, &sizes, habits)?.run(inputs).map_err(say));
    run.is_ok_and(|run| !run.faults.is_empty())
}

/// One run of a program's kernels.
struct Seen<'a> {
    program: &'a Program,
    inputs: &'a [Tensor],
    habits: Option<u64>,
    run: Run,
}

impl Seen<'_> {
    /// Nothing faults, but for what the target lets a later op absorb or pass over.
    fn is_harmless(&self, report: &Report) -> Outcome {
        let graph = self.program.graph();
        let absorbs = self.program.target().defines_non_finite;
        // Beside an infinity that is meant, the simulator cannot tell whether an overflow was absorbed.
        let mut ranges = graph
            .outputs()
            .iter()
            .filter_map(|it| report.ranges[it.node.index()]);
        let is_finite = ranges.all(|range| range.magnitude().is_finite());
        let spoils = self
            .run
            .outputs
            .iter()
            .flat_map(Tensor::values)
            .any(|y| !y.is_finite());
        if let Some(fault) = self
            .run
            .faults
            .first()
            .filter(|_| !absorbs || is_finite && spoils)
        {
            let (op, kind, operands) = (fault.op, fault.fault, &fault.operands);
            return Err(format!("a proved {op} {kind} at {operands:?}"));
        }
        // Only a run op by op tells `1 / inf` from `rsqrt(inf)`, and sees an integer wrap.
        let counts = graph.live().any(|(_, node)| node.ty.dtype.is_int());
        if counts || !self.run.faults.is_empty() {
            let harmed =
                replay(self.program, self.inputs, self.habits).ok_or("it cannot be replayed")?;
            if let Some(&node) = harmed.first() {
                return Err(format!("a proved {} does harm", graph[node].op.name()));
            }
        }
        Ok(())
    }

    fn is_in_bounds(&self, report: &Report) -> Outcome {
        for (output, tensor) in self.program.graph().outputs().iter().zip(&self.run.outputs) {
            let range = report.ranges[output.node.index()];
            if let Some(y) = tensor
                .values()
                .find(|&y| range.is_none_or(|it| !it.contains(y)))
            {
                return Err(format!("{} = {y:e} is outside {range:?}", output.name));
            }
        }
        Ok(())
    }

    /// Whether the inputs fault when nothing is regrouped or fused. The bounds do not speak of those
    /// that do, even if the kernels got past the fault.
    fn faults_as_written(&self) -> bool {
        let mut target = self.program.target().clone();
        // The prover doubts any infinity in a tree that may be regrouped or fused.
        target.defines_non_finite &= !(target.regroups || target.fuses);
        (target.regroups, target.fuses) = (false, false);
        let program = Program::new(self.program.graph().clone(), target).ok();
        let harmed = program.and_then(|program| replay(&program, self.inputs, self.habits));
        harmed.is_some_and(|harmed| !harmed.is_empty())
    }
}
