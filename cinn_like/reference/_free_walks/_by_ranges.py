"""The step for any op: the reference works out its range for each walk's operands, and the noise comes from that."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from cinn_like.ir import Node
from cinn_like.ir.dtypes import Array, finfo, join_parts, part_dtype
from cinn_like.ops import OPS, Interpreter
from .._bounded import Bounded, moved, point
from .._interpreter import reference
from ._batching import batched
from ._rounding import LEAST_REACH, Rounding, Walks
from ._walked import Walked, marked, shared_if_equal, stretched, unknown_in

#: The bound of a sum is some thirty standard deviations of its real error. Noise of that size would keep solvers
#: from converging, so it takes this share. The biased walks still go by the whole.
_SHARE_OF_A_SUM = 1 / 4

#: Walks go through an op one by one if an operand would otherwise have more elements than this.
_MOST_AT_ONCE = 2**20


class ByRanges:
    def __init__(self, node: Node, salt: int, wide_sums: bool, from_float8: Sequence[bool]) -> None:
        """`from_float8` is for each input, as in `Bounded`."""
        self._node, self._plain, self._from_float8 = node, Interpreter(reference, wide_sums=wide_sums), from_float8
        self._batched = functools.cache(functools.partial(batched, node))
        self._rounding = functools.cache(lambda dtype: Rounding(node.op, part_dtype(dtype), salt))
        op = OPS[node.op]
        is_sum = op.sums or (op.regroups and any(x.shape != node.outputs[0].shape for x in node.inputs))
        self._share = _SHARE_OF_A_SUM if is_sum else 1

    def __call__(self, walks: Walks, inputs: Sequence[Walked]) -> Sequence[Walked]:
        return [self.drawn(walks, x) for x in self._ranges(inputs)]

    def _ranges(self, inputs: Sequence[Walked]) -> list[Bounded]:
        """With the walks along a first axis."""
        count = max((len(x.array) for x in inputs), default=1)
        fits = all(count * x.size <= _MOST_AT_ONCE for x in self._node.inputs)
        if inputs and fits and (node := self._batched(count)) is not None:
            return self._results(node, [(stretched(x.array, count), stretched(unknown_in(x), count)) for x in inputs])
        each = [
            self._results(
                self._node, [(x.array[walk % len(x.array)], unknown_in(x)[walk % len(x.array)]) for x in inputs]
            )
            for walk in range(count)
        ]
        return [moved(lambda *arrays: np.stack(arrays), *results) for results in zip(*each, strict=True)]

    def _results(self, node: Node, inputs: Sequence[tuple[Array, Array]]) -> list[Bounded]:
        operands = {}
        for x, (array, unknown), from_float8 in zip(node.inputs, inputs, self._from_float8, strict=True):
            operand = point(x.dtype, array, unknown)
            operands[x.name] = dataclasses.replace(operand, from_float8=True) if from_float8 else operand
        return self._plain.results(node, lambda x: operands[x.name], chained=True)

    def drawn(self, walks: Walks, x: Bounded) -> Walked:
        """A value from the range for each walk."""
        real = x.split
        if x.is_integral or not (rounds := real.low < real.high).any():
            return shared_if_equal(marked(x.wide, x.is_ambiguous))
        info, value = finfo(real.dtype), real.wide
        # An approximated function's range reaches past 0, where noise would change a tiny result's sign.
        radius = np.where(real.radius > 4 * float(info.tiny), real.radius, 0) if info.bits > 16 else real.radius
        least = np.where(rounds, LEAST_REACH * float(info.eps) * abs(value), 0)
        reach, bias = np.maximum(self._share * radius, least), np.maximum(radius, least)
        array = self._rounding(x.dtype)(walks, value, reach, bias)
        if (overflows := rounds & np.isinf(value)).any():
            keeps = overflows & walks.is_unrounded.reshape(-1, *[1] * (value.ndim - 1))
            array = np.where(keeps, np.where(value == math.inf, real.low, real.high), array)
        return marked(join_parts(array[..., 0], array[..., 1]) if x.is_complex else array, x.left_out)
