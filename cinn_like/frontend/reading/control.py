"""Loops and branches."""

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import INT32
from ._call import Call, reads
from ._importing import trip_count_of
from ._scope import Value

reads("optimization_barrier")(lambda call: call.b.optimization_barrier(call.operands))


@reads("while")
def _while(call: Call) -> list[Variable]:
    (cond, body), outside = call.regions()
    if (trips := trip_count_of(call.op)) is not None:
        # XLA's runtime makes as many trips as the compiler has worked out, and never looks at the condition.
        return call.b.scan(call.operands, [], body, outside, length=max(trips, 0))
    return call.b.while_loop(call.operands, cond, body, outside)


@reads("case")
def _case(call: Call) -> list[Variable] | list[Value]:
    if len(call.op.regions) == 1:  # every index takes the only branch
        return call.read_region(call.op.regions[0], call.scope, [])
    branches, outside = call.regions()
    return call.b.case(call.x, branches, outside)


@reads("if")
def _if(call: Call) -> list[Variable]:
    (if_true, if_false), outside = call.regions()
    return call.b.case(call.b.cast(call.x, INT32), [if_false, if_true], outside)
