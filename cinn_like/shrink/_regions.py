"""Shrinks the nodes that have regions. The builder refuses the edits that do not suit an op."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from cinn_like.ir import (
    Error,
    Job,
    Node,
    Program,
    Region,
    Variable,
    labelled_regions,
    nodes_needed,
    regions_of,
    results_of,
    variables_of,
)
from cinn_like.ops import OPS, Role, rebuilt_region
from ._locating import intermediates, known_at_compile_time
from ._rebuilding import rebuilt, with_node
from ._values import plainer_attributes


def with_simpler_regions(job: Job) -> Iterator[Job | None]:
    for node in filter(regions_of, job.program.nodes):
        yield from (_inlined(job, node, region) for region in regions_of(node))
        yield from (_on_first_rows(job, node, region) for region in regions_of(node))
        yield from (_in_place_of(job, node, narrower) for narrower in _narrower(node))
        yield from (with_node(job, node, attrs=attrs) for attrs in _simpler_attrs(node))


def _inlined(job: Job, node: Node, region: Region) -> Job | None:
    """The region's nodes in place of the node: one branch, or one trip of a loop."""
    if not OPS[node.op].passes_operands or len(region.outputs) != len(node.outputs):
        return None
    outer = dict(zip(region.inputs, OPS[node.op].data_of(node), strict=True))
    outer |= {x: Variable(f"{node.outputs[0].name}.{x.name}", x.type) for x in results_of(region.nodes)}

    def renamed(inner: Node) -> Node:
        operands = inner.map_operands(outer.get)
        return dataclasses.replace(inner, operands=operands, outputs=tuple(outer[x] for x in inner.outputs))

    nodes = [new for old in job.program.nodes for new in (map(renamed, region.nodes) if old is node else [old])]
    aliases = {x.name: outer[y].name for x, y in zip(node.outputs, region.outputs, strict=True)}
    return rebuilt(job, nodes, aliases=aliases)


def _on_first_rows(job: Job, node: Node, region: Region) -> Job | None:
    """A body that takes rows of its node's operands, as a program of its own."""
    operands = dict(zip(region.inputs, OPS[node.op].data_of(node), strict=False))
    if not OPS[node.op].passes_operands or all(x.rank == y.rank or not y.size for x, y in operands.items()):
        return None
    values = {x: job.feeds[x.name] for x in job.program.inputs} | intermediates(job)
    feeds = {x.name: values[y] if x.rank == y.rank else values[y][0, ...] for x, y in operands.items()}
    known = known_at_compile_time(job)
    constants = frozenset(x.name for x, y in operands.items() if y in known)
    program = Program(job.program.name, region.inputs, region.nodes, region.outputs)
    return rebuilt(dataclasses.replace(job, program=program, feeds=feeds, constants=constants, cotangents={}))


def _in_place_of(job: Job, old: Node, new: Node) -> Job | None:
    """None if a result that `new` lacks is still needed."""
    lost = set(old.outputs).difference(new.outputs)
    outputs = tuple(x for x in job.program.outputs if x not in lost)
    if not outputs or any(lost.intersection(node.inputs) for node in job.program.nodes):
        return None
    cotangents = job.cotangents if outputs == job.program.outputs else {}
    fewer = dataclasses.replace(job, program=dataclasses.replace(job.program, outputs=outputs), cotangents=cotangents)
    return rebuilt(fewer, [new if node is old else node for node in job.program.nodes])


def _narrower(node: Node) -> Iterator[Node]:
    """With an operand less, a result less, or both: a value that a loop carries, or one of a reduction's tensors."""
    count = len(node.outputs)
    is_pairwise = not OPS[node.op].passes_operands
    inputs = range(count if is_pairwise else len(OPS[node.op].data_of(node)))
    edits = [*((k, k) for k in inputs if k < count), *((k, None) for k in inputs), *((None, k) for k in range(count))]
    for operand, result in edits:
        with contextlib.suppress(Error):
            yield _without(node, operand, result, is_pairwise)


def _without(node: Node, operand: int | None, result: int | None, is_pairwise: bool) -> Node:
    op, count = OPS[node.op], len(node.outputs)

    def dropped(items: tuple[Any, ...], *positions: int | None) -> tuple[Any, ...]:
        return tuple(item for position, item in enumerate(items) if position not in positions)

    def narrowed(region: Region) -> Region:
        inputs = dropped(region.inputs, operand, operand + count if is_pairwise and operand is not None else None)
        is_predicate = [x.type for x in region.outputs] != [x.type for x in node.outputs] and len(region.outputs) == 1
        outputs = region.outputs if is_predicate else dropped(region.outputs, result)
        return rebuilt_region(Region(inputs, nodes_needed(region.nodes, outputs), outputs), [x.type for x in inputs])

    operands, attrs, before = dict(node.operands), dict(node.attrs), 0
    for name in op.data_operands:
        if isinstance(items := operands[name], tuple) and operand is not None:
            operands[name] = dropped(items, operand - before)
        before += 0 if is_pairwise else len(variables_of(items))
    for name, regions in labelled_regions(node).items():
        attrs[name] = tuple(map(narrowed, regions)) if isinstance(attrs[name], tuple) else narrowed(regions[0])
    for name in op.parameters_with(Role.DATA):
        attrs[name] = dropped(attrs[name], operand) if isinstance(attrs[name], tuple) else attrs[name]
    return dataclasses.replace(node, operands=operands, attrs=attrs, outputs=dropped(node.outputs, result))


def _simpler_attrs(node: Node) -> Iterator[dict[str, Any]]:
    for name, regions in labelled_regions(node).items():
        is_list = isinstance(node.attrs[name], tuple)
        for i, region in enumerate(regions):
            for replacements in itertools.chain([()] if is_list else [], ((each,) for each in _simpler(region))):
                members = (*regions[:i], *replacements, *regions[i + 1 :])
                yield {**node.attrs, name: members if is_list else members[0]}


def _simpler(region: Region) -> Iterator[Region]:
    """With a node bypassed, or with a plainer attribute or simpler regions in one."""
    types = [x.type for x in region.inputs]
    for node in reversed(region.nodes):
        for result, operand in itertools.product(node.outputs, node.inputs):
            with contextlib.suppress(Error):
                yield rebuilt_region(region, types, {result: operand})
    for node in region.nodes:
        for attrs in itertools.chain(plainer_attributes(node), _simpler_attrs(node)):
            nodes = tuple(dataclasses.replace(node, attrs=attrs) if each is node else each for each in region.nodes)
            with contextlib.suppress(Error):
                yield rebuilt_region(dataclasses.replace(region, nodes=nodes), types)
