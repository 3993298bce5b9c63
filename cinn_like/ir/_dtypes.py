"""The thirteen element types, and the sets of them that ops declare."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from cinn_like.ir._errors import Error

DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = str | DType | type[np.generic]
DTypes: TypeAlias = tuple[DType, ...]
Array: TypeAlias = np.ndarray[Any, DType]

BOOL: DType = np.dtype("bool")
FLOAT16: DType = np.dtype("float16")
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
INT32: DType = np.dtype("int32")
INT64: DType = np.dtype("int64")

HALVES: DTypes = (FLOAT16, BFLOAT16)
WIDE_FLOATS: DTypes = (FLOAT32, FLOAT64)
FLOATS: DTypes = HALVES + WIDE_FLOATS
SIGNED: DTypes = tuple(np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
UNSIGNED: DTypes = tuple(np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
INTEGERS: DTypes = SIGNED + UNSIGNED
INDICES: DTypes = (INT32, INT64)
BITS: DTypes = (*INTEGERS, BOOL)
NUMBERS: DTypes = FLOATS + INTEGERS
ALL: DTypes = (*NUMBERS, BOOL)

_BY_NAME = {dtype.name: dtype for dtype in ALL}
_SHORT_NAMES = {
    dtype: name.replace("float", "f").replace("uint", "u").replace("int", "i") for name, dtype in _BY_NAME.items()
}


def as_dtype(dtype: object) -> DType:
    """The dtype that a name, a `numpy.dtype` or a NumPy scalar type stands for."""
    if isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        dtype = np.dtype(dtype).name
    if not isinstance(dtype, str) or dtype not in _BY_NAME:
        raise Error(f"{dtype!r} is no dtype; choose from {dtype_names(ALL)}")
    return _BY_NAME[dtype]


def short_name(dtype: DType) -> str:
    return _SHORT_NAMES[dtype]


def dtype_names(dtypes: DTypes) -> str:
    return ", ".join(dtype.name for dtype in dtypes)


def finfo(dtype: DType) -> Any:
    """`numpy.finfo` that knows bfloat16."""
    return ml_dtypes.finfo(dtype)


def accumulator(dtype: DType) -> DType:
    """The dtype in which sums and products of `dtype` are carried."""
    return FLOAT32 if dtype in HALVES else dtype
