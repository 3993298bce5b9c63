"""PTX's types, and how values are packed into registers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

#: By their size in bytes.
UNSIGNED: dict[int, np.dtype[Any]] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}

WARP = 32


@dataclass(frozen=True, eq=False)
class Type:
    name: str
    #: How NumPy holds a value. A pair is held as its bits.
    dtype: np.dtype[Any]
    is_float: bool = False
    #: The type of each half of a pair.
    half: "Type | None" = None

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize


_FLOATS = dict(
    f16=np.float16,
    bf16=ml_dtypes.bfloat16,
    f32=np.float32,
    tf32=np.float32,
    f64=np.float64,
    e4m3=ml_dtypes.float8_e4m3fn,
    e5m2=ml_dtypes.float8_e5m2,
    e2m1=ml_dtypes.float4_e2m1fn,
    ue8m0=ml_dtypes.float8_e8m0fnu,
)

TYPES = {"pred": Type("pred", np.dtype(bool))}
TYPES |= {f"{kind}{8 * size}": Type(f"{kind}{8 * size}", dtype) for kind in "bu" for size, dtype in UNSIGNED.items()}
TYPES |= {f"s{8 * size}": Type(f"s{8 * size}", np.dtype(f"i{size}")) for size in UNSIGNED}
TYPES |= {name: Type(name, np.dtype(scalar), is_float=True) for name, scalar in _FLOATS.items()}
TYPES |= {
    f"{name}x2": Type(f"{name}x2", UNSIGNED[2 * TYPES[name].size], TYPES[name].is_float, TYPES[name])
    for name in ("f16", "bf16", "f32", "e4m3", "e5m2", "ue8m0", "s16", "u16")
}
TYPES["e2m1x2"] = Type("e2m1x2", UNSIGNED[1], is_float=True, half=TYPES["e2m1"])  # two nibbles

PRED, U32, S32, U64, F32, F64 = (TYPES[name] for name in ("pred", "u32", "s32", "u64", "f32", "f64"))


def bits_of(x: Array) -> Array:
    return x.view(UNSIGNED[x.itemsize])


def unpacked(x: Array, count: int) -> list[Array]:
    """The bits of each value in `count` equal parts, the lowest first."""
    parts = np.ascontiguousarray(x).view(UNSIGNED[x.itemsize // count])
    return [parts[i::count].copy() for i in range(count)]


def packed(parts: Sequence[Array]) -> Array:
    """The inverse of `unpacked`."""
    size = parts[0].itemsize
    table = np.empty((max(map(len, parts)), len(parts)), UNSIGNED[size])
    for i, part in enumerate(parts):
        table[:, i] = bits_of(part)
    return table.view(UNSIGNED[size * len(parts)]).reshape(-1)
