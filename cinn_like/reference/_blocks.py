"""Works out a pointwise op on large tensors block by block, so that its temporaries stay small."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from cinn_like.ir import Node, Shape, TensorType, Variable
from cinn_like.ir.dtypes import Array
from cinn_like.ops import OPS
from ._bounded import Bounded, moved
from ._noise import WALKS
from ._threads import in_parallel
from ._walks import PACKED_DTYPES, Packed, Sampled, packed, viewed, walks_of, with_walks

BLOCK = 2**15

Index = tuple[slice, ...]

_POINTWISE_FAMILIES = ("unary", "binary", "special", "elementwise")


def is_pointwise(node: Node) -> bool:
    """Whether it can be given any part of its operands, or many of them stacked."""
    if not (OPS[node.op].family in _POINTWISE_FAMILIES or node.op in ("cast", "reduce_precision", "clamp")):
        return False
    return len(node.outputs) == 1 and bool(node.inputs) and all(x.shape == node.outputs[0].shape for x in node.inputs)


def blocks_of(shape: Shape, size: int = BLOCK) -> Iterator[Index]:
    """In row-major order. Each has at most `size` elements."""
    if math.prod(shape) <= size:
        yield ()
    elif (row := math.prod(shape[1:])) <= size:
        yield from ((slice(first, first + size // row),) for first in range(0, shape[0], size // row))
    else:
        yield from ((slice(i, i + 1), *rest) for i in range(shape[0]) for rest in blocks_of(shape[1:], size))


def in_blocks(
    node: Node, operands: Mapping[Variable, Bounded], work: Callable[[dict[Variable, Bounded], int], Bounded]
) -> Bounded:
    """`work` gets a block of each operand, and a position that no other block's elements have."""
    shape, dtype = node.outputs[0].shape, node.outputs[0].dtype
    indices = list(blocks_of(shape))
    whole = {name: x.kept() if isinstance(x, Packed) else x for name, x in operands.items()}

    def block(number: int) -> Bounded:
        x = work({name: viewed(x, operator.itemgetter(indices[number])) for name, x in whole.items()}, number * BLOCK)
        return packed(x) if dtype in PACKED_DTYPES else x

    return _joined(TensorType(dtype, shape), indices, in_parallel(block, range(len(indices)), BLOCK))


def _joined(whole: TensorType, indices: Sequence[Index], blocks: Sequence[Bounded]) -> Bounded:
    def join(*parts: Array) -> Array:
        result = np.empty(whole.shape, parts[0].dtype)
        for index, part in zip(indices, parts, strict=True):
            result[index] = part
        return result

    each = [x.ranges if isinstance(x, Packed) else x for x in blocks]
    ranges = moved(join, *each)
    if all(sums := [x.exponent_sums for x in each]):
        up, down = zip(*sums, strict=True)  # type: ignore[misc]
        ranges = dataclasses.replace(ranges, exponent_sums=(join(*up), join(*down)))
    unspecified = join(*(x.unspecified if isinstance(x, Packed | Sampled) else x.left_out for x in blocks))
    if any(isinstance(x, Sampled) for x in blocks):
        return with_walks(ranges, np.stack(list(map(join, *map(walks_of, blocks)))), unspecified)
    if not any(offsets := [x.offsets if isinstance(x, Packed) else None for x in blocks]):
        return ranges
    kept = [join(*(np.float32(0) if own is None else own(walk) for own in offsets)) for walk in range(WALKS)]
    return Packed(ranges.value, kept.__getitem__, ranges, unspecified)
