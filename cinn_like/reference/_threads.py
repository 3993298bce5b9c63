"""Spreads work on large arrays over the cores. NumPy lets other threads run while it computes."""

import contextvars
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ._bounded import setting

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

#: With fewer elements for each call, threads would mostly wait for the interpreter.
_WORTH_THREADS = 2**15

#: Each thread holds the temporaries of its own call.
_MOST_THREADS = 16

_is_in_a_thread = contextvars.ContextVar("is_in_a_thread", default=False)


def in_parallel(function: Callable[[_Item], _Result], items: Iterable[_Item], elements: int) -> list[_Result]:
    """`elements` says how large the arrays of one call are. Each call sees the caller's context variables."""
    if elements < _WORTH_THREADS or _is_in_a_thread.get():
        return list(map(function, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool, setting(_is_in_a_thread, True):
        calls = [pool.submit(contextvars.copy_context().run, function, item) for item in items]
        return [call.result() for call in calls]
