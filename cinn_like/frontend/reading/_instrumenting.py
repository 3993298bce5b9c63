"""Rewrites a module with sites into the two that a backend compiles. docs/modules.md says what each is for.

Both are plain StableHLO. What they know of the sites is carried through the loops and branches as further values.
"""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from cinn_like.frontend.porting import text_of
from cinn_like.ir import Site, TensorType
from cinn_like.ir.dtypes import INT32, Array
from ._editing import body_of, constant, ops_of, rebuilt, replace, returned_by, retype, set_returned, spliced
from ._tokens import IS_ORDERED, is_callback
from ._values import MlirOp, MlirValue, ops_in, returns_tuple, type_of

#: Notes on ops, while the module is rewritten: an op's position among the original ops, and the number of its site.
_POSITION, _SITE = "cinn_like.position", "cinn_like.site"

_CALLS = {"func.call": "callee", "stablehlo.composite": "decomposition"}
_LOOP, _BRANCHES = "stablehlo.while", ("stablehlo.case", "stablehlo.if")

#: The keys of the state that all sites share: how many visits were made, and whether a callback has had no answer.
_CLOCK, _HAS_STOPPED = "clock", "has stopped"

#: The key of any other value is a site's number, with "count" or the position of one of its tables.
_State: TypeAlias = dict[Hashable, MlirValue]


def with_answers(text: str, sites: Sequence[Site], answers: Mapping[int, Sequence[Array]]) -> str:
    """The module with constants for its callbacks. `answers` has a site's tables, each with a row for each visit."""
    return _rewritten(text, lambda module: _Answering(module, sites, answers))


def recording(text: str, sites: Sequence[Site], rows: Mapping[int, int]) -> str:
    """The module that also returns what it has seen at the sites in `rows`, in so many visits to each.

    For each callback with results, it takes how many visits have an answer, and a table for each result.
    For each site, it returns how many visits were made, a table of their times and trips, and one for each value.
    """
    return _rewritten(text, lambda module: _Recording(module, sites, rows))


def _rewritten(text: str, rewriter: Callable[[MlirOp], "_Rewriter"]) -> str:
    with mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.parse(text)
        rewriter(module.operation).rewrite()
        return text_of(module.operation.get_asm(enable_debug_info=True))


