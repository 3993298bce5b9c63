"""Finds the attributes that no reading knows. A new release may add one that changes what an op means."""

from collections.abc import Collection
from typing import Any

from jax.extend.mlir import ir

from ._values import MlirOp

#: Any op may have these. They say where a value is kept, or give the compiler a hint.
_HINTS = """
    mhlo.sharding sdy.sharding sdy.sharding_rule xla_shape result_layout mhlo.frontend_attributes mhlo.original_value
    cinn_like.is_ordered
"""

#: A composite or a custom call holds the attributes of the op that it stands for in one of these.
_DICTIONARIES = ("composite_attributes", "mhlo.attributes", "mhlo.backend_config", "backend_config")

#: The attributes that describe the call itself, and not the op that it stands for.
_OF_THE_CALL = {
    "stablehlo.composite": "name version decomposition composite_attributes",
    "stablehlo.custom_call": "call_target_name api_version has_side_effect called_computations output_operand_aliases"
    " mhlo.version mhlo.attributes mhlo.backend_config backend_config",
}


def attributes_of(op: MlirOp) -> Any:
    """The op's attributes, or those that a composite or a custom call gives to the op that it stands for."""
    return next(iter(_dictionaries_of(op)), op.attributes)


def unknown_attributes(op: MlirOp, known: Collection[str], is_inlined: bool) -> list[str]:
    """The attributes inside an inlined composite do not count, since its decomposition alone gives its meaning."""
    names = set(op.attributes).difference(_HINTS.split(), _OF_THE_CALL.get(op.name, "").split())
    if "result_tilings" in names and not any(map(len, op.attributes["result_tilings"])):
        names.remove("result_tilings")  # XLA's importer writes an empty list for each result that is not tiled
    if not is_inlined:
        names.update(each.name for dictionary in _dictionaries_of(op) for each in dictionary)
    return sorted(names.difference(known))


def _dictionaries_of(op: MlirOp) -> list[Any]:
    if op.name not in _OF_THE_CALL:
        return []
    found = (op.attributes[name] for name in _DICTIONARIES if name in op.attributes)
    return [each for each in found if isinstance(each, ir.DictAttr)]
