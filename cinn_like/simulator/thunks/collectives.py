"""The thunks that call NCCL. Each gives its ideal result, and takes the devices of a group in their order."""

import functools
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import Array
from cinn_like.ptx import State, Unknown
from .._device import Device
from .._schema import name_of
from .._shapes import dtype_of
from .._table import Waits, runs

_REDUCTIONS = {"SUM": np.add, "PRODUCT": np.multiply, "MIN": np.minimum, "MAX": np.maximum}

_FIELDS = "buffers collective_config collectives_mode"

#: An all-reduce may bring a kernel that stands in for NCCL where the devices see each other's memory. It is not run.
_OWN_KERNEL = "collective_kernel_enabled kernel_name cubin launch_dimensions shmem_bytes is_async use_pdl"


def _group(device: Device, config: Any) -> list[int]:
    """A program is compiled for one replica, so a device's number is that of its partition."""
    mode = name_of(config, "group_mode").removeprefix("COLLECTIVE_OP_GROUP_MODE_")
    if mode == "CROSS_REPLICA":
        return [device.number]
    if mode == "CROSS_REPLICA_AND_PARTITION" or not config.replica_groups:
        return list(range(device.run.devices))
    return next((list(x.replica_ids) for x in config.replica_groups if device.number in x.replica_ids), [device.number])


def _exchange(device: Device, info: Any, own: Any, others: Sequence[int]) -> Generator[str, None, list[Any]]:
    """Offers `own`, and waits for what each of `others` offers at this visit to this thunk."""
    mail, place = device.run.mail, device.place
    visit = device.meetings[info.thunk_id] = device.meetings.get(info.thunk_id, 0) + 1
    mail[info.thunk_id, visit, device.number] = own
    for other in others:
        while (info.thunk_id, visit, other) not in mail:
            yield f"device {device.number} waits for device {other} in {place}"
    return [mail[info.thunk_id, visit, other] for other in others]


def _sent(device: Device, pair: Any) -> Array:
    """The contents of a source buffer. NCCL is told a number of elements, and not of bytes."""
    shape = pair.source_buffer.shape
    if shape.layout.element_size_in_bits:
        raise Unknown("a collective of elements that share a byte")
    return device.contents(
        device.fitted(device.buffer(pair.source_buffer), pair.element_count * dtype_of(shape).itemsize)
    )


def _receive(device: Device, pair: Any, contents: Array) -> None:
    device.set_contents(device.buffer(pair.destination_buffer, is_written=True), contents)


@runs("all_gather", knows=_FIELDS)
def _all_gather(device: Device, thunk: Any, info: Any) -> Waits:
    sent = [_sent(device, pair) for pair in thunk.buffers]
    offers = yield from _exchange(device, info, sent, _group(device, thunk.collective_config))
    for pair, parts in zip(thunk.buffers, zip(*offers, strict=True), strict=True):
        _receive(device, pair, np.concatenate(parts, axis=1))


@runs("all_to_all", knows=f"{_FIELDS} has_split_dimension p2p_memcpy_enabled")
def _all_to_all(device: Device, thunk: Any, info: Any) -> Waits:
    """Either each buffer is split among the devices, or there is one buffer for each device."""
    group = _group(device, thunk.collective_config)
    offers = yield from _exchange(device, info, [_sent(device, pair) for pair in thunk.buffers], group)
    rank = group.index(device.number)
    for i, pair in enumerate(thunk.buffers):
        if thunk.has_split_dimension:
            _receive(device, pair, np.concatenate([np.split(x[i], len(group), axis=1)[rank] for x in offers], axis=1))
        else:
            _receive(device, pair, offers[i][rank])


@runs("collective_permute", knows=f"{_FIELDS} source_target_pairs connected_components_enabled")
def _permute(device: Device, thunk: Any, info: Any) -> Waits:
    """A device to which none sends gets zeros."""
    sent = [_sent(device, pair) for pair in thunk.buffers]
    sources = [pair.source for pair in thunk.source_target_pairs if pair.target == device.number]
    offers = yield from _exchange(device, info, sent, sources)
    zeros = [np.broadcast_to(np.array([[0], [State.SET]], np.uint8), each.shape) for each in sent]
    for pair, contents in zip(thunk.buffers, offers[0] if offers else zeros, strict=True):
        _receive(device, pair, contents)


@runs("all_reduce", "reduce_scatter", knows=f"{_FIELDS} reduction_kind {_OWN_KERNEL}")
def _reduce(device: Device, thunk: Any, info: Any) -> Waits:
    group, sent = _group(device, thunk.collective_config), [_sent(device, pair) for pair in thunk.buffers]
    combine = _REDUCTIONS[name_of(thunk, "reduction_kind").removeprefix("REDUCTION_KIND_")]
    offers = yield from _exchange(device, info, sent, group)
    for pair, parts in zip(thunk.buffers, zip(*offers, strict=True), strict=True):
        dtype = dtype_of(pair.source_buffer.shape)
        with np.errstate(all="ignore"):
            total = functools.reduce(combine, [data.view(dtype) for data, _ in parts])
        # A byte of the result is only as defined as the least defined that went into it.
        contents = np.stack([total.view(np.uint8), np.minimum.reduce([states for _, states in parts])])
        if thunk.DESCRIPTOR.name.startswith("ReduceScatter"):
            contents = np.split(contents, len(group), axis=1)[group.index(device.number)]
        _receive(device, pair, contents)
