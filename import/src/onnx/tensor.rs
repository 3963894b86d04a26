//! Stored tensors, in the file or beside it.

use super::proto::{Tensor, text};
use crate::net::{Array, Format};
use actlow_ir::{DType, Error};
use bytes::Bytes;
use std::collections::BTreeMap;
use std::path::{Component, Path};

/// ONNX's number for each type of element that actlow reads.
const FORMATS: [(i32, Format); 15] = [
    (1, Format::Plain(DType::F32)),
    (2, Format::Unsigned(8)),
    (3, Format::Signed(8)),
    (4, Format::Unsigned(16)),
    (5, Format::Signed(16)),
    (6, Format::Plain(DType::I32)),
    (7, Format::Plain(DType::I64)),
    (9, Format::Plain(DType::Bool)),
    (10, Format::Plain(DType::F16)),
    (11, Format::Plain(DType::F64)),
    (12, Format::Unsigned(32)),
    (13, Format::Unsigned(64)),
    (16, Format::Plain(DType::Bf16)),
    (21, Format::Unsigned(4)),
    (22, Format::Signed(4)),
];

/// The contents of each file of external data, by its location.
pub(super) type Files = BTreeMap<String, Bytes>;

pub(super) fn format(number: i32) -> Option<Format> {
    FORMATS.iter().find(|row| row.0 == number).map(|row| row.1)
}

pub(super) fn number(format: Format) -> i32 {
    FORMATS
        .iter()
        .find(|row| row.1 == format)
        .map_or(0, |row| row.0)
}

impl Tensor {
    pub fn format(&self) -> Option<Format> {
        format(self.data_type?)
    }

    fn entry(&self, key: &str) -> Option<&str> {
        let found = self
            .external_data
            .iter()
            .find(|entry| text(&entry.key) == key);
        found.map(|entry| text(&entry.value))
    }

    /// The file that holds its data, if that is external. It must lie in the model's folder.
    pub fn location(&self) -> Result<Option<&str>, Error> {
        const EXTERNAL: i32 = 1;
        if self.data_location != Some(EXTERNAL) {
            return Ok(None);
        }
        let location = self
            .entry("location")
            .filter(|location| !location.is_empty());
        let location = location.ok_or_else(|| Error::new("its external data has no location"))?;
        if !Path::new(location)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(Error::new(format!(
                "its external data `{location}` lies outside the model's folder"
            )));
        }
        Ok(Some(location))
    }

    /// Its elements, unless their type is one that actlow does not read. Raw data is not copied.
    pub fn array(&self, files: &Files) -> Result<Option<Array>, Error> {
        let shape: Result<Vec<usize>, _> = self.dims.iter().map(|&size| size.try_into()).collect();
        let shape = shape
            .map_err(|_| Error::new(format!("its shape {:?} has a negative size", self.dims)))?;
        crate::net::check_shape(&Vec::from_iter(self.dims.iter().map(|&size| size.into())))?;
        let Some(format) = self.format() else {
            return Ok(None);
        };
        let bytes = match (self.location()?, &self.raw_data) {
            (Some(location), _) => self.external(&files[location], location)?,
            (None, Some(raw)) => raw.clone(),
            (None, None) => self.listed(format).into(),
        };
        Array::stored(format, shape, bytes).map(Some)
    }

    fn external(&self, file: &Bytes, location: &str) -> Result<Bytes, Error> {
        let number = |key: &str| {
            let parsed = self.entry(key).map(str::parse::<usize>).transpose();
            parsed
                .map_err(|_| Error::new(format!("the {key} of its external data is not a number")))
        };
        let start = number("offset")?.unwrap_or(0);
        let end =
            number("length")?.map_or(file.len().max(start), |length| start.saturating_add(length));
        if end > file.len() {
            return Err(Error::new(format!(
                "it ends at byte {end} of `{location}`, which holds {}",
                file.len()
            )));
        }
        Ok(file.slice(start..end))
    }

    /// The elements of the typed lists, as raw data would hold them.
    fn listed(&self, format: Format) -> Vec<u8> {
        let width = format.bits().div_ceil(8);
        let narrowed = |word: u64| word.to_le_bytes().into_iter().take(width);
        match format {
            Format::Plain(DType::F32) => self
                .float_data
                .iter()
                .flat_map(|x| x.to_le_bytes())
                .collect(),
            Format::Plain(DType::F64) => self
                .double_data
                .iter()
                .flat_map(|x| x.to_le_bytes())
                .collect(),
            Format::Plain(DType::I64) => self
                .int64_data
                .iter()
                .flat_map(|x| x.to_le_bytes())
                .collect(),
            Format::Unsigned(32..) => self
                .uint64_data
                .iter()
                .copied()
                .flat_map(narrowed)
                .collect(),
            _ => self
                .int32_data
                .iter()
                .flat_map(|&x| narrowed(x as u64))
                .collect(),
        }
    }

    /// Says in `error` that it is about this tensor.
    pub fn blame(&self, mut error: Error) -> Error {
        error.message = match text(&self.name) {
            "" => format!("a constant is malformed: {}", error.message),
            name => format!("the tensor `{name}` is malformed: {}", error.message),
        };
        error
    }

    /// A tensor of `values`, rounded to `dtype`.
    pub fn of(dtype: DType, shape: &[usize], values: &[f64]) -> Result<Self, Error> {
        let stored = actlow_ir::Tensor::from_values(dtype, shape, values.iter().copied())?;
        Ok(Self {
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_type: Some(number(Format::Plain(dtype))),
            raw_data: Some(stored.bytes().to_vec().into()),
            ..Self::default()
        })
    }
}
