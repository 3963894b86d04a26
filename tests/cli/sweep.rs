//! `actlow sweep`

use crate::Folder;

const TANH: &str = "input x: f16[n] in [40, 50]\noutput y = tanh(x)\n";

#[test]
fn a_sweep_shows_the_failures_that_lowering_cures() {
    let folder = Folder::with_graph(TANH);
    let line = "sweep g.graph --exhaustive --as-written --target metal,ptx";
    insta::assert_snapshot!(folder.actlow(line, 0).transcript());

    // f16 steps by 1/32 here, and e^2x passes 2^126 at 43.668 and 2^128 at 44.361.
    let written = folder.actlow(&format!("{line} --json"), 0).json();
    assert_eq!(written["nonfinite"], 181);
    assert_eq!(written["at"]["x"], 43.6875);
    assert_eq!(written["first_nonfinite"]["got"], "NaN");
    assert_eq!(written["targets"][1]["meets_bar"], true);

    for device in ["sim", "wgpu"] {
        let line = format!("sweep g.graph --device {device} --plot out.svg --json");
        let lowered = folder.actlow(&line, 0).json();
        assert_eq!(lowered["nonfinite"], 0);
        assert!(lowered["max_ulp"].as_f64().unwrap() <= 1.0, "{lowered}");
        assert!(folder.read("out.svg").contains("as written: at most"));
    }
}

#[test]
fn a_sweep_that_cannot_be_made_writes_nothing() {
    let folder = Folder::with_example("softmax.graph");
    for (options, cause) in [
        ("--exhaustive", "only an elementwise graph"),
        ("--device reference", "what a sweep measures against"),
        ("--samples 0", "--samples"),
    ] {
        let ended = folder.actlow(&format!("sweep softmax.graph --plot out.svg {options}"), 2);
        assert!(ended.stderr.contains(cause), "{}", ended.stderr);
        assert_eq!(folder.listing("."), ["softmax.graph"]);
    }
}
