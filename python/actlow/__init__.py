"""Lowers activations, softmax and reductions to GPU kernels that are proved not to overflow.

`check`, `lower`, `stabilize` and `run` are the commands of those names, and their keywords are
the commands' options. Each takes the text of a graph, or the path of a `.graph` or `.onnx` file.

>>> import actlow
>>> graph = "input x: f32[n]\\noutput y = tanh(x)"
>>> actlow.check(graph, target="metal").verdict
'refuted'
>>> actlow.lower(graph, target="metal").verdict
'proved'
"""

from . import _native
from ._commands import check, lower, run, stabilize
from ._diagnostics import Diagnostic, Error, Place, Warning
from ._results import Finding, Lowered, Outputs, Report, Stabilized, Witness

__all__ = [
    "Diagnostic",
    "Error",
    "Finding",
    "Lowered",
    "Outputs",
    "Place",
    "Report",
    "Stabilized",
    "Warning",
    "Witness",
    "check",
    "lower",
    "run",
    "stabilize",
]
__version__: str = _native.VERSION