class _Rewriter:
    """Walks @main with a state. A subclass says what the state holds, and what a visit does."""

    def __init__(self, module: MlirOp, sites: Sequence[Site], followed: Sequence[int]) -> None:
        self.module, self.sites, self.followed = module, sites, followed
        functions = (op for op in ops_of(body_of(module)) if op.name == "func.func" and len(op.regions[0].blocks))
        self.functions = {op.attributes["sym_name"].value: op for op in functions}
        self.main = self.functions["main"]

    def first_state(self) -> _State:
        return {(number, "count"): constant(np.int32(0)) for number in self.followed}

    def visit(self, op: MlirOp, number: int, state: _State, trips: Sequence[MlirValue]) -> list[MlirValue]:
        """Updates the state, with ops that come after `op`. For a callback, gives what it returns."""
        raise NotImplementedError

    def finish(self, state: _State) -> None:
        pass

    def must_inline(self, function: MlirOp) -> bool:
        """Beside the functions that lead to a site."""
        return False

    def rewrite(self) -> None:
        meshes = {name for op in ops_in(self.module) if is_callback(op) for name in _meshes_named_by(op)}
        self._inline_calls()
        block = body_of(self.main)
        ops = ops_of(block)
        with ir.InsertionPoint(ops[0]):
            state = self.first_state()
        self.finish(self._threaded(ops, state, []))
        for op in list(filter(is_callback, ops_in(self.module))):  # no run reaches these, or nothing uses them
            with ir.InsertionPoint(op):
                _replace_callback(op, [_zeros(type_of(x)) for x in list(op.results)[_tokens_of(op) :]])
        for op in ops_in(self.module):
            for name in (_POSITION, _SITE):
                if name in op.attributes:
                    del op.attributes[name]
            meshes.difference_update(_meshes_named_by(op) if meshes else ())
        for op in ops_of(body_of(self.module)):  # a backend need not know Shardy to run what is left
            if op.name == "sdy.mesh" and op.attributes["sym_name"].value in meshes:
                op.erase()

    def _inline_calls(self) -> None:
        """Afterwards each site that is followed is one op of @main, and is marked with its number."""
        numbers = {self.sites[number].path or (): number for number in self.followed}
        prefixes = {path[:length] for path in numbers for length in range(len(path))}
        ends = {path[-1] for path in numbers}
        for position, op in enumerate(list(ops_in(self.module))):
            if op.name in _CALLS or position in ends:
                op.attributes[_POSITION] = mlir.i64_attr(position)

        def inline(ops: Sequence[MlirOp], path: tuple[int, ...]) -> None:
            for op in [inner for each in ops for inner in ops_in(each) if _POSITION in inner.attributes]:
                if (own := (*path, op.attributes[_POSITION].value)) in numbers:
                    op.attributes[_SITE] = mlir.i64_attr(numbers[own])
                elif (callee := self.callee_of(op)) is not None and (own in prefixes or self.must_inline(callee)):
                    new, results = spliced(callee, list(op.operands), op)
                    replace(op, results)
                    inline(new, own)

        inline([self.main], ())

    def callee_of(self, op: MlirOp) -> MlirOp | None:
        return self.functions.get(op.attributes[_CALLS[op.name]].value) if op.name in _CALLS else None

    def _threaded(self, ops: Sequence[MlirOp], state: _State, trips: Sequence[MlirValue]) -> _State:
        """The state after these ops of one block. `trips` has the trip number of each enclosing loop."""
        state = dict(state)
        for op in ops:
            if _SITE in op.attributes:
                number = op.attributes[_SITE].value
                with ir.InsertionPoint.after(op):
                    returned = self.visit(op, number, state, trips)
                if is_callback(op):
                    _replace_callback(op, returned)
            elif op.name == _LOOP:
                state |= self._loop(op, state, trips)
            elif op.name in _BRANCHES:
                state |= self._branch(op, state, trips)
        return state

    def _changed_by(self, op: MlirOp, state: _State) -> list[Hashable]:
        numbers = {each.attributes[_SITE].value for each in ops_in(op) if _SITE in each.attributes}
        return [key for key in state if numbers and (not isinstance(key, tuple) or key[0] in numbers)]

    def _branch(self, op: MlirOp, state: _State, trips: Sequence[MlirValue]) -> _State:
        keys = self._changed_by(op, state)
        for block in (region.blocks[0] for region in op.regions):
            after = self._threaded(ops_of(block), state, trips)
            set_returned(block, [*returned_by(block), *(after[key] for key in keys)])
        if not keys:
            return {}
        return dict(zip(keys, rebuilt(op, list(op.operands), [state[key].type for key in keys]), strict=True))

    def _loop(self, op: MlirOp, state: _State, trips: Sequence[MlirValue]) -> _State:
        cond, body = body_of(op, 0), body_of(op, 1)
        if not (keys := self._changed_by(op, state)):
            self._threaded(ops_of(body), state, trips)
            _stop_with(cond, state)
            return {}
        with ir.InsertionPoint(op):
            zero, one = constant(np.int32(0)), constant(np.int32(1))
        # A condition cannot change the state. So one with sites is worked out before the loop and after each trip.
        is_moved = any(_SITE in each.attributes for first in ops_of(cond) for each in ops_in(first))
        goes_on: list[MlirValue] = []
        if is_moved:
            state, goes_on = self._condition(op, list(op.operands), op, state, [*trips, zero])
        first = [*(state[key] for key in keys), zero, *goes_on]
        carried = [body.add_argument(x.type, ir.Location.unknown()) for x in first]
        trip, ops = carried[len(keys)], ops_of(body)
        after = self._threaded(ops, state | dict(zip(keys, carried, strict=False)), [*trips, trip])
        with ir.InsertionPoint(ops[-1]):
            next_trip = stablehlo.add(trip, one)
        if is_moved:
            after, goes_on = self._condition(op, returned_by(body), ops[-1], after, [*trips, next_trip])
        set_returned(body, [*returned_by(body), *(after[key] for key in keys), next_trip, *goes_on])

        carried = [cond.add_argument(x.type, ir.Location.unknown()) for x in first]
        if is_moved:
            set_returned(cond, carried[-1:])
            for each in reversed(ops_of(cond)[:-1]):
                each.erase()
        _stop_with(cond, state | dict(zip(keys, carried, strict=False)))
        return dict(zip(keys, rebuilt(op, [*op.operands, *first], [x.type for x in first]), strict=False))

    def _condition(
        self, loop: MlirOp, carry: Sequence[MlirValue], before: MlirOp, state: _State, trips: Sequence[MlirValue]
    ) -> tuple[_State, list[MlirValue]]:
        """Works out a copy of the loop's condition before another op."""
        ops, (goes_on,) = spliced(loop, carry, before)
        with ir.InsertionPoint(before):  # the op that gives it may yet be replaced, and this use of it stays
            held = stablehlo.convert(goes_on.type, goes_on)
        return self._threaded(ops, state, trips), [held]


class _Answering(_Rewriter):
    def __init__(self, module: MlirOp, sites: Sequence[Site], answers: Mapping[int, Sequence[Array]]) -> None:
        super().__init__(module, sites, list(answers))
        self.answers = answers

    def visit(self, op: MlirOp, number: int, state: _State, trips: Sequence[MlirValue]) -> list[MlirValue]:
        count = _counted(state, (number, "count"))
        rows = [_row_of(constant(table), count) for table in self.answers[number]]
        # The barrier keeps the compiler from folding what is computed from the constants.
        return list(stablehlo.OptimizationBarrierOp(rows).results)


