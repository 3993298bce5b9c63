"""Turns a program into a function that jax can trace."""

import importlib
from collections.abc import Callable, Mapping

import chex
import jax
import jax.numpy as jnp

from cinn_like.ir import Array, Node, Program, Variable
from cinn_like.ops import FAMILIES, OpTable

#: Each op in terms of `jax.lax`.
lowering: OpTable[jax.Array] = OpTable()

for _family in FAMILIES:
    importlib.import_module(f"cinn_like.xla.{_family}")


def as_function(
    program: Program, constants: Mapping[str, Array]
) -> Callable[[Mapping[str, jax.Array]], list[jax.Array]]:
    """A function of the inputs that are not `constants`. It returns the outputs alone, so XLA is free to fuse."""

    def function(parameters: Mapping[str, jax.Array]) -> list[jax.Array]:
        inputs = {name: jnp.asarray(array) for name, array in constants.items()} | dict(parameters)
        return lowering.interpret(program, inputs, _assert_declared_type)

    return function


def _assert_declared_type(node: Node, variable: Variable, value: jax.Array) -> None:
    where = f"the lowering of {node.op} must give {variable}"
    chex.assert_shape(value, variable.shape, custom_message=where)
    chex.assert_equal(value.dtype, variable.dtype, custom_message=where)
