"""Takes walks through a graph. They part where they take different branches, or leave a loop at different trips."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from cinn_like.ir import Graph, Node, Region, Site, Variable, results_of, variables_of
from cinn_like.ir.dtypes import FLOAT8S, Array
from cinn_like.ops import OBSERVED, OPS
from cinn_like.ops.control import MOST_TRIPS, trips_of_scan
from .._bounded import wide_dtype
from .._observed import NotVisited
from ..control import TooManyTrips
from ._by_ranges import ByRanges
from ._moves import moving_step
from ._pointwise import any_or_all_step, pointwise_step
from ._rounding import NOMINAL, Walks
from ._solvers import solver_step
from ._visits import Visits
from ._walked import Step, Walked, in_groups, marked, moved, rejoined, stretched

#: The trips that an outermost loop may make together with those inside it.
_MOST_NESTED_TRIPS = 16 * MOST_TRIPS

#: A few walks may get stuck where no backend does, as a stiff solver can with a step that shrinks for ever. The last
#: eighth get as many nodes again as the loop has taken, and at least these. They then take the others' results.
_LAST, _LEAST_GRACE = 1 / 8, 100_000

_Results = Sequence[Walked]


class Runner:
    def __init__(self, count: int, wide_sums: bool, sites: Sequence[Site] = ()) -> None:
        """`count` is of all walks."""
        self._count, self._wide_sums, self._salts = count, wide_sums, itertools.count(1)
        self.visits = Visits(count, sites)
        self._depth = self._trips = self._nodes = 0
        #: Whether some walks were stopped, so that a backend may make more trips than any walk shows.
        self.has_stopped_some = False

    def step_of_graph(self, graph: Graph, from_float8: Sequence[bool] = ()) -> Step:
        """Chooses the step for each node once, since a region runs many times."""
        places = {x.name: place for place, x in enumerate([*graph.inputs, *results_of(graph.nodes)])}
        last_uses = {places[x.name]: node for node in graph.nodes for x in node.inputs}
        outputs, plan = [places[x.name] for x in graph.outputs], []
        float8s = {x.name for x, flag in zip(graph.inputs, from_float8, strict=False) if flag}
        for node in graph.nodes:
            flags = [x.name in float8s or x.dtype in FLOAT8S for x in node.inputs]
            if any(flags) and not (OPS[node.op].sums or node.op in ("dot_general", "convolution", "add", "subtract")):
                float8s.update(x.name for x in node.outputs)
            step, inputs = self._step_of_node(node, flags), [places[x.name] for x in node.inputs]
            dead = [place for place in inputs if last_uses[place] is node and place not in outputs]
            plan.append((_remembering(step) if isinstance(graph, Region) else step, inputs, dead))

        def run(walks: Walks, arguments: Sequence[Walked]) -> Sequence[Walked]:
            values = list(arguments)
            self._nodes += len(plan)
            for step, inputs, dead in plan:
                values += step(walks, [values[place] for place in inputs])
                for place in dead:
                    values[place] = _FREED
            return [values[place] for place in outputs]

        return run

    def _step_of_node(self, node: Node, from_float8: Sequence[bool]) -> Step:
        attrs = node.attrs
        match node.op:
            case "while_loop":
                cond, body = (self.step_of_graph(attrs[name], from_float8) for name in ("cond", "body"))
                return self._counting(functools.partial(self._while_loop, node, cond, body))
            case "scan":
                return self._counting(
                    functools.partial(self._scan, node, self.step_of_graph(attrs["body"], from_float8))
                )
            case "case":
                branches = [self.step_of_graph(branch, from_float8[1:]) for branch in attrs["branches"]]
                return functools.partial(self._case, node, branches)
            case "composite":
                return self.step_of_graph(attrs["decomposition"], from_float8)
            case "optimization_barrier":
                return lambda _, inputs: inputs
        if node.op == OBSERVED:
            return functools.partial(self.visits.step, node)
        by_ranges = ByRanges(node, salt := next(self._salts), self._wide_sums, from_float8)
        if not all(x.size for x in (*node.inputs, *node.outputs)):
            return by_ranges
        return (
            moving_step(node, by_ranges)
            or pointwise_step(node, salt, by_ranges)
            or any_or_all_step(node, by_ranges)
            or solver_step(node, salt)
            or by_ranges
        )

    def _counting(self, loop: Step) -> Step:
        def step(walks: Walks, inputs: Sequence[Walked]) -> Sequence[Walked]:
            self._trips = self._trips if self._depth else 0
            self._depth += 1
            try:
                return loop(walks, inputs)
            finally:
                self._depth -= 1

        return step

    def _allowed_trips(self) -> Iterator[int]:
        for trip in range(MOST_TRIPS):
            self._trips += 1
            if self._trips > _MOST_NESTED_TRIPS:
                return
            yield trip

    def _while_loop(self, node: Node, cond: Step, body: Step, walks: Walks, inputs: Sequence[Walked]) -> _Results:
        count, positions, trips = len(node.outputs), np.arange(len(walks)), self._allowed_trips()
        values, groups, results = list(inputs), [], []
        start, limit, few = self._nodes, math.inf, _LAST * len(walks)
        while True:
            ((goes_on, unknown),) = cond(walks, values)
            if unknown is not None or not goes_on.all():
                is_lost = stretched(np.zeros(1, bool) if unknown is None else unknown, len(walks))
                stays = stretched(goes_on, len(walks)) & ~is_lost
                if (ends := ~stays & ~is_lost).any():
                    groups.append(positions[ends])
                    results.append(values[:count] if ends.all() else [x.of(ends) for x in values[:count]])
                if is_lost.any():
                    groups.append(positions[is_lost])
                    results.append(_unknown(node.outputs))
                if not stays.any():
                    return rejoined(groups, results)
                walks, positions, values = walks.of(stays), positions[stays], [x.of(stays) for x in values]
                if len(walks) <= few and NOMINAL not in walks.numbers:
                    limit = min(limit, self._nodes + max(self._nodes - start, _LEAST_GRACE))
            if self._nodes > limit:
                self.has_stopped_some = True
                return rejoined([*groups, positions], [*results, [x.of(slice(1)) for x in results[-1]]])
            if next(trips, None) is None:
                return rejoined([*groups, positions], [*results, _given_up(walks, node.outputs)])
            try:
                values[:count] = body(walks, values)
            except NotVisited:
                if len(walks) == self._count:
                    raise
                return rejoined([*groups, positions], [*results, values[:count]])

    def _case(self, node: Node, branches: Sequence[Step], walks: Walks, inputs: Sequence[Walked]) -> _Results:
        """Walks that come to a site that the backend has avoided, such as an error, take the other branch.

        If all of them come there, the backend should have too.
        """
        (index, unknown), last = inputs[0], len(branches) - 1
        numbers = np.where((index >= 0) & (index < last), index.astype(np.int64), last)

        def run(number: Array, walks: Walks, operands: Sequence[Walked]) -> _Results:
            try:
                return _unknown(node.outputs) if number < 0 else branches[int(number)](walks, operands)
            except NotVisited:
                if len(walks) == self._count:
                    raise
                return branches[1 - int(number)](walks, operands) if last == 1 else _unknown(node.outputs)

        return in_groups(numbers if unknown is None else np.where(unknown, -1, numbers), run, walks, inputs[1:])

    def _scan(self, node: Node, body: Step, walks: Walks, inputs: Sequence[Walked]) -> Sequence[Walked]:
        parts = node.map_operands(dict(zip(node.inputs, inputs, strict=True)).__getitem__)
        carry, further, direction = parts["carry"], [], -1 if node.attrs["reverse"] else 1
        trips = self._allowed_trips()
        for trip in range(trips_of_scan(variables_of(node.operands["xs"]), node.attrs["length"]))[::direction]:
            if next(trips, None) is None:
                return _given_up(walks, node.outputs)
            rows = [moved(operator.itemgetter(np.s_[:, trip]), x) for x in parts["xs"]]
            results = body(walks, [*carry, *rows, *parts["operands"]])
            carry = results[: len(carry)]
            further.append(results[len(carry) :])
        if not further:
            return [*carry, *(Walked(_zeros(y)) for y in node.outputs[len(carry) :])]
        return [*carry, *(moved(_stacked, *ys) for ys in zip(*further[::direction], strict=True))]


_FREED = Walked(np.zeros(1))


def _remembering(step: Step) -> Step:
    """Much of a loop's body is the same on each trip, and a walk's errors depend only on the values."""
    last_walks: Walks | None = None
    last_inputs: Sequence[Walked] = ()
    results: Sequence[Walked] = ()

    def remembered(walks: Walks, inputs: Sequence[Walked]) -> Sequence[Walked]:
        nonlocal last_walks, last_inputs, results
        if walks is not last_walks or not all(map(operator.is_, inputs, last_inputs)):
            last_walks, last_inputs, results = walks, inputs, step(walks, inputs)
        return results

    return remembered


def _given_up(walks: Walks, outputs: Sequence[Variable]) -> list[Walked]:
    """Where noise alone keeps a loop from ending, nothing is known of its results."""
    if NOMINAL in walks.numbers:
        raise TooManyTrips
    return _unknown(outputs)


def _unknown(outputs: Sequence[Variable]) -> list[Walked]:
    return [marked(_zeros(x), np.ones((), bool)) for x in outputs]


def _zeros(x: Variable) -> Array:
    return np.zeros((1, *x.shape), wide_dtype(x.dtype))


def _stacked(*rows: Array) -> Array:
    return np.stack(np.broadcast_arrays(*rows), 1)
