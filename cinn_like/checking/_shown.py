"""Finds the observed results that a module returns, for when nothing is run."""

from collections.abc import Mapping, Sequence

import numpy as np

from cinn_like.ir import Job, Node, Observation, Program, Variable, Visit, nodes_needed, producers_of
from cinn_like.ir.dtypes import Array, is_integral
from cinn_like.ops import OBSERVED, can_be_lowered
from cinn_like.reference import expect


def shown_by(outputs: Sequence[Array], job: Job) -> Observation:
    """A site is seen if each of its results is an output. A callback is not, since any value would then be right."""
    producers = producers_of(job.program.nodes)
    known: dict[Variable, Array] = {}
    for x, array in zip(job.program.outputs, outputs, strict=False):
        if (array.dtype, array.shape) == (x.dtype, x.shape):
            known |= _traced_back(x, array, producers, job.program)
    nodes = [node for node in job.program.nodes if node.op == OBSERVED and all(x in known for x in node.outputs)]
    seen = {Visit(node.attrs["site"]): [known[x] for x in node.outputs] for node in nodes}
    return Observation({visit: values for visit, values in seen.items() if job.sites[visit.site].callback is None})


def _traced_back(
    x: Variable, array: Array, producers: Mapping[Variable, Node], program: Program
) -> dict[Variable, Array]:
    """Undoes the ops that lose nothing. Random bits stay, since only an output itself can be judged as a sample."""
    if (node := producers.get(x)) is None or is_integral(x.dtype):
        return {x: array}
    if node.op == "reshape":
        sources = {node.inputs[0]: array.reshape(node.inputs[0].shape)}
    elif node.op == "transpose":
        sources = {node.inputs[0]: array.transpose(np.argsort(node.attrs["axis"]))}
    elif node.op == "complex":
        sources = dict(zip(node.inputs, (array.real, array.imag), strict=True))
    elif node.op == "select" and _is_nan(node.inputs[2], program):
        sources = {node.inputs[1]: array}  # JAX returns NaN where a library reports a failure
    else:
        return {x: array}
    return {y: value for each in sources.items() for y, value in _traced_back(*each, producers, program).items()}


def _is_nan(x: Variable, program: Program) -> bool:
    nodes = nodes_needed(program.nodes, [x], with_effects=False)
    own = producers_of(nodes)
    if x not in own or not all(can_be_lowered(node) and own.keys() >= set(node.inputs) for node in nodes):
        return False
    return bool(np.isnan(expect(Program("constant", (), nodes, (x,)), {})[0].value).all())
