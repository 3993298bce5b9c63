"""The walks go on from the results that were observed on the backend, and those are then judged by their operands."""

import contextlib
from collections.abc import Sequence

import numpy as np

from cinn_like.ir import Node, Site, Visit
from .._observed import NotVisited, observer_of
from ._rounding import Walks
from ._solvers import has_lapack_signs, qr_step
from ._span import spanned
from ._walked import Walked, marked, rejoined


def is_qr_in_a_loop(site: Site) -> bool:
    return site.definition == "qr" and site.depth > 0


class Visits:
    def __init__(self, count: int, sites: Sequence[Site]) -> None:
        """`count` is of all walks."""
        self._count, self._sites = count, sites
        #: For each visit: its node, and for each group of walks that has made it, their number and their operands.
        self._made: dict[Visit, tuple[Node, list[tuple[int, Sequence[Walked]]]]] = {}

    def step(self, node: Node, walks: Walks, inputs: Sequence[Walked]) -> Sequence[Walked]:
        observer, split = observer_of(node.attrs["name"]), len(inputs) - node.attrs["depth"]
        visit = Visit(node.attrs["site"], tuple(int(x.array[0]) for x in inputs[split:]))
        if observer.has_avoided(visit.site):
            raise NotVisited(visit)
        results = observer.recalled(visit, [x.type for x in node.outputs])
        # Late in a solver, the walks' matrices differ too much to judge the backend's QR by. So they do their own.
        if is_qr_in_a_loop(self._sites[visit.site]) and has_lapack_signs(results[1]):
            observer.set_aside(visit)
            return qr_step(node, visit.site)(walks, inputs)
        self._made.setdefault(visit, (node, []))[1].append((len(walks), inputs[:split]))
        return [marked(x.wide[None], x.left_out[None]) for x in results]

    def judge(self) -> None:
        """Where fewer than half of the walks came, they say too little of what the operands may be."""
        for visit, (node, groups) in self._made.items():
            counts, operands = zip(*groups, strict=True)
            joined = rejoined(np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1]), operands)
            are_few = 2 * sum(counts) < self._count
            ranges = [spanned(x.dtype, each).leaving_out(are_few) for x, each in zip(node.inputs, joined, strict=False)]
            with contextlib.suppress(NotVisited):  # the backend has made fewer trips, as it may
                observer_of(node.attrs["name"]).judged(visit, ranges, [x.type for x in node.outputs])
