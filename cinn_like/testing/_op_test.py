"""The base of every group of cases."""

import unittest
from collections.abc import Iterable
from types import ModuleType
from typing import Any, ClassVar

from absl.testing import parameterized

from cinn_like.checking import Result, Verdict
from cinn_like.report import Record, printable
from ._case import Case
from ._grid import Grid
from ._operands import Input
from ._session import Session, script_of

__unittest = True  # keeps this module's frames out of a failure's traceback

NOT_STARTED = Result(Verdict.BROKEN, "the test's set-up raised, so the case did not run")


class OpTest(parameterized.TestCase):
    """A group of cases. Each grid in the class body becomes one named test for each of its cases."""

    _grids: ClassVar[list[Grid]] = []
    _default_cases: ClassVar[list[Case]] = []
    _exposed: ClassVar[set[str]] = set()

    #: What became of the case, once it has run, and the text of its failure.
    _record: Record | None = None
    _failure: str | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        grids = {name: value for name, value in vars(cls).items() if isinstance(value, Grid)}
        for name in grids:
            delattr(cls, name)
        cls._grids, cls._exposed = list(grids.values()), set()
        cls._default_cases = _expanded(cls, full=False)
        expose(cls, cls._default_cases)

    def run(self, result: Any = None) -> Any:
        skips = len(getattr(result, "skipped", ()))
        outcome = super().run(result)
        if isinstance(result, unittest.TestResult):  # under pytest, the plugin does all this
            self._record_if_lost([reason for _, reason in result.skipped[skips:]])
            if Session.current().fatal_error is not None:
                result.stop()
        return outcome

    def _record_if_lost(self, reasons_to_skip: list[str]) -> None:
        session = Session.current()
        if self._record is None and self._case_id is not None and session.fatal_error is None:
            lost = Result(Verdict.SKIPPED, reasons_to_skip[-1]) if reasons_to_skip else NOT_STARTED
            self._record = session.record_without_running(self._case_id, script_of(type(self)), lost)
            session.keep(self._record)

    @property
    def _case_id(self) -> str | None:
        """None for a test that is written by hand, beside the grids."""
        return f"{type(self).__name__}.{self._testMethodName}" if self._testMethodName in self._exposed else None

    def _run(self, case: Case) -> None:
        session = Session.current()
        if (record := session.run(case, self)) is None:
            self.fail(str(session.fatal_error))
        self._record = record
        session.keep(record)
        if record.fails:
            self._failure = record.describe(session.runner.environment)
            self.fail(self._failure)
        if record.verdict == Verdict.SKIPPED:
            self.skipTest(record.message)
        # A runner's own report, such as JUnit's, must count as passed only what the backend got right.
        if not Verdict(record.verdict).is_right:
            self.skipTest(printable(f"{record.verdict}: {record.fault or record.message}"))


def _expanded(group: type[OpTest], full: bool) -> list[Case]:
    found: dict[str, Case] = {}
    for grid in group._grids:
        for case in grid.expand(group.__name__, full):
            if (twin := found.setdefault(case.name, case)) is not case and not _is_same_call(case, twin):
                raise ValueError(f"two different cases are named {case.id}")
    return list(found.values())


def _is_same_call(a: Case, b: Case) -> bool:
    if (a.body, a.grad, a.broken_rule, a.parameters.keys()) != (b.body, b.grad, b.broken_rule, b.parameters.keys()):
        return False
    return all(_comparable(value) == _comparable(b.parameters[name]) for name, value in a.parameters.items())


def _comparable(value: object) -> object:
    """A list equals a tuple of the same items, and a NaN equals a NaN."""
    if isinstance(value, tuple | list):
        return list(map(_comparable, value))
    return value if isinstance(value, Input) else repr(value)


def cases_of(group: type[OpTest], full: bool = False) -> list[Case]:
    return _expanded(group, full) if full else group._default_cases


def expose(group: type[OpTest], cases: Iterable[Case]) -> None:
    """Make these cases, and no others, the tests of `group`."""
    wanted = {case.name: case for case in cases}
    for name in group._exposed - wanted.keys():
        delattr(group, name)
    if new := [(name.removeprefix("test"), case) for name, case in wanted.items() if name not in group._exposed]:
        # absl makes its methods as a class is created, which is before the flags are known.
        class Source(parameterized.TestCase):
            @parameterized.named_parameters(new)  # type: ignore[untyped-decorator]
            def test(self: Any, case: Case) -> None:
                self._run(case)

        for suffix, _ in new:
            setattr(group, f"test{suffix}", getattr(Source, f"test{suffix}"))
    group._exposed = set(wanted)


def groups_in(module: ModuleType) -> list[type[OpTest]]:
    return [value for value in vars(module).values() if is_group(value)]


def is_group(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, OpTest) and bool(value._grids)
