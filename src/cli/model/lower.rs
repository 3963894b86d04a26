//! `actlow lower model.onnx`

use crate::cli::console::{Console, Outcome, counted, painted, table};
use crate::cli::emit::{Emit, Emitted, MANIFEST, pretty};
use crate::cli::lower::Args;
use crate::cli::lower::folder::{REGION, SIGNATURE};
use crate::cli::page::Page;
use crate::cli::verdicts::{self, Verdicts, worst};
use crate::model::{self, Region};
use crate::{Error, Form, Manifest, Origin, Target};
use serde_json::json;
use std::path::{Path, PathBuf};

pub fn run(args: &Args, console: &Console) -> Outcome {
    if args.emit != Emit::Kernel {
        let help = format!("lower it, and then give one of its `{REGION}` files to `--emit`");
        let error = Error::new("a model is lowered only to kernels");
        return Err(error.with_help(help).into());
    }
    let (model, targets) = (super::load(&args.graph)?, args.targets.all(console)?);
    super::note_assumptions(&model, console);
    let mut options = args.options();
    // Each region names its own kernels, so the file's name is not needed.
    options.name = args.embedding.name.clone().unwrap_or_default();
    let lower = |target| model::lower(&model, target, &options);
    let lowered = targets.iter().map(lower).collect::<Result<Vec<_>, _>>()?;
    let by_target = || targets.iter().zip(&lowered);
    let all: Vec<_> = by_target()
        .flat_map(|(target, regions)| regions.iter().map(move |region| (target, region)))
        .collect();
    let reports = all.iter().map(|&(target, it)| (target, &it.lowered.report));
    let verdicts = args.graded(Verdicts::of_graph(reports, Form::Lowered, console));
    for remark in verdicts.findings.iter().chain(&verdicts.warnings) {
        let (_, Region { name, uses, .. }) = all[remark.target];
        let start = &uses[0].nodes[0];
        let note = format!("in the region `{name}`, which starts at node `{start}`");
        console.say(
            &remark
                .diagnostic
                .clone()
                .at(Origin::default())
                .with_note(note),
        );
    }

    let mut json = verdicts.json(console);
    let region = |(target, region): &(&Target, &Region)| json!({ "target": target.name, "name": region.name, "verdict": region.lowered.report.verdict, "uses": region.uses });
    json["regions"] = all.iter().map(region).collect();
    let target = |(target, regions): (&Target, &Vec<Region>)| json!({ "target": target.name, "verdict": worst(regions.iter().map(|it| it.lowered.report.verdict)) });
    json["targets"] = by_target().map(target).collect();
    json["rewrites"] = all
        .iter()
        .flat_map(|(target, region)| verdicts::rewrites(target, &region.lowered.rewrites, console))
        .collect();
    json["exhausted"] = json!(all.iter().any(|(_, region)| region.lowered.exhausted));

    let row = |(target, region): &(&Target, &Region)| {
        [
            format!("{}:", target.name),
            region.name.clone(),
            painted(region.lowered.report.verdict),
            counted(region.uses.len(), "use", "uses"),
        ]
    };
    let regions = counted(all.len(), "region", "regions");
    let written = match args.refuses(&verdicts) {
        true => "nothing written\n".into(),
        false => format!("{regions} in {}\n", args.output.display()),
    };
    let text = table("", &all.iter().map(row).collect::<Vec<_>>()) + &written;
    let own = by_target().map(|(target, regions)| region_files(target, regions));
    let files = args.laid_out(&targets, own.collect::<Result<Vec<_>, _>>()?)?;
    let mut page = Page::new(&targets);
    if args.html.is_some() {
        let written = super::check::judge(&model, &targets, None, console)?;
        page.add_model(args.title(), &written, Ok(&lowered), console);
    }
    args.deliver(files, &page, &verdicts, text, json, console)
}

/// A folder for each region, and a manifest that maps the regions to the model's nodes.
fn region_files(target: &Target, regions: &[Region]) -> Result<Vec<(PathBuf, String)>, Error> {
    let (mut files, mut entries) = (Vec::new(), Vec::new());
    for Region {
        name,
        graph,
        lowered,
        uses,
        ..
    } in regions
    {
        let mut own = Emitted::kernels(lowered.clone())?.files;
        let text = format!("# {SIGNATURE}.\n{}", crate::text::print(graph));
        own.push((REGION.into(), text));
        files.extend(
            own.into_iter()
                .map(|(path, text)| (Path::new(name).join(path), text)),
        );
        entries.push(json!({ "name": name, "manifest": format!("{name}/{MANIFEST}"), "verdict": lowered.report.verdict, "uses": uses }));
    }
    let manifest =
        json!({ "version": Manifest::VERSION, "target": target.name, "regions": entries });
    files.push((MANIFEST.into(), pretty(&manifest)?));
    Ok(files)
}
