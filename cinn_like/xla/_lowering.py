"""Turns a program into a function that jax can trace."""

import importlib
from collections.abc import Callable, Mapping

import chex
import jax
import jax.numpy as jnp

from cinn_like.ir import Job, Node, Variable
from cinn_like.ir.dtypes import INT64, DType
from cinn_like.ops import FAMILIES, OPS, Interpreter, OpTable


def position_dtype() -> DType:
    """int64, or int32 for a backend that has no 64-bit types."""
    return jax.dtypes.canonicalize_dtype(int)


def _assert_declared_type(node: Node, variable: Variable, value: jax.Array) -> None:
    where = f"the lowering of {node.op} must give {variable}"
    chex.assert_shape(value, variable.shape, custom_message=where)
    is_position = OPS[node.op].gives_positions and variable.dtype == INT64
    chex.assert_equal(value.dtype, position_dtype() if is_position else variable.dtype, custom_message=where)


#: Each op in terms of `jax.lax`.
lowering = OpTable(_assert_declared_type)

for _family in FAMILIES:
    importlib.import_module(f"cinn_like.xla.lowering.{_family}")


def as_function(job: Job) -> Callable[[Mapping[str, jax.Array], Mapping[int, jax.Array]], list[jax.Array]]:
    """A function of the job's parameters and cotangents. It returns no intermediate, so XLA is free to fuse."""

    def forward(parameters: Mapping[str, jax.Array]) -> list[jax.Array]:
        constants = {name: jnp.asarray(feed) for name, feed in job.feeds.items() if name in job.constants}
        return Interpreter(lowering).run(job.program, {**constants, **parameters})

    def function(parameters: Mapping[str, jax.Array], cotangents: Mapping[int, jax.Array]) -> list[jax.Array]:
        if not job.differentiated:
            return forward(parameters)

        def weighted_outputs(floats: dict[str, jax.Array]) -> tuple[dict[int, jax.Array], list[jax.Array]]:
            outputs = forward({**parameters, **floats})
            return {position: outputs[position] for position in cotangents}, outputs

        floats = {name: parameters[name] for name in job.differentiated}
        _, pull_back, outputs = jax.vjp(weighted_outputs, floats, has_aux=True)
        (gradients,) = pull_back(cotangents)
        return [*outputs, *(gradients[name] for name in job.differentiated)]

    return function
