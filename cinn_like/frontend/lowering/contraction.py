"""StableHLO's dot_general and convolution."""

from collections.abc import Sequence
from typing import Any

import jax
from jax import lax

from cinn_like.ir.dtypes import DTYPES
from cinn_like.ops import ALGORITHMS, Context, checked_axes
from cinn_like.ops.contraction import Layouts, convolution_windows
from ..functions import lowering
from ._stablehlo import emit, window_attributes, with_gradient_of


@lowering("dot_general", context=True)
def _dot_general(ctx: Context, x: jax.Array, y: jax.Array, precision: str, **attrs: Any) -> jax.Array:
    contracting, batch = (
        (checked_axes(attrs[f"x_{role}"], x.ndim), checked_axes(attrs[f"y_{role}"], y.ndim))
        for role in ("contracting", "batch")
    )
    if precision not in ALGORITHMS:
        return lax.dot_general(x, y, (contracting, batch), lax.Precision[precision.upper()], ctx.out.dtype)
    # `jax.lax` refuses some algorithms on the CPU, and its compiler should get to answer for itself.
    axes = (
        f"{side}_{role}_dimensions = {list(pair[k])}"
        for role, pair in (("batching", batch), ("contracting", contracting))
        for k, side in enumerate(("lhs", "rhs"))
    )
    attributes = dict(dot_dimension_numbers=f"#stablehlo.dot<{', '.join(axes)}>", algorithm=_algorithm(precision))
    return with_gradient_of(
        lambda x, y: lax.dot_general(x, y, (contracting, batch), lax.Precision.HIGHEST, ctx.out.dtype),
        lambda *operands: emit("dot_general", operands, ctx.results, **attributes)[0],
        x,
        y,
    )


def _algorithm(name: str) -> str:
    format, accumulator, passes, _ = ALGORITHMS[name]
    return (
        f"#stablehlo.dot_algorithm<lhs_precision_type = {format}, rhs_precision_type = {format}, "
        f"accumulation_type = {DTYPES[accumulator].mlir_name}, lhs_component_count = 1, rhs_component_count = 1, "
        f"num_primitive_operations = {passes}, allow_imprecise_accumulation = false>"
    )


def _spelled(axes: Sequence[int], first_two: str) -> str:
    names = [*first_two, *map(str, range(len(axes) - 2))]
    return f"[{', '.join(names[axes.index(axis)] for axis in range(len(axes)))}]"


@lowering("convolution", context=True)
def _convolution(
    ctx: Context,
    x: jax.Array,
    w: jax.Array,
    dimension_numbers: str,
    window_reversal: Sequence[bool],
    feature_groups: int,
    batch_groups: int,
    precision: str,
    **attrs: Any,
) -> jax.Array:
    """`jax.lax` has no window reversal, and no gradient where the result is wider than the operands."""
    layouts = Layouts.of(dimension_numbers, x.ndim)
    windows = convolution_windows([w.shape[axis] for axis in layouts.w[2:]], **attrs)
    shared = window_attributes(
        windows, window_strides="stride", padding="padding", lhs_dilation="base_dilation", rhs_dilation="dilation"
    )
    shared |= dict(feature_group_count=feature_groups, batch_group_count=batch_groups)

    def equivalent(x: jax.Array, w: jax.Array) -> jax.Array:
        geometry: dict[str, Any] = dict(window_strides=(), padding=()) | shared
        w = lax.rev(w, [axis for axis, is_reversed in zip(layouts.w[2:], window_reversal, strict=False) if is_reversed])
        numbers = lax.ConvDimensionNumbers(*map(tuple, (layouts.x, layouts.w, layouts.result)))
        x, w = x.astype(ctx.out.dtype), w.astype(ctx.out.dtype)
        return lax.conv_general_dilated(x, w, dimension_numbers=numbers, precision=lax.Precision.HIGHEST, **geometry)

    def emitting(*operands: jax.Array) -> jax.Array:
        numbers = f"{_spelled(layouts.x, 'bf')}x{_spelled(layouts.w, 'oi')}->{_spelled(layouts.result, 'bf')}"
        level = f"#stablehlo<precision {precision.upper()}>"
        own: dict[str, Any] = dict(window_reversal=window_reversal) if window_reversal else {}
        own |= dict(dimension_numbers=f"#stablehlo.conv<{numbers}>", precision_config=f"[{level}, {level}]")
        return emit("convolution", operands, ctx.results, **shared, **own)[0]

    return with_gradient_of(equivalent, emitting, x, w)
