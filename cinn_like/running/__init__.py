"""What every run shares, whether its cases come from grids, the fuzzer or recorded calls. Knows no test runner."""

from cinn_like.running._examiner import Examiner
from cinn_like.running._flags import LIST, RunFlags, comma_list, declare_jobs, flag, non_negative, seconds
from cinn_like.running._known_faults_file import VERSION as KNOWN_FAULTS_VERSION
from cinn_like.running._known_faults_file import load_faults
from cinn_like.running._ledger import Ledger
from cinn_like.running._patterns import compile_pattern
from cinn_like.running._pool import LOST, run_tasks
from cinn_like.running._task import Task
from cinn_like.running._terminal import BAD_INPUT, INTERRUPTED, escape_what_the_terminal_cannot_show, print_error

__all__ = [
    "BAD_INPUT",
    "INTERRUPTED",
    "KNOWN_FAULTS_VERSION",
    "LIST",
    "LOST",
    "Examiner",
    "Ledger",
    "RunFlags",
    "Task",
    "comma_list",
    "compile_pattern",
    "declare_jobs",
    "escape_what_the_terminal_cannot_show",
    "flag",
    "load_faults",
    "non_negative",
    "print_error",
    "run_tasks",
    "seconds",
]
