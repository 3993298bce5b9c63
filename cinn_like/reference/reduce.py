"""Ops that combine the elements along some axes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import BOOL, INT64, Array
from cinn_like.ops import aligned_shapes, checked_axes
from cinn_like.ops.reduce import reduced_axes
from . import _arithmetic as arithmetic
from ._bounded import Bounded, exact, ordered, possible_winners, reshaped
from ._interpreter import reference
from ._products import multiplied
from ._sums import total


@reference("reduce_sum")
def _reduce_sum(x: Bounded, axis: Sequence[int], keepdim: bool) -> Bounded:
    axes = reduced_axes(axis, x.rank)
    if x.dtype != BOOL:
        return total(x, axes, keepdim)
    return _ordered(np.sum, arithmetic.convert(x, INT64), axes, keepdim)


@reference("reduce_prod")
def _reduce_prod(x: Bounded, axis: Sequence[int], keepdim: bool) -> Bounded:
    axes = reduced_axes(axis, x.rank)
    count = math.prod(x.shape[a] for a in axes)
    return multiplied(lambda ufunc, a: ufunc.reduce(a, axes, a.dtype, keepdims=keepdim), x, count)


def _ordered(pick: Callable[..., Any], x: Bounded, axis: Sequence[int], keepdim: bool) -> Bounded:
    along: dict[str, Any] = dict(axis=reduced_axes(axis, x.rank), keepdims=keepdim)
    return ordered(functools.partial(pick, **along), x, x.left_out.any(**along))


def _logical(pick: Callable[..., Any], x: Bounded, axis: Sequence[int], keepdim: bool) -> Bounded:
    return _ordered(pick, arithmetic.convert(x, BOOL), axis, keepdim)


reference.each(_ordered, reduce_max=np.max, reduce_min=np.min)
reference.each(_logical, reduce_all=np.all, reduce_any=np.any)


def _first_largest(value: Array, low: Array, high: Array, x: Bounded, axis: int, keep_dim: bool) -> Bounded:
    """The winner lies between the first and the last element that can win."""
    position = np.argmax(value, axis, keepdims=keep_dim)
    left_out = np.asarray(x.left_out.any(axis, keepdims=keep_dim))
    if x.is_exact:
        return exact(position, left_out)
    can_win = possible_winners(np.moveaxis(low, axis, -1), np.moveaxis(high, axis, -1))
    first, last = can_win.argmax(-1), can_win.shape[-1] - 1 - can_win[..., ::-1].argmax(-1)
    nan_wins = np.isnan(value).any(axis, keepdims=keep_dim)
    first, last = (np.where(nan_wins, position, np.reshape(end, position.shape)) for end in (first, last))
    return Bounded(position, first, last, left_out)


@reference("argmax")
def _argmax(x: Bounded, axis: int, keep_dim: bool) -> Bounded:
    return _first_largest(x.wide, x.low, x.high, x, axis, keep_dim)


@reference("argmin")
def _argmin(x: Bounded, axis: int, keep_dim: bool) -> Bounded:
    mirror = np.negative if x.is_float else np.invert
    return _first_largest(mirror(x.wide), mirror(x.high), mirror(x.low), x, axis, keep_dim)


@reference("softmax")
def _softmax(x: Bounded, axes: Sequence[int], **_: str) -> Bounded:
    if x.value.size == 0:
        return x
    wide = arithmetic.widened(x)
    shifted = arithmetic.subtract(wide, _ordered(np.max, wide, axes, keepdim=True), chained=False)
    powers = arithmetic.exp(shifted)
    shares = arithmetic.divide(powers, total(powers, checked_axes(axes, x.rank), keepdims=True), chained=False)
    return arithmetic.convert(shares, x.dtype)


@reference("norm")
def _norm(x: Bounded, axis: int, epsilon: float) -> Bounded:
    wide = arithmetic.widened(x)
    squares = total(arithmetic.multiply(wide, wide, chained=False), (axis,), keepdims=True)
    # The root and the quotient may become one product with an approximated rsqrt.
    length = arithmetic.sqrt(arithmetic.add(squares, arithmetic.number(epsilon, wide.dtype)), ulps=4)
    return arithmetic.convert(arithmetic.divide(wide, length, chained=False), x.dtype)


@reference("elementwise_add_grad")
def _elementwise_add_grad(dout: Bounded, x: Bounded, y: Bounded, axis: int) -> list[Bounded]:
    return [
        reshaped(total(dout, tuple(a for a, size in enumerate(aligned) if size == 1)), operand.shape)
        for operand, aligned in zip((x, y), aligned_shapes(x.shape, y.shape, axis), strict=True)
    ]
