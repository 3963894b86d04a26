"""Does the main job with the installed package, and with each command that is given.

`check` refutes GELU on Metal, `lower` proves it and writes kernels, and `run` gives its values.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import actlow
import numpy as np

GELU = """input x: f32[n]
output y = 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))
"""
X = np.array([-3, -0.5, 0, 2, 10.5, 1e30])
Y = 0.5 * X * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3)))


def with_package(kernels: Path) -> tuple[str, str, Any]:
    return (
        actlow.check(GELU, target="metal").verdict,
        actlow.lower(GELU, kernels, target="metal").verdict,
        actlow.run(GELU, {"x": X}, target="metal")["y"],
    )


def with_command(command: Path, kernels: Path) -> tuple[str, str, Any]:
    folder = kernels.parent

    def report(status: int, *words: str) -> Any:
        call = [str(command), *words, "gelu.graph", "--target", "metal", "--json"]
        done = subprocess.run(call, cwd=folder, capture_output=True, check=False)
        assert done.returncode == status, done
        return json.loads(done.stdout)

    (folder / "gelu.graph").write_text(GELU)
    np.savez(folder / "in.npz", x=X)
    report(0, "run", "--inputs", "in.npz", "-o", "out.npz")
    with np.load(folder / "out.npz") as outputs:
        return (
            report(1, "check")["verdict"],
            report(0, "lower", "-o", kernels.name)["verdict"],
            outputs["y"],
        )


def main() -> None:
    for name in ["py.typed", "_native.pyi"]:
        assert Path(actlow.__file__).with_name(name).is_file(), name
    for command in [None, *map(Path, sys.argv[1:])]:
        with tempfile.TemporaryDirectory() as folder:
            kernels = Path(folder, "kernels")
            if command:
                checked, lowered, y = with_command(command.absolute(), kernels)
            else:
                checked, lowered, y = with_package(kernels)
            assert (checked, lowered) == ("refuted", "proved")
            first = json.loads((kernels / "manifest.json").read_text())["kernels"][0]
            assert "kernel void" in (kernels / first["file"]).read_text()
            np.testing.assert_allclose(y, Y, rtol=2e-6)
        print("ok:", command or "import actlow")


if __name__ == "__main__":
    main()
