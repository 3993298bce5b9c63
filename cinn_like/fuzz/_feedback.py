"""Which of the compiler's passes change the programs, and which programs are worth the time because of that."""

import tempfile
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from cinn_like.checking import Result, trial
from cinn_like.drivers import NO_PASS, Ability, Controls, dump_options, dumps_in
from cinn_like.ir import Job
from cinn_like.ops import NetBuilder
from cinn_like.running import CaseRunner
from ._planner import ProgramPlan

#: The passes are recorded for one program in so many.
SAMPLED = 4

#: A pass is rare if it changes a smaller share of the programs.
_RARE = 0.03
#: The chance that a plan is run although its kind has never reached a rare pass.
_LEAST_INTEREST = 0.4


def with_passes(
    check: Callable[[Controls], Result], controls: Controls, only_changes: bool = True
) -> tuple[Result, frozenset[str]]:
    """The result of `check`, and the passes that changed the program on the way."""
    with tempfile.TemporaryDirectory() as folder:
        result = check(replace(controls, options={**controls.options, **dump_options(Path(folder), only_changes)}))
        return result, frozenset(dump.after for dump in dumps_in(Path(folder))).difference(NO_PASS)


def passes_of(runner: CaseRunner) -> frozenset[str]:
    """The passes that the compiler runs on every program. Empty if it does not say, or other flags use its dumps."""
    if not runner.environment.can(Ability.PASSES) or runner.flags.dump or runner.flags.cache:
        return frozenset()
    if any(option.startswith("xla_dump") for option in runner.flags.xla_option or ()):
        return frozenset()
    builder = NetBuilder()
    job = Job(builder.build(builder.negative(builder.create_input("int32", [2], "x"))), {"x": np.ones(2, np.int32)})
    timeout = runner.flags.case_timeout
    return with_passes(lambda controls: trial(job, runner.worker, timeout, controls), Controls(), False)[1]


class Feedback:
    """Statistics that the top process keeps. A plan's sources are its patterns, or else its theme."""

    def __init__(self, passes: Collection[str]) -> None:
        self._passes = frozenset(passes)
        self._reached: Counter[str] = Counter()
        self._samples = 0
        self._samples_by_source: dict[str, list[frozenset[str]]] = defaultdict(list)
        self._repeats: Counter[str] = Counter()
        self._programs: Counter[str] = Counter()

    def wants_passes_of(self, plan: ProgramPlan) -> bool:
        return bool(self._passes) and plan.number % SAMPLED == 0

    def add(self, plan: ProgramPlan, passes: frozenset[str], is_repeat: bool) -> None:
        """`is_repeat` says that the program failed, and for no new cause."""
        self._programs.update(plan.sources)
        self._repeats.update(plan.sources if is_repeat else ())
        if passes:
            self._samples += 1
            self._reached.update(passes)
            for source in plan.sources:
                self._samples_by_source[source] = [*self._samples_by_source[source][-15:], passes]

    def chance_of(self, plan: ProgramPlan) -> float:
        """The chance that a plan is run: higher if its kind reaches rare passes, lower if it repeats old faults."""
        return max(map(self._interest, plan.sources)) * min(map(self._novelty, plan.sources))

    def _interest(self, source: str) -> float:
        samples = self._samples_by_source[source]
        rare = sum(any(self._reached[name] < _RARE * self._samples for name in passes) for passes in samples)
        return _LEAST_INTEREST + (1 - _LEAST_INTEREST) * rare / len(samples) if samples else 1

    def _novelty(self, source: str) -> float:
        """Never 0, since the same pattern may hold a second fault."""
        return max(1 - 3 * max(self._repeats[source] - 1, 0) / max(self._programs[source], 1), 0.1)

    def describe(self) -> str:
        if not self._samples:
            return ""
        known = self._passes | self._reached.keys()
        reached = ", ".join(f"{name} {count}" for name, count in self._reached.most_common())
        never = ", ".join(sorted(known - self._reached.keys())) or "none"
        lists = [f"reached, and how often: {reached}", f"never reached: {never}"]
        wrapped = (textwrap.fill(text, 120, subsequent_indent="  ", break_on_hyphens=False) for text in lists)
        return "\n".join(
            [f"passes: {len(self._reached)} of {len(known)} changed some of {self._samples} programs", *wrapped]
        )
