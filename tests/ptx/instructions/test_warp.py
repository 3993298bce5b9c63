"""Each kernel has two blocks of two warps, so that a value which crosses a warp's border shows."""

import functools
import operator
import random

import numpy as np
import pytest

from cinn_like import ptx
from ..kernels import run
from .exact import FORMATS
from .syntax import for_syntax
from .values import any_value, as_type, edges

THREADS = range(128)
ALL = 2**32 - 1

#: For each lane, its member mask. With 0, its guard is false.
GROUPINGS = {
    "whole": [ALL] * 32,
    "halves": [0xFFFF] * 16 + [0xFFFF0000] * 16,
    "guarded": [0x2C0000F8 * (0x2C0000F8 >> lane & 1) for lane in range(32)],
    "alone": [1 << lane for lane in range(32)],
}
KEPT = 0x5A5A

in_groups = pytest.mark.parametrize("masks", GROUPINGS.values(), ids=GROUPINGS)


def outcomes(statement, values, masks, sanitizer=None):
    """It has a value in %rd0, its low word in %r0 and whether that is set in %p0, and the member mask in %r1.

    Gives %r2 and %p2 of each thread that executes it.
    """
    body = f"""
        ld.global.v2.b64 {{%rd0, %rd1}}, [%my_x]; mov.b64 {{%r0, _}}, %rd0; cvt.u32.u64 %r1, %rd1;
        setp.ne.b32 %p0, %r0, 0; setp.ne.b32 %p1, %r1, 0; mov.b32 %r2, {KEPT}; mov.pred %p2, 0;
        @%p1 {statement};
        selp.b32 %r3, 1, 0, %p2; st.global.v2.b32 [%my_y], {{%r2, %r3}};
    """
    x = np.array([[values[i] % 2**64, masks[i % 32]] for i in THREADS], np.uint64)
    y = run(body, grid=2, block=64, sanitizer=sanitizer, x=x, y=np.zeros((128, 2), np.uint32)).y.tolist()
    assert all(y[i] == [KEPT, 0] for i in THREADS if not masks[i % 32])
    return {i: tuple(y[i]) for i in THREADS if masks[i % 32]}


def groups(masks):
    """For each thread that takes part, its members."""
    return {i: [i - i % 32 + x for x in range(32) if masks[i % 32] >> x & 1] for i in THREADS if masks[i % 32]}


def mask_of(threads):
    return sum(1 << i % 32 for i in threads)


