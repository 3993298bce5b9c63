"""A module whose values cannot be judged is still compiled and run. What becomes of that, and who is to blame."""

from dataclasses import replace

from cinn_like.checking import FAILING, Failure, Result, Symptom, Verdict
from cinn_like.drivers import Ability, Environment, is_standard_call
from cinn_like.frontend import UNKNOWN_ATTRIBUTE
from cinn_like.ir import ModuleJob
from cinn_like.ops import NetBuilder
from cinn_like.worker import Stage

#: These are faults whatever the module means. A race, say, may come from a promise that the data breaks.
_ALWAYS_WRONG = (Symptom.WRONG_DTYPE, Symptom.WRONG_SHAPE, Symptom.OUT_OF_BOUNDS)


def without_values(job: ModuleJob, lack: str) -> ModuleJob:
    """The job of a module that was read, but that the reference could not follow to its end."""
    b, feeds = NetBuilder(job.program.name), {name: job.feeds[name] for name in job.parameters}
    for name, feed in feeds.items():
        b.create_input(feed.dtype, feed.shape, name)
    program = b.build(*(b.empty(x.shape, x.dtype) for x in job.result_types))
    sharding, job = job.sharding.within(program), replace(job, choice_graph=None)
    return replace(
        job, program=program, feeds=feeds, constants=frozenset(), sharding=sharding, narrows=False, lack=lack
    )


def of_stored_outputs(job: ModuleJob, result: Result) -> Result:
    if result.verdict in (*FAILING, Verdict.BROKEN):
        return result
    return Result(Verdict.UNCHECKED, f"{job.lack}\nThe outputs have the right dtypes and shapes.")


def of_a_run(job: ModuleJob, result: Result, environment: Environment) -> Result:
    """`result` is that of a job whose values are all left out."""
    if result.verdict in (Verdict.COMPILED, Verdict.BROKEN):
        return result
    if blamed := tuple(each for each in result.failures if _excuse(job, each) is None):
        return replace(result, message="\n".join(map(str, blamed)), failures=blamed, left_out=0)
    if result.failures:
        failure = result.failures[0]
        ending = f"It failed, but {_excuse(job, failure)}:\n{failure}"
    elif result.verdict == Verdict.UNSUPPORTED or result.stablehlo_types is None:
        ending = f"It was not run: {result.message}"
    elif result.verdict == Verdict.UNCHECKED or not environment.can(Ability.RUN):
        ending = "It compiled."
    else:
        ran = "was simulated" if environment.is_simulated else "ran"
        ending = f"It compiled and {ran}, and its results have the right dtypes and shapes."
    return Result(Verdict.UNCHECKED, f"{job.lack}\n{ending}", stablehlo_types=result.stablehlo_types)


def _excuse(job: ModuleJob, failure: Failure) -> str | None:
    """Why this need not be the backend's fault."""
    if failure.symptom in _ALWAYS_WRONG:
        return None
    for target in job.custom_calls:
        # A call to jaxlib's own libraries may be of another release, which had other names and attributes.
        is_strange = target in failure.error or f"@{target}" in str(job.lack)
        if not is_standard_call(target) or (is_strange and failure.symptom == Symptom.ERROR):
            return f"the backend need not have its custom call @{target}"
    if failure.symptom == Symptom.ERROR and UNKNOWN_ATTRIBUTE in str(job.lack):
        return "an attribute that cinn_like does not know may allow a backend to refuse it"
    if failure.symptom == Symptom.HANG:
        may_be_endless = failure.stage == Stage.RUNNING and job.has_generated_inputs and "stablehlo.while" in job.text
        return "its loop may never end on data that cinn_like has made up" if may_be_endless else None
    if failure.symptom in (Symptom.ERROR, Symptom.ABORT, Symptom.SEGFAULT, Symptom.ARITHMETIC_TRAP, Symptom.KILLED):
        return None
    return "only the reference could tell whether the module allows that"
