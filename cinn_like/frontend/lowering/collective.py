"""Ops by which devices exchange data."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import lax
from jax.sharding import PartitionSpec

from cinn_like.ops import Context
from .._meshes import mesh_of_sizes
from ..functions import lowering

_Names = tuple[str, ...]


def _on_each_device(
    ctx: Context, function: Callable[..., jax.Array], *operands: jax.Array, over: Sequence[int], mesh_rank: int
) -> jax.Array:
    """`function` takes the names of the axes in `over`, and what one device holds."""
    names = ("a", "b")[:mesh_rank]
    mesh, stacked = mesh_of_sizes(dict(zip(names, ctx.out.shape, strict=False))), PartitionSpec(*names)

    def local(*blocks: jax.Array) -> jax.Array:
        held = (lax.squeeze(block, range(mesh_rank)) for block in blocks)
        return lax.expand_dims(function(tuple(names[axis] for axis in over), *held), range(mesh_rank))

    result: jax.Array = jax.shard_map(local, mesh=mesh, in_specs=stacked, out_specs=stacked, check_vma=False)(*operands)
    return result


@lowering("all_reduce", context=True)
def _all_reduce(ctx: Context, x: jax.Array, reducer: str, **group: Any) -> jax.Array:
    reduce: Any = {"sum": lax.psum, "max": lax.pmax, "min": lax.pmin}[reducer]
    return _on_each_device(ctx, lambda names, own: reduce(own, names), x, **group)


@lowering("all_gather", context=True)
def _all_gather(ctx: Context, x: jax.Array, axis: int, **group: Any) -> jax.Array:
    def gather(names: _Names, own: jax.Array) -> Any:
        return lax.all_gather(own, names, axis=axis % own.ndim, tiled=True)

    return _on_each_device(ctx, gather, x, **group)


@lowering("reduce_scatter", context=True)
def _reduce_scatter(ctx: Context, x: jax.Array, axis: int, **group: Any) -> jax.Array:
    def scatter(names: _Names, own: jax.Array) -> Any:
        return lax.psum_scatter(own, names, scatter_dimension=axis % own.ndim, tiled=True)

    return _on_each_device(ctx, scatter, x, **group)


@lowering("all_to_all", context=True)
def _all_to_all(ctx: Context, x: jax.Array, split_axis: int, concat_axis: int, **group: Any) -> jax.Array:
    def exchange(names: _Names, own: jax.Array) -> Any:
        return lax.all_to_all(own, names, split_axis % own.ndim, concat_axis % own.ndim, tiled=True)

    return _on_each_device(ctx, exchange, x, **group)


@lowering("collective_permute", context=True)
def _collective_permute(
    ctx: Context, x: jax.Array, sources: Sequence[int], targets: Sequence[int], **group: Any
) -> jax.Array:
    pairs = list(zip(sources, targets, strict=True))
    return _on_each_device(ctx, lambda names, own: lax.ppermute(own, names, pairs), x, **group)


@lowering("axis_index", context=True)
def _axis_index(ctx: Context, shape: Sequence[int], over: Sequence[int], mesh_rank: int) -> jax.Array:
    def index(names: _Names) -> jax.Array:
        return lax.broadcast(lax.axis_index(names), shape[mesh_rank:])

    return _on_each_device(ctx, index, over=over, mesh_rank=mesh_rank)
