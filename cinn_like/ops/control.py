"""Loops, branches, and other ops that run a region or pass values through.

A region is given as a function `f(builder, *inputs)` that returns a variable or a list, or as a `Program`. It is
closed: what it needs from outside is passed in `operands`. The operands of these ops may differ in dtype.
The reference follows a loop for 4096 trips, those of loops inside it included,
and a longer one is `inconclusive`.
"""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir import FusionClass, Node, TensorType, Variable, require
from cinn_like.ir.dtypes import ALL, BOOL, COMPLEX, EVERY, INT32, INTEGERS, Array
from ._arguments import Condition, Function
from ._builder import Builder, op
from ._definition import OPS, Arguments, Domains
from ._domains import between, ordinary
from ._draw import Draw

#: The reference gives up on a loop that makes more trips than this.
MOST_TRIPS = 4096

_control = functools.partial(
    op, FusionClass.NonFusible, dtypes=EVERY, mixes_dtypes=True, regroups=True, passes_operands=True
)

_Step = Callable[[Any, Variable, Variable], Any]


def _types(*groups: Sequence[Variable]) -> list[TensorType]:
    return [x.type for group in groups for x in group]


def _listed(types: Sequence[TensorType]) -> str:
    return ", ".join(map(str, types))


def _loop_inputs(arguments: Arguments) -> dict[str, list[TensorType]]:
    return dict.fromkeys(("cond", "body"), _types(arguments["carry"], arguments["operands"]))


def _operands_for(region: str) -> Callable[[Arguments], dict[str, list[TensorType]]]:
    return lambda arguments: {region: _types(arguments["operands"])}


def _scan_inputs(arguments: Arguments) -> dict[str, list[TensorType]]:
    require(all(x.rank for x in arguments["xs"]), "each of xs must have an axis to scan")
    slices = [TensorType(x.dtype, x.shape[1:]) for x in arguments["xs"]]
    return {"body": [*_types(arguments["carry"]), *slices, *_types(arguments["operands"])]}


def trips_of_scan(xs: Sequence[Any], length: int | None) -> int:
    lengths = {x.shape[0] for x in xs} | ({length} if length is not None else set())
    require(len(lengths) == 1, "length and the first axes of xs must give one number of trips")
    require(min(lengths) >= 0, "length must not be negative")
    return int(lengths.pop())


def _draw_step(d: Draw) -> _Step:
    """A function of two tensors of one type, that gives a third."""
    names = ["add", "subtract", "max", "bitwise_xor"] if d.dtype in ALL + COMPLEX else []
    name = d.choice([*(name for name in names if d.dtype in OPS[name].dtypes), None])
    is_reversed = d.flip(0.3)

    def step(b: Any, x: Variable, y: Variable) -> Any:
        x = b.reverse(x, [-1]) if x.rank and (is_reversed or name is None) else x
        return getattr(b, name)(x, y) if name else x

    return step


def _draw_while(d: Draw) -> Arguments:
    x, step, counter = d.tensor(), _draw_step(d), d.choice((INT32, *INTEGERS))
    bound, stride = d.choice((3, 1, 2, 4, 5)), d.choice((1, 1, 2, 3))

    def cond(b: Any, _: Variable, i: Variable, __: Variable) -> Any:
        # The lower bound keeps the loop short, whatever the counter starts from.
        is_below = b.less_than(i, b.fill_constant([], bound, dtype=counter))
        return b.logical_and(is_below, b.greater_equal(i, b.fill_constant([], 0, dtype=counter)))

    def body(b: Any, x: Variable, i: Variable, y: Variable) -> Any:
        return [step(b, x, y), b.add(i, b.fill_constant([], stride, dtype=counter))]

    return dict(carry=[x, TensorType(counter, ())], cond=cond, body=body, operands=[x])


def _draw_case(d: Draw) -> Arguments:
    x = d.tensor()
    branches = [lambda _, x, y: y, *(_draw_step(d) for _ in range(d.integer(1, 3)))]
    return dict(index=TensorType(INT32, ()), branches=branches, operands=[x, x])


