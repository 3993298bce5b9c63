"""The shapes that every family's grids draw on."""

from collections.abc import Iterable
from typing import Any

from ._operands import Input, tensor

EMPTY = [tensor(0, 3, 4), tensor(4, 0, 3), tensor(3, 4, 0)]

#: The shapes of the Shape group, by rising rank.
SHAPES = [
    tensor(),
    tensor(1),
    tensor(1024),
    tensor(512, 256),
    tensor(128, 64, 32),
    tensor(16, 8, 4, 2),
    tensor(16, 8, 4, 2, 1),
    tensor(1, 1, 1, 1),
    tensor(6, 1, 10),
    tensor(3, 2048),
    tensor(37, 11),
    *EMPTY,
]

#: Further shapes: axes of one size, which can be mixed up unnoticed by a shape check, and a batch of 1 at rank 6.
ODD_SHAPES = [tensor(64, 64), tensor(1, 2, 4, 2, 3, 3)]

#: An operand and an axis, for `once_a_lane`: every position of rows and of columns, then long lanes.
LANES = [(tensor(67, 67), 1), (tensor(67, 67), 0), (tensor(9, 8195), 1), (tensor(4099, 5), 0), (tensor(65539), 0)]

#: For the Dtype group: long enough for a vector loop of any width, with a tail.
PLAIN = tensor(5, 67)

RANK_8 = tensor(2, 3, 1, 2, 3, 2, 2, 5)

#: For the Sharded group. Over 4 devices, the first has shards of one element, and the second an empty shard.
EVEN, UNEVEN = tensor(4, 8), tensor(5, 7)

#: Room for every 16-bit pattern, and an odd tail.
LONG = tensor(65543)

#: Lengths on both sides of those at which XLA changes kernel.
SHORT_LENGTHS = [31, 33, 1023, 1025, 4095]
LONG_LENGTHS = [4096, 4099, 32767, 32771, 65535, 65539]

BROADCASTS = [
    dict(x=tensor(*x), y=tensor(*y))
    for x, y in [
        ((4, 5, 6), (4, 1, 6)),
        ((1, 5, 1), (4, 5, 6)),
        ((33, 1), (1, 65)),
        ((3, 6, 6), (6,)),
        ((5, 1), (2, 3, 5, 7)),
        ((4, 9), ()),
        ((), (4, 9)),
        ((0, 1), (1, 4)),
        ((1,), (3, 0)),
    ]
]


def alike(names: str, inputs: Iterable[Input]) -> list[dict[str, Any]]:
    """Rows in which the operands `names`, separated by spaces, are all of one kind."""
    return [dict.fromkeys(names.split(), x) for x in inputs]
