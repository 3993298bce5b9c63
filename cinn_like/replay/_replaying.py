"""From a line to its record."""

import hashlib
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.checking import Result, Verdict, generate_cotangents
from cinn_like.ir import Error, Job, require, require_size
from cinn_like.ops import OPS
from cinn_like.running import CaseRunner, RunFlags, Task, TaskOutcome, flag
from ._lines import Line
from ._refusals import verdict_for
from ._syntax import MAX_LENGTH, parse
from ._translation import REPLAY_MAX_ELEMENTS, Translation, translate

#: How much is kept of a line that is too long.
_EXCERPT = 200


@dataclass(frozen=True)
class ReplayFlags(RunFlags):
    grad: bool = flag(False, "check the backward pass too", action="store_true")
    max_elements: int = flag(REPLAY_MAX_ELEMENTS, "skip a line with a larger tensor", type=int, metavar="N")

    def __post_init__(self) -> None:
        require(self.max_elements >= 0, "--max-elements must not be negative")


def job_for(config: str, flags: Mapping[str, Any]) -> Job:
    """What a run with these flags, as in its run.json, gave the backend for a line. `Error` if it ran nothing."""
    own = ReplayFlags(**{name: flags[name] for name in ("seed", "grad", "max_elements") if name in flags})
    return _job(_translation(Line.of(config), own), own)


def _translation(line: Line, flags: ReplayFlags) -> Translation:
    seed = int.from_bytes(hashlib.blake2b(line.digest + str(flags.seed).encode(), digest_size=7).digest())
    return translate(parse(line.text), flags.max_elements, seed)


def _job(translation: Translation, flags: ReplayFlags) -> Job:
    program, rng = translation.program, np.random.default_rng(translation.graph.seed)
    feeds = translation.graph.feeds(program, rng)
    grad = flags.grad and all(OPS[node.op].has_gradient for node in program.nodes)
    return Job(program, feeds, cotangents=generate_cotangents(program, rng) if grad else {})


@dataclass(frozen=True)
class LineTask(Task[TaskOutcome]):
    line: Line
    flags: ReplayFlags

    def prepare(self, runner: CaseRunner) -> TaskOutcome:
        try:
            translation = _translation(self.line, self.flags)
            require_size(translation.program, self.flags.max_elements, "--max-elements")
        except Error as refusal:
            if (verdict := verdict_for(refusal)) == Verdict.MALFORMED:
                return TaskOutcome(None, Result(verdict, f"{self.line.origin}: {refusal}"), dict(rerun=None))
            return TaskOutcome(None, Result(verdict, str(refusal)))
        return TaskOutcome(_job(translation, self.flags), fields=dict(outputs=translation.outputs))

    def fields(self, job: Job | None) -> dict[str, Any]:
        line = self.line
        rerun = ["cinn-like", "replay", f"--config={line.text}", *self.flags.for_rerun().as_arguments()]
        return dict(
            op=line.api,
            dtype=line.dtype,
            config=line.text if len(line.text) <= MAX_LENGTH else f"{line.text[:_EXCERPT]}...",
            origin=line.origin,
            outputs=[],
            rerun=shlex.join(rerun),
        )
