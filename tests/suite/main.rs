//! Makes two tests of each file in `tests/graphs`: one of what actlow says about it, and one of
//! what its kernels compute. Each graph in `tests/spellings` makes one more.

mod accuracy;
mod case;
mod data;
mod execute;
mod gradients;
mod report;
mod spelling;

use actlow_harness::Error;
use actlow_ir::Target;
use actlow_ir::target::Language;
use case::Case;
use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

type Test = fn(&Case) -> Result<(), Error>;

const TESTS: [(&str, Test); 2] = [("report", report::report), ("execute", execute::execute)];

fn main() -> Result<ExitCode, Error> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/graphs");
    let mut trials = Vec::new();
    for family in entries(&root)? {
        let files = entries(&family)?.into_iter();
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "graph")) {
            for (kind, test) in TESTS {
                let name = format!("{}::{}::{kind}", stem(&family), stem(&file));
                let file = file.clone();
                trials.push(Trial::test(name, move || Ok(test(&Case::read(&file)?)?)));
            }
        }
    }
    for file in entries(&root.with_file_name("spellings"))? {
        for source in std::fs::read_to_string(&file)?.split("\n\n") {
            let title = source
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("# ");
            let name = format!("spellings::{}::{title}", stem(&file));
            let (file, source) = (file.clone(), source.to_owned());
            trials.push(Trial::test(name, move || {
                Ok(spelling::stabilises(&Case::parse(&file, source)?)?)
            }));
        }
    }
    for (title, source) in gradients::slopes() {
        let file = root.clone();
        trials.push(Trial::test(format!("slopes::{title}"), move || {
            Ok(spelling::stabilises(&Case::parse(&file, source)?)?)
        }));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths: Vec<_> = paths.collect::<std::io::Result<_>>()?;
    paths.sort();
    Ok(paths)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

/// A target's name, with its architecture if that is not the default.
fn label(target: &Target) -> String {
    match target.language {
        Language::Ptx { arch } if arch != Target::DEFAULT_ARCH => format!("sm_{arch}"),
        _ => target.name.clone(),
    }
}
