"""One job, run on a backend and worked out in NumPy at the same time."""

from dataclasses import replace

from cinn_like.checking._compare import compare
from cinn_like.checking._reseeding import seeding_complaint
from cinn_like.checking._verdict import Result, Verdict
from cinn_like.fusion import fusion_complaint
from cinn_like.ir import Array
from cinn_like.reference import Bounded, expect, expect_gradients
from cinn_like.xla import EXECUTE, BackendError, Crash, Environment, Execution, Job, Timeout, Unsupported, Worker

DEFAULT_TIMEOUT = 120.0

_VERDICTS = {
    BackendError: Verdict.ERROR,
    Crash: Verdict.CRASH,
    Timeout: Verdict.TIMEOUT,
    Unsupported: Verdict.UNSUPPORTED,
}


def judge(job: Job, worker: Worker, timeout: float) -> Result:
    """The verdict. A fault of the backend never raises; a fault of the reference does."""
    environment: Environment = worker.ready()

    def outputs_of(other: Job) -> list[Array]:
        outputs: list[Array] = worker.call(EXECUTE, replace(other, dump=None), timeout=timeout).outputs
        return outputs

    try:
        with worker.calling(EXECUTE, job, timeout=timeout) as answer:
            expected = expect_results(job, environment.platform) if environment.runs else []
            execution: Execution = answer()
        if execution.outputs is None:
            result = Result(Verdict.COMPILED)
        else:
            result = compare(execution.outputs, expected, result_names(job))
            if result.ok and (complaint := seeding_complaint(job, execution.outputs, outputs_of)):
                result = replace(result, verdict=Verdict.WRONG, message=complaint)
        if result.ok and (complaint := _kernel_complaint(job, execution, environment)):
            result = replace(result, verdict=Verdict.UNFUSED, message=complaint)
        return replace(result, xla_seconds=execution.xla_seconds)
    except BackendError as failure:
        if str(failure).startswith("while running") and environment.platform != "cpu":
            worker.stop()  # after an illegal access, a GPU fails every later call of that process
        return Result(_VERDICTS[type(failure)], str(failure))


def _kernel_complaint(job: Job, execution: Execution, environment: Environment) -> str | None:
    if job.kernels is None or environment.platform != "cuda":
        return None
    return fusion_complaint(job.program, execution.optimized_hlo or "", job.kernels)


def expect_results(job: Job, platform: str) -> list[Bounded]:
    """The reference for the job's outputs, and then for its gradients."""
    expected = expect(job.program, job.feeds, platform)
    if job.differentiated:
        expected += expect_gradients(job.program, job.feeds, job.cotangents, job.differentiated)
    return expected


def result_names(job: Job) -> list[str]:
    count = len(job.program.outputs)
    names = [f"output {position}" if count > 1 else "" for position in range(count)]
    return names + [f"gradient of %{name}" for name in job.differentiated]
