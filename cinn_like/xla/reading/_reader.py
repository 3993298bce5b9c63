"""Walks a module from its @main, with every call inlined."""

import functools
from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from jax.extend.mlir import ir

from cinn_like.ir import Error, Job, Module, Variable, require
from .._errors import Unsupported
from ._call import READINGS, Call
from ._importing import imported
from ._parsing import parsed
from ._scope import Computed, Constant, Scope, Value
from ._values import MlirOp, MlirValue, returns_tuple, source_of, type_of

#: Counted with every call inlined, so a small module can exceed it.
MOST_OPS = 200_000
_DEEPEST_NESTING = 100

_INLINED = {"func.call": "callee", "stablehlo.composite": "decomposition", "mhlo.async_start": "called_computation"}
#: These unpack a tuple, or what an asynchronous call has started.
_ELEMENT, _DONE = "stablehlo.get_tuple_element", "mhlo.async_done"
_RETURNS = ("func.return", "stablehlo.return", "mhlo.return")

_Known = ChainMap[MlirValue, Value]


def read(source: str | bytes) -> Job:
    """A job that has no feeds for its parameters yet. `Error` if it is no module, and `Unsupported` by name."""
    module = parsed(source)
    with module.context:
        reader = _Reader(module)
        main, scope = reader.main, reader.root
        results = reader.read_main()
        program = scope.builder.build(*map(scope.variable, results))
        text = (
            source if isinstance(source, str) and source.isascii() else module.operation.get_asm(enable_debug_info=True)
        )
        names = _result_names(main, len(results))
    facts = Module(str(text), names, reader.sources, tuple(sorted(reader.side_effects)))
    return Job(program, scope.constants, frozenset(scope.constants), module=facts)


def read_optimized(hlo: Any) -> Job:
    """The same for an `HloModule` that XLA has compiled."""
    module = imported(hlo)
    with module.context:
        reader = _Reader(module)
        program = reader.root.builder.build(*map(reader.root.variable, reader.read_main()))
    return Job(program, reader.root.constants, frozenset(reader.root.constants))


def _result_names(main: MlirOp, count: int) -> tuple[str, ...]:
    """JAX notes each result's path in the function's pytree."""
    notes = list(main.attributes["res_attrs"]) if "res_attrs" in main.attributes else [{}] * count
    paths = [note["jax.result_info"].value if "jax.result_info" in note else "" for note in notes]
    return tuple(path or f"output {position}" for position, path in enumerate(paths)) if count > 1 else ("",)


def _name_of(op: MlirOp) -> str:
    """Exporting a module turns CHLO's ops into composites and custom calls."""
    if op.name == "stablehlo.custom_call":
        return f"@{op.attributes['call_target_name'].value}"
    if op.name == "stablehlo.composite" and (name := op.attributes["name"].value) in READINGS:
        return str(name)
    return str(op.name)


def _for_users(name: str) -> str:
    return f"custom_call {name}" if name.startswith("@") else name


def _attributes_of(op: MlirOp) -> object:
    names = ("composite_attributes", "mhlo.attributes", "mhlo.backend_config", "backend_config")
    found = (op.attributes[name] for name in names if name in op.attributes)
    return next((each for each in found if isinstance(each, ir.DictAttr)), op.attributes)


