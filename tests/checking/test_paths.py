"""How the results of several paths through a compiler become one."""

from pathlib import Path

import numpy as np
import pytest

from cinn_like.checking import Failure, Result, Symptom, Verdict, hidden_failure, judge
from cinn_like.checking._paths import on_each_path
from cinn_like.drivers import LACKS_TCGEN05, TILE_NOT_TAKEN, Choices, Controls, Environment, FurtherPath, Tile
from cinn_like.ir import Job
from cinn_like.report import Record
from cinn_like.running import CaseRunner, RunFlags, load_faults, reconcile
from cinn_like.triage._triage import investigate
from cinn_like.worker import Stage

LIBRARY = FurtherPath("library", "a library multiplies", dict(path="library"), ["dot_general"])
TILES = [Tile(name, f"the tile is {name}", dict(path=name), ["dot_general"]) for name in ("small", "large")]
CHOICES = Choices((LIBRARY, *TILES), has_fallback_tile=True)


def failing(verdict, symptom, stage, **fields):
    failure = Failure(symptom, stage, **fields)
    return Result(verdict, str(failure), failures=(failure,), stablehlo_types=dict(dot_general=["f32"]))


PASS = Result(Verdict.PASS, judged=1, noticed=0.1)
RACE = failing(Verdict.WRONG, Symptom.RACE, Stage.COMPARING, detail="a race")
STRAY = failing(Verdict.WRONG, Symptom.OUT_OF_BOUNDS, Stage.COMPARING, detail="a stray write")
REFUSED = failing(Verdict.ERROR, Symptom.ERROR, Stage.COMPILING, error="too much shared memory")
TRAPPED = failing(Verdict.ERROR, Symptom.ERROR, Stage.RUNNING, error="a thread traps")
CRASHED = failing(Verdict.CRASH, Symptom.ABORT, Stage.COMPILING, detail="SIGABRT")
HUNG = failing(Verdict.TIMEOUT, Symptom.HANG, Stage.COMPILING, detail="no answer")


@pytest.fixture
def judged(program_of):
    """Given the result of each path that does not pass. `judged.tried` then has the controls of each attempt."""
    x = np.ones(2, "float32")
    job = Job(program_of(lambda b, x: b.matmul(x, x), x=x), dict(x=x))
    environment = Environment("mine", "a device", {}, further_paths=(LIBRARY,))

    def checked(choices=CHOICES, goes_on=True, dump=None, **results):
        def attempt(job, controls):
            checked.tried.append(controls)
            return results.get(controls.options.get("path", "default"), PASS), choices

        checked.tried = []
        return on_each_path(job, environment, Controls(dump=dump), attempt, goes_on)

    return checked


def test_each_path_has_its_options_and_its_folder(judged):
    assert judged(dump=Path("d")) == PASS
    assert [str(each.dump) for each in judged.tried] == ["d", "d/library", "d/small", "d/large"]
    assert [each.options.get("path") for each in judged.tried] == [None, "library", "small", "large"]


def test_an_executable_that_leaves_no_choice_is_checked_once(judged):
    assert judged(Choices(), default=RACE).message == "a race" and len(judged.tried) == 1


def test_with_no_executable_the_backends_own_paths_are_tried(judged):
    result = judged(None, default=CRASHED, library=RACE)
    assert [each.verdict for each in (result, *result.on_other_paths)] == ["crash", "wrong"]


@pytest.mark.parametrize("failure", [RACE, TRAPPED, CRASHED, HUNG], ids=lambda result: result.verdict)
def test_a_tiles_failure_names_it(judged, failure):
    result = judged(large=failure)
    assert (result.verdict, result.xla_options) == (failure.verdict, dict(path="large"))
    assert result.message == f"{failure.message}\nThat is where the tile is large."


@pytest.mark.parametrize(
    "left_out",
    [REFUSED, *(Result(Verdict.UNCHECKED, why) for why in (LACKS_TCGEN05, TILE_NOT_TAKEN))],
    ids=["refused", "tcgen05", "replaced"],
)
def test_only_a_tile_may_be_left_out(judged, left_out):
    result = judged(small=left_out, large=left_out)
    assert result.verdict == "pass" and all(f"{name} was left out" in result.message for name in ("small", "large"))
    assert judged(library=left_out).verdict == left_out.verdict


