"""A seeded handful of the faults that `python -m benchmarks.power` plants."""

import dataclasses
import random

import pytest

from benchmarks.power import CATALOGUE, PARTS, Kind, Outcome, PlantingWorker
from cinn_like.drivers import Backend
from cinn_like.ops import FAMILIES

HANDFUL = [random.Random(0).choice([fault for fault in CATALOGUE if fault.kind == kind]) for kind in Kind]
SIMPLEST = next(fault for fault in CATALOGUE if fault.kind == Kind.ALWAYS)
#: Its primitive is the suite's own, is wrapped for its gradient, and must still see that an operand is a constant.
EMITTED = next(fault for fault in CATALOGUE if fault.primitive == "stablehlo.gather" and fault.kind == Kind.CONSTANT)


@pytest.fixture(scope="module")
def laboratory():
    with PlantingWorker(Backend("cpu")) as laboratory:
        yield laboratory


def test_the_catalogue_has_300_faults_over_every_family_and_kind():
    assert len({fault.name for fault in CATALOGUE}) == len(CATALOGUE) >= 300
    assert {fault.family for fault in CATALOGUE} == set(FAMILIES)
    assert {fault.kind for fault in CATALOGUE} == set(Kind)


def test_every_witness_is_a_legal_call_of_its_op():
    for fault in CATALOGUE:
        assert [node.op for node in fault.witness().program().nodes] == [fault.op]


def test_no_witness_has_an_address_in_the_name_that_seeds_its_data():
    assert not [fault.name for fault in PARTS["control"] + PARTS["addressing"] if "_at_0x" in fault.witness().name]


@pytest.mark.parametrize("fault", HANDFUL, ids=lambda fault: fault.kind.name)
def test_the_default_cases_catch(laboratory, fault):
    trial = laboratory.try_out(fault)
    assert trial.outcome == Outcome.CAUGHT, str(trial)


def test_a_fault_survives_where_there_is_no_case(laboratory, monkeypatch):
    monkeypatch.setitem(laboratory._cases, EMITTED.op, [])
    assert laboratory.try_out(EMITTED).outcome == Outcome.SURVIVED


def test_a_fault_that_its_witness_does_not_show_is_broken(laboratory):
    unrelated = dataclasses.replace(SIMPLEST, usual=dataclasses.replace(SIMPLEST.usual, shape=(0,)))
    assert laboratory.try_out(unrelated).outcome == Outcome.BROKEN
