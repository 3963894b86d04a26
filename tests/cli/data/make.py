"""Writes the files here, so that the tests read what NumPy and safetensors themselves write."""

import importlib
import pathlib

import numpy as np

torch = importlib.import_module("torch")
safetensors = importlib.import_module("safetensors.torch")

here = pathlib.Path(__file__).parent
grid = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
np.savez_compressed(
    here / "arrays.npz",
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
    unsigned=np.array([2**62 + 1], np.uint64),
    unsigned_top=np.array([2**63], np.uint64),
    double_top=np.array([2.0**63]),
)
np.save(here / "fortran_big_endian.npy", np.asfortranarray(grid.astype(">f8")))
safetensors.save_file(
    {
        "x": torch.tensor([1.5, -2], dtype=torch.bfloat16),
        "i": torch.tensor(3),
        "unread": torch.zeros(2, dtype=torch.float8_e4m3fn),
    },
    here / "arrays.safetensors",
    metadata={"format": "pt"},
)
