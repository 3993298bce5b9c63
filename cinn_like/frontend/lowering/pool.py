"""Ops that combine the elements in each of many windows."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from cinn_like.ir.dtypes import INT32, is_float
from cinn_like.ops.pool import Pooling, Sliding, Window, covered_cells, identity_of, windows_of
from ..functions import lowering
from ._conversions import widened
from ._stablehlo import WINDOW, window_attributes

_COMPUTATIONS = {"sum": lax.add, "max": lax.max, "min": lax.min}


def _fold(x: jax.Array, reducer: str, windows: Sequence[Window]) -> jax.Array:
    geometry = window_attributes(windows, **WINDOW, base_dilation="base_dilation", window_dilation="dilation")
    identity = x.dtype.type(identity_of(reducer, x.dtype))
    folded: jax.Array = lax.reduce_window(x, identity, _COMPUTATIONS[reducer], **geometry)
    return folded


def _with_reverse_mode(pick: Callable[[jax.Array], jax.Array]) -> Callable[[jax.Array], jax.Array]:
    """JAX differentiates a max or min over dilated or cropping windows in forward mode only.

    With each cell's number as its tangent, forward mode tells which cell each window picks; a gather does the rest.
    """
    differentiable = jax.custom_jvp(pick)

    @differentiable.defjvp
    def _(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
        wide = widened(primals[0])
        _, picked = jax.jvp(pick, (wide,), (1 + lax.iota(wide.dtype, wide.size).reshape(wide.shape),))
        return pick(*primals), jnp.take(jnp.pad(tangents[0].ravel(), (1, 0)), picked.astype(INT32), mode="clip")

    return differentiable


@lowering("reduce_window")
def _reduce_window(x: jax.Array, reducer: str, **attrs: Any) -> jax.Array:
    windows = windows_of(x.ndim, **attrs)
    fold = functools.partial(_fold, reducer=reducer, windows=windows)
    if reducer == "sum":
        return fold(widened(x)).astype(x.dtype)
    if is_float(x.dtype) and any(window.dilation > 1 or min(window.padding) < 0 for window in windows):
        return _with_reverse_mode(fold)(x)
    return fold(x)


def _pooled(x: jax.Array, pooling: Pooling) -> jax.Array:
    reducer = "max" if pooling.is_max else "sum"
    windows = [Window(1)] * x.ndim
    for axis, along in pooling.windows.items():
        if isinstance(along, Sliding):
            windows[axis] = Window(along.kernel, along.stride, (along.before, along.after + along.overhang))
        else:
            # Windows of unequal length are gathered side by side, and the shorter ones are padded.
            cells = covered_cells(along)
            x = jnp.take(x, cells.ravel(), axis, mode="fill", fill_value=identity_of(reducer, x.dtype))
            windows[axis] = Window(cells.shape[1], stride=cells.shape[1])
    if pooling.is_max:
        return _fold(x, reducer, windows)
    totals = _fold(widened(x), reducer, windows)
    return (totals / pooling.divisors().astype(totals.dtype)).astype(x.dtype)


@lowering("pool2d")
def _pool2d(x: jax.Array, **attrs: Any) -> jax.Array:
    return _pooled(x, Pooling.of(x.shape, **attrs))


@lowering("pool2d_grad")
def _pool2d_grad(x: jax.Array, y: jax.Array, dy: jax.Array, **attrs: Any) -> jax.Array:
    """JAX's own derivative, which for a max is select-and-scatter."""
    pooling = Pooling.of(x.shape, **attrs)
    pool = functools.partial(_pooled, pooling=pooling)

    def pulled_back(at: jax.Array, cotangent: jax.Array) -> jax.Array:
        dx: jax.Array = jax.vjp(pool, at)[1](cotangent)[0]
        return dx

    wide, dy = lax.stop_gradient(widened(x)), widened(dy)
    if not (pooling.is_max and any(isinstance(w, Sliding) and w.before for w in pooling.windows.values())):
        return pulled_back(wide, dy).astype(x.dtype)
    # JAX pads with -inf, so in a window of only -inf the padding would win. Such windows use an image of zeros.
    has_only_minus_inf = pool((wide != -jnp.inf).astype(wide.dtype)) == 0
    usual = pulled_back(wide, jnp.where(has_only_minus_inf, 0, dy))
    return (usual + pulled_back(lax.full_like(wide, 0), jnp.where(has_only_minus_inf, dy, 0))).astype(x.dtype)
