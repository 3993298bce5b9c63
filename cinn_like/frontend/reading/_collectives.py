"""StableHLO's collectives, as ordinary ops on what every device holds."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import is_complex
from cinn_like.ops import only_op
from ._call import Call
from ._shardings import groups_of
from ._values import MlirOp

#: A function takes what each device of one group holds, and gives what each of them gets.
_InGroup = Callable[[Call, Sequence[Variable]], Sequence[Variable]]

_NUMBERED_BY_DEVICE = ("stablehlo.all_to_all", "stablehlo.collective_permute", "stablehlo.collective_broadcast")


def _reduced(call: Call, held: Sequence[Variable]) -> Variable:
    b, (body,) = call.b, call.scalar_regions()
    require(only_op(body), "its region is not one op")
    held = [call.converted(x, body.outputs[0].dtype) for x in held]
    if body.nodes[0].op != "add":
        return functools.reduce(getattr(b, body.nodes[0].op), held)
    stacked = b.concat([b.reshape(x, (1, *x.shape)) for x in held], 0)
    return b.reduce_sum(stacked, [0]) if is_complex(stacked.dtype) else b.reduce([stacked], [0], body, [0])[0]


def _parts(call: Call, x: Variable, axis: int, count: int) -> list[Variable]:
    size = x.shape[axis] // count
    return [call.b.slice(x, [axis], [k * size], [(k + 1) * size]) for k in range(count)]


def _all_to_all(call: Call, held: Sequence[Variable]) -> list[Variable]:
    sent = [_parts(call, x, call.integer("split_dimension"), len(held)) for x in held]
    return [call.b.concat(received, call.integer("concat_dimension")) for received in zip(*sent, strict=True)]


_IN_GROUPS: dict[str, _InGroup] = {
    "stablehlo.all_reduce": lambda call, held: [_reduced(call, held)] * len(held),
    "stablehlo.all_gather": lambda call, held: [call.b.concat(held, call.integer("all_gather_dim"))] * len(held),
    "stablehlo.reduce_scatter": lambda call, held: _parts(
        call, _reduced(call, held), call.integer("scatter_dimension"), len(held)
    ),
    "stablehlo.all_to_all": _all_to_all,
    "stablehlo.collective_broadcast": lambda _, held: [held[0]] * len(held),
}

_GROUPS = "replica_groups channel_handle"

#: Each collective, with the attributes that the reader knows.
COLLECTIVES = {
    "stablehlo.all_reduce": f"{_GROUPS} use_global_device_ids",
    "stablehlo.all_gather": f"{_GROUPS} use_global_device_ids all_gather_dim",
    "stablehlo.reduce_scatter": f"{_GROUPS} use_global_device_ids scatter_dimension",
    "stablehlo.all_to_all": f"{_GROUPS} split_dimension concat_dimension split_count",
    "stablehlo.collective_broadcast": _GROUPS,
    "stablehlo.collective_permute": "source_target_pairs channel_handle",
}


def stays_on_each_device(module: MlirOp, devices: int, op: MlirOp) -> bool:
    if op.name in _IN_GROUPS:
        return all(len(group) == 1 for group in groups_of(module, op.attributes["replica_groups"]))
    pairs = np.array(op.attributes["source_target_pairs"])
    return len(pairs) == devices and bool((pairs[:, 0] == pairs[:, 1]).all())


def exchanged(module: MlirOp, call: Call, held: Sequence[Variable]) -> list[Variable]:
    """What each device gets for one operand, given what each holds. One that is sent nothing gets zeros."""
    name = call.op.name
    numbering = "channel_handle" if name in _NUMBERED_BY_DEVICE else "use_global_device_ids"
    require(numbering in call.attributes, "it numbers replicas and not devices")
    if name in _IN_GROUPS:
        got: dict[int, Variable] = {}
        for group in groups_of(module, call.attributes["replica_groups"]):
            got.update(zip(group, _IN_GROUPS[name](call, [held[device] for device in group]), strict=True))
    else:
        got = {target: held[source] for source, target in call.array("source_target_pairs")}
    return [got[device] if device in got else call.filled(x, 0) for device, x in enumerate(held)]
