"""StableHLO's gather and scatter. `jax.lax` would convert the indices, and has their coordinates on the last axis."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from cinn_like.ir import Region, Shape
from cinn_like.ops import Context
from cinn_like.ops.gather import GATHER_NUMBERS, SCATTER_NUMBERS, Addressing
from ..functions import lowering
from ._stablehlo import body_of, emit, with_gradient_of


def _numbers(op: str, names: Sequence[str], attrs: dict[str, Any], addressing: Addressing) -> str:
    *lists, vector = names
    fields = [*(f"{name} = {list(attrs[name])}" for name in lists), f"{vector} = {addressing.vector_axis}"]
    return f"#stablehlo.{op}<{', '.join(fields)}>"


@lowering("gather_general", context=True)
def _gather(
    ctx: Context, x: jax.Array, indices: jax.Array, slice_sizes: Shape, indices_are_sorted: bool, **attrs: Any
) -> jax.Array:
    at = Addressing.of(GATHER_NUMBERS, attrs, x.shape, indices.shape)
    attributes = dict(slice_sizes=slice_sizes, indices_are_sorted=indices_are_sorted)
    numbers = _numbers("gather", GATHER_NUMBERS, attrs, at)

    def equivalent(x: jax.Array, indices: jax.Array) -> jax.Array:
        vectors = jnp.moveaxis(indices[..., None] if at.vector_axis == indices.ndim else indices, at.vector_axis, -1)
        batching = [axis - (axis > at.vector_axis) for axis in at.index_batching]
        lists = (at.window_axes, at.collapsed, at.indexed, at.operand_batching, batching)
        return lax.gather(x, vectors, lax.GatherDimensionNumbers(*map(tuple, lists)), slice_sizes, mode="clip")

    def emitting(*operands: jax.Array) -> jax.Array:
        return emit("gather", operands, ctx.results, dimension_numbers=numbers, **attributes)[0]

    return with_gradient_of(equivalent, emitting, x, indices)


@lowering("scatter_general", context=True)
def _scatter(
    ctx: Context, inputs: list[jax.Array], indices: jax.Array, updates: list[jax.Array], body: Region, **attrs: Any
) -> list[jax.Array]:
    addressing = Addressing.of(SCATTER_NUMBERS, attrs, ctx.out.shape, indices.shape)
    attributes = {name: attrs[name] for name in ("indices_are_sorted", "unique_indices")}
    attributes["scatter_dimension_numbers"] = _numbers("scatter", SCATTER_NUMBERS, attrs, addressing)
    return emit("scatter", [*inputs, indices, *updates], ctx.results, body_of(ctx, body), **attributes)