class _Recording(_Rewriter):
    def __init__(self, module: MlirOp, sites: Sequence[Site], rows: Mapping[int, int]) -> None:
        super().__init__(module, sites, list(rows))
        self.rows = rows
        #: The new arguments of each callback with results.
        self.answers: dict[int, list[MlirValue]] = {}
        self._has_loop: dict[MlirOp, bool] = {}

    def must_inline(self, function: MlirOp) -> bool:
        """Any loop may have to stop, since it might never end on the zeros that stand in for a missing answer."""
        if not any(self.sites[number].returned for number in self.rows):
            return False
        if function not in self._has_loop:
            callees = filter(None, map(self.callee_of, ops := list(ops_in(function))))
            self._has_loop[function] = any(op.name == _LOOP for op in ops) or any(map(self.must_inline, callees))
        return self._has_loop[function]

    def first_state(self) -> _State:
        state = super().first_state() | {_CLOCK: constant(np.int32(0))}
        for number, rows in self.rows.items():
            site = self.sites[number]
            for position, x in enumerate([TensorType(INT32, (1 + site.depth,)), *site.recorded]):
                state[number, position] = _zeros(TensorType(x.dtype, (rows, *x.shape)))
            if site.returned:
                types = [TensorType(INT32, ()), *(TensorType(x.dtype, (rows, *x.shape)) for x in site.returned)]
                self.answers[number] = [body_of(self.main).add_argument(_type(x), self.main.location) for x in types]
                state[_HAS_STOPPED] = constant(np.False_)
        return state

    def visit(self, op: MlirOp, number: int, state: _State, trips: Sequence[MlirValue]) -> list[MlirValue]:
        site, count = self.sites[number], _counted(state, (number, "count"))
        place = stablehlo.concatenate([_as_row(x) for x in (_counted(state, _CLOCK), *trips)], 0)
        values = [*_results_at(op, site.positions), *list(op.operands)[_tokens_of(op) :]][: len(site.recorded)]
        for position, x in enumerate([place, *values]):
            table = state[number, position]
            state[number, position] = stablehlo.dynamic_update_slice(table, _as_row(x), _start_of(table, count))
        if not site.returned:
            return []
        known, *tables = self.answers[number]
        is_unknown = stablehlo.compare(count, known, stablehlo.ComparisonDirectionAttr.get("GE"))
        state[_HAS_STOPPED] = stablehlo.or_(state[_HAS_STOPPED], is_unknown)
        return [_row_of(table, count) for table in tables]

    def finish(self, state: _State) -> None:
        block = body_of(self.main)
        keys = [
            (number, key) for number in self.rows for key in ("count", *range(1 + len(self.sites[number].recorded)))
        ]
        set_returned(block, [*returned_by(block), *(state[key] for key in keys)])
        retype(self.main)


def _meshes_named_by(op: MlirOp) -> list[str]:
    notes = (str(op.attributes[name]) for name in op.attributes if "sharding" in name or name.endswith("_attrs"))
    return [name for note in notes for name in re.findall(r"<@([\w.$-]+),", note)]


def _tokens_of(callback: MlirOp) -> int:
    return int(IS_ORDERED in callback.attributes)


def _results_at(op: MlirOp, positions: Sequence[int]) -> list[MlirValue]:
    return [stablehlo.get_tuple_element(op.result, i) if returns_tuple(op) else op.results[i] for i in positions]


def _replace_callback(op: MlirOp, returned: Sequence[MlirValue]) -> None:
    replace(op, [*list(op.operands)[: _tokens_of(op)], *returned])


def _stop_with(cond: Any, state: _State) -> None:
    if _HAS_STOPPED in state:
        with ir.InsertionPoint(ops_of(cond)[-1]):
            goes_on = stablehlo.and_(returned_by(cond)[0], stablehlo.not_(state[_HAS_STOPPED]))
        set_returned(cond, [goes_on])


def _counted(state: _State, key: Hashable) -> MlirValue:
    """Adds 1 to a counter of the state, and gives its value before that."""
    before, state[key] = state[key], stablehlo.add(state[key], constant(np.int32(1)))
    return before


def _type(x: TensorType) -> ir.Type:
    return ir.RankedTensorType.get(list(x.shape), mlir.dtype_to_ir_type(x.dtype))


def _zeros(x: TensorType) -> MlirValue:
    return constant(np.broadcast_to(np.zeros((), x.dtype), x.shape))


def _as_row(x: MlirValue) -> MlirValue:
    return stablehlo.reshape(ir.RankedTensorType.get([1, *x.type.shape], x.type.element_type), x)


def _start_of(table: MlirValue, row: MlirValue) -> list[MlirValue]:
    return [row, *(constant(np.int32(0)) for _ in table.type.shape[1:])]


def _row_of(table: MlirValue, row: MlirValue) -> MlirValue:
    shape = table.type.shape[1:]
    found = stablehlo.dynamic_slice(table, _start_of(table, row), mlir.dense_int_array([1, *shape]))
    return stablehlo.reshape(ir.RankedTensorType.get(shape, table.type.element_type), found)
