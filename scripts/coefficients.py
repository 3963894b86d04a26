#!/usr/bin/env python3
"""Derive the polynomials and constants of passes/src/expand/coefficients.rs."""

import argparse
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, groupby
from pathlib import Path
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

OUTPUT = Path(__file__).parent.parent / "passes/src/expand/coefficients.rs"

# An mpmath number; the package has no type annotations.
Real = Any

# The relative error that a fit may add to an f32 result, and to a 16-bit one.
SINGLE, HALF = 2.0**-26, 2.0**-14
GRID_POINTS = 300
# Two numbers of this many bits have an exact product in f32, with a bit to spare.
CHUNK_BITS = 11

mp.prec = 200


@dataclass(frozen=True)
class Fit:
    """A polynomial P that stands in for `function` from `lo` to `hi`."""

    name: str
    use: str
    lo: float
    hi: float
    function: Callable[[Real], Real]
    # What an error of 1 in P does to the relative error of the result.
    weight: Callable[[Real], Real]
    tolerances: tuple[float, ...] = (SINGLE, HALF)


def odd(name: str, function: Callable[[Real], Real], reach: float) -> Fit:
    """The fit for a function that is x + O(x^3)."""
    return Fit(
        name.upper(),
        f"{name}(x) = x + x³·P(x²), for |x| <= {reach}",
        0,
        reach**2,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def scaled_erfc(a: Real) -> Real:
    return mp.exp(a * a) * mp.erfc(a)


def erfc_rest(q: Real) -> Real:
    a = 2 * q / (1 - q)
    return (1 / scaled_erfc(a) - mp.sqrt(mp.pi) * a - 1) / q


FITS = [
    Fit(
        "EXPM1",
        "expm1(x) = x + x²·P(x), for |x| <= 1",
        -1,
        1,
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / abs(mp.expm1(x)),
    ),
    Fit(
        "LOG",
        "log((1 + s) / (1 - s)) = 2s + s³·P(s²), for |s| <= 1/3",
        0,
        1 / 9,
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z / 2,
    ),
    odd("tanh", mp.tanh, 1),
    odd("sinh", mp.sinh, 1),
    odd("sin", mp.sin, 0.79),
    Fit(
        "COS",
        "cos(x) = 1 + x²·P(x²), for |x| <= 0.79",
        0,
        0.79**2,
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
    ),
    Fit(
        "ERF",
        "erf(x) = x + x·P(x²), for |x| <= 1",
        0,
        1,
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
    ),
    Fit(
        "ERF_TAIL",
        "erf(x) = 1 - 2^P(x), for x from 1 to 4",
        1,
        4,
        lambda x: mp.log(mp.erfc(x), 2),
        # The floor keeps the far end true enough for the result to round to 1.
        lambda x: max(mp.erfc(x), 2e-4) * mp.ln2 / mp.erf(x),
    ),
    Fit(
        "ERFC_DIVISOR",
        "erfc(x) = e^(-x²) / (√π·x + 1 + q·P(q)) with q = x / (x + 2), for x from 0 to 10.6",
        0,
        10.6 / 12.6,
        erfc_rest,
        lambda q: q * scaled_erfc(2 * q / (1 - q)),
        (SINGLE,),
    ),
    Fit(
        "ERFC_EXPONENT",
        "erfc(x) = 2^(x·P(x)), for x from 0 to 10.6",
        0,
        10.6,
        lambda x: mp.log(mp.erfc(x), 2) / x,
        # Past 9.2 the result is below the smallest normal f32, and only has to vanish.
        lambda x: x * mp.ln2 * (1 if x < 9.2 else 1e-4),
        (2 * HALF,),
    ),
]

# A point, the function's value there, and its weight.
Sample = tuple[Real, Real, Real]


def errors(coefficients: list[Real], samples: list[Sample]) -> list[Real]:
    return [w * (mp.polyval(coefficients[::-1], x) - y) for x, y, w in samples]


def remez(samples: list[Sample], terms: int) -> list[Real]:
    """The coefficients, lowest first, with the least weighted error on the samples."""
    nodes = [len(samples) * (2 * i + 1) // (2 * terms + 2) for i in range(terms + 1)]
    while True:
        rows = [
            [samples[node][0] ** k for k in range(terms)]
            + [(-1) ** i / samples[node][2]]
            for i, node in enumerate(nodes)
        ]
        solution = mp.lu_solve(rows, [samples[node][1] for node in nodes])
        coefficients = list(solution)[:terms]
        signed = errors(coefficients, samples)
        size = [abs(error) for error in signed]
        if max(size) <= abs(solution[terms]) * 1.001:
            return coefficients
        runs = groupby(range(len(samples)), key=[e > 0 for e in signed].__getitem__)
        nodes = [max(run, key=size.__getitem__) for _, run in runs]
        while len(nodes) > terms + 1:
            nodes.pop(0 if size[nodes[0]] < size[nodes[-1]] else -1)


def to_f32(x: Real) -> float:
    return float(struct.unpack("f", struct.pack("f", float(x)))[0])


def shortest(samples: list[Sample], tolerance: float) -> tuple[list[float], Real]:
    """The fit with the fewest terms that meets `tolerance`, and its error in f32."""
    fits = (remez(samples, terms) for terms in count(1))
    best = next(fit for fit in fits if max(map(abs, errors(fit, samples))) < tolerance)
    rounded = [to_f32(coefficient) for coefficient in best]
    return rounded, max(map(abs, errors(rounded, samples)))


def literals(values: list[float]) -> str:
    """Each value with the fewest digits that name its f32."""

    def literal(value: float) -> str:
        texts = (f"{value:.{digits}e}" for digits in count())
        return next(text for text in texts if to_f32(float(text)) == value)

    return "&[" + ", ".join(map(literal, values)) + "]"


def polynomial(fit: Fit) -> str:
    middle, radius = (fit.hi + fit.lo) / 2, (fit.hi - fit.lo) / 2
    phases = (mp.mpf(2 * i + 1) / (2 * GRID_POINTS) for i in range(GRID_POINTS))
    grid = (middle - radius * mp.cospi(phase) for phase in phases)
    samples = [(x, fit.function(x), fit.weight(x)) for x in grid]
    found = [shortest(samples, tolerance) for tolerance in fit.tolerances]
    bounds = " or ".join(f"2^{float(mp.log(error, 2)):.1f}" for _, error in found)
    head = f"/// {fit.use}. Relative error {bounds}.\npub(super) const {fit.name}: "
    if len(found) == 1:
        return f"{head}&[f32] = {literals(found[0][0])};\n"
    single, half = (literals(coefficients) for coefficients, _ in found)
    return f"{head}Fit = Fit {{\n    single: {single},\n    half: {half},\n}};\n"


def chunks(x: Real, number: int) -> list[float]:
    """The leading bits of `x`, as short numbers that add up to it."""
    unit = mp.ldexp(1, mp.mag(x))
    parts = []
    for _ in range(number):
        unit = mp.ldexp(unit, -CHUNK_BITS)
        parts.append(float(mp.floor(x / unit) * unit))
        x -= parts[-1]
    return parts


def source() -> str:
    quarter = chunks(mp.pi / 2, 3)
    quarter.append(to_f32(mp.pi / 2 - mp.fsum(quarter)))
    turns = chunks(2**64 / (2 * mp.pi), 14)
    return "\n".join(
        [
            "//! Written by `scripts/coefficients.py`. Each list starts with the constant term.\n",
            "use super::expander::Fit;\n",
            *map(polynomial, FITS),
            f"/// The width of the short parts below.\npub(super) const CHUNK_BITS: i32 = {CHUNK_BITS};\n",
            f"/// π/2 as three short parts and the rest.\npub(super) const QUARTER_TURN: &[f32] = {literals(quarter)};\n",
            f"/// 2^64 / 2π in short parts.\npub(super) const TURNS_PER_RADIAN: &[f32] = {literals(turns)};\n",
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="fail if the file is out of date"
    )
    check = parser.parse_args().check
    if not check:
        OUTPUT.write_text(source(), encoding="utf-8")
    elif OUTPUT.read_text(encoding="utf-8") != source():
        print(f"{OUTPUT} is out of date: run {sys.argv[0]}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
