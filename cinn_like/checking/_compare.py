"""Holds a backend's outputs against the reference: dtype, then shape, then every element."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cinn_like.checking._verdict import Result, Verdict
from cinn_like.ir import Array
from cinn_like.reference import Bounded, ulp


def compare(outputs: Sequence[Array], expected: Sequence[Bounded], names: Sequence[str] = ()) -> Result:
    """`names` are what a complaint calls the outputs."""
    if len(outputs) != len(expected):
        return Result(Verdict.WRONG, f"got {len(outputs)} outputs, expected {len(expected)}")
    complaints, distances = [], []
    with np.errstate(all="ignore"):
        for got, reference, name in itertools.zip_longest(outputs, expected, names):
            complaint, distance = _compare_one(got, reference)
            complaints += [f"{name}: {complaint}" if name else complaint] if complaint else []
            distances += [] if distance is None else [distance]

    unjudged = [int(np.count_nonzero(x.left_out)) for x in expected if x.own_test is None]
    left_out = sum(unjudged)
    judged = sum(x.value.size for x in expected) - left_out
    notes = [f"{left_out} of {judged + left_out} elements were left out"] if left_out else []
    verdict = Verdict.WRONG if complaints else Verdict.PASS
    return Result(verdict, "\n".join(complaints + notes), judged, left_out, max(distances, default=None))


def _compare_one(got: Array, expected: Bounded) -> tuple[str | None, float | None]:
    """What is wrong with `got`, if anything, and its worst distance in ULP."""
    if got.dtype != expected.dtype:
        return f"got dtype {got.dtype}, expected {expected.dtype}", None
    if got.shape != expected.shape:
        return f"got shape {list(got.shape)}, expected {list(expected.shape)}", None
    if expected.own_test is not None:
        return expected.own_test(got), None

    # Most elements have the reference's very bits, and need no closer look.
    bits = f"uint{8 * got.itemsize}"
    suspects = np.flatnonzero((got.view(bits) != expected.value.view(bits)) & ~expected.left_out)
    found, value, low, high = (a.reshape(-1)[suspects] for a in (got, expected.value, expected.low, expected.high))
    if not expected.is_float:
        found = found.view(np.uint8) if found.dtype == bool else found  # a byte other than 0 or 1 is no bool
        wrong, distance, worst_ulps = (found < low) | (found > high), abs(found.astype(float) - value), None
    else:
        found, value = found.astype(low.dtype), value.astype(low.dtype)
        wrong, distance = ~_within(found, value, low, high), abs(found - value) / ulp(value, got.dtype)
        # Where a flush or a cancellation may rightly give 0, the distance in ULP is huge and says nothing.
        telling = np.isfinite(distance) & (wrong | (low > 0) | (high < 0))
        worst_ulps = float(min(distance[telling].max(initial=0), np.finfo(float).max))
    if not wrong.any():
        return None, worst_ulps
    worst = np.flatnonzero(wrong)[np.argmax(distance[wrong])]
    index = tuple(map(int, np.unravel_index(suspects[worst], got.shape)))
    bound = _describe_bound(low[worst], high[worst], distance[worst] if expected.is_float else None)
    where = f"worst at {index}: got {got[index]}, expected {expected.value[index]} ({bound})"
    return f"{np.count_nonzero(wrong)} of {got.size} elements differ; {where}", worst_ulps


def _within(got: Array, value: Array, low: Array, high: Array) -> Any:
    sign_is_demanded = (low == 0) & (high == 0) & (np.signbit(low) == np.signbit(high))
    wrong_zero = sign_is_demanded & (np.signbit(got) != np.signbit(low))
    return np.where(np.isnan(value), np.isnan(got), (got >= low) & (got <= high) & ~wrong_zero)


def _describe_bound(low: Any, high: Any, ulps: Any) -> str:
    if not low < high:
        return "exact"
    if ulps is None:
        return f"allowed {low} to {high}"
    off = f"{float(ulps):.3g} ULP off; " if np.isfinite(ulps) else ""
    return f"{off}allowed {float(low)} to {float(high)}"
