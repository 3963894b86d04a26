#!/usr/bin/env python3
"""Times the kernels of benches/cases beside a copy, PyTorch, torch.compile and XLA.

The peers need a CUDA GPU, `torch` and `jax`. With `--device wgpu` only actlow and the copy run.
"""

import argparse
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import common

# Below this a launch takes longer than its memory traffic, so the copy is no floor.
LARGE_BYTES = 1 << 25


@dataclass
class Result:
    """One case's times, in microseconds."""

    actlow: float
    copy: float
    peers: dict[str, float]
    is_large: bool


def shrunk(case: Path, factor: int, folder: Path) -> Path:
    """The case with a smaller batch, which is the second axis where the first is reduced."""
    batch = r"(?<=, )\d+(?=\])" if "axis0" in case.stem else r"(?<=\[)\d+(?=, \d+\])"

    def shrink(declared: re.Match[str]) -> str:
        return re.sub(batch, lambda it: str(max(1, int(it[0]) // factor)), declared[0])

    copy = folder / case.name
    copy.write_text(common.INPUT.sub(shrink, case.read_text()))
    return copy


def measure(args: argparse.Namespace, case: Path) -> Result | None:
    report = common.bench(args, case, *(["--subgroups"] if args.subgroups else []))
    if report is None:
        return None
    is_large = report["copy"]["bytes_moved"] >= LARGE_BYTES
    times: dict[str, float] = {}
    if args.device == "cuda":
        import peers

        inputs = list(common.inputs(case).values())
        times = peers.measure(case.stem.split("-")[0], inputs, is_large)
    return Result(report["median_us"], report["copy"]["median_us"], times, is_large)


def summarise(results: list[Result]) -> None:
    if ratios := [result.actlow / result.copy for result in results if result.is_large]:
        mean = statistics.geometric_mean(ratios)
        print(
            f"# actlow over the copy, geometric mean of {len(ratios)} large cases: {mean:.3f}"
        )
    if gains := [min(it.peers.values()) / it.actlow for it in results if it.peers]:
        mean = statistics.geometric_mean(gains)
        print(
            f"# the best peer over actlow: geometric mean {mean:.3f}, least {min(gains):.3f}"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=common.DEVICES, default="cuda")
    parser.add_argument(
        "--shrink", type=int, default=1, help="divide each batch, for a small device"
    )
    parser.add_argument("--subgroups", action="store_true", help="use them on wgpu")
    args, cases = common.parse(parser, "cases")
    if args.shrink < 1:
        parser.error("--shrink must be at least 1")

    columns = ["eager", "compiled", "xla"]
    print("case", *(f"{name}_us" for name in ["actlow", "copy", *columns]), sep="\t")
    results = []
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            result = measure(args, shrunk(case, args.shrink, Path(folder)))
        if result is None:
            print(f"{case.stem} did not run", file=sys.stderr)
            continue
        results.append(result)
        times = [result.actlow, result.copy, *map(result.peers.get, columns)]
        cells = ["-" if time is None else f"{time:.1f}" for time in times]
        print(case.stem, *cells, sep="\t", flush=True)
    summarise(results)
    return int(len(results) < len(cases))


if __name__ == "__main__":
    sys.exit(main())
