"""What a faulty primitive does in place of the right thing."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from benchmarks.power._fault import Mutation, Site
from benchmarks.power._values import Special, is_value, scalar
from cinn_like.ir.dtypes import BOOL, FLOATS, finfo, is_integral


def on_result(words: str, change: Callable[[Any], Any]) -> Mutation:
    return Mutation(words, lambda site: jax.tree.map(change, site.clean()))


def on_operand(words: str, change: Callable[[Any], Any], position: int = 0) -> Mutation:
    return Mutation(words, lambda site: site.clean(*site.operands[:position], change(site.operands[position])))


def with_params(words: str, **changes: Callable[[Any], Any]) -> Mutation:
    return Mutation(words, lambda site: site.clean(**{name: change(site[name]) for name, change in changes.items()}))


def computes(words: str, formula: Callable[..., Any]) -> Mutation:
    return Mutation(words, lambda site: formula(*site.operands))


def gives(value: Special) -> Mutation:
    return on_result(f"gives {value}", lambda out: jnp.full_like(out, scalar(value, out.dtype)))


def misreads(value: Special, mistaken: Special, position: int = 0) -> Mutation:
    def change(x: Any) -> Any:
        return jnp.where(is_value(x, value), scalar(mistaken, x.dtype), x)

    return on_operand(f"reads {value} as {mistaken}", change, position)


def _nudged(x: Any, ulps: float) -> Any:
    if not is_integral(x.dtype):
        return x * (1 + ulps * float(finfo(x.dtype).eps))
    return ~x if x.dtype == BOOL else x ^ 1


def off(ulps: int) -> Mutation:
    """Floats grow by that many epsilons. An integer or a bool has its last bit flipped."""
    return on_result(f"is {ulps} eps off", lambda out: _nudged(out, ulps))


FLIPS = on_result("flips the last bit", lambda out: _nudged(out, 1))


def scaled(factor: float) -> Mutation:
    return on_result(f"is scaled by {factor}", lambda out: out * factor if out.dtype in FLOATS else out)


def _on_operands(words: str, change: Callable[[Any], Any]) -> Mutation:
    """Changes each operand that has the dtype of the first."""
    return Mutation(words, lambda s: s.clean(*(change(x) if x.dtype == s.x.dtype else x for x in s.operands)))


def keeps_bits(mantissa: int) -> Mutation:
    """23 is float32 in place of float64, 10 is TF32 and 7 is bfloat16."""

    def change(x: Any) -> Any:
        return lax.reduce_precision(x, finfo(x.dtype).nexp, mantissa) if x.dtype in FLOATS else x

    return _on_operands(f"keeps {mantissa} mantissa bits", change)


def through(dtype: str) -> Mutation:
    return _on_operands(f"passes through {dtype}", lambda x: x.astype(dtype).astype(x.dtype))


def _as_signed(site: Site) -> Any:
    signed = site.x.dtype.name.removeprefix("u")
    return site.clean(*(x.astype(signed) for x in site.operands))


AS_SIGNED = Mutation("takes unsigned for signed", _as_signed)
SWAPS_OPERANDS = Mutation("swaps its operands", lambda site: site.clean(site.y, site.x))


def _positions(x: Any) -> Any:
    return jnp.arange(x.size).reshape(x.shape)


def _with_unwritten(words: str, where: Callable[[Any, int], Any]) -> Mutation:
    """Some results are never written: they hold 0, or 1 where 0 is right."""
    return on_result(words, lambda out: jnp.where(where(_positions(out), out.size), out == 0, out).astype(out.dtype))


SKIPS_FIRST = _with_unwritten("skips its first result", lambda i, _: i == 0)
SKIPS_LAST = _with_unwritten("skips its last result", lambda i, n: i == n - 1)
SKIPS_SEAM = _with_unwritten("skips the result where two threads meet", lambda i, n: i == n // 2)


def skips_tail(width: int) -> Mutation:
    return _with_unwritten(f"skips what a loop of width {width} leaves", lambda i, n: i >= n - n % width)


def _swap_last_two(out: Any) -> Any:
    flat = out.reshape(-1)
    return jnp.concatenate([flat[:-2], flat[-2:][::-1]]).reshape(out.shape)


SWAPS_LANES = on_result("swaps its last two results", _swap_last_two)
WRONG_LAYOUT = on_result("writes column-major", lambda out: out.T.reshape(out.shape))


def drops_last(identity: Special, position: int = 0) -> Mutation:
    def change(x: Any) -> Any:
        return jnp.where(_positions(x) == x.size - 1, scalar(identity, x.dtype), x)

    return on_operand(f"drops the last element of operand {position}", change, position)
