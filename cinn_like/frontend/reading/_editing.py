"""Small edits to a module that MLIR's Python bindings lack."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from ._values import MlirOp, MlirValue


def constant(array: Any) -> MlirValue:
    return mlir.ir_constant(np.asarray(array))


def body_of(op: MlirOp, region: int = 0) -> Any:
    return op.regions[region].blocks[0]


def ops_of(block: Any) -> list[MlirOp]:
    """The last is the terminator."""
    return [op.operation for op in block.operations]


def returned_by(block: Any) -> list[MlirValue]:
    return list(ops_of(block)[-1].operands)


def set_returned(block: Any, values: Sequence[MlirValue]) -> None:
    old = ops_of(block)[-1]
    ir.Operation.create(old.name, operands=list(values), loc=old.location, ip=ir.InsertionPoint(old))
    old.erase()


def replace(op: MlirOp, values: Sequence[MlirValue]) -> None:
    for old, new in zip(op.results, values, strict=True):
        old.replace_all_uses_with(new)
    op.erase()


def flatten_results(op: MlirOp) -> None:
    """Replaces an op that returns a tuple by one that returns its elements."""
    whole, attributes = op.results[0], {name: op.attributes[name] for name in op.attributes}
    with ir.InsertionPoint(op), op.location:
        types = [whole.type.get_type(position) for position in range(whole.type.num_types)]
        elements = list(ir.Operation.create(op.name, types, list(op.operands), attributes).results)
        for user in [use.owner.operation for use in whole.uses]:
            if user.name == "stablehlo.get_tuple_element":
                replace(user, [elements[user.attributes["index"].value]])
        if list(whole.uses):
            whole.replace_all_uses_with(stablehlo.tuple(elements))
    op.erase()


def retype(function: MlirOp) -> None:
    """Makes a function's signature fit its body. Arguments and results that were appended get no attributes."""
    block = body_of(function)
    sides = dict(arg_attrs=[x.type for x in block.arguments], res_attrs=[x.type for x in returned_by(block)])
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*sides.values()))
    for name, types in sides.items():
        if name in function.attributes:
            notes = list(function.attributes[name])
            function.attributes[name] = ir.ArrayAttr.get(notes + [ir.DictAttr.get({})] * (len(types) - len(notes)))


def spliced(source: MlirOp, arguments: Sequence[MlirValue], before: MlirOp) -> tuple[list[MlirOp], list[MlirValue]]:
    """Copies the first region of `source` to a place before another op. Gives the new ops, and what they return."""
    block = body_of(copy := source.clone(False).operation)
    for parameter, argument in zip(block.arguments, arguments, strict=True):
        parameter.replace_all_uses_with(argument)
    ops, results = ops_of(block)[:-1], returned_by(block)
    for op in ops:
        op.move_before(before)
    copy.erase()
    return ops, results


def rebuilt(op: MlirOp, operands: Sequence[MlirValue], further: Sequence[ir.Type]) -> list[MlirValue]:
    """Replaces a loop or a branch by one with the same regions and further results, which it returns."""
    count, types = len(op.results), [*(x.type for x in op.results), *further]
    place = dict(loc=op.location, ip=ir.InsertionPoint(op))
    new = ir.Operation.create(op.name, types, list(operands), regions=len(op.regions), **place)
    for old_region, region in zip(op.regions, new.regions, strict=True):
        old_region.blocks[0].append_to(region)
    results = list(new.results)
    replace(op, results[:count])
    return results[count:]
