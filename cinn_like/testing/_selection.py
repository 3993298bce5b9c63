"""Which cases the flags ask for."""

import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from cinn_like.ir import Error, did_you_mean, require
from cinn_like.ops import find_op
from cinn_like.running import compile_pattern
from ._case import Case
from ._flags import Flags
from ._op_test import OpTest, cases_of, expose
from ._smoke import smoke_cases


class Selection:
    def __init__(self, flags: Flags) -> None:
        require(not (flags.smoke and flags.full), "--smoke is a part of the default run, so it cannot go with --full")
        self._flags = flags
        self._done: Collection[str] = ()
        self._patterns = {item: compile_pattern(item) for item in flags.case or ()}
        self._ops = [find_op(name).name for name in flags.op or ()]
        self._matched: dict[type[OpTest], list[Case]] = {}
        self._selected: dict[type[OpTest], list[Case]] = {}

    @property
    def cases(self) -> list[Case]:
        return [case for cases in self._selected.values() for case in cases]

    @property
    def groups(self) -> list[type[OpTest]]:
        """Those with a case that `--case` and `--op` match."""
        return [group for group, cases in self._matched.items() if cases]

    @property
    def modules(self) -> list[str]:
        """The file names of those groups, which are the same under every runner and in every shard."""
        return sorted({Path(getattr(sys.modules.get(group.__module__), "__file__", "")).name for group in self.groups})

    @property
    def is_narrowed(self) -> bool:
        return bool(self._patterns or self._ops)

    def apply(self, group: type[OpTest]) -> None:
        """Leave `group` with the selected cases as its tests."""
        cases = cases_of(group, self._flags.full)
        self._matched[group] = list(filter(self._wants, smoke_cases(cases) if self._flags.smoke else cases))
        self._expose(group)

    def leave_out(self, done: Collection[str]) -> None:
        """Drop the cases that a resumed run has behind it, from the groups seen and those to come."""
        self._done = done
        for group in self._matched:
            self._expose(group)

    def _expose(self, group: type[OpTest]) -> None:
        due = [case for case in self._matched[group] if self._flags.in_shard(case.id) and case.id not in self._done]
        self._selected[group] = due
        expose(group, due)

    def _wants(self, case: Case) -> bool:
        if self._ops and case.op not in self._ops:
            return False
        return not self._patterns or any(pattern.match(case.id) for pattern in self._patterns.values())

    def require_all_matched(self) -> None:
        """Raise `Error` for an item that selected nothing from the groups seen."""
        matched = [case for cases in self._matched.values() for case in cases]
        for item, pattern in self._patterns.items():
            if not any(pattern.match(case.id) for case in matched):
                raise Error(f"--case={item} matches no case{self._advice(item)}")
        selected = {case.op for case in matched}
        among = "of --case" if self._patterns else "of --smoke here" if self._flags.smoke else "here"
        for op in self._ops:
            require(op in selected, f"--op={op} matches no case {among}")

    def _advice(self, item: str) -> str:
        pattern, available = self._patterns[item], list(self._all_cases(self._flags.full))
        if any(pattern.match(case.id) for case in available):
            return " of --smoke" if self._flags.smoke else " of the ops in --op"
        if any(pattern.match(case.id) for case in self._all_cases(full=True)):
            return " of the default run; add --full"
        if "__" in item:
            siblings = [case.id for case in available if case.id.startswith(item.partition("__")[0] + "__")]
            if siblings:
                return did_you_mean(item, siblings)
        stems = {case.id.partition("__")[0] for case in available}
        groups = set() if "." in item else {case.group for case in available}
        return did_you_mean(item.partition("__")[0], stems | groups)

    def _all_cases(self, full: bool) -> Iterable[Case]:
        return (case for group in self._matched for case in cases_of(group, full))
