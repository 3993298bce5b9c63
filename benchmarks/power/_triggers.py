"""When a fault strikes. Each trigger also knows what a witness needs to set it off."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from benchmarks.power._fault import Example, Kind, Site, Trigger
from benchmarks.power._values import Special, is_held_by, is_value
from cinn_like.ir import Shape
from cinn_like.testing import planted, repeating, uniform

Test = Callable[[Site], Any]

ALWAYS = Trigger(Kind.ALWAYS, "")
#: For a mutation that is right but for some special values.
SPECIAL = Trigger(Kind.SPECIAL, "")
BACKWARD = Trigger(Kind.BACKWARD, "in the backward pass", lambda s: s.is_backward, Example(grad=True))


def only(dtype: str) -> Trigger:
    return Trigger(Kind.DTYPE, f"in {dtype}", lambda s: (s.operands or [s.out])[0].dtype == dtype, Example(dtype))


def giving(dtype: str) -> Trigger:
    return Trigger(Kind.DTYPE, f"giving {dtype}", lambda s: s.out.dtype == dtype, Example(dtype))


def indexed_by(dtype: str) -> Trigger:
    return Trigger(Kind.DTYPE, f"with {dtype} indices", lambda s: s.x.ndim and s.y.dtype == dtype)


def at(*values: Special | None) -> Trigger:
    """The elements at which each operand has its value. None stands for any."""
    wanted = {position: value for position, value in enumerate(values) if value is not None}

    def mask(site: Site) -> Any:
        return math.prod(is_value(site.operands[position], value) for position, value in wanted.items()) != 0

    def applies(site: Site) -> bool:
        return all(is_held_by(site.operands[position].dtype, value) for position, value in wanted.items())

    example = Example(data={position: repeating(value) for position, value in wanted.items()})
    words = ", ".join("any" if value is None else str(value) for value in values)
    return Trigger(Kind.SPECIAL, f"at ({words})", applies, example, (mask,))


def holding(value: Special, operand: int = 0) -> Trigger:
    """For a mutation that itself looks for the value."""
    example = Example(data={operand: planted(value, "inside")})
    return Trigger(Kind.SPECIAL, "", lambda s: is_held_by(s.operands[operand].dtype, value), example)


def within(low: float, high: float, operand: int = 0) -> Trigger:
    """The elements at which the operand is in the interval."""

    def mask(site: Site) -> Any:
        x = site.operands[operand].astype(jnp.float64)
        return (x >= low) & (x <= high)

    words = f"for {'xy'[operand]} from {low:g} to {high:g}"
    return Trigger(Kind.INTERVAL, words, example=Example(data={operand: uniform(low, high)}), masks=(mask,))


def past(size: int, shape: Shape | None = None) -> Trigger:
    """An operand or the result has more elements than `size`."""

    def applies(site: Site) -> bool:
        return any(x.size > size for x in (*site.operands, site.out))

    return Trigger(Kind.SIZE, f"past {size} elements", applies, Example(shape=shape or (size + 3,)))


def large(words: str, test: Test, shape: Shape | None = None, /, **arguments: Any) -> Trigger:
    return Trigger(Kind.SIZE, f"when {words}", test, Example(shape=shape, arguments=arguments))


def shaped(words: str, test: Test, shape: Shape | None = None, /, **arguments: Any) -> Trigger:
    return Trigger(Kind.SHAPE, f"when {words}", test, Example(shape=shape, arguments=arguments))


def attribute(words: str, test: Test, shape: Shape | None = None, /, **arguments: Any) -> Trigger:
    return Trigger(Kind.ATTRIBUTE, f"when {words}", test, Example(shape=shape, arguments=arguments))


def constant(operand: int) -> Trigger:
    words = f"when operand {operand} is a constant"
    return Trigger(Kind.CONSTANT, words, lambda s: any(s.constants[operand:][:1]), Example(constants=(operand,)))


def rank(n: int) -> Trigger:
    return shaped(f"the rank is {n}", lambda s: s.x.ndim == n, (3, 2, 4, 2, 3, 2)[:n])


def _last_axis(words: str, test: Callable[[int], bool], size: int) -> Trigger:
    return shaped(f"the last of several axes is {words}", lambda s: s.x.ndim > 1 and test(s.x.shape[-1]), (5, size))


LAST_IS_1 = _last_axis("1", lambda n: n == 1, 1)
LAST_IS_3 = _last_axis("3", lambda n: n == 3, 3)
LAST_IS_ALIGNED = _last_axis("a multiple of 128", lambda n: n % 128 == 0, 128)
FIRST_IS_1 = shaped(
    "only the first axis is 1", lambda s: s.x.shape[:1] == (1,) and s.x.shape.count(1) == 1 < s.x.size, (1, 9)
)
INNER_IS_1 = shaped("an inner axis is 1", lambda s: 1 in s.x.shape[1:-1] and s.x.size > 1, (3, 1, 5))
SQUARE = shaped("x is a square matrix", lambda s: s.x.ndim == 2 and s.x.shape[0] == s.x.shape[1] > 1, (6, 6))
TALL = shaped("x is tall and thin", lambda s: s.x.ndim == 2 and s.x.shape[0] >= 32 * s.x.shape[1] > 32, (70, 2))
