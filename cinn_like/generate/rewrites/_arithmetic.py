"""The calls in a pattern that make no node: they are evaluated while the pattern is filled."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cinn_like.ir import Variable

#: These are evaluated only if all their arguments are numbers. On a tensor they are ops.
ARITHMETIC: dict[str, Callable[..., Any]] = dict(
    add=operator.add,
    subtract=operator.sub,
    multiply=operator.mul,
    divide=operator.truediv,
    floor_divide=operator.floordiv,
    mod=operator.mod,
    pow=lambda base, exponent: base ** min(exponent, 64),
    left_shift=lambda number, count: number << min(count, 64),
    right_shift=operator.rshift,
    bitwise_and=operator.and_,
    bitwise_or=operator.or_,
    bitwise_xor=operator.xor,
    bitwise_not=operator.invert,
    negative=operator.neg,
    abs=abs,
    max=max,
    min=min,
    inverse=np.argsort,
)
QUERIES: dict[str, Callable[[Variable], Any]] = dict(
    shape=lambda x: np.array(x.shape, int), size=lambda x: x.size, rank=lambda x: x.rank, dtype=lambda x: x.dtype
)
