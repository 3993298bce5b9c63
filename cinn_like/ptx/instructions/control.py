"""Calls and traps, and the instructions that change no value. Branches and block barriers are in `_flow.py`."""

from .. import _flow
from .._errors import Trap, Unknown
from .._operands import Operands
from .._parser import items
from .._table import Form, performs
from .._threads import Step, Threads
from .movement import SCOPES


@performs("call", knows="uni")
def _call(_: Form, operands: Operands) -> Step:
    texts = operands.texts if operands.texts[0].startswith("(") else ["()", *operands.texts]
    results, name, arguments = items(texts[0]), texts[1], items(texts[2]) if len(texts) > 2 else []
    if not all(x[0] != "%" and operands.size_of(x) for x in results + arguments):
        raise Unknown(f"a call that passes values other than parameters ({operands.statement})")

    def step(threads: Threads) -> None:
        if (callee := threads.context.module.functions.get(name)) is None:
            raise Unknown(f"the function {name}")
        parameters, given = threads.parameters, zip(callee.parameters, arguments, strict=True)
        with threads.calling({own: parameters[x] for own, x in given if x in parameters}):
            _flow.run(callee, threads, is_called_by_all=threads.are_alone)
            returned = zip(results, callee.results, strict=True)
            parameters.update({x: threads.parameters[own] for x, own in returned if own in threads.parameters})

    return step


@performs("trap")
def _trap(_: Form, operands: Operands) -> Step:
    def step(threads: Threads) -> None:
        raise Trap(threads.context.observer.place(operands.statement))

    return step


@performs("griddepcontrol.wait")
def _wait_for_earlier_kernel(_: Form, __: Operands) -> Step:
    """It counts for all threads that run together, since a compiler puts it ahead of any branch."""

    def step(threads: Threads) -> None:
        threads.spaces["global"].still_in_use = ()

    return step


# Kernels run one after the other here, and every store is seen at once. So these have nothing to do.
@performs("griddepcontrol.launch_dependents")
@performs("membar.cta membar.gl membar.sys")
@performs("fence", knows=f"sc acq_rel acquire release {SCOPES}")
@performs("fence.proxy.async", knows="shared global")
@performs("prefetch", knows="global local L1 L2")
@performs("nanosleep", "u32")
def _nothing(_: Form, __: Operands) -> Step:
    return lambda threads: None
