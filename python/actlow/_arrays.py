"""Arrays in and out. Nothing else imports NumPy, and this is imported only once there are arrays."""

import io
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._diagnostics import Json

# NumPy has no bf16.
DTYPES: dict[str, DTypeLike] = {
    "bool": np.bool_,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "bf16": np.float32,
    "f32": np.float32,
    "f64": np.float64,
}


def to_npy(name: str, data: ArrayLike) -> bytes:
    """The data in its own type. Converting it to the input's type is the command's job."""
    array = np.asarray(data)
    if array.dtype.hasobject:
        raise TypeError(f"the data for `{name}` is not an array of numbers")
    # The type that JAX and TVM take from ml_dtypes.
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def from_npz(contents: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(contents)) as arrays:
        return dict(arrays)


def from_sample(sample: Json) -> NDArray[Any]:
    """A witness's input, whose block repeats its last position along each axis to fill the shape."""
    values = [float(value) for value in sample["values"]]
    block = np.array(values, DTYPES[sample["dtype"]]).reshape(sample["block"])
    rest = [(0, whole - part) for whole, part in zip(sample["shape"], block.shape)]
    return np.pad(block, rest, mode="edge") if rest else block
