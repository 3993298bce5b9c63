"""Which cases `--case`, `--op` and `--full` ask for."""

from collections.abc import Iterable

from cinn_like.ir import Error, did_you_mean, require
from cinn_like.ops import find_op
from cinn_like.testing._case import Case
from cinn_like.testing._flags import Flags
from cinn_like.testing._op_test import OpTest, cases_of, expose
from cinn_like.testing._patterns import compile_pattern


class Selection:
    def __init__(self, flags: Flags) -> None:
        self._full = flags.full
        self._patterns = {item: compile_pattern(item) for item in flags.case or ()}
        self._ops = [find_op(name).name for name in flags.op or ()]
        self._groups: list[type[OpTest]] = []
        self.cases: list[Case] = []

    @property
    def is_narrowed(self) -> bool:
        return bool(self._patterns or self._ops)

    def apply(self, group: type[OpTest]) -> list[Case]:
        """Leave `group` with the selected cases as its tests, and return them."""
        selected = [case for case in cases_of(group, self._full) if self._wants(case)]
        expose(group, selected)
        self._groups.append(group)
        self.cases += selected
        return selected

    def _wants(self, case: Case) -> bool:
        if self._ops and case.op not in self._ops:
            return False
        return not self._patterns or any(pattern.match(case.id) for pattern in self._patterns.values())

    def require_all_matched(self) -> None:
        """Raise `Error` for an item that selected nothing from the groups seen."""
        for item, pattern in self._patterns.items():
            if not any(pattern.match(case.id) for case in self.cases):
                raise Error(f"--case={item} matches no case{self._advice(item)}")
        selected = {case.op for case in self.cases}
        for op in self._ops:
            require(op in selected, f"--op={op} matches no case{' of --case' if self._patterns else ' here'}")

    def _advice(self, item: str) -> str:
        pattern, available = self._patterns[item], list(self._all_cases(self._full))
        if any(pattern.match(case.id) for case in available):
            return " of the ops in --op"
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
        return (case for group in self._groups for case in cases_of(group, full))
