//! Verdicts on a function, whose graph may have inputs that are not its arguments.

use crate::{
    Error, Finding, Kind, Lowered, Options, Origin, Report, Target, Tensor, Verdict, Witness,
};
use actlow_import::mlir::Function;
use std::collections::HashSet;

const REMEDY: &str = "run `actlow stabilize`, or promise a narrower range";

/// Judges `function` as written, and on any real `inputs`.
pub(crate) fn check(
    function: &Function,
    target: &Target,
    inputs: Option<&[Tensor]>,
) -> Result<Report, Error> {
    let mut report = match inputs {
        Some(inputs) => crate::check_on(&function.graph, target, inputs)?,
        None => crate::check(&function.graph, target)?,
    };
    qualify(&mut report, function, target);
    Ok(report)
}

pub(crate) fn lower(
    function: &Function,
    target: &Target,
    options: &Options,
) -> Result<Lowered, Error> {
    function.require_whole()?;
    let mut lowered = crate::lower_with(&function.graph, target, options)?;
    qualify(&mut lowered.report, function, target);
    Ok(lowered)
}

/// Makes a report on the graph one on the function.
pub(crate) fn qualify(report: &mut Report, function: &Function, target: &Target) {
    let (graph, is_whole) = (&function.graph, function.unread.is_empty());
    let invented = after_stand_ins(function);
    let is_real = |origin, witness: &Witness| {
        !invented.contains(&origin) || (is_whole && has_real_weights(witness, function))
    };
    for finding in &mut report.findings {
        if let Some(witness) = finding.witness.take_if(|it| !is_real(finding.origin, it)) {
            finding.message = format!("{} may fault on {}", finding.op, target.name);
            finding.settled_by = Some(format!(
                "if its operands can have any value in their ranges, {witness}"
            ));
        }
        // A graph file's remedies are not all open to MLIR.
        if finding.remedy.contains("`keep(") || (!is_whole && finding.kind != Kind::ResultTooLarge)
        {
            finding.remedy = REMEDY.into();
        }
    }
    report.warnings.retain(|it| is_real(it.origin, &it.witness));
    let arguments = &graph.inputs()[..function.arguments];
    let is_argument = |name: &str| arguments.iter().any(|input| input.name == name);
    if !is_whole || (report.safe_ranges.iter()).any(|it| !it.is_dim && !is_argument(&it.name)) {
        report.safe_ranges.clear();
    }
    for Error {
        origin, message, ..
    } in &function.unread
    {
        let node = graph.outputs()[0].node;
        report
            .findings
            .push(Finding::unknown_op(node, *origin, message));
    }
    report.rest_proved &= is_whole;
    report.findings.sort_by_key(|it| it.witness.is_none());
    report.verdict = match report.findings.first() {
        Some(first) if first.witness.is_some() => Verdict::Refuted,
        Some(_) => Verdict::Unproved,
        None => report.verdict,
    };
}

/// The ops that depend on a weight or on the result of an unread op, whose values a search invents.
fn after_stand_ins(function: &Function) -> HashSet<Origin> {
    let graph = &function.graph;
    let mut is_after = vec![false; graph.nodes().len()];
    for input in &graph.inputs()[function.arguments..] {
        is_after[input.node.index()] = true;
    }
    let mut origins = HashSet::new();
    for (id, node) in graph.live() {
        if node.args.iter().any(|arg| is_after[arg.index()]) {
            is_after[id.index()] = true;
            origins.insert(node.origin);
        }
    }
    origins
}

fn has_real_weights(witness: &Witness, function: &Function) -> bool {
    witness.inputs.iter().all(|sample| {
        let weight = function.weight(&sample.name);
        weight.is_none_or(|data| data.values().eq(sample.values.iter().copied()))
    })
}
