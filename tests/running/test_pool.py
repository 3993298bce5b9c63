"""The pool forks where it may and spawns elsewhere. The commands' own tests cover a child that dies."""

import sys

import pytest

SCRIPT = """
import os, sys, threading
from cinn_like.checking import Result, Verdict
from cinn_like.ir import FatalError
from cinn_like.running import CaseRunner, RunFlags, Task, TaskOutcome, run_all

inherited = False

class Probe(Task):
    def prepare(self, runner):
        if self.id == "last":
            raise FatalError("no further")
        return TaskOutcome(None, Result(Verdict.SKIPPED, f"inherited {inherited}, {runner.worker.devices} devices"))

    def fields(self, job):
        return dict(op="", dtype="", rerun=None)

if __name__ == "__main__":
    inherited, runner = True, CaseRunner(RunFlags("cpu", no_known_faults=True))
    runner.worker.provide(2)
    if sys.argv[1:]:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    try:
        run_all(map(Probe, ["first", "last"]), 2, runner, 1, keep=lambda *each: print(each[1].message), isolated=True)
    except FatalError as error:
        print(error)
"""


@pytest.mark.parametrize("has_a_thread", [False, True])
def test_a_process_with_threads_is_not_forked(python, tmp_path, has_a_thread):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = python(tmp_path / "script.py", *(["thread"] if has_a_thread else []))
    forks = sys.platform == "linux" and not has_a_thread
    assert done.stdout == f"inherited {forks}, 2 devices\nno further\n", done.stderr
