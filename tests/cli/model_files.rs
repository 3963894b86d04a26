//! Model files that are damaged, too large or oddly named, and the data for them.

use crate::Folder;
use crate::models::writer;
use crate::names::UNRULY;

/// Every command refuses `m.onnx`.
#[track_caller]
fn assert_all_refuse(folder: &Folder, cause: &str) {
    for command in [
        "check",
        "stabilize -o o.onnx",
        "lower -o out",
        "run -o o.npz",
    ] {
        folder.assert_refuses(&format!("{command} m.onnx"), cause);
    }
}

#[test]
fn a_damaged_model_is_refused_by_every_command() {
    for (text, cause) in [
        ("y = Neg a\na = Neg y", "has a cycle"),
        (
            "weight y f32 [2] 1 2 3",
            "holds 12 bytes, but its shape [2] needs 8",
        ),
        ("weight y f32 [1000000,1000000]", "holds 0 bytes"),
        ("weight y f32 [2] @w.bin+0", "`w.bin` cannot be read"),
        ("weight y f32 [2] @../w.bin+0", "outside the model's folder"),
        ("weight y f32 [2] @/w.bin+0", "outside the model's folder"),
        ("weight y f32 [2] @.+0", "is not a file"),
    ] {
        assert_all_refuse(&Folder::with_model(&format!("{text}\noutput y")), cause);
    }
    let (folder, whole) = (
        Folder::new(),
        writer::model("weight y f32 [64] 1\noutput y"),
    );
    for length in [0, 1, whole.len() / 2] {
        folder.write("m.onnx", &whole[..length]);
        assert_all_refuse(&folder, "it is truncated");
    }
    folder.write_sparse("m.onnx", 3 << 30);
    assert_all_refuse(&folder, "limit of 2 GiB");
}

#[test]
fn external_data_is_not_followed_out_of_the_folder_or_past_its_limit() {
    let folder = Folder::with_model("weight y f32 [2] @w.bin+0\noutput y");
    folder.write_sparse("w.bin", 65 << 30);
    assert_all_refuse(&folder, "limit of 64 GiB");
    #[cfg(unix)]
    {
        let elsewhere = Folder::new();
        elsewhere.write("w.bin", [0; 8]);
        std::fs::remove_file(folder.path("w.bin")).unwrap();
        std::os::unix::fs::symlink(elsewhere.path("w.bin"), folder.path("w.bin")).unwrap();
        assert_all_refuse(&folder, "leads outside the model's folder");
    }
}

#[test]
fn the_names_in_a_model_are_only_text() {
    // The writer splits its text at spaces, so the name takes the place of one as long.
    let name = format!("../../<script>*/\"'{UNRULY}");
    let stand_in = "N".repeat(name.len());
    let text = format!(
        "input x f16 [{stand_in}]\n{stand_in}e = Exp x\n{stand_in} = ReduceLogSum {stand_in}e
         {stand_in}u = local.{stand_in} x\noutput {stand_in}"
    );
    let (folder, is_known) = (Folder::new(), |line: &&str| !line.contains("local."));
    let known = Vec::from_iter(text.lines().filter(is_known)).join("\n");
    for (file, text) in [("m.onnx", known), ("unknown.onnx", text)] {
        let mut bytes = writer::model(&text);
        while let Some(at) = bytes
            .windows(name.len())
            .position(|it| it == stand_in.as_bytes())
        {
            bytes[at..][..name.len()].copy_from_slice(name.as_bytes());
        }
        folder.write(file, bytes);
    }
    folder.save(&[2], &[20.0, 0.0]);
    assert!(
        folder
            .shown("check --target metal", "m.onnx", 1)
            .contains("<script>*/")
    );
    folder.shown("check --target metal", "unknown.onnx", 1);
    folder.shown("stabilize --target metal -o mended.onnx", "m.onnx", 0);
    folder.shown(
        "run --target metal --as-written --inputs in.npz -o out.npz",
        "m.onnx",
        0,
    );
    folder.shown("run --device wgpu --inputs in.npz -o out.npz", "m.onnx", 0);
    assert_eq!(folder.load::<npyz::half::f16>(&name).1[0].to_f32(), 20.0);

    folder.shown("lower --target wgsl -o a/b/out", "m.onnx", 0);
    assert_eq!(
        [folder.listing("a"), folder.listing("a/b")],
        [["b"], ["out"]]
    );
    let manifest: serde_json::Value = folder.read("a/b/out/manifest.json").parse().unwrap();
    let region = &manifest["regions"][0];
    assert_eq!(region["name"], "reducelogsum_0");
    assert_eq!(region["uses"][0]["nodes"][1], format!("/{name}"));
}

#[test]
fn narrow_integers_are_held_to_their_own_type_in_every_container() {
    let folder = Folder::with_model("input x u8 [n]\ny = Identity x\noutput y\noutput y");
    let run = |inputs: &str, output: &str, status| {
        let line = format!("run m.onnx --device reference --inputs {inputs} -o {output}");
        folder.actlow(&line, status).stderr
    };
    folder.save(&[2], &[255.0, 1.0]);
    assert!(run("in.npz", "x.npy", 0).contains("declared u8, but its data is f32"));
    assert_eq!(run("x.npy", "out.npz", 0), "");
    assert_eq!(folder.load("y"), (vec![2], vec![255_u8, 1]));
    run("x.npy", "out.safetensors", 0);
    assert!(
        std::fs::read(folder.path("out.safetensors"))
            .unwrap()
            .ends_with(&[255, 1])
    );
    folder.save(&[1], &[256.0]);
    assert!(run("in.npz", "x.npy", 2).contains("holds 256, which does not fit"));
}
