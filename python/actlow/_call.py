"""From keywords to the command's words, and from its diagnostics to Python's."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._diagnostics import Error, Json, Warning, diagnostic_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

PathLike = str | os.PathLike[str]

# What reports call the things that are no files.
TEXT, INPUTS, MEMORY = "<graph>", "<inputs>", Path("<memory>")
# A string is a path if it is one line with such an ending.
PATH = re.compile(r".*\.(graph|onnx|mlir)", re.IGNORECASE)


class Reply(NamedTuple):
    report: str
    json: Json
    files: list[tuple[Path, bytes]]


def call(
    command: str,
    graph: PathLike,
    inputs: Mapping[str, ArrayLike] | None = None,
    output: PathLike | None = None,
    **options: object,
) -> Reply:
    """Runs a command. Nothing under `MEMORY` is written."""
    path = path_of(graph)
    texts = {} if path else {TEXT: str(graph)}
    options |= {"output": output and os.fspath(output)}
    options |= {"inputs": None if inputs is None else INPUTS}
    words = ["actlow", command, *flags(options), "--", path or TEXT]
    writes = output is not None and not Path(output).is_relative_to(MEMORY)
    report, text, files = _native.call(words, texts, npy_files(inputs), writes)
    fields = json.loads(text)
    said = [fields["error"]] if "error" in fields else fields["diagnostics"]
    diagnostics = [diagnostic_of(it) for it in said]
    for diagnostic in diagnostics:
        if diagnostic.level == "error":
            raise Error(diagnostic)
    for diagnostic in diagnostics:
        if diagnostic.level == "warning":
            warnings.warn(Warning(diagnostic), stacklevel=3)
    return Reply(report, fields, files)


def path_of(graph: PathLike) -> str | None:
    """None for the text of a graph."""
    if isinstance(graph, str) and not PATH.fullmatch(graph):
        return None
    return os.fspath(graph)


def npy_files(inputs: Mapping[str, ArrayLike] | None) -> dict[str, bytes]:
    if inputs is None:
        return {}
    if not isinstance(inputs, Mapping):
        raise TypeError('`inputs` maps names to arrays, as {"x": x} does')
    from . import _arrays

    return {name: _arrays.to_npy(name, data) for name, data in inputs.items()}


def flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, list):
            yield from (f"{flag}={item}" for item in value)
        elif value is not None and value is not False:
            yield f"{flag}={value}"


def targets(target: PathLike | Iterable[PathLike] | None) -> str | None:
    if target is None:
        return None
    each = [target] if isinstance(target, str | os.PathLike) else target
    return ",".join(os.fspath(it) for it in each)


def bounds(promises: Mapping[str, Any] | None) -> list[str]:
    """`name=lo..hi` for each pair, and `name=value` for each number."""
    return [
        f"{name}={'..'.join(map(format, it)) if isinstance(it, Iterable) else it}"
        for name, it in (promises or {}).items()
    ]
