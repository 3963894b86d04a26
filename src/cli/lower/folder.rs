//! How an output folder differs from what `lower` would write.
//!
//! A file is left over only if an earlier run wrote it: a manifest there leads to it, or it is
//! numbered like this graph's kernels, and its first line says that actlow wrote it.

use crate::Error;
use crate::cli::console::table;
use crate::cli::emit::MANIFEST;
use crate::cli::files::cannot;
use serde_json::{Value as Json, json};
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

/// How each file other than a manifest starts, after its language's mark of a comment.
pub const SIGNATURE: &str = "Written by actlow";

/// The graph of a model's region, beside its kernels.
pub const REGION: &str = "region.graph";

#[derive(Default)]
pub struct Drift {
    stale: Vec<PathBuf>,
    missing: Vec<PathBuf>,
    left_over: Vec<PathBuf>,
}

impl Drift {
    pub fn of(files: &[(PathBuf, String)], source: &Path) -> Result<Self, Error> {
        let mut drift = Self {
            left_over: left_over(files, source),
            ..Self::default()
        };
        for (path, text) in files {
            match fs::read(path) {
                // By lines, since a checkout may have changed their ends.
                Ok(found) if String::from_utf8_lossy(&found).lines().eq(text.lines()) => {}
                Ok(_) => drift.stale.push(path.clone()),
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    drift.missing.push(path.clone())
                }
                Err(error) => return Err(cannot("read", path, error)),
            }
        }
        Ok(drift)
    }

    pub fn is_empty(&self) -> bool {
        self.stale.is_empty() && self.missing.is_empty() && self.left_over.is_empty()
    }

    pub fn text(&self, folder: &Path) -> String {
        let mut rows = Vec::new();
        for (word, paths) in [
            ("stale:", &self.stale),
            ("missing:", &self.missing),
            ("left over:", &self.left_over),
        ] {
            rows.extend(
                paths
                    .iter()
                    .map(|it| [word.into(), it.display().to_string()]),
            );
        }
        let state = match self.is_empty() {
            true => "up to date",
            false => "out of date; the same command without `--check` mends it",
        };
        format!("{}{} is {state}\n", table("", &rows), folder.display())
    }

    pub fn json(&self) -> Json {
        json!({ "stale": names(&self.stale), "missing": names(&self.missing), "left_over": names(&self.left_over) })
    }
}

pub fn names(paths: &[PathBuf]) -> Json {
    paths.iter().map(|it| it.display().to_string()).collect()
}

/// What earlier runs wrote where `files` will go, and this one will not. The graph that is being
/// lowered is never among it.
pub fn left_over(files: &[(PathBuf, String)], source: &Path) -> Vec<PathBuf> {
    let wanted: HashSet<_> = files.iter().map(|(path, _)| path).collect();
    let series: HashSet<_> = wanted.iter().filter_map(|path| series(path)).collect();
    let mut earlier = BTreeSet::new();
    let manifests = wanted.iter().filter(|path| path.ends_with(MANIFEST));
    for folder in manifests.filter_map(|manifest| manifest.parent()) {
        follow(folder, &mut earlier);
        let present = fs::read_dir(folder).into_iter().flatten().flatten();
        let is_ours = |path: &PathBuf| {
            self::series(path).is_some_and(|it| series.contains(&it)) && is_signed(path)
        };
        earlier.extend(present.map(|entry| entry.path()).filter(is_ours));
    }
    // On a file system that ignores case, another spelling may be the same file.
    let kept = wanted.iter().map(|path| path.as_path()).chain([source]);
    let kept: HashSet<_> = kept.flat_map(fs::canonicalize).collect();
    let is_left = |path: &PathBuf| path.canonicalize().is_ok_and(|path| !kept.contains(&path));
    earlier.into_iter().filter(is_left).collect()
}

/// Deletes files, and the folders inside `output` that this empties.
pub fn remove(paths: &[PathBuf], output: &Path) -> Result<(), Error> {
    for path in paths {
        fs::remove_file(path).map_err(|error| cannot("remove", path, error))?;
        let inside = path.ancestors().skip(1).take_while(|&it| it != output);
        // The first folder that still holds something ends it.
        let _ = inside.into_iter().try_for_each(fs::remove_dir);
    }
    Ok(())
}

/// Adds the manifest in `folder`, if it is one of actlow's, and the files that it leads to.
fn follow(folder: &Path, found: &mut BTreeSet<PathBuf>) {
    let path = folder.join(MANIFEST);
    let text = fs::read(&path).unwrap_or_default();
    let manifest: Json = serde_json::from_slice(&text).unwrap_or_default();
    let is_ours = manifest["target"].is_string() || manifest["targets"].is_object();
    if !(is_ours && manifest["version"].is_u64() && found.insert(path)) {
        return;
    }
    let each = |list: &str, key: &'static str| {
        let items = manifest[list].as_array().into_iter().flatten();
        items.filter_map(move |item| item[key].as_str())
    };
    // A name that is more than a name could lead out of the folder.
    let inside = |name: &str| (Path::new(name).file_name()? == name).then(|| folder.join(name));
    let files = each("kernels", "file").chain([REGION]).filter_map(inside);
    found.extend(files.filter(|path| is_signed(path)));
    let targets = manifest["targets"].as_object().into_iter().flatten();
    let folders = targets
        .map(|(name, _)| name.as_str())
        .chain(each("regions", "name"));
    for inner in folders.filter_map(inside).filter(|it| !it.is_symlink()) {
        follow(&inner, found);
    }
}

/// `out/gelu_k` for `out/gelu_k2.metal`.
fn series(path: &Path) -> Option<PathBuf> {
    let stem = path.file_stem()?.to_str()?;
    let series = stem.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_numbered = series != stem && series.ends_with("_k");
    let is_kernel = ["metal", "wgsl", "ptx"].contains(&path.extension()?.to_str()?);
    (is_numbered && is_kernel).then(|| path.with_file_name(series))
}

fn is_signed(path: &Path) -> bool {
    let mut start = [0; 32];
    let read = |mut file: fs::File| file.read_exact(&mut start);
    let is_plain = path.symlink_metadata().is_ok_and(|it| it.is_file());
    is_plain
        && fs::File::open(path).and_then(read).is_ok()
        && String::from_utf8_lossy(&start).contains(SIGNATURE)
}
