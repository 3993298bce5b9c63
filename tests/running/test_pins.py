import dataclasses
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import Failure, Pin, Symptom, data_digest, expectation_of, judge_outputs, with_pins_for
from cinn_like.checking._buffers import compared_buffers
from cinn_like.checking._places import first_outside, places_in, places_text
from cinn_like.drivers import Reading
from cinn_like.ir import Job
from cinn_like.profiles import Accuracy
from cinn_like.running import load_faults, pins_text, reconcile
from cinn_like.running._known_faults import Limits
from cinn_like.running._pins_file import pins_in
from cinn_like.worker import Stage

SAMPLE = Path(__file__).parents[1] / "data/known_faults_v3.toml"
X = np.arange(64, dtype="float32") / 16 + 1
EVEN = dict(zip(range(0, 64, 2), 10 + X, strict=False))


def job_of(op="negative", x=X, outputs=1):
    b = cl.NetBuilder("test")
    given = b.create_input(x.dtype, x.shape, "x")
    return Job(b.build(*(getattr(b, op)(given) for _ in range(outputs))), {"x": x})


def spoiled(right, changes):
    changed = right.copy()
    changed[list(changes)] = list(changes.values())
    return changed


def under_the_sample(case, result, job, file=SAMPLE, backend="cpu"):
    case = f"Mine.test_negative__{case}"
    return reconcile(result, [fault for fault in load_faults(file).faults if fault.lists(case)], backend, case, job)


def under_pins_of(runs, job, outputs):
    """The result of `outputs`, under an entry that admits any wrong result and was pinned from `runs`."""
    failures = [
        each for run in runs for each in reconcile(judge_outputs(*run, Accuracy()), [], "cpu", "c", run[0]).failures
    ]
    entry = load_faults(SAMPLE).faults[0]
    limits = Limits()
    fault = dataclasses.replace(entry, limits=limits, pins_on=lambda backend: {"c": with_pins_for(failures)})
    return reconcile(judge_outputs(job, outputs, Accuracy()), [fault], "cpu", "c", job)


@pytest.mark.parametrize(
    ("case", "changes", "objection"),
    [
        ("few", {2: 7, 3: 7, 4: 7, 9: 7}, None),
        ("few", {3: 7}, None),
        ("few", {3: 7.001}, None),
        ("few", {3: 7, 5: 7}, "the element at position 5 is wrong, and is not pinned"),
        ("few", {2: 7, 3: 6}, "holds 6, and the pin has 7"),
        ("few", {2: 7, 3: np.nan}, "fails in another way"),
        ("many", EVEN, None),
        ("many", {place: value * 1.0001 for place, value in EVEN.items()}, None),
        ("many", {0: EVEN[0], 2: EVEN[2]}, None),
        ("many", EVEN | {1: 11}, "position 1 is wrong"),
        ("many", EVEN | {8: 5}, "other values than the pinned ones"),
        ("many", dict.fromkeys(EVEN, 5), "other values than the pinned ones"),
        ("many", {0: 5, 2: 5}, "every wrong element holds 5"),
        ("each", {1: 7, 2: 8, 5: -np.inf}, None),
        ("each", {2: 8.001}, None),
        ("each", {1: 8, 2: 7}, "position 1 holds 8, and the pin has 7"),
        ("each", {1: 7, 2: 7}, "position 2 holds 7, and the pin has 8"),
        ("near", {0: 5}, "position 0 is wrong"),
        ("elsewhere", {0: 6.5}, None),
        ("elsewhere", {0: 5}, "holds 5"),
        ("elsewhere", {1: 7}, "position 1 is wrong"),
    ],
)
def test_a_pin_of_the_version_3_sample_excuses_only_its_own_elements_and_values(case, changes, objection):
    result = under_the_sample(case, judge_outputs(job_of(), [spoiled(-X, changes)], Accuracy()), job_of())
    assert result.verdict == ("wrong" if objection else "known"), result.message
    assert (objection or "") in result.message


def test_an_imprecise_element_may_move_but_not_grow():
    job, right = job_of("exp"), np.exp(X.astype(float)).astype("float32")

    def off(place, ulps):
        return [spoiled(right, {place: right[place] + ulps * np.spacing(right[place])})]

    found = [under_pins_of([(job, off(3, 40))], job, off(9, ulps)).verdict for ulps in (30, 50, 100)]
    assert found == ["known", "known", "wrong"]


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", "float16", "float64", "complex64"])
@pytest.mark.parametrize("size", [12, 20_000])
def test_one_more_wrong_element_or_value_is_noticed_in_any_result(dtype, size):
    rng = np.random.default_rng(0)
    x = rng.integers(1, 50, size).astype(dtype)
    places = np.flatnonzero(rng.random(size) < 0.6)[1:]
    job, faulty = job_of(x=x), spoiled(-x, dict(zip(places, 50 + x[places], strict=True)))
    right = np.setdiff1d(range(size), places)[0]
    outputs = [faulty, spoiled(faulty, {right: 60}), spoiled(faulty, dict.fromkeys(places, 60))]
    assert [under_pins_of([(job, [faulty])], job, [each]).verdict for each in outputs] == ["known", "wrong", "wrong"]


