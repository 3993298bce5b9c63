"""Calls into Python: `pure_callback`, `io_callback`, `debug.print` and Equinox's errors."""

from cinn_like.ir import Variable
from ._call import LAYOUTS, Call, reads
from ._scope import NOTHING, Value
from ._tokens import CALLBACKS, IS_ORDERED


@reads(*(f"@{target}" for target in CALLBACKS), knows=f"{LAYOUTS} index")
def _callback(call: Call) -> list[Variable | Value]:
    """A token that orders the call is passed on as it is."""
    tokens = int(IS_ORDERED in call.op.attributes)
    operands, returned = call.operands[tokens:], tuple(call.results[tokens:])
    facts = dict(callback=call.integer("index"), returned=returned, is_ordered=bool(tokens))
    # A node must have a result, so one that nobody uses stands in where the callback has none.
    results = call.visit(operands, returned or [NOTHING], recorded=tuple(x.type for x in operands), **facts)
    return [*call.values[:tokens], *results[: len(returned)]]
