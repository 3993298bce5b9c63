"""Emits one StableHLO op as it is, where `jax.lax` adds ops around it or cannot give it all its attributes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import mlir

from cinn_like.ir import Region, TensorType
from cinn_like.ops import Context
from cinn_like.ops.pool import Window
from cinn_like.worker import Unsupported

WINDOW = dict(window_dimensions="size", window_strides="stride", padding="padding")


class Body(NamedTuple):
    """A region of the op."""

    function: Callable[..., Sequence[jax.Array]]
    inputs: tuple[TensorType, ...]


def body_of(ctx: Context, region: Region) -> Body:
    return Body(lambda *values: ctx.call(region, values), tuple(x.type for x in region.inputs))


def emit(
    name: str, operands: Sequence[jax.Array], results: Sequence[TensorType], *bodies: Body, **attributes: Any
) -> list[jax.Array]:
    """An attribute is a bool, an int, a tuple of ints or of pairs of them, or text in MLIR's syntax."""
    return list(_primitive(name).bind(*operands, results=tuple(results), bodies=bodies, **attributes))


def with_gradient_of(equivalent: Callable[..., Any], emitting: Callable[..., Any], *operands: jax.Array) -> jax.Array:
    """`emitting(*operands)`. JAX has no derivative of an emitted op, so it takes that of an equivalent function."""
    function = jax.custom_jvp(emitting)
    function.defjvp(lambda primals, tangents: (emitting(*primals), jax.jvp(equivalent, primals, tangents)[1]))
    result: jax.Array = function(*operands)
    return result


def _abstract(types: Sequence[TensorType]) -> list[Any]:
    return [jax.core.ShapedArray(x.shape, x.dtype) for x in types]


@functools.cache
def _primitive(name: str) -> Primitive:
    primitive = Primitive(f"stablehlo.{name}")
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda *_, results, **__: _abstract(results))
    mlir.register_lowering(primitive, functools.partial(_lower, primitive.name))
    return primitive


def _mlir_types(types: Sequence[TensorType]) -> list[Any]:
    return [ir.RankedTensorType.get(x.shape, mlir.dtype_to_ir_type(x.dtype)) for x in types]


def _lower(
    name: str, ctx: Any, /, *operands: Any, results: Sequence[TensorType], bodies: Sequence[Body], **attributes: Any
) -> Any:
    if not ctx.module_context.context.is_registered_operation(name):
        raise Unsupported(f"this jaxlib has no {name}")
    parsed = {key: ir.Attribute.parse(_spelled(value)) for key, value in attributes.items()}
    op = ir.Operation.create(name, _mlir_types(results), list(operands), parsed, regions=len(bodies))
    for region, body in zip(op.regions, bodies, strict=True):
        block = region.blocks.append(*_mlir_types(body.inputs))
        with ir.InsertionPoint(block):
            values = mlir.lower_fun(body.function)(ctx.replace(avals_in=_abstract(body.inputs)), *block.arguments)
            ir.Operation.create("stablehlo.return", operands=list(values))
    return op.results


def _spelled(value: Any) -> str:
    if not isinstance(value, tuple):
        return str(value).lower() if isinstance(value, int) else str(value)
    if value and isinstance(value[0], tuple):
        return f"dense<{np.array(value).tolist()}> : tensor<{len(value)}x2xi64>"
    element = "i1" if value and isinstance(value[0], bool) else "i64"
    return f"array<{element}: {', '.join(map(_spelled, value))}>" if value else "array<i64>"


def window_attributes(windows: Sequence[Window], **names: str) -> dict[str, Any]:
    """`names` maps each attribute to a field of `Window`. With no axes, the optional attributes are left out."""
    columns = {name: tuple(getattr(window, field) for window in windows) for name, field in names.items()}
    return {name: column for name, column in columns.items() if column or name == "window_dimensions"}