def test_a_pin_of_one_output_excuses_no_other():
    job, faulty = job_of(outputs=2), spoiled(-X, {3: 7})
    found = [under_pins_of([(job, [faulty, -X])], job, [faulty, second]).verdict for second in (-X, faulty)]
    assert found == ["known", "wrong"]


def test_a_pinned_result_hides_neither_a_wrong_replica_nor_an_overwritten_buffer():
    job, faulty = job_of(), spoiled(-X, {3: 7})
    readings = [Reading([faulty]), Reading([faulty], {(0, 1): X}), Reading([faulty], damage="x was overwritten")]
    results = [compared_buffers(reading, expectation_of(job), Accuracy()) for reading in readings]
    assert [under_the_sample("few", each, job).verdict for each in results] == ["known", "wrong", "wrong"]


def test_on_other_data_a_case_is_held_to_what_its_pins_agree_on():
    *runs, (job, _) = [(job_of(x=X + shift), [spoiled(-X - shift, {3: 7, 4: 7})]) for shift in range(4)]

    def verdicts(runs):
        changes = [{3: 7, 4: 7}, {5: 7}, {3: 8}, dict.fromkeys(range(64), 7)]
        return [under_pins_of(runs, job, [spoiled(-X - 3, each)]).verdict for each in changes]

    assert verdicts(runs) == ["known", "wrong", "wrong", "wrong"]
    assert verdicts(runs[:1]) == ["known", "known", "known", "wrong"]


def test_a_pass_is_fixed_unless_a_pin_says_that_nothing_is_wrong_on_that_data():
    pins = {"c": [Pin((data_digest(job_of()),))]}
    fault = dataclasses.replace(load_faults(SAMPLE).faults[0], pins_on=lambda backend: pins)
    runs = [(job_of(), -X), (job_of(x=2 * X), -2 * X), (job_of(), spoiled(-X, {3: 7}))]
    found = [reconcile(judge_outputs(job, [y], Accuracy()), [fault], "cpu", "c", job).verdict for job, y in runs]
    assert found == ["pass", "fixed", "wrong"]


def test_data_keeps_its_digest_when_its_last_bits_change():
    assert data_digest(job_of(x=np.nextafter(X, 0))) == data_digest(job_of()) != data_digest(job_of(x=X[::-1]))


def crash(stage):
    return cl.Result(cl.Verdict.CRASH, failures=(Failure(Symptom.SEGFAULT, stage),))


def test_a_fault_of_stray_memory_is_known_however_chance_falls_but_only_in_its_own_program():
    endings = [judge_outputs(job_of(), [outputs], Accuracy()) for outputs in (-X, X, X * np.nan)] + [
        crash(Stage.RUNNING)
    ]
    assert {under_the_sample("stray", each, job_of()).verdict for each in endings} == {"known"}
    other = [under_the_sample("stray", each, job_of("abs")).verdict for each in endings]
    assert other == ["pass", "wrong", "wrong", "crash"]
    assert under_the_sample("stray", crash(Stage.COMPILING), job_of()).verdict == "crash"


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 1])
def test_a_set_of_elements_survives_its_text(share):
    places = np.flatnonzero(np.random.default_rng(0).random(500) < share)
    text = places_text(places)
    assert places_in(text) == places.tolist()
    assert [place for place in range(510) if first_outside(str(place), text) is None] == places.tolist()


def test_a_pin_survives_its_table():
    pins = [pin for fault in load_faults(SAMPLE).faults for own in fault.pins_on("cpu").values() for pin in own]
    assert len(pins) == 6 and pins_in(tomllib.loads(pins_text("t", {"a.b": pins}))["t"]) == {"a.b": pins}


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        (SAMPLE.name, "2-4 9", "4-2", "own-pins.*negative__few.*goes backwards"),
        (SAMPLE.name, "2-4 9", "2, 3", "no list of elements"),
        (SAMPLE.name, "7 8 -inf", "7 8", "one value for each element"),
        (SAMPLE.name, "mask:", "mask:!", "is damaged"),
        (SAMPLE.name, 'got = "7"', 'got = "seven"', "negative__few.*seven"),
        (SAMPLE.name, "checksums = [", "checksums = [1, ", "three numbers"),
        (SAMPLE.name, "ulps = 6", "ulp = 6", "did you mean ulps"),
        (SAMPLE.name, "stray_memory = true", 'stray_memory = "yes"', "true or false"),
        (SAMPLE.name, '"pins_v3"', '"gone"', "gone, which is missing"),
        ("pins_v3/cpu.toml", "data", "#", "cannot read the pins in .*cpu.toml"),
        ("pins_v3/cpu.toml", "data", "got = '7' }, { data", "cpu.toml.*negative__elsewhere.*needs `data`"),
    ],
)
def test_a_malformed_pin_is_named(tmp_path, file, old, new, cause):
    shutil.copy(SAMPLE, tmp_path)
    shutil.copytree(SAMPLE.with_name("pins_v3"), tmp_path / "pins_v3")
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new, 1))
    with pytest.raises(cl.Error, match=cause):
        under_the_sample("elsewhere", judge_outputs(job_of(), [X], Accuracy()), job_of(), tmp_path / SAMPLE.name)
