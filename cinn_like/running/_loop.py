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
    keep: Callable[[_Task, Record, Any], None],
    recorder: Recorder | None = None,
    sum_up: Callable[[], None] = lambda: None,
    isolated: bool = False,
) -> None:
    """Runs the tasks, of which there are `count` if that is known, and calls `keep` as each ends.

    Args:
        jobs: The most that run at once. None leaves that to the cores and the devices.
        keep: Gets the task, its record and its outcome, in this process.
        recorder: Shows the progress, and is closed however the run ends. Without one, a terminal gets a plain bar.
        sum_up: Is called before that, even after Ctrl-C.
        isolated: Whether even a single worker is a child, so that the run outlives a task that exhausts memory.
    """
    from tqdm import tqdm  # late, so that --list need not wait for it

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
            for each in outcomes if recorder else tqdm(outcomes, total=count, unit="case", disable=None, leave=False):
                keep(*each)
        ran_to_its_end = True
    finally:
        sum_up()
        if recorder is not None:
            recorder.close(ran_to_its_end)
