"""What one `check_jax` costs. It uses only that call, so that it can measure older commits too. It needs Linux."""

import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import psutil

from .programs import Program, load

_T = TypeVar("_T")

COST_HEADING = "verdict        CPU s  wall s     GB"


class Size(NamedTuple):
    tokens: int
    layers: int | None


class Cost(NamedTuple):
    verdict: str
    #: Of this process and the backend's worker, from the call of `check_jax` to its return.
    cpu_seconds: float
    wall_seconds: float
    #: The sum of the two processes' peaks, with the caller's own weights.
    gigabytes: float
    #: How far the calling process grew. That is the reference's part: the rest is JAX, the weights and the backend.
    growth: float = 0.0

    def __str__(self) -> str:
        return f"{self.verdict:12} {self.cpu_seconds:7.1f} {self.wall_seconds:7.1f} {self.gigabytes:6.2f}"


def in_a_fresh_process(function: Callable[..., _T], *args: Any) -> _T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def checked(program: Program) -> tuple[Any, Cost]:
    """The `Result` of a check with default settings, and its cost."""
    from cinn_like import check_jax

    cpu, wall, before = _cpu_seconds(), time.perf_counter(), psutil.Process().memory_info().rss
    result = check_jax(program.fn, *program.args)
    cpu, wall = _cpu_seconds() - cpu, time.perf_counter() - wall
    peaks = list(map(_peak_bytes, _processes()))
    return result, Cost(str(result.verdict), cpu, wall, sum(peaks) / 1e9, (peaks[0] - before) / 1e9)


def cost_with(checkout: Path, name: str, dtype: str, size: Size) -> Cost:
    """For a process that has not yet imported cinn_like. The worker inherits its path."""
    sys.path.insert(0, str(checkout))
    import cinn_like

    assert Path(cinn_like.__file__).parents[1] == checkout, cinn_like.__file__
    return checked(load(name, dtype, *size))[1]


def cost_and_flops(name: str, dtype: str, size: Size) -> tuple[Cost, float]:
    """The model's own arithmetic is as XLA counts it."""
    program = load(name, dtype, *size)
    cost = checked(program)[1]
    counts: Any = jax.jit(program.fn).lower(*program.args).cost_analysis()
    return cost, counts["flops"]


def _processes() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def _cpu_seconds() -> float:
    times = (process.cpu_times() for process in _processes())
    return sum(each.user + each.system + each.children_user + each.children_system for each in times)


def _peak_bytes(process: psutil.Process) -> int:
    """`getrusage` would not do, since a process inherits its parent's peak there."""
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return 1024 * int(peak[1]) if peak else 0  # a process that has ended has none
