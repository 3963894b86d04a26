import os
import subprocess
import sys
from pathlib import Path

import actlow
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test starts in an empty folder, and its child processes find the same package."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(actlow.__file__).parents[1]), os.pathsep)
    return tmp_path


@pytest.fixture
def gelu_file():
    return ROOT / "examples/gelu_new.graph"


@pytest.fixture
def gelu():
    return (
        "input x: f32[n]\n"
        "u = sqrt(2 / pi) * (x + 0.044715 * x ** 3)\n"
        "output y = 0.5 * x * (1 + tanh(u))\n"
    )


@pytest.fixture
def model():
    """What `onnx.parser` makes of `tanh (float[n] x) => (float[n] y) { ["act"] y = Tanh(x) }`."""
    return ROOT / "python/tests/tanh.onnx"


@pytest.fixture
def command():
    def run(*words):
        words = [sys.executable, "-m", "actlow", *words]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    return run
