"""What the command would say on standard error."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Json = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Place:
    """A stretch of a graph's text. Lines and columns count from 1, and the end lies just outside."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """An error, a warning or a note. `rendered`, which is its `str`, shows it as a compiler would."""

    level: Literal["error", "warning", "note"]
    message: str
    place: Place | None
    notes: tuple[str, ...] = field(repr=False)
    rendered: str = field(repr=False)

    def __str__(self) -> str:
        return self.rendered


class _Carrier(Exception):
    diagnostic: Diagnostic

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        # Python puts the class's name in front.
        return self.diagnostic.rendered.removeprefix(f"{self.diagnostic.level}: ")


class Error(_Carrier):
    """A call could not do its job, and `diagnostic` says why."""

    __module__ = "actlow"


class Warning(_Carrier, UserWarning):
    """A call did its job, and `diagnostic` says why the result may be wrong."""

    __module__ = "actlow"


def place_of(json: Json) -> Place | None:
    place = json.get("place")
    names = ["file", "line", "column", "end_line", "end_column"]
    return Place(**{name: place[name] for name in names}) if place else None


def diagnostic_of(json: Json) -> Diagnostic:
    return Diagnostic(
        level=json["level"],
        message=json["message"],
        place=place_of(json),
        notes=tuple(json["notes"]),
        rendered=json["rendered"],
    )
