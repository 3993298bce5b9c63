"""Judges the HLO that a compiler has made of a job, where no device can run it. docs/gpu.md gives the method."""

from dataclasses import replace

import numpy as np

from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array, join_parts
from cinn_like.reference import Bounded, TooManyTrips, expect, is_blunt, narrowed, root_mean_square
from cinn_like.xla import Unsupported
from ._checker import type_mismatch, wrong_elements
from ._expectation import Expectation
from ._verdict import Result, Verdict


class OptimizedHlo:
    """`read` is what the worker made of the HLO of `job`. Raises `Unsupported` where the reference cannot follow it."""

    def __init__(self, read: Job | str, job: Job) -> None:
        if isinstance(read, str):
            raise Unsupported(f"for the optimized HLO, the reference lacks {read}")
        arguments = [*(job.feeds[name] for name in job.parameters), *(a for _, a in sorted(job.cotangents.items()))]
        parameters = [x.name for x in read.program.inputs if x.name not in read.constants]
        feeds = {**dict(zip(parameters, arguments, strict=True)), **read.feeds}
        self._job = replace(read, feeds=feeds, narrows=job.narrows, wide_sums=True)
        try:
            self._results = expect(read.program, feeds, "cuda", wide_sums=True)
        except TooManyTrips as limit:
            raise Unsupported(f"in the optimized HLO, {limit}") from None

    @property
    def values(self) -> list[Array]:
        """What a device would give that rounded each op correctly."""
        return [x.value for x in self._results]

    def compared(self, expected: Expectation) -> Result:
        result = expected.compared(self.values)
        if result.verdict == Verdict.WRONG and len(self._results) == len(expected.results):
            result = self._compared_by_ranges(expected)
        return replace(result, worst_ulps=None, allowance_used=None)  # those say how a device rounds

    def _compared_by_ranges(self, expected: Expectation) -> Result:
        results = self._results
        if self._job.narrows and any(map(is_blunt, results)):
            results = narrowed(self._job, "cuda")[0]
        with np.errstate(all="ignore"):
            outputs, in_doubt = zip(*map(_nearest, results, expected.results), strict=True)
        demands = [x.leaving_out(mask) for x, mask in zip(expected.results, in_doubt, strict=True)]
        result = replace(expected, results=demands).compared(outputs)
        for x, mask in zip(expected.results, in_doubt, strict=True) if result.ok else ():
            if 2 * (lost := np.count_nonzero(mask)) > (total := np.count_nonzero(~x.left_out)):
                raise Unsupported(f"the optimized HLO leaves {lost} of {total} elements of an output in doubt")
        return result


def _nearest(found: Bounded, expected: Bounded) -> tuple[Array, Array]:
    """The HLO's values, with the right one wherever the two ranges meet; and which elements that leaves in doubt."""
    nothing = np.zeros(expected.shape, bool)
    if type_mismatch(found.value, expected.value) or expected.own_test:
        return found.value, nothing
    if found.is_complex:
        parts, in_doubt = _nearest(found.split, expected.split)
        return join_parts(parts[..., 0], parts[..., 1]), np.asarray(in_doubt.any(-1))
    is_off = wrong_elements(found.value, expected.low, expected.high) & ~expected.left_out
    # Two ranges meet if one of them holds an end of the other.
    ends = [(found.low, expected), (found.high, expected), (expected.low, found)]
    meets = ~np.logical_and.reduce([wrong_elements(end, x.low, x.high) for end, x in ends])
    size = root_mean_square(expected.value[~expected.left_out]) if expected.is_float else 0
    is_wide = found.high.astype(float) - found.low.astype(float) > size
    in_doubt = is_off & (found.poison | (meets & is_wide))
    return np.where(is_off & meets, expected.value, found.value), np.asarray(in_doubt)
