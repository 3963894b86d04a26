//! The options that several commands share.

use crate::cli::console::{Console, Failure};
use crate::{Device, Error, Form, Graph, Target};
use clap::builder::PossibleValuesParser;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A file, and how to read it.
#[derive(clap::Args)]
pub struct GraphFile {
    /// The .graph file, or for check, lower, run and stabilize an .onnx model
    pub file: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
}

impl GraphFile {
    pub fn load(&self, console: &Console) -> Result<Graph, Error> {
        self.reading.load(&self.file, console)
    }
}

/// What the command line adds to a file.
#[derive(Clone, clap::Args)]
pub struct Reading {
    /// Promise that an input keeps to a range, in place of the file's promise
    #[arg(long = "range", value_name = "X=LO..HI")]
    pub ranges: Vec<Bounds<f64>>,
    /// Promise that a named dimension keeps to a range, or has one size
    #[arg(long = "dim", value_name = "N=LO..HI")]
    pub dims: Vec<Bounds<u64>>,
}

impl Reading {
    /// The graph in a file, with the command line's promises.
    pub fn load(&self, path: &Path, console: &Console) -> Result<Graph, Error> {
        let mut graph = self.parse(path, console)?;
        self.promise(&mut graph)?;
        Ok(graph)
    }

    /// The graph in a file, as it stands.
    pub fn parse(&self, path: &Path, console: &Console) -> Result<Graph, Error> {
        crate::text::parse(console.read(path)?)
    }

    pub fn promise(&self, graph: &mut Graph) -> Result<(), Error> {
        for Bounds { name, lo, hi } in &self.ranges {
            graph.promise(name, *lo, *hi)?;
        }
        self.dims
            .iter()
            .try_for_each(|Bounds { name, lo, hi }| graph.promise_dim(name, *lo..=*hi))
    }
}

/// `name=lo..hi` or `name=value`.
#[derive(Clone)]
pub struct Bounds<T> {
    pub name: String,
    pub lo: T,
    pub hi: T,
}

impl<T: FromStr<Err: std::fmt::Display>> FromStr for Bounds<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, range) = text.split_once('=').ok_or("expected NAME=LO..HI")?;
        if range.contains("...") {
            return Err(
                "three dots can be read two ways; put a digit on each side of a decimal point"
                    .into(),
            );
        }
        let (lo, hi) = range
            .split_once("..=")
            .or(range.split_once(".."))
            .unwrap_or((range, range));
        let bound = |bound: &str| {
            bound.trim().parse().map_err(|error| {
                format!("expected NAME=LO..HI, and `{bound}` is no bound: {error}")
            })
        };
        Ok(Self {
            name: name.trim().into(),
            lo: bound(lo)?,
            hi: bound(hi)?,
        })
    }
}

/// The float models to work under.
#[derive(clap::Args)]
pub struct Targets {
    /// A target; may be repeated [default: all, or a real device's own]
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', value_parser = target_names())]
    names: Vec<String>,
    /// The architecture of the ptx target [default: sm_80, or the device's own]
    #[arg(long, value_name = "sm_NN", value_parser = architecture)]
    arch: Option<u32>,
}

const ALL: &str = "all";

impl Targets {
    /// Each target asked for, once.
    pub fn all(&self) -> Vec<Target> {
        let wanted = |target: &Target| self.is_open() || self.names.contains(&target.name);
        Target::all()
            .into_iter()
            .filter(wanted)
            .map(|target| self.with_arch(target))
            .collect()
    }

    /// The one target to run on `device`.
    pub fn for_device(&self, device: &Device, console: &Console) -> Result<Target, Error> {
        let mut asked = self.all();
        match device.target() {
            Some(own) if self.is_open() || matches!(&asked[..], [one] if one.name == own.name) => {
                return Ok(self.with_arch(own));
            }
            _ if self.is_open() => {
                asked.retain(|target| self.arch.is_none_or(|arch| *target == Target::ptx(arch)));
                console.note(format!(
                    "simulating {}; `--target` chooses another",
                    asked[0].name
                ));
            }
            _ if asked.len() > 1 => {
                return Err(Error::new(format!(
                    "a device runs one target, not {}",
                    asked.len()
                )));
            }
            _ => {}
        }
        Ok(asked.remove(0))
    }

    fn is_open(&self) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| name == ALL)
    }

    fn with_arch(&self, target: Target) -> Target {
        self.arch
            .map(Target::ptx)
            .filter(|ptx| ptx.name == target.name)
            .unwrap_or(target)
    }
}

fn target_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        Target::all()
            .into_iter()
            .map(|target| target.name)
            .chain([ALL.into()]),
    )
}

fn architecture(text: &str) -> Result<u32, String> {
    let number = text
        .strip_prefix("sm_")
        .unwrap_or(text)
        .trim_end_matches(['a', 'f'])
        .parse();
    number
        .ok()
        .filter(|arch| (50..1000).contains(arch))
        .ok_or_else(|| "expected sm_50 or a later one, such as sm_90".into())
}

/// What computes a graph.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DeviceName {
    /// The graph's real-number meaning, rounded once
    Reference,
    /// The simulator of any target
    Sim,
    /// A GPU through wgpu, which runs wgsl
    Wgpu,
    /// An NVIDIA GPU, which runs ptx
    Cuda,
}

impl DeviceName {
    /// Opens the device. The reference runs no kernels, and so is none.
    pub fn open(self, habits: Option<u64>) -> Result<Option<Device>, Failure> {
        Ok(match self {
            Self::Sim => Some(Device::sim(habits)),
            _ if habits.is_some() => {
                return Err(Error::new("only `--device sim` has habits").into());
            }
            Self::Reference => None,
            Self::Wgpu => Some(Device::wgpu()?),
            Self::Cuda => Some(Device::cuda()?),
        })
    }
}

/// Whether a wgpu device uses its subgroups.
#[derive(clap::Args)]
pub struct Subgroups {
    /// Have reductions on wgpu use the device's subgroups
    #[arg(long)]
    subgroups: bool,
}

impl Subgroups {
    pub fn on(&self, device: Option<Device>) -> Result<Option<Device>, Failure> {
        match device {
            _ if !self.subgroups => Ok(device),
            Some(device) => Ok(Some(device.with_subgroups()?)),
            None => {
                Err(Error::new("the reference runs no kernels, and so has no subgroups").into())
            }
        }
    }
}

/// The form of a graph to run.
#[derive(clap::Args)]
pub struct FormChoice {
    /// Skip the rewrites, and compute op by op with the target's built-ins
    #[arg(long)]
    as_written: bool,
}

impl FormChoice {
    pub fn form(&self) -> Form {
        if self.as_written {
            Form::AsWritten
        } else {
            Form::Lowered
        }
    }
}
