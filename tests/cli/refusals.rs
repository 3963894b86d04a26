//! A wrong call names its cause, exits with 2, and leaves the folder as it was.

use crate::Folder;
use std::fs;

const GRAPH: &str = "input x: f32[n] in [-1, 1]\noutput y = exp(x)\n";

#[test]
fn every_command_places_a_mistake_in_the_file() {
    let folder =
        Folder::with_graph("# σ is the logistic function\ninput x: f32[n]\noutput σ = sigmod(x)\n");
    folder.save(&[1], &[0.0]);
    let expected = "error: unknown op `sigmod`\n --> g.graph:3:12\n  |\n3 | output σ = sigmod(x)\n  \
                    |            ^^^^^^\n  |\n  = help: did you mean `sigmoid`?\n\n";
    let commands = [
        "check",
        "lower -o out",
        "run --inputs in.npz -o out",
        "stabilize -o out",
        "explain",
        "bench --device wgpu",
        "fmt -o out",
    ];
    for command in commands {
        let ended = folder.actlow(&format!("{command} g.graph"), 2);
        assert_eq!(
            (&*ended.stdout, &*ended.stderr),
            ("", expected),
            "{command}"
        );
        let error = &folder
            .actlow(&format!("{command} g.graph --json"), 2)
            .json()["error"];
        assert_eq!(error["message"], "unknown op `sigmod`");
        assert_eq!(
            [&error["place"]["line"], &error["place"]["column"]],
            [3, 12]
        );
        assert_eq!(folder.listing("."), ["g.graph", "in.npz"]);
    }
}

#[test]
fn wrong_calls_are_explained() {
    let folder = Folder::with_graph(GRAPH);
    folder.save(&[1], &[0.0]);
    folder.write("utf16.graph", b"\xff\xfei\0n\0");
    folder.write("empty.graph", "");
    let mut report = String::new();
    for line in [
        "check absent.graph",
        "check utf16.graph",
        "check empty.graph",
        "check g.graph --target metl",
        "check g.graph --arch ampere",
        "check g.graph --range x",
        "check g.graph --range x=0..one",
        "check g.graph --range x=1...2",
        "check g.graph --range x=2..1",
        "check g.graph --range z=0..1",
        "check g.graph --dim n=1..9999999999",
        "check g.graph --dim rows=8",
        "lower g.graph -o g.graph",
        "lower g.graph -o out --in-place y=z",
        "run g.graph -o out",
        "run g.graph --inputs absent.npz -o out",
        "run g.graph --inputs in.npz --target ptx -o absent/out.npz",
        "run g.graph --inputs in.npz -o out --target metal --target ptx",
        "run g.graph --inputs in.npz -o out --device reference --habits 1",
        "bench g.graph --device sim",
        "check .",
        "check tanh(x)",
        "check g.graph --target absent.toml",
        "stabilize g.graph -o out.onnx",
        "sweep g.graph --plot out.png",
    ] {
        report += &format!("$ actlow {line}\n{}", folder.actlow(line, 2).stderr);
        assert!(folder.actlow(&format!("{line} --json"), 2).json()["error"]["message"].is_string());
        assert_eq!(
            folder.listing("."),
            ["empty.graph", "g.graph", "in.npz", "utf16.graph"]
        );
    }
    insta::assert_snapshot!(report);
}

#[test]
fn a_folder_is_written_whole_or_not_at_all() {
    let folder = Folder::with_graph(GRAPH);
    fs::create_dir_all(folder.path("out/manifest.json")).unwrap();
    folder.actlow("lower g.graph -o out", 2);
    assert_eq!(folder.listing("out"), ["manifest.json"]);
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::with_graph(GRAPH);
    folder.write("real", "old");
    fs::set_permissions(folder.path("real"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", folder.path("link")).unwrap();
    folder.actlow("fmt g.graph -o link", 0);
    assert!(folder.path("link").is_symlink());
    assert_eq!(folder.read("real"), GRAPH);
    assert_eq!(
        fs::metadata(folder.path("real"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with_graph(GRAPH);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = folder
        .command("fmt g.graph")
        .stdout(writer)
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn a_class_out_of_range_is_a_finding() {
    let folder = Folder::with_graph(
        "input x: i64[n]\noutput y = cross_entropy(broadcast_to(0, [n, 100]), x)\n",
    );
    for device in ["reference", "sim"] {
        let line = format!("run g.graph --inputs in.npz -o out.npz --device {device}");
        folder.save(&[3], &[99.0, -100.0, 100.0]);
        assert!(
            folder
                .actlow(&line, 1)
                .stderr
                .contains("error: x[2] = 100 is outside 0..100")
        );
        assert!(!folder.path("out.npz").exists());

        folder.save(&[3], &[99.0, -100.0, 0.0]);
        folder.actlow(&line, 0);
        assert!((folder.load::<f32>("y").1[0] - 100_f32.ln()).abs() < 1e-5);
        fs::remove_file(folder.path("out.npz")).unwrap();
    }
}
