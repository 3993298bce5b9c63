"""Spreads tasks over child processes, for the commands that have no test runner to do it."""

import concurrent.futures as futures
import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Iterable
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from cinn_like.checking import Result, Verdict
from cinn_like.report import Record
from ._case_runner import CaseRunner
from ._flags import RunFlags
from ._task import Task

_Task = TypeVar("_Task", bound=Task)

#: The result of a case whose process died.
LOST = Result(Verdict.BROKEN, "the process that was checking this case died, perhaps for lack of memory")

#: A child makes its own for its first task.
_runner: CaseRunner | None = None


def run_tasks(tasks: Iterable[_Task], runner: CaseRunner, jobs: int) -> Generator[tuple[_Task, Record], None, None]:
    """Each task as its run left it, with its record, in the order that they end. With no `jobs`, in this process.

    `tasks` is read only as children become free. They end at once when the iterator is closed, or this process dies.
    """
    if not jobs:
        yield from ((task, runner.run(task)) for task in tasks)
        return
    environment = runner.environment
    runner.worker.stop()  # each child has its own
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    # A pool for each child, since a child that dies takes its whole pool with it.
    pools: dict[int, futures.ProcessPoolExecutor] = {}
    running: dict[futures.Future[tuple[_Task, Record]], tuple[int, _Task]] = {}
    remaining = iter(tasks)

    def start(slot: int, task: _Task) -> None:
        if slot not in pools:
            pools[slot] = futures.ProcessPoolExecutor(1, context, _start_child, (lifeline,))
        try:
            running[pools[slot].submit(_run, task, runner.flags, slot, environment.choice)] = slot, task
        except BrokenProcessPool:  # the child died while it was idle
            pools.pop(slot).shutdown()
            start(slot, task)

    try:
        for slot, task in zip(range(jobs), remaining, strict=False):
            start(slot, task)
        while running:
            ended = next(futures.as_completed(running))
            slot, task = running.pop(ended)
            try:
                outcome = ended.result()
            except BrokenProcessPool:
                outcome = task, task.record(LOST, 0, None, environment.assignments)
            if (following := next(remaining, None)) is not None:
                start(slot, following)
            yield outcome
    finally:
        if running:
            our_end.close()
        for pool in pools.values():
            pool.shutdown()
        our_end.close()


def _start_child(lifeline: "Connection[Any, Any]") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()


def _exit_when_closed(lifeline: "Connection[Any, Any]") -> None:
    lifeline.poll(None)
    os._exit(0)


def _run(task: _Task, flags: RunFlags, slot: int, backend: str) -> tuple[_Task, Record]:
    global _runner
    _runner = _runner or CaseRunner(flags, slot, backend)
    return task, _runner.run(task)
