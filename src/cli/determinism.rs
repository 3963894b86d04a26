//! `actlow determinism`

use crate::Error;
use crate::cli::arrays;
use crate::cli::console::{Console, Outcome, Status, counted, progress_bar, table};
use crate::cli::options::{DeviceName, FormChoice, Reading, Targets};
use crate::determinism::{self, Case, Experiment, Row};
use serde_json::{Value as Json, json};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    mut_arg("ranges", |ranges| ranges.requires("file")),
    mut_arg("dims", |dims| dims.requires("file"))
)]
pub struct Args {
    /// The graph [default: the matrix of operators]
    file: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// What to run on: sim, wgpu or cuda
    #[arg(long, default_value = "sim", hide_possible_values = true)]
    device: DeviceName,
    /// The runs to compare on each set of inputs
    #[arg(long, value_name = "N", default_value_t = Experiment::RUNS, value_parser = clap::value_parser!(u32).range(2..))]
    runs: u32,
    /// Chooses the inputs, and the orders in which the simulator runs groups and threads
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// An .npz, .npy or .safetensors with arrays for some inputs; the others are drawn
    #[arg(long, value_name = "ARRAYS", requires = "file")]
    inputs: Option<PathBuf>,
    /// Only the operators of the matrix whose names hold this
    #[arg(long, value_name = "TEXT", conflicts_with = "file")]
    only: Option<String>,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    form: FormChoice,
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let cases = cases(args, console)?;
    let device = args.device.open(None)?.ok_or_else(|| {
        Error::new("the reference runs no kernels, so it has no order to vary")
            .with_help("use `--device sim`, `--device wgpu` or `--device cuda`")
    })?;
    let mut experiment = Experiment::new(&device, &args.targets.for_device(&device, console)?);
    (experiment.form, experiment.runs, experiment.seed) = (args.form.form(), args.runs, args.seed);
    let rows = {
        let bar = progress_bar(cases.len() as u64);
        experiment.run_all(&cases, || bar.inc(1))
    };
    let passes = rows.iter().all(Row::passes);
    let each = cases.iter().zip(&rows).map(|(case, row)| json(case, row));
    let json = json!({
        "device": device.name(),
        "target": experiment.target.name,
        "runs": args.runs,
        "seed": args.seed,
        "identical": passes,
        "rows": each.collect::<Vec<_>>(),
    });
    console.report(&text(&experiment, &cases, &rows), json)?;
    Ok(if passes {
        Status::Success
    } else {
        Status::Finding
    })
}

fn cases(args: &Args, console: &Console) -> Result<Vec<Case>, Error> {
    if let Some(file) = &args.file {
        let graph = args.reading.load(file, console)?;
        let inputs = args.inputs.as_ref();
        let given = inputs.map(|path| arrays::read_some(path, &graph, console));
        let given = given.transpose()?.unwrap_or_default();
        let name = file.display().to_string();
        return Ok(vec![Case::new(&name, graph, given)]);
    }
    let (mut cases, part) = (Case::matrix(), args.only.as_deref().unwrap_or_default());
    cases.retain(|case| case.name().contains(part));
    if cases.is_empty() {
        return Err(Error::new(format!("no operator has `{part}` in its name")));
    }
    Ok(cases)
}

/// One column of a row.
struct Cell {
    heading: &'static str,
    word: Option<&'static str>,
    /// The element that drifted, or the error.
    detail: Option<String>,
}

fn cells(row: &Row) -> [Cell; 3] {
    use determinism::Outcome::*;
    let columns = [
        ("result", Some(&row.repeated), "identical"),
        ("batch", row.batch.as_ref(), "identical"),
        ("unordered", row.unordered.as_ref(), "inconclusive"),
    ];
    columns.map(|(heading, outcome, without_drift)| {
        let (word, detail) = match outcome {
            None => (None, None),
            Some(Identical) => (Some(without_drift), None),
            Some(Drift(drift)) => (Some("drift"), Some(drift.to_string())),
            Some(Error(error)) => (Some("error"), Some(error.to_string())),
        };
        Cell {
            heading,
            word,
            detail,
        }
    })
}

fn json(case: &Case, row: &Row) -> Json {
    let mut json = json!({ "operator": case.name(), "dtype": case.dtype(), "details": {} });
    for cell in cells(row) {
        json[cell.heading] = json!(cell.word);
        if let Some(detail) = cell.detail {
            json["details"][cell.heading] = json!(detail);
        }
    }
    json
}

fn text(experiment: &Experiment, cases: &[Case], rows: &[Row]) -> String {
    let mut lines = vec![["operator", "type", "result", "batch", "unordered"].map(String::from)];
    let mut details = String::new();
    for (case, row) in cases.iter().zip(rows) {
        let (name, dtype, cells) = (case.name(), case.dtype().name(), cells(row));
        let [result, batch, unordered] = cells.each_ref().map(|cell| cell.word.unwrap_or("-"));
        lines.push([name, dtype, result, batch, unordered].map(String::from));
        for cell in cells {
            // Drift is what the unordered form is there for.
            let is_expected = (cell.heading, cell.word) == ("unordered", Some("drift"));
            if let Some(detail) = cell.detail.filter(|_| !is_expected) {
                details += &format!("{name}, {dtype}, {}: {detail}\n", cell.heading);
            }
        }
    }
    format!(
        "{} on {}: {} runs from seed {}\n{}{details}{} of {} identical\n",
        experiment.target.name,
        experiment.device.name(),
        experiment.runs,
        experiment.seed,
        table("  ", &lines),
        rows.iter().filter(|row| row.passes()).count(),
        counted(rows.len(), "row", "rows"),
    )
}