def test_a_tile_that_could_not_be_simulated_is_no_pass(judged):
    assert judged(small=Result(Verdict.UNCHECKED, "the simulator lacks it")).verdict == "unchecked"


def test_a_pass_claims_no_more_than_its_least_sharp_path(judged):
    assert judged(small=Result(Verdict.PASS, judged=1, noticed=0.5)).noticed == 0.5


def test_a_pass_says_if_the_tiles_were_not_known(judged):
    assert judged(Choices((LIBRARY,), True, "no tile was listed")).message == "note: no tile was listed"


@pytest.mark.parametrize(
    ("others", "ending"),
    [
        ({}, "only the fallback tile has this fault. It is right on library, small, large."),
        (dict(small=REFUSED), "only the fallback tile has this fault. It is right on library, large."),
        (dict(small=RACE), "can time none. It also fails on small. It is right on library, large."),
        (dict(small=REFUSED, large=REFUSED), "can time none. It is right on library."),
    ],
)
def test_a_failure_says_if_only_the_fallback_tile_has_it(judged, others, ending):
    result = judged(default=RACE, **others)
    assert result.message.endswith(ending) and not result.xla_options


def test_shrinking_and_a_timeout_stop_at_the_first_failure(judged):
    assert judged(goes_on=False, default=RACE).message == "a race" and len(judged.tried) == 1
    assert judged(library=HUNG).verdict == "timeout" and len(judged.tried) == 2


ENTRY = """
[[fault]]
name = "{name}"
cases = ["*"]
backend = "mine"
version = ">0"
verdict = "wrong"
symptom = "{name}"
reason = "Planted."
"""


def faults(folder, *symptoms, more=""):
    (folder / "faults.toml").write_text("version = 4\n" + "".join(ENTRY.format(name=x) for x in symptoms) + more)
    return load_faults(folder / "faults.toml").faults


def test_a_case_is_known_only_if_each_paths_failure_is(judged, tmp_path):
    result = judged(default=RACE, small=RACE, large=STRAY)
    found = reconcile(result, faults(tmp_path, "race"), "mine")
    assert (found.verdict, found.symptom, found.xla_options) == ("wrong", "out-of-bounds", dict(path="large"))
    found = reconcile(result, faults(tmp_path, "race", "out-of-bounds"), "mine")
    assert (found.verdict, found.fault) == ("known", "race")


def test_a_record_has_the_failures_of_all_paths_with_its_verdict(judged):
    result = judged(default=RACE, library=CRASHED, small=RACE, large=STRAY)
    assert [x.symptom for x in Record.of("case", "", "", result, 0, None).failures] == ["race", "out-of-bounds"]


def test_the_same_failure_on_another_path_is_not_a_hidden_one(judged):
    assert hidden_failure(judged(default=RACE, small=RACE), {}) is None
    assert hidden_failure(judged(default=RACE, small=RACE, large=STRAY), {}).xla_options == dict(path="large")


def test_the_fuzzer_looks_past_a_known_fault(program_of, tmp_path):
    faults(tmp_path, "wrong-values", more='[[fault.finding]]\nnodes = [{ op = "max" }]\ngot = [4.9, 5.1]\n')
    flags = RunFlags(backend="tests.drivers.mock_compilers:TwoFaults", known_faults=str(tmp_path / "faults.toml"))
    feeds = dict(x=np.array(2, "float32"), y=np.array(3, "float32"))
    job, runner = Job(program_of(lambda b, x, y: b.max(x, y), **feeds), feeds), CaseRunner(flags)
    new, known = investigate(job, judge(job, runner.worker, 60), runner, deadline=0)
    assert (known.fault, known.result.xla_options) == ("wrong-values", {})
    assert (new.fault, new.flaky, new.result.xla_options) == (None, False, dict(fast="true"))
    assert "'fast': True" in new.script
