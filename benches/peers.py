"""The benchmark's ops in PyTorch and JAX, and their times on a CUDA GPU."""

import importlib
import math
import os
import statistics
import timeit
from collections.abc import Callable
from typing import Any

# XLA would otherwise take most of the GPU's memory for itself.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

# Imported by name, so that this file type-checks where they are not installed.
torch: Any = importlib.import_module("torch")
jax: Any = importlib.import_module("jax")

Op = Callable[..., Any]

SAMPLES = 11
# The sets of inputs hold at least this much together, so that none stays in the L2 cache.
ROTATED_BYTES = 1 << 30
MOST_SETS = 256
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

functional = torch.nn.functional
TORCH: dict[str, Op] = {
    "bias_gelu_tanh": lambda x, b: functional.gelu(x + b, approximate="tanh"),
    "gelu_erf": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "layer_norm": lambda x, w, b: functional.layer_norm(x, w.shape, w, b, eps=1e-5),
    "log_softmax": lambda x: torch.log_softmax(x, dim=-1),
    "logsumexp": lambda x: torch.logsumexp(x, dim=-1),
    "mish": functional.mish,
    "rms_norm": lambda x, w: functional.rms_norm(x, w.shape, w, eps=1e-6),
    "softmax": lambda x: torch.softmax(x, dim=-1),
    "softmax_axis0": lambda x: torch.softmax(x, dim=0),
    "sum_all": torch.sum,
    "sum_axis0": lambda x: torch.sum(x, dim=0),
    "swiglu": lambda x, up: functional.silu(x) * up,
    "var": lambda x: torch.var(x, dim=-1),
}
JAX: dict[str, Op] = {
    "bias_gelu_tanh": lambda x, b: jax.nn.gelu(x + b, approximate=True),
    "gelu_erf": lambda x: jax.nn.gelu(x, approximate=False),
    "gelu_tanh": lambda x: jax.nn.gelu(x, approximate=True),
    "layer_norm": lambda x, w, b: jax.nn.standardize(x, axis=-1, epsilon=1e-5) * w + b,
    "log_softmax": jax.nn.log_softmax,
    "logsumexp": lambda x: jax.nn.logsumexp(x, axis=-1),
    "mish": jax.nn.mish,
    "rms_norm": lambda x, w: (
        w * x / jax.numpy.sqrt((x**2).mean(axis=-1)[:, None] + 1e-6)
    ),
    "softmax": jax.nn.softmax,
    "softmax_axis0": lambda x: jax.nn.softmax(x, axis=0),
    "sum_all": jax.numpy.sum,
    "sum_axis0": lambda x: jax.numpy.sum(x, axis=0),
    "swiglu": lambda x, up: jax.nn.silu(x) * up,
    "var": lambda x: jax.numpy.var(x, axis=-1, ddof=1),
}


def measure(
    op: str, inputs: list[tuple[str, list[int]]], is_large: bool
) -> dict[str, float]:
    """Each peer's microseconds for `op`, on normal draws of the given types and shapes."""
    size = sum(DTYPES[dtype].itemsize * math.prod(shape) for dtype, shape in inputs)
    sets = [
        [
            torch.randn(shape, dtype=DTYPES[dtype], device="cuda")
            for dtype, shape in inputs
        ]
        for _ in range(min(MOST_SETS, max(2, ROTATED_BYTES // size)))
    ]
    torch.compiler.reset()
    compiled = torch.compile(lambda *tensors: TORCH[op](*tensors), dynamic=False)
    times = {
        "eager": time_torch(TORCH[op], sets),
        "compiled": time_torch(compiled, sets),
    }
    # XLA is timed from the host, whose own work would swamp a small case.
    if is_large:
        times["xla"] = time_xla(JAX[op], sets)
    return times


def time_torch(op: Op, sets: list[list[Any]]) -> float:
    """Replays a CUDA graph of one call on each set, so that Python is not timed."""
    op(*sets[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = [op(*tensors) for tensors in sets]
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(SAMPLES + 1)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    milliseconds: list[float] = [
        marks[i].elapsed_time(marks[i + 1]) for i in range(SAMPLES)
    ]
    return 1e3 * statistics.median(milliseconds) / len(outputs)


def time_xla(op: Op, sets: list[list[Any]]) -> float:
    def in_f32(*arrays: Any) -> Any:
        return op(*(array.astype("float32") for array in arrays)).astype(
            arrays[0].dtype
        )

    jitted = jax.jit(in_f32)
    calls = 8 * [
        [jax.numpy.from_dlpack(tensor) for tensor in tensors] for tensors in sets
    ]

    def run() -> None:
        for arrays in calls:
            output = jitted(*arrays)
        output.block_until_ready()

    run()
    return (
        1e6
        * statistics.median(timeit.repeat(run, repeat=SAMPLES, number=1))
        / len(calls)
    )
