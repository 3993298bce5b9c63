"""`cinn-like coverage --stablehlo`, on the suite's cases. tests/report has it on reports."""

import pytest

from cinn_like.cli import _coverage, main
from cinn_like.ir import stablehlo
from cinn_like.report import _conformance
from cinn_like.testing import OpTest, cases, tensor


@pytest.fixture
def small_suite(monkeypatch):
    class Small(OpTest):
        grid = cases(ops=["abs", "floor"], x=tensor(4))

    monkeypatch.setattr(_coverage, "suite_groups", lambda: [Small])


def test_each_reason_is_for_names_of_the_specification():
    for reasons, names in (
        (stablehlo.ABSENT_OPS, stablehlo.SPECIFIED_OPS),
        (stablehlo.ABSENT_TYPES, stablehlo.ELEMENT_TYPES),
    ):
        explained = [name for group in reasons.values() for name in group]
        assert sorted(explained) == sorted(set(explained) & set(names))


def test_what_the_whole_suite_lacks_for_no_reason_is_a_gap(small_suite, capsys):
    assert main(["coverage", "--stablehlo"]) == 1
    printed = capsys.readouterr().out
    assert (
        "\n      f32\nabs    x\nfloor  x\n\n2 of the specification's 108 ops, 1 of its 30 element types.\n" in printed
    )
    assert "\n  GAP, for no known reason: add, all_gather, " in printed
    assert "\n  programs have no tuples: get_tuple_element, tuple\n" in printed


def test_a_suite_that_lacks_only_what_has_a_reason_has_no_gap(small_suite, capsys, monkeypatch):
    monkeypatch.setattr(_conformance, "SPECIFIED_OPS", ("abs", "floor", "tuple"))
    monkeypatch.setattr(_conformance, "ELEMENT_TYPES", ("f32", "si2"))
    assert main(["coverage", "--stablehlo"]) == 0
    assert capsys.readouterr().out.endswith(": si2\n0 absent without a reason.\n")


def test_a_part_of_the_suite_has_no_gaps(small_suite, capsys):
    assert main(["coverage", "--stablehlo", "--op=floor"]) == 0
    assert "\n  in this run: abs, add, " in capsys.readouterr().out
