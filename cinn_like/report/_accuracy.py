"""How close a backend came: the worst measured error of each op and float dtype."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cinn_like.checking import Symptom, Verdict
from cinn_like.ir.dtypes import COMPLEX, FLOATS
from ._record import Record

_FLOATS, _COMPLEX = ([dtype.name for dtype in dtypes] for dtypes in (FLOATS, COMPLEX))
_TITLE = "Worst error in ULP"


def least_accurate(records: Iterable[Record], key: Callable[[Record], Any]) -> dict[str, dict[str, Record]]:
    """The case with the largest `key`, by op and then by the dtype of its operands."""
    worst: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in sorted(filter(_measures_one_op, records), key=key):
        worst[record.op][record.dtype] = record
    return dict(worst)


def columns_of(worst: Mapping[str, Mapping[str, Record]]) -> list[str]:
    return [*_FLOATS, *(dtype for dtype in _COMPLEX if any(dtype in row for row in worst.values()))]


def inaccuracy(record: Record) -> tuple[float, float]:
    return record.allowance_used or 0, record.worst_ulps or 0


def _measures_one_op(record: Record) -> bool:
    """The error of a chain, of a gradient or of a plainly wrong answer says nothing of the op's accuracy."""
    # Replay files a case under its API's name, which is no op's.
    is_lone = record.ops == [record.op] or (record.config is not None and len(record.ops) == 1)
    is_imprecise = record.symptom == Symptom.IMPRECISE
    has_figure = record.worst_ulps is not None and record.dtype in (*_FLOATS, *_COMPLEX)
    is_right = record.verdict == Verdict.PASS and record.is_evidence
    return is_lone and has_figure and not record.gradients and (is_right or is_imprecise)


def accuracy_table(records: Iterable[Record]) -> str:
    if not (worst := least_accurate(records, lambda record: record.worst_ulps)):
        return f"{_TITLE}: no passing case of one op has a float result."
    dtypes = columns_of(worst)
    rows = {_TITLE: dtypes} | {op: [_cell(worst[op].get(dtype)) for dtype in dtypes] for op in sorted(worst)}
    width = max(map(len, rows))
    lines = [name.ljust(width) + "".join(f"{cell:>11}" for cell in cells) for name, cells in rows.items()]
    has_known = any(record.verdict == Verdict.KNOWN for row in worst.values() for record in row.values())
    return "\n".join([*lines, "* a known fault"] if has_known else lines)


def _cell(record: Record | None) -> str:
    return "-" if record is None else figure(record.worst_ulps or 0) + ("*" if record.verdict == Verdict.KNOWN else "")


def figure(ulps: float) -> str:
    return f"{ulps:.0f}" if 100 <= ulps < 1e6 else f"{ulps:.3g}"
