"""One job, run on a backend and worked out in NumPy at the same time."""

from cinn_like.checking._compare import compare
from cinn_like.checking._verdict import Result, Verdict
from cinn_like.reference import expect
from cinn_like.xla import EXECUTE, BackendError, Crash, Job, Timeout, Worker

DEFAULT_TIMEOUT = 120.0

_VERDICTS = {BackendError: Verdict.ERROR, Crash: Verdict.CRASH, Timeout: Verdict.TIMEOUT}


def judge(job: Job, worker: Worker, timeout: float) -> Result:
    """The verdict. A fault of the backend never raises; a fault of the reference does."""
    platform = worker.ready().backend
    try:
        with worker.calling(EXECUTE, job, timeout=timeout) as outputs:
            expected = expect(job.program, job.feeds, platform)
            return compare(outputs(), expected)
    except BackendError as failure:
        return Result(_VERDICTS[type(failure)], str(failure))
