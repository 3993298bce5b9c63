"""Launches a kernel: gives it its arguments and memories, and runs its blocks, some thousands of threads at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from . import _flow
from ._blocks import BLOCK_BARRIERS
from ._errors import Unknown
from ._memory import Buffer, Memory
from ._observer import Observer
from ._parser import Module
from ._races import Detector, Scope
from ._sanitizer import Sanitizer
from ._spaces import GlobalSpace, PrivateSpace, Space, laid_out, size_of
from ._threads import Context, Threads
from ._types import WARP, Array

#: More lanes would save no time, since a register would no longer fit the processor's cache.
_MOST_LANES = 1 << 14

#: For the registers and the shared and local memory of the threads that run together.
_MOST_BYTES = 1 << 28


@dataclass(frozen=True)
class Launch:
    kernel: str
    arguments: Sequence[Buffer]
    #: The sizes along x, y and z: of the grid in blocks, and of a block in threads.
    grid: tuple[int, int, int] = (1, 1, 1)
    block: tuple[int, int, int] = (1, 1, 1)
    dynamic_shared_bytes: int = 0
    #: Picks the direction in which each `.approx` result errs.
    seed: int = 0
    #: A loop that makes more trips is taken never to end.
    most_trips: int = 1 << 16


def run_kernel(module: Module, launch: Launch, memory: Memory, sanitizer: Sanitizer) -> None:
    """What it does wrong with memory goes to `sanitizer`. Raises `Unknown`, `Hang` or `Trap`."""
    kernel = module.functions[launch.kernel]
    if len(kernel.parameters) != len(launch.arguments):
        raise Unknown(f"the kernel {kernel.name}, which has other parameters than its buffers")
    width = -(-math.prod(launch.block) // WARP) * WARP
    observer = Observer(sanitizer, kernel.name, width)

    tables = [x for x in module.variables if x.space in ("global", "const")]
    buffers = [
        Buffer(f"{x.space} variable {x.name}", memory.variable(x.name, x.content), len(x.content), x.space == "global")
        for x in tables
    ]
    global_space = GlobalSpace(memory, [*launch.arguments, *buffers], observer)
    global_space.detectors = _detectors(module, global_space, width, Scope.LAUNCH)
    symbols = {x.name: global_space.pointers[i] for i, x in enumerate(tables, len(launch.arguments))}
    layouts = {}
    for space in ("shared", "local"):
        variables = [x for x in module.variables if x.space == space]
        layouts[space] = laid_out(variables, launch.dynamic_shared_bytes)
        symbols |= {x.name: buffer.start for x, buffer in zip(variables, layouts[space], strict=True)}
    context = Context(module, observer, symbols, launch.seed, launch.most_trips)

    # A statement sets at most a register or a few. A byte of shared memory has a state and shadows beside it.
    block_bytes = width * (8 * len(kernel.statements) + 2 * size_of(layouts["local"])) + 8 * size_of(layouts["shared"])
    batch = width * max(1, min(_MOST_LANES // width, _MOST_BYTES // max(block_bytes, 1)))
    total = width * math.prod(launch.grid)
    for first in range(0, total, batch):
        numbers = range(first, min(first + batch, total))
        spaces: dict[str, Space] = {"global": global_space}
        spaces["shared"] = PrivateSpace(layouts["shared"], numbers, width, observer)
        spaces["shared"].detectors = _detectors(module, spaces["shared"], width, Scope.BLOCK)
        spaces["local"] = PrivateSpace(layouts["local"], numbers, 1, observer)
        blocks, in_block = np.divmod(np.arange(numbers.start, numbers.stop), width)
        threads = Threads(context, numbers, spaces, _special_registers(launch, blocks, in_block))
        for position, name in enumerate(kernel.parameters):
            threads.parameters[name] = np.array([[global_space.pointers[position]]], np.uint64).view(np.uint8)
        threads.activate(in_block < math.prod(launch.block), are_alone=True)
        with np.errstate(all="ignore"):
            _flow.run(kernel, threads)
        threads.barrier(Scope.BLOCK)
    global_space.barrier(Scope.LAUNCH)


def _detectors(module: Module, space: Space, width: int, widest: Scope) -> list[Detector]:
    """Threads may race within a warp, warps within a block, and blocks within a launch.

    Where the code has no barrier of some scope, the next wider detector tells those parties apart as well.
    """
    has_barriers = {
        Scope.WARP: "bar.warp.sync" in module.spellings,
        Scope.BLOCK: not module.spellings.isdisjoint(BLOCK_BARRIERS),
    }
    detectors, party_size = [], 1
    for scope, size in [(Scope.WARP, WARP), (Scope.BLOCK, width), (Scope.LAUNCH, 0)]:
        if scope == widest or (scope < widest and has_barriers[scope]):
            detectors.append(Detector(len(space.memory.data), scope, party_size))
            party_size = size
    return detectors


def _special_registers(launch: Launch, blocks: Array, in_block: Array) -> dict[str, Array]:
    special = {"%laneid": in_block % WARP, "%warpid": in_block // WARP, "WARP_SZ": np.array([WARP])}
    for name, numbers, sizes in [("tid", in_block, launch.block), ("ctaid", blocks, launch.grid)]:
        for i, axis in enumerate("xyz"):
            special[f"%{name}.{axis}"] = numbers // math.prod(sizes[:i]) % sizes[i] if sizes[i] > 1 else np.array([0])
            special[f"%n{name}.{axis}"] = np.array([sizes[i]])
    return special
