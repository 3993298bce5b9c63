"""Ops by which devices exchange data."""

import functools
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


def _exchanged(
    function: Callable[..., Any], ctx: Context, x: jax.Array, over: Sequence[int], mesh_rank: int, **attrs: Any
) -> jax.Array:
    return _on_each_device(ctx, functools.partial(function, **attrs), x, over=over, mesh_rank=mesh_rank)


def all_reduce(names: _Names, own: jax.Array, reducer: str) -> Any:
    reduce: Any = {"sum": lax.psum, "max": lax.pmax, "min": lax.pmin}[reducer]
    return reduce(own, names)


def all_gather(names: _Names, own: jax.Array, axis: int) -> Any:
    return lax.all_gather(own, names, axis=axis % own.ndim, tiled=True)


def reduce_scatter(names: _Names, own: jax.Array, axis: int) -> Any:
    return lax.psum_scatter(own, names, scatter_dimension=axis % own.ndim, tiled=True)


def all_to_all(names: _Names, own: jax.Array, split_axis: int, concat_axis: int) -> Any:
    return lax.all_to_all(own, names, split_axis % own.ndim, concat_axis % own.ndim, tiled=True)


def collective_permute(names: _Names, own: jax.Array, sources: Sequence[int], targets: Sequence[int]) -> Any:
    return lax.ppermute(own, names, list(zip(sources, targets, strict=True)))


for _function in (all_reduce, all_gather, reduce_scatter, all_to_all, collective_permute):
    lowering(_function.__name__, context=True)(functools.partial(_exchanged, _function))


@lowering("axis_index", context=True)
def _axis_index(ctx: Context, shape: Sequence[int], over: Sequence[int], mesh_rank: int) -> jax.Array:
    def index(names: _Names) -> jax.Array:
        return lax.broadcast(lax.axis_index(names), shape[mesh_rank:])

    return _on_each_device(ctx, index, over=over, mesh_rank=mesh_rank)
