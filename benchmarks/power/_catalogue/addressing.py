"""Faults in the general gather and scatter."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.power._emitted import numbers, with_body
from benchmarks.power._fault import Example, Kind, Mutation, Site, Target, Trigger
from benchmarks.power._mutations import on_operand, with_params
from benchmarks.power._triggers import BACKWARD, SPECIAL, attribute, constant, indexed_by, large
from benchmarks.power._witnesses import region, values
from cinn_like.testing import i32, i64, tensor, u8


def _counts_from_the_end(site: Site) -> Any:
    sizes = np.array([site.x.shape[axis] for axis in numbers(site, "start_index_map")], np.int64)
    (axis,) = numbers(site, "index_vector_dim")
    sizes = sizes.reshape([-1 if k == axis else 1 for k in range(site.y.ndim)])
    return site.clean(site.x, jnp.where(site.y < 0, site.y + sizes, site.y).astype(site.y.dtype))


def _sorts_index_map(site: Site) -> Any:
    axes, field = numbers(site, "start_index_map"), "start_index_map = {}"
    return site.clean(
        dimension_numbers=site["dimension_numbers"].replace(field.format(axes), field.format(sorted(axes)))
    )


def _reads_first_batch(site: Site) -> Any:
    first = lax.slice_in_dim(site.x, 0, 1, axis=numbers(site, "operand_batching_dims")[-1])
    return site.clean(jnp.broadcast_to(first, site.x.shape))


_ROWS = dict(slice_sizes=(1, 9), offset_dims=(1,), collapsed_slice_dims=(0,), start_index_map=(0,))
_CELLS = dict(slice_sizes=(1, 1, 1), offset_dims=())

_GATHER = [
    *Target("gather_general", "stablehlo.gather", indices=i32(5, 1), **_ROWS).faults(
        (
            Mutation("counts a negative start from the end", _counts_from_the_end),
            constant(1).given(indices=i32(5, 1).of(values(-1, 2))),
        ),
        (
            on_operand("takes unsigned for signed", lambda i: i.astype(jnp.int8), 1),
            indexed_by("uint8").given(x=tensor(200, 9), indices=u8(5, 1).of(values(150, 3))),
        ),
        (
            on_operand("cuts a start to 32 bits before it clamps", lambda i: i.astype(jnp.int32), 1),
            indexed_by("int64").given(indices=i64(5, 1).of(values(2**32 + 1, 3))),
        ),
        (
            Mutation("sorts start_index_map", _sorts_index_map),
            attribute(
                "it is not increasing",
                lambda s: numbers(s, "start_index_map") != sorted(numbers(s, "start_index_map")),
                (4, 5, 6),
                indices=i32(9, 3),
                collapsed_slice_dims=(0, 1, 2),
                start_index_map=(2, 0, 1),
                **_CELLS,
            ),
        ),
        (
            Mutation("never advances along its last batching axis", _reads_first_batch),
            attribute(
                "there are several",
                lambda s: len(numbers(s, "operand_batching_dims")) > 1,
                (4, 5, 6),
                indices=i32(4, 5, 1),
                collapsed_slice_dims=(2,),
                start_index_map=(2,),
                operand_batching_dims=(0, 1),
                start_indices_batching_dims=(0, 1),
                **_CELLS,
            ),
        ),
    ),
    *Target("gather_general", "scatter-add", indices=i32(5, 1).of(values(9, 2, -1)), **_ROWS).faults(
        (
            with_params("drops a start that it should clamp", mode=lambda _: lax.GatherScatterMode.FILL_OR_DROP),
            BACKWARD,
        ),
    ),
]


def _parts(site: Site) -> tuple[list[Any], Any, list[Any]]:
    """A scatter's inputs, indices and updates."""
    count = len(site["results"])
    return list(site.operands[:count]), site.operands[count], list(site.operands[count + 1 :])


def _clamps_negative(site: Site) -> Any:
    inputs, indices, _ = _parts(site)
    return site.clean(*inputs, jnp.maximum(indices, 0))


def _loses_last_start(site: Site) -> Any:
    inputs, indices, _ = _parts(site)
    return site.clean(*inputs, indices.at[(-1,) * indices.ndim].set(jnp.iinfo(indices.dtype).max))


def _has_coordinates_inside(site: Site) -> bool:
    (axis,), shape = numbers(site, "index_vector_dim"), _parts(site)[1].shape
    return axis < len(shape) - 1 and shape[axis] > 1


def _reads_coordinates_as_last(site: Site) -> Any:
    (axis,), (inputs, indices, _) = numbers(site, "index_vector_dim"), _parts(site)
    return site.clean(*inputs, jnp.moveaxis(indices.reshape(jnp.moveaxis(indices, axis, -1).shape), -1, axis))


def _races(site: Site) -> Any:
    """Every update of an element reads the input's, so only the one that is written last counts."""
    inputs, indices, updates = _parts(site)
    overwriting = with_body(site, lambda *pairs: pairs[len(inputs) :])
    last = site.clean(bodies=overwriting)
    marks = [*map(jnp.zeros_like, inputs), indices, *map(jnp.ones_like, updates)]
    is_hit = site.clean(*marks, bodies=overwriting)[0] != 0
    combined = jax.vmap(site["bodies"][0].function)(*(x.ravel() for x in inputs + last))
    return [jnp.where(is_hit, new.reshape(old.shape), old) for new, old in zip(combined, inputs, strict=True)]


def _swaps_arguments(site: Site) -> Any:
    count, body = len(site["results"]), site["bodies"][0].function
    return site.clean(bodies=with_body(site, lambda *pairs: body(*pairs[count:], *pairs[:count])))


@region
def _takes_update(_: Any, __: Any, update: Any) -> Any:
    return update


_SCATTER = Target(
    "scatter_general",
    "stablehlo.scatter",
    "",
    inputs=(tensor(7, 9),),
    indices=i32(5, 1).of(values(1, 4, 0, 6, 3)),
    updates=(tensor(5, 9),),
    body="add",
    update_window_dims=(1,),
    inserted_window_dims=(0,),
    scatter_dims_to_operand_dims=(0,),
).faults(
    (Mutation("clamps a negative start", _clamps_negative), SPECIAL.given(indices=i32(5, 1).of(values(-1, 2)))),
    (
        Mutation("is not atomic", _races),
        Trigger(Kind.DTYPE, "in dtypes of 16 bits", lambda s: s.x.dtype.itemsize == 2, Example("int16")).given(
            indices=i32(5, 1).of(values(1, 4))
        ),
    ),
    (
        Mutation("swaps its body's arguments", _swaps_arguments),
        attribute("the indices are unique", lambda s: s["unique_indices"], unique_indices=True, body=_takes_update),
    ),
    (
        Mutation("takes the coordinates of a start for adjacent", _reads_coordinates_as_last),
        attribute(
            "index_vector_dim is not the last axis",
            _has_coordinates_inside,
            indices=i32(2, 5).of(values(1, 4, 0, 6, 3, 2, 5)),
            updates=(tensor(5),),
            update_window_dims=(),
            inserted_window_dims=(0, 1),
            scatter_dims_to_operand_dims=(0, 1),
            index_vector_dim=0,
        ),
    ),
    (
        Mutation("loses its last start", _loses_last_start),
        large(
            "there are over 1024 indices",
            lambda s: _parts(s)[1].size > 1024,
            indices=i32(1027, 1).of(values(1, 4, 0, 6, 3)),
            updates=(tensor(1027, 9),),
        ),
    ),
)

FAULTS = [*_GATHER, *_SCATTER]
