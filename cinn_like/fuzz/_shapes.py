"""The shapes from which programs start. XLA picks its kernels by size, rank and the length of an axis."""

import math
from collections.abc import Callable

from cinn_like.ir import Shape
from cinn_like.ops import Draw

#: Draws a shape of the given rank, or of a rank of its own choosing for None.
ShapeSampler = Callable[[Draw, int | None], Shape]

#: Around the widths of vectors and tiles.
_MIDDLING = (7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 96, 127, 128, 129)


def _shuffled(d: Draw, sizes: list[int]) -> Shape:
    return tuple(d.rng.permutation(sizes).tolist())


def small(d: Draw, rank: int | None) -> Shape:
    """Axes often share a size, so that a compiler that mixes two up gives wrong values and no error."""
    rank = d.choice((0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4)) if rank is None else rank
    shared, chance = d.integer(2, 6), d.choice((0, 0.5, 1))
    sizes = (1, 2, 3, 4, 5, 6, 8, 12) if rank > 1 else (4, 6, 8, 9, 12, 17, 40, 130, 300)
    return tuple(
        0 if d.flip(0.005) else shared if rank > 1 and d.flip(chance) else d.choice(sizes) for _ in range(rank)
    )


def tiny(d: Draw, rank: int | None) -> Shape:
    """For gradients, which the reference works out one element at a time."""
    return tuple(d.integer(2, 4 - (rank or 0) // 3) for _ in range(d.choice((1, 2, 2)) if rank is None else rank))


def deep(d: Draw, rank: int | None) -> Shape:
    """Up to eight axes, with a few elements or some thousands."""
    sizes = [d.choice((1, 2, 2, 3)) for _ in range(rank or d.integer(5, 8))]
    least = d.choice((0, 2**12))
    while math.prod(sizes) < least:
        sizes[d.axis(len(sizes))] += 1
    return tuple(sizes)


def middling(d: Draw, rank: int | None) -> Shape:
    """Several axes of a vector's width or more, and some thousands of elements."""
    rank, least = rank or d.choice((2, 2, 2, 3, 3, 4)), d.choice((2**8, 2**12, 2**12))
    for _ in range(20):
        sizes = [d.choice(_MIDDLING) if axis < 2 or d.flip(0.3) else d.integer(1, 5) for axis in range(rank)]
        if rank > 1 and d.flip(0.25):
            sizes[1] = sizes[0]
        if least <= math.prod(sizes) <= 5 * 2**12:
            return _shuffled(d, sizes)
    return _shuffled(d, [17, *[4] * (rank - 1)])


def long(d: Draw, rank: int | None) -> Shape:
    """One axis at or just past a power of two, so that a last tile is nearly empty. The others are tiny."""
    rank = rank or d.choice((1, 2, 2, 2, 2, 3, 3))
    length = 2 ** d.choice((7, 8, 10, 11, 12, 12, 13, 14, 15, 15, 16)) + d.choice((0, 1, 1, 1, 2, 3))
    sizes = [length]
    for _ in range(rank - 1):
        sizes.append(min(d.choice((1, 2, 2, 3, 3, 4)), max(1, 2**17 // math.prod(sizes))))
    return _shuffled(d, sizes)
