//! A graph file, and the expectations in its `#:` comments. `tests/README.md` lists them.

use actlow::Options;
use actlow_harness::Error;
use actlow_ir::{Graph, Sizes, Target, text};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Case {
    pub path: PathBuf,
    pub source: String,
    pub graph: Graph,
    /// The built-in targets, and then PTX for each `arch`.
    pub targets: Vec<Target>,
    /// The verdicts as written, by the target's name.
    pub as_written: Vec<(String, String)>,
    /// The lowered verdict on every target.
    pub lowered: String,
    /// The sizes of each run. There is at least one.
    pub runs: Vec<Sizes>,
    /// Values that fill an input, by its name, in one more set of data.
    pub data: Vec<(String, Vec<f64>)>,
    /// Whether a result may be off by 2^-20, as a logarithm of a sum may.
    pub has_absolute_bar: bool,
    /// If the graph also runs as written, the share by which a result may then be off.
    pub tolerance_as_written: Option<f64>,
    pub options: Options,
    pub pins_kernels: bool,
}

impl Case {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(path, std::fs::read_to_string(path)?)
    }

    pub fn parse(path: &Path, source: String) -> Result<Self, Error> {
        let mut case = Self {
            path: path.into(),
            source: source.clone(),
            graph: text::parse(&source)?,
            targets: Target::all(),
            lowered: "proved".into(),
            ..Self::default()
        };
        for line in source.lines().filter_map(|line| line.strip_prefix("#:")) {
            let words: Vec<_> = line.split_whitespace().collect();
            case.expect(&words)
                .map_err(|cause| format!("`#:{line}`: {cause}"))?;
        }
        if case.runs.is_empty() {
            case.runs.push(Sizes::new());
        }
        Ok(case)
    }

    fn expect(&mut self, words: &[&str]) -> Result<(), Error> {
        match *words {
            ["as", "written", verdict, "on", ref names @ ..] => {
                for &name in names {
                    Target::named(name).ok_or("no such target")?;
                    self.as_written.push((name.into(), verdict.into()));
                }
            }
            ["as", "written", "within", share] => self.tolerance_as_written = Some(share.parse()?),
            ["lowered", verdict] => self.lowered = verdict.into(),
            ["run", ref sizes @ ..] => self.runs.extend(combinations(sizes)?),
            ["data", input, ref values @ ..] => {
                let inputs = self.graph.inputs();
                inputs
                    .iter()
                    .find(|it| it.name == input)
                    .ok_or("no such input")?;
                let values = values.iter().map(|value| value.parse());
                self.data
                    .push((input.into(), values.collect::<Result<_, _>>()?));
            }
            ["arch", arch] => self.targets.push(Target::ptx(arch.parse()?)),
            ["extended", "targets"] => {
                self.targets = Target::shipped();
                for file in include_str!("extended.toml").split("\n\n") {
                    self.targets.push(Target::from_toml(file)?);
                }
            }
            ["absolute", "bar"] => self.has_absolute_bar = true,
            [output, "overwrites", input] => {
                self.options.in_place.push((output.into(), input.into()))
            }
            ["pin", "kernels"] => self.pins_kernels = true,
            _ => return Err("no such expectation".into()),
        }
        Ok(())
    }
}

/// Every choice of sizes from words such as `n=1,2,3`.
fn combinations(words: &[&str]) -> Result<Vec<Sizes>, Error> {
    let mut all = vec![Sizes::new()];
    for word in words {
        let (name, sizes) = word.split_once('=').ok_or("a size is `name=1,2,3`")?;
        let sizes: Vec<u64> = sizes.split(',').map(str::parse).collect::<Result<_, _>>()?;
        let extend = |earlier: &Sizes, size| {
            let mut extended = earlier.clone();
            extended.insert(name.into(), size);
            extended
        };
        let extended = all
            .iter()
            .flat_map(|earlier| sizes.iter().map(|&size| extend(earlier, size)));
        all = extended.collect();
    }
    Ok(all)
}
