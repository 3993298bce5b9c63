"""The loop that every command runs: tasks go to the workers, and their records to the terminal and the report."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from cinn_like.report import Record
from ._case_runner import CaseRunner, Task
from ._pool import in_children
from ._recorder import Recorder

_Task = TypeVar("_Task", bound=Task[Any])


def run_all(
    tasks: Iterable[_Task],
    count: int | None,
    runner: CaseRunner,
    jobs: int | None,
    recorder: Recorder | None = None,
    keep: Callable[[_Task, Record, Any], None] | None = None,
    sum_up: Callable[[], str] = str,
    isolated: bool = False,
) -> None:
    """Runs the tasks, of which there are `count` if that is known.

    Args:
        jobs: The most that run at once. None leaves that to the cores and the devices.
        recorder: Shows the progress, and is closed however the run ends. Without one, a terminal gets a plain bar.
        keep: Gets each task with its record and its outcome. Without it, the record goes straight to the recorder.
        sum_up: Gives the text that the recorder prints before its summary, even after Ctrl-C.
        isolated: Whether even a single worker is a child, so that the run outlives a task that exhausts memory.
    """
    from tqdm import tqdm  # late, so that --list need not wait for it

    tqdm.monitor_interval = 0  # its thread would keep this process from forking
    workers = jobs or runner.default_jobs
    workers = workers if count is None else min(workers, count)
    if workers > 1 or isolated:
        outcomes = in_children(tasks, runner, max(workers, 1))
    else:
        outcomes = ((task, *runner.run(task)) for task in tasks)
    ran_to_its_end = False
    if recorder is not None:
        recorder.show_progress(count)
    try:
        with contextlib.closing(outcomes):
            shown = outcomes if recorder else tqdm(outcomes, total=count, unit="case", disable=None, leave=False)
            for task, record, outcome in shown:
                if keep is not None:
                    keep(task, record, outcome)
                elif recorder is not None:
                    recorder.keep(record)
        ran_to_its_end = True
    finally:
        if recorder is not None:
            if text := sum_up():
                recorder.say(text)
            recorder.close(ran_to_its_end)
