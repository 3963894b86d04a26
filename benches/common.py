"""What the benchmark scripts share: their arguments, their cases, and `actlow bench`."""

import argparse
import json
import re
import subprocess
from pathlib import Path
from typing import Any

# An input's name, type and shape.
INPUT = re.compile(r"^input (\w+): (\w+)(\[[\d, ]*\])", re.MULTILINE)
DEVICES = ["cuda", "wgpu"]


def parse(
    parser: argparse.ArgumentParser, folder: str
) -> tuple[argparse.Namespace, list[Path]]:
    """The script's own arguments with the shared ones, and the cases of `folder` that they choose."""
    parser.add_argument("actlow", type=Path, help="the command, built with --release")
    parser.add_argument("--only", default="", help="a part of the names of the cases")
    args = parser.parse_args()
    graphs = sorted((Path(__file__).parent / folder).glob("*.graph"))
    cases = [case for case in graphs if args.only in case.stem]
    if not cases:
        parser.error(f"no case has `{args.only}` in its name")
    return args, cases


def inputs(case: Path) -> dict[str, tuple[str, list[int]]]:
    """Each input's type and shape."""
    declared = INPUT.findall(case.read_text())
    return {name: (dtype, json.loads(shape)) for name, dtype, shape in declared}


def bench(args: argparse.Namespace, case: Path, *flags: str) -> Any:
    """The report of `actlow bench`, or None once the command has said why there is none."""
    command = [args.actlow, "bench", case, "--device", args.device, "--json", *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    return None if done.returncode else json.loads(done.stdout)
