"""Writes arrays.npz, so that the tests read what NumPy itself writes."""

import pathlib

import numpy as np

grid = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
np.savez_compressed(
    pathlib.Path(__file__).with_name("arrays.npz"),
    plain=grid,
    fortran=np.asfortranarray(grid),
    big_endian=grid.astype(">f4"),
    double=grid.astype(np.float64),
    half=grid.astype(np.float16),
    long=grid.astype(np.int64),
    byte=grid.astype(np.uint8),
    empty=np.zeros((0, 4), np.float32),
    scalar=np.float32(2.5),
    truths=np.array([True, False]),
    tenth=np.array([0.1, np.inf]),
    huge=np.array([1.0, 1e300]),
    wide=np.array([2**53 + 1, -1], np.int64),
    words=np.array(["one"]),
)
