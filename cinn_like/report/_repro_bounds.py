"""The reference's demands, in terms that a script can check with NumPy alone."""

import dataclasses
import inspect
import re
from typing import Any

import numpy as np

from cinn_like.checking._reseeding import _reseeded
from cinn_like.ir import Array, Job, Node, Program
from cinn_like.reference import Bounded, _statistics
from cinn_like.reference.random import _GENERATORS, is_random, must_vary_with_seed


def demands(expected: Bounded) -> dict[str, Array]:
    """`value`; `low` and `high` unless they equal it; and `left_out` if any element is."""
    zero = np.zeros((), expected.dtype)
    arrays = dict(zip(("value", "low", "high"), (expected.value, *_narrowed(expected)), strict=True))
    arrays = {name: np.where(expected.left_out, zero, array) for name, array in arrays.items()}
    if len({array.tobytes() for array in arrays.values()}) == 1:
        arrays = {"value": arrays["value"]}
    return arrays | ({"left_out": np.array(expected.left_out)} if expected.left_out.any() else {})


def _narrowed(x: Bounded) -> tuple[Array, Array]:
    """The first and last number of the tensor's own dtype in each range. They admit just what the wide ends do."""
    if not x.is_float:
        return x.low, x.high
    with np.errstate(all="ignore"):
        low, high, up = x.low.astype(x.dtype), x.high.astype(x.dtype), np.array(np.inf, x.dtype)
        low = np.where(low.astype(x.low.dtype) < x.low, np.nextafter(low, up), low)
        high = np.where(high.astype(x.low.dtype) > x.high, np.nextafter(high, -up), high)
        # Narrowing must not close a range in on one zero, which would demand its sign.
        closed_in = (low == 0) & (high == 0) & (x.low < x.high)
        zero, is_nan = np.zeros((), x.dtype), np.isnan(x.value)
    return np.select([is_nan, closed_in], [x.value, -zero], low), np.select([is_nan, closed_in], [x.value, zero], high)


def random_outputs(job: Job) -> dict[int, Node]:
    """The outputs that come straight from a random op, by position."""
    makers = {node.outputs[0]: node for node in job.program.nodes if is_random(node) and node.outputs[0].size}
    return {position: makers[x] for position, x in enumerate(job.program.outputs) if x in makers}


def law_of(node: Node) -> dict[str, Any] | None:
    """What the statistics need to know of a random op's call, or None if there is nothing for them to test."""
    with np.errstate(all="ignore"):
        generator = _GENERATORS[node.op](node.outputs[0].type, **node.attrs)
        if generator.tie_chance >= 1 or not generator.drawn.any():
            return None
        law = dict(
            distribution=generator.distribution.name.upper(), tie_chance=generator.tie_chance, drawn=generator.drawn
        )
        low, high = generator.sample.low[generator.drawn][0], generator.sample.high[generator.drawn][0]
        if not generator.sample.is_float:
            return law | dict(first=int(low), count=int(high) - int(low) + 1)
        # A draw's range in standard units is linear in the draw on either side of zero, so three points fix it.
        knots = np.array([low, np.clip(0, low, high), high])
        least, most = generator.standardise(knots)
    return law | dict(knots=knots.astype(float).tolist(), least=least.tolist(), most=most.tolist())


def with_other_seeds(job: Job) -> tuple[list[int], Job]:
    """The outputs that must change with their seed, and the job that draws them from other seeds."""
    twins = {position: _reseeded(node) for position, node in random_outputs(job).items() if must_vary_with_seed(node)}
    nodes = {twin.outputs: twin for twin in twins.values()}
    program = Program(job.program.name, (), tuple(nodes.values()), tuple(twin.outputs[0] for twin in twins.values()))
    return list(twins), dataclasses.replace(job, program=program, feeds={}, constants=frozenset(), cotangents={})


def statistics_source() -> str:
    """The reference's own tests of a sample."""
    return re.sub(r"from cinn_like\.ir import .*", "Array, Shape = np.ndarray, tuple", inspect.getsource(_statistics))
