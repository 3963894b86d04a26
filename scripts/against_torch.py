#!/usr/bin/env python3
"""Compare the training and indexed ops, and their gradients, with PyTorch on the CPU.

It needs `torch` and `numpy`. Each figure is the largest difference from PyTorch's f64 result, as a
share of the largest element of that result. The exit status is 1 if any is past the tolerance.
"""

import argparse
import importlib
import itertools
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

torch: Any = importlib.import_module("torch")
F: Any = torch.nn.functional
Tensors = dict[str, Any]

TOLERANCE = 1e-5
TYPES = {torch.float32: "f32", torch.int64: "i64", torch.bool: "bool"}


@dataclass
class Case:
    """One call. `theirs` takes the inputs, then what our `draws` gave, by name."""

    operator: str
    expression: str
    theirs: Callable[..., Any]
    inputs: Tensors
    draws: tuple[str, ...] = ()


def call(
    name: str, theirs: Callable[..., Any], inputs: Tensors, *lead: Any, **options: Any
) -> Case:
    """The same call on both sides. `lead` goes after the first input, as an axis does."""
    first, *rest = inputs
    words = [
        first,
        *map(repr, lead),
        *rest,
        *(f"{k}={v!r}" for k, v in options.items()),
    ]

    def run(**given: Any) -> Any:
        return theirs(given[first], *lead, *(given[key] for key in rest), **options)

    return Case(name, f"{name}({', '.join(words)})", run, inputs)


def grid(**choices: list[Any]) -> Iterator[dict[str, Any]]:
    for values in itertools.product(*choices.values()):
        yield dict(zip(choices, values))


def moments() -> Iterator[Case]:
    x = {"x": torch.randn(5, 7)}
    for name, options in itertools.product(
        ["std", "var"], grid(dim=[-1], correction=[0, 1])
    ):
        yield call(name, getattr(torch, name), x, **options)
    yield call("cumsum", torch.cumsum, x, 1)


def samplers() -> Iterator[Case]:
    """The generators differ, so PyTorch's formulas are given our draws."""
    seed = {"seed": torch.tensor(7)}
    shape = "[6, 9], seed"
    yield Case(
        "exponential",
        f"exponential({shape})",
        lambda seed, uniform: -torch.log1p(-uniform),
        seed,
        (f"uniform({shape})",),
    )
    for hard in [False, True]:

        def theirs(x: Any, seed: Any, exponential: Any, hard: bool = hard) -> Any:
            soft = ((x - exponential.log()) / 0.5).softmax(-1)
            return (
                F.one_hot(soft.argmax(-1), 9) - soft.detach() + soft if hard else soft
            )

        yield Case(
            "gumbel_softmax",
            f"gumbel_softmax(x, seed, tau=0.5, hard={hard})",
            theirs,
            {"x": torch.randn(6, 9), **seed},
            (f"exponential({shape})",),
        )


def lookups() -> Iterator[Case]:
    table, ids, rows = (
        torch.randn(6, 5),
        torch.randint(6, (20,)),
        torch.randint(6, (4, 3)),
    )
    for axis, shape in [(0, (9, 5)), (1, (4, 8))]:
        yield call(
            "gather", torch.gather, {"x": table, "i": torch.randint(5, shape)}, axis
        )
    for padding in [None, int(rows[0, 0])]:
        yield call(
            "embedding", F.embedding, {"ids": rows, "w": table}, padding_idx=padding
        )
    bags = {"ids": ids, "w": table, "offsets": torch.tensor([0, 3, 3, 11, 20])}
    for options in grid(mode=["sum", "mean", "max"], padding_idx=[None, 2]):
        yield call("embedding_bag", F.embedding_bag, bags, **options)
        yield call(
            "embedding_bag", F.embedding_bag, {"ids": rows, "w": table}, **options
        )
    yield call("embedding_bag", F.embedding_bag, bags, include_last_offset=True)
    yield Case(
        "embedding_bag",
        "embedding_bag(ids, w, offsets, mode='sum', per_sample_weights=p)",
        lambda ids, w, offsets, p: F.embedding_bag(
            ids, w, offsets, mode="sum", per_sample_weights=p
        ),
        {**bags, "p": torch.randn(20)},
    )


