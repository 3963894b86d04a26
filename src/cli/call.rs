//! The command as a function, which is how the Python package uses it.

use crate::cli::console::Console;
use serde_json::Value as Json;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;

/// What a call has in place of files.
#[derive(Default)]
#[non_exhaustive]
pub struct Given {
    /// Graph text, by the path that the words give for it.
    pub texts: BTreeMap<PathBuf, String>,
    /// What `--inputs` holds: an `.npy` file's contents for each name.
    pub arrays: BTreeMap<String, Vec<u8>>,
    /// Whether results go to the disk, as well as into the reply.
    pub writes: bool,
}

/// What the command would have printed and written.
#[derive(Default)]
#[non_exhaustive]
pub struct Reply {
    /// The report, with no colour.
    pub text: String,
    /// The report that `--json` prints, which has the warnings and any error too.
    pub json: Json,
    /// The results, in the order written.
    pub files: Vec<(PathBuf, Vec<u8>)>,
}

/// The two ends of a call in progress.
pub struct Caller {
    pub given: Given,
    pub reply: RefCell<Reply>,
}

/// Does what [`main`](super::main) does, and prints nothing.
pub fn call(words: &[OsString], given: Given) -> Reply {
    let reply = RefCell::default();
    let caller = Rc::new(Caller { given, reply });
    super::run(words, |_| Console::for_caller(caller.clone()));
    caller.reply.take()
}
