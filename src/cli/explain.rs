//! `actlow explain`

use crate::cli::console::{Console, Outcome, Status, at_sizes, counted, table};
use crate::cli::lower::budget_note;
use crate::cli::options::{GraphFile, Targets};
use crate::cli::verdicts::{self, Verdicts};
use crate::{Explanation, Form, Graph, KernelCost, Target, ValueRange, text};
use serde_json::{Value as Json, json};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    graph: GraphFile,
    #[command(flatten)]
    targets: Targets,
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let graph = args.graph.load(console)?;
    let targets = args.targets.all(console)?;
    let explain = |target| Ok((target, crate::explain(&graph, target)?));
    let results = targets
        .iter()
        .map(explain)
        .collect::<Result<Vec<_>, crate::Error>>()?;
    let reports = results
        .iter()
        .map(|(target, it)| (*target, &it.lowered.report));
    let verdicts = Verdicts::of_graph(reports, Form::Lowered, console).warning_below(None);

    let before = &results[0].1.before;
    let mut report = format!("as written\n{}", form(&graph, before));
    let mut json = verdicts.json(console);
    for (index, (target, explanation)) in results.iter().enumerate() {
        let same_form = |(_, other): &&(_, Explanation)| {
            other.after == explanation.after
                && other.lowered.rewrites == explanation.lowered.rewrites
        };
        report += &format!(
            "\nlowered for {}: {}\n",
            target.name, explanation.lowered.report.verdict
        );
        report += &match results[..index].iter().find(same_form) {
            Some((earlier, _)) => format!(
                "  the form, the ranges and the rules are those of {}\n",
                earlier.name
            ),
            None => {
                form(&explanation.lowered.stable, &explanation.after) + &rules(explanation, console)
            }
        };
        report += &kernels(explanation);
        describe(&mut json["targets"][index], target, explanation, console);
        budget_note(target, explanation.lowered.exhausted)
            .iter()
            .for_each(|note| console.say(note));
    }
    for diagnostic in verdicts.diagnostics() {
        report += &format!("\n{}\n", console.render(&diagnostic).trim_end());
    }
    json["before"] = form_json(&graph, before);
    console.report(&report, json)?;
    Ok(Status::Success)
}

fn form(graph: &Graph, values: &[ValueRange]) -> String {
    let statements: Vec<_> = text::print(graph)
        .lines()
        .map(|line| [line.into()])
        .collect();
    let row = |value: &ValueRange| {
        [
            value.statement.clone(),
            format!("[{}, {}]", brief(value.range.lo), brief(value.range.hi)),
        ]
    };
    let ranges: Vec<_> = values.iter().map(row).collect();
    format!(
        "  form\n{}  real ranges\n{}",
        table("    ", &statements),
        table("    ", &ranges)
    )
}

/// Four digits or a short whole number, which is for reading. The JSON has the bound itself.
pub fn brief(bound: f64) -> String {
    let is_short = bound.fract() == 0.0 && bound.abs() < 1e6;
    let rounded = format!("{bound:.3e}").parse().ok().filter(|_| !is_short);
    let rounded: f64 = rounded.unwrap_or(bound);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
        format!("{}", rounded + 0.0)
    } else {
        format!("{rounded:e}")
    }
}

fn rules(explanation: &Explanation, console: &Console) -> String {
    let row =
        |rewrite: &crate::Rewrite| [console.line_and_column(rewrite.origin), rewrite.to_string()];
    match &explanation
        .lowered
        .rewrites
        .iter()
        .map(row)
        .collect::<Vec<_>>()[..]
    {
        [] => "  no rule was needed\n".into(),
        rows => format!("  rules\n{}", table("    ", rows)),
    }
}

fn kernels(
    Explanation {
        sizes,
        launches,
        least_bytes,
        scratch_bytes,
        ..
    }: &Explanation,
) -> String {
    let moved: u64 = launches.iter().map(|launch| launch.bytes_moved).sum();
    let count = counted(launches.len(), "launch", "launches");
    let scratch = match scratch_bytes {
        0 => String::new(),
        bytes => format!("; {bytes} bytes of scratch"),
    };
    let heading = format!(
        "  kernels{}: {count}, {moved} bytes moved, where the least is {least_bytes}{scratch}\n",
        at_sizes(sizes)
    );
    let kernel = |KernelCost {
                      name,
                      schedule,
                      groups,
                      threads,
                      bytes_moved,
                      load_width,
                      shared_bytes,
                      ..
                  }: &KernelCost| {
        format!(
            "    {name}: {schedule}\n      {groups} × {threads} threads, {bytes_moved} bytes moved, \
             {load_width}-byte loads, {shared_bytes} bytes of shared memory\n"
        )
    };
    heading + &launches.iter().map(kernel).collect::<String>()
}

fn describe(json: &mut Json, target: &Target, explanation: &Explanation, console: &Console) {
    let Explanation {
        lowered,
        after,
        sizes,
        launches,
        least_bytes,
        scratch_bytes,
        ..
    } = explanation;
    json["after"] = form_json(&lowered.stable, after);
    json["rewrites"] = verdicts::rewrites(target, &lowered.rewrites, console).into();
    json["exhausted"] = json!(lowered.exhausted);
    json["sizes"] = json!(sizes);
    json["launches"] = json!(launches);
    json["least_bytes"] = json!(least_bytes);
    json["scratch_bytes"] = json!(scratch_bytes);
}

fn form_json(graph: &Graph, values: &[ValueRange]) -> Json {
    let bound = |bound: f64| {
        if bound.is_finite() {
            json!(bound)
        } else {
            json!(bound.to_string())
        }
    };
    let value = |value: &ValueRange| json!({ "statement": value.statement, "lo": bound(value.range.lo), "hi": bound(value.range.hi) });
    json!({ "form": text::print(graph), "ranges": values.iter().map(value).collect::<Json>() })
}
