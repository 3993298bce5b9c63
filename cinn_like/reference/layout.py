"""Ops that rearrange, join or part tensors, and keep every element."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from cinn_like.ir import TensorType
from cinn_like.ops.layout import part_sizes, reversed_axes
from cinn_like.reference._bounded import Bounded, moved, reshaped
from cinn_like.reference._interpreter import meaning


@meaning("reshape", "expand_dims")
def _reshape(x: Bounded, out: TensorType, **_: Sequence[int]) -> Bounded:
    return reshaped(x, out.shape)


@meaning("squeeze")
def _squeeze(a: Bounded, axes: Sequence[int], out: TensorType) -> Bounded:
    return reshaped(a, out.shape)


@meaning("transpose")
def _transpose(x: Bounded, axis: Sequence[int]) -> Bounded:
    return moved(lambda a: a.transpose(axis), x)


@meaning("reverse", "flip")
def _reverse(x: Bounded, axis: Sequence[int]) -> Bounded:
    return moved(lambda a: np.flip(a, reversed_axes(axis, x.rank)), x)


@meaning("concat")
def _concat(xs: Sequence[Bounded], axis: int) -> Bounded:
    return moved(lambda *arrays: np.concatenate(arrays, axis), *xs)


@meaning("split")
def _split(x: Bounded, num_or_sections: Sequence[int], axis: int) -> list[Bounded]:
    cuts = itertools.accumulate(part_sizes(x.shape[axis], num_or_sections), initial=0)
    parts = itertools.starmap(np.arange, itertools.pairwise(cuts))
    return [moved(functools.partial(np.take, indices=part, axis=axis), x) for part in parts]
