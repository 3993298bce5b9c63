"""Each op's fusion class is a claim about its reference: change one input element, and see which outputs move."""

import dataclasses
import enum
import itertools
import zlib
from collections import defaultdict

import numpy as np
import pytest

from cinn_like import FusionClass
from cinn_like.checking import generate_feeds
from cinn_like.ir import variables_of
from cinn_like.ir.dtypes import FLOATS
from cinn_like.ops import OPS, draw_program
from cinn_like.reference import expect


class Pattern(enum.IntEnum):
    NOTHING = 0
    ONE_TO_ONE = 1
    ONE_TO_MANY = 2
    MOVED = 3
    MANY_TO_ONE = 4


#: The other classes allow any pattern.
ALLOWED = {
    FusionClass.ElementWise: Pattern.ONE_TO_ONE,
    FusionClass.Broadcast: Pattern.ONE_TO_MANY,
    FusionClass.Injective: Pattern.MOVED,
    FusionClass.Reduction: Pattern.MANY_TO_ONE,
}
FEWEST_CALLS, MOST_CALLS = 5, 60


def pattern_of(links, input_size, output_size):
    """The least pattern that explains the pairs of flat positions (changed input, moved output)."""
    if not links:
        return Pattern.NOTHING
    sources, targets = np.array(sorted(links)).T
    if len(set(targets)) < len(targets):
        return Pattern.MANY_TO_ONE
    if not is_stretch(sources, targets, input_size, output_size):
        return Pattern.MOVED
    return Pattern.ONE_TO_ONE if input_size == output_size else Pattern.ONE_TO_MANY


def is_stretch(sources, targets, input_size, output_size):
    """Whether some broadcast, between reshapes, gives these links. The output's axes are peeled off from the last."""
    if output_size % input_size:
        return False
    if output_size == input_size:
        return bool((sources == targets).all())
    for size in (size for size in range(2, output_size + 1) if output_size % size == 0):
        rest = targets // size, output_size // size
        if is_stretch(sources, rest[0], input_size, rest[1]):
            return True
        is_kept = input_size % size == 0 and (sources % size == targets % size).all()
        if is_kept and is_stretch(sources // size, rest[0], input_size // size, rest[1]):
            return True
    return False


def moved(before, after):
    differs = (before.value != after.value) & ((before.value == before.value) | (after.value == after.value))
    return np.flatnonzero(differs & ~before.left_out & ~after.left_out)


def patterns(program, rng):
    """For each operand of a one-op program, the heaviest pattern between one of its tensors and one result."""
    (node,) = program.nodes
    feeds, others = generate_feeds(program, rng), generate_feeds(program, rng)
    before = expect(program, feeds)
    found = defaultdict(lambda: Pattern.NOTHING)
    for operand, x in ((name, x) for name, value in node.operands.items() for x in variables_of(value)):
        links = defaultdict(set)
        # A predicate or a maximum overlooks most changes, but not one to a special value.
        specials = rng.choice([0, np.nan, np.inf, -np.inf] if x.dtype in FLOATS else [0], x.size).astype(x.dtype)
        for position, values in itertools.product(range(x.size), [others[x.name].ravel(), specials]):
            changed = feeds[x.name].copy()
            changed.flat[position] = values[position]
            for result, old, new in zip(node.outputs, before, expect(program, feeds | {x.name: changed}), strict=True):
                links[result].update((position, target) for target in moved(old, new))
        found[operand] = max([found[operand], *(pattern_of(links[y], x.size, y.size) for y in links)])
    return found


def small_calls(op):
    """Programs, each with a generator for its data. Every input element costs two runs of the reference."""
    rng = np.random.default_rng(zlib.crc32(op.name.encode()))
    while True:
        program = draw_program(op, rng)
        if 3 <= sum(x.size for x in program.inputs) <= 32 and all(0 < y.size <= 200 for y in program.outputs):
            yield program, rng


def is_excused(op, node, operand):
    return op.caveat is not None and op.caveat.operand == operand and op.caveat.applies(node)


def complaint_about(op):
    """Calls are drawn until each class that they have had has shown its whole pattern, so no op passes unseen."""
    heaviest = defaultdict(lambda: Pattern.NOTHING)
    for count, (program, rng) in enumerate(itertools.islice(small_calls(op), MOST_CALLS), 1):
        (node,) = program.nodes
        for operand, pattern in patterns(program, rng).items():
            if not is_excused(op, node, operand):
                if pattern > ALLOWED[node.fusion_class]:
                    return f"{operand} is {pattern.name}, which {node.fusion_class} does not allow: {node}"
                heaviest[node.fusion_class] = max(heaviest[node.fusion_class], pattern)
        if count >= FEWEST_CALLS and all(pattern == ALLOWED[label] for label, pattern in heaviest.items()):
            return None
    return "; ".join(f"{label}, but at most {pattern.name}" for label, pattern in heaviest.items())


def is_bound(op):
    return any(kind.is_operand for kind in op.kinds.values()) and (
        callable(op.fusion_class) or op.fusion_class in ALLOWED
    )


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if is_bound(op) and name != "bitcast_convert"])
def test_an_op_has_the_pattern_of_its_class(name):
    assert complaint_about(OPS[name]) is None


def test_a_bitcast_stays_below_its_class_unless_it_widens():
    assert complaint_about(OPS["bitcast_convert"]) == "Injective, but at most ONE_TO_MANY"


@pytest.mark.parametrize(
    ("name", "label", "pattern"),
    [
        ("reduce_sum", "ElementWise", "MANY_TO_ONE"),
        ("reduce_max", "Injective", "MANY_TO_ONE"),
        ("softmax", "ElementWise", "MANY_TO_ONE"),
        ("add", "ElementWise", "ONE_TO_MANY"),
        ("transpose", "ElementWise", "MOVED"),
        ("reverse", "Broadcast", "MOVED"),
    ],
)
def test_a_class_that_is_too_light_fails(name, label, pattern):
    mislabelled = dataclasses.replace(OPS[name], fusion_class=FusionClass(label))

    assert f"is {pattern}, which {label} does not allow" in complaint_about(mislabelled)


def test_a_class_that_is_too_heavy_fails():
    mislabelled = dataclasses.replace(OPS["negative"], fusion_class=FusionClass.Reduction)

    assert complaint_about(mislabelled) == "Reduction, but at most ONE_TO_ONE"


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.caveat])
def test_each_caveat_is_needed(name):
    op = OPS[name]
    calls = ((p, rng) for p, rng in itertools.islice(small_calls(op), MOST_CALLS) if op.caveat.applies(p.nodes[0]))

    assert any(patterns(program, rng)[op.caveat.operand] > ALLOWED[op.fusion_class] for program, rng in calls)
