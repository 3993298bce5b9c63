"""Holds a backend's outputs against the reference: dtype, then shape, then every element."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cinn_like.checking._classify import symptom_of_element
from cinn_like.checking._failure import Failure, Symptom
from cinn_like.checking._verdict import Result, Verdict
from cinn_like.ir import Array
from cinn_like.reference import Bounded, ulp


class _Comparison(NamedTuple):
    failure: Failure | None = None
    worst_ulps: float | None = None
    allowance_used: float | None = None


def compare(outputs: Sequence[Array], expected: Sequence[Bounded], names: Sequence[str] = ()) -> Result:
    """`names` are what a failure calls the outputs."""
    if len(outputs) != len(expected):
        failure = Failure(Symptom.WRONG_SHAPE, detail=f"got {len(outputs)} outputs, expected {len(expected)}")
        return Result(Verdict.WRONG, str(failure), failures=(failure,))
    with np.errstate(all="ignore"):
        comparisons = list(map(_compare_one, outputs, expected))
    failures = tuple(
        dataclasses.replace(each.failure, output=position, name=name or "", gradient=x.typical_size is not None)
        for position, (each, x, name) in enumerate(itertools.zip_longest(comparisons, expected, names))
        if each.failure
    )
    ranged = [x for x in expected if x.own_test is None]
    judged = sum(int(np.count_nonzero(~x.left_out)) for x in expected)
    left_out = sum(int(np.count_nonzero(x.left_out)) for x in ranged)
    notes = [f"{left_out} of {judged + left_out} elements were left out"] if left_out else []
    shares = [float(x.left_out.mean()) for x in ranged if left_out and x.value.size and x.typical_size is None]
    return Result(
        Verdict.WRONG if failures else Verdict.PASS,
        "\n".join([*map(str, failures), *notes]),
        judged,
        left_out,
        worst_ulps=_largest(each.worst_ulps for each in comparisons),
        failures=failures,
        allowance_used=_largest(each.allowance_used for each in comparisons),
        left_out_share=max(shares, default=0.0),
    )


def _largest(figures: Iterable[float | None]) -> float | None:
    return max((figure for figure in figures if figure is not None), default=None)


def _compare_one(got: Array, expected: Bounded) -> _Comparison:
    if got.dtype != expected.dtype:
        return _Comparison(Failure(Symptom.WRONG_DTYPE, detail=f"got dtype {got.dtype}, expected {expected.dtype}"))
    if got.shape != expected.shape:
        detail = f"got shape {list(got.shape)}, expected {list(expected.shape)}"
        return _Comparison(Failure(Symptom.WRONG_SHAPE, detail=detail))
    if expected.own_test is not None:
        complaint = expected.own_test(got)
        return _Comparison(None if complaint is None else Failure(Symptom.NOT_RANDOM, detail=complaint))

    # Most elements have the reference's very bits, and need no closer look.
    bits = f"uint{8 * got.itemsize}"
    suspects = np.flatnonzero((got.view(bits) != expected.value.view(bits)) & ~expected.left_out)
    found, value, low, high = (a.reshape(-1)[suspects] for a in (got, expected.value, expected.low, expected.high))
    comparison = _Comparison()
    if not expected.is_float:
        found = found.view(np.uint8) if found.dtype == bool else found  # a byte other than 0 or 1 is no bool
        wrong, distance = (found < low) | (found > high), abs(found.astype(float) - value)
    else:
        found, value = found.astype(low.dtype), value.astype(low.dtype)
        wrong, distance = ~_within(found, value, low, high), abs(found - value) / ulp(value, got.dtype)
        # Where a flush, a cancellation or a step makes the range as wide as the value, the distance says nothing.
        is_rounding = wrong | (high - low < abs(value) / 2)
        used = (found - value) / (np.where(found > value, high, low) - value)
        comparison = _Comparison(None, _finite_max(distance[is_rounding]), _finite_max(used[is_rounding]))
    if not wrong.any():
        return comparison
    worst = np.flatnonzero(wrong)[np.argmax(distance[wrong])]
    index = tuple(map(int, np.unravel_index(suspects[worst], got.shape)))
    failure = _failure_at(index, got, expected, float(distance[worst]))
    return comparison._replace(failure=dataclasses.replace(failure, count=int(np.count_nonzero(wrong)), size=got.size))


def _within(got: Array, value: Array, low: Array, high: Array) -> Any:
    sign_is_demanded = (low == 0) & (high == 0) & (np.signbit(low) == np.signbit(high))
    wrong_zero = sign_is_demanded & (np.signbit(got) != np.signbit(low))
    return np.where(np.isnan(value), np.isnan(got), (got >= low) & (got <= high) & ~wrong_zero)


def _finite_max(figures: Array) -> float:
    return float(min(abs(figures[np.isfinite(figures)]).max(initial=0), np.finfo(float).max))


def _failure_at(index: tuple[int, ...], got: Array, expected: Bounded, distance: float) -> Failure:
    found, value, low, high = (a[index] for a in (got, expected.value, expected.low, expected.high))
    symptom, ulps = Symptom.WRONG_VALUES, None
    if expected.is_float:
        ulps = distance if np.isfinite(distance) else None
        symptom = symptom_of_element(float(found), float(value), ulps, got.dtype)
    failure = Failure(symptom, index=index, got=f"{found}", expected=f"{value}", ulps=ulps)
    if not low < high:
        return failure
    ends = (float(low), float(high)) if expected.is_float else (low, high)
    return dataclasses.replace(failure, low=f"{ends[0]}", high=f"{ends[1]}")
