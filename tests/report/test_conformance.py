"""`cinn-like coverage --stablehlo=REPORT`."""

from pathlib import Path

import pytest

from cinn_like.ir.stablehlo import ELEMENT_TYPES, SPECIFIED_OPS

DATA = Path(__file__).parents[1] / "data"


def test_a_cell_has_the_mark_of_its_worst_case(cinn_like, record, report_of):
    folder = report_of(
        [
            record("add", stablehlo_types={"add": ["f32"], "fma": ["f32"], "tuple": []}),
            record("sum", "crash", stablehlo_types={"add": ["f32"], "reduce": ["f32", "si8"]}),
            record("max", "known", stablehlo_types={"maximum": ["si8"]}),
            record("exp", "skipped"),
        ]
    )
    status, printed = cinn_like("coverage", f"--stablehlo={folder}")
    table, conclusion = printed.split("\n\n")[1:]
    assert status == 0
    assert [line.split() for line in table.splitlines()] == [
        ["si8", "f32"],
        ["add", ".", "F"],
        ["fma", ".", "x"],
        ["maximum", "K", "."],
        ["reduce", "F", "F"],
    ]
    assert conclusion.startswith("4 of the specification's 108 ops, 2 of its 30 element types; also fma, which")
    assert "no tuples: get_tuple_element\n" in conclusion and "in this run: abs, all_gather," in conclusion
    assert "\nadd    x\nfma    x\n\n" in cinn_like("coverage", f"--stablehlo={folder}", "--op=add")[1]


@pytest.mark.parametrize("width", [80, 120])
def test_every_op_and_type_fits_the_terminal(cinn_like, record, report_of, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    folder = report_of([record("add", "wrong", stablehlo_types={op: [*ELEMENT_TYPES] for op in SPECIFIED_OPS})])
    printed = cinn_like("coverage", f"--stablehlo={folder}")[1]
    assert max(map(len, printed.splitlines())) <= width
    assert printed.partition("\n")[2].split().count("F") == len(SPECIFIED_OPS) * len(ELEMENT_TYPES)


def test_the_sample_of_version_2_has_the_fields_and_that_of_version_1_is_told_it_has_not(cinn_like):
    assert "\nreduce    F\n" in cinn_like("coverage", f"--stablehlo={DATA / 'report_v2'}")[1]
    status, printed = cinn_like("coverage", f"--stablehlo={DATA / 'report_v1'}")
    assert status == 2 and "earlier release" in printed


def test_a_malformed_table_is_refused_with_its_line(cinn_like, record, report_of):
    results = report_of([record("add", stablehlo_types={"add": ["f32"]})]) / "results.jsonl"
    results.write_text(results.read_text().replace('["f32"]', '"f32"'))
    status, printed = cinn_like("coverage", f"--stablehlo={results.parent}")
    assert status == 2 and "line 1: each item of `stablehlo_types` must" in printed
