"""One job, run on a backend and worked out in NumPy at the same time."""

from dataclasses import replace
from functools import partial

from cinn_like.checking._compare import compare
from cinn_like.checking._reseeding import seeding_complaint
from cinn_like.checking._verdict import Result, Verdict
from cinn_like.reference import expect, expect_gradients
from cinn_like.xla import EXECUTE, BackendError, Crash, Job, Timeout, Worker

DEFAULT_TIMEOUT = 120.0

_VERDICTS = {BackendError: Verdict.ERROR, Crash: Verdict.CRASH, Timeout: Verdict.TIMEOUT}


def judge(job: Job, worker: Worker, timeout: float) -> Result:
    """The verdict. A fault of the backend never raises; a fault of the reference does."""
    platform = worker.ready().backend
    try:
        with worker.calling(EXECUTE, job, timeout=timeout) as outputs:
            expected = expect(job.program, job.feeds, platform)
            names = [f"output {i}" if len(expected) > 1 else "" for i in range(len(expected))]
            if job.differentiated:
                expected += expect_gradients(job.program, job.feeds, job.cotangents, job.differentiated)
                names += [f"gradient of %{name}" for name in job.differentiated]
            got = outputs()
        result = compare(got, expected, names)
        if result.ok and (complaint := seeding_complaint(job, got, partial(worker.call, EXECUTE, timeout=timeout))):
            return replace(result, verdict=Verdict.WRONG, message=complaint)
        return result
    except BackendError as failure:
        return Result(_VERDICTS[type(failure)], str(failure))
