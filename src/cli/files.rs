//! Reads graph files, and writes results whole or not at all.

use crate::Error;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The most bytes in a graph file.
const MAX_GRAPH: u64 = 8 << 20;

/// The most bytes in an MLIR file, which may hold weights.
#[cfg(feature = "mlir")]
const MAX_MLIR: u64 = 1 << 30;

pub fn read_graph(path: &Path) -> Result<String, Error> {
    let (cause, help) = match path.extension().and_then(|extension| extension.to_str()) {
        Some("onnx") if cfg!(feature = "onnx") => (
            "this command takes no model",
            "`check`, `stabilize`, `run` and `lower` do, and `lower` writes each region as a .graph file",
        ),
        Some("onnx") => (
            "actlow was built without its `onnx` feature",
            "build it with the default features",
        ),
        #[cfg(feature = "mlir")]
        Some("mlir") => return read_text(path, MAX_MLIR),
        #[cfg(not(feature = "mlir"))]
        Some("mlir") => (super::mlir::ABSENT, super::mlir::INSTALL),
        _ => return read_text(path, MAX_GRAPH),
    };
    Err(cannot("read", path, cause).with_help(help))
}

/// The text of a file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    let bytes = read(path, limit).map_err(|error| cannot("read", path, error))?;
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.split(|&byte| byte == b'\n').count();
        cannot("read", path, format!("line {line} is not valid UTF-8"))
            .with_help("save the file as UTF-8")
    })
}

/// The contents of a file of at most `limit` bytes, which is a whole number of MiB.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (fs::File::open(path)?, Vec::new());
    let size = file.metadata()?.len();
    if size <= limit {
        bytes.try_reserve_exact(size as usize)?;
        // A pipe or a device does not tell its size.
        if file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    Err(io::Error::other(match limit >> 20 {
        mebibytes @ ..1024 => format!("it is larger than the limit of {mebibytes} MiB"),
        mebibytes => format!("it is larger than the limit of {} GiB", mebibytes >> 10),
    }))
}

pub fn cannot(verb: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot {verb} `{}`: {cause}", path.display()))
}

/// Fails if writing to `path` would destroy `source`.
pub fn spare(source: &Path, path: &Path) -> Result<(), Error> {
    match (source.canonicalize(), path.canonicalize()) {
        (Ok(read), Ok(written)) if read == written && read.is_file() => {
            Err(cannot("write", path, "this command reads it").with_help("choose another `-o`"))
        }
        _ => Ok(()),
    }
}

/// Replaces one file.
pub fn write(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let written = if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        // A device or a pipe is written to, and never replaced.
        fs::write(path, contents)
    } else {
        Staged::new(path, contents).and_then(Staged::commit)
    };
    written.map_err(|error| cannot("write", path, error))
}

/// Replaces several files, in order, and makes the folders that they need. None is replaced until
/// all are ready.
pub fn write_all(files: &[(PathBuf, impl AsRef<[u8]>)]) -> Result<(), Error> {
    let mut made = Vec::new();
    let mut stage = |path: &Path, contents: &[u8]| {
        let folders: Vec<_> = path
            .ancestors()
            .skip(1)
            .filter(|folder| !folder.as_os_str().is_empty())
            .collect();
        for folder in folders.into_iter().rev().filter(|folder| !folder.exists()) {
            fs::create_dir(folder)?;
            made.push(folder.to_owned());
        }
        Staged::new(path, contents)
    };
    let staged = files.iter().map(|(path, contents)| {
        stage(path, contents.as_ref()).map_err(|error| cannot("write", path, error))
    });
    let staged = staged.collect::<Result<Vec<_>, _>>().inspect_err(|_| {
        for folder in made.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    })?;
    let commit = |(staged, (path, _)): (Staged, &(PathBuf, _))| {
        staged
            .commit()
            .map_err(|error| cannot("write", path, error))
    };
    staged.into_iter().zip(files).try_for_each(commit)
}

/// New contents, waiting beside the file that they will replace.
struct Staged {
    temporary: tempfile::TempPath,
    destination: PathBuf,
}

impl Staged {
    fn new(path: &Path, contents: &[u8]) -> io::Result<Self> {
        // A link stays a link, and the file that it names is replaced.
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = destination
            .parent()
            .filter(|_| !destination.is_dir())
            .ok_or(io::ErrorKind::IsADirectory)?;
        // The usual permissions of a new file, rather than those of a private temporary one.
        let create = |path: &Path| fs::File::create_new(path);
        let mut temporary: NamedTempFile = tempfile::Builder::new().make_in(folder, create)?;
        if let Ok(existing) = fs::metadata(&destination) {
            temporary
                .as_file()
                .set_permissions(existing.permissions())?;
        }
        temporary.as_file_mut().write_all(contents)?;
        Ok(Self {
            temporary: temporary.into_temp_path(),
            destination,
        })
    }

    fn commit(self) -> io::Result<()> {
        Ok(self.temporary.persist(self.destination)?)
    }
}
