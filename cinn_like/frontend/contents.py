"""Walks a lowered module for its ops and element types."""

import functools
from collections import defaultdict

from jax.extend.mlir import ir

from cinn_like.ir.stablehlo import element_type
from cinn_like.worker import Contents

_DIALECT = "stablehlo."


def contents_of(module: ir.Module) -> Contents:
    """Of every region and function in the module."""
    by_op: dict[str, set[ir.Type]] = defaultdict(set)

    def visit(op: ir.Operation) -> ir.WalkResult:
        by_op[op.name].update(value.type for value in (*op.operands, *op.results))
        return ir.WalkResult.ADVANCE

    @functools.cache
    def name_of(tensor: ir.Type) -> str:
        """Empty for a token or a tuple."""
        return element_type(str(tensor.element_type)) if isinstance(tensor, ir.ShapedType) else ""

    module.operation.walk(visit)
    names = {op: sorted(set(map(name_of, types)) - {""}) for op, types in sorted(by_op.items())}
    own = {op.removeprefix(_DIALECT): types for op, types in names.items() if op.startswith(_DIALECT)}
    own.pop("return", None)
    return Contents(own, frozenset().union(*names.values()))