def _draw_scan(d: Draw) -> Arguments:
    x, step, is_exclusive = d.tensor(), _draw_step(d), d.flip()

    def body(b: Any, carried: Variable, row: Variable) -> Any:
        return [new := step(b, carried, row), carried if is_exclusive else new]

    return dict(carry=[x], xs=[d.shaped((d.integer(0, 4), *x.shape))], body=body, unroll=d.choice((1, 1, 2, 3)))


def _draw_composite(d: Draw) -> Arguments:
    return dict(operands=[d.tensor()] * 2, decomposition=_draw_step(d), name="example.step", version=d.integer(0, 2))


def _counters_near_0(rng: np.random.Generator, x: TensorType) -> Array:
    return (between(0, 2) if x.dtype in INTEGERS and not x.rank else ordinary)(rng, x)


def _branch_numbers(node: Node) -> Domains:
    return {"index": between(-1, len(node.attrs["branches"]))}


class ControlOps(Builder):
    @_control(draw=_draw_while, region_inputs=_loop_inputs, domains={"carry": _counters_near_0}, has_gradient=False)
    def while_loop(
        self, carry: Sequence[Variable], cond: Condition, body: Function, operands: Sequence[Variable] = ()
    ) -> list[TensorType]:
        """StableHLO's while: as long as `cond(*carry, *operands)` holds, `carry` becomes `body(*carry, *operands)`.

        The results are left out if rounding could change the number of trips.
        """
        require(carry, "carry must not be empty")
        require(_types(cond.outputs) == [TensorType(BOOL, ())], "cond must return one bool of rank 0")
        require(_types(body.outputs) == _types(carry), f"body must return {_listed(_types(carry))}")
        return _types(carry)

    @_control(
        own_dtypes={"index": (INT32,)},
        draw=_draw_case,
        region_inputs=_operands_for("branches"),
        domains=_branch_numbers,
    )
    def case(
        self, index: Variable, branches: Sequence[Function], operands: Sequence[Variable] = ()
    ) -> list[TensorType]:
        """StableHLO's case: `branches[index](*operands)`. An index out of range, a negative one too, takes the last."""
        require(index.rank == 0, "index must have rank 0")
        require(len(branches) >= 2, "there must be at least two branches")
        results = _types(branches[0].outputs)
        are_alike = all(_types(each.outputs) == results for each in branches)
        require(are_alike, f"each branch must return {_listed(results)}")
        return results

    @_control(draw=_draw_scan, region_inputs=_scan_inputs)
    def scan(
        self,
        carry: Sequence[Variable],
        xs: Sequence[Variable],
        body: Function,
        operands: Sequence[Variable] = (),
        length: int | None = None,
        reverse: bool = False,
        unroll: int = 1,
    ) -> list[TensorType]:
        """`jax.lax.scan`, which is a while loop that slices and updates. It makes a trip for each row of `xs`.

        `body(*carry, *rows, *operands)` returns the next carry, and then any further values. The results are the last
        carry, and each further value stacked over the trips. `length` gives the trips where there are no `xs`.
        """
        trips, returned = trips_of_scan(xs, length), _types(body.outputs)
        require(unroll >= 1, "unroll must be at least 1")
        require(returned[: len(carry)] == _types(carry), f"body must first return {_listed(_types(carry))}")
        return _types(carry) + [TensorType(y.dtype, (trips, *y.shape)) for y in returned[len(carry) :]]

    @_control(draw=_draw_composite, region_inputs=_operands_for("decomposition"), has_gradient=False)
    def composite(
        self, operands: Sequence[Variable], decomposition: Function, name: str, version: int = 0
    ) -> list[TensorType]:
        """StableHLO's composite: `decomposition(*operands)`, under a name that a compiler may know."""
        is_dotted = re.fullmatch(r"[A-Za-z]\w*(\.\w+)+", name, re.ASCII)
        require(is_dotted, "name must be words joined by dots, as in my.gelu")
        require(0 <= version < 2**31, "version must not be negative, and must fit int32")
        return _types(decomposition.outputs)

    @_control(draw=lambda d: dict(operands=[d.tensor(), *(d.tensor() for _ in range(d.integer(0, 2)))]))
    def optimization_barrier(self, operands: Sequence[Variable]) -> list[TensorType]:
        """The operands themselves. A compiler must not move an op across it."""
        require(operands, "operands must not be empty")
        return _types(operands)
