from collections import Counter

import pytest

from cinn_like import Error
from cinn_like import testing as t
from cinn_like.ops import OPS
from cinn_like.testing._flags import Flags
from cinn_like.testing._op_test import cases_of
from cinn_like.testing._selection import Selection
from cinn_like.testing._smoke import smoke_cases
from cinn_like.testing.suite import suite_groups


@pytest.fixture(scope="module")
def smoke():
    return [case for group in suite_groups() for case in smoke_cases(cases_of(group))]


def demo(ops="exp log", sizes=range(1, 200)):
    grid = t.cases(ops=ops, x=[t.f32(size) for size in sizes])
    return type(t.OpTest)("TestDemoShape", (t.OpTest,), {"grid": grid})


def selected(group, **flags):
    selection = Selection(Flags(smoke=True, **flags))
    selection.apply(group)
    selection.require_all_matched()
    return {case.id for case in selection.cases}


def test_it_meets_every_op_and_every_kind_of_case(smoke):
    assert 1200 < len(smoke) < 1800
    assert {case.op for case in smoke if not case.is_of_a_pattern} == set(OPS)
    assert {case.dtype for case in smoke} > {*t.ALL, *t.COMPLEX}
    for kind in ("Fusion", "Rewrites", "Sharded", "Donated", "Grad", "Values", "Constant", "Attr", "Broadcast"):
        assert any(kind in case.group for case in smoke), kind


def test_nearly_all_of_it_is_for_one_device_without_donation(smoke):
    others = [case for case in smoke if case.sharding or case.donated or "Collective" in case.group]
    assert len(others) < 0.04 * len(smoke)
    assert not any(case.broken_rule for case in smoke)


def test_shards_divide_it_evenly(smoke):
    sizes = Counter(i for case in smoke for i in range(4) if Flags(shard=f"{i}/4").in_shard(case.id))
    assert sizes.total() == len(smoke) and min(sizes.values()) > len(smoke) / 5


def test_new_cases_displace_at_most_the_pick_of_their_own_op():
    before = selected(demo())
    assert before < selected(demo("exp log sin"))
    assert len(before - selected(demo(sizes=range(1, 2000)))) <= 2


def test_other_flags_narrow_it_and_draw_no_new_sample():
    whole = selected(demo())
    assert selected(demo(), op=["exp"]) == {name for name in whole if "_exp_" in name}
    assert selected(demo(), case=["*.test_log__*"]) == {name for name in whole if "_log_" in name}
    outside = next(case.id for case in cases_of(demo()) if case.id not in whole)
    with pytest.raises(Error, match="matches no case of --smoke"):
        selected(demo(), case=[outside])
    with pytest.raises(Error, match="cannot go with --full"):
        selected(demo(), full=True)


def test_a_rerun_line_needs_no_smoke():
    assert Flags(smoke=True).rerun_line(["-m", "m"], "A.b") == "python -m m --case=A.b"
