"""Loops and branches."""

from collections.abc import Sequence

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import INT32
from ._call import Call, reads
from ._importing import trip_count_of
from ._pivots import as_permutation
from ._scope import NOTHING, Scope, Value

reads("optimization_barrier")(lambda call: call.b.optimization_barrier(call.operands))


@reads("while")
def _while(call: Call) -> list[Variable]:
    if (results := as_permutation(call)) is not None:
        return results
    bodies, carry = call.bodies(is_loop=True), call.operands
    (cond_scope, _), (scope, carried) = bodies
    # A site is told its trip by a counter. A loop that carries nothing gets one too, since a node must have a result.
    if not carry or cond_scope.counter or scope.counter:
        cond_scope.counted()
        carried.append(scope.builder.add(scope.counted(), scope.builder.fill_constant([], 1, dtype=INT32)))
        carry = [*carry, call.b.fill_constant([], 0, dtype=INT32)]
    (cond, body), outside = call.regions(bodies)
    if (trips := trip_count_of(call.op)) is not None:
        # XLA's runtime makes as many trips as the compiler has worked out, and never looks at the condition.
        return call.b.scan(carry, [], body, outside, length=max(trips, 0))[: len(call.results)]
    return call.b.while_loop(carry, cond, body, outside)[: len(call.results)]


@reads("case")
def _case(call: Call) -> list[Variable] | list[Value]:
    if len(call.op.regions) == 1:  # every index takes the only branch
        return call.read_region(call.op.regions[0], call.scope, [])
    return _branching(call, call.x, call.bodies())


@reads("if")
def _if(call: Call) -> list[Variable]:
    if_true, if_false = call.bodies()
    return _branching(call, call.b.cast(call.x, INT32), [if_false, if_true])


def _branching(call: Call, index: Variable, bodies: Sequence[tuple[Scope, list[Variable]]]) -> list[Variable]:
    if not call.results:
        bodies = [(scope, [scope.builder.fill_constant(NOTHING.shape, 0, dtype=NOTHING.dtype)]) for scope, _ in bodies]
    return call.b.case(index, *call.regions(bodies))[: len(call.results)]
