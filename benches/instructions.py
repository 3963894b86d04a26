#!/usr/bin/env python3
"""Counts the machine instructions of the kernels of benches/cases for an H100, with no GPU.

Needs NVIDIA's `ptxas` and `nvdisasm` on the path. Each case is counted as it stands, and with a
name for its first dimension. No large case has a loop, so a count is what one thread issues at most.
"""

import argparse
import json
import math
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import common

ARCH = "sm_90"
# 132 multiprocessors issue for 128 threads a cycle at 1.755 GHz, while a copy moves 3 TB/s.
INSTRUCTIONS_A_BYTE = 132 * 128 * 1.755e9 / 3e12
FIRST_SIZE = re.compile(r"\[\d+, ")
INSTRUCTION = re.compile(r"/\*[0-9a-f]+\*/\s+(?!NOP)\S")


@dataclass
class Kernel:
    """The first launch of a case on aligned tensors, which does nearly all the work."""

    name: str
    text: str
    threads: int
    bytes_moved: int
    elements: int


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=True)


def lower(actlow: Path, graph: Path) -> Kernel:
    folder = graph.with_suffix("")
    run(actlow, "lower", graph, "--target", "ptx", "--arch", ARCH, "-o", folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    entry = manifest["kernels"][0]
    text = (folder / entry["file"]).read_text()
    if manifest["dims"]:
        return Kernel(entry["name"], text, 0, 0, 0)
    threads = entry["threads"] * math.prod(entry["groups"])
    elements = math.prod(manifest["inputs"][0]["shape"])
    return Kernel(entry["name"], text, threads, entry["bytes_moved"], elements)


def assemble(kernels: list[Kernel], folder: Path) -> dict[str, tuple[int, int]]:
    """The registers and instructions of each kernel, without the slow path of division."""
    source, binary = folder / "all.ptx", folder / "all.cubin"
    head = kernels[0].text.partition(".visible")[0]
    bodies = (kernel.text[kernel.text.index(".visible") :] for kernel in kernels)
    source.write_text(head + "".join(bodies))
    report = run("ptxas", "--gpu-name", ARCH, "-v", source, "-o", binary).stderr
    registers = dict(
        re.findall(r"entry function '(\w+)'.*?Used (\d+)", report, re.DOTALL)
    )
    listing = run("nvdisasm", "--print-code", binary).stdout
    parts = re.split(r"^\.text\.(\w+):$", listing, flags=re.MULTILINE)[1:]
    return {
        name: (
            int(registers[name]),
            len(INSTRUCTION.findall(code.partition("\n$__internal")[0])),
        )
        for name, code in zip(parts[::2], parts[1::2], strict=True)
    }


def main() -> None:
    args, cases = common.parse(argparse.ArgumentParser(description=__doc__), "cases")

    with tempfile.TemporaryDirectory() as name:
        folder, pairs = Path(name), []
        for number, case in enumerate(cases):
            fixed, named = folder / f"f{number}.graph", folder / f"n{number}.graph"
            fixed.write_text(case.read_text())
            # Where the first axis is reduced, the batch is no longer first.
            is_batch = not re.search("axis0|sum_all", case.stem)
            named.write_text(
                FIRST_SIZE.sub("[rows, " if is_batch else r"\g<0>", case.read_text())
            )
            pairs.append((lower(args.actlow, fixed), lower(args.actlow, named)))
        counts = assemble([kernel for pair in pairs for kernel in pair], folder)

    print(
        "case\tregisters\tinstructions\tnamed_registers\tnamed_instructions\tan_element\tof_budget"
    )
    for case, (kernel, twin) in zip(cases, pairs, strict=True):
        issued = counts[kernel.name][1] * kernel.threads
        share = issued / kernel.bytes_moved / INSTRUCTIONS_A_BYTE
        figures = [*counts[kernel.name], *counts[twin.name]]
        print(
            case.stem,
            *figures,
            f"{issued / kernel.elements:.1f}",
            f"{share:.0%}",
            sep="\t",
        )


if __name__ == "__main__":
    main()
