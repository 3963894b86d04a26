"""The four functions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ._call import MEMORY, TEXT, PathLike, bounds, call, path_of, targets
from ._results import Lowered, Outputs, Report, Stabilized

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Targets = PathLike | Iterable[PathLike]
Ranges = Mapping[str, tuple[float, float]]
Dims = Mapping[str, int | tuple[int, int]]


def check(
    graph: PathLike,
    *,
    target: Targets | None = None,
    arch: str | None = None,
    ranges: Ranges | None = None,
    dims: Dims | None = None,
    inputs: Mapping[str, ArrayLike] | None = None,
) -> Report:
    """Judges a graph as written: proves it, or finds an input that fails.

    Args:
        graph: The text of a graph, or the path of a `.graph` or `.onnx` file.
        target: "metal", "metal-safe", "wgsl", "ptx" or a target file, or several. All four by default.
        arch: The architecture of "ptx", such as "sm_90".
        ranges: Promises on the inputs, such as `{"x": (-10, 10)}`.
        dims: Promises on named dimensions, such as `{"rows": (1, 4096), "n": 768}`.
        inputs: Real data to try as well, with an array for each input.

    Raises:
        Error: The graph, the data or an option is wrong. A finding is no error.
    """
    reply = call(
        "check",
        graph,
        inputs,
        target=targets(target),
        arch=arch,
        range=bounds(ranges),
        dim=bounds(dims),
    )
    return Report(reply.report, reply.json)


def lower(
    graph: PathLike,
    output: PathLike | None = None,
    *,
    target: Targets | None = None,
    arch: str | None = None,
    ranges: Ranges | None = None,
    dims: Dims | None = None,
    emit: Literal["kernel", "function"] = "kernel",
    require_proof: bool = False,
    name: str | None = None,
    in_place: Mapping[str, str] | None = None,
    subgroups: int | None = None,
    bind_group: int | None = None,
    first_binding: int | None = None,
) -> Lowered:
    """Stabilises a graph, proves it, and writes its kernels. Short of a proof it warns.

    Args:
        graph, target, arch, ranges, dims: As for `check`.
        output: A folder to write to. Without one, the files are only returned.
        emit: Kernels and a manifest, or a plain function to splice into your own code.
        require_proof: Short of a proof, write nothing and raise `Error`.
        name: What the symbols and the files' names start with.
        in_place: For an output, the input that it overwrites.
        subgroups: Use WGSL's subgroups, which have at least this size.
        bind_group: The group of WGSL's bindings.
        first_binding: The number of the first binding.
    """
    folder = Path(MEMORY if output is None else output)
    report, json, files = call(
        "lower",
        graph,
        output=folder,
        target=targets(target),
        arch=arch,
        range=bounds(ranges),
        dim=bounds(dims),
        emit=emit,
        require_proof=require_proof,
        name=name,
        in_place=[f"{new}={old}" for new, old in (in_place or {}).items()],
        subgroups=subgroups,
        bind_group=bind_group,
        first_binding=first_binding,
    )
    texts = {path.relative_to(folder).as_posix(): it.decode() for path, it in files}
    return Lowered(report, json, texts)


def stabilize(
    graph: PathLike,
    output: PathLike | None = None,
    *,
    target: Targets | None = None,
    arch: str | None = None,
    ranges: Ranges | None = None,
    dims: Dims | None = None,
) -> Stabilized:
    """Gives a graph or a model back with only its unproved parts replaced, and warns of any left.

    Args:
        graph, target, arch, ranges, dims: As for `check`.
        output: A file to write, which may be the same one. Without one, it is only returned.
    """
    in_memory = MEMORY / Path(path_of(graph) or TEXT).name
    report, json, files = call(
        "stabilize",
        graph,
        output=in_memory if output is None else output,
        target=targets(target),
        arch=arch,
        range=bounds(ranges),
        dim=bounds(dims),
    )
    # A model comes after its external data.
    _, data = files[-1]
    return Stabilized(report, json, data)


def run(
    graph: PathLike,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    device: Literal["reference", "sim", "wgpu", "cuda"] = "sim",
    target: PathLike | None = None,
    arch: str | None = None,
    ranges: Ranges | None = None,
    dims: Dims | None = None,
    as_written: bool = False,
    habits: int | None = None,
    subgroups: bool = False,
) -> Outputs:
    """Computes a graph's outputs. It warns of a simulated fault, and of data outside a promise.

    Args:
        graph, arch, ranges, dims: As for `check`.
        inputs: An array for each input. Another type is converted if its values fit.
        device: The real-number meaning, the simulator, or a GPU.
        target: What the simulator simulates: "metal" by default. A GPU has its own.
        as_written: Skip the rewrites, and compute op by op with the target's built-ins.
        habits: Have the simulator err, round and regroup in the permitted way that this seed fixes.
        subgroups: Have reductions on "wgpu" use the device's subgroups.
    """
    from . import _arrays

    report, json, [(_, npz)] = call(
        "run",
        graph,
        {} if inputs is None else inputs,
        output=MEMORY / "outputs.npz",
        device=device,
        target=targets(target),
        arch=arch,
        range=bounds(ranges),
        dim=bounds(dims),
        as_written=as_written,
        habits=habits,
        subgroups=subgroups,
    )
    return Outputs(report, json, _arrays.from_npz(npz))
