//! From a graph to a verdict, and to kernels.

use crate::execute::run_program;
use crate::{
    Device, Error, Finding, Graph, Kind, Manifest, Options, Report, Rewrite, Target, Tensor,
    Verdict,
};
use actlow_ir::Program;
use actlow_passes::{check, expand};

/// Which program stands for a graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// The stable form that [`lower`] chooses.
    #[default]
    Lowered,
    /// Op by op, in the graph's own types, with the target's built-ins.
    AsWritten,
}

impl Form {
    pub(crate) fn program(self, graph: &Graph, target: &Target) -> Result<Program, Error> {
        match self {
            Self::Lowered => Ok(actlow_passes::lower(graph, target)?.program),
            Self::AsWritten => expand::as_written(graph, target),
        }
    }
}

/// A graph's kernels for one target, and what is known of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lowered {
    /// The verdict on the kernels. They are written whatever it is.
    pub report: Report,
    /// The form that was chosen, before it was expanded for the target.
    pub stable: Graph,
    /// The rules that led to it.
    pub rewrites: Vec<Rewrite>,
    /// Whether a budget ended the search. The form is still right, but may not be the best.
    pub exhausted: bool,
    /// The text of each of the manifest's kernels, in its order.
    pub sources: Vec<String>,
    /// How to launch them.
    pub manifest: Manifest,
    pub(crate) written: Graph,
    pub(crate) program: Program,
}

impl Lowered {
    /// Writes the kernels of a graph that has been lowered, and judges them.
    pub(crate) fn new(
        graph: &Graph,
        lowered: actlow_passes::Lowered,
        options: &Options,
    ) -> Result<Self, Error> {
        let module = actlow_codegen::compile(&lowered.program, options)?;
        let proved = check::Options {
            proof: Some(&lowered.proof),
            ..judging()
        };
        Ok(Self {
            report: check::check(graph, &lowered.program, &proved),
            stable: lowered.stable,
            rewrites: lowered.rewrites,
            exhausted: lowered.exhausted,
            sources: module.sources,
            manifest: module.manifest,
            written: graph.clone(),
            program: lowered.program,
        })
    }

    /// What the verdict is about: [core ops](crate::ops) that the target has, each meant as the
    /// target computes it, in its own type. [`Graph::live`] lists them.
    ///
    /// Code of your own keeps the proof if each op keeps to the target's model, and nothing is
    /// regrouped or fused across a [fence](crate::ops::Func::Fence), a layout op, a reduction or the
    /// program's edge.
    pub fn program(&self) -> &Graph {
        self.program.graph()
    }
}

/// Judges `graph` as written.
pub fn check(graph: &Graph, target: &Target) -> Result<Report, Error> {
    judge_as_written(graph, target, None)
}

/// Judges `graph` as written, and looks for a fault in real data too: a tensor for each input.
pub fn check_on(graph: &Graph, target: &Target, inputs: &[Tensor]) -> Result<Report, Error> {
    graph.bind(inputs)?;
    judge_as_written(graph, target, Some(inputs))
}

fn judge_as_written(
    graph: &Graph,
    target: &Target,
    inputs: Option<&[Tensor]>,
) -> Result<Report, Error> {
    let options = check::Options {
        inputs,
        warnings: true,
        ..judging()
    };
    let mut report = check::check(graph, &expand::as_written(graph, target)?, &options);
    // Lowering is offered as the cure only once it is known to be one.
    let is_curable = |finding: &Finding| finding.kind != Kind::ResultTooLarge;
    let is_proved = |lowered: actlow_passes::Lowered| lowered.proof.doubts.is_empty();
    if report.verdict != Verdict::Proved
        && report.findings.iter().all(is_curable)
        && actlow_passes::lower(graph, target).is_ok_and(is_proved)
    {
        let covered = match graph.inputs() {
            [only] if only.promise.is_none() => format!("every finite {}", only.name),
            _ => "every admitted input".into(),
        };
        let remedy = format!("`actlow lower` replaces it with a form proved for {covered}");
        report
            .findings
            .iter_mut()
            .for_each(|finding| finding.remedy.clone_from(&remedy));
    }
    Ok(report)
}

/// Stabilises `graph`, tries to prove the result, and writes its kernels.
pub fn lower(graph: &Graph, target: &Target) -> Result<Lowered, Error> {
    lower_with(graph, target, &Options::default())
}

/// Does what [`lower`] does, with a choice of names, binding numbers and outputs that overwrite inputs.
pub fn lower_with(graph: &Graph, target: &Target, options: &Options) -> Result<Lowered, Error> {
    Lowered::new(graph, actlow_passes::lower(graph, target)?, options)
}

fn judging() -> check::Options<'static> {
    check::Options {
        simulate: Some(&faults_in_simulator),
        safe_ranges: true,
        ..check::Options::default()
    }
}

/// A witness counts only once the scheduled kernels have faulted on it.
pub(crate) fn faults_in_simulator(
    program: &Program,
    inputs: &[Tensor],
    habits: Option<u64>,
) -> bool {
    let run = run_program(program, &Device::sim(habits), inputs);
    run.is_ok_and(|run| !run.faults.is_empty())
}