def losses() -> Iterator[Case]:
    x, weights = 3 * torch.randn(7, 5), torch.rand(5) + 0.5
    classes = {"x": x, "t": torch.tensor([4, 0, -100, 2, 2, 1, -100])}
    shares = {"x": x, "t": torch.randn(7, 5).softmax(1)}
    for options in grid(reduction=["mean", "sum", "none"], label_smoothing=[0.0, 0.2]):
        for inputs in [classes, shares, {**classes, "weight": weights}]:
            yield call("cross_entropy", F.cross_entropy, inputs, **options)
    image = {"x": torch.randn(2, 4, 3), "t": torch.randint(4, (2, 3))}
    yield call("cross_entropy", F.cross_entropy, image, ignore_index=1)


def scatters() -> Iterator[Case]:
    x = torch.randn(7, 4)
    rows = {"x": x, "i": torch.randint(6, (12,)), "v": torch.randn(12, 4)}
    yield call("index_add", torch.index_add, rows, 0)
    yield call("index_add", torch.index_add, rows, 0, alpha=-0.5)
    each = {"x": x, "i": torch.randint(6, (9, 4)), "v": torch.randn(9, 4)}
    corner = {"x": x, "i": torch.randint(4, (5, 6)), "v": torch.randn(5, 6)}
    yield call("scatter_add", torch.scatter_add, each, 0)
    yield call("scatter_add", torch.scatter_add, corner, 1)
    # PyTorch gives a gradient to stores that are overwritten, so these have no duplicates.
    distinct = {"x": x, "i": torch.rand(7, 4).argsort(0)[:3], "v": torch.randn(3, 4)}
    yield call("scatter", torch.scatter, distinct, 0)
    modes = ["sum", "prod", "mean", "amax", "amin"]
    for options in grid(reduce=modes, include_self=[True, False]):
        yield call("scatter_reduce", torch.scatter_reduce, each, 0, **options)
    for accumulate, columns in [(False, [0, -1, 2, 1]), (True, [0, -1, 0, 3])]:
        yield Case(
            "index_put",
            f"index_put(x, [i, j], v, accumulate={accumulate})",
            lambda x, i, j, v, add=accumulate: x.index_put([i, j], v, add),
            {
                "x": x,
                "i": torch.tensor([[-2], [1]]),
                "j": torch.tensor(columns),
                "v": torch.randn(2, 4),
            },
        )


def sorts() -> Iterator[Case]:
    tied = {"x": torch.randint(4, (3, 11)).float()}
    for options in grid(dim=[0, -1], descending=[False, True], stable=[True]):
        yield call("sort", torch.sort, tied, **options)
    for largest in [True, False]:
        yield call("topk", torch.topk, {"x": torch.randn(3, 11)}, 4, largest=largest)


def contractions() -> Iterator[Case]:
    shapes = [
        ((5,), (5,)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 4)),
        ((2, 1, 3, 5), (3, 5, 4)),
    ]
    for left, right in shapes:
        yield call(
            "matmul", torch.matmul, {"a": torch.randn(left), "b": torch.randn(right)}
        )
    qkv = {
        "q": torch.randn(2, 5, 4),
        "k": torch.randn(2, 6, 4),
        "v": torch.randn(2, 6, 3),
    }
    allowed = torch.rand(5, 6) < 0.6
    allowed[1] = False
    theirs = F.scaled_dot_product_attention
    yield call("attention", theirs, qkv)
    yield call("attention", theirs, qkv, is_causal=True, scale=0.3)
    yield call("attention", theirs, {**qkv, "mask": allowed})
    yield call(
        "attention",
        theirs,
        {**qkv, "mask": torch.randn(5, 6).where(allowed, -math.inf)},
    )


def resamplers() -> Iterator[Case]:
    image = {"x": torch.randn(2, 2, 5, 6)}
    modes: list[dict[str, Any]] = [
        {"mode": "nearest"},
        *grid(mode=["bilinear"], align_corners=[False, True]),
    ]
    sizes: list[dict[str, Any]] = [{"size": [8, 4]}, *grid(scale_factor=[2, 1.5])]
    for mode, size in itertools.product(modes, sizes):
        yield call("interpolate", F.interpolate, image, **size, **mode)
    points = {**image, "grid": torch.randn(2, 3, 4, 2)}
    for options in grid(
        mode=["bilinear", "nearest"],
        padding_mode=["zeros", "border", "reflection"],
        align_corners=[False, True],
    ):
        yield call("grid_sample", F.grid_sample, points, **options)


FAMILIES = [
    moments,
    samplers,
    lookups,
    losses,
    scatters,
    sorts,
    contractions,
    resamplers,
]


