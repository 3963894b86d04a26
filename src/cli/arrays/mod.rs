//! Tensors in `.npz`, `.npy` and `.safetensors` files.

mod array;
mod npy;
mod npz;
mod safetensors;
#[cfg(test)]
mod tests;

pub use array::{Array, Element};

use crate::cli::console::Console;
use crate::cli::files::cannot;
use crate::{Error, Graph, Origin, Tensor};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

/// An input that needs data.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub name: &'a str,
    pub element: Element,
    pub origin: Origin,
}

/// Some arrays, each under a name.
trait Source {
    fn names(&self) -> Vec<String>;

    /// Reads the array of this name, if there is one.
    fn array(&mut self, name: &str) -> io::Result<Option<Array>>;
}

/// What a file's extension says that it is.
#[derive(Clone, Copy)]
enum Container {
    Npz,
    Npy,
    Safetensors,
}

/// The data for every input of `graph`, in the order declared.
pub fn read_all(path: &Path, graph: &Graph, console: &Console) -> Result<Vec<Tensor>, Error> {
    let inputs = read_named(path, &inputs_of(graph), console)?;
    graph.bind(&inputs)?;
    Ok(inputs)
}

/// The data for each of `inputs`.
pub fn read_named(
    path: &Path,
    inputs: &[Wanted<'_>],
    console: &Console,
) -> Result<Vec<Tensor>, Error> {
    let mut reader = Reader::open(path, inputs, console)?;
    let read = |input| reader.input(input)?.ok_or_else(|| reader.lacks(input));
    inputs.iter().map(read).collect()
}

/// The data for each input that the file has an array for. There must be one.
pub fn read_some(
    path: &Path,
    graph: &Graph,
    console: &Console,
) -> Result<Vec<Option<Tensor>>, Error> {
    let inputs = inputs_of(graph);
    let mut reader = Reader::open(path, &inputs, console)?;
    let read = inputs.iter().map(|input| reader.input(input));
    let tensors = read.collect::<Result<Vec<_>, _>>()?;
    match inputs.first() {
        Some(first) if tensors.iter().all(Option::is_none) => Err(reader.lacks(first)),
        _ => Ok(tensors),
    }
}

/// Writes each output under its name.
pub fn write(
    path: &Path,
    graph: &Graph,
    outputs: &[Tensor],
    console: &Console,
) -> Result<(), Error> {
    let names = graph.outputs().iter().map(|output| output.name.as_str());
    write_named(
        path,
        names.zip(outputs.iter().map(Array::from)).collect(),
        console,
    )
}

/// Writes each array under its name, in the kind of file that the extension asks for.
pub fn write_named(
    path: &Path,
    mut arrays: Vec<(&str, Array)>,
    console: &Console,
) -> Result<(), Error> {
    // A model may list one tensor as two outputs.
    let mut names = BTreeSet::new();
    arrays.retain(|&(name, _)| names.insert(name));
    let contents = match (Container::of(path), &arrays[..]) {
        (Container::Npz, _) => npz::encode(&arrays),
        (Container::Safetensors, _) => safetensors::encode(&arrays),
        (Container::Npy, [(_, only)]) => npy::encode(only),
        (Container::Npy, all) => {
            let cause = format!("it holds one array, and there are {} outputs", all.len());
            return Err(cannot("write", path, cause).with_help(FOR_SEVERAL));
        }
    };
    console.write(
        path,
        &contents.map_err(|error| cannot("write", path, error))?,
    )
}

const FOR_SEVERAL: &str = "an .npz or a .safetensors file holds several, by name";

fn inputs_of(graph: &Graph) -> Vec<Wanted<'_>> {
    let inputs = graph.inputs().iter().map(|input| Wanted {
        name: &input.name,
        element: input.ty.dtype.into(),
        origin: graph[input.node].origin,
    });
    inputs.collect()
}

impl Container {
    fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default() {
            extension if extension.eq_ignore_ascii_case("npy") => Self::Npy,
            extension if extension.eq_ignore_ascii_case("safetensors") => Self::Safetensors,
            _ => Self::Npz,
        }
    }

    /// A call that writes such a file, with an array of this name.
    fn recipe(self, name: &str) -> String {
        match self {
            Self::Npz => format!("numpy.savez(file, {name}=...)"),
            Self::Npy => "numpy.save(file, ...)".into(),
            Self::Safetensors => format!("safetensors.numpy.save_file({{{name:?}: ...}}, file)"),
        }
    }
}

/// Turns the arrays of one file into inputs.
struct Reader<'a> {
    path: &'a Path,
    source: Box<dyn Source + 'a>,
    console: &'a Console,
}

impl<'a> Reader<'a> {
    fn open(path: &'a Path, inputs: &[Wanted<'_>], console: &'a Console) -> Result<Self, Error> {
        let mut inputs = inputs.to_vec();
        inputs.retain(|input| console.mlir.weight(input.name).is_none());
        let source: Box<dyn Source + 'a> = match console.caller() {
            Some(caller) => Box::new(&caller.given.arrays),
            None => Self::open_file(path, &inputs)?,
        };
        Ok(Self {
            path,
            source,
            console,
        })
    }

    fn open_file(path: &Path, inputs: &[Wanted<'_>]) -> Result<Box<dyn Source>, Error> {
        let file = File::open(path).map_err(|error| cannot("read", path, error))?;
        let (file, container) = (BufReader::new(file), Container::of(path));
        let source = match container {
            Container::Npz => npz::open(file),
            Container::Safetensors => safetensors::open(file),
            // Its one array is for the only input, or else for the one that the file is named after.
            Container::Npy => match inputs {
                [only] => npy::open(file, only.name),
                _ => npy::open(
                    file,
                    &path.file_stem().unwrap_or_default().to_string_lossy(),
                ),
            },
        };
        source.map_err(|error| {
            let recipe = container.recipe(inputs.first().map_or("x", |input| input.name));
            cannot("read", path, error).with_help(format!(
                "an .npz, .npy or .safetensors file is told by its extension; `{recipe}` writes this kind"
            ))
        })
    }

    fn input(&mut self, input: &Wanted<'_>) -> Result<Option<Tensor>, Error> {
        let Wanted { name, origin, .. } = *input;
        if let Some(weight) = self.console.mlir.weight(name) {
            return Ok(Some(weight.clone()));
        }
        let unreadable =
            |error| cannot(&format!("read `{name}` from"), self.path, error).at(origin);
        let Some(array) = self.source.array(name).map_err(unreadable)? else {
            return Ok(None);
        };
        let converted = array.into_input(name, input.element);
        let (tensor, note) = converted.map_err(|error| error.at(origin))?;
        note.into_iter().for_each(|note| self.console.note(note));
        Ok(Some(tensor))
    }

    fn lacks(&self, &Wanted { name, origin, .. }: &Wanted<'_>) -> Error {
        const MOST_SHOWN: usize = 20;
        let error = Error::new(format!("`{}` has no array `{name}`", self.path.display()));
        let mut names = self.source.names();
        names.sort_unstable();
        let shown = names[..names.len().min(MOST_SHOWN)].join("`, `");
        let holds = match names.len() {
            0 => "no arrays".into(),
            1..=MOST_SHOWN => format!("`{shown}`"),
            count => format!("`{shown}` and {} more", count - MOST_SHOWN),
        };
        error.at(origin).with_help(match Container::of(self.path) {
            _ if self.console.caller().is_some() => format!("it holds {holds}"),
            Container::Npy => format!("an .npy file holds one array; {FOR_SEVERAL}"),
            other => format!("it holds {holds}; name one with `{}`", other.recipe(name)),
        })
    }
}
