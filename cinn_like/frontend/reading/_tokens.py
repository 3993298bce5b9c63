"""Takes the tokens out of a module with callbacks. They only order the calls, and no driver could pass one."""

from typing import Any

from jax.extend.mlir import ir
from jax.interpreters import mlir

from ._editing import body_of, constant, flatten_results, replace, returned_by, retype, set_returned
from ._values import MlirOp, ops_in, returns_tuple

CALLBACKS = (
    "xla_ffi_python_cpu_callback",
    "xla_ffi_python_gpu_callback",
    "xla_ffi_partitioned_python_cpu_callback",
    "xla_ffi_partitioned_python_gpu_callback",
)

#: Marks a callback whose first operand and first result were tokens.
IS_ORDERED = "cinn_like.is_ordered"

_TOKEN = "!stablehlo.token"
_MAKE_TOKENS = ("stablehlo.after_all", "stablehlo.create_token")
_ALIAS = "tf.aliasing_output"


def is_callback(op: MlirOp) -> bool:
    return bool(op.name == "stablehlo.custom_call" and op.attributes["call_target_name"].value in CALLBACKS)


def remove_tokens(module: MlirOp, main: MlirOp) -> None:
    """Each token becomes a bool that means nothing, and @main neither takes nor returns one."""
    if not (callbacks := list(filter(is_callback, ops_in(module.operation)))):
        return
    for op in filter(returns_tuple, callbacks):  # as in HLO, where a token would be an element of the tuple
        flatten_results(op)
    with ir.Location.unknown():
        token, stand_in = ir.Type.parse(_TOKEN), ir.Type.parse("tensor<i1>")
        _remove_from_signature(main, token)
        for op in list(ops_in(module.operation)):
            if is_callback(op) and len(op.operands) and op.results and op.results[0].type == token:
                op.attributes[IS_ORDERED] = ir.UnitAttr.get()
            arguments = [x for region in op.regions for block in region.blocks for x in block.arguments]
            for value in [*op.results, *arguments]:
                if value.type == token:
                    value.set_type(stand_in)
            if op.name == "func.func":
                old = op.attributes["function_type"].value
                sides = ([stand_in if x == token else x for x in side] for side in (old.inputs, old.results))
                op.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*sides))
            elif op.name in _MAKE_TOKENS:
                with ir.InsertionPoint(op):
                    nothing = constant(False)
                replace(op, [nothing])


def _remove_from_signature(main: MlirOp, token: ir.Type) -> None:
    block, old = body_of(main), main.attributes["function_type"].value
    ins, outs = ([i for i, x in enumerate(side) if x != token] for side in (old.inputs, old.results))
    if (len(ins), len(outs)) == (len(old.inputs), len(old.results)):
        return
    for position in sorted(set(range(len(old.inputs))).difference(ins), reverse=True):
        with ir.InsertionPoint.at_block_begin(block):
            block.arguments[position].replace_all_uses_with(constant(False))
        block.erase_argument(position)
    set_returned(block, [returned_by(block)[i] for i in outs])

    def renumbered(note: Any) -> ir.DictAttr:
        """A donated argument names the result that takes its buffer."""
        entries = {each.name: each.attr for each in note}
        if _ALIAS in entries:
            entries[_ALIAS] = mlir.i32_attr(outs.index(entries[_ALIAS].value))
        return ir.DictAttr.get(entries)

    for name, kept in (("arg_attrs", ins), ("res_attrs", outs)):
        if name in main.attributes:
            main.attributes[name] = ir.ArrayAttr.get([renumbered(main.attributes[name][i]) for i in kept])
    retype(main)
