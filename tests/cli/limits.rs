//! What is past a limit is refused by that limit's name, with little memory and nothing written.

use crate::Folder;
use npyz::zip::{ZipWriter, write::FileOptions};
use std::fs::File;
use std::io::Write;
use std::process::Command;

const COPY: &str = "input x: f32[n]\noutput y = x\n";

impl Folder {
    /// Runs `actlow` in 512 MiB, where the system enforces that, and wants a refusal that says `cause`.
    #[track_caller]
    pub fn assert_refuses(&self, line: &str, cause: &str) {
        let (before, actlow) = (self.listing("."), self.command(line));
        let output = Command::new("sh")
            .args(["-c", r#"ulimit -d 524288; exec "$@""#, "sh"])
            .arg(actlow.get_program())
            .args(actlow.get_args())
            .current_dir(self.path("."))
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{line}\n{said:.2000}");
        assert!(said.contains(cause), "{line}\n{said:.2000}");
        assert_eq!(self.listing("."), before, "{line}");
    }

    /// A file of zeros that takes no room on the disk.
    pub fn write_sparse(&self, name: &str, bytes: u64) {
        File::create(self.path(name))
            .unwrap()
            .set_len(bytes)
            .unwrap();
    }

    #[track_caller]
    fn assert_refuses_data(&self, name: &str, contents: &[u8], cause: &str) {
        self.write(name, contents);
        let line = format!("run g.graph --device reference --inputs {name} -o out.npz");
        self.assert_refuses(&line, cause);
    }
}

/// The start of an `.npy` file of `f32`.
fn npy(shape: &str) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes()].concat()
}

/// A compressed archive with one entry.
fn npz(entry: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("x.npy", FileOptions::default()).unwrap();
    archive.write_all(entry).unwrap();
    archive.finish().unwrap().into_inner()
}

fn safetensors(elements: u64) -> Vec<u8> {
    let x = serde_json::json!({ "dtype": "F32", "shape": [elements], "data_offsets": [0, 4 * elements] });
    let header = serde_json::json!({ "x": x }).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()
}

#[test]
fn a_large_graph_file_is_not_read() {
    let folder = Folder::new();
    folder.write_sparse("g.graph", 1 << 33);
    for command in ["check", "fmt", "lower -o out"] {
        folder.assert_refuses(&format!("{command} g.graph"), "limit of 8 MiB");
    }
}

#[test]
fn a_header_is_not_believed() {
    let folder = Folder::with_graph(COPY);
    for (file, cause) in [
        (npy("(1000000000000,)"), "limit of 4 GiB"),
        (
            npy("(4294967296, 4294967296, 4294967296)"),
            "limit of 4 GiB",
        ),
        (npy("(0, 4294967296, 4294967296)"), "limit of 4 GiB"),
        (npy("(1000000000,)"), "ends after 0 of the 4000000000 bytes"),
        (npy("(-1,)"), "its header is malformed"),
        (npy(&format!("({})", "1, ".repeat(17))), "limit of 16"),
        (npy(&"(".repeat(5000)), "records, not numbers"),
        (
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(),
            "limit of 10000",
        ),
    ] {
        folder.assert_refuses_data("in.npy", &file, cause);
        folder.assert_refuses_data("in.npz", &npz(&file), cause);
    }
    for (file, cause) in [
        (safetensors(1 << 40), "limit of 4 GiB"),
        (safetensors(1 << 29), "ends after 0 of the 2147483648 bytes"),
        (vec![0xff; 8], "limit of 100 MB"),
    ] {
        folder.assert_refuses_data("in.safetensors", &file, cause);
    }
}

#[test]
fn an_entry_is_not_inflated_past_its_shape() {
    let bomb = npz(&[npy("(2,)"), vec![0; 4 << 20]].concat());
    assert!(bomb.len() < 1 << 16);
    Folder::with_graph(COPY).assert_refuses_data("in.npz", &bomb, "more than its shape");
}

#[test]
fn a_huge_tensor_is_refused_before_it_is_made() {
    let folder = Folder::with_graph("output y = exp(iota([1000000, 1000000], 0))");
    for (command, limit) in [
        ("run g.graph -o out.npz --device reference", "2^27"),
        ("run g.graph -o out.npz --device sim --target ptx", "2^31"),
        ("lower g.graph -o out --target wgsl", "2^31"),
    ] {
        folder.assert_refuses(command, &format!("limit of {limit} elements"));
    }
}

#[test]
fn every_pass_walks_a_long_chain_on_a_small_stack() {
    let source = format!(
        "input x: f32[n] in [0, 1]\noutput y = x{}",
        " + x".repeat(2000)
    );
    let lower = move || {
        let (graph, target) = (
            actlow::text::parse(&source).unwrap(),
            actlow::Target::metal(),
        );
        let lowered = actlow::lower(&graph, &target).unwrap().report;
        [
            actlow::check(&graph, &target).unwrap().verdict,
            lowered.verdict,
        ]
    };
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    let verdicts = thread.spawn(lower).unwrap().join().unwrap();
    assert_eq!(verdicts, [actlow::Verdict::Proved; 2]);
}

#[test]
fn an_axis_that_is_too_short_at_launch_is_treated_alike_on_each_device() {
    let top = Folder::with_graph("input x: f32[n]\noutput v, i = topk(x, 5)");
    top.save(&[3], &[1.0; 3]);
    let resized = Folder::with_graph(
        "input x: f32[1, 1, n] in [0, 1]\nlinear = interpolate(x, 3, mode='linear')
         output y = linear + interpolate(x, 3, mode='linear', align_corners=true)",
    );
    resized.save(&[1, 1, 0], &[]);
    for device in ["reference", "sim"] {
        let line = format!("run g.graph --inputs in.npz -o out.npz --target ptx --device {device}");
        top.assert_refuses(&line, "k = 5 elements from an axis of size 3");
        resized.actlow(&line, 0);
        assert_eq!(resized.load("y"), (vec![1, 1, 3], vec![0.0_f32; 3]));
    }
}
