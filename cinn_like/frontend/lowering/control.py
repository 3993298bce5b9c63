"""Loops, branches, and other ops that run a region or pass values through."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
from jax import lax

from cinn_like.ir import Region
from cinn_like.ops import Context
from ..functions import lowering

_Arrays = list[jax.Array]


@lowering("while_loop", context=True)
def _while_loop(ctx: Context, carry: _Arrays, cond: Region, body: Region, operands: _Arrays) -> _Arrays:
    return lax.while_loop(lambda xs: ctx.call(cond, xs + operands)[0], lambda xs: ctx.call(body, xs + operands), carry)


@lowering("case", context=True)
def _case(ctx: Context, index: jax.Array, branches: Sequence[Region], operands: _Arrays) -> _Arrays:
    """`lax.switch` clamps the index, so the backend would never see one that is out of range.

    `cond_p`, its primitive, does not clamp. So the switch is traced, and `cond_p` is bound again with the raw index.
    """
    functions = [functools.partial(ctx.call, branch) for branch in branches]
    traced = jax.make_jaxpr(lambda i, xs: lax.switch(i, functions, xs))(index, operands)
    values = dict(zip(traced.constvars + traced.invars, [*traced.consts, index, *operands], strict=True))
    (call,) = (equation for equation in traced.eqns if equation.primitive is lax.cond_p)
    results = lax.cond_p.bind(index, *(values[x] for x in call.invars[1:]), **call.params)
    values |= zip(call.outvars, results, strict=True)
    return [values[x] for x in traced.outvars]


@lowering("scan", context=True)
def _scan(ctx: Context, carry: _Arrays, xs: _Arrays, body: Region, operands: _Arrays, **attrs: Any) -> _Arrays:
    def trip(carried: _Arrays, rows: _Arrays) -> tuple[_Arrays, _Arrays]:
        results = ctx.call(body, carried + rows + operands)
        return results[: len(carry)], results[len(carry) :]

    last, stacked = lax.scan(trip, carry, xs, **attrs)
    return last + stacked


@lowering("composite", context=True)
def _composite(ctx: Context, operands: _Arrays, decomposition: Region, name: str, version: int) -> _Arrays:
    return list(lax.composite(lambda *xs: ctx.call(decomposition, xs), name, version)(*operands))


@lowering("optimization_barrier")
def _optimization_barrier(operands: _Arrays) -> _Arrays:
    return list(lax.optimization_barrier(operands))
