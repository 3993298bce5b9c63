"""Loops and branches."""

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import INT32
from ._call import Call, reads

reads("optimization_barrier")(lambda call: call.b.optimization_barrier(call.operands))


@reads("while")
def _while(call: Call) -> list[Variable]:
    (cond, body), outside = call.regions()
    return call.b.while_loop(call.operands, cond, body, outside)


@reads("case")
def _case(call: Call) -> list[Variable]:
    branches, outside = call.regions()
    return call.b.case(call.x, branches if len(branches) > 1 else branches * 2, outside)


@reads("if")
def _if(call: Call) -> list[Variable]:
    (if_true, if_false), outside = call.regions()
    return call.b.case(call.b.cast(call.x, INT32), [if_false, if_true], outside)
