"""Spreads tasks over child processes."""

import concurrent.futures as futures
import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Iterable
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from cinn_like.report import Record
from ._case_runner import CaseRunner, Task, TaskOutcome
from ._flags import RunFlags

_Task = TypeVar("_Task", bound=Task[Any])

#: A child makes its own runner when it gets its first task.
_runner: CaseRunner | None = None


def in_children(
    tasks: Iterable[_Task], runner: CaseRunner, jobs: int
) -> Generator[tuple[_Task, Record, Any], None, None]:
    """Each task with its record and its outcome, in the order that they end.

    `tasks` is read only as children become free. They end at once when the iterator is closed, or this process dies.
    """
    environment = runner.environment
    runner.worker.stop()  # each child has its own
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    # A pool for each child, since a child that dies takes its whole pool with it.
    pools: dict[int, futures.ProcessPoolExecutor] = {}
    running: dict[futures.Future[tuple[Record, TaskOutcome]], tuple[int, _Task]] = {}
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
                record, outcome = ended.result()
            except BrokenProcessPool:
                record, outcome = task.record(task.blank, 0, environment.assignments), task.blank
            if (following := next(remaining, None)) is not None:
                start(slot, following)
            yield task, record, outcome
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


def _run(task: Task[TaskOutcome], flags: RunFlags, slot: int, backend: str) -> tuple[Record, TaskOutcome]:
    global _runner
    _runner = _runner or CaseRunner(flags, slot, backend)
    record, outcome = _runner.run(task)
    # The job's data and the claims on each element are large, and the parent has no use for them.
    return record, replace(outcome, job=None, result=replace(outcome.result, claims=()))
