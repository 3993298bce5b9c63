"""Checks anyone's JAX function or StableHLO module."""

from ._api import check_jax, check_module
