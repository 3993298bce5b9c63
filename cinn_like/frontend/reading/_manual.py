"""Reads the body of a `shard_map` once for each device, op by op, so that a collective finds all its operands.

What comes out is a graph for one device. An op whose operands are alike on several devices is read once for them all.
"""

import functools
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from jax.extend.mlir import ir
from jax.extend.mlir.dialects import sdy

from cinn_like.ir import Error, Partition, Variable
from cinn_like.ir.dtypes import INT32
from cinn_like.ops import reason_for
from cinn_like.worker import Unchecked
from ._call import Call
from ._collectives import COLLECTIVES, exchanged
from ._reader import DEVICE_NUMBER, MANUAL, Reader
from ._scope import Computed, Scope, Value
from ._shardings import manual_axes_of, mesh_of, partition_of
from ._values import MlirOp, MlirValue, ops_in, type_of

#: For each device: a list of values, and a map from MLIR's values to ours.
_Held = Sequence[Sequence[Value]]
_Known = Sequence[ChainMap[MlirValue, Value]]


class ManualReader(Reader):
    def __init__(self, module: MlirOp) -> None:
        super().__init__(module)
        self._names_in = functools.cache(self._find_names_in)
        #: See `ModuleJob.has_unchecked_replicas`.
        self.has_unchecked_replicas = False

    def shard_map(self, op: MlirOp, scope: Scope, operands: Sequence[Value]) -> Sequence[Value]:
        return self._manual(op, scope, [operands for _ in range(self.devices)], is_outermost=True)[0]

    def _manual(self, op: MlirOp, scope: Scope, operands: _Held, is_outermost: bool = False) -> _Held:
        ins, outs = (
            sdy.TensorShardingPerValueAttr(op.attributes[f"{side}_shardings"]).shardings for side in ("in", "out")
        )
        mesh, places = mesh_of(self.module, outs[0])
        layout = _Layout(scope, mesh, manual_axes_of(op))
        blocks = [
            [layout.block(x, partition_of(sharding), place) for x, sharding in zip(own, ins, strict=True)]
            for own, place in zip(operands, places, strict=True)
        ]
        results = self._region_on_all([ChainMap() for _ in places], op.regions[0], scope, blocks)
        outer_axes = () if is_outermost else mesh.keys() - layout.manual

        def whole(position: int, place: Mapping[str, int]) -> Value:
            peers = [i for i, other in enumerate(places) if all(other[axis] == place[axis] for axis in outer_axes)]
            parts = [(places[device], results[device][position]) for device in peers]
            return layout.joined(parts, partition_of(outs[position]))

        joined = [[whole(i, place) for i in range(len(outs))] for place in places[: 1 if is_outermost else None]]
        self.has_unchecked_replicas |= layout.has_unchecked_replicas
        return joined

    def _region_on_all(self, outside: _Known, region: ir.Region, scope: Scope, arguments: _Held) -> _Held:
        block = region.blocks[0]
        known = [
            own.new_child(dict(zip(block.arguments, values, strict=True)))
            for own, values in zip(outside, arguments, strict=True)
        ]
        with self.nested(block) as (ops, last):
            for op in ops:
                for own, results in zip(known, self._op_on_all(op, scope, known), strict=True):
                    own.update(zip(op.results, results, strict=True))
        return [[own[value] for value in last.operands] for own in known]

    def _op_on_all(self, op: MlirOp, scope: Scope, known: _Known) -> _Held:
        operands, names = [[own[value] for value in op.operands] for own in known], self._names_in(op)
        if (callee := self.callee_of(op)) is not None:
            return self._region_on_all([ChainMap() for _ in known], callee.regions[0], scope, operands)
        if names.isdisjoint({*COLLECTIVES, MANUAL}):
            return self._apart(op, scope, known, DEVICE_NUMBER in names)
        if op.name == MANUAL:
            return self._manual(op, scope, operands)
        if op.name == "stablehlo.while":
            return self._while(op, scope, known, operands)
        if op.name == "stablehlo.case":
            return self._case(op, scope, known, operands)
        if op.name not in COLLECTIVES:
            raise Unchecked(f"a collective inside {op.name}")
        call = Call(op, scope, operands[0], op.attributes, functools.partial(self.region, known[0]))
        try:
            by_operand = (list(map(scope.variable, held)) for held in zip(*operands, strict=True))
            got = [exchanged(self.module, call, held) for held in by_operand]
        except Error as obstacle:
            raise Unchecked(f"this use of {op.name}: {reason_for(obstacle)}") from None
        return [[Computed(scope, x) for x in own] for own in zip(*got, strict=True)]

    def _find_names_in(self, op: MlirOp) -> frozenset[str]:
        """The names of the op and of all ops that it runs, in its regions or in the functions that it calls."""
        names, seen, waiting = set(), set(), [op]
        while waiting:
            for inner in ops_in(waiting.pop()):
                names.add(inner.name)
                if (callee := self.callee_of(inner)) is not None and callee not in seen:
                    seen.add(callee)
                    waiting.append(callee)
        return frozenset(names)

    def _apart(self, op: MlirOp, scope: Scope, known: _Known, asks_for_its_number: bool) -> _Held:
        used = [value for inner in ops_in(op) for value in inner.operands if value in known[0]]
        keys = [(device if asks_for_its_number else 0, *(own[x] for x in used)) for device, own in enumerate(known)]
        results = {}
        for device, key in enumerate(keys):
            if key not in results:
                self.device = device
                results[key] = self.op(op, scope, known[device])
        self.device = None
        return [results[key] for key in keys]

    def _case(self, op: MlirOp, scope: Scope, known: _Known, operands: _Held) -> _Held:
        """Devices may take different branches, so every branch is computed, and each device selects its own."""
        outcomes = [self._region_on_all(known, branch, scope, [[] for _ in known]) for branch in op.regions]
        return [
            _picked(scope, scope.variable(own[0]), [each[i] for each in outcomes]) for i, own in enumerate(operands)
        ]

    def _while(self, op: MlirOp, scope: Scope, known: _Known, operands: _Held) -> _Held:
        """One loop carries the values of all devices. A device that has finished keeps its values until all have."""
        count = len(op.operands)
        cond, body = (Scope(list(map(type_of, op.operands)) * len(known), scope) for _ in range(2))

        def by_device(inner: Scope, variables: Sequence[Variable]) -> _Held:
            return [[Computed(inner, x) for x in variables[i * count : (i + 1) * count]] for i in range(self.devices)]

        def goes_on(inner: Scope) -> list[Variable]:
            answers = self._region_on_all(known, op.regions[0], inner, by_device(inner, inner.parameters))
            return [inner.variable(own[0]) for own in answers]

        any_goes_on = functools.reduce(cond.builder.logical_or, goes_on(cond))
        old = by_device(body, body.parameters)
        new = self._region_on_all(known, op.regions[1], body, old)
        numbers = [body.builder.cast(flag, INT32) for flag in goes_on(body)]
        carried = [x for i in range(self.devices) for x in _picked(body, numbers[i], [old[i], new[i]])]
        outside = list(dict.fromkeys([*cond.captured, *body.captured]))
        regions = cond.region([Computed(cond, any_goes_on)], outside), body.region(carried, outside)
        first = [scope.variable(x) for own in operands for x in own]
        return by_device(scope, scope.builder.while_loop(first, *regions, outside))


