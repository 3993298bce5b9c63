"""Comparison and selection."""

import operator
from collections.abc import Callable

import numpy as np

from .._operands import Operands
from .._rounding import flushed
from .._table import Form, assigning, computes, crossed, performs
from .._threads import Step, Threads
from .._types import PRED, TYPES, Array, Type, packed, unpacked
from .floating import HALVES
from .integer import INTEGERS
from .logic import BITS

_Test = Callable[[Array, Array], Array]

#: These are false for a NaN. The last four are the names for unsigned integers.
_ORDERED: dict[str, _Test] = {
    "eq": operator.eq,
    "ne": lambda a, b: (a < b) | (a > b),
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "num": lambda a, b: (a == a) & (b == b),
    "lo": operator.lt,
    "ls": operator.le,
    "hi": operator.gt,
    "hs": operator.ge,
}

#: These are true for a NaN. Each is the negation of an ordered test.
_UNORDERED = {"equ": "ne", "neu": "eq", "ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt", "nan": "num"}

_COMBINATIONS: dict[str, _Test] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}

_TESTS = " ".join([*_ORDERED, *_UNORDERED])
_MODIFIERS = " ".join([*_COMBINATIONS, "ftz"])
_SCALARS = f"{BITS} {INTEGERS} f32 f64"


def _tests(form: Form) -> Callable[[Array, Array], list[Array]]:
    """It gives one result, or one for each half of a pair."""
    name, half = form.one_of(_TESTS.split()), form.type.half
    ordered = _ORDERED[_UNORDERED.get(name, name)]

    def test(a: Array, b: Array) -> Array:
        holds = ordered(flushed(a), flushed(b)) if "ftz" in form else ordered(a, b)
        return ~holds if name in _UNORDERED else holds

    if half is None:
        return lambda a, b: [test(a, b)]
    return lambda a, b: [
        test(x.view(half.dtype), y.view(half.dtype)) for x, y in zip(unpacked(a, 2), unpacked(b, 2), strict=True)
    ]


@performs(crossed("setp", _TESTS), f"{_SCALARS} {HALVES}", knows=_MODIFIERS)
def _set_predicate(form: Form, operands: Operands) -> Step:
    """With `p|q`, q is for the negated test, or for a pair's upper halves."""
    tests, writes = _tests(form), operands.targets(0)
    a, b = operands.source(1, form.type), operands.source(2, form.type)
    combine = _COMBINATIONS.get(form.one_of(_COMBINATIONS))
    c = operands.source(3, PRED) if combine else None

    def step(threads: Threads) -> None:
        results = tests(a(threads), b(threads))
        if len(results) < len(writes):
            results.append(~results[0])
        if combine and c:
            results = [combine(each, c(threads)) for each in results]
        for write, result in zip(writes, results, strict=True):
            write(threads, result)

    return step


#: The type of the result, and that of the sources.
_SET_TYPES = [
    crossed("u32 s32 f32 f16 bf16", _SCALARS),
    crossed("u16 s16 u32 s32", "f16 bf16"),
    crossed("u32 s32", "f16x2 bf16x2"),
    "f16.f16 bf16.f16 f16x2.f16x2 bf16x2.bf16x2",
]


@performs(crossed("set", _TESTS), " ".join(_SET_TYPES), knows=_MODIFIERS)
def _set(form: Form, operands: Operands) -> Step:
    """True is 1.0 in a float, and all ones in an integer."""
    to, tests, combine = form.types[0], _tests(form), _COMBINATIONS.get(form.one_of(_COMBINATIONS))
    element: Type = to.half or (TYPES["u16"] if form.type.half else to)
    true = np.array(1 if element.is_float else -1).astype(element.dtype)

    def function(a: Array, b: Array, *c: Array) -> Array:
        results = [combine(each, c[0]) if combine else each for each in tests(a, b)]
        return packed([np.where(each, true, np.zeros_like(true)) for each in results])

    return assigning(operands, [form.type, form.type, PRED] if combine else [form.type, form.type], function)


@computes("selp", _SCALARS, sources=lambda of: [of, of, PRED])
def _select(_: Form, a: Array, b: Array, predicate: Array) -> Array:
    return np.where(predicate, a, b)
