"""Looks for a fault piece by piece, where a program's errors build up too far for the whole to be judged sharply."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cinn_like.checking import FAILING, Result, Verdict
from cinn_like.ir import Job, Node, Program, Region, Sharding, regions_of
from cinn_like.ir.dtypes import Array
from cinn_like.ops import OPS, Role
from cinn_like.reference import expect
from cinn_like.shrink import Windows, lowerable

#: A window has this many arithmetic nodes, and the next one begins half way through it.
_LENGTH = 4

#: A loop's body is checked on what it gets after this many iterations, since the first often gets zeros.
_WARM_UP = 2


@dataclass
class Survey:
    #: How many windows are right, and how many could not be judged.
    passed: int = 0
    unjudged: int = 0
    #: The first window that failed. No further one was checked.
    failure: tuple[Job, Result] | None = None


def surveyed(job: Job, examine: Callable[[Job], Result]) -> Survey:
    survey = Survey()

    def check(windows: Windows, steps: Sequence[list[Node]]) -> None:
        if survey.failure is not None:
            return
        result = examine(part := windows.of([node for step in steps for node in step]))
        if result.verdict in (*FAILING, Verdict.BROKEN):
            survey.failure = part, result
        elif result.verdict == Verdict.PASS:
            survey.passed += 1
        elif len(steps) == 1:
            survey.unjudged += 1
        else:
            check(windows, steps[: len(steps) // 2])
            check(windows, steps[len(steps) // 2 :])

    for windows in _graphs(lowerable(job)):
        for steps in _stretches(windows.nodes):
            for start in range(0, max(len(steps) - _LENGTH // 2, 1), _LENGTH // 2):
                check(windows, steps[start : start + _LENGTH])
    return survey


def _is_control(node: Node) -> bool:
    return OPS[node.op].passes_operands and bool(regions_of(node))


def _stretches(nodes: Sequence[Node]) -> list[list[list[Node]]]:
    """The nodes between loops and branches, in steps: each is an arithmetic node with those that follow it."""
    stretches: list[list[list[Node]]] = [[]]
    for node in nodes:
        if _is_control(node):
            stretches.append([])
        elif OPS[node.op].regroups or not stretches[-1]:
            stretches[-1].append([node])
        else:
            stretches[-1][-1].append(node)
    return list(filter(None, stretches))


def _graphs(job: Job) -> Iterator[Windows]:
    """The program, and then the body of each loop and each branch."""
    yield (windows := Windows(job))
    for node in filter(_is_control, job.program.nodes):
        arguments = [
            windows.values[x] if x in windows.values else job.feeds[x.name] for x in OPS[node.op].data_of(node)
        ]
        conditions = [node.attrs[name] for name in OPS[node.op].parameters_with(Role.CONDITION)]
        regions = [region for region in regions_of(node) if region not in conditions]
        for condition in conditions * _WARM_UP:
            if _results(job, condition, arguments)[0]:
                arguments[: len(node.outputs)] = _results(job, regions[0], arguments)
        for region in regions:
            yield from _graphs(_job_of(job, region, arguments))


def _job_of(outer: Job, region: Region, arguments: Sequence[Array]) -> Job:
    program = Program("region", region.inputs, region.nodes, region.outputs)
    feeds = {x.name: array for x, array in zip(region.inputs, arguments, strict=True)}
    inner = dataclasses.replace(outer.as_graph(), program=program, feeds=feeds)
    return dataclasses.replace(inner, constants=frozenset(), sharding=Sharding(), donated=frozenset())


def _results(outer: Job, region: Region, arguments: Sequence[Array]) -> list[Array]:
    job = _job_of(outer, region, arguments)
    return [x.value for x in expect(job.program, job.feeds)]
