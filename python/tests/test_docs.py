"""The manual and the stubs say what the package does."""

import doctest
import inspect
import subprocess
import sys
from pathlib import Path

import actlow

MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text()


def test_every_example_gives_what_it_shows():
    text = f"{actlow.__doc__}\n{MANUAL}".replace("\n```", "\n\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, "the manual", None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert (outcome.failed, outcome.attempted) == (0, text.count("\n>>> "))


def test_every_name_and_keyword_is_in_the_manual():
    functions = [actlow.check, actlow.lower, actlow.stabilize, actlow.run]
    keywords = [name for it in functions for name in inspect.signature(it).parameters]
    assert [
        name for name in actlow.__all__ + keywords if f"`{name}`" not in MANUAL
    ] == []


def test_the_stub_matches_the_native_module(monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(actlow.__file__).parents[1]))
    subprocess.run(
        [sys.executable, "-m", "mypy.stubtest", "actlow._native"], check=True
    )
