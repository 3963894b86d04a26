#!/usr/bin/env python3
"""Times the sampling, gradient and indexed ops of benches/training beside PyTorch.

PyTorch runs eagerly, compiled, and eagerly in its deterministic mode; that needs a CUDA GPU
and `torch`. With `--device wgpu` only actlow runs. Either way the indices need `numpy`.
"""

import argparse
import importlib
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common
import numpy

COLUMNS = ["actlow", "eager", "compiled", "deterministic"]
SAMPLES = 11
CALLS_A_SAMPLE = 4

Shapes = dict[str, list[int]]
Arrays = dict[str, Any]


def integers(case: Path, shapes: Shapes) -> Arrays:
    """The integer inputs, whose values decide the time. Both sides get the same."""
    if "ids" not in shapes:
        return {"seed": numpy.array(1)} if "seed" in shapes else {}
    (count,), slots = shapes["ids"], (shapes.get("w") or shapes["x"])[0]
    shares = numpy.random.default_rng(0).random(count)
    # Under Zipf's law, as words are: slot `i` is drawn about in proportion to 1 / (i + 1).
    ids = slots**shares - 1 if "skewed" in case.stem else slots * shares
    arrays = {"ids": ids.astype("int64")}
    if "offsets" in shapes:
        arrays["offsets"] = numpy.arange(0, count, count // shapes["offsets"][0])
    return arrays


def time_actlow(args: argparse.Namespace, case: Path, arrays: Arrays) -> float | None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "integers.npz"
        numpy.savez(data, **arrays)
        report = common.bench(args, case, *(["--inputs", str(data)] if arrays else []))
    return None if report is None else float(report["median_us"])


def torch_op(torch: Any, name: str) -> Callable[..., Any]:
    functional = torch.nn.functional

    def std_gradient(x: Any) -> Any:
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(torch.std(leaf), leaf)

    ops: dict[str, Callable[..., Any]] = {
        "embedding_bag": lambda ids, w, offsets: functional.embedding_bag(
            ids, w, offsets, mode="sum"
        ),
        "gumbel_softmax": lambda x, seed: functional.gumbel_softmax(x),
        "index_add": lambda x, ids, v: torch.index_add(x, 0, ids, v),
        "std_gradient": std_gradient,
    }
    return ops[name]


def time_torch(case: Path, shapes: Shapes, arrays: Arrays) -> list[float]:
    """Between device events, since some of these ops wait for the host and fit no CUDA graph."""
    torch: Any = importlib.import_module("torch")
    tensors = [
        torch.from_numpy(arrays[name]).cuda()
        if name in arrays
        else torch.randn(shape, device="cuda")
        for name, shape in shapes.items()
    ]

    def median_us(op: Callable[..., Any], deterministic: bool) -> float:
        torch.use_deterministic_algorithms(deterministic)
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(SAMPLES + 1)]
        for mark in marks:
            for _ in range(CALLS_A_SAMPLE):
                op(*tensors)
            mark.record()
        torch.cuda.synchronize()
        spans: list[float] = [
            marks[i].elapsed_time(marks[i + 1]) for i in range(SAMPLES)
        ]
        return 1e3 * statistics.median(spans) / CALLS_A_SAMPLE

    op = torch_op(torch, case.stem.split("-")[0])
    torch.compiler.reset()
    compiled = torch.compile(op, dynamic=False)
    return [median_us(op, False), median_us(compiled, False), median_us(op, True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=common.DEVICES, default="cuda")
    args, cases = common.parse(parser, "training")

    columns = COLUMNS if args.device == "cuda" else COLUMNS[:1]
    print("case", *(f"{name}_us" for name in columns), sep="\t")
    failed = False
    for case in cases:
        shapes = {name: shape for name, (_, shape) in common.inputs(case).items()}
        arrays = integers(case, shapes)
        own = time_actlow(args, case, arrays)
        if own is None:
            print(f"{case.stem} did not run", file=sys.stderr)
            failed = True
            continue
        times = [own]
        if args.device == "cuda":
            times += time_torch(case, shapes, arrays)
        print(case.stem, *(f"{time:.1f}" for time in times), sep="\t", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
