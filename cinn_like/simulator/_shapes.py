"""How a tensor of an XLA shape lies in memory."""

import math
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import BOOL, DTYPES, Array, DType, short_name
from cinn_like.ptx import Unknown
from ._schema import name_of

#: By XLA's names, which are ours in upper case, but for the signed integers and the booleans.
_DTYPES = {short_name(dtype).upper().replace("BOOL", "PRED").replace("I", "S"): dtype for dtype in DTYPES}


def dtype_of(shape: Any) -> DType:
    if (name := name_of(shape, "element_type")) not in _DTYPES:
        raise Unknown(f"the element type {name}")
    return _DTYPES[name]


def leaves_of(shape: Any) -> dict[tuple[int, ...], Any]:
    """The tensors of a shape, by their positions in its tuples."""
    if name_of(shape, "element_type") != "TUPLE":
        return {(): shape}
    return {(i, *index): leaf for i, part in enumerate(shape.tuple_shapes) for index, leaf in leaves_of(part).items()}


def size_of(shape: Any) -> int:
    """In bytes."""
    bits: int = shape.layout.element_size_in_bits or 8 * dtype_of(shape).itemsize
    return -(-math.prod(shape.dimensions) * bits // 8)


def from_bytes(data: Array, shape: Any) -> Array:
    if bits := shape.layout.element_size_in_bits:  # several elements share a byte, the first in its low bits
        data = (data[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1).reshape(-1)
    elements = data != 0 if dtype_of(shape) == BOOL else data.view(dtype_of(shape))
    return _unflattened(elements[: math.prod(shape.dimensions)], shape)


def to_bytes(array: Array, shape: Any) -> Array:
    data = in_memory_order(array, shape).view(np.uint8)
    if not (bits := shape.layout.element_size_in_bits):
        return data
    rows = np.pad(data & (1 << bits) - 1, (0, -len(data) % (8 // bits))).reshape(-1, 8 // bits)
    return np.asarray(np.bitwise_or.reduce(rows << np.arange(0, 8, bits, dtype=np.uint8), axis=1))


def in_memory_order(array: Array, shape: Any) -> Array:
    return np.ascontiguousarray(array.transpose(_major_to_minor(shape))).reshape(-1)


def values_of(literal: Any) -> Array:
    """A literal has a field for each element type, with either numbers or bytes."""
    dtype, stored = dtype_of(literal.shape), getattr(literal, f"{name_of(literal.shape, 'element_type').lower()}s")
    part = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    flat = np.frombuffer(stored, dtype) if isinstance(stored, bytes) else np.array(stored, part).view(dtype)
    return _unflattened(flat, literal.shape)


def _major_to_minor(shape: Any) -> list[int]:
    return (
        list(reversed(shape.layout.minor_to_major)) if shape.HasField("layout") else list(range(len(shape.dimensions)))
    )


def _unflattened(flat: Array, shape: Any) -> Array:
    order = _major_to_minor(shape)
    return flat.reshape([shape.dimensions[axis] for axis in order]).transpose(np.argsort(order))
