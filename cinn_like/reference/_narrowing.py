"""The outputs of a deep program, with ranges that come from sampling and no longer from the worst case."""

from collections import Counter

import numpy as np

from cinn_like.ir import Job, Node, Program, Variable
from cinn_like.ir.dtypes import Array
from cinn_like.ops import OPS
from ._bounded import Bounded, exact
from ._free_walks import with_free_walks
from ._giving_up import Patience, giving_up
from ._interpreter import chained_in, reference
from ._lockstep import Lockstep
from ._progress import at_stage, shares_before
from ._schedule import scheduled
from ._spread import spread_of
from ._tails import exposed_in
from ._walks import LARGE, PACKED_DTYPES, Packed, packed_input


def narrowed(job: Job, earlier: Patience | None = None) -> list[Bounded]:
    lockstep = Lockstep(reference, wide_sums=job.wide_sums, exposed=exposed_in(job.program))
    with giving_up(earlier) as patience, np.errstate(all="ignore"):
        outputs = _walked_through(job, lockstep)
    return with_free_walks(job, outputs, has_parted=patience.has_given_up or bool(lockstep.doubtful_loops))


def _walked_through(job: Job, lockstep: Lockstep) -> list[Bounded]:
    """An output gives up its walks as soon as no node needs them: those of a training step would not all fit."""
    program = job.program
    chained, outputs = chained_in(program) - _lone_sums(program), set(program.outputs)
    uses = Counter(x for node in program.nodes for x in node.inputs)
    values: dict[Variable, Bounded] = {}
    finished: dict[Variable, Bounded] = {}

    def value_of(x: Variable) -> Bounded:
        if x not in values:
            values[x] = _input(job.feeds[x.name])
        return values[x]

    for node, share in zip(nodes := scheduled(program), shares_before(nodes), strict=True):
        with at_stage(f"following the walks, {share:.0%} done"):
            values.update(zip(node.outputs, lockstep.apply(node, value_of, node in chained), strict=True))
        uses.subtract(node.inputs)
        for x in dict.fromkeys((*node.inputs, *node.outputs)):
            if not uses[x] and x in outputs:
                finished[x] = _finished(value_of(x), has_spread=not lockstep.doubtful_branches)
            if not uses[x]:
                values.pop(x, None)
    return [finished[x] if x in finished else exact(job.feeds[x.name]) for x in program.outputs]


def _lone_sums(program: Program) -> set[Node]:
    """Sums that meet other arithmetic only as exponents, as 3 - iota does in a Vandermonde matrix. They stay whole."""
    origins: dict[Variable, set[Node]] = {}
    joined: set[Node] = set()
    for node in program.nodes:
        before = set[Node]().union(*(origins.get(x, ()) for x in node.inputs))
        if OPS[node.op].regroups or OPS[node.op].sums:
            joined.update(before, [node] if before else [])
            before = {node}
        elif node.op == "pow":  # a chain goes on through any other op, which a compiler might simplify away
            before = origins.get(node.inputs[0], set())
        origins.update(dict.fromkeys(node.outputs, before))
    return {node for node in program.nodes if node.op in ("add", "subtract")} - joined


def _input(feed: Array) -> Bounded:
    return packed_input(feed) if feed.dtype in PACKED_DTYPES and feed.size >= LARGE else exact(feed)


def _finished(x: Bounded, has_spread: bool) -> Bounded:
    """Without the walks."""
    x = x.kept() if isinstance(x, Packed) else x
    return Bounded(x.value, x.low, x.high, x.left_out, own_test=x.own_test, spread=spread_of(x) if has_spread else None)
