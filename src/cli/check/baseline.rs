//! A file of accepted findings.
//!
//! An entry names its code and not its line, and its file by the way from the baseline's folder.

use super::Gravity;
use crate::cli::console::{Console, counted};
use crate::cli::emit::pretty;
use crate::cli::files::cannot;
use crate::cli::verdicts::Verdicts;
use crate::{Diagnostic, Error, Level, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

const HOW_TO_UPDATE: &str = "`--update-baseline` writes it from what is found";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u32,
    accepted: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    file: String,
    target: String,
    /// The code, or the name of a model's node.
    at: String,
    op: String,
    kind: String,
    verdict: Gravity,
    /// How many findings are alike in all the rest.
    count: usize,
}

/// Entries, each by all that tells its findings from others.
#[derive(Clone, Default)]
struct Entries(BTreeMap<([String; 5], Gravity), Entry>);

pub struct Baseline {
    path: PathBuf,
    folder: PathBuf,
    is_updated: bool,
    /// The entries that no finding has claimed so far.
    unclaimed: Entries,
    found: Entries,
    accepted: usize,
    /// Each file and target that was checked.
    judged: HashSet<(String, String)>,
}

impl Baseline {
    /// A baseline that `is_updated` accepts everything, and need not exist yet.
    pub fn open(path: &Path, is_updated: bool, console: &Console) -> Result<Self, Error> {
        let entries = match path.exists() {
            true => read(path, console)?,
            false if is_updated => Vec::new(),
            false => {
                return Err(cannot("read", path, "there is no such file").with_help(HOW_TO_UPDATE));
            }
        };
        let mut unclaimed = Entries::default();
        entries.into_iter().for_each(|entry| unclaimed.add(entry));
        Ok(Self {
            path: path.into(),
            folder: located(path).parent().unwrap_or(path).into(),
            is_updated,
            unclaimed,
            found: Entries::default(),
            accepted: 0,
            judged: HashSet::new(),
        })
    }

    /// Marks the findings that are accepted at all their places. Each entry serves one place.
    pub fn accept(&mut self, path: &Path, verdicts: &mut Verdicts) {
        let file = way_to(&located(path), &self.folder);
        let names: Vec<_> = verdicts.targets.iter().map(|(it, _)| &it.name).collect();
        (self.judged).extend(names.iter().map(|&name| (file.clone(), name.clone())));
        // A target's refuted findings come first, and so have first claim on its refuted entries.
        for finding in &mut verdicts.findings {
            finding.is_accepted = true;
            for at in &finding.places {
                let entry = Entry {
                    file: file.clone(),
                    target: names[finding.target].clone(),
                    at: at.clone(),
                    op: finding.op.clone(),
                    kind: finding.kind.clone(),
                    verdict: match finding.verdict {
                        Verdict::Refuted => Gravity::Refuted,
                        _ => Gravity::Unproved,
                    },
                    count: 1,
                };
                let is_accepted = self.unclaimed.claim(&entry) || self.is_updated;
                self.accepted += usize::from(is_accepted);
                finding.is_accepted &= is_accepted;
                self.found.add(entry);
            }
            if finding.json.is_object() {
                finding.json["accepted"] = finding.is_accepted.into();
            }
        }
    }

    /// Writes the file if it is to be updated, and otherwise warns of stale entries. Returns a line
    /// for the report, and its JSON.
    pub fn finish(&self, console: &Console) -> Result<(String, Json), Error> {
        // An entry for a file or a target that this run left out may still be needed.
        let is_stale = |entry: &&Entry| {
            let pair = (entry.file.clone(), entry.target.clone());
            self.judged.contains(&pair) || !self.folder.join(&entry.file).exists()
        };
        let (stale, others): (Vec<_>, Vec<_>) = self.unclaimed.0.values().partition(is_stale);
        let (name, accepted) = (
            self.path.display(),
            counted(self.accepted, "finding", "findings"),
        );
        let line = if self.is_updated {
            let mut entries = self.found.clone();
            others.into_iter().for_each(|it| entries.add(it.clone()));
            let file = File {
                version: VERSION,
                accepted: entries.0.into_values().collect(),
            };
            console.write(&self.path, pretty(&file)?.as_bytes())?;
            format!("{name} now accepts {accepted}\n")
        } else {
            if !stale.is_empty() {
                console.say(&self.warning(&stale));
            }
            format!("{name} accepts {accepted}\n")
        };
        Ok((line, json!({ "accepted": self.accepted, "stale": stale })))
    }

    fn warning(&self, stale: &[&Entry]) -> Diagnostic {
        let count = counted(stale.len(), "stale entry", "stale entries");
        let message = format!(
            "`{}` has {count}, for what is no longer found",
            self.path.display()
        );
        let describe =
            |Entry {
                 file,
                 target,
                 at,
                 kind,
                 ..
             }: &Entry| format!("{file}: {kind} at `{at}` on {target}");
        let notes = stale.iter().map(|entry| describe(entry));
        notes.chain([format!("help: {HOW_TO_UPDATE}")]).fold(
            Diagnostic::new(Level::Warning, message),
            Diagnostic::with_note,
        )
    }
}

impl Entries {
    fn add(&mut self, entry: Entry) {
        let count = entry.count;
        let own = self.0.entry((entry.identity(), entry.verdict));
        let own = own.or_insert(Entry { count: 0, ..entry });
        own.count = own.count.saturating_add(count);
    }

    /// Uses up one finding of an entry that is like `finding` and at least as grave, if there is one.
    fn claim(&mut self, finding: &Entry) -> bool {
        [finding.verdict, Gravity::Refuted]
            .into_iter()
            .any(|verdict| {
                let key = (finding.identity(), verdict);
                match self.0.get_mut(&key) {
                    Some(Entry {
                        count: count @ 2.., ..
                    }) => {
                        *count -= 1;
                        true
                    }
                    _ => self.0.remove(&key).is_some_and(|last| last.count == 1),
                }
            })
    }
}

impl Entry {
    fn identity(&self) -> [String; 5] {
        let at = self.at.split_whitespace().collect();
        [&self.file, &self.target, &at, &self.op, &self.kind].map(String::clone)
    }
}

fn read(path: &Path, console: &Console) -> Result<Vec<Entry>, Error> {
    let refuse = |cause| cannot("read the baseline", path, cause);
    let file = serde_json::from_str(console.fork().read(path)?);
    match file.map_err(|error| refuse(error.to_string()))? {
        File {
            version: VERSION,
            accepted,
        } => Ok(accepted),
        File { version, .. } => Err(refuse(format!("its version is {version}, not {VERSION}"))),
    }
}

/// One spelling for all the paths to a file. A link to a file keeps its own name.
pub fn located(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    let located = folder
        .zip(path.file_name())
        .map(|(folder, name)| folder.join(name));
    located.unwrap_or(path)
}

/// The relative path from `folder` to `file`, with the same separator on every system.
fn way_to(file: &Path, folder: &Path) -> String {
    let common = file.iter().zip(folder).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(common).map(|_| "..".into());
    let down = file.iter().skip(common).map(|part| part.to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}
