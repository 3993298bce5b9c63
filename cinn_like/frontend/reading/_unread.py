"""What can be told of a module that the reader refuses: its types, and whether a backend could fairly be given it."""

import graphlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from jax.extend.mlir import ir

from cinn_like.frontend import UnreadModule
from cinn_like.ir import ModuleJob
from cinn_like.worker import Unchecked
from ._collectives import COLLECTIVES
from ._converting import converted
from ._instrumenting import with_answers
from ._jobs import interface_of
from ._reader import DEVICE_NUMBER, MANUAL
from ._scope import Scope
from ._shardings import devices_of
from ._tokens import is_callback, remove_tokens
from ._values import MlirOp, all_ops, is_in_a_resource, main_of, ops_in, tensor_type

_DIALECTS = ("builtin.", "func.", "stablehlo.", "chlo.", "sdy.")
_WITH_THE_HOST = {f"stablehlo.{name}" for name in ("infeed", "outfeed", "send", "recv")}
_AMONG_DEVICES = {*COLLECTIVES, DEVICE_NUMBER, "stablehlo.cross-replica-sum"}


def read_signature(source: str | bytes, shapes: Sequence[Sequence[int]] | None) -> UnreadModule | None:
    """None if not even its arguments and results can be told, or it has no results."""
    try:
        stored = converted(source, shapes)
        with stored.module.context:
            module, main = stored.module, main_of(stored.module)
            remove_tokens(module, main)
            signature = main.attributes["function_type"].value
            scope, results = Scope(list(map(tensor_type, signature.inputs))), list(map(tensor_type, signature.results))
            if not results:
                return None
            ops = all_ops(module)
            has_callbacks = any(map(is_callback, ops))
            text = with_answers(stored.printed(), (), {}) if has_callbacks else stored.text
            calls = (op for op in ops if op.name == "stablehlo.custom_call" and not is_callback(op))
            tensors = [x.type for op in ops for x in op.results if isinstance(x.type, ir.ShapedType)]
            job = ModuleJob(
                scope.builder.build(*(scope.builder.empty(x.shape, x.dtype) for x in results)),
                {},
                text=text,
                custom_calls=tuple(sorted({op.attributes["call_target_name"].value for op in calls})),
                devices=devices_of(module.operation),
                obstacle=stored.obstacle or next(_obstacles(module, ops, tensors), None),
                **interface_of(main, scope.parameters, len(results)),
            )
            largest = max((math.prod(x.shape) for x in tensors if x.has_static_shape), default=0)
            made_up = "those constants" if stored.has_made_up_constants else None
            return UnreadModule(job, largest=largest, stand_ins="its callbacks" if has_callbacks else made_up)
    except Unchecked:
        return None


def _obstacles(module: ir.Module, ops: Sequence[MlirOp], tensors: Sequence[ir.ShapedType]) -> Iterator[str]:
    """Why a right backend may fail on the module, or wait for ever."""
    names = {op.name for op in ops}
    attributes: Any = module.operation.attributes
    yield from (f"{name} is no op of StableHLO" for name in sorted(names) if not name.startswith(_DIALECTS))
    yield from (f"no host would answer its {name}" for name in sorted(names & _WITH_THE_HOST))
    if "mhlo.num_replicas" in attributes and attributes["mhlo.num_replicas"].value > 1:
        yield "cinn_like starts only one replica"
    if names & _AMONG_DEVICES and MANUAL not in names:
        yield "it is one device's part of a program"
    if not all(x.has_static_shape for x in tensors):
        yield "some of its shapes stay dynamic"
    if any(op.name.endswith(".constant") and is_in_a_resource(op) for op in ops):
        yield "it does not hold its constants"
    functions = {op.attributes["sym_name"].value: op for op in ops if op.name == "func.func"}
    callees = {name: list(_callees_of(op)) for name, op in functions.items()}
    called = {callee for each in callees.values() for callee in each}
    yield from (f"@{name} has no body" for name in sorted(called) if not len(functions[name].regions[0].blocks))
    try:
        graphlib.TopologicalSorter(callees).prepare()
    except graphlib.CycleError:
        yield "no backend need take a recursive function"


def _callees_of(function: MlirOp) -> Iterator[str]:
    for op in ops_in(function):
        if op.name in ("func.call", "stablehlo.composite"):
            yield op.attributes["callee" if op.name == "func.call" else "decomposition"].value
