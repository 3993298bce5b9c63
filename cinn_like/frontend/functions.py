"""Turns a program into a function that jax can trace."""

import dataclasses
import functools
import importlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import chex
import jax
import jax.numpy as jnp

from cinn_like.ir import Job, Node, Sharding, Variable
from cinn_like.ir.dtypes import INT64, DType
from cinn_like.ops import FAMILIES, OPS, Interpreter, OpTable, devices_for
from ._meshes import lowering_for_devices, named_sharding


def position_dtype(largest: int = 0) -> DType:
    """int64; or int32 for a backend that has no 64-bit types, if `largest` fits."""
    return INT64 if largest >= 2**31 else jax.dtypes.canonicalize_dtype(int)


def _assert_declared_type(node: Node, variable: Variable, value: jax.Array) -> None:
    where = f"the lowering of {node.op} must give {variable}"
    chex.assert_shape(value, variable.shape, custom_message=where)
    is_position = OPS[node.op].gives_positions and variable.dtype == INT64
    chex.assert_equal(value.dtype, position_dtype() if is_position else variable.dtype, custom_message=where)


#: Each op in terms of `jax.lax`.
lowering = OpTable(_assert_declared_type)


def lower_to(*namesakes: Callable[..., jax.Array], **functions: Callable[..., jax.Array]) -> None:
    """For functions that take an op's arguments in the op's own order. A namesake serves the op of its own name."""
    for op, function in ({each.__name__: each for each in namesakes} | functions).items():
        lowering(op)(functools.partial(_by_position, op, function))


def _by_position(op: str, function: Callable[..., jax.Array], /, *args: Any, **kwargs: Any) -> jax.Array:
    return function(*OPS[op].signature.bind(*args, **kwargs).args)


for _family in FAMILIES:
    importlib.import_module(f"cinn_like.frontend.lowering.{_family}")


@dataclasses.dataclass(frozen=True)
class _Constraining(Interpreter[jax.Array]):
    sharding: Sharding = dataclasses.field(default_factory=Sharding)

    def apply(self, node: Node, values: Callable[[Variable], jax.Array], chained: bool) -> list[jax.Array]:
        return list(map(self.constrained, (x.name for x in node.outputs), super().apply(node, values, chained)))

    def constrained(self, name: str, value: jax.Array) -> Any:
        if (partition := self.sharding.partitions.get(name)) is None:
            return value
        return jax.lax.with_sharding_constraint(value, named_sharding(self.sharding.mesh, partition))


def _arrives_split(job: Job, name: str) -> bool:
    """A constant cannot, nor a parameter whose shards would be uneven. Those are split inside the program."""
    if name in job.constants or name not in job.sharding.partitions:
        return False
    counts = (math.prod(job.sharding.mesh[axis] for axis in axes) for axes in job.sharding.partitions[name])
    return all(size and size % count == 0 for size, count in zip(job.feeds[name].shape, counts, strict=True))


def traced_flat(job: Job) -> jax.stages.Traced:
    """The job as a function of `job.arguments`, with its shardings and donations."""
    names, positions, function = job.parameters, sorted(job.cotangents), as_function(job)

    def main(*arguments: jax.Array) -> list[jax.Array]:
        cotangents = dict(zip(positions, arguments[len(names) :], strict=True))
        return function(dict(zip(names, arguments, strict=False)), cotangents)

    with lowering_for_devices(devices_for(job)):
        options: dict[str, Any] = {}
        if job.sharding:
            partitions = [job.sharding.partitions[name] if _arrives_split(job, name) else () for name in names]
            partitions += [()] * len(positions)
            options["in_shardings"] = tuple(named_sharding(job.sharding.mesh, each) for each in partitions)
        return jax.jit(main, donate_argnums=job.donated_positions, keep_unused=True, **options).trace(*job.arguments)


def as_function(job: Job) -> Callable[[Mapping[str, jax.Array], Mapping[int, jax.Array]], list[jax.Array]]:
    """A function of the job's parameters and cotangents. It returns no intermediate, so XLA is free to fuse."""

    def forward(parameters: Mapping[str, jax.Array]) -> list[jax.Array]:
        constants = {name: jnp.asarray(feed) for name, feed in job.feeds.items() if name in job.constants}
        interpreter = _Constraining(lowering, sharding=job.sharding)
        inputs = {**constants, **parameters}
        inputs |= {
            name: interpreter.constrained(name, x) for name, x in inputs.items() if not _arrives_split(job, name)
        }
        return interpreter.run(job.program, inputs)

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
