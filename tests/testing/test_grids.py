import re
import sys
from math import nan

import numpy as np
import pytest
from absl.testing import parameterized

from cinn_like import testing as t
from cinn_like.testing._flags import Flags
from cinn_like.testing._op_test import cases_of, is_group
from cinn_like.testing._session import Session
from cinn_like.testing.suite import suite_groups


def group(*grids):
    return type(t.OpTest)("TestDemo", (t.OpTest,), {f"grid{i}": grid for i, grid in enumerate(grids)})


def names(grid, full=False):
    return [case.name for case in cases_of(group(grid), full)]


def feeds(seed=0, **grid):
    return cases_of(group(t.cases(**grid)))[0].job(seed).feeds


def test_a_group_is_an_absl_class_with_a_method_for_each_case():
    demo = group(t.cases(ops="reduce_sum", keepdim=True, axis=[[-1], []], x=t.f32(4, 0, 3)))
    assert issubclass(demo, parameterized.TestCase)
    assert [name for name in dir(demo) if name.startswith("test")] == [
        "test_reduce_sum__f32_4x0x3__axis_empty__keepdim_true",
        "test_reduce_sum__f32_4x0x3__axis_m1__keepdim_true",
    ]


def test_full_crosses_dtypes_and_takes_every_alternative():
    grid = t.cases(ops="exp", x=t.one_of([t.tensor(1), t.tensor(2), t.tensor(3)]))
    assert (len(names(grid)), len(names(grid, full=True))) == (1, 12)
    assert set(names(grid)) < set(names(grid, full=True))


def test_a_grid_can_grow_without_renaming_a_case():
    def grid(*axes):
        return t.cases(ops="argmax", x=t.one_of(t.f32(size, 2) for size in range(1, 30)), axis=list(axes))

    assert set(names(grid(0, 1))) < set(names(grid(-1, 0, 1)))


def test_two_programs_cannot_share_a_name():
    def test(self, b, op, x):
        return op(op(x))

    with pytest.raises(ValueError, match="two different cases"):
        group(t.cases(ops="exp", x=t.f32(1)), t.cases(ops="exp", x=t.f32(1))(test))


@pytest.mark.parametrize("values", [["a-b", "a+b"], [lambda: 1, lambda: 2], [[[1, 2]], [1, 2]]])
def test_two_values_cannot_share_a_label(values):
    with pytest.raises(ValueError, match="two different cases"):
        group(t.cases(ops="exp", x=t.f32(1), mine=values))


def test_the_same_call_written_twice_is_one_case():
    twice = [t.cases(ops="exp", x=t.f32(1).of(t.repeating(1)), mine=[kind([nan])]) for kind in (list, tuple)]
    assert len(cases_of(group(*twice))) == 1


def test_data_follows_the_name_and_the_seed():
    first, again, reseeded = (feeds(seed, ops="exp", x=t.f32(9))["x"] for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, reseeded)


def test_sweeps_hold_every_pattern_pair_and_exponent():
    assert len(set(feeds(ops="exp", x=t.bf16(65543).of(t.SWEEP))["x"].view("uint16"))) == 2**16
    pairs = feeds(ops="add", x=t.i8(65543).of(t.SWEEP), y=t.i8(65543).of(t.CROSS_SWEEP))
    assert len(set(zip(pairs["x"], pairs["y"], strict=True))) == 2**16
    assert set(np.frexp(feeds(ops="exp", x=t.f64(65543).of(t.SWEEP))["x"])[1]) >= set(range(-1021, 1025))


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        (t.cases(ops="cast", x=t.f32(9).of(t.repeating(nan, nan, 1)), dtype="int8"), "judges too little"),
        (t.refusals("dtype", ops="exp", x=t.f32(1)), "should have been refused"),
        (t.refusals("shape must", ops="exp", x=t.i8(1)), "was refused, but not with"),
    ],
)
def test_a_case_that_cannot_do_its_job_is_broken(grid, cause):
    record = Session(Flags()).run(cases_of(group(grid))[0])
    assert record.verdict == "broken" and cause in record.message


def test_the_suite_keeps_its_sizes_and_its_names_need_no_quoting():
    default, full = ([case.id for cls in suite_groups() for case in cases_of(cls, full)] for full in (False, True))
    assert 18_000 < len(default) < 22_000
    assert len(set(full)) == len(full) >= 30_000
    assert set(default) < set(full)
    assert [name for name in full if not re.fullmatch(r"Test\w+\.test_\w+", name, re.ASCII)] == []


def test_the_suite_has_nothing_that_only_a_test_runner_would_heed():
    """Without an argument for pytest, `python -m op_tests` runs the cases itself."""
    for group in suite_groups():
        own = {name for base in group.__mro__[: group.__mro__.index(t.OpTest)] for name in vars(base)}
        heeded = re.compile(r"test|Test|setUp|tearDown|setup_|teardown_|pytest|__unittest|run$")
        assert not list(filter(heeded.match, own - group._exposed)), group
        module = sys.modules[group.__module__]
        assert not [name for name, value in vars(module).items() if heeded.match(name) and not is_group(value)], module
