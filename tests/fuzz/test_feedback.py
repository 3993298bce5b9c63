import dataclasses
import re

import pytest

from cinn_like.fuzz._feedback import Feedback
from cinn_like.fuzz._planner import plans
from cinn_like.generate.growing import Vocabulary
from cinn_like.generate.rewrites import Pattern

COMMON = frozenset(["fusion"])


@pytest.fixture(scope="module")
def plan_of():
    plan = next(plans(0, Vocabulary(("add",))))
    return lambda *names: dataclasses.replace(plan, patterns=tuple(Pattern(name, "", "") for name in names))


def test_what_reaches_a_rare_pass_is_favoured_and_the_untried_too(plan_of):
    feedback = Feedback(["fusion", "rare", "never"])
    for _ in range(100):
        feedback.add(plan_of("dull"), COMMON, is_repeat=False)
    feedback.add(plan_of("keen"), COMMON | {"rare"}, is_repeat=False)
    assert 0 < feedback.chance_of(plan_of("dull")) < 0.5
    assert [feedback.chance_of(plan_of(*names)) for names in (["keen"], ["new"], ["dull", "keen"])] == [1, 1, 1]
    assert feedback.describe().splitlines() == [
        "passes: 2 of 3 changed some of 101 programs",
        "reached, and how often: fusion 101, rare 1",
        "never reached: never",
    ]


def test_what_keeps_meeting_an_old_fault_is_held_back_but_not_dropped(plan_of):
    feedback = Feedback([])
    for _ in range(9):
        feedback.add(plan_of("stuck"), frozenset(), is_repeat=True)
        feedback.add(plan_of("fine"), frozenset(), is_repeat=False)
    assert 0 < feedback.chance_of(plan_of("stuck", "fine")) < 0.2 and feedback.chance_of(plan_of("fine")) == 1
    assert feedback.describe() == ""


@pytest.mark.parametrize(("flags", "tells"), [([], True), (["--backend=interpreter"], False)])
def test_a_run_reports_the_passes_if_the_backend_tells_them(cinn_like, tmp_path, flags, tells):
    fuzz = ["fuzz", "--op=add,negative,transpose", "--programs=16", "--jobs=1"]
    status, printed = cinn_like(*fuzz, f"--report={tmp_path}", *flags)
    assert status == 0, printed
    text = (tmp_path / "coverage.txt").read_text()
    assert bool(re.search(r"of 4 programs\nreached.*\bfusion \d.*never reached.*cholesky", text, re.DOTALL)) == tells
    assert ("passes:" in printed) == tells
