"""A warp's matrix instructions: `ldmatrix`, `stmatrix` and `mma`.

A matrix is spread over a warp's registers in tiles of 8 rows, each held by one register of every thread. Row r of a
tile lies in threads 4r to 4r + 3, which each hold the next few of its elements.
"""

from collections.abc import Sequence

import numpy as np

from .._errors import Unknown
from .._operands import Operands, Source
from .._rounding import Exact, canonical, exact_fma, rounded
from .._spaces import Request
from .._table import Form, performs
from .._threads import Step, Threads
from .._types import F64, TYPES, U32, WARP, Array, Type, bits_of

_TF32_MASK = 0xFFFFE000

_EIGHT_BITS = [f"{a}.{b}" for kinds in (("s8", "u8"), ("e4m3", "e5m2")) for a in kinds for b in kinds]
INTEGER_FACTORS, FLOAT8_FACTORS = _EIGHT_BITS[:4], _EIGHT_BITS[4:]


def require_whole_warps(threads: Threads, operands: Operands) -> None:
    if (threads.mask.reshape(-1, WARP).sum(1) % WARP).any():
        raise Unknown(f"a matrix instruction in part of a warp ({operands.statement})")


def tiles_of(threads: Threads, registers: Sequence[Array], of: Type) -> Array:
    """As [warp, register, row, column], for the active warps."""
    words = np.stack([threads.of_active(x) for x in registers])
    return words.view(of.dtype).reshape(len(registers), len(threads.lanes) // WARP, 8, -1).swapaxes(0, 1)


def registers_of(threads: Threads, tiles: Array) -> list[Array]:
    """The inverse of `tiles_of`."""
    words = np.ascontiguousarray(tiles.swapaxes(0, 1)).reshape(tiles.shape[1], len(threads.lanes), -1)
    return [threads.from_active(x.view(f"u{x.shape[1] * x.itemsize}").reshape(-1)) for x in words]


def numbers_of(x: Array, of: Type) -> Array:
    """In a type that holds sums of their products. A tensor core ignores the bits that a TF32 number lacks."""
    if of.name == "tf32":
        x = (bits_of(x) & _TF32_MASK).view(np.float32)
    return x.astype(np.float64 if of.is_float else np.int64)


def left_factor(tiles: Array, m: int) -> Array:
    """Its tiles go down the rows first, and then along k."""
    warps, count, _, columns = tiles.shape
    return tiles.reshape(warps, count * 8 // m, m, columns).swapaxes(1, 2).reshape(warps, m, -1)


def accumulator(threads: Threads, registers: Sequence[Array], of: Type, m: int) -> Array:
    """A thread holds two neighbours of each 8x8 tile, in two registers or as a pair. Tiles go down the rows first."""
    tiles = tiles_of(threads, registers, of)
    if of.size > 2:
        tiles = np.stack([tiles[:, 0::2], tiles[:, 1::2]], axis=-1).reshape(len(tiles), -1, 8, 8)
    return left_factor(tiles, m)


def accumulator_registers(threads: Threads, matrix: Array) -> list[Array]:
    """The inverse of `accumulator`."""
    warps, m, n = matrix.shape
    tiles = matrix.reshape(warps, m, n // 8, 8).swapaxes(1, 2).reshape(warps, -1, 8, 8)
    if matrix.itemsize > 2:
        tiles = np.stack([tiles[..., 0::2], tiles[..., 1::2]], axis=2).reshape(warps, -1, 8, 4)
    return registers_of(threads, tiles)


def multiplied(form: Form, a: Array, b: Array, c: Array) -> Array:
    """a @ b + c. The manual leaves the rounding of floats open. Measurements show that tensor cores truncate."""
    to = form.types[0]
    if to is F64:  # this alone is defined, as a chain of fused multiply-adds
        for k in range(a.shape[-1]):
            x, y, z = (each.reshape(-1) for each in np.broadcast_arrays(a[..., k, None], b[..., None, k, :], c))
            c = rounded(exact_fma(x, y, z, form.rounding), F64, form.rounding).reshape(c.shape)
        return c
    if not to.is_float:
        total = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64) + c
        return (np.clip(total, -(2**31), 2**31 - 1) if "satfinite" in form else total).astype(np.int32)
    total = a @ b + c
    nearest = rounded(Exact(total), to, "rn")
    return canonical(np.where(np.isinf(nearest), nearest, rounded(Exact(total), to, "rz")) if to.size == 4 else nearest)


def word_type(of: Type) -> Type:
    return TYPES["b64"] if of is F64 else U32


#: The depth k that goes with a factor's size in bytes, for m = 16 and for m = 8.
_DEPTHS = {(16, 1): (16, 32), (16, 2): (8, 16), (16, 4): (4, 8), (16, 8): (4, 8, 16), (8, 1): (16,), (8, 8): (4,)}


@performs(
    "mma.sync.aligned.shape.row.col",
    "f16.f16.f16.f16 f32.f16.f16.f32 f32.bf16.bf16.f32 f32.tf32.tf32.f32 "
    + " ".join(f"{total}.{factors}.{total}" for factors in FLOAT8_FACTORS for total in ("f16", "f32")),
    collective=True,
)
@performs("mma.sync.aligned.shape.row.col", "f64.f64.f64.f64", knows="rn rz rm rp", collective=True)
@performs(
    "mma.sync.aligned.shape.row.col",
    " ".join(f"s32.{factors}.s32" for factors in INTEGER_FACTORS),
    knows="satfinite",
    collective=True,
)
def _multiply_accumulate(form: Form, operands: Operands) -> Step:
    (m, n, k), (_, of_a, of_b, of_c) = form.shape, form.types
    if n != 8 or k not in _DEPTHS.get((m, of_a.size), ()) or ".col.row" in operands.statement.spelling:
        raise Unknown(f"the instruction {operands.statement.spelling}")
    writes = operands.targets(0)
    reads = [operands.sources(i, word_type(of)) for i, of in enumerate(form.types[1:], 1)]

    def step(threads: Threads) -> None:
        require_whole_warps(threads, operands)
        a, b, c = ([read(threads) for read in each] for each in reads)
        left = left_factor(tiles_of(threads, a, of_a), m)
        right = left_factor(tiles_of(threads, b, of_b), n).swapaxes(1, 2)  # it is held by columns
        addend = accumulator(threads, c, of_c, m)
        total = multiplied(form, numbers_of(left, of_a), numbers_of(right, of_b), numbers_of(addend, of_c))
        for write, values in zip(writes, accumulator_registers(threads, total), strict=True):
            write(threads, values)

    return step


_MOVES = "trans shared x1 x2 x4"


def _rows_in_memory(form: Form, operands: Operands, threads: Threads, address: Source, count: int) -> Request:
    """The first 8 threads of a warp give the addresses of the first tile's rows, the next 8 of the second's."""
    if form.shape != (8, 8):
        raise Unknown(f"the instruction {operands.statement.spelling}")
    require_whole_warps(threads, operands)
    gives_one = threads.lanes % WARP < 8 * count
    return threads.request(
        operands.statement, threads.lanes[gives_one], threads.of_active(address(threads))[gives_one], 16
    )


@performs("ldmatrix.sync.aligned.shape", "b16", knows=_MOVES, collective=True)
def _load_matrix(form: Form, operands: Operands) -> Step:
    writes, address = operands.targets(0), operands.address(1)

    def step(threads: Threads) -> None:
        request = _rows_in_memory(form, operands, threads, address, len(writes))
        tiles = threads.spaces["shared"].load(request, form.type.dtype).reshape(-1, len(writes), 8, 8)
        for write, x in zip(
            writes, registers_of(threads, tiles.swapaxes(2, 3) if "trans" in form else tiles), strict=True
        ):
            write(threads, x)

    return step


@performs("stmatrix.sync.aligned.shape", "b16", knows=_MOVES, collective=True)
def _store_matrix(form: Form, operands: Operands) -> Step:
    address, reads = operands.address(0), operands.sources(1, U32)

    def step(threads: Threads) -> None:
        request = _rows_in_memory(form, operands, threads, address, len(reads))
        tiles = tiles_of(threads, [read(threads) for read in reads], form.type)
        threads.spaces["shared"].store(request, (tiles.swapaxes(2, 3) if "trans" in form else tiles).reshape(-1, 8))

    return step
