"""Special functions such as `erfc`, and a few more for which StableHLO or CHLO has an op."""

import jax
from jax import lax

from cinn_like.ops import Context
from ..functions import lower_to, lowering
from ._stablehlo import emit, with_gradient_of

lower_to(lax.log1p, lax.expm1, lax.erfc, lax.erf_inv, lax.lgamma, lax.digamma, lax.nextafter)
lower_to(round_away=lambda x: lax.round(x, lax.RoundingMethod.AWAY_FROM_ZERO))


@lowering("logistic", context=True)
def _logistic(ctx: Context, x: jax.Array) -> jax.Array:
    return with_gradient_of(lax.logistic, lambda x: emit("logistic", [x], ctx.results)[0], x)


@lowering("fma", context=True)
def _fma(ctx: Context, x: jax.Array, y: jax.Array, z: jax.Array) -> jax.Array:
    return with_gradient_of(lambda x, y, z: x * y + z, lambda *xyz: emit("fma", xyz, ctx.results)[0], x, y, z)
