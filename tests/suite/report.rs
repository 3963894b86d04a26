//! Checks a case's verdicts, and pins its diagnostics, stable form and kernels.

use crate::case::Case;
use crate::{label, stem};
use actlow::manifest::Views;
use actlow::{Diagnostic, Form, Level, Lowered, Report, Sizes, Source, Target, text};
use actlow_harness::Error;
use std::fmt::Write;

pub fn report(case: &Case) -> Result<(), Error> {
    let mut summary = String::new();
    let targets = Target::all();
    let written = targets
        .iter()
        .map(|target| actlow::check(&case.graph, target));
    let written: Vec<_> = written.collect::<Result<_, _>>()?;
    for (target, report) in targets.iter().zip(&written) {
        let expected = case
            .as_written
            .iter()
            .find(|(name, _)| *name == target.name);
        expect(
            case,
            target,
            Form::AsWritten,
            report,
            expected.map(|(_, verdict)| verdict),
        )?;
    }
    summary += &verdicts(case, Form::AsWritten, targets.iter().zip(&written));

    let lower = |target| actlow::lower_with(&case.graph, target, &case.options);
    let lowered: Vec<_> = case.targets.iter().map(lower).collect::<Result<_, _>>()?;
    let lowered = case.targets.iter().zip(&lowered);
    for (target, lowered) in lowered.clone() {
        expect(
            case,
            target,
            Form::Lowered,
            &lowered.report,
            Some(&case.lowered),
        )?;
    }
    let reports = lowered.clone().map(|(target, it)| (target, &it.report));
    summary += &verdicts(case, Form::Lowered, reports);
    summary += &grouped(
        "stable form",
        lowered
            .clone()
            .map(|(target, it)| (target, stable_form(it))),
    );
    let mut schedules = Vec::new();
    for (target, lowered) in lowered.clone() {
        schedules.push((target, launches(case, lowered)?));
    }
    summary += &grouped("launches", schedules);

    pin(case, "", &summary);
    for (target, lowered) in lowered.filter(|_| case.pins_kernels) {
        let kernels = launched(lowered, &case.runs[0])?.into_iter();
        let sources: Vec<_> = kernels.map(|kernel| &*lowered.sources[kernel]).collect();
        pin(case, &format!(".{}", label(target)), &sources.join("\n"));
    }
    Ok(())
}

fn expect(
    case: &Case,
    target: &Target,
    form: Form,
    report: &Report,
    verdict: Option<&String>,
) -> Result<(), Error> {
    match verdict {
        Some(verdict) if *verdict != report.verdict.to_string() => {
            let found = verdicts(case, form, [(target, report)].into_iter());
            Err(format!("expected {verdict}, but found\n{found}").into())
        }
        _ => Ok(()),
    }
}

/// Each target's verdict, and then the diagnostics as the command shows them.
fn verdicts<'a>(
    case: &Case,
    form: Form,
    reports: impl Iterator<Item = (&'a Target, &'a Report)> + Clone,
) -> String {
    let (title, level) = match form {
        Form::AsWritten => ("as written", Level::Error),
        _ => ("lowered", Level::Warning),
    };
    let each = reports
        .clone()
        .map(|(target, report)| format!("{} on {}", report.verdict, label(target)));
    let mut text = format!("== {title}: {}\n\n", each.collect::<Vec<_>>().join(", "));
    let source = Source {
        path: &format!("{}.graph", stem(&case.path)),
        text: &case.source,
    };
    let diagnostics =
        reports.map(|(target, report)| (target, Diagnostic::of_report(report, form, level)));
    for diagnostic in Diagnostic::merged(diagnostics) {
        let _ = writeln!(text, "{}\n", diagnostic.render(Some(source), false));
    }
    text
}

fn stable_form(lowered: &Lowered) -> String {
    let rules: Vec<_> = lowered
        .rewrites
        .iter()
        .map(|rewrite| rewrite.rule)
        .collect();
    format!(
        "{}# rules: [{}]\n",
        text::print(&lowered.stable),
        rules.join(", ")
    )
}

/// The schedule of each kernel of each run.
fn launches(case: &Case, lowered: &Lowered) -> Result<String, Error> {
    let mut text = String::new();
    for sizes in &case.runs {
        let named: String = sizes
            .iter()
            .map(|(name, size)| format!("{name}={size} "))
            .collect();
        for kernel in launched(lowered, sizes)? {
            writeln!(text, "{named}{}", lowered.manifest.kernels[kernel].summary)?;
        }
    }
    Ok(text)
}

/// The kernels that run on dense tensors.
fn launched(lowered: &Lowered, sizes: &Sizes) -> Result<Vec<usize>, Error> {
    let plan = lowered.manifest.plan(sizes, &Views::new())?;
    Ok(plan.dispatches.iter().map(|launch| launch.kernel).collect())
}

/// One section for all the targets that have the same text.
fn grouped<'a>(title: &str, texts: impl IntoIterator<Item = (&'a Target, String)>) -> String {
    let mut groups = Vec::<(Vec<String>, String)>::new();
    for (target, text) in texts {
        match groups.iter_mut().find(|(_, own)| *own == text) {
            Some((labels, _)) => labels.push(label(target)),
            None => groups.push((vec![label(target)], text)),
        }
    }
    let section =
        |(labels, text): (Vec<_>, _)| format!("== {title} on {}\n\n{text}\n", labels.join(", "));
    groups.into_iter().map(section).collect()
}

fn pin(case: &Case, suffix: &str, text: &str) {
    insta::with_settings!({
        snapshot_path => case.path.with_file_name("snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(stem(&case.path) + suffix, text);
    });
}
