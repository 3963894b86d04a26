//! NumPy's `.npz` files: a zip archive, compressed or not, of one `.npy` file for each name.

use super::{Array, Source, npy};
use npyz::npz::{NpzArchive, file_name_from_array_name};
use npyz::zip::{self, result::ZipError, write::FileOptions};
use std::io::{self, Cursor, Read, Seek, Write};

pub(super) fn open(file: impl Read + Seek + 'static) -> io::Result<Box<dyn Source>> {
    Ok(Box::new(NpzArchive::new(file)?))
}

impl<R: Read + Seek> Source for NpzArchive<R> {
    fn names(&self) -> Vec<String> {
        self.array_names().map(Into::into).collect()
    }

    fn array(&mut self, name: &str) -> io::Result<Option<Array>> {
        match self.zip_archive().by_name(&file_name_from_array_name(name)) {
            Err(ZipError::FileNotFound) => Ok(None),
            entry => npy::read(entry?).map(Some),
        }
    }
}

/// The contents of a file.
pub(super) fn encode(arrays: &[(&str, Array)]) -> io::Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        let (entry, npy) = (file_name_from_array_name(name), npy::encode(array)?);
        if entry.len() > u16::MAX.into() || entry.contains('\0') {
            let message = format!("an archive cannot hold the name {name:?}");
            return Err(io::Error::other(message));
        }
        // No date, so that equal results give equal files.
        let options = FileOptions::default()
            .last_modified_time(zip::DateTime::default())
            .compression_method(zip::CompressionMethod::Stored)
            .large_file(npy.len() >= u32::MAX as usize);
        archive.start_file(entry, options)?;
        archive.write_all(&npy)?;
    }
    Ok(archive.finish()?.into_inner())
}
