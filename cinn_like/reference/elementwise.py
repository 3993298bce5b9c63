"""Ops that work element by element, and take attributes or several operands of one shape."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import BOOL, DType
from cinn_like.ops import Context
from . import _arithmetic as arithmetic
from ._arithmetic import scalar
from ._bounded import Bounded, exact
from ._choice import chosen
from ._interpreter import reference
from ._pointwise import pointwise


def _limited(pick: Callable[..., Any], x: Bounded, bound: float | None) -> Bounded:
    """`pick` never falls when x rises, so the ends of a range map to the ends of the result's."""
    if bound is None:
        return x
    limit = scalar(bound, x.dtype)
    low = pick(x.low, limit.low)
    high = low if x.is_exact and limit.is_exact else pick(x.high, limit.high)
    result = Bounded(pick(x.wide, limit.wide).astype(x.dtype), low, high, x.poison)
    return result.with_free_zero_sign() if limit.low <= 0 <= limit.high else result


@reference("clip")
def _clip(x: Bounded, min: float | None, max: float | None) -> Bounded:
    return _limited(np.minimum, _limited(np.maximum, x, min), max)


@reference("relu6")
def _relu6(a: Bounded, threshold: float) -> Bounded:
    return _clip(a, 0, threshold)


@reference("relu_grad")
def _relu_grad(dout: Bounded, x: Bounded) -> Bounded:
    is_positive = pointwise(lambda a: a > 0, x, dtype=BOOL)
    return chosen(is_positive, dout, scalar(0, x.dtype).with_free_zero_sign())


def _coefficient(value: float, dtype: DType) -> Bounded:
    if dtype.kind not in "iu":
        return scalar(value, dtype)
    limits = np.iinfo(dtype)
    return exact(np.array((math.trunc(value) - limits.min) % 2**limits.bits + limits.min, dtype))


@reference("scale", context=True)
def _scale(ctx: Context, x: Bounded, scale: float, bias: float, bias_after_scale: bool) -> Bounded:
    wide = arithmetic.widened(x)
    factor, term = _coefficient(scale, wide.dtype), _coefficient(bias, wide.dtype)
    if bias == 0:
        # A compiler drops the sum, and the product then joins its neighbours' chain.
        result = arithmetic.multiply(wide, factor, ctx.chained)
    elif bias_after_scale:
        result = arithmetic.multiply_add(wide, factor, term, ctx.chained)
    else:
        result = arithmetic.multiply(arithmetic.add(wide, term, ctx.chained), factor, ctx.chained)
    return dataclasses.replace(arithmetic.convert(result, x.dtype), exponent_sums=result.exponent_sums)


@reference("dropout_infer", context=True)
def _dropout_infer(ctx: Context, x: Bounded, dropout_prob: float, dropout_implementation: str) -> Bounded:
    return x if dropout_implementation == "upscale_in_train" else _scale(ctx, x, 1 - dropout_prob, 0, True)


@reference("select")
def _select(condition: Bounded, true_value: Bounded, false_value: Bounded) -> Bounded:
    return chosen(condition, true_value, false_value)


@reference("sum", context=True)
def _sum(ctx: Context, inputs: Sequence[Bounded]) -> Bounded:
    add = functools.partial(arithmetic.add, chained=ctx.chained or len(inputs) > 2)
    return arithmetic.convert(functools.reduce(add, map(arithmetic.widened, inputs)), inputs[0].dtype)
