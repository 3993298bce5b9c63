"""Brings a stored module into the one form that the reader and the drivers take: static StableHLO with a @main."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from cinn_like.frontend.porting import apply_passes, text_of
from cinn_like.ir import Error, require
from cinn_like.worker import Unchecked
from ._editing import replace
from ._parsing import decoded, has_elided_hlo_constants, is_hlo, parsed
from ._refining import refined
from ._values import MlirOp, MlirValue, all_ops, is_in_a_resource, main_of
from ._xla_ops import lower_xla_ops

#: A resource is printed after its op, as hexadecimal bytes. The first four give its alignment.
_BLOB = re.compile(r'dialect_resources:.*"0x[0-9A-F]{8}([0-9A-F]*)"', re.DOTALL)
_CONSTANTS = ("stablehlo.constant", "chlo.constant", "arith.constant")
_CALLS_OF_PASSES = ("__", "xla.gpu.")
_MOST_NAMES = 5


@dataclass(frozen=True)
class Converted:
    module: ir.Module
    #: The user's own text, if that needed no change.
    verbatim: str | None
    #: Whether XLA's parser has made up values for constants that a dump leaves out.
    has_made_up_constants: bool
    #: Why the conversion has left it unfit for a compiler, if it has.
    obstacle: str | None

    @property
    def text(self) -> str:
        return self.verbatim or self.printed()

    def printed(self) -> str:
        """The module as it is now, with its locations."""
        return text_of(self.module.operation.get_asm(enable_debug_info=True))


def converted(source: str | bytes, shapes: Sequence[Sequence[int]] | None) -> Converted:
    """`shapes` are those of the inputs, if there are any."""
    module = parsed(source := decoded(source))
    with module.context, ir.Location.unknown():
        changes = [_from_vhlo(module), _name_main(module), _flat_signature(module)]
        changes += [_from_xla(module, is_hlo(source)), _plain_constants(module)]
        static = refined(module, shapes)
    is_plain = isinstance(source, str) and source.isascii()
    verbatim = str(source) if is_plain and not any(changes) and static is module else None
    obstacle = _obstacle_in(static, is_hlo(source)) if any(changes) else None
    return Converted(static, verbatim, has_elided_hlo_constants(source), obstacle)


def _obstacle_in(module: ir.Module, was_hlo: bool) -> str | None:
    """The importer drops parts of the library calls that XLA's passes have made, and XLA then crashes on them."""
    for op in all_ops(module):
        if op.name.startswith("mhlo."):
            return f"StableHLO has nothing for {op.name}"
        is_call = was_hlo and op.name == "stablehlo.custom_call"
        if is_call and (target := op.attributes["call_target_name"].value).startswith(_CALLS_OF_PASSES):
            return f"XLA's call to @{target} cannot be compiled a second time"
    return None


# Each of these steps changes the module in place, and says whether it did.


def _from_vhlo(module: ir.Module) -> bool:
    if not any(op.operation.name.startswith("vhlo.") for op in module.body.operations):
        return False
    passes = f"vhlo-to-version{{target={stablehlo.get_current_version()}}},vhlo-legalize-to-stablehlo"
    apply_passes(passes, module, Error("its VHLO cannot be converted to StableHLO"))
    return True


def _name_main(module: ir.Module) -> bool:
    """Without a @main, the entry is the only public function, or else the only one."""
    inside = [op.operation for op in module.body.operations]
    functions = {_name_of(op): op for op in inside if op.name == "func.func" and len(op.regions[0].blocks)}
    public = [name for name, op in functions.items() if _is_public(op)]
    if "main" in public:
        return False
    entries = ["main"] if "main" in functions else public or list(functions)
    modules = sum(op.name == "builtin.module" for op in inside)
    require(entries or modules < 2, f"it holds {modules} modules. Give each a file of its own")
    require(entries, "the module has no function @main")
    require("main" in functions or "main" not in ir.SymbolTable(module.operation), "its @main has no body")
    listed = ", ".join(f"@{name}" for name in entries[:_MOST_NAMES])
    require(len(entries) == 1, f"the module has no function @main, and {len(entries)} that could be meant: {listed}")
    ir.SymbolTable.replace_all_symbol_uses(entries[0], "main", module.operation)
    entry = functions[entries[0]]
    entry.attributes["sym_name"], entry.attributes["sym_visibility"] = map(ir.StringAttr.get, ("main", "public"))
    return True


def _name_of(symbol: MlirOp) -> str:
    return str(symbol.attributes["sym_name"].value)


def _is_public(function: MlirOp) -> bool:
    return "sym_visibility" not in function.attributes or function.attributes["sym_visibility"].value == "public"


def _from_xla(module: ir.Module, was_hlo: bool) -> bool:
    """XLA's importer and its converter both write ops that StableHLO has deprecated, such as `dot`."""
    if not was_hlo and not any(op.name.startswith("mhlo.") for op in all_ops(module)):
        return False
    _register_mhlo_passes()
    obstacle = Error("its MHLO cannot be converted to StableHLO")
    apply_passes("hlo-legalize-to-stablehlo{allow-xla-features=true}", module, obstacle)
    lower_xla_ops(module)
    apply_passes("symbol-dce,func.func(stablehlo-legalize-deprecated-ops{fail-on-unused=false})", module, obstacle)
    return True


@functools.cache
def _register_mhlo_passes() -> None:
    from jaxlib.mlir.dialects import mhlo  # late, since jaxlib is private and no other form may depend on it

    mhlo.register_mhlo_passes()


def _flat_signature(module: ir.Module) -> bool:
    """XLA's own modules take and return tuples. Their elements become arguments and results, depth first."""
    signature = main_of(module).attributes["function_type"].value
    if not any(isinstance(kind, ir.TupleType) for kind in (*signature.inputs, *signature.results)):
        return False
    _register_mhlo_passes()
    apply_passes("expand-hlo-tuples{entry-function=main}", module, Unchecked("the tuples of this @main"))
    return True


def _plain_constants(module: ir.Module) -> bool:
    """A tensor from `arith.constant`, or from a resource, becomes an ordinary `stablehlo.constant`."""
    is_changed = False
    for op in all_ops(module):
        if op.name in _CONSTANTS and isinstance(op.results[0].type, ir.RankedTensorType):
            with ir.InsertionPoint(op), op.location:
                value = _plain_constant(op)
            if value is not None:
                replace(op, [value])
                is_changed = True
    return is_changed


def _plain_constant(op: MlirOp) -> MlirValue | None:
    """The bindings give no access to a resource or to complex numbers, so a detached copy of the op is printed."""
    if is_in_a_resource(op):
        if (blob := _BLOB.search(str(op.clone(False)))) is None:
            return None  # the file does not hold it, as the reader will say
        data = np.frombuffer(bytes.fromhex(blob[1]), np.uint8)
        try:
            return stablehlo.ConstantOp(ir.DenseElementsAttr.get(data.data, type=op.results[0].type)).result
        except ValueError:
            raise Error(f"{op.attributes['value']} cannot have {data.size} bytes") from None
    if op.name != "arith.constant":
        return None
    made: MlirOp = ir.Operation.parse(str(op.clone(False)).replace("arith.constant", "stablehlo.constant", 1))
    ir.InsertionPoint.current.insert(made)
    return made.result
