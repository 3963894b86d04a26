//! The options that several commands share.

use crate::cli::console::{Console, Failure};
use crate::{Device, Error, Form, Graph};
use std::path::{Path, PathBuf};
use std::str::FromStr;

mod targets;

pub use targets::Targets;

/// A file, and how to read it.
#[derive(clap::Args)]
pub struct GraphFile {
    /// The .graph or .mlir file, or for check, lower, run and stabilize an .onnx model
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
    /// The function of an .mlir file to work on [default: all]
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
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
        #[cfg(feature = "mlir")]
        if crate::cli::mlir::is_mlir(path) {
            let module = crate::cli::mlir::Module::read(path, self, console)?;
            return Ok(module.only_function()?.graph.clone());
        }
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
