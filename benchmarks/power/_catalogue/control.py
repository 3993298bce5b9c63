"""Faults in loops, branches, and other ops that run a region or pass values through."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import jaxpr_as_fun

from benchmarks.power._fault import Kind, Mutation, Site, Target, Trigger
from benchmarks.power._mutations import on_operand, on_result, with_params
from benchmarks.power._triggers import BACKWARD, SPECIAL, attribute, constant, giving, shaped
from benchmarks.power._witnesses import region, values
from cinn_like.ir.dtypes import FLOAT64, FLOATS, INTEGERS
from cinn_like.testing import i32, tensor

_Values = list[Any]


def _loop(words: str, trips: Callable[[Any], Any], after_a_trip: Callable[[Site, _Values], _Values]) -> Mutation:
    """The trips are counted on the sound loop, so that the faulty one ends too."""

    def apply(site: Site) -> Any:
        first, second = site["cond_nconsts"], site["cond_nconsts"] + site["body_nconsts"]
        start = list(site.operands[second:])

        def body(carry: _Values) -> _Values:
            return list(jaxpr_as_fun(site["body_jaxpr"])(*site.operands[first:second], *carry))

        def goes_on(state: tuple[Any, _Values]) -> Any:
            return jaxpr_as_fun(site["cond_jaxpr"])(*site.operands[:first], *state[1])[0]

        count, _ = lax.while_loop(goes_on, lambda state: (state[0] + 1, body(state[1])), (0, start))
        return lax.fori_loop(0, trips(count), lambda _, carry: after_a_trip(site, body(carry)), start)

    return Mutation(words, apply)


def _miscounts(words: str, trips: Callable[[Any], Any]) -> Mutation:
    return _loop(words, trips, lambda _, carry: carry)


def _copied_in_turn(site: Site, carry: _Values) -> _Values:
    """A value that the body moves to a later place is read after its own place was overwritten."""
    body = site["body_jaxpr"].jaxpr
    places = body.invars[site["body_nconsts"] :]
    return [next((carry[i] for i in range(k) if places[i] is out), carry[k]) for k, out in enumerate(body.outvars)]


def _in_float32(x: Any) -> Any:
    return lax.reduce_precision(x, 11, 23) if x.dtype == FLOAT64 else x


def _has_constant_counter(site: Site) -> bool:
    carry = list(zip(site.operands, site.constants, strict=True))[site["cond_nconsts"] + site["body_nconsts"] :]
    return any(is_constant and x.dtype in INTEGERS and not x.ndim for x, is_constant in carry)


@region
def _is_positive(b: Any, counter: Any, *_: Any) -> Any:
    return b.greater_than(counter, b.fill_constant([], 0, dtype="int32"))


@region
def _counts_down(b: Any, counter: Any, x: Any, y: Any) -> Any:
    return [b.subtract(counter, b.fill_constant([], 1, dtype="int32")), b.add(x, y), x]


def _carry(trips: int, dtype: str | None = None, *, is_constant: bool = False) -> tuple[Any, ...]:
    counter = i32().of(values(trips))
    return counter.constant() if is_constant else counter, tensor(5, dtype=dtype), tensor(5, dtype=dtype)


_WHILE = Target("while_loop", "while", "", carry=_carry(3), cond=_is_positive, body=_counts_down).faults(
    (_miscounts("tests its condition only after a trip", lambda n: jnp.maximum(n, 1)), SPECIAL.given(carry=_carry(0))),
    (
        _miscounts("counts its trips in 8 bits", lambda n: n % 256),
        Trigger(Kind.SIZE, "").given(carry=_carry(300, "int32")),
    ),
    (
        _miscounts("is unrolled by 4 with no remainder", lambda n: jnp.where(n > 4, n - n % 4, n)),
        Trigger(Kind.CONSTANT, "when a counter starts from a constant", _has_constant_counter).given(
            carry=_carry(6, is_constant=True)
        ),
    ),
    (
        _loop("overwrites a carry that a later one is copied from", lambda n: n, _copied_in_turn),
        Trigger(Kind.ATTRIBUTE, ""),
    ),
    (
        _loop("keeps 23 mantissa bits between trips", lambda n: n, lambda _, carry: list(map(_in_float32, carry))),
        Trigger(Kind.DTYPE, "in float64", lambda s: any(x.dtype == FLOAT64 for x in s.operands)).given(
            carry=_carry(3, "float64")
        ),
    ),
)


@region
def _adds(b: Any, x: Any, y: Any) -> Any:
    return b.add(x, y)


@region
def _subtracts(b: Any, x: Any, y: Any) -> Any:
    return b.subtract(x, y)


@region
def _multiplies(b: Any, x: Any, y: Any) -> Any:
    return b.multiply(x, y)


_PAIR = (tensor(7, 9), tensor(7, 9))
_BRANCHES = (_adds, _subtracts, _multiplies)

_CASE = Target("case", "cond", "", index=i32(), branches=_BRANCHES, operands=_PAIR).faults(
    (on_operand("takes the first branch for a negative index", lambda i: jnp.maximum(i, 0)), SPECIAL.given(values(-1))),
    (
        Mutation("wraps an index past the end", lambda s: s.clean(jnp.where(s.x < 0, s.x, s.x % len(s["branches"])))),
        constant(0).given(values(3)),
    ),
    (on_operand("takes its index for a bool", lambda i: (i != 0).astype(i.dtype)), BACKWARD.given(values(2))),
)


@region
def _running_sum(b: Any, total: Any, row: Any) -> Any:
    return [b.add(total, row)] * 2


def _on_stacked(words: str, change: Callable[[Site, Any], Any]) -> Mutation:
    """Changes the results that have a row for each trip. They have one axis more than the body's."""

    def apply(site: Site) -> Any:
        pairs = zip(site.clean(), site["jaxpr"].out_avals, strict=True)
        return [change(site, out) if out.ndim > row.ndim and out.size else out for out, row in pairs]

    return Mutation(words, apply)