def differentiated(case: Case) -> list[str]:
    """The inputs whose gradients are compared. PyTorch has none for class weights."""
    floats = [name for name, x in case.inputs.items() if x.is_floating_point()]
    return [name for name in floats if name != "weight"]


def declaration(name: str, x: Any) -> str:
    lowest = "-inf" if x.isinf().any() else "-100"
    promise = f" in [{lowest}, 100]" if x.is_floating_point() else ""
    return f"input {name}: {TYPES[x.dtype]}{list(x.shape)}{promise}"


def run(actlow: str, device: str, inputs: Tensors, statements: list[str]) -> Tensors:
    with tempfile.TemporaryDirectory() as folder:
        graph, data, results = (
            Path(folder, name) for name in ["g.graph", "in.npz", "out.npz"]
        )
        declarations = [declaration(name, x) for name, x in inputs.items()]
        graph.write_text("\n".join([*declarations, *statements, ""]))
        np.savez(data, **{name: x.numpy() for name, x in inputs.items()})
        words = [
            "run",
            str(graph),
            "--inputs",
            str(data),
            "-o",
            str(results),
            "--device",
            device,
        ]
        done = subprocess.run(
            [actlow, *words], capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            print(
                f"{statements[0]} failed on {device}:\n{done.stderr}", file=sys.stderr
            )
            return {}
        with np.load(results) as arrays:
            return {name: torch.from_numpy(arrays[name]).double() for name in arrays}


def expected(actlow: str, case: Case) -> tuple[Tensors, Any]:
    """PyTorch's outputs by our names for them, and the cotangent that its gradients are for."""
    given = {
        name: x.double().requires_grad_(name in differentiated(case))
        if x.is_floating_point()
        else x
        for name, x in case.inputs.items()
    }
    for draw in case.draws:
        given |= run(
            actlow, "reference", case.inputs, [f"output {draw.split('(')[0]} = {draw}"]
        )
    result = case.theirs(**given)
    outputs = (
        dict(zip(["y", "at"], result)) if isinstance(result, tuple) else {"y": result}
    )
    cotangent = torch.randn(outputs["y"].shape)
    for name in differentiated(case):
        (outputs[f"d_{name}"],) = torch.autograd.grad(
            outputs["y"], given[name], cotangent.double(), retain_graph=True
        )
    return {name: x.detach().double() for name, x in outputs.items()}, cotangent


def difference(ours: Any, theirs: Any) -> float:
    if ours is None or ours.shape != theirs.shape:
        return math.inf
    share = float((ours - theirs).abs().max() / theirs.abs().max().clamp(min=1e-30))
    return math.inf if math.isnan(share) else share


def compare(actlow: str, case: Case, devices: list[str]) -> list[float]:
    """For each device, the difference in the values and then that in the gradients."""
    theirs, cotangent = expected(actlow, case)
    values = [name for name in theirs if not name.startswith("d_")]
    statements = [f"output {', '.join(values)} = {case.expression}"]
    statements += [
        f"output d_{x} = grad(y, {x}, seed=dy)" for x in differentiated(case)
    ]
    figures = []
    for device in devices:
        ours = run(actlow, device, {**case.inputs, "dy": cotangent}, statements)
        each = {name: difference(ours.get(name), x) for name, x in theirs.items()}
        for name, share in each.items():
            if ours and share > TOLERANCE:
                print(
                    f"{case.expression}: {name} on {device} is off by {share:.1e}",
                    file=sys.stderr,
                )
        figures.append(max(each.pop(name) for name in values))
        figures.append(max(each.values(), default=0.0))
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actlow", default="target/release/actlow")
    parser.add_argument("--devices", nargs="+", default=["reference", "sim", "wgpu"])
    parser.add_argument("--only", default="", help="a part of the calls to compare")
    args = parser.parse_args()
    torch.manual_seed(0)
    cases = [
        case for family in FAMILIES for case in family() if args.only in case.expression
    ]
    headings = [
        f"{device} {part}" for device in args.devices for part in ["value", "gradient"]
    ]
    print("| Operator | Calls |", " | ".join(headings), "|")
    print("|---" * (2 + len(headings)) + "|")
    worst = 0.0
    for operator, alike in itertools.groupby(cases, lambda case: case.operator):
        rows = [compare(args.actlow, case, args.devices) for case in alike]
        figures = [max(column) for column in zip(*rows)]
        cells = " | ".join(f"{figure:.0e}" if figure else "0" for figure in figures)
        print(f"| `{operator}` | {len(rows)} | {cells} |", flush=True)
        worst = max(worst, *figures)
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
