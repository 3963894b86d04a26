#!/usr/bin/env python3
"""Print the tables of docs/accuracy.md, measured with `actlow sweep`."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

ACTIVATIONS = [
    "gelu(x)",
    'gelu(x, approximate="tanh")',
    'gelu(x, approximate="sigmoid")',
    *(
        f"{name}(x)"
        for name in [
            "sigmoid",
            "log_sigmoid",
            "silu",
            "mish",
            "softplus",
            "relu",
            "leaky_relu",
            "elu",
            "selu",
            "hardswish",
            "tanh",
        ]
    ),
]
FUNCTIONS = [
    *(
        f"{name}(x)"
        for name in [
            "exp",
            "expm1",
            "log",
            "log2",
            "log1p",
            "sinh",
            "cosh",
            "asinh",
            "atanh",
            "erf",
            "erfc",
            "sin",
            "cos",
            "sqrt",
        ]
    ),
    "x ** 0.75",
]

Report = dict[str, Any]


def sweep(command: list[str], formula: str, dtype: str) -> list[Report]:
    """One report for each target that the command measures."""
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "op.graph"
        graph.write_text(f"input x: {dtype}[n]\noutput y = {formula}\n")
        output = subprocess.check_output([*command, str(graph), "--json"])
    reports: list[Report] = json.loads(output)["targets"]
    return reports


def worst(report: Report) -> str:
    if report["nonfinite"]:
        return f"{report['nonfinite']} NaN or inf"
    if not report["max_ulp"]:
        return "0"
    return f"{report['max_ulp']:.2f} at {report['at']['x']:.8g}"


def worst_and_share(report: Report) -> str:
    return f"{worst(report)} ({report['bar_ratio']:.2f})"


def table(
    commands: dict[str, list[str]],
    formulas: list[str],
    dtype: str,
    cell: Callable[[Report], str],
) -> bool:
    """Prints a row for each formula, and returns whether all met the bar."""
    met = True
    for formula in formulas:
        reports = {
            f"{report['target']}, {device}": report
            for device, command in commands.items()
            for report in sweep(command, formula, dtype)
        }
        if formula == formulas[0]:
            print(f"\n| {dtype} | {' | '.join(reports)} |")
            print("|---" * (len(reports) + 1) + "|")
        cells = " | ".join(map(cell, reports.values()))
        print(f"| `{formula}` | {cells} |", flush=True)
        met &= all(report["meets_bar"] for report in reports.values())
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("actlow", help="the command, from a release build")
    parser.add_argument("--devices", nargs="+", default=["sim"])
    parser.add_argument("--samples", default=str(2**20), help="f32 inputs a row")
    parser.add_argument(
        "--exhaustive",
        action="store_true",
        help="print only the activations in f32, each on every input",
    )
    args = parser.parse_args()

    def commands(*options: str) -> dict[str, list[str]]:
        return {
            device: [args.actlow, "sweep", "--device", device, *options]
            for device in args.devices
        }

    every = commands("--exhaustive")
    if args.exhaustive:
        return int(not table(every, ACTIVATIONS, "f32", worst_and_share))
    single = commands("--samples", args.samples)
    met = [
        table(every, ACTIVATIONS, "f16", worst),
        table(every, ACTIVATIONS, "bf16", worst),
        table(single, ACTIVATIONS, "f32", worst_and_share),
        table(single, FUNCTIONS, "f32", worst_and_share),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
