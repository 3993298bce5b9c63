"""The suite's flags: those of any run, and those that select cases."""

import dataclasses
import shlex
from dataclasses import dataclass

from cinn_like.running import LIST, RunFlags, flag


@dataclass(frozen=True)
class Flags(RunFlags):
    case: list[str] | None = flag(None, "run only these: Class, Class.test_<op>, a full name or a glob", **LIST)
    op: list[str] | None = flag(None, "run only the cases of these ops", **LIST)
    full: bool = flag(False, "cross the grids further", action="store_true")

    def rerun_line(self, module: str, case_id: str) -> str:
        alone = dataclasses.replace(self.for_rerun(), case=[case_id], op=None)
        return shlex.join(["python", "-m", module, *alone.as_arguments()])
