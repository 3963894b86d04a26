//! Tensors in NumPy's `.npz` files.

use crate::cli::console::Console;
use crate::cli::files::{self, cannot};
use crate::{DType, Error, Graph, Origin, Tensor};
use npyz::half::f16;
use npyz::npz::{NpzArchive, file_name_from_array_name};
use npyz::zip::{self, write::FileOptions};
use npyz::{NpyFile, Order, TypeChar, WriterBuilder};
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Write};
use std::path::Path;

/// An input's name, its type and its place.
type Wanted<'a> = (&'a str, DType, Origin);

fn wanted(graph: &Graph) -> impl Iterator<Item = Wanted<'_>> {
    let inputs = graph.inputs().iter();
    inputs.map(|input| {
        (
            input.name.as_str(),
            input.ty.dtype,
            graph[input.node].origin,
        )
    })
}

/// The data for every input of `graph`, in the order declared.
pub fn read_all(path: &Path, graph: &Graph, console: &Console) -> Result<Vec<Tensor>, Error> {
    let inputs = read_named(path, wanted(graph), console)?;
    graph.bind(&inputs)?;
    Ok(inputs)
}

/// The data for each of `inputs`.
pub fn read_named<'a>(
    path: &Path,
    inputs: impl Iterator<Item = Wanted<'a>>,
    console: &Console,
) -> Result<Vec<Tensor>, Error> {
    let mut archive = Archive::open(path)?;
    inputs
        .map(|input| {
            archive
                .input(input, console)?
                .ok_or_else(|| archive.lacks(input))
        })
        .collect()
}

/// The data for each input that the file has an array for.
pub fn read_some(
    path: &Path,
    graph: &Graph,
    console: &Console,
) -> Result<Vec<Option<Tensor>>, Error> {
    let mut archive = Archive::open(path)?;
    wanted(graph)
        .map(|input| archive.input(input, console))
        .collect()
}

/// Writes each output under its name.
pub fn write(path: &Path, graph: &Graph, outputs: &[Tensor]) -> Result<(), Error> {
    let names = graph.outputs().iter().map(|output| output.name.as_str());
    write_named(path, names.zip(outputs.iter().map(encode)))
}

/// Writes the contents of each `.npy` file under its name.
pub fn write_named<'a>(
    path: &Path,
    arrays: impl Iterator<Item = (&'a str, io::Result<Vec<u8>>)>,
) -> Result<(), Error> {
    let encode = || -> io::Result<Vec<u8>> {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (name, npy) in arrays {
            let npy = npy?;
            // No date, so that equal results give equal files.
            let options = FileOptions::default()
                .last_modified_time(zip::DateTime::default())
                .compression_method(zip::CompressionMethod::Stored)
                .large_file(npy.len() >= u32::MAX as usize);
            archive.start_file(file_name_from_array_name(name), options)?;
            archive.write_all(&npy)?;
        }
        Ok(archive.finish()?.into_inner())
    };
    files::write(
        path,
        &encode().map_err(|error| cannot("write", path, error))?,
    )
}

struct Archive<'p> {
    path: &'p Path,
    arrays: NpzArchive<BufReader<File>>,
}

impl<'p> Archive<'p> {
    fn open(path: &'p Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(|error| cannot("read", path, error))?;
        let arrays = NpzArchive::new(BufReader::new(file)).map_err(|error| {
            cannot("read", path, error)
                .with_help("it should be an .npz file, as `numpy.savez(file, x=x)` writes")
        })?;
        Ok(Self { path, arrays })
    }

    fn input(
        &mut self,
        (name, dtype, origin): Wanted<'_>,
        console: &Console,
    ) -> Result<Option<Tensor>, Error> {
        let unreadable =
            |error| cannot(&format!("read `{name}` from"), self.path, error).at(origin);
        let Some((stored, tensor)) = self.array(name).map_err(unreadable)? else {
            return Ok(None);
        };
        if tensor.dtype() == dtype {
            return Ok(Some(tensor));
        }
        let mismatch = format!("`{name}` is declared {dtype}, but its data is {stored}");
        if let Some(value) = tensor.values().find(|&value| !fits(value, dtype)) {
            let shown = if value.abs() < 1e15 {
                value.to_string()
            } else {
                format!("{value:.3e}")
            };
            return Err(
                Error::new(format!("{mismatch} and holds {shown}, which does not fit")).at(origin),
            );
        }
        let converted = Tensor::from_values(dtype, tensor.shape(), tensor.values())?;
        let rounded = tensor
            .values()
            .zip(converted.values())
            .filter(|&(old, new)| old != new && !old.is_nan())
            .count();
        match (rounded, dtype, tensor.dtype()) {
            (0, DType::Bf16, DType::F32) => {}
            (0, ..) => console.note(format!("{mismatch}; it converts exactly")),
            _ => console.note(format!(
                "{mismatch}; converting rounds {rounded} of {} elements",
                tensor.values().len()
            )),
        }
        Ok(Some(converted))
    }

    /// The name of an array's stored type, and its elements.
    fn array(&mut self, name: &str) -> io::Result<Option<(String, Tensor)>> {
        // Reading the entry to its end is what verifies its checksum.
        let mut npy = Vec::new();
        match self
            .arrays
            .zip_archive()
            .by_name(&file_name_from_array_name(name))
        {
            Err(zip::result::ZipError::FileNotFound) => return Ok(None),
            entry => entry?.read_to_end(&mut npy)?,
        };
        decode(NpyFile::new(&npy[..])?).map(Some)
    }

