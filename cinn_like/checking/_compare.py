"""Holds a backend's outputs against the reference: dtype, then shape, then every element, then all errors together."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cinn_like.ir.dtypes import Array, bits_of, split_parts
from cinn_like.reference import Bounded, joint_complaint, ulp
from ._checker import type_mismatch, wrong_elements
from ._classify import symptom_of_element
from ._failure import Failure, Symptom
from ._footprint import WrongElements, footprint_of
from ._verdict import Result, Verdict


class _Comparison(NamedTuple):
    failure: Failure | None = None
    worst_ulps: float | None = None
    allowance_used: float | None = None


def compare(
    outputs: Sequence[Array], expected: Sequence[Bounded], names: Sequence[str] = (), is_deep: bool = False
) -> Result:
    """`names` are what a failure calls the outputs. In a deep program, rounding alone makes some ranges wide."""
    if len(outputs) != len(expected):
        failure = Failure(Symptom.WRONG_SHAPE, detail=f"got {len(outputs)} outputs, expected {len(expected)}")
        return Result(Verdict.WRONG, str(failure), failures=(failure,))
    with np.errstate(all="ignore"):
        comparisons = [_compare_one(got, x, is_deep) for got, x in zip(outputs, expected, strict=True)]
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


def _compare_one(got: Array, expected: Bounded, is_deep: bool) -> _Comparison:
    if mismatch := type_mismatch(got, expected.value):
        symptom = Symptom.WRONG_SHAPE if got.dtype == expected.dtype else Symptom.WRONG_DTYPE
        return _Comparison(Failure(symptom, detail=mismatch))
    if expected.own_test is not None:
        complaint = expected.own_test(got)
        return _Comparison(None if complaint is None else Failure(Symptom.NOT_RANDOM, detail=complaint))

    comparison = (_compare_complex if expected.is_complex else _compare_real)(got, expected, is_deep)
    if comparison.failure is not None or (spread := expected.spread) is None:
        return comparison
    complaint, used = joint_complaint(got, expected.wide + spread.shift, spread.deviation, spread.limits)
    failure = None if complaint is None else Failure(Symptom.IMPRECISE, detail=complaint)
    return comparison._replace(failure=failure, allowance_used=max(comparison.allowance_used or 0, used))


def _compare_complex(got: Array, expected: Bounded, is_deep: bool) -> _Comparison:
    """Part by part, in ULP of the modulus."""
    moduli = np.repeat(abs(expected.wide).reshape(-1), 2)
    comparison = _compare_real(split_parts(got), expected.split, is_deep, moduli)
    if (failure := comparison.failure) is None or failure.index is None:
        return comparison
    count = int(np.count_nonzero(wrong_elements(got, expected.low, expected.high) & ~expected.left_out))
    part = ("real part", "imaginary part")[failure.index[-1]]
    whole = dataclasses.replace(failure, index=failure.index[:-1], count=count, size=got.size, detail=part)
    return comparison._replace(failure=dataclasses.replace(whole, result_dtype=whole.result_dtype and got.dtype.name))


def _compare_real(got: Array, expected: Bounded, is_deep: bool, sizes: Array | None = None) -> _Comparison:
    """Distances are in ULP of the flat `sizes`, which are by default the values themselves."""
    # Most elements have the reference's very bits, and need no closer look.
    suspects = np.flatnonzero((bits_of(got) != bits_of(expected.value)) & ~expected.left_out)
    found, value, low, high = (a.reshape(-1)[suspects] for a in (got, expected.value, expected.low, expected.high))
    comparison, wrong = _Comparison(), wrong_elements(found, low, high)
    if expected.is_integral:
        distance = abs(found.astype(float) - value.astype(float))
    else:
        found, value = found.astype(low.dtype), value.astype(low.dtype)
        distance = abs(found - value) / ulp(value if sizes is None else sizes[suspects], got.dtype)
        # Where a flush, a cancellation or a step makes the range as wide as the value, the distance says nothing.
        is_rounding = wrong | (high - low < abs(value) / 2)
        end = np.where(found > value, high, low)
        # A range that stops at 0, as a square's does, is not used up by a value next to 0.
        used = np.where((end == 0) & ~wrong, 0, (found - value) / (end - value))
        comparison = _Comparison(None, _finite_max(distance[is_rounding]), _finite_max(used[is_rounding | is_deep]))
    if not wrong.any():
        return comparison
    worst = np.flatnonzero(wrong)[np.argmax(distance[wrong])]
    index = tuple(map(int, np.unravel_index(suspects[worst], got.shape)))
    failure = _failure_at(index, got, expected, float(distance[worst]))
    elements = WrongElements(*(a[wrong] for a in (suspects, found, value, low, high, distance)))
    footprint = footprint_of(elements, got.dtype)
    failure = dataclasses.replace(failure, count=int(np.count_nonzero(wrong)), size=got.size, footprint=footprint)
    if expected.is_float and np.isfinite(error := float(abs(found - value)[wrong].max())):
        failure = dataclasses.replace(failure, result_dtype=got.dtype.name, largest_error=error)
    return comparison._replace(failure=failure)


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
