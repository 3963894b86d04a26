from collections.abc import Sequence
from pathlib import Path
from typing import Final

__all__ = ["VERSION", "call", "main"]

VERSION: Final[str]

def call(
    words: Sequence[str], texts: dict[str, str], arrays: dict[str, bytes], writes: bool
) -> tuple[str, str, list[tuple[Path, bytes]]]: ...
def main(words: Sequence[str]) -> int: ...