def _picked(scope: Scope, number: Variable, options: _Held) -> list[Value]:
    """The option of that number, or the last if there is none."""
    count = len(options[0])

    def option(i: int) -> Callable[..., Any]:
        return lambda _, *values: values[i * count : (i + 1) * count]

    branches = [option(i % len(options)) for i in range(max(len(options), 2))]  # a `case` needs at least two
    results = scope.builder.case(number, branches, [scope.variable(x) for each in options for x in each])
    return [Computed(scope, x) for x in results]


class _Layout:
    """Cuts tensors into the blocks that the devices hold, and joins blocks again. Only the manual axes split them."""

    def __init__(self, scope: Scope, mesh: Mapping[str, int], manual: set[str]) -> None:
        self._scope, self._mesh, self.manual = scope, mesh, manual
        self._slice = functools.cache(scope.builder.slice)
        self.has_unchecked_replicas = False

    def _splits(self, partition: Partition) -> Iterator[tuple[int, str]]:
        return ((axis, name) for axis, names in enumerate(partition) for name in names if name in self.manual)

    def block(self, value: Value, partition: Partition, place: Mapping[str, int]) -> Value:
        for axis, name in self._splits(partition):
            size = (x := self._scope.variable(value)).shape[axis] // self._mesh[name]
            value = Computed(self._scope, self._slice(x, (axis,), (place[name] * size,), ((place[name] + 1) * size,)))
        return value

    def joined(self, blocks: Sequence[tuple[Mapping[str, int], Value]], partition: Partition) -> Value:
        """Each block comes with its device's place in the mesh."""
        scope, splits = self._scope, list(self._splits(partition))

        def join(blocks: Sequence[tuple[Mapping[str, int], Value]], depth: int) -> Variable:
            if depth == len(splits):
                return scope.variable(self._any_of(list(dict.fromkeys(value for _, value in blocks))))
            axis, name = splits[depth]
            rows = ([block for block in blocks if block[0][name] == i] for i in range(self._mesh[name]))
            return scope.builder.concat([join(row, depth + 1) for row in rows], axis)

        return Computed(scope, join(blocks, 0))

    def _any_of(self, replicas: Sequence[Value]) -> Value:
        """The module claims that the replicas are equal. If they are not, a compiler may use any of them."""
        if len(replicas) == 1:
            return replicas[0]
        self.has_unchecked_replicas = True
        return _picked(self._scope, self._scope.builder.empty([], INT32), [[each] for each in replicas])[0]