_SCAN = Target("scan", "scan", "", carry=(tensor(3),), xs=(tensor(7, 3),), body=_running_sum).faults(
    (
        _on_stacked("stacks its results in the order of the trips", lambda _, out: out[::-1]),
        attribute("it is reversed", lambda s: s["reverse"], reverse=True),
    ),
    (
        _on_stacked("leaves rows unwritten", lambda s, out: out.at[len(out) - len(out) % s["unroll"] :].set(0)),
        attribute(
            "unroll does not divide the trips",
            lambda s: 1 < s["unroll"] < s["length"] and s["length"] % s["unroll"],
            unroll=3,
        ),
    ),
    (
        _on_stacked("never writes its row", lambda _, out: jnp.zeros_like(out)),
        shaped("there is one trip", lambda s: s["length"] == 1, xs=(tensor(1, 3),)),
    ),
    (with_params("runs the other way", reverse=lambda reverse: not reverse), BACKWARD),
)


def _alike(site: Site) -> list[int]:
    """The positions of the first two operands that have one type, if there are such."""
    types = [(x.dtype, x.shape) for x in site.operands]
    return next(([types.index(each), k] for k, each in enumerate(types) if types.index(each) < k), [])


def _swaps_alike(site: Site) -> Any:
    (first, second), operands = _alike(site), list(site.operands)
    operands[first], operands[second] = operands[second], operands[first]
    return site.clean(*operands)


def _without_negative_zero(x: Any) -> Any:
    return jnp.where(x == 0, 0, x) if x.dtype in FLOATS else x


_PASSING = [
    *Target("composite", "composite", "", operands=_PAIR, decomposition=_subtracts, name="example.step").faults(
        (Mutation("swaps two operands", _swaps_alike), shaped("they have one type", _alike)),
        (
            Mutation("keeps 23 mantissa bits", lambda s: s.clean(*map(_in_float32, s.operands))),
            constant(0) & giving("float64"),
        ),
    ),
    *Target("optimization_barrier", "optimization_barrier", "", operands=_PAIR).faults(
        (on_result("adds 0", _without_negative_zero), SPECIAL.given(operands=(tensor(5).of(values(-0.0)),))),
    ),
]

FAULTS = [*_WHILE, *_CASE, *_SCAN, *_PASSING]
