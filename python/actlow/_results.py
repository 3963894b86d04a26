"""Typed views of the command's JSON reports."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, cast

from ._diagnostics import Diagnostic, Json, Place, diagnostic_of, place_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

Verdict = Literal["proved", "unproved", "refuted"]


class Witness:
    """Values at which a graph faults, confirmed by the simulator."""

    def __init__(self, json: Json) -> None:
        self.json = json
        self.got: float = float(json["got"])
        """What the target gives."""
        self.right: float = float(json["right"])
        """The real value; NaN if there is none."""
        self.habits: int | None = json.get("habits")
        """What `run` needs for `habits` to show the fault."""

    def inputs(self) -> dict[str, NDArray[Any]]:
        """The arrays that `run` needs to show the fault, at their full sizes."""
        from . import _arrays

        samples = self.json.get("inputs", [])
        return {sample["name"]: _arrays.from_sample(sample) for sample in samples}

    def __repr__(self) -> str:
        return f"<Witness: gives {self.got:.9g}, not {self.right:.9g}>"


class Finding:
    """One way in which a graph faults, or may, on one target. Its `str` is the command's account."""

    def __init__(self, json: Json) -> None:
        self.json = json
        self.target: str = json["target"]
        self.verdict: Verdict = json["verdict"]
        self.op: str = json["op"]
        self.kind: str = json["kind"]
        self.message: str = json["message"]
        self.remedy: str = json["remedy"]
        self.place: Place | None = place_of(json)
        self.witness: Witness | None = json["witness"] and Witness(json["witness"])

    def __str__(self) -> str:
        return cast(str, self.json["rendered"])

    def __repr__(self) -> str:
        return f"<Finding: {self.message}>"


class _Result:
    def __init__(self, report: str, json: Json) -> None:
        self._report = report
        self.json = json
        """All that the command's `--json` prints."""
        self.diagnostics: list[Diagnostic] = [*map(diagnostic_of, json["diagnostics"])]
        """The warnings, and the notes, which are shown nowhere else."""

    def __str__(self) -> str:
        return self._report.removesuffix("\n")


class Report(_Result):
    """The judgement of a graph. Its `str` is what the command prints."""

    def __init__(self, report: str, json: Json) -> None:
        super().__init__(report, json)
        self.verdict: Verdict = json["verdict"]
        """The worst of `verdicts`."""
        self.verdicts: dict[str, Verdict] = {
            target["target"]: target["verdict"] for target in json["targets"]
        }
        self.findings: list[Finding] = [*map(Finding, json["findings"])]

    @property
    def safe_ranges(self) -> dict[str, tuple[float, float]]:
        """Promises for `ranges` that, with `safe_dims`, would give a proof on every target."""
        return self._safe(is_dim=False)

    @property
    def safe_dims(self) -> dict[str, tuple[int, int]]:
        """The promises for `dims` that go with `safe_ranges`."""
        bounds = self._safe(is_dim=True).items()
        return {name: (int(lo), int(hi)) for name, (lo, hi) in bounds}

    def _safe(self, is_dim: bool) -> dict[str, tuple[float, float]]:
        common: dict[str, tuple[float, float]] = {}
        for it in self.json["safe_ranges"]:
            if it["is_dim"] == is_dim:
                # A model lists a tensor once for each finding.
                lo, hi = common.get(it["name"], (-math.inf, math.inf))
                common[it["name"]] = max(lo, float(it["lo"])), min(hi, float(it["hi"]))
        return common

    def __repr__(self) -> str:
        verdicts = (f"{it} on {target}" for target, it in self.verdicts.items())
        return f"<{type(self).__name__}: {', '.join(verdicts)}>"


class Lowered(Report):
    """Kernels, and the judgement of them."""

    def __init__(self, report: str, json: Json, files: dict[str, str]) -> None:
        super().__init__(report, json)
        self.files = files
        """The text of each file, by its path inside the output folder."""


class Stabilized(Report):
    """A mended graph or model, and the judgement of it as written."""

    def __init__(self, report: str, json: Json, data: bytes) -> None:
        super().__init__(report, json)
        self.data = data
        """The contents of the new file."""
        self.replaced: list[str] = json["replaced"]
        """The names of the statements or nodes that were replaced."""

    @property
    def text(self) -> str:
        """The text of the new graph. A model has only `data`."""
        return self.data.decode()


class Outputs(_Result, Mapping[str, "NDArray[Any]"]):
    """Each output's array, by name, in the order declared. Its `str` is what the command prints."""

    def __init__(
        self, report: str, json: Json, arrays: dict[str, NDArray[Any]]
    ) -> None:
        super().__init__(report, json)
        self._arrays = arrays

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"<Outputs: {self._arrays}>"
