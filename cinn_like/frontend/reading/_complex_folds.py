"""Reductions of complex numbers, put together from ops that take them."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from cinn_like.ir import Region, Variable
from cinn_like.ops import NetBuilder


def product(b: NetBuilder, x: Variable, axes: list[int]) -> Variable:
    """In pairs. Relative errors add up, so every other order of the n - 1 multiplications has the same bound."""
    kept = [axis for axis in range(x.rank) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    x = b.reshape(b.transpose(x, [*axes, *kept]), [-1, *shape])
    while (count := x.shape[0]) > 1:
        ends = [0, count // 2, count // 2 * 2, count]
        first, second, odd = (b.slice(x, [0], [start], [end]) for start, end in itertools.pairwise(ends))
        x = b.concat([b.multiply(first, second), odd], 0)
    return b.reshape(x, shape)


def running_product(b: NetBuilder, x: Variable, axis: int, reverse: bool) -> Variable:
    """Each step doubles the number of factors that an element has."""
    x, size = b.reverse(x, [axis]) if reverse else x, x.shape[axis]
    for step in (2**power for power in range((size - 1).bit_length())):
        done, earlier, later = (
            b.slice(x, [axis], [start], [end]) for start, end in ((0, step), (0, size - step), (step, size))
        )
        x = b.concat([done, b.multiply(earlier, later)], axis)
    return b.reverse(x, [axis]) if reverse else x


def by_parts(
    b: NetBuilder, reduce: Callable[..., list[Variable]], x: Variable, init: complex, body: Region
) -> Variable:
    """Reduces the two parts as two real operands. That suits a body that only picks, such as a maximum."""

    def of_parts(inner: NetBuilder, *parts: Variable) -> list[Variable]:
        (z,) = _inlined(inner, body, [inner.complex(*parts[:2]), inner.complex(*parts[2:])])
        return [inner.real(z), inner.imag(z)]

    return b.complex(*reduce([b.real(x), b.imag(x)], [init.real, init.imag], of_parts))


def _inlined(b: NetBuilder, body: Region, arguments: Sequence[Variable]) -> list[Variable]:
    known: dict[Variable, Any] = dict(zip(body.inputs, arguments, strict=True))
    for node in body.nodes:
        known[node.outputs[0]] = getattr(b, node.op)(**node.map_operands(known.__getitem__), **node.attrs)
    return [known[x] for x in body.outputs]
