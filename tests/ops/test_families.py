"""An op lives in four files of one name. These tests name whichever was forgotten."""

import importlib
import itertools
import json

import pytest

from cinn_like import FusionClass
from cinn_like.ops import FAMILIES, OPS, Role
from cinn_like.reference import reference
from cinn_like.testing._op_test import cases_of, groups_in


def files_lacking(folder, known):
    return [f"{folder}/{op.family}.py lacks {name}" for name, op in OPS.items() if name not in known]


def test_every_op_has_a_reference():
    assert files_lacking("cinn_like/reference", reference.functions) == []


def test_every_op_has_a_lowering(python):
    script = "import json; from cinn_like.frontend.functions import lowering; print(json.dumps([*lowering.functions]))"
    assert files_lacking("cinn_like/frontend/lowering", json.loads(python("-c", script).stdout)) == []


@pytest.mark.parametrize("group", ["Shape", "Dtype", "Attr"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_op_is_in_each_main_group(family, group):
    groups = {cls.__name__: cls for cls in groups_in(importlib.import_module(f"op_tests.test_{family}"))}
    tested = {case.op for case in cases_of(groups[f"Test{family.title()}{group}"])}
    missing = [name for name, op in OPS.items() if op.family == family and name not in tested]
    assert not missing, f"op_tests/test_{family}.py has no {group} case of {', '.join(missing)}"


def test_the_parent_process_never_imports_jax(python):
    script = """
import sys
import cinn_like as cl, op_tests.test_reduce
b = cl.NetBuilder()
print(cl.check(b.build(b.exp(b.create_input("float32", [3], "x")))).verdict, "jax" in sys.modules)
"""
    assert python("-c", script).stdout.split() == ["pass", "False"]


def test_the_fusion_family_has_every_pair_of_classes():
    programs = [case.program() for case in cases_of(importlib.import_module("op_tests.test_fusion").TestFusionShape)]
    pairs = [program.nodes for program in programs if len(program.nodes) == 2]
    chained = {(a.fusion_class, b.fusion_class) for a, b in pairs if a.outputs[0] in b.inputs}
    assert chained == set(itertools.product(FusionClass, FusionClass))


@pytest.mark.parametrize("name", OPS)
def test_an_ops_axes_and_indices_have_their_roles(name):
    op = OPS[name]
    assert {p for p in op.kinds if p in ("axis", "axes")} <= set(op.parameters_with(Role.AXIS))
    assert not op.writes_by_index or op.parameters_with(Role.INDEX | Role.START)