class _Reader:
    def __init__(self, module: MlirOp) -> None:
        functions = [op.operation for op in module.body.operations if op.operation.name == "func.func"]
        self._functions = {op.attributes["sym_name"].value: op for op in functions if len(op.regions[0].blocks)}
        require("main" in self._functions, "the module has no function @main")
        self.main = self._functions["main"]
        attributes = module.operation.attributes
        if any(
            name in attributes and attributes[name].value > 1 for name in ("mhlo.num_partitions", "mhlo.num_replicas")
        ):
            raise Unsupported("programs over several devices")
        self.root = Scope(list(map(type_of, self.main.regions[0].blocks[0].arguments)), name="main")
        #: The "file:line" of the op that gave each variable of the root, by name.
        self.sources: dict[str, str] = {}
        #: Ops that were passed over, since they have no result.
        self.side_effects: set[str] = set()
        self._unknown: set[str] = set()
        #: The results of the ops that pack them into one value.
        self._tuples: dict[MlirValue, list[Value]] = {}
        self._count = self._depth = 0
        self._call_site: str | None = None

    def read_main(self) -> list[Value]:
        self.main.parent.walk(self._note_unknown)
        if self._unknown:
            raise Unsupported(", ".join(sorted(self._unknown)))
        arguments = [Computed(self.root, x) for x in self.root.parameters]
        results = self._region(ChainMap(), self.main.regions[0], self.root, arguments)
        if not results:  # JAX dumps such modules
            raise Unsupported("anything to check: @main returns nothing")
        return results

    def _note_unknown(self, op: MlirOp) -> ir.WalkResult:
        if len(op.results) and (name := _name_of(op)) not in READINGS and name not in (*_INLINED, _ELEMENT, _DONE):
            self._unknown.add(_for_users(name))
        elif op.name != _ELEMENT and any(isinstance(x.type, ir.TupleType) for x in op.operands):
            self._unknown.add("tuples that are passed on whole")
        return ir.WalkResult.ADVANCE

    def _region(self, outside: _Known, region: ir.Region, scope: Scope, arguments: Sequence[Value]) -> list[Value]:
        if self._depth > _DEEPEST_NESTING:
            raise Unsupported(f"calls and regions that are recursive, or nested more than {_DEEPEST_NESTING} deep")
        self._depth += 1
        known = outside.new_child(dict(zip(region.blocks[0].arguments, arguments, strict=True)))
        *ops, last = (op.operation for op in region.blocks[0].operations)
        if last.name not in _RETURNS:
            raise Unsupported(last.name)
        for op in ops:
            results = self._op(op, scope, known)
            if returns_tuple(op) or op.name == "mhlo.async_start":
                self._tuples[op.results[0]] = results
            else:
                known.update(zip(op.results, results, strict=True))
        self._depth -= 1
        return [known[value] for value in last.operands]

    def _op(self, op: MlirOp, scope: Scope, known: _Known) -> list[Value]:
        self._count += 1
        require(self._count <= MOST_OPS, f"with its calls inlined, the module has more than {MOST_OPS} ops")
        if op.name == _DONE:
            return self._tuples[op.operands[0]]
        if op.name == _ELEMENT:
            return [self._tuples[op.operands[0]][op.attributes["index"].value]]
        name, values = _name_of(op), [known[value] for value in op.operands]
        if name in _INLINED:
            return self._inlined(op, op.attributes[_INLINED[name]].value, scope, values)
        if not len(op.results):
            self.side_effects.add(_for_users(name))
            return []
        call = Call(op, scope, values, _attributes_of(op), functools.partial(self._region, known))
        try:
            found = READINGS[name](call)
        except Error as obstacle:
            if self._count > MOST_OPS:
                raise
            rule = str(obstacle).rpartition("): ")[2]  # without our own op's call, which the user has never seen
            raise Unsupported(f"this use of {name}: {rule}") from None
        results = [
            Computed(scope, x) if isinstance(x, Variable) else x
            for x in (found if isinstance(found, Sequence) else [found])
        ]
        for result, declared in zip(results, call.results, strict=True):
            x = result.array if isinstance(result, Constant) else result.variable
            assert (x.dtype, x.shape) == (declared.dtype, declared.shape), f"{name} was not read as {declared}"
        if scope is self.root and (source := source_of(op) or self._call_site):
            for result in results:
                if isinstance(result, Computed):
                    self.sources.setdefault(result.variable.name, source)
        return results

    def _inlined(self, call: MlirOp, callee: str, scope: Scope, arguments: Sequence[Value]) -> list[Value]:
        if callee not in self._functions:
            raise Unsupported(f"the external function @{callee}")
        outer_site, self._call_site = self._call_site, source_of(call) or self._call_site
        results = self._region(ChainMap(), self._functions[callee].regions[0], scope, arguments)
        self._call_site = outer_site
        return results
