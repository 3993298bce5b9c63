"""The suite's flags: those of any run, and those that select cases."""

import dataclasses
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from cinn_like.ir import DEFAULT_MAX_ELEMENTS
from cinn_like.running import LIST, RunFlags, flag, non_negative


@dataclass(frozen=True)
class Flags(RunFlags):
    case: list[str] | None = flag(None, "run only these: Class, Class.test_<op>, a full name or a glob", **LIST)
    op: list[str] | None = flag(None, "run only the cases of these ops", **LIST)
    full: bool = flag(False, "cross the grids further", action="store_true")
    smoke: bool = flag(False, "run only a fixed sample that meets every op", action="store_true")
    max_elements: int = flag(
        DEFAULT_MAX_ELEMENTS, "refuse a case with a larger tensor (default: 2^26)", type=non_negative, metavar="N"
    )

    def rerun_line(self, script: Sequence[str], case_id: str) -> str:
        """`script` tells Python which module to run."""
        alone = dataclasses.replace(self.for_rerun(), case=[case_id], op=None, smoke=False)
        return shlex.join(["python", *script, *alone.as_arguments()])
