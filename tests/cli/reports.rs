//! What each command says and writes when it is called rightly.

use crate::Folder;
use actlow::Manifest;

const TOO_LARGE: &str = "input x: f32[n]\noutput y = exp(x)\n";

#[test]
fn check_shows_where_gelu_fails() {
    let folder = Folder::with_example("gelu_new.graph");
    insta::assert_snapshot!(folder.actlow("check gelu_new.graph", 1).transcript());

    let report = folder
        .actlow("check gelu_new.graph --target metal --json", 1)
        .json();
    let finding = &report["findings"][0];
    assert_eq!(
        [&report["verdict"], &finding["op"], &finding["target"]],
        ["refuted", "tanh", "metal"]
    );
    assert_eq!(
        [&finding["place"]["line"], &finding["place"]["column"]],
        [4, 27]
    );
    assert!(finding["witness"].is_object() && finding["remedy"].is_string());
    // The divisor passes 2^126 at x = 10.001.
    let highest = report["safe_ranges"][0]["hi"].as_f64().unwrap();
    assert!((9.9..10.001).contains(&highest), "{highest}");
}

#[test]
fn promises_on_the_command_line_replace_the_files() {
    let folder = Folder::with_graph("input x: f16[n] in [0, 1000]\noutput y = sum(x)\n");
    folder.actlow("check g.graph --dim n=1..100", 1);
    folder.actlow("check g.graph --range x=-1..1", 1);
    let report = folder.actlow(
        "check g.graph --range x=-1..1 --dim n=1..100 --target ptx --target wgsl",
        0,
    );
    assert_eq!(
        report.stdout,
        "wgsl:  proved as written\nptx:   proved as written\n"
    );
}

#[test]
fn lower_writes_what_its_manifests_name() {
    let folder = Folder::with_example("gelu_new.graph");
    let report = folder
        .actlow(
            "lower gelu_new.graph -o a/b --arch sm_90 --require-proof --json",
            0,
        )
        .json();
    assert_eq!(report["verdict"], "proved");
    assert!(report["rewrites"][0]["rule"].is_string());
    assert_eq!(
        folder.listing("a/b"),
        ["manifest.json", "metal", "metal-safe", "ptx", "wgsl"]
    );

    let index: serde_json::Value = serde_json::from_str(&folder.read("a/b/manifest.json")).unwrap();
    for (target, path) in index["targets"].as_object().unwrap() {
        let manifest: Manifest =
            serde_json::from_str(&folder.read(&format!("a/b/{}", path.as_str().unwrap()))).unwrap();
        assert_eq!(manifest.target, *target);
        for entry in manifest.kernels {
            let text = folder.read(&format!("a/b/{target}/{}", entry.file));
            assert!(text.contains(&entry.name));
            assert_eq!(text.contains(".target sm_90"), target == "ptx");
        }
    }

    folder.write("a/manifest.json", "old");
    folder.actlow("lower gelu_new.graph -o a --target wgsl", 0);
    assert_eq!(
        folder.read("a/manifest.json"),
        folder.read("a/b/wgsl/manifest.json")
    );
}

#[test]
fn lower_warns_short_of_a_proof_unless_one_is_required() {
    let folder = Folder::with_graph(TOO_LARGE);
    let refused = folder.actlow("lower g.graph -o out --target ptx --require-proof", 1);
    assert_eq!(folder.listing("."), ["g.graph"]);
    let warned = folder.actlow("lower g.graph -o out --target ptx", 0);
    assert!(folder.path("out/manifest.json").exists());
    insta::assert_snapshot!(refused.transcript() + &warned.transcript());
}

#[test]
fn run_gives_the_fault_as_written_and_the_value_once_lowered() {
    let folder = Folder::with_graph(
        "input x: f32[n] in [-20, 20]\noutput y = gelu(x, approximate=\"tanh\")\n",
    );
    folder.save(&[3], &[1.0, 10.5, 62.0]);
    let run = |options: &str| {
        let ended = folder.actlow(
            &format!("run g.graph --inputs in.npz -o out.npz {options}"),
            0,
        );
        (ended, folder.load::<f32>("y").1)
    };
    let (ended, y) = run("--target metal --as-written");
    assert!(y[1].is_nan() && y[2].is_nan());
    insta::assert_snapshot!(ended.transcript());

    for options in [
        "",
        "--habits 7 --target wgsl",
        "--device reference --target all",
        "--device wgpu",
    ] {
        let (_, y) = run(&format!("{options} --range x=-99..99"));
        let close = y
            .iter()
            .zip([0.841192, 10.5, 62.0])
            .all(|(got, want)| (got / want - 1.0).abs() < 1e-5);
        assert!(close, "{options}: {y:?}");
    }
    let wrong = folder.actlow(
        "run g.graph --inputs in.npz -o out.npz --device wgpu --target ptx",
        2,
    );
    assert!(wrong.stderr.contains("runs wgsl, not ptx"));
}

#[test]
fn explain_accounts_for_every_byte() {
    let folder = Folder::with_example("softmax.graph");
    let line = "explain softmax.graph --target ptx --dim rows=8 --dim n=1024";
    insta::assert_snapshot!(folder.actlow(line, 0).transcript());
    let target = &folder.actlow(&format!("{line} --json"), 0).json()["targets"][0];
    assert_eq!(
        [
            &target["least_bytes"],
            &target["launches"][0]["bytes_moved"]
        ],
        [2 * 8 * 1024 * 4; 2]
    );
    actlow::text::parse(target["after"]["form"].as_str().unwrap()).unwrap();
}

#[test]
fn bench_times_a_copy_of_as_many_bytes() {
    let folder = Folder::with_graph("input x: f32[n]\ninput w: f32[n]\noutput y = x * w\n");
    folder.save(&[1 << 18], &vec![1.0; 1 << 18]);
    let report = folder
        .actlow("bench g.graph --device wgpu --inputs in.npz --json", 0)
        .json();
    assert_eq!(
        [&report["bytes_moved"], &report["copy"]["bytes_moved"]],
        [3 << 20; 2]
    );
    assert!(
        report["median_us"].as_f64() > Some(0.0)
            && report["copy"]["median_us"].as_f64() > Some(0.0)
    );
}

#[test]
fn targets_lists_every_model_and_device() {
    let report = Folder::new().actlow("targets --json", 0).json();
    let names = |key: &str| {
        Vec::from_iter(
            report[key]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item["name"].clone()),
        )
    };
    assert_eq!(
        names("targets"),
        [
            "metal",
            "metal-safe",
            "wgsl",
            "ptx",
            "metal-precise",
            "metal-precise-tanh"
        ]
    );
    assert_eq!(names("devices"), ["reference", "sim", "wgpu", "cuda"]);
}
