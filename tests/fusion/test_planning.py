import itertools

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.fusion import kernel_limit

X = np.zeros((4, 4), "float32")

#: One op of each class, all from 4 x 4 to a shape that stretches to it.
STEPS = {
    "ElementWise": lambda b, x, y: b.tanh(x),
    "Broadcast": lambda b, x, y: b.add(x, y),
    "Injective": lambda b, x, y: b.reverse(x, [0]),
    "Reduction": lambda b, x, y: b.reduce_sum(x, [1], keepdim=True),
    "OutFusible": lambda b, x, y: b.reduce_window(x, "max", [1, 1]),
    "NonFusible": lambda b, x, y: b.sort(x, 0, True),
}
LIGHT = ["ElementWise", "Broadcast", "Injective"]
FUSING = {
    *itertools.product(LIGHT, [*LIGHT, "Reduction"]),
    ("Reduction", "ElementWise"),
    ("OutFusible", "ElementWise"),
    ("OutFusible", "Broadcast"),
}


def planned(program):
    return " | ".join(" ".join(node.op for node in group) for group in cl.fusion_groups(program))


@pytest.mark.parametrize(("producer", "consumer"), list(itertools.product(STEPS, STEPS)))
def test_pairs_of_classes(program_of, producer, consumer):
    program = program_of(lambda b, x: STEPS[consumer](b, STEPS[producer](b, x, x), x), x=X)

    assert len(cl.fusion_groups(program)) == (1 if (producer, consumer) in FUSING else 2)


@pytest.mark.parametrize(
    ("body", "plan"),
    [
        (lambda b, x: x, ""),
        (lambda b, x: [b.exp(x), b.tanh(x)], "exp | tanh"),
        (lambda b, x: b.add(b.relu(e := b.exp(x)), b.reverse(e, [0])), "exp relu reverse add"),
        (lambda b, x: b.add(e := b.exp(x), b.sort(e, 0, True)), "exp | sort | add"),
        (lambda b, x: b.divide(e := b.exp(x), b.reduce_sum(e, [0])), "exp reduce_sum | divide"),
        (lambda b, x: b.add(b.sqrt(b.reduce_sum(x, [0])), x), "reduce_sum sqrt | add"),
        (lambda b, x: b.reverse(b.relu(b.add(b.matmul(x, x), x)), [0]), "matmul add relu | reverse"),
        (lambda b, x: b.sum([b.reduce_sum(x, [0]), b.reduce_max(x, [1])]), "reduce_max | reduce_sum sum"),
    ],
)
def test_plans(program_of, body, plan):
    assert planned(program_of(body, x=X)) == plan


def test_groups_of_random_graphs_hold_each_node_once_and_run_in_order():
    rng = np.random.default_rng(0)
    steps = [*STEPS.values(), *[STEPS["Broadcast"]] * 4]
    for _ in range(100):
        b = cl.NetBuilder()
        values = [b.create_input("float32", X.shape, "x")]
        for step in rng.choice(steps, 25):
            values.append(step(b, *rng.choice(values[-6:], 2)))
        program = b.build(*values[-4:])

        in_order = [node for group in cl.fusion_groups(program) for node in group]

        assert sorted(in_order, key=program.nodes.index) == list(program.nodes)
        ready = set(program.inputs)
        for node in in_order:
            assert ready.issuperset(node.inputs), program
            ready.update(node.outputs)


def test_a_plan_prints_as_its_program(program_of):
    program = program_of(lambda b, x: b.sort(b.relu(b.exp(x)), 0, True), x=X)

    assert str(cl.fusion_groups(program)).splitlines() == [
        "program test(%x: f32[4,4])",
        "  group 1",
        "    %1: f32[4,4] = exp(%x: f32[4,4])    ElementWise",
        "    %2: f32[4,4] = relu(%1: f32[4,4])    ElementWise",
        "  group 2",
        "    %3: f32[4,4] = sort(%2: f32[4,4], axis=0, is_ascend=True)    NonFusible",
        "  return %3",
    ]


def test_only_a_program_has_a_plan():
    with pytest.raises(cl.Error, match="expected a Program"):
        cl.fusion_groups(cl.NetBuilder())


@pytest.mark.parametrize(
    ("shape", "body", "limit"),
    [
        ((4, 4), lambda b, x: b.abs(b.reduce_sum(b.transpose(x, [1, 0]), [0])), 1),
        ((4, 4), lambda b, x: b.add(x, b.reduce_sum(x, [0])), 2),
        ((4, 4), lambda b, x: b.relu(b.matmul(x, x)), None),
        ((4, 4), lambda b, x: b.relu(b.sort(x, 0, True)), None),
        ((4, 4), lambda b, x: b.softmax(x), None),
        ((4, 4), lambda b, x: b.slice_assign(x, b.exp(x), [0], [0], [4]), None),
        ((2, 1024), lambda b, x: b.reduce_sum(x, [1]), 1),
        ((2, 1025), lambda b, x: b.reduce_sum(x, [1]), 2),
        ((2, 256), lambda b, x: b.reduce_sum(b.exp(x), [1]), 1),
        ((2, 257), lambda b, x: b.reduce_sum(b.exp(x), [1]), 2),
        ((4, 4), lambda b, x: b.relu(b.reduce_sum(x, [1])), 2),
        ((130, 257), lambda b, x: b.reduce_sum(b.transpose(x, [1, 0]), [1]), 2),
        ((4, 4), lambda b, x: b.argmax(b.exp(x), 0), 1),
        ((4, 4), lambda b, x: b.negative(b.argmax(x, 0)), 2),
        ((4, 4), lambda b, x: [e := b.exp(x), b.relu(e)], 1),
        ((4, 4), lambda b, x: [e := b.exp(x), b.reverse(e, [0])], 2),
        ((4, 4), lambda b, x: [x, e := b.exp(x), e], 3),
    ],
)
def test_kernel_limits(program_of, shape, body, limit):
    assert kernel_limit(program_of(body, x=np.zeros(shape, "float32"))) == limit
