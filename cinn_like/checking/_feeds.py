"""The data that a program is fed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cinn_like.ir import Error, Graph, Program, Variable, regions_of, require, require_known, variables_of
from cinn_like.ir.dtypes import FLOATS, Array
from cinn_like.ops import OPS, Domain, ordinary, terms


def checked_feeds(program: Program, feeds: Mapping[str, Any]) -> dict[str, Array]:
    """The feeds that the program uses, as arrays. Nothing is converted: a dtype is part of what is tested."""
    require(isinstance(feeds, Mapping), f"feeds must map input names to arrays, not be a {type(feeds).__name__}")
    declared = {variable.name: variable for variable in program.inputs}
    arrays = {name: _as_array(name, feed) for name, feed in feeds.items()}
    for name, array in arrays.items():
        require_known(name, declared, f"unknown feed {name!r}: the program has no such input")
        if array.dtype != (variable := declared[name]).dtype:
            raise Error(f"feed {name!r} has dtype {array.dtype}, but the input is {variable.dtype}")
        if array.shape != variable.shape:
            raise Error(f"feed {name!r} has shape {list(array.shape)}, but the input has {list(variable.shape)}")
    for variable in program.used_inputs:
        require(variable.name in arrays, f"missing feed {variable.name!r} for the input {variable}")
    return {variable.name: arrays[variable.name] for variable in program.used_inputs}


def _as_array(name: str, feed: Any) -> Array:
    try:
        return np.asarray(feed)
    except ValueError as cause:
        raise Error(f"feed {name!r} is no array: {cause}") from None


def generate_feeds(program: Program, rng: np.random.Generator) -> dict[str, Array]:
    """Random data, each input's from the domain of the first op that has one for it."""
    domains = _domains_in(program)
    return {x.name: domains.get(x, ordinary)(rng, x.type) for x in program.used_inputs}


def _domains_in(graph: Graph) -> dict[Variable, Domain]:
    domains: dict[Variable, Domain] = {}
    for node in graph.nodes:
        for region in regions_of(node) if OPS[node.op].passes_operands else ():
            inner = _domains_in(region)
            for outer, own in zip(OPS[node.op].data_of(node), region.inputs, strict=True):
                if own in inner and own.type == outer.type:  # a row that a scan passes has another shape
                    domains.setdefault(outer, inner[own])
        for operand, domain in OPS[node.op].domains_of(node).items():
            for variable in variables_of(node.operands[operand]):
                domains.setdefault(variable, domain)
    return domains


def generate_cotangents(program: Program, rng: np.random.Generator) -> dict[int, Array]:
    """A weight for each element of each float output, none so small that its share of a gradient could be lost."""
    return {position: terms(rng, x.type) for position, x in enumerate(program.outputs) if x.dtype in FLOATS}
