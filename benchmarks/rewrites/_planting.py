"""Runs in the backend's worker: lowers a job, and applies each rewrite to a copy of its module."""

from collections.abc import Sequence
from typing import Any

from jax.extend.mlir import ir, passmanager
from jax.interpreters.mlir import make_ir_context

from benchmarks.rewrites._catalogue import CATALOGUE
from benchmarks.rewrites._rewrite import Rule
from benchmarks.rewrites._values import Value
from cinn_like.drivers._executing import standalone
from cinn_like.frontend.porting import text_of
from cinn_like.frontend.reading._values import MlirOp, ops_in
from cinn_like.ir import Job

_CALLEES = {"func.call": "callee", "stablehlo.composite": "decomposition"}


def rewritten(job: Job, names: Sequence[str]) -> dict[str, str | None]:
    """For each rewrite that matches, the module with all its matches replaced; or None if that is ill-typed."""
    source, _ = standalone(job)
    with make_ir_context(), ir.Location.unknown():
        module = _tidied(ir.Module.parse(source))
        source, values = text_of(module), _values_in(module)  # first, since matching leaves dead ops behind
        rules = {name: CATALOGUE[name].rule for name in names}
        return {name: _applied(rule, source) for name, rule in rules.items() if _matches(rule, values)}


def _matches(rule: Rule, values: Sequence[Value]) -> bool:
    return any(_replacement(rule, value) is not None for value in values)


def _replacement(rule: Rule, value: Value) -> Value | None:
    with ir.InsertionPoint(value.owner):
        return next((new for spelling in value.spellings for new in rule(spelling)), None)


def _applied(rule: Rule, source: str) -> str | None:
    module = ir.Module.parse(source)
    # Backwards, so that each match is of ops as they were written, and still reaches the replacements that use it.
    for value in reversed(_values_in(module)):
        if (new := _replacement(rule, value)) is not None:
            if new.type != value.type:
                return None
            value.handle.replace_all_uses_with(new.handle)
    try:
        module.operation.verify()
    except ir.MLIRError:
        return None
    return text_of(module)


def _main(module: Any) -> MlirOp:
    return ir.SymbolTable(module.operation)["main"].operation


def _values_in(module: Any) -> list[Value]:
    results = (x for op in ops_in(_main(module)) if op.name.startswith("stablehlo.") for x in op.results)
    return [Value(x) for x in results if any(True for _ in x.uses)]


def _tidied(module: Any) -> Any:
    """As a simplifier gets it: without calls, ops that do nothing, or two ops that do the same."""
    functions = ir.SymbolTable(module.operation)
    while calls := [op for op in ops_in(_main(module)) if op.name in _CALLEES]:
        for call in calls:
            _inline(call, functions[call.attributes[_CALLEES[call.name]].value])
    for value in _values_in(module):
        if _does_nothing(value.owner):
            value.handle.replace_all_uses_with(value.owner.operands[0])
    passmanager.PassManager.parse("builtin.module(symbol-dce,cse)").run(module.operation)
    return module


def _inline(call: MlirOp, callee: Any) -> None:
    """MLIR's own inliner needs an interface that jaxlib does not register."""
    copy = callee.operation.clone(ip=ir.InsertionPoint(call))
    block = copy.regions[0].blocks[0]
    for argument, operand in zip(block.arguments, call.operands, strict=True):
        argument.replace_all_uses_with(operand)
    *ops, last = block.operations
    for op in ops:
        op.move_before(call)
    for result, returned in zip(call.results, last.operands, strict=True):
        result.replace_all_uses_with(returned)
    copy.erase()
    call.erase()


def _does_nothing(op: MlirOp) -> bool:
    if op.name == "stablehlo.broadcast_in_dim":
        axes = list(op.attributes["broadcast_dimensions"])
        return axes == sorted(axes) and bool(op.operands[0].type == op.result.type)
    return op.name in ("stablehlo.convert", "stablehlo.reshape") and bool(op.operands[0].type == op.result.type)
