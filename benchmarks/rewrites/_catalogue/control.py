"""Loops and branches."""

from typing import Any

from benchmarks.rewrites._emitting import again, emit, filled
from benchmarks.rewrites._rewrite import Found, i32, ramp, rewrite
from benchmarks.rewrites._values import Body, Value
from cinn_like.ir import Variable


def _counting(b: Any, start: Variable, step: int) -> Any:
    return b.while_loop([start], lambda b, i: b.less_than(i, _int(b, 6)), lambda b, i: b.add(i, _int(b, step)))[0]


def _overwriting(b: Any, start: Variable, x: Variable, y: Variable) -> Any:
    return b.while_loop(
        [start, x], lambda b, i, *_: b.less_than(i, _int(b, 2)), lambda b, i, _, y: [b.add(i, _int(b, 1)), y], [y]
    )[1]


def _int(b: Any, number: int) -> Any:
    return b.fill_constant([], number, dtype="int32")


@rewrite(
    "a counter ends at its loop's bound, unless it starts above it",
    "that its step may pass the bound",
    _counting,
    right=[i32(1), 1],
    wrong=[i32(1), 2],
)
def _(v: Value) -> Found:
    match v:
        case Value("while", inits, regions=[cond, body]) if v.is_integer:
            k = v.position
            match cond.results[0], body.results[k]:
                case Value("compare", [i, bound], direction="LT"), Value("add", [j, step]):
                    if (i, j) == (cond.arguments[k], body.arguments[k]) and bound.number is not None and step.number:
                        yield emit("maximum", inits[k], filled(v, bound.number))


@rewrite(
    "a carry that each trip sets to an invariant ends as that invariant",
    "that there may be no trip",
    _overwriting,
    right=[i32(0), ramp(3), -ramp(3)],
    wrong=[i32(2), ramp(3), -ramp(3)],
)
def _(v: Value) -> Found:
    match v:
        case Value("while", inits, regions=[_, Body(arguments, results)]):
            new = results[v.position]
            if new.number is not None:
                yield filled(v, new.number)
            elif new in arguments and (k := arguments.index(new)) != v.position and results[k] == new:
                yield inits[k]


@rewrite(
    "a clamp of the index to the branches is dropped",
    "that a negative index takes the last branch",
    lambda b, i, x: b.case(
        b.clamp(_int(b, 0), i, _int(b, 1)), [lambda b, x: b.negative(x), lambda b, x: b.add(x, x)], [x]
    )[0],
    right=[i32(5), ramp(3)],
    wrong=[i32(-1), ramp(3)],
)
def _(v: Value) -> Found:
    match v:
        case Value("case", [Value("clamp", [Value(number=0), index, high])]) if high.number == len(v.regions) - 1:
            yield again(v, index)
