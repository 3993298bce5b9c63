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
COMPLEX64: DType = np.dtype("complex64")
COMPLEX128: DType = np.dtype("complex128")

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

# The sets above are released, and keep their members. An op opts in to those below.
COMPLEX: DTypes = (COMPLEX64, COMPLEX128)
FLOAT8S: DTypes = tuple(
    np.dtype(f"float8_{name}")
    for name in ("e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
)
SMALL_FLOATS: DTypes = (*FLOAT8S, np.dtype("float4_e2m1fn"))
SMALL_INTEGERS: DTypes = (np.dtype("int4"), np.dtype("uint4"))
#: float8_e8m0fnu holds only powers of two, for scaling. With no zero and no sign, it is for casts and data movement.
SMALL_NUMBERS: DTypes = (*(dtype for dtype in SMALL_FLOATS if ml_dtypes.finfo(dtype).nmant), *SMALL_INTEGERS)
EVERY: DTypes = ALL + COMPLEX + SMALL_FLOATS + SMALL_INTEGERS


class DTypeInfo(NamedTuple):
    kind: Literal["bool", "signed", "unsigned", "float", "complex"]
    #: A 4-bit element takes a whole byte in NumPy.
    bits: int
    short_name: str
    mlir_name: str
    #: The dtype in which sums and products are carried, if that is another.
    accumulator: DType | None = None
    #: Whether a backend may flush subnormals to zero.
    may_flush: bool = False


def _small_float(dtype: DType) -> DTypeInfo:
    bits, layout = ml_dtypes.finfo(dtype).bits, dtype.name.partition("_")[2]
    return DTypeInfo("float", bits, f"f{bits}{layout}", f"f{bits}{layout.upper()}", FLOAT32)


#: A new dtype gets a row here.
DTYPES: dict[DType, DTypeInfo] = {
    FLOAT16: DTypeInfo("float", 16, "f16", "f16", FLOAT32),
    BFLOAT16: DTypeInfo("float", 16, "bf16", "bf16", FLOAT32, may_flush=True),
    FLOAT32: DTypeInfo("float", 32, "f32", "f32", may_flush=True),
    FLOAT64: DTypeInfo("float", 64, "f64", "f64", may_flush=True),
    **{np.dtype(f"int{n}"): DTypeInfo("signed", n, f"i{n}", f"i{n}") for n in (8, 16, 32, 64)},
    **{np.dtype(f"uint{n}"): DTypeInfo("unsigned", n, f"u{n}", f"ui{n}") for n in (8, 16, 32, 64)},
    BOOL: DTypeInfo("bool", 8, "bool", "i1"),
    COMPLEX64: DTypeInfo("complex", 64, "c64", "complex<f32>"),
    COMPLEX128: DTypeInfo("complex", 128, "c128", "complex<f64>"),
    **{dtype: _small_float(dtype) for dtype in SMALL_FLOATS},
    np.dtype("int4"): DTypeInfo("signed", 4, "i4", "i4"),
    np.dtype("uint4"): DTypeInfo("unsigned", 4, "u4", "ui4"),
}
_BY_NAME = {dtype.name: dtype for dtype in DTYPES}


def as_dtype(dtype: object) -> DType:
    """The dtype that a name, a `numpy.dtype` or a NumPy scalar type stands for."""
    if isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        dtype = np.dtype(dtype).name
    if not isinstance(dtype, str) or dtype not in _BY_NAME:
        raise Error(f"{dtype!r} is no dtype; choose from {dtype_names(EVERY)}")
    return _BY_NAME[dtype]


def short_name(dtype: DType) -> str:
    return DTYPES[dtype].short_name


def dtype_names(dtypes: DTypes) -> str:
    return ", ".join(dtype.name for dtype in dtypes)


@functools.cache
def finfo(dtype: DType) -> Any:
    """`numpy.finfo` that knows bfloat16 and the small floats."""
    return ml_dtypes.finfo(dtype)


@functools.cache
def limits_of(dtype: DType) -> tuple[int, int]:
    """The lowest and the highest value of an integer or a bool."""
    return (0, 1) if dtype == BOOL else (int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max))


@functools.cache
def has_value(dtype: DType, special: str) -> bool:
    """Whether a float dtype has "inf", "nan", "0.0" or "-0.0". Most small floats lack some of them."""
    with np.errstate(all="ignore"):
        return str(float(np.float32(special).astype(dtype))) == special


def accumulator(dtype: DType) -> DType:
    """The dtype in which sums and products of `dtype` are carried."""
    return dtype if (wider := DTYPES[dtype].accumulator) is None else wider


def is_float(dtype: DType) -> bool:
    return DTYPES[dtype].kind == "float"


def is_integral(dtype: DType) -> bool:
    """Of an integer or a bool. Ask this, and not "no float": a complex dtype is neither."""
    return DTYPES[dtype].kind in ("bool", "signed", "unsigned")


def is_unsigned(dtype: DType) -> bool:
    return DTYPES[dtype].kind in ("bool", "unsigned")


def is_complex(dtype: DType) -> bool:
    return DTYPES[dtype].kind == "complex"


def holds(wide: DType, narrow: DType) -> bool:
    """Whether the two are of one kind, and `wide` has the range and the digits of `narrow`."""
    if is_integral(wide) and is_integral(narrow):
        return limits_of(wide)[0] <= limits_of(narrow)[0] and limits_of(narrow)[1] <= limits_of(wide)[1]
    if (is_float(wide) and is_float(narrow)) or (is_complex(wide) and is_complex(narrow)):
        return bool(finfo(wide).nmant >= finfo(narrow).nmant and finfo(wide).maxexp >= finfo(narrow).maxexp)
    return False


def part_dtype(dtype: DType) -> DType:
    """That of the real and the imaginary part. Any other dtype is its own."""
    return finfo(dtype).dtype if is_complex(dtype) else dtype


def complex_dtype(part: DType) -> DType:
    return np.result_type(part, COMPLEX64)


def split_parts(array: Array) -> Array:
    """A complex array as a real one, with a last axis for the two parts. Any other array is returned as it is."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def join_parts(real: Array, imag: Array) -> Array:
    """Unlike `real + 1j * imag`, this keeps infinities and the signs of zeros."""
    parts = np.stack(np.broadcast_arrays(real, imag), -1)
    return np.ascontiguousarray(parts).view(complex_dtype(parts.dtype))[..., 0]


def array_of(numbers: Any, dtype: DType) -> Array:
    """Python numbers as `dtype`. Integers wrap, so that one list serves every dtype."""
    if is_integral(dtype) and dtype != BOOL:
        return np.array([int(number) % 2**64 for number in numbers], np.uint64).astype(dtype)
    with np.errstate(all="ignore"):
        return np.array(numbers, COMPLEX128 if is_complex(dtype) else FLOAT64).astype(dtype)


def bit_width(dtype: DType) -> int:
    return DTYPES[dtype].bits


def bits_of(array: Array) -> Array:
    """The array's bit patterns, as unsigned integers."""
    return array.view(f"uint{8 * array.itemsize}")


def underflow(dtype: DType) -> float:
    """The least positive float that every backend must keep."""
    return float(finfo(dtype).tiny if DTYPES[dtype].may_flush else finfo(dtype).smallest_subnormal)
