"""`check`, `lower` and `stabilize`."""

import json
import math
import pickle
from pathlib import Path

import actlow
import numpy as np
import pytest

EXP = "input x: f32[n]\noutput y = exp(x)"


def files_in(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_finding_has_a_place_and_a_witness_that_runs(gelu):
    report = actlow.check(gelu, target="metal")
    assert report.verdicts == {"metal": "refuted"}
    finding = report.findings[0]
    assert (finding.target, finding.op, finding.kind) == ("metal", "tanh", "overflow")
    place = finding.place
    line = gelu.splitlines()[place.line - 1]
    assert line[place.column - 1 : place.end_column - 1] == "tanh(u)"
    assert str(finding) in str(report)
    assert math.isnan(finding.witness.got)
    with pytest.warns(actlow.Warning, match="on metal"):
        outputs = actlow.run(gelu, finding.witness.inputs(), as_written=True)
    assert np.isnan(outputs["y"]).any()


def test_a_witness_fills_each_inputs_shape_and_type():
    graph = "input x: f16[3, 5]\ninput b: bf16[]\noutput y = exp(x) / (1 + exp(x))\noutput z = b"
    inputs = actlow.check(graph, target="ptx").findings[0].witness.inputs()
    described = {name: (array.dtype, array.shape) for name, array in inputs.items()}
    assert described == {"x": (np.float16, (3, 5)), "b": (np.float32, ())}
    assert inputs["x"].max() > np.log(65504)


def test_safe_ranges_are_promises_that_give_a_proof(gelu):
    report = actlow.check(gelu, target=["metal", "wgsl"])
    promises = {"ranges": report.safe_ranges, "dims": report.safe_dims}
    again = actlow.check(gelu, target=["metal", "wgsl"], **promises)
    assert again.verdicts == {"metal": "proved", "wgsl": "proved"}


def test_safe_dims_go_with_them():
    graph = "input x: f16[n] in [1, 2]\noutput y = sum(x)"
    dims = actlow.check(graph, target="ptx").safe_dims
    assert 2 * dims["n"][1] <= np.finfo(np.float16).max.item()
    assert actlow.check(graph, target="ptx", dims=dims).verdict == "proved"


def test_a_target_may_be_a_file(gelu):
    Path("mine.toml").write_text('name = "mine"\nextends = "metal"\n')
    report = actlow.check(
        gelu, target=[Path("mine.toml"), "ptx"], ranges={"x": (0, 20)}
    )
    assert report.verdicts == {"ptx": "proved", "mine": "refuted"}


@pytest.mark.parametrize(
    ("bounds", "verdict"),
    [
        ((-1, 88), "proved"),
        ((-1, 89), "refuted"),
        ((-math.inf, 1e-9), "proved"),
        (np.array([-1, 88], np.float32), "proved"),
    ],
)
def test_ranges(bounds, verdict):
    assert actlow.check(EXP, target="ptx", ranges={"x": bounds}).verdict == verdict


@pytest.mark.parametrize(
    ("size", "verdict"),
    [(8, "proved"), ((1, np.int64(8)), "proved"), ((1, 64), "refuted")],
)
def test_dims(size, verdict):
    graph = "input x: f32[n] in [0, 1e37]\noutput y = sum(x)"
    assert actlow.check(graph, target="ptx", dims={"n": size}).verdict == verdict


def test_real_data_is_tried(model):
    report = actlow.check(model, target="metal", inputs={"x": np.float32([1, 77])})
    assert report.findings[0].witness.json["operands"] == [77]


@pytest.mark.parametrize("spelled", [Path, str])
def test_the_report_is_the_commands(spelled, gelu_file, command):
    report = actlow.check(spelled(gelu_file), target="metal")
    words = ["check", gelu_file, "--target", "metal"]
    assert f"{report}\n" == command(*words).stdout
    assert report.json == json.loads(command(*words, "--json").stdout)


def test_lower_gives_the_commands_files_and_writes_only_when_asked(gelu_file, command):
    lowered = actlow.lower(gelu_file, target=["metal", "ptx"])
    assert lowered.verdicts == {"metal": "proved", "ptx": "proved"}
    assert not list(Path().iterdir())
    done = command("lower", gelu_file, "--target", "metal,ptx", "-o", "theirs")
    written = actlow.lower(gelu_file, "ours", target=["metal", "ptx"])
    assert lowered.files == written.files == files_in("ours") == files_in("theirs")
    assert f"{written}\n" == done.stdout.replace("theirs", "ours")


def test_lowers_options_reach_the_kernels(gelu):
    def first(**options):
        return next(iter(actlow.lower(gelu, **options).files.values()))

    assert ".target sm_90" in first(target="ptx", arch="sm_90")
    assert "@group(2) @binding(5)" in first(
        target="wgsl", bind_group=2, first_binding=5
    )
    function = first(target="metal", emit="function", name="my_gelu")
    assert "my_gelu_fn(" in function
    assert "kernel void" not in function
    assert first(target="wgsl", in_place={"y": "x"}) != first(target="wgsl")


def test_short_of_a_proof_lower_warns_or_refuses():
    with pytest.warns(actlow.Warning, match="does not fit") as caught:
        assert actlow.lower(EXP, target="ptx").verdict == "refuted"
    assert caught[0].filename == __file__
    assert caught[0].message.diagnostic.place.line == 2
    with pytest.raises(actlow.Error, match="does not fit"):
        actlow.lower(EXP, "kernels", target="ptx", require_proof=True)
    assert not list(Path().iterdir())


def test_stabilize_mends_text_and_keeps_the_rest():
    graph = "# Mine.\ninput x: f32[n]\noutput y = tanh(x)\n"
    mended = actlow.stabilize(graph, target="metal")
    assert mended.replaced == ["y"]
    assert mended.text.startswith("# Mine.\ninput x: f32[n]\n")
    assert actlow.check(mended.text, target="metal").verdict == "proved"
    assert not list(Path().iterdir())


def test_a_model_is_checked_mended_run_and_lowered(model):
    assert actlow.check(str(model), target="metal").verdict == "refuted"
    mended = actlow.stabilize(model, "mended.onnx", target="metal")
    assert (mended.verdict, mended.replaced) == ("proved", ["act"])
    assert Path("mended.onnx").read_bytes() == mended.data
    assert actlow.stabilize(model, target="metal").data == mended.data
    x = np.float32([-77, 0.5, 77])
    y = actlow.run("mended.onnx", {"x": x}, as_written=True)["y"]
    np.testing.assert_allclose(y, np.tanh(x), rtol=1e-6)
    assert json.loads(actlow.lower(model, target="metal").files["manifest.json"])[
        "regions"
    ]


def test_an_error_carries_its_diagnostic_and_prints_nothing(capfd):
    with pytest.raises(actlow.Error) as caught:
        actlow.check("input x: f32[n]\noutput y = tanhh(x)")
    diagnostic = caught.value.diagnostic
    assert diagnostic.level == "error"
    assert "`tanhh`" in diagnostic.message
    assert (diagnostic.place.line, diagnostic.place.column) == (2, 12)
    assert "2 | output y = tanhh(x)" in diagnostic.rendered
    assert f"error: {caught.value}" == diagnostic.rendered
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("graph", "options", "cause"),
    [
        ("missing.graph", {}, "cannot read `missing.graph`"),
        (Path("--missing"), {}, "cannot read `--missing`"),
        ("missing.onnx", {}, "cannot read `missing.onnx`"),
        (EXP, {"target": "cuda"}, "metal-safe"),
        (EXP, {"target": []}, "target"),
        (EXP, {"ranges": {"z": (0, 1)}}, "`z`"),
        (EXP, {"ranges": {"x": (0, 1, 2)}}, "no bound"),
        (EXP, {"dims": {"n": -1}}, "no bound"),
    ],
)
def test_a_wrong_call_names_its_cause(graph, options, cause, capfd):
    with pytest.raises(actlow.Error, match=cause):
        actlow.check(graph, **options)
    assert capfd.readouterr() == ("", "")


def test_results_and_errors_can_cross_processes():
    report = actlow.check(EXP, target="ptx")
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    with pytest.raises(actlow.Error) as caught:
        actlow.check("output y = x")
    assert (
        pickle.loads(pickle.dumps(caught.value)).diagnostic == caught.value.diagnostic
    )
