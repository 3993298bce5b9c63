"""The witnesses of the rewrites that `python -m benchmarks.rewrites` plants."""

import dataclasses

import pytest

from benchmarks.rewrites import CATALOGUE, complaint_about
from cinn_like.drivers import Backend, worker_for

REWRITES = list(CATALOGUE.values())


@pytest.fixture(scope="module")
def worker():
    return worker_for(Backend("cpu"))


def test_there_are_45_to_50_rewrites():
    assert 45 <= len(REWRITES) <= 50


def test_each_rewrite_is_wrong_on_its_witness_and_right_where_its_precondition_holds(worker):
    assert not {each.name: complaint for each in REWRITES if (complaint := complaint_about(each, worker))}


def test_a_witness_that_does_not_show_its_rewrite_is_broken(worker):
    harmless = dataclasses.replace(REWRITES[0], wrong=REWRITES[0].right)
    assert complaint_about(harmless, worker) == "expected wrong, got: unnoticed"
