"""Judges the HLO that a compiler has made of a job, where no device can run it. docs/gpu.md gives the method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array, join_parts
from cinn_like.profiles import Accuracy
from cinn_like.reference import Bounded, TooManyTrips, allowing, expect, is_blunt, narrowed, root_mean_square, span_of
from cinn_like.worker import Unchecked
from ._checker import type_mismatch, wrong_elements
from ._expectation import Expectation
from ._support import largest_size
from ._verdict import Result

_ALWAYS_AFFORDABLE = 2**24


class OptimizedHlo:
    """`read` is what the worker made of the HLO of `job`. Raises `Unchecked` where the reference cannot follow it."""

    def __init__(self, read: Job | str, job: Job, accuracy: Accuracy) -> None:
        if isinstance(read, str):
            raise Unchecked(f"for the optimized HLO, the reference lacks {read}")
        # Inside a fusion, a tensor may be far larger than any that is ever stored.
        if (size := largest_size(read)) > max(_ALWAYS_AFFORDABLE, 4 * largest_size(job)):
            raise Unchecked(f"the optimized HLO has a tensor of {size} elements, too many for the reference")
        parameters = [x.name for x in read.program.inputs if x.name not in read.constants]
        feeds = {**dict(zip(parameters, job.arguments, strict=True)), **read.feeds}
        self._job = replace(read, feeds=feeds, narrows=job.narrows, wide_sums=True)
        self._accuracy = replace(accuracy, keeps_excess=False)
        try:
            with allowing(self._accuracy):
                self._results = expect(read.program, feeds, wide_sums=True)
        except TooManyTrips as limit:
            raise Unchecked(f"in the optimized HLO, {limit}") from None

    @property
    def values(self) -> list[Array]:
        """What a device would give that rounded each op correctly."""
        return [x.value for x in self._results]

    def allows(self, outputs: Sequence[Array], expected: Expectation) -> bool:
        """Whether a device that follows the HLO may give these outputs. What it leaves open must be right."""
        each = zip(self._results, outputs, expected.results, strict=True)
        where_open = [np.where(own.left_out, output, right.value) for own, output, right in each]
        return not expected.failures_in(where_open) and not Expectation(self._job, self._results).failures_in(outputs)

    def compared(self, expected: Expectation) -> Result:
        if len(self._results) != len(expected.results):
            return expected.compared(self.values)
        return replace(self._compared_by_ranges(expected), worst_ulps=None, allowance_used=None)  # no device rounded

    def _compared_by_ranges(self, expected: Expectation) -> Result:
        results = self._results
        if self._job.narrows and any(map(is_blunt, results)):
            with allowing(self._accuracy):
                results = narrowed(self._job)
        with np.errstate(all="ignore"):
            overlaps = list(map(_overlap, results, expected.results))
            # An error is noticed only where it parts the two ranges.
            margins = [0 if x.own_test else np.where(x.split.poison, np.inf, span_of(x.split)) for x in results]
        result = expected.compared([each.values for each in overlaps], margins)
        if result.failures:
            return result
        if in_doubt := sum(each.in_doubt for each in overlaps):
            raise Unchecked(f"the optimized HLO leaves {in_doubt} of {result.judged} elements in doubt")
        if not (excused := sum(each.excused for each in overlaps)):
            return result
        note = f"{excused} elements are right only if the HLO's rounding favours them"
        width = max(result.width or 0, *(each.width for each in overlaps))
        return replace(result, message=f"{result.message}\n{note}".lstrip(), width=width)


class _Overlap(NamedTuple):
    #: The HLO's values, with the right one in place of each that is off but cannot be called wrong.
    values: Array
    #: How many of those have a narrow range that meets the program's, and how many could be anything.
    excused: int = 0
    in_doubt: int = 0
    #: The widest half-range among the excused, over the size of a typical element.
    width: float = 0.0


def _overlap(found: Bounded, expected: Bounded) -> _Overlap:
    if type_mismatch(found.value, expected.value) or expected.own_test:
        return _Overlap(found.value)
    if found.is_complex:
        parts = _overlap(found.split, expected.split)
        return parts._replace(values=join_parts(parts.values[..., 0], parts.values[..., 1]))
    is_off = wrong_elements(found.value, expected.low, expected.high) & ~expected.left_out
    # Two ranges meet if one of them holds an end of the other.
    ends = [(found.low, expected), (found.high, expected), (expected.low, found)]
    meets = ~np.logical_and.reduce([wrong_elements(end, x.low, x.high) for end, x in ends])
    size = root_mean_square(expected.value[~expected.left_out]) if expected.is_float else 0
    span = found.high.astype(float) - found.low.astype(float)
    in_doubt = is_off & (found.poison | (meets & (span > size)))
    excused = is_off & meets & ~in_doubt
    return _Overlap(
        np.where(excused | in_doubt, expected.value, found.value),
        int(np.count_nonzero(excused)),
        int(np.count_nonzero(in_doubt)),
        float(np.max(span, initial=0, where=excused)) / 2 / size if size else 0.0,
    )
