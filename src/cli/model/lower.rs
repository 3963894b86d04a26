//! `actlow lower model.onnx`

use crate::cli::console::{Console, Outcome, Status, counted, table};
use crate::cli::emit::{Emitted, MANIFEST, pretty};
use crate::cli::lower::Args;
use crate::cli::verdicts::{self, Verdicts};
use crate::model::{self, Region};
use crate::{Diagnostic, Error, Form, Level, Manifest, Target, Verdict};
use serde_json::json;
use std::path::{Path, PathBuf};

pub fn run(args: &Args, console: &Console) -> Outcome {
    let options = args.options();
    let (model, targets) = (super::load(&args.graph)?, args.targets.all());
    super::note_assumptions(&model, console);
    let lowered: Vec<_> = targets
        .iter()
        .map(|target| model::lower(&model, target, &options))
        .collect::<Result<_, _>>()?;
    let all: Vec<_> = targets
        .iter()
        .zip(&lowered)
        .flat_map(|(target, regions)| regions.iter().map(move |region| (target, region)))
        .collect();
    let verdicts = Verdicts(
        all.iter()
            .map(|&(target, region)| (target, &region.lowered.report))
            .collect(),
    );
    let refused = args.require_proof && verdicts.worst() != Verdict::Proved;
    for (_, region) in &all {
        for mut diagnostic in Diagnostic::of_report(
            &region.lowered.report,
            Form::Lowered,
            if refused {
                Level::Error
            } else {
                Level::Warning
            },
        ) {
            diagnostic.origin = crate::Origin::default();
            console.say(&diagnostic.with_note(format!(
                "in the region `{}`, which starts at node `{}`",
                region.name, region.uses[0].nodes[0]
            )));
        }
    }
    let mut files = Vec::new();
    if !refused {
        for (target, regions) in targets.iter().zip(&lowered) {
            files.extend(region_files(
                &args.folder(target, targets.len()),
                target,
                regions,
            )?);
        }
        files.extend(args.index(&targets)?);
    }
    console.write_all(&files)?;

    let row = |(target, region): &(&Target, &Region)| {
        [
            format!("{}:", target.name),
            region.name.clone(),
            region.lowered.report.verdict.to_string(),
            counted(region.uses.len(), "use", "uses"),
        ]
    };
    let mut json = verdicts.json(console);
    let region = |(target, region): &(&Target, &Region)| json!({ "target": target.name, "name": region.name, "verdict": region.lowered.report.verdict, "uses": region.uses });
    json["regions"] = all.iter().map(region).collect();
    let target = |(target, regions): (&Target, &Vec<Region>)| json!({ "target": target.name, "verdict": regions.iter().map(|region| region.lowered.report.verdict).fold(Verdict::Proved, Verdict::max) });
    json["targets"] = targets.iter().zip(&lowered).map(target).collect();
    json["rewrites"] = all
        .iter()
        .flat_map(|(target, region)| verdicts::rewrites(target, &region.lowered.rewrites, console))
        .collect();
    json["files"] = files
        .iter()
        .map(|(path, _)| path.display().to_string())
        .collect();
    let written = if refused {
        "nothing written".into()
    } else {
        format!(
            "{} in {}",
            counted(all.len(), "region", "regions"),
            args.output.display()
        )
    };
    console.report(
        &format!(
            "{}{written}\n",
            table("", &all.iter().map(row).collect::<Vec<_>>())
        ),
        json,
    )?;
    Ok(if refused {
        Status::Finding
    } else {
        Status::Success
    })
}

/// A folder for each region, and a manifest that maps the regions to the model's nodes.
fn region_files(
    folder: &Path,
    target: &Target,
    regions: &[Region],
) -> Result<Vec<(PathBuf, String)>, Error> {
    let (mut files, mut entries) = (Vec::new(), Vec::new());
    for Region {
        name,
        graph,
        lowered,
        uses,
        ..
    } in regions
    {
        let inside = |(path, text)| (folder.join(name).join::<PathBuf>(path), text);
        files.extend(
            Emitted::kernels(lowered.clone())?
                .files
                .into_iter()
                .map(inside),
        );
        files.push((
            folder.join(name).join("region.graph"),
            crate::text::print(graph),
        ));
        entries.push(json!({ "name": name, "manifest": format!("{name}/{MANIFEST}"), "verdict": lowered.report.verdict, "uses": uses }));
    }
    let manifest =
        json!({ "version": Manifest::VERSION, "target": target.name, "regions": entries });
    files.push((folder.join(MANIFEST), pretty(&manifest)?));
    Ok(files)
}
