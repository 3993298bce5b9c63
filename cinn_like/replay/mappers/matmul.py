"""Products of matrices and vectors."""

import itertools
import math
from typing import Any

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import FLOATS, is_complex, is_integral
from cinn_like.ops import checked_axes, terms
from .._arguments import integers
from .._graph import Graph
from .._mapper import maps
from ._promotion import among_floats
from .binary import plus


def _promoted(g: Graph, x: Variable, y: Variable) -> tuple[Variable, Variable]:
    """A product promotes its operands only if one is complex."""
    if not (is_complex(x.dtype) or is_complex(y.dtype)):
        return x, y
    has_integers = is_integral(x.dtype) or is_integral(y.dtype)
    require(0 in (x.size, y.size) or not has_integers, "a complex factor does not mix with an integer or a bool")
    dtype = among_floats(x, y)
    return g.to(x, dtype), g.to(y, dtype)


@maps("matmul")
def matmul(g: Graph, x: Variable, y: Variable, transpose_x: bool = False, transpose_y: bool = False) -> Variable:
    x, y = _promoted(g, x, y)
    sizes = list(itertools.zip_longest(x.shape[-3::-1], y.shape[-3::-1], fillvalue=1))[::-1]
    # With no elements, Paddle compares neither the dtypes nor the batches.
    is_empty = 0 in (x.size, y.size)
    x = g.to(x, y.dtype) if is_empty else x
    if is_empty and any(1 not in (n, m) and n != m for n, m in sizes):
        batch = [max(pair) if min(pair) else 0 for pair in sizes]
        x, y = (g.filled([*batch, *each.shape[-2:]], 0, each.dtype) for each in (x, y))
    return g.matmul(x, y, transpose_x, transpose_y)


@maps("__matmul__")
def at(g: Graph, x: Variable, y: Variable) -> Variable:
    x, y = _promoted(g, x, y)
    return matmul(g, x, g.to(y, x.dtype))


@maps("__rmatmul__")
def reflected_at(g: Graph, x: Variable, y: Variable) -> Variable:
    x, y = _promoted(g, x, y)
    return matmul(g, g.to(y, x.dtype), x)


@maps("mm")
def mm(g: Graph, input: Variable, mat2: Variable) -> Variable:
    return matmul(g, input, mat2)


@maps("bmm")
def bmm(g: Graph, x: Variable, y: Variable) -> Variable:
    require(x.rank == y.rank == 3, "x and y must have rank 3")
    require(x.shape[0] == y.shape[0], "x and y must have one batch size")
    return g.matmul(x, y)


@maps("dot")
def dot(g: Graph, x: Variable, y: Variable) -> Variable:
    require(x.rank == y.rank and x.rank in (1, 2), "x and y must both have rank 1, or both rank 2")
    if x.shape != y.shape:
        require(0 in (x.size, y.size), "x and y must have one shape")
        return g.filled([n if m else 0 for n, m in zip(x.shape[:-1], y.shape[:-1], strict=True)], 0, x.dtype)
    batch, length = x.shape[:-1], x.shape[-1]
    g.draw(x, terms)
    g.draw(y, terms)
    return g.reshape(g.matmul(g.reshape(x, [*batch, 1, length]), g.reshape(y, [*batch, length, 1])), batch)


@maps("outer")
def outer(g: Graph, x: Variable, y: Variable) -> Variable:
    dtype = among_floats(x, y)
    return g.multiply(g.reshape(g.to(x, dtype), [x.size, 1]), g.reshape(g.to(y, dtype), [1, y.size]))


@maps("tensordot")
def tensordot(g: Graph, x: Variable, y: Variable, axes: Any = 2) -> Variable:
    named = _contracted_axes(x, axes)
    of_x, of_y = checked_axes(named[0], x.rank), checked_axes(named[1], y.rank)
    g.draw(x, terms)
    g.draw(y, terms)
    x, y = _promoted(g, x, y)
    for a, b in zip(of_x, of_y, strict=True):
        n, m = x.shape[a], y.shape[b]
        require(n == m or 1 in (n, m), f"axis {a} of x has size {n} and axis {b} of y {m}; they must be equal or 1")
        if n != m:  # a factor of size 1 comes out of the sum
            x, y = (x, g.reduce_sum(y, [b], True)) if n == 1 else (g.reduce_sum(x, [a], True), y)
    left, right = [a for a in range(x.rank) if a not in of_x], [b for b in range(y.rank) if b not in of_y]
    rows, columns, inner = [x.shape[a] for a in left], [y.shape[b] for b in right], math.prod(x.shape[a] for a in of_x)
    x = g.shaped(g.permuted(x, [*left, *of_x]), [math.prod(rows), inner])
    y = g.shaped(g.permuted(y, [*of_y, *right]), [inner, math.prod(columns)])
    return g.shaped(g.matmul(x, y), rows + columns)


def _contracted_axes(x: Variable, axes: Any) -> tuple[list[int], list[int]]:
    """If one list of axes is shorter or missing, Paddle completes it from the other."""
    if type(axes) is int:
        require(0 <= axes <= x.rank, "axes must be from 0 to the rank")
        return list(range(x.rank - axes, x.rank)), list(range(axes))
    is_nested = isinstance(axes, list | tuple) and axes and not isinstance(axes[0], int)
    lists: list[Any] = [*(axes if is_nested else [axes]), []]
    first, second = integers("axes", lists[0]), integers("axes", lists[1])
    return first + second[len(first) :], second + first[len(second) :]


@maps("nn.functional.linear")
def linear(g: Graph, x: Variable, weight: Variable, bias: Variable | None = None) -> Variable:
    is_usual = bias is None or (bias.dtype, bias.shape) == (x.dtype, weight.shape[1:])
    if is_usual and weight.rank == 2 and weight.dtype == x.dtype in FLOATS:
        return g.linear(x, weight, bias)
    product = matmul(g, x, weight)
    return product if bias is None else plus(g, product, bias)
