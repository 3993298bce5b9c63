"""Ops that rearrange, join or part tensors, and keep every element."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from cinn_like.ops import Context
from cinn_like.ops.layout import part_sizes, reversed_axes
from ._bounded import Bounded, moved, reshaped
from ._interpreter import reference


@reference("reshape", "expand_dims", context=True)
def _reshape(ctx: Context, x: Bounded, **_: Sequence[int]) -> Bounded:
    return reshaped(x, ctx.out.shape)


@reference("squeeze", context=True)
def _squeeze(ctx: Context, a: Bounded, axes: Sequence[int]) -> Bounded:
    return reshaped(a, ctx.out.shape)


@reference("transpose")
def _transpose(x: Bounded, axis: Sequence[int]) -> Bounded:
    return moved(lambda a: a.transpose(axis), x)


@reference("reverse", "flip")
def _reverse(x: Bounded, axis: Sequence[int]) -> Bounded:
    return moved(lambda a: np.flip(a, reversed_axes(axis, x.rank)), x)


@reference("concat")
def _concat(xs: Sequence[Bounded], axis: int) -> Bounded:
    return moved(lambda *arrays: np.concatenate(arrays, axis), *xs)


@reference("split")
def _split(x: Bounded, num_or_sections: Sequence[int], axis: int) -> list[Bounded]:
    cuts = itertools.accumulate(part_sizes(x.shape[axis], num_or_sections), initial=0)
    parts = itertools.starmap(np.arange, itertools.pairwise(cuts))
    return [moved(functools.partial(np.take, indices=part, axis=axis), x) for part in parts]
