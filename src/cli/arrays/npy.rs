//! NumPy's `.npy` files: a header that is a Python dictionary, and then the elements.

use super::{Array, Element, Source};
use crate::DType;
use npyz::{Endianness, TypeChar, TypeStr, WriterBuilder};
use py_literal::Value;
use std::collections::BTreeMap;
use std::io::{self, Read};

/// NumPy's own limit on the bytes of a header.
const MAX_HEADER: usize = 10_000;

/// A file whose one array goes by `name`.
pub(super) fn open(file: impl Read, name: &str) -> io::Result<Box<dyn Source>> {
    Ok(Box::new(Only {
        name: name.into(),
        array: Some(read(file)?),
    }))
}

struct Only {
    name: String,
    array: Option<Array>,
}

impl Source for Only {
    fn names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    fn array(&mut self, name: &str) -> io::Result<Option<Array>> {
        Ok(self.array.take_if(|_| name == self.name))
    }
}

/// Files in memory, by name.
impl Source for &BTreeMap<String, Vec<u8>> {
    fn names(&self) -> Vec<String> {
        self.keys().cloned().collect()
    }

    fn array(&mut self, name: &str) -> io::Result<Option<Array>> {
        self.get(name).map(|file| read(&file[..])).transpose()
    }
}

/// Reads a whole file.
pub(super) fn read(mut file: impl Read) -> io::Result<Array> {
    let header = Header::read(&mut file)?;
    let mut array = Array::read(header.element()?, header.shape, &mut file)?;
    // Meeting the end is also what verifies the checksum of an entry in an archive.
    if file.read(&mut [0])? != 0 {
        return Err(io::Error::other("it holds more than its shape does"));
    }
    if header.stored.endianness() == Endianness::Big {
        let words = array.bytes.chunks_mut(array.element.bytes());
        words.for_each(<[u8]>::reverse);
    }
    if header.is_column_major {
        array.bytes = row_major(&array);
    }
    Ok(array)
}

/// The contents of a file. NumPy has no bf16, so that travels as f32.
pub(super) fn encode(array: &Array) -> io::Result<Vec<u8>> {
    let kind = match array.element {
        Element::Plain(DType::Bf16) => {
            let widened = array.converted(DType::F32).map_err(io::Error::other)?;
            return encode(&Array::from(&widened));
        }
        Element::Plain(DType::Bool) => "|b",
        Element::Plain(_) => "<f",
        Element::Signed(_) => "<i",
        Element::Unsigned(_) => "<u",
    };
    let stored = format!("{kind}{}", array.element.bytes()).parse();
    let shape: Vec<_> = array.shape.iter().map(|&size| size as u64).collect();
    let header = npyz::WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(stored.map_err(io::Error::other)?))
        .shape(&shape);
    let mut npy = header.writer(Vec::new()).write_header_only()?;
    npy.extend(&array.bytes);
    Ok(npy)
}

/// `npyz` reads headers too, but it allocates and multiplies whatever sizes they claim.
struct Header {
    stored: TypeStr,
    is_column_major: bool,
    shape: Vec<usize>,
}

impl Header {
    fn read(file: &mut impl Read) -> io::Result<Self> {
        let (mut start, mut length) = ([0; 8], [0; 4]);
        let width = match file.read_exact(&mut start).map(|()| start) {
            Ok([0x93, b'N', b'U', b'M', b'P', b'Y', 1, _]) => 2,
            Ok([0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _]) => 4,
            _ => return Err(io::Error::other("it does not start as an .npy file does")),
        };
        file.read_exact(&mut length[..width])?;
        let length = u32::from_le_bytes(length);
        if length as usize > MAX_HEADER {
            let message = format!("its header is longer than the limit of {MAX_HEADER} bytes");
            return Err(io::Error::other(message));
        }
        let text = io::read_to_string(file.take(length.into()))?;
        // Only records nest, and the parser recurses.
        if text.matches(['{', '[', '(']).count() > 2 {
            return Err(io::Error::other("its elements are records, not numbers"));
        }
        Self::parse(text.trim()).ok_or_else(|| io::Error::other("its header is malformed"))
    }

    fn parse(text: &str) -> Option<Self> {
        let dictionary: Value = text.parse().ok()?;
        let entry = |key: &str| {
            let mut entries = dictionary.as_dict()?.iter();
            let found = entries.find(|(own, _)| own.as_string().is_some_and(|own| own == key));
            found.map(|(_, value)| value)
        };
        let size = |size: &Value| size.as_integer()?.try_into().ok();
        let sizes = entry("shape")?.as_tuple()?.iter().map(size);
        Some(Self {
            stored: entry("descr")?.as_string()?.parse().ok()?,
            is_column_major: entry("fortran_order")?.as_boolean()?,
            shape: sizes.collect::<Option<_>>()?,
        })
    }

    fn element(&self) -> io::Result<Element> {
        Ok(match (self.stored.type_char(), self.stored.size_field()) {
            (TypeChar::Float, 2) => Element::Plain(DType::F16),
            (TypeChar::Float, 4) => Element::Plain(DType::F32),
            (TypeChar::Float, 8) => Element::Plain(DType::F64),
            (TypeChar::Bool, 1) => Element::Plain(DType::Bool),
            (TypeChar::Int, bytes @ (1 | 2 | 4 | 8)) => Element::Signed(8 * bytes as u32),
            (TypeChar::Uint, bytes @ (1 | 2 | 4 | 8)) => Element::Unsigned(8 * bytes as u32),
            _ => {
                let message = format!("its type '{}' is not a real number's", self.stored);
                return Err(io::Error::other(message));
            }
        })
    }
}

/// The bytes of an array whose first axis varies fastest, with the last doing so.
fn row_major(array: &Array) -> Vec<u8> {
    let width = array.element.bytes();
    let element = |position: usize| {
        let step = |(rest, stored), &size| (rest / size, stored * size + rest % size);
        let (_, stored) = array.shape.iter().rev().fold((position, 0), step);
        &array.bytes[stored * width..][..width]
    };
    let positions = 0..array.bytes.len() / width;
    positions.flat_map(element).copied().collect()
}
