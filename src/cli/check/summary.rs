//! The report on all the files that were checked.

use super::Checked;
use crate::cli::console::{counted, painted, table};
use crate::cli::verdicts::{Verdicts, worst};
use crate::{Diagnostic, Target, Verdict};
use serde_json::{Value as Json, json};

pub fn text(all: &[Checked], targets: &[Target]) -> String {
    let mut text = String::new();
    for checked in all {
        let diagnostics = checked.result.iter().flat_map(Verdicts::diagnostics);
        for diagnostic in diagnostics {
            text += &checked.console.render(&match all.len() {
                1 => diagnostic,
                _ => in_file(diagnostic, &checked.name),
            });
        }
        let provisos: String = checked.result.iter().map(Verdicts::provisos).collect();
        if all.len() > 1 && !provisos.is_empty() {
            text += &format!("in `{}`, {provisos}", checked.name);
        }
    }
    match all {
        [
            Checked {
                result: Ok(only), ..
            },
        ] => text + &only.as_written(),
        _ => text + &grid(all, targets) + &tally(all),
    }
}

/// A model's findings have no place in a text to show their file.
fn in_file(mut diagnostic: Diagnostic, name: &str) -> Diagnostic {
    if diagnostic.origin.span.is_none() {
        diagnostic.notes.insert(0, format!("in `{name}`"));
    }
    diagnostic
}

fn grid(all: &[Checked], targets: &[Target]) -> String {
    let names = targets.iter().map(|target| target.name.clone());
    let mut rows = vec![Vec::from_iter(
        ["as written".into()].into_iter().chain(names),
    )];
    for Checked { name, result, .. } in all {
        let cell = |position: usize| match result {
            Ok(verdicts) if verdicts.is_accepted(position) => "accepted".into(),
            Ok(verdicts) => painted(verdicts.targets[position].1),
            Err(_) => "-".into(),
        };
        let cells = (0..targets.len()).map(cell);
        rows.push([name.clone()].into_iter().chain(cells).collect());
    }
    table("", &rows)
}

/// `3 files: 2 proved, 1 refuted`
fn tally(all: &[Checked]) -> String {
    let verdict = |checked: &Checked| checked.result.as_ref().ok().map(Verdicts::worst);
    let kinds = [Verdict::Proved, Verdict::Unproved, Verdict::Refuted].map(Some);
    let counts = kinds.into_iter().chain([None]).filter_map(|kind| {
        let count = all.iter().filter(|&it| verdict(it) == kind).count();
        let word = kind.map_or("not checked".into(), |verdict| verdict.to_string());
        (count > 0).then(|| format!("{count} {word}"))
    });
    let counts = counts.collect::<Vec<_>>().join(", ");
    format!("\n{}: {counts}\n", counted(all.len(), "file", "files"))
}

/// Findings and warnings are in one list each, and all else about a file is in its entry. A lone
/// file's entry is at the top level too.
pub fn json(all: &[Checked]) -> Json {
    let (mut files, mut lists) = (Vec::new(), [("findings", vec![]), ("warnings", vec![])]);
    for Checked {
        name,
        console,
        result,
    } in all
    {
        let mut entry = match result {
            Ok(verdicts) => verdicts.json(console),
            Err(error) => json!({ "error": error }),
        };
        for (key, list) in &mut lists {
            let own = entry.as_object_mut().and_then(|entry| entry.remove(*key));
            let Some(Json::Array(mut own)) = own else {
                continue;
            };
            own.iter_mut().for_each(|it| it["file"] = json!(name));
            list.extend(own);
        }
        entry["file"] = json!(name);
        files.push(entry);
    }
    let mut json = match &files[..] {
        [only] => only.clone(),
        _ => json!({}),
    };
    let verdict = |it: &Checked| {
        it.result
            .as_ref()
            .map_or(Verdict::Unproved, Verdicts::worst)
    };
    json["verdict"] = json!(worst(all.iter().map(verdict)));
    json["files"] = files.into();
    for (key, list) in lists {
        json[key] = list.into();
    }
    json
}
