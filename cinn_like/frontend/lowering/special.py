"""Special functions such as `erfc`, and a few more for which StableHLO or CHLO has an op."""

import jax
from jax import lax

from cinn_like.ops import Context
from ..functions import lowering
from ._stablehlo import emit, with_gradient_of

lowering("log1p")(lambda x: lax.log1p(x))
lowering("expm1")(lambda x: lax.expm1(x))
lowering("erfc")(lambda x: lax.erfc(x))
lowering("erf_inv")(lambda x: lax.erf_inv(x))
lowering("lgamma")(lambda x: lax.lgamma(x))
lowering("digamma")(lambda x: lax.digamma(x))
lowering("round_away")(lambda x: lax.round(x, lax.RoundingMethod.AWAY_FROM_ZERO))
lowering("nextafter")(lambda x, y: lax.nextafter(x, y))


@lowering("logistic", context=True)
def _logistic(ctx: Context, x: jax.Array) -> jax.Array:
    return with_gradient_of(lax.logistic, lambda x: emit("logistic", [x], ctx.results)[0], x)


@lowering("fma", context=True)
def _fma(ctx: Context, x: jax.Array, y: jax.Array, z: jax.Array) -> jax.Array:
    return with_gradient_of(lambda x, y, z: x * y + z, lambda *xyz: emit("fma", xyz, ctx.results)[0], x, y, z)
