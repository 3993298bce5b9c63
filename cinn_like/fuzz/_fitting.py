"""Brings a tensor to another shape with one op that moves data."""

import math
from collections.abc import Callable

import numpy as np

from cinn_like.generate.growing import PartialProgram
from cinn_like.ir import Error, Shape, TensorType, Variable
from cinn_like.ops import Draw


class Fitter:
    def __init__(
        self,
        partial: PartialProgram,
        d: Draw,
        operand: Callable[[TensorType], Variable],
        start: Callable[[int], Variable],
    ) -> None:
        """`operand` makes a tensor of a type. `start` makes a dynamic slice's start, given its largest legal value."""
        self._partial, self._d, self._operand, self._start = partial, d, operand, start

    def relative_of(self, shape: Shape) -> Shape:
        """A shape from which `fit` reaches `shape`."""
        d, axis = self._d, self._d.axis(len(shape)) % max(len(shape), 1)
        changed = [position == axis or d.flip(0.2) for position in range(len(shape))]
        relatives = [
            d.rng.permutation(shape).tolist(),
            d.rng.permutation(shape).tolist(),
            [size for size, drop in zip(shape, changed, strict=True) if not drop],
            [size for size, keep in zip(shape, changed, strict=True) if keep],
            [1 if stretch else size for size, stretch in zip(shape, changed, strict=True)],
            [size + grow * d.choice((1, 2, 3, size)) for size, grow in zip(shape, changed, strict=True)],
            [size - cut * d.integer(0, size // 2) for size, cut in zip(shape, changed, strict=True)],
            [*shape[:axis], math.prod(shape[axis : axis + 2]), *shape[axis + 2 :]],
        ]
        return tuple(d.choice(relatives))

    def fit(self, x: Variable, shape: Shape) -> Variable:
        """`Error` if no one op does it. A tensor that has the shape already is transposed, reversed or rotated."""
        ways = [self._transposed, self._reshaped, self._broadcast, self._sliced, self._padded, self._joined]
        if x.shape == shape:
            ways = [self._transposed, self._reversed, self._rolled]
        for position in map(int, self._d.rng.permutation(len(ways))):
            with self._partial.tentatively():
                if (fitted := ways[position](x, shape)) is not None:
                    return fitted
        raise Error(f"{x} does not fit {shape}")

    def _transposed(self, x: Variable, shape: Shape) -> Variable | None:
        if sorted(x.shape) != sorted(shape):
            return None
        axes = np.empty(x.rank, int)
        axes[np.argsort(shape, stable=True)] = np.lexsort([self._d.rng.random(x.rank), np.array(x.shape)])
        order = axes.tolist()
        return None if order == list(range(x.rank)) else self._partial.call("transpose", x=x, axis=order)

    def _reshaped(self, x: Variable, shape: Shape) -> Variable | None:
        return self._partial.call("reshape", x=x, shape=shape) if x.size == math.prod(shape) else None

    def _reversed(self, x: Variable, shape: Shape) -> Variable | None:
        return self._partial.call("reverse", x=x, axis=self._d.axes(x.rank, at_least=1)) if x.rank else None

    def _rolled(self, x: Variable, shape: Shape) -> Variable | None:
        if not (axes := [axis for axis, size in enumerate(shape) if size > 1]):
            return None
        axis = self._d.choice(axes)
        cut = self._d.integer(1, shape[axis] - 1)
        ranges = [(cut, shape[axis]), (0, cut)]
        parts = [self._partial.call("slice", x=x, axes=[axis], starts=[start], ends=[end]) for start, end in ranges]
        return self._partial.call("concat", xs=parts, axis=axis)

    def _broadcast(self, x: Variable, shape: Shape) -> Variable | None:
        for _ in range(6 if x.rank <= len(shape) else 0):
            axes = sorted(self._d.rng.permutation(len(shape))[: x.rank].tolist())
            if all(size in (1, shape[axis]) for size, axis in zip(x.shape, axes, strict=True)):
                return self._partial.call("broadcast_to", x=x, out_shape=shape, broadcast_axes=axes)
        return None

    def _sliced(self, x: Variable, shape: Shape) -> Variable | None:
        d, room = self._d, _differences(x.shape, shape)
        if not room or min(room) < 0:
            return None
        if d.flip(0.3):
            return self._partial.call("dynamic_slice", x=x, starts=list(map(self._start, room)), sizes=shape)
        strides = [1 + (spare >= size - 1 and d.flip(0.25)) for size, spare in zip(shape, room, strict=True)]
        spans = [max((size - 1) * stride + 1, 0) for size, stride in zip(shape, strides, strict=True)]
        starts = [d.choice((0, spare, d.integer(0, spare))) for spare in _differences(x.shape, tuple(spans))]
        ends = [start + span for start, span in zip(starts, spans, strict=True)]
        return self._partial.call("slice", x=x, axes=[], starts=starts, ends=ends, strides=strides)

    def _padded(self, x: Variable, shape: Shape) -> Variable | None:
        d, missing = self._d, _differences(shape, x.shape)
        if not missing or (max(missing) <= 0 and d.flip(0.7)):
            return None
        low = [d.choice((0, cells, cells // 2, d.integer(-1, 1))) for cells in missing]
        high = [cells - before for cells, before in zip(missing, low, strict=True)]
        return self._partial.call("pad", x=x, low=low, high=high, value=d.choice((0, 0, 1)))

    def _joined(self, x: Variable, shape: Shape) -> Variable | None:
        missing = _differences(shape, x.shape)
        if np.count_nonzero(missing) != 1 or max(missing) <= 0:
            return None
        axis = int(np.argmax(missing))
        rest = self._operand(TensorType(x.dtype, (*shape[:axis], missing[axis], *shape[axis + 1 :])))
        return self._partial.call("concat", xs=[x, rest] if self._d.flip() else [rest, x], axis=axis)


def _differences(shape: Shape, other: Shape) -> list[int]:
    """Empty if the ranks differ."""
    return [a - b for a, b in zip(shape, other, strict=True)] if len(shape) == len(other) else []
