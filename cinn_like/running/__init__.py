"""What every run shares, whether its cases come from grids, the fuzzer or recorded calls. Knows no test runner."""

from cinn_like.running._examiner import Examiner
from cinn_like.running._flags import LIST, RunFlags, comma_list, declare_jobs, flag, seconds
from cinn_like.running._ledger import Ledger
from cinn_like.running._patterns import compile_pattern
from cinn_like.running._pool import in_parallel

__all__ = [
    "LIST",
    "Examiner",
    "Ledger",
    "RunFlags",
    "comma_list",
    "compile_pattern",
    "declare_jobs",
    "flag",
    "in_parallel",
    "seconds",
]
