"""From a line to its record."""

import dataclasses
import hashlib
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.checking import Result, Verdict, generate_cotangents
from cinn_like.ir import Error, require
from cinn_like.replay._lines import Line
from cinn_like.replay._refusals import verdict_for
from cinn_like.replay._syntax import MAX_LENGTH, parse
from cinn_like.replay._translation import DEFAULT_MAX_ELEMENTS, Translation, translate
from cinn_like.report import Record
from cinn_like.running import Examiner, RunFlags, flag
from cinn_like.xla import Job

#: How much is kept of a line that is too long.
_EXCERPT = 200


@dataclass(frozen=True)
class ReplayFlags(RunFlags):
    grad: bool = flag(False, "check the backward pass too", action="store_true")
    max_elements: int = flag(DEFAULT_MAX_ELEMENTS, "skip a line with a larger tensor", type=int, metavar="N")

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
    return Job(program, feeds, cotangents=generate_cotangents(program, rng) if flags.grad else {})


class Replayer:
    """There is one in each process that checks lines."""

    def __init__(self, flags: ReplayFlags, slot: int = 0) -> None:
        self.examiner = Examiner(flags, slot)
        self._flags = flags

    def __call__(self, line: Line) -> Record:
        started = time.perf_counter()
        translation, result = self._judge(line)
        is_malformed = result.verdict == Verdict.MALFORMED
        rerun = ["cinn-like", "replay", f"--config={line.text}", *self._flags.for_rerun().as_arguments()]
        return Record.of(
            line.id,
            line.api,
            line.dtype,
            dataclasses.replace(result, message=f"{line.origin}: {result.message}") if is_malformed else result,
            time.perf_counter() - started,
            translation.program if translation else None,
            config=line.text if len(line.text) <= MAX_LENGTH else f"{line.text[:_EXCERPT]}...",
            outputs=translation.outputs if translation else [],
            rerun=None if is_malformed else shlex.join(rerun),
        )

    def _judge(self, line: Line) -> tuple[Translation | None, Result]:
        try:
            translation = _translation(line, self._flags)
        except Error as refusal:
            return None, Result(verdict_for(refusal), str(refusal))
        except Exception as fault:
            return None, _own_fault(line, fault)
        try:
            result = self.examiner.examine(line.id, _job(translation, self._flags))
        except Error:  # the backend cannot start, or a dump cannot be written: no line can go on
            raise
        except Exception as fault:
            return translation, _own_fault(line, fault)
        if result.verdict == Verdict.PASS and result.left_out and not result.judged:
            result = dataclasses.replace(result, verdict=Verdict.SKIPPED, message="no element of the result is defined")
        return translation, result


def _own_fault(line: Line, fault: Exception) -> Result:
    """One line among thousands must not end the run, and the backend is not to blame."""
    if isinstance(fault, MemoryError):
        return Result(Verdict.SKIPPED, "there is not enough memory to work out the expected result")
    return Result(Verdict.UNSUPPORTED, f"cinn-like itself failed on {line.api}: {fault!r:.200}")
