"""Tensors put together, and taken apart."""

import itertools
from typing import Any

from cinn_like.ir import Variable, require
from cinn_like.ops import checked_axis
from .._arguments import Tensors, integers
from .._graph import Graph
from .._mapper import maps


@maps("concat")
def concat(g: Graph, x: Tensors, axis: int = 0) -> Variable:
    return g.concat(x, axis)


@maps("stack")
def stack(g: Graph, x: Tensors, axis: int | None = 0) -> Variable:
    return g.stacked(x, axis or 0)


@maps("hstack")
def hstack(g: Graph, x: Tensors) -> Variable:
    return g.concat([g.shaped(each, each.shape or [1]) for each in x], 1 if x[0].rank > 1 else 0)


@maps("vstack", "row_stack")
def vstack(g: Graph, x: Tensors) -> Variable:
    return g.concat([each if each.rank > 1 else g.reshape(each, [1, each.size]) for each in x], 0)


@maps("column_stack")
def column_stack(g: Graph, x: Tensors) -> Variable:
    return g.concat([each if each.rank > 1 else g.reshape(each, [each.size, 1]) for each in x], 1)


@maps("dstack")
def dstack(g: Graph, x: Tensors) -> Variable:
    return g.concat([each if each.rank > 2 else g.reshape(each, (1, 1, *each.shape, 1)[-3:]) for each in x], 2)


@maps("split", synonyms=False)
def split(g: Graph, x: Variable, num_or_sections: Any, axis: int = 0) -> list[Variable]:
    if type(num_or_sections) is int:
        return chunk(g, x, num_or_sections, axis)
    size, sections = x.shape[checked_axis(axis, x.rank)], integers("num_or_sections", num_or_sections)
    g.require_few(len(sections))
    if size == 0:
        sections = [0] * len(sections)
    require(sections, "there must be a section")
    require(-1 not in sections or sum(sections) + 1 < size, "the other sections must leave something for the -1")
    if len(sections) == 1:  # our `split` would take a single size for a number of parts
        require(sections[0] in (-1, size), f"the sections must add up to {size}")
        return g.split(x, [1], axis)
    return g.split(x, sections, axis)


@maps("chunk")
def chunk(g: Graph, x: Variable, chunks: int, axis: int = 0) -> list[Variable]:
    g.require_few(chunks)
    return g.split(x, [chunks], axis)


@maps("tensor_split")
def tensor_split(g: Graph, x: Variable, num_or_indices: Any, axis: int = 0) -> list[Variable]:
    size = x.shape[checked_axis(axis, x.rank)]
    if type(num_or_indices) is int:
        require(num_or_indices > 0, "there must be a section")
        g.require_few(num_or_indices)
        least, longer = divmod(size, num_or_indices)
        return split(g, x, [least + (part < longer) for part in range(num_or_indices)], axis)
    require(isinstance(num_or_indices, list | tuple), "num_or_indices must be an integer or a list")
    g.require_few(len(num_or_indices))
    cuts = [0, *integers("num_or_indices", num_or_indices), size]
    return [g.slice(x, [axis], [start], [end]) for start, end in itertools.pairwise(cuts)]


@maps("unbind")
def unbind(g: Graph, input: Variable, axis: int = 0) -> list[Variable]:
    count = input.shape[checked_axis(axis, input.rank)]
    return [g.squeeze(part, [axis]) for part in chunk(g, input, count, axis)] if count else []


@maps("unstack")
def unstack(g: Graph, x: Variable, axis: int = 0, num: int | None = None) -> list[Variable]:
    require(num in (None, 0, x.shape[checked_axis(axis, x.rank)]), "num must be the size of the axis")
    return [] if num == 0 else unbind(g, x, axis)