@for_syntax("shfl.sync(.up|.down|.bfly|.idx).b32")
@pytest.mark.parametrize("size", [32, 8, 2])
def test_shuffles_are_those_of_cuda_within_segments(spellings, size):
    """`__shfl_up_sync` and the others make the third source of their `width` like this."""
    values = [1000 + 33 * i * i + i // 3 for i in THREADS]
    for spelling in spellings:
        mode, control = spelling.words[2], 32 - size << 8 | (0 if spelling.has("up") else 31)
        for distance in (0, 1, 5, 16, 35, "%r0"):
            expected = {}
            for i in THREADS:
                b, first = (values[i] if distance == "%r0" else distance) % 32, i - i % size
                source = {"up": i - b, "down": i + b, "bfly": i ^ b, "idx": first + b % size}[mode]
                # A butterfly may read from an earlier segment.
                is_valid = source < first + size and (source >= first or mode == "bfly")
                expected[i] = (values[source if is_valid else i], is_valid)
            statement = f"{spelling} %r2|%p2, %r0, {distance}, {control}, %r1"
            assert outcomes(statement, values, GROUPINGS["whole"]) == expected, statement


def test_a_shuffle_of_a_uniform_value_needs_no_predicate():
    found = outcomes("shfl.sync.down.b32 %r2, 7, 3, 31, -1", THREADS, GROUPINGS["whole"])
    assert set(found.values()) == {(7, 0)}


def test_a_shuffle_reads_no_lane_beyond_its_clamp():
    found = outcomes("shfl.sync.down.b32 %r2|%p2, %r0, 1, 9, -1", THREADS, GROUPINGS["whole"])
    assert found == {i: (i + (i % 32 < 9), i % 32 < 9) for i in THREADS}


@pytest.mark.parametrize(("grouping", "is_defined"), [("whole", True), ("halves", False), ("guarded", False)])
def test_a_lane_that_takes_no_part_gives_an_undefined_value(grouping, is_defined):
    sanitizer = ptx.Sanitizer()
    found = outcomes("shfl.sync.bfly.b32 %r2, %r0, 16, 31, %r1", THREADS, GROUPINGS[grouping], sanitizer)
    assert [x.hazard for x in sanitizer.undefined_reads] == [ptx.Hazard.UNINITIALIZED] * (not is_defined)
    assert found[3][0] == (19 if is_defined else ptx.FILLERS[0] * 0x01010101)


#: A warp of ayes, one of noes, one whose halves differ, and one with a lone aye.
VOTES = [1] * 32 + [0] * 32 + [1] * 16 + [0] * 16 + [lane == 27 for lane in range(32)]


@for_syntax("vote.sync(.all.pred|.any.pred|.uni.pred|.ballot.b32)")
@in_groups
def test_votes(spellings, masks):
    for spelling in spellings:
        for negation in ("", "!"):
            expected = {}
            for i, members in groups(masks).items():
                ayes = [x for x in members if VOTES[x] != bool(negation)]
                holds = {"all": ayes == members, "any": ayes != [], "uni": ayes in ([], members)}
                expected[i] = (mask_of(ayes), 0) if spelling.has("ballot") else (KEPT, holds[spelling.words[2]])
            goal = "%r2" if spelling.has("ballot") else "%p2"
            assert outcomes(f"{spelling} {goal}, {negation}%p0, %r1", VOTES, masks) == expected, spelling


@for_syntax("match(.any|.all).sync(.b32|.b64)")
@in_groups
def test_matching(spellings, masks):
    values = [VOTES[i] + (2**40 * (i % 3) if i < 32 else 0) for i in THREADS]
    for spelling in spellings:
        expected = {}
        for i, members in groups(masks).items():
            alike = [x for x in members if as_type(spelling.type, values[x] - values[i]) == 0]
            expected[i] = (
                (mask_of(alike), 0) if spelling.has("any") else (mask_of(alike), 1) if alike == members else (0, 0)
            )
        goal, source = "%r2" if spelling.has("any") else "%r2|%p2", "%r0" if spelling.has("b32") else "%rd0"
        assert outcomes(f"{spelling} {goal}, {source}, %r1", values, masks) == expected, spelling


@for_syntax("activemask.b32")
@in_groups
def test_the_active_mask(spellings, masks):
    active = functools.reduce(operator.or_, masks)
    assert set(outcomes(f"{spellings[0]} %r2", THREADS, masks).values()) == {(active, 0)}


@for_syntax("elect.sync")
@in_groups
def test_one_member_is_elected_and_all_know_it(spellings, masks):
    found = outcomes(f"{spellings[0]} %r2|%p2, %r1", THREADS, masks)
    for i, members in groups(masks).items():
        assert [x % 32 for x in members if found[x][1]] == [found[i][0]]


@for_syntax("redux.sync(.add|.min|.max)(.u32|.s32)", "redux.sync(.and|.or|.xor).b32")
@in_groups
def test_reductions_of_integers(spellings, masks):
    rng = random.Random(0)
    operations = {
        "add": operator.add,
        "min": min,
        "max": max,
        "and": operator.and_,
        "or": operator.or_,
        "xor": operator.xor,
    }
    for spelling in spellings:
        values = [any_value(rng, spelling.type) | 0x10 for _ in THREADS]
        for source, used in [("%r0", values), ("3", [3] * 128)]:
            total = functools.partial(functools.reduce, operations[spelling.words[2]])
            expected = {i: (total(used[x] for x in members) % 2**32, 0) for i, members in groups(masks).items()}
            assert outcomes(f"{spelling} %r2, {source}, %r1", values, masks) == expected, spelling


@for_syntax("redux.sync(.min|.max){.abs}{.NaN}.f32")
@in_groups
def test_reductions_of_floats(spellings, masks):
    rng, of = random.Random(0), FORMATS["f32"]
    choices = [edges("f32"), [0, of.sign], [of.infinity + 1], [of.one, of.sign | of.one + 1, 1]]
    values = [rng.choice(choices[i // 32]) for i in THREADS]
    keys = {x: (float(of.value(x)), x < of.sign) for x in edges("f32")}
    for spelling in spellings:
        expected = {}
        for i, members in groups(masks).items():
            numbers = [values[x] % of.sign if spelling.has("abs") else values[x] for x in members]
            numbers = [x for x in numbers if not of.is_nan(x)]
            is_nan = not numbers or (spelling.has("NaN") and len(numbers) < len(members))
            expected[i] = (of.nan if is_nan else (min if spelling.has("min") else max)(numbers, key=keys.get), 0)
        assert outcomes(f"{spelling} %r2, %r0, %r1", values, masks) == expected, spelling


def test_a_warp_that_is_not_full_has_only_its_threads():
    body = "redux.sync.add.u32 %r0, 1, -1; activemask.b32 %r1; st.global.v2.b32 [%my_y], {%r0, %r1};"
    assert run(body, block=37, y=np.zeros((37, 2), np.uint32)).y.tolist() == [[32, ALL]] * 32 + [[5, 31]] * 5


@for_syntax("bar.warp.sync")
def test_a_warp_passes_values_through_shared_memory_at_its_barrier(spellings):
    body = f"""
        mov.u32 %r0, cells; mad.lo.u32 %r1, %id, 4, %r0; xor.b32 %r2, %id, 1; mad.lo.u32 %r2, %r2, 4, %r0;
        st.shared.b32 [%r1], %id; {spellings[0]} -1; ld.shared.b32 %r3, [%r2]; st.global.b32 [%my_y], %r3;
    """
    found = run(body, before=".shared .align 4 .b32 cells[32];", y=np.zeros(32, np.int32)).y
    assert found.tolist() == [i ^ 1 for i in range(32)]
