//! `actlow sweep`

use crate::cli::console::{Console, Failure, Outcome, Status, table};
use crate::cli::files;
use crate::cli::options::{DeviceName, FormChoice, GraphFile, Targets};
use crate::sweep::{Accuracy, Coverage, Example, Panel, Sweep};
use crate::{Device, Error, Form, Target};

use serde_json::{Value as Json, json};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    graph: GraphFile,
    /// What to measure: sim, wgpu or cuda
    #[arg(long, default_value = "sim", hide_possible_values = true)]
    device: DeviceName,
    /// Try every admitted float, for an elementwise graph with one input
    #[arg(long, conflicts_with_all = ["samples", "seed"])]
    exhaustive: bool,
    /// About how many elements to try
    #[arg(long, value_name = "N", default_value_t = 1 << 17, value_parser = clap::value_parser!(u64).range(1..=1 << 40))]
    samples: u64,
    /// Which elements to try
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Draw error against input, as written beside lowered
    #[arg(long, value_name = "SVG", value_parser = svg_path)]
    plot: Option<PathBuf>,
    /// Have the simulator err, round and regroup in a way that the target permits
    #[arg(long, value_name = "SEED")]
    habits: Option<u64>,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    form: FormChoice,
}

fn svg_path(word: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(word);
    match path
        .extension()
        .is_none_or(|it| it.eq_ignore_ascii_case("svg"))
    {
        true => Ok(path),
        false => Err("the plot is an .svg file"),
    }
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let (elements, seed) = (args.samples, args.seed);
    let coverage = match args.exhaustive {
        true => Coverage::Exhaustive,
        false => Coverage::Sampled { elements, seed },
    };
    let sweep = Sweep::new(&args.graph.load(console)?, coverage)?;
    let device = args.device.open(args.habits)?.ok_or_else(|| {
        Error::new("the reference is what a sweep measures against")
            .with_help("use `--device sim`, `--device wgpu` or `--device cuda`")
    })?;
    let targets = match device.target() {
        Some(_) => vec![args.targets.for_device(&device, console)?],
        None => args.targets.all(console)?,
    };
    let form = args.form.form();
    let reported = match &args.plot {
        None => measure(&sweep, &device, &targets, &[form])?,
        Some(path) => {
            let both = measure(&sweep, &device, &targets, &[Form::AsWritten, Form::Lowered])?;
            let (as_written, lowered) = both.split_at(targets.len());
            let panel = |index: usize| Panel {
                title: &targets[index].name,
                as_written: &as_written[index],
                lowered: &lowered[index],
            };
            let panels: Vec<_> = (0..targets.len()).map(panel).collect();
            let file = args.graph.file.file_name().unwrap_or_default().display();
            let svg = sweep.plot(&format!("{file} on {}", device.name()), &panels);
            files::write(path, svg.as_bytes())?;
            if form == Form::Lowered {
                lowered
            } else {
                as_written
            }
            .to_vec()
        }
    };
    report(&sweep, &device, &targets, &reported, console)
}

/// Measures the first form on each target, then the next form on each.
fn measure(
    sweep: &Sweep,
    device: &Device,
    targets: &[Target],
    forms: &[Form],
) -> Result<Vec<Accuracy>, Failure> {
    let subjects = forms
        .iter()
        .flat_map(|&form| targets.iter().map(move |target| (target, form)));
    let executables = subjects.map(|(target, form)| sweep.load(device, target, form));
    let executables = executables.collect::<Result<Vec<_>, _>>()?;
    let bar = crate::cli::console::progress_bar(sweep.batches());
    Ok(sweep.run(&executables, || bar.inc(1))?)
}

fn report(
    sweep: &Sweep,
    device: &Device,
    targets: &[Target],
    measured: &[Accuracy],
    console: &Console,
) -> Outcome {
    let mut rows = vec![
        [
            "target",
            "worst ULP",
            "at",
            "of the bar",
            "at",
            "NaN or inf",
            "first at",
        ]
        .map(String::from),
    ];
    let mut each = Vec::new();
    for (target, accuracy) in targets.iter().zip(measured) {
        rows.push([
            target.name.clone(),
            figure(accuracy.max_ulp()),
            place(&accuracy.worst),
            figure(accuracy.bar_ratio()),
            place(&accuracy.worst_for_bar),
            accuracy.nonfinite.to_string(),
            place(&accuracy.first_nonfinite),
        ]);
        let mut json = summary(accuracy);
        json["target"] = json!(target.name);
        each.push(json);
    }
    let all = measured
        .iter()
        .cloned()
        .fold(Accuracy::default(), Accuracy::merge);
    let mut text = format!(
        "{} on {}: {} results for each target\n{}",
        if sweep.is_exhaustive() {
            "every admitted input"
        } else {
            "sampled inputs"
        },
        device.name(),
        (all.compared + all.skipped) / targets.len() as u64,
        table("  ", &rows)
    );
    if let Some(skipped @ 1..) = measured.iter().map(|accuracy| accuracy.skipped).max() {
        text +=
            &format!("{skipped} were left out, since the reference has no finite value for them\n");
    }
    let mut json = summary(&all);
    json["device"] = json!(device.name());
    json["exhaustive"] = json!(sweep.is_exhaustive());
    json["targets"] = json!(each);
    console.report(&text, json)?;
    Ok(Status::Success)
}

fn summary(accuracy: &Accuracy) -> Json {
    let mut json = json!(accuracy);
    json["max_ulp"] = json!(accuracy.max_ulp());
    json["at"] = json["worst"]["at"].clone();
    json["bar_ratio"] = json!(accuracy.bar_ratio());
    json["meets_bar"] = json!(accuracy.meets_bar());
    json
}

fn figure(size: f64) -> String {
    if size < 1e4 {
        format!("{size:.2}")
    } else {
        format!("{size:.1e}")
    }
}

/// `x = 1.5`, or the real result where no input has an element to match.
fn place(example: &Option<Example>) -> String {
    let Some(example) = example else {
        return String::new();
    };
    if example.at.is_empty() {
        return format!("{} = {:?}", example.output, example.exact as f32);
    }
    let say = |(name, &value): (&String, &f64)| match value as f32 {
        short if f64::from(short) == value => format!("{name} = {short:?}"),
        _ => format!("{name} = {value}"),
    };
    example.at.iter().map(say).collect::<Vec<_>>().join(", ")
}
