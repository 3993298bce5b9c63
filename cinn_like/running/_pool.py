"""Spreads work over child processes, for the commands that have no test runner to do it."""

import concurrent.futures as futures
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_make_function: Callable[[], Callable[[Any], Any]]
_function: Callable[[Any], Any] | None = None


def in_parallel(
    factory: Callable[[Any, int], Callable[[_Item], _Result]], argument: Any, items: Iterable[_Item], jobs: int
) -> Iterator[_Result]:
    """`function(item)` for each item, in the order that they end.

    Each child makes its function once, as `factory(argument, slot)`. `items` is read only a little ahead of the work.
    The children end at once when the iterator is closed, or this process dies.
    """
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    slots = context.Value("i", 0)
    pool = futures.ProcessPoolExecutor(jobs, context, _start_child, (factory, argument, slots, lifeline))
    remaining = iter(items)
    pending: set[futures.Future[_Result]] = set()
    try:
        while True:
            pending |= {pool.submit(_call, item) for item in itertools.islice(remaining, 2 * jobs - len(pending))}
            if not pending:
                return
            ended, pending = futures.wait(pending, return_when=futures.FIRST_COMPLETED)
            yield from (future.result() for future in ended)
    finally:
        if pending:
            our_end.close()
        pool.shutdown()
        our_end.close()


def _start_child(
    factory: Callable[[Any, int], Any], argument: Any, slots: Any, lifeline: "Connection[Any, Any]"
) -> None:
    global _make_function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()
    with slots.get_lock():
        slot, slots.value = slots.value, slots.value + 1
    # Not called yet: an exception here would reach the parent only as a broken pool.
    _make_function = lambda: factory(argument, slot)  # noqa: E731


def _exit_when_closed(lifeline: "Connection[Any, Any]") -> None:
    lifeline.poll(None)
    os._exit(0)


def _call(item: Any) -> Any:
    global _function
    _function = _function or _make_function()
    return _function(item)
