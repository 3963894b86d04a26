//! `--target` and `--arch`

use crate::cli::console::{Console, Failure};
use crate::{Device, Error, Target};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The float models to work under.
#[derive(clap::Args)]
pub struct Targets {
    /// A target, or a .toml file that extends one; may be repeated [default: all, or a real device's own]
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',', value_parser = Choices)]
    choices: Vec<Choice>,
    /// The architecture of a ptx target [default: sm_80, or the device's own]
    #[arg(long, value_name = "sm_NN", value_parser = architecture)]
    arch: Option<u32>,
}

#[derive(Clone, PartialEq)]
enum Choice {
    Named(String),
    File(PathBuf),
}

const ALL: &str = "all";

impl Targets {
    /// Each target asked for, once: the built-in ones, and then the others in the order given.
    pub fn all(&self, console: &Console) -> Result<Vec<Target>, Failure> {
        let mut targets = Target::all();
        targets.retain(|target| self.is_unset() || self.names(ALL) || self.names(&target.name));
        for choice in &self.choices {
            let target = match choice {
                Choice::Named(name) => Target::named(name),
                Choice::File(path) => Some(read(path, console)?),
            };
            let Some(target) = target.filter(|target| !targets.contains(target)) else {
                continue;
            };
            // Each has a folder of its name, and some file systems ignore case.
            if (targets.iter()).any(|other| other.name.eq_ignore_ascii_case(&target.name)) {
                let error = Error::new(format!("two targets are named `{}`", target.name));
                return Err(error.with_help("give each file a `name` of its own").into());
            }
            targets.push(target);
        }
        Ok(targets.into_iter().map(|it| self.with_arch(it)).collect())
    }

    /// The one target to run on `device`.
    pub fn for_device(&self, device: &Device, console: &Console) -> Result<Target, Failure> {
        let mut asked = self.all(console)?;
        let is_open = self.is_unset() || self.choices == [Choice::Named(ALL.into())];
        match device.target() {
            Some(own) if is_open || matches!(&asked[..], [one] if one.name == own.name) => {
                return Ok(self.with_arch(own));
            }
            _ if is_open => {
                asked.retain(|target| self.arch.is_none_or(|arch| *target == Target::ptx(arch)));
                console.note(format!(
                    "simulating {}; `--target` chooses another",
                    asked[0].name
                ));
            }
            _ if asked.len() > 1 => {
                let message = format!("a device runs one target, not {}", asked.len());
                return Err(Error::new(message).into());
            }
            _ => {}
        }
        Ok(asked.remove(0))
    }

    pub fn is_unset(&self) -> bool {
        self.choices.is_empty()
    }

    fn names(&self, name: &str) -> bool {
        self.choices.contains(&Choice::Named(name.into()))
    }

    fn with_arch(&self, target: Target) -> Target {
        match self.arch {
            Some(arch) => target.with_arch(arch),
            None => target,
        }
    }
}

fn read(path: &Path, console: &Console) -> Result<Target, Failure> {
    let console = console.fork();
    let target = console.read(path).and_then(Target::from_toml);
    target.map_err(|error| console.blame(error))
}

/// Takes a path as it is, and holds any other word to the names, which help and completions list.
#[derive(Clone)]
struct Choices;

impl Choices {
    fn names() -> impl Iterator<Item = String> {
        let targets = Target::all().into_iter().chain(Target::shipped());
        targets.map(|target| target.name).chain([ALL.into()])
    }
}

impl TypedValueParser for Choices {
    type Value = Choice;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        word: &OsStr,
    ) -> Result<Choice, clap::Error> {
        let path = Path::new(word);
        if path.extension().is_some() || path.components().count() > 1 {
            return Ok(Choice::File(path.into()));
        }
        let name = PossibleValuesParser::new(Self::names()).parse_ref(command, arg, word)?;
        Ok(Choice::Named(name))
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Self::names().map(PossibleValue::new)))
    }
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