    fn lacks(&self, (name, _, origin): Wanted<'_>) -> Error {
        let mut names: Vec<_> = self.arrays.array_names().collect();
        names.sort_unstable();
        let holds = if names.is_empty() {
            "no arrays".into()
        } else {
            format!("`{}`", names.join("`, `"))
        };
        Error::new(format!("`{}` has no array `{name}`", self.path.display()))
            .at(origin)
            .with_help(format!(
                "it holds {holds}; name one with `numpy.savez(file, {name}=...)`"
            ))
    }
}

/// Whether conversion keeps `value`, but for the rounding of a float.
fn fits(value: f64, dtype: DType) -> bool {
    let converted = dtype.round(value);
    if dtype.is_float() {
        converted.is_finite() == value.is_finite()
    } else {
        converted == value
    }
}

fn decode(npy: NpyFile<&[u8]>) -> io::Result<(String, Tensor)> {
    let unsupported = || {
        io::Error::other(format!(
            "its type {} is not a real number's",
            npy.dtype().descr()
        ))
    };
    let npyz::DType::Plain(stored) = npy.dtype() else {
        return Err(unsupported());
    };
    let header = npy.header().clone();
    let long = |whole: i64| whole.to_le_bytes();
    let (dtype, bytes) = match (stored.type_char(), stored.size_field()) {
        (TypeChar::Float, 2) => (DType::F16, row_major(npy, f16::to_le_bytes)?),
        (TypeChar::Float, 4) => (DType::F32, row_major(npy, f32::to_le_bytes)?),
        (TypeChar::Float, 8) => (DType::F64, row_major(npy, f64::to_le_bytes)?),
        (TypeChar::Bool, 1) => (DType::Bool, row_major(npy, |x: bool| [x.into()])?),
        (TypeChar::Int, 1) => (DType::I64, row_major(npy, |x: i8| long(x.into()))?),
        (TypeChar::Int, 2) => (DType::I64, row_major(npy, |x: i16| long(x.into()))?),
        (TypeChar::Int, 4) => (DType::I32, row_major(npy, i32::to_le_bytes)?),
        (TypeChar::Int, 8) => (DType::I64, row_major(npy, long)?),
        (TypeChar::Uint, 1) => (DType::I64, row_major(npy, |x: u8| long(x.into()))?),
        (TypeChar::Uint, 2) => (DType::I64, row_major(npy, |x: u16| long(x.into()))?),
        (TypeChar::Uint, 4) => (DType::I64, row_major(npy, |x: u32| long(x.into()))?),
        (TypeChar::Uint, 8) => (
            DType::I64,
            row_major(npy, |x: u64| long(x.try_into().unwrap_or(i64::MAX)))?,
        ),
        _ => return Err(unsupported()),
    };
    let name = match dtype {
        DType::I64 => format!("{}{}", stored.type_char(), 8 * stored.size_field()),
        _ => dtype.to_string(),
    };
    let shape: Vec<_> = header.shape().iter().map(|&size| size as usize).collect();
    Ok((
        name,
        Tensor::from_bytes(dtype, &shape, bytes).map_err(io::Error::other)?,
    ))
}

fn row_major<T: npyz::Deserialize + Copy, const N: usize>(
    npy: NpyFile<&[u8]>,
    bytes: impl Fn(T) -> [u8; N],
) -> io::Result<Vec<u8>> {
    let header = npy.header().clone();
    let stored = npy.into_vec::<T>()?;
    if header.order() == Order::C {
        return Ok(stored.into_iter().flat_map(bytes).collect());
    }
    let offset = |position: u64| {
        let axes = header.shape().iter().zip(header.strides()).rev();
        axes.fold((position, 0), |(rest, offset), (size, stride)| {
            (rest / size, offset + rest % size * stride)
        })
        .1
    };
    Ok((0..header.len())
        .flat_map(|position| bytes(stored[offset(position) as usize]))
        .collect())
}

/// NumPy has no bf16, so that travels as f32.
pub fn encode(tensor: &Tensor) -> io::Result<Vec<u8>> {
    let kind = match tensor.dtype() {
        DType::Bf16 => {
            let widened = Tensor::from_values(DType::F32, tensor.shape(), tensor.values());
            return encode(&widened.map_err(io::Error::other)?);
        }
        DType::Bool => "|b",
        dtype if dtype.is_float() => "<f",
        _ => "<i",
    };
    npy(
        &format!("{kind}{}", tensor.dtype().bytes()),
        tensor.shape(),
        tensor.bytes(),
    )
}

/// An `.npy` file of elements whose type NumPy calls `stored`.
pub fn npy(stored: &str, shape: &[usize], elements: &[u8]) -> io::Result<Vec<u8>> {
    let stored = stored.parse().map_err(io::Error::other)?;
    let shape: Vec<_> = shape.iter().map(|&size| size as u64).collect();
    let header = npyz::WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(stored))
        .shape(&shape);
    let mut npy = header.writer(Vec::new()).write_header_only()?;
    npy.extend(elements);
    Ok(npy)
}
