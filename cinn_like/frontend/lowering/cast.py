"""Ops that change the dtype."""

from jax import lax

from ..functions import lower_to

lower_to(lax.reduce_precision, cast=lax.convert_element_type, bitcast_convert=lax.bitcast_convert_type)
