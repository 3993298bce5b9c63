"""Budgets for a profile, where a run's backend was only imprecise."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from cinn_like.checking import HEADROOM, Failure, Symptom, Verdict
from cinn_like.ir.dtypes import COMPLEX, FLOATS, DType, finfo, part_dtype
from cinn_like.profiles import Budget
from ._record import Record
from ._tallies import grouped

#: An error near a zero of a function is imprecision if it is no more than this many eps.
_MOST_EPS = 8

_DTYPES = {dtype.name: dtype for dtype in FLOATS + COMPLEX}

_OFF = (Symptom.IMPRECISE, Symptom.WRONG_VALUES)
#: A failure with one of these may go away, or change to another, once there is a budget.
NUMERIC = (*_OFF, Symptom.FLUSHED_TO_ZERO)
#: A budget admits these too, for a result next to the largest float.
_AT_THE_LIMITS = (Symptom.SPURIOUS_INFINITY, Symptom.LOST_INFINITY)


def draft_budgets(records: Iterable[Record]) -> list[Budget]:
    """One for each op and dtype whose cases of one node, or some of them, are wrong by little."""
    groups = grouped(filter(_measures_one_op, records), lambda record: (record.ops[0], _DTYPES[record.dtype]))
    budgets = (_budget(op, dtype, [f for each in its for f in each.failures]) for (op, dtype), its in groups.items())
    return sorted(filter(None, budgets), key=lambda budget: (budget.op, budget.dtype.name))


def _measures_one_op(record: Record) -> bool:
    is_lone = len(record.ops) == 1 and not record.gradients and record.dtype in _DTYPES
    # Moving or picking an element has no rounding to be imprecise in, so its ranges are single numbers.
    has_ranges = all(each.low is not None and each.result_dtype == record.dtype for each in record.failures)
    return record.verdict == Verdict.WRONG and is_lone and has_ranges


def _budget(op: str, dtype: DType, failures: Sequence[Failure]) -> Budget | None:
    """An absolute budget only if no number of ULP would do, as near a zero of `sin`."""
    small = _MOST_EPS * float(finfo(part_dtype(dtype)).eps)
    near = [f for f in failures if f.symptom in _OFF and (f.largest_error or math.inf) <= small]
    needs_absolute = any(f.symptom == Symptom.WRONG_VALUES and _keeps_its_size(f) for f in near)
    absolute = max(f.largest_error or 0 for f in near) if needs_absolute else 0
    rest = [f.ulps or 0 for f in failures if f.symptom == Symptom.IMPRECISE and not (needs_absolute and f in near)]
    if not (absolute or rest):
        return None
    ulps = math.ceil(HEADROOM * max(rest)) if rest else None
    return Budget(op, dtype, ulps, absolute=float(f"{HEADROOM * absolute:.1e}"))


def _keeps_its_size(failure: Failure) -> bool:
    """Whether the error is under half the expected value. A tiny result that is further off is wrong, not imprecise."""
    got, expected = float(failure.got or "nan"), float(failure.expected or "nan")
    return abs(got - expected) < abs(expected) / 2


def is_within(record: Record, budgets: Iterable[Budget]) -> bool:
    """Whether the case is sure to pass under those budgets."""
    if not _measures_one_op(record):
        return False
    own = (each for each in budgets if (each.op, each.dtype.name) == (record.ops[0], record.dtype))
    return any(all(_admits(budget, failure) for failure in record.failures) for budget in own)


def _admits(budget: Budget, failure: Failure) -> bool:
    if failure.symptom not in NUMERIC:
        return False
    return (failure.ulps or math.inf) <= (budget.ulps or 0) or (failure.largest_error or math.inf) <= budget.absolute


def may_be_within(record: Record, budgets: Sequence[Budget]) -> bool:
    """Whether the budgets may change the outcome, which a report does not hold enough to tell."""
    symptoms = {failure.symptom for failure in record.failures}
    if any(each.op in record.ops for each in budgets):
        return not symptoms.isdisjoint({*NUMERIC, *_AT_THE_LIMITS})
    # The budget of a function also holds inside ops such as `softmax`.
    return bool(budgets) and Symptom.IMPRECISE in symptoms


def as_table(budget: Budget, earlier: Iterable[Budget], backend: str) -> dict[str, Any]:
    """It will replace an earlier budget for all results, so it must allow whatever that one did."""
    both = [budget, *(each for each in earlier if each.is_for_all_results)]
    amounts = {key: max(getattr(each, key) or 0 for each in both) for key in ("ulps", "relative", "absolute")}
    table = dict(ops=[budget.op], dtypes=[budget.dtype.name], backend=backend)
    return table | {key: n for key, n in amounts.items() if n} | dict(reason="TODO: say why this is good enough")
