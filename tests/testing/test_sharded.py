"""The vocabularies of the Sharded and Donated groups."""

import importlib

import pytest

import cinn_like as cl
from cinn_like.ops import FAMILIES
from cinn_like.testing import cases, donated, sharded, tensor


def test_every_family_has_a_sharded_group():
    for family in FAMILIES:
        assert hasattr(importlib.import_module(f"op_tests.test_{family}"), f"Test{family.title()}Sharded")


def test_each_axis_is_split_on_two_devices_and_on_four():
    grid = sharded(cases(ops="matmul", x=tensor(4, 5), y=tensor(5, 6)))
    default, full = ({case.name: case.sharding for case in grid.expand("TestMine", full)} for full in (False, True))
    assert default.items() < full.items()
    for axis in (0, 1):
        meshes = [each.mesh for each in default.values() if each.partitions.get("x", ((), ()))[axis]]
        assert {"a": 2} in meshes and any(mesh != {"a": 2} for mesh in meshes)
    layouts = {name.partition("__on_")[2] for name in full}
    assert {"4__x_r_a__y_a_r__out_r_a", "2__x_r_a__y_r_a__out_a_r", "2x2__y_b_r", "2x2__x_a_b"} <= layouts


def test_a_donation_must_be_usable():
    made = list(donated(cases(ops="add", x=tensor(3), y=tensor(3))).expand("TestMine", False))
    assert [sorted(case.job(0).donated) for case in made] == [["x"], ["y"], ["x"]]
    assert [x.name for x in made[-1].program().outputs] == ["1", "x", "y", "1"]
    with pytest.raises(cl.Error, match="would test nothing"):
        list(donated(cases(ops="reduce_sum", x=tensor(3))).expand("TestMine", False))
