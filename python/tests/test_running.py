"""`run`, and arrays as people have them."""

import actlow
import ml_dtypes
import mpmath
import numpy as np
import pytest

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def copied(data, dtype):
    shape = list(np.shape(data))
    return actlow.run(f"input x: {dtype}{shape}\noutput y = x", {"x": data})


@pytest.mark.parametrize("device", ["reference", "sim", "wgpu"])
def test_gelu_is_right(gelu, device):
    def exact(x):
        u = mpmath.sqrt(2 / mpmath.pi) * (x + mpmath.mpf("0.044715") * x**3)
        return float(x * (1 + mpmath.tanh(u)) / 2)

    x = np.float32([-3, -0.5, 0, 1e-3, 2, 10.5, 3e38])
    y = actlow.run(gelu, {"x": x}, device=device)["y"]
    assert y.dtype == np.float32
    np.testing.assert_allclose(y, [exact(mpmath.mpf(float(it))) for it in x], rtol=2e-6)


def test_outputs_are_a_mapping_of_ordinary_arrays():
    graph = "input x: f32[2, 3, 4]\noutput top = argmax(x, axis=1)\noutput all = sum(x)"
    outputs = actlow.run(graph, {"x": GRID, "spare": GRID})
    assert list(outputs) == ["top", "all"]
    top, total = outputs.values()
    np.testing.assert_array_equal(top, GRID.argmax(axis=1), strict=True)
    np.testing.assert_array_equal(total, GRID.sum(), strict=True)
    assert top.flags.writeable
    assert str(outputs) == "top:  i64[2, 4]\nall:  f32[]"


@pytest.mark.parametrize(
    "data",
    [
        np.asfortranarray(GRID),
        GRID.transpose(1, 2, 0),
        GRID[::-1, 1:, ::-2],
        np.broadcast_to(GRID[0, 0], (3, 4)),
        GRID.astype(">f4").T,
        np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1),
        GRID[:0],
        GRID.astype(np.float64),
        GRID.astype(np.uint8),
        GRID.astype(ml_dtypes.bfloat16).T,
        GRID.tolist(),
        np.float32(2.5),
        7,
    ],
)
def test_any_layout_will_do(data):
    expected = np.asarray(data, np.float32)
    np.testing.assert_array_equal(copied(data, "f32")["y"], expected, strict=True)


@pytest.mark.parametrize(
    ("dtype", "data"),
    [
        ("f16", np.float16([0.1, -65504])),
        ("i32", np.int32([-(2**31), 5])),
        ("i64", np.int64([2**53 + 1, -1])),
        ("bool", np.array([True, False])),
    ],
)
def test_each_type_comes_back_as_it_went(dtype, data):
    np.testing.assert_array_equal(copied(data, dtype)["y"], data, strict=True)


def test_bf16_travels_as_f32():
    # It keeps eight bits.
    y = copied(np.float32([1 + 2**-7, 1 + 2**-9]), "bf16")["y"]
    np.testing.assert_array_equal(y, np.float32([1 + 2**-7, 1]), strict=True)


def test_a_conversion_is_a_note():
    notes = [it.message for it in copied([0.1, 0.5], "f32").diagnostics]
    assert any("rounds 1 of 2" in note for note in notes)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"x": [1e300]}, "does not fit"),
        ({"x": [1j]}, "`x`"),
        ({"x": ["one"]}, "`x`"),
        ({"x": GRID}, r"\[2, 3, 4\]"),
        ({"z": [1.0]}, "(?s)no array `x`.*it holds `z`$"),
        (None, "no array `x`"),
    ],
)
def test_wrong_data_is_refused(gelu, inputs, cause):
    with pytest.raises(actlow.Error, match=cause):
        actlow.run(gelu, inputs)


@pytest.mark.parametrize("inputs", [GRID, {"x": None}])
def test_what_is_not_data_is_a_type_error(gelu, inputs):
    with pytest.raises(TypeError, match="arrays|numbers"):
        actlow.run(gelu, inputs)


def test_a_bad_index_is_an_error():
    graph = "input ids: i64[n]\ninput w: f32[3, 4]\noutput y = embedding(ids, w)"
    with pytest.raises(actlow.Error, match="41"):
        actlow.run(graph, {"ids": [0, 41], "w": GRID[0]})


def test_data_outside_a_promise_runs_with_a_warning(gelu):
    with pytest.warns(actlow.Warning, match="outside its promise"):
        outputs = actlow.run(
            gelu, {"x": [20.0]}, ranges={"x": (0, 1)}, device="reference"
        )
    assert outputs["y"] == [20]


def test_the_target_and_its_habits_are_simulated():
    graph, x = "input x: f32[n]\noutput y = tanh(x)", np.linspace(50, 60, 9)
    with pytest.warns(actlow.Warning):
        assert np.isnan(actlow.run(graph, {"x": x}, as_written=True)["y"]).all()
    assert (actlow.run(graph, {"x": x}, as_written=True, target="ptx")["y"] == 1).all()
    usual, erring = (
        actlow.run(graph, {"x": x / 40}, habits=it)["y"] for it in [None, 0]
    )
    assert (usual != erring).any()
    np.testing.assert_allclose(erring, np.tanh(x / 40), rtol=1e-5)
