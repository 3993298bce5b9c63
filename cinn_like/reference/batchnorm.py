"""Batch normalisation."""

import math

import numpy as np

from cinn_like.ops import Context
from cinn_like.ops.batchnorm import DataLayout, batch_axes
from ._accuracy import budget
from ._arithmetic import add, convert, divide, multiply, number, subtract, widened
from ._bounded import Bounded, moved, reshaped
from ._interpreter import reference
from ._pointwise import pointwise
from ._sums import along, summed, total


class _Batch:
    """Works channel by channel. A per-channel value keeps the other axes of x, at size 1."""

    def __init__(self, x: Bounded, data_layout: DataLayout) -> None:
        self._axes = batch_axes(x.rank, data_layout)
        self._count = math.prod(x.shape[axis] for axis in self._axes)

    def spread(self, operand: Bounded) -> Bounded:
        return moved(lambda a: np.expand_dims(a, self._axes), widened(operand))

    def sum(self, x: Bounded) -> Bounded:
        return total(x, self._axes, keepdims=True)

    def dot(self, x: Bounded, y: Bounded) -> Bounded:
        steps = along(self._axes, operands=2)
        return summed(lambda a, b: (a * b).sum(self._axes, keepdims=True), x, y, count=self._count, steps=steps)

    def averaged(self, sums: Bounded) -> Bounded:
        return divide(sums, number(self._count, sums.dtype))


def _like(operand: Bounded, result: Bounded) -> Bounded:
    return convert(reshaped(result, operand.shape), operand.dtype)


def _inverse_deviation(variance: Bounded, epsilon: float, chained: bool) -> Bounded:
    padded = add(variance, number(epsilon, variance.dtype), chained)
    return pointwise(lambda a: 1 / np.sqrt(a), padded, ulps=budget("rsqrt", padded.dtype))


@reference("batchnorm", context=True)
def _batchnorm(
    ctx: Context,
    x: Bounded,
    scale: Bounded,
    bias: Bounded,
    mean: Bounded,
    variance: Bounded,
    epsilon: float,
    momentum: float,
    data_layout: DataLayout,
    is_test: bool,
) -> list[Bounded]:
    batch, wide = _Batch(x, data_layout), widened(x)

    def normalised(centred: Bounded, variance: Bounded) -> Bounded:
        gain = multiply(batch.spread(scale), _inverse_deviation(variance, epsilon, ctx.chained))
        return _like(x, add(multiply(centred, gain), batch.spread(bias), ctx.chained))

    def running(given: Bounded, latest: Bounded) -> Bounded:
        kept = multiply(batch.spread(given), number(momentum, wide.dtype))
        return add(kept, multiply(latest, number(1 - momentum, wide.dtype)))

    if is_test:
        return [normalised(subtract(wide, batch.spread(mean), ctx.chained), batch.spread(variance))]
    batch_mean = batch.averaged(batch.sum(wide))
    centred = subtract(wide, batch_mean, ctx.chained)
    batch_variance = batch.averaged(batch.dot(centred, centred))
    statistics = [batch_mean, batch_variance, running(mean, batch_mean), running(variance, batch_variance)]
    return [normalised(centred, batch_variance), *(_like(scale, statistic) for statistic in statistics)]


@reference("batch_norm_grad", context=True)
def _batch_norm_grad(
    ctx: Context,
    dy: Bounded,
    x: Bounded,
    scale: Bounded,
    save_mean: Bounded,
    save_variance: Bounded,
    epsilon: float,
    data_layout: DataLayout,
) -> list[Bounded]:
    batch, dy = _Batch(x, data_layout), widened(dy)
    r = _inverse_deviation(batch.spread(save_variance), epsilon, ctx.chained)
    h = multiply(subtract(widened(x), batch.spread(save_mean), ctx.chained), r)
    dscale, dbias = batch.dot(dy, h), batch.sum(dy)
    residual = subtract(subtract(dy, batch.averaged(dbias)), multiply(h, batch.averaged(dscale)))
    dx = multiply(multiply(batch.spread(scale), r), residual)
    return [_like(x, dx), _like(scale, dscale), _like(scale, dbias)]
