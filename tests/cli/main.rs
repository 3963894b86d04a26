//! The command, run as a user runs it, in a folder of its own.

mod arrays;
mod ci;
mod committed;
mod determinism;
mod docs;
mod embedding;
#[cfg(feature = "onnx")]
mod help;
mod indexed;
#[cfg(feature = "onnx")]
mod json;
mod limits;
#[cfg(feature = "mlir")]
mod mlir;
#[cfg(feature = "onnx")]
mod model_files;
#[cfg(feature = "onnx")]
mod models;
mod names;
#[cfg(feature = "onnx")]
mod page;
mod pasted;
mod refusals;
mod reports;
mod stabilize;
mod subgroups;
mod sweep;
mod target_files;
#[cfg(not(feature = "mlir"))]
mod without_mlir;

use npyz::WriterBuilder;
use npyz::npz::{NpzArchive, NpzWriter};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// An empty working folder.
struct Folder(tempfile::TempDir);

/// How a command ended.
struct Ended {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder that holds `g.graph`.
    fn with_graph(text: &str) -> Self {
        let folder = Self::new();
        folder.write("g.graph", text);
        folder
    }

    /// A folder that holds one of the examples.
    fn with_example(name: &str) -> Self {
        let folder = Self::new();
        fs::copy(
            Path::new(ROOT).join("examples").join(name),
            folder.path(name),
        )
        .unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn listing(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// Writes `in.npz`, with one array `x`.
    fn save(&self, shape: &[u64], values: &[f32]) {
        let mut archive = NpzWriter::create(self.path("in.npz")).unwrap();
        let array = archive.array("x", Default::default()).unwrap();
        let mut writer = array.default_dtype().shape(shape).begin_nd().unwrap();
        writer.extend(values.iter().copied()).unwrap();
        writer.finish().unwrap();
    }

    /// The shape and the elements of an array in `out.npz`.
    fn load<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let mut archive = NpzArchive::open(self.path("out.npz")).unwrap();
        let array = archive.by_name(name).unwrap().unwrap();
        (array.shape().to_vec(), array.into_vec().unwrap())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_actlow"));
        command
            .args(line.split_whitespace())
            .current_dir(&self.0)
            .env("NO_COLOR", "1");
        command
    }

    /// The commands that `--help` lists.
    fn commands(&self) -> Vec<String> {
        let help = self.actlow("--help", 0).stdout;
        let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = lines.map_while(|line| line.split_whitespace().next());
        names.filter(|&it| it != "help").map(Into::into).collect()
    }

    /// Runs `actlow` with the words of `line`, and asserts its exit status.
    #[track_caller]
    fn actlow(&self, line: &str, status: i32) -> Ended {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(
            output.status.code(),
            Some(status),
            "actlow {line}\n{stdout}{stderr}"
        );
        Ended {
            status,
            stdout,
            stderr,
        }
    }
}

impl Ended {
    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// All that a terminal would show.
    fn transcript(&self) -> String {
        format!("{}{}(exit {})\n", self.stderr, self.stdout, self.status)
    }
}
