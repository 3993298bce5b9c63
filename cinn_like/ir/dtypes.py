"""The element types: a table of their properties, and the sets of them that ops declare."""

import functools
from typing import Any, Literal, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

from ._errors import Error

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


class DTypeInfo(NamedTuple):
    kind: Literal["bool", "signed", "unsigned", "float"]
    #: Of storage.
    bits: int
    short_name: str
    mlir_name: str
    #: The dtype in which sums and products are carried, if that is another.
    accumulator: DType | None = None
    #: Whether a backend may flush subnormals to zero.
    may_flush: bool = False


#: A new dtype gets a row here. The sets above are released, and keep their members.
DTYPES: dict[DType, DTypeInfo] = {
    FLOAT16: DTypeInfo("float", 16, "f16", "f16", FLOAT32),
    BFLOAT16: DTypeInfo("float", 16, "bf16", "bf16", FLOAT32, may_flush=True),
    FLOAT32: DTypeInfo("float", 32, "f32", "f32", may_flush=True),
    FLOAT64: DTypeInfo("float", 64, "f64", "f64", may_flush=True),
    **{np.dtype(f"int{n}"): DTypeInfo("signed", n, f"i{n}", f"i{n}") for n in (8, 16, 32, 64)},
    **{np.dtype(f"uint{n}"): DTypeInfo("unsigned", n, f"u{n}", f"ui{n}") for n in (8, 16, 32, 64)},
    BOOL: DTypeInfo("bool", 8, "bool", "i1"),
}
_BY_NAME = {dtype.name: dtype for dtype in DTYPES}


def as_dtype(dtype: object) -> DType:
    """The dtype that a name, a `numpy.dtype` or a NumPy scalar type stands for."""
    if isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        dtype = np.dtype(dtype).name
    if not isinstance(dtype, str) or dtype not in _BY_NAME:
        raise Error(f"{dtype!r} is no dtype; choose from {dtype_names(ALL)}")
    return _BY_NAME[dtype]


def short_name(dtype: DType) -> str:
    return DTYPES[dtype].short_name


def dtype_names(dtypes: DTypes) -> str:
    return ", ".join(dtype.name for dtype in dtypes)


@functools.cache
def finfo(dtype: DType) -> Any:
    """`numpy.finfo` that knows bfloat16."""
    return ml_dtypes.finfo(dtype)


def accumulator(dtype: DType) -> DType:
    """The dtype in which sums and products of `dtype` are carried."""
    return dtype if (wider := DTYPES[dtype].accumulator) is None else wider


def is_float(dtype: DType) -> bool:
    return DTYPES[dtype].kind == "float"


def is_integral(dtype: DType) -> bool:
    """Of an integer or a bool. Ask this, and not "no float": other kinds will be neither."""
    return DTYPES[dtype].kind in ("bool", "signed", "unsigned")


def bit_width(dtype: DType) -> int:
    return DTYPES[dtype].bits


def bits_of(array: Array) -> Array:
    """The array's bit patterns, as unsigned integers."""
    return array.view(f"uint{bit_width(array.dtype)}")


def underflow(dtype: DType) -> float:
    """The least positive float that every backend must keep."""
    return float(finfo(dtype).tiny if DTYPES[dtype].may_flush else finfo(dtype).smallest_subnormal)
