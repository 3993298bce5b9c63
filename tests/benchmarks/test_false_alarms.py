"""The benchmark of false alarms can fail, and its programs vary."""

import sys

import jax
import numpy as np

from benchmarks.false_alarms import __main__ as benchmark
from benchmarks.false_alarms import programs
from cinn_like.checking import Expectation


def test_its_programs_vary_and_keep_their_dtype():
    drawn = [programs.program(0, number) for number in range(12)]
    for number, each in enumerate(drawn):
        results = jax.eval_shape(each.fn, *programs.arguments(0, number, each)[0])
        assert {x.dtype.name for x in jax.tree.leaves(results)} == {each.dtype}, each.description
    assert len({each.description for each in drawn}) == len(drawn)


def test_a_number_names_the_same_data_each_time():
    first, again, other = (programs.arguments(0, number, programs.program(0, 1))[0][1] for number in (8, 8, 9))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def run_one(monkeypatch, capfd):
    monkeypatch.setattr(sys, "argv", ["false_alarms", "--first=136", "--count=1"])
    return benchmark.main(), capfd.readouterr().out


def test_an_alarm_fails_it_and_says_how_to_rerun(monkeypatch, capfd):
    compared = Expectation.compared
    monkeypatch.setattr(Expectation, "compared", lambda self, outputs: compared(self, [x + x + 1 for x in outputs]))
    status, printed = run_one(monkeypatch, capfd)
    assert status == 1
    assert "136: wrong" in printed
    assert "python -m benchmarks.false_alarms --backend=cpu --seed=0 --first=136 --count=1" in printed


def test_a_check_that_notices_nothing_fails_it(monkeypatch, capfd):
    monkeypatch.setattr(Expectation, "failures_in", lambda self, outputs: ())
    status, printed = run_one(monkeypatch, capfd)
    assert status == 1
    assert "1 pass; 0 wrong with noise" in printed
