"""Which element of a matrix each thread holds, by the formulas of NVIDIA's PTX manual, and exact products.

The manual's `groupID` is `lane // 4`, and its `threadID_in_group` is `lane % 4`.
"""

from fractions import Fraction

import ml_dtypes
import numpy as np

DTYPES = dict(
    f16=np.float16,
    bf16=ml_dtypes.bfloat16,
    tf32=np.float32,
    f32=np.float32,
    f64=np.float64,
    e4m3=ml_dtypes.float8_e4m3fn,
    e5m2=ml_dtypes.float8_e5m2,
    s8=np.int8,
    u8=np.uint8,
    s32=np.int32,
)

INTEGER_PAIRS = [(a, b) for a in ("s8", "u8") for b in ("s8", "u8")]
FLOAT8_PAIRS = [(a, b) for a in ("e4m3", "e5m2") for b in ("e4m3", "e5m2")]


def size_of(kind):
    return np.dtype(DTYPES[kind]).itemsize


def place_in_a(lane, i, size):
    group, thread = divmod(lane, 4)
    if size == 1:
        return group + 8 * (4 <= i < 8 or i >= 12), thread * 4 + (i & 3) + 16 * (i >= 8)
    if size == 2:
        return group + 8 * (2 <= i < 4 or i >= 6), thread * 2 + (i & 1) + 8 * (i >= 4)
    return group + 8 * (i % 2), thread + 4 * (i // 2)


def place_in_b(lane, i, size):
    group, thread = divmod(lane, 4)
    if size == 1:
        return thread * 4 + (i & 3) + 16 * (i >= 4), group
    if size == 2:
        return thread * 2 + (i & 1) + 8 * (i >= 2), group
    return thread + 4 * i, group


def place_in_d(lane, i, size):
    """`mma` has at most 4 elements. `wgmma` repeats them for each further 8 columns."""
    group, thread = divmod(lane, 4)
    return group + 8 * (i % 4 >= 2), thread * 2 + (i & 1) + 8 * (i // 4)


def fragments(matrices, place):
    """Of a matrix for each warp: a row for each thread, with the elements that it holds."""
    count = matrices[0].size // 32
    places = np.array([[place(lane, i, matrices.itemsize) for i in range(count)] for lane in range(32)])
    assert len(np.unique(places.reshape(-1, 2), axis=0)) == matrices[0].size
    return np.ascontiguousarray(matrices[:, places[..., 0], places[..., 1]].reshape(-1, count))


def moves(verb, name, array, first):
    """The PTX that loads or stores each thread's row of `array`, and its registers from `first` on, as a vector."""
    width = max(array.itemsize, 4)
    registers = [f"%r{'d' if width == 8 else ''}{first + i}" for i in range(array[0].nbytes // width)]
    pairs = [(register, f"[%my_{name}+{width * i}]") for i, register in enumerate(registers)]
    lines = [f"{verb}.global.b{8 * width} {', '.join(pair if verb == 'ld' else pair[::-1])};" for pair in pairs]
    return "\n".join(lines), f"{{{', '.join(registers)}}}"


def whole_numbers(rng, kind, *shape):
    """Integers span their type. Floats are small enough that no sum of products needs rounding, even in float16."""
    if kind in ("s8", "u8"):
        return rng.integers(0, 256, shape).astype(DTYPES[kind])
    limit = 10**6 if kind == "s32" else 7
    return rng.integers(-limit, limit + 1, shape).astype(DTYPES[kind])


def whole_product(a, b, c):
    """a @ b + c, worked out in integers."""
    x, y, z = (each.astype(np.float64).astype(np.int64) for each in (a, b, c))
    total = (x @ y + z).astype(c.dtype)
    assert (total == x @ y + z).all()
    return total


def exact(x):
    return np.frompyfunc(Fraction, 1, 1)(x.astype(np.float64))
