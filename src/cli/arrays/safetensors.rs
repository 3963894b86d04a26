//! `.safetensors` files: a header in JSON, and then the elements of each array.
//!
//! Only the arrays that are asked for are read, so the file may be a whole checkpoint.

use super::{Array, Element, Source};
use crate::DType;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorView};
use std::io::{self, Read, Seek, SeekFrom};

/// The format's own limit on the bytes of a header.
const MAX_HEADER: u64 = 100_000_000;

const ELEMENTS: [(Dtype, Element); 13] = [
    (Dtype::BOOL, Element::Plain(DType::Bool)),
    (Dtype::F16, Element::Plain(DType::F16)),
    (Dtype::BF16, Element::Plain(DType::Bf16)),
    (Dtype::F32, Element::Plain(DType::F32)),
    (Dtype::F64, Element::Plain(DType::F64)),
    (Dtype::I8, Element::Signed(8)),
    (Dtype::I16, Element::Signed(16)),
    (Dtype::I32, Element::Signed(32)),
    (Dtype::I64, Element::Signed(64)),
    (Dtype::U8, Element::Unsigned(8)),
    (Dtype::U16, Element::Unsigned(16)),
    (Dtype::U32, Element::Unsigned(32)),
    (Dtype::U64, Element::Unsigned(64)),
];

pub(super) fn open(mut file: impl Read + Seek + 'static) -> io::Result<Box<dyn Source>> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER {
        let message = format!("its header claims {length} bytes, past the limit of 100 MB");
        return Err(io::Error::other(message));
    }
    let header = serde_json::from_reader(file.by_ref().take(length))
        .map_err(|error| io::Error::other(format!("its header is malformed: {error}")))?;
    let start = file.stream_position()?;
    Ok(Box::new(Arrays {
        file,
        header,
        start,
    }))
}

struct Arrays<R> {
    file: R,
    header: Metadata,
    /// Where in the file the header's offsets count from.
    start: u64,
}

impl<R: Read + Seek> Source for Arrays<R> {
    fn names(&self) -> Vec<String> {
        self.header.offset_keys()
    }

    fn array(&mut self, name: &str) -> io::Result<Option<Array>> {
        let Some(info) = self.header.info(name) else {
            return Ok(None);
        };
        let unread = || io::Error::other(format!("actlow does not read its type {}", info.dtype));
        let row = ELEMENTS.iter().find(|(dtype, _)| *dtype == info.dtype);
        let &(_, element) = row.ok_or_else(unread)?;
        let start = self.start.saturating_add(info.data_offsets.0 as u64);
        self.file.seek(SeekFrom::Start(start))?;
        Array::read(element, info.shape.clone(), &mut self.file).map(Some)
    }
}

/// The contents of a file.
pub(super) fn encode(arrays: &[(&str, Array)]) -> io::Result<Vec<u8>> {
    let mut views = Vec::new();
    for (name, array) in arrays {
        let row = ELEMENTS.iter().find(|row| row.1 == array.element);
        let Some(&(dtype, _)) = row.filter(|_| *name != "__metadata__") else {
            let message = format!("it cannot hold `{name}` as an array of {}", array.element);
            return Err(io::Error::other(message));
        };
        let view = TensorView::new(dtype, array.shape.clone(), &array.bytes);
        views.push((name, view.map_err(io::Error::other)?));
    }
    safetensors::serialize(views, None).map_err(io::Error::other)
}
