"""Says what a verdict on a module is worth."""

from dataclasses import replace

from cinn_like.checking import Result, Verdict
from cinn_like.ir import Job, nodes_in, results_of
from cinn_like.ir.dtypes import is_float
from ._windows import Survey

#: With wider ranges than this, the program's windows are checked too.
_SHARP = 1 / 32

#: A program that is too coarse to be judged whole passes if no more than this share of its windows is inconclusive.
_FEW = 0.1

_MOST_LINES = 8


def needs_windows(result: Result) -> bool:
    """Not where the reference gave up, and so found no width."""
    if result.width is None:
        return False
    return result.verdict == Verdict.INCONCLUSIVE or (result.verdict == Verdict.PASS and result.width > _SHARP)


def answered(job: Job, platform: str, whole: Result, survey: Survey | None) -> Result:
    """`whole`, with how sharp it is. `survey` is of its windows, none of which failed."""
    if whole.verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE) or whole.width is None:
        return replace(whole, message=_shortened(whole.message))
    verdict, lines = whole.verdict, [_shortened(whole.message)]
    is_coarse = _is_coarse(job, platform)
    if verdict == Verdict.PASS:
        lines.insert(0, _sharpness([whole]))
        if any(node.op == "rng_bit_generator" for node in nodes_in(job.program)):
            lines.append("The bits of rng_bit_generator are the backend's choice, and were at most tested as a sample.")
    elif whole.too_wide and job.module is not None and job.module.has_unchecked_replicas:
        lines.append("A `shard_map` claims that a result is the same on several devices, and it may not be.")
    elif whole.too_wide:
        lines.append(
            "At this precision, rounding errors build up too far for the whole program to be judged."
            if is_coarse
            else "The problem is ill-conditioned at these inputs: rounding may move the result that far, or tip a step."
        )
    if survey is not None and survey.passed:
        count = len(survey.passed) + survey.unjudged
        lines.append(
            f"Windows of it were compiled alone: {len(survey.passed)} of {count} could be judged, and are right."
        )
        lines.append(f"Within a window: {_sharpness(survey.passed)}")
        if is_coarse and survey.unjudged <= _FEW * count and whole.too_wide:
            judged, left_out = (sum(getattr(each, name) for each in survey.passed) for name in ("judged", "left_out"))
            whole, verdict = replace(whole, judged=judged, left_out=left_out, too_wide=False), Verdict.PASS
    return replace(whole, verdict=verdict, message="\n".join(filter(None, lines)))


def _sharpness(results: list[Result]) -> str:
    width, used = (max(getattr(each, name) or 0 for each in results) for name in ("width", "allowance_used"))
    if not width:
        return "Any error would have been noticed in most of the judged elements: they have one right value."
    noticed = f"An error of {2 * width:.2g} times a typical element would have been noticed."
    if all(each.allowance_used is None for each in results):  # no device has rounded anything
        return noticed
    return f"{noticed} The backend used {used:.1%} of its allowance."


def _is_coarse(job: Job, platform: str) -> bool:
    """Whether any of it is worked out with less precision than float32 has."""
    is_lowered = platform != "cpu" and any(
        node.attrs.get("precision", "highest") != "highest" for node in nodes_in(job.program)
    )
    computed = results_of(node for node in nodes_in(job.program) if node.inputs)
    return is_lowered or any(is_float(x.dtype) and x.dtype.itemsize < 4 for x in computed)


def _shortened(message: str) -> str:
    """A training step has hundreds of outputs, and there may be a line for each."""
    lines = message.splitlines()
    if (rest := len(lines) - _MOST_LINES) <= 0:
        return message
    return "\n".join([*lines[:_MOST_LINES], f"and {rest} more lines"])
