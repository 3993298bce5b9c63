"""Each race is reported, and the same kernel with the barrier that it lacks is not. `run` fails on any report."""

import itertools

import numpy as np
import pytest

from cinn_like.ptx import Hazard, _launch, _races
from .kernels import Unset, run
from .watching import line_of, only, watched

TILE = ".shared .align 16 .b8 tile[1024];"

#: `%r1` is the address of the thread's own word, and `%r2` that of the thread whose number differs in the given bits.
POINTERS = {
    "shared": """mov.u32 %r0, %tid.x; mov.u32 %r3, tile; mad.lo.u32 %r1, %r0, 4, %r3;
        xor.b32 %r4, %r0, {bits}; mad.lo.u32 %r2, %r4, 4, %r3;""",
    "global": "mov.b64 %rd1, %my_x; xor.b32 %r4, %id, {bits}; mad.wide.u32 %rd2, %r4, 4, %x;",
}
NAMES = {"shared": "of shared variable tile", "global": "of x"}

#: What a thread does to its own word, and then to the other's.
CONFLICTS = {
    "read after write": ("st.{space}.u32 [{own}], %id;", "ld.{space}.u32 %r5, [{other}];"),
    "write after read": ("ld.{space}.u32 %r5, [{own}];", "st.{space}.u32 [{other}], %id;"),
    "write after write": ("st.{space}.u32 [{own}], %id;", "st.{space}.u32 [{other}], %id;"),
    "atomic after write": ("st.{space}.u32 [{own}], %id;", "red.{space}.add.u32 [{other}], 1;"),
    "swap after write": ("st.{space}.u32 [{own}], %id;", "atom.{space}.cas.b32 %r5, [{other}], 0, 1;"),
    "read after atomic": ("red.{space}.add.u32 [{own}], 1;", "ld.{space}.u32 %r5, [{other}];"),
    "byte after word": ("st.{space}.u32 [{own}], %id;", "ld.{space}.u8 %r5, [{other}+3];"),
    "word after byte": ("st.{space}.u8 [{own}+2], %id;", "ld.{space}.u32 %r5, [{other}];"),
}

WARP_BARRIER, BLOCK_BARRIER = "bar.warp.sync -1;", "bar.sync 0;"


def exchange(space, conflict, bits, barrier="", block=64, grid=2):
    own, other = ("%r1", "%r2") if space == "shared" else ("%rd1", "%rd2")
    first, second = (x.format(space=space, own=own, other=other) for x in CONFLICTS[conflict])
    setting = f"st.shared.b32 [%r1], 0; {BLOCK_BARRIER}" if space == "shared" else ""
    body = "\n".join([POINTERS[space].format(bits=bits), setting, f"{first} // first", barrier, f"{second} // second"])
    return watched(body, before=TILE, block=block, grid=grid, x=np.zeros(block * grid, np.uint32))


def assert_race_of_first_and_second(ran, buffer):
    assert ran.faults
    for report in ran.faults:
        assert report.hazard == Hazard.RACE
        assert all(x in str(report) for x in ("kernel test", line_of(ran, "first"), line_of(ran, "second"), buffer))


@pytest.mark.parametrize("conflict", CONFLICTS)
@pytest.mark.parametrize("space", POINTERS)
@pytest.mark.parametrize(
    ("bits", "barrier", "races"),
    [
        (0, "", False),
        (1, "", True),
        (1, WARP_BARRIER, False),
        (1, BLOCK_BARRIER, False),
        (32, "", True),
        (32, WARP_BARRIER, True),
        (32, BLOCK_BARRIER, False),
    ],
)
def test_two_threads_of_a_block_need_a_barrier_that_both_pass(space, conflict, bits, barrier, races):
    ran = exchange(space, conflict, bits, barrier)

    assert not ran.reads
    if races:
        assert_race_of_first_and_second(ran, NAMES[space])
    else:
        assert not ran.faults


@pytest.mark.parametrize("conflict", CONFLICTS)
@pytest.mark.parametrize("barrier", ["", WARP_BARRIER, BLOCK_BARRIER])
def test_no_barrier_orders_two_blocks(conflict, barrier):
    assert_race_of_first_and_second(exchange("global", conflict, 64, barrier), "of x")


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_blocks_race_though_they_are_run_in_different_batches(conflict):
    apart, grid = _launch._MOST_LANES, 2 * _launch._MOST_LANES // 256

    assert_race_of_first_and_second(exchange("global", conflict, apart, BLOCK_BARRIER, 256, grid), "of x")
    assert not exchange("global", conflict, 1, BLOCK_BARRIER, 256, grid).faults


@pytest.mark.parametrize("conflict", CONFLICTS)
@pytest.mark.parametrize("space", POINTERS)
def test_a_race_is_found_though_its_first_access_has_left_the_log(space, conflict, monkeypatch):
    monkeypatch.setattr(_races, "_MOST_LOGGED", 1)

    ran = exchange(space, conflict, 32)

    event = only(ran.faults, Hazard.RACE, ran, "second")
    assert f"{NAMES[space]}, and another thread has used it" in event
    assert not exchange(space, conflict, 32, BLOCK_BARRIER).faults
    assert not exchange(space, conflict, 0).faults


def test_a_report_names_both_threads_and_the_byte():
    body = """setp.eq.u32 %p0, %id, 3; setp.eq.u32 %p1, %id, 37;
        @%p0 st.global.u32 [%x+8], 1;
        @%p1 ld.global.u32 %r0, [%x+8];"""

    ran = watched(body, grid=2, x=np.zeros(4, np.uint32))

    assert only(ran.faults, Hazard.RACE, ran, "st.global") == (
        f"thread 3 of block 0 writes byte 8 of x, and thread 5 of block 1 reads it at {line_of(ran, 'ld.global')}"
        "ld.global.u32 %r0, [%x+8]`, with no barrier between them"
    )


def test_threads_may_store_one_value_and_neighbouring_bytes():
    body = "st.global.u32 [%x], 7; st.global.u8 [%x+1], 0; st.global.u8 [%my_y], %id;"

    ran = run(body, grid=3, x=Unset(np.zeros(1, np.uint32)), y=Unset(np.zeros(96, np.uint8)))

    assert ran.x == 7
    assert ran.y.tolist() == list(range(96))


def test_one_thread_that_stores_another_value_races():
    body = "setp.eq.u32 %p0, %id, 40; selp.u32 %r0, 0x10007, 7, %p0;\nst.global.u32 [%x], %r0;"

    ran = watched(body, grid=3, x=np.zeros(1, np.uint32))

    event = only(ran.faults, Hazard.RACE, ran, "st.global")
    assert event.startswith("thread 0 of block 0 writes byte 2 of x, and thread 8 of block 1 writes it")


def test_threads_that_store_one_value_race_if_they_have_read_the_old_one():
    body = "ld.global.u32 %r0, [%x]; add.u32 %r0, %r0, 1;\nst.global.u32 [%x], %r0;"

    ran = watched(body, x=np.zeros(1, np.uint32))

    assert "reads it" in only(ran.faults, Hazard.RACE, ran, "st.global")


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("red.global.add.u32 [%x], 1;", 96),
        ("st.relaxed.sys.global.u32 [%x], %id; ld.relaxed.sys.global.u32 %r0, [%x]; red.global.and.b32 [%x], 0;", 0),
        ("ld.global.u32 %r0, [%x]; setp.lt.u32 %p0, %r0, %id; @%p0 atom.global.max.u32 %r1, [%x], %id;", 95),
        (
            """ld.global.u32 %r0, [%x];
            again: add.u32 %r1, %r0, 1; atom.global.cas.b32 %r2, [%x], %r0, %r1;
            setp.ne.u32 %p0, %r2, %r0; mov.u32 %r0, %r2; @%p0 bra again;""",
            96,
        ),
    ],
)
def test_atomics_do_not_race_with_each_other_nor_with_the_load_that_begins_one(body, result):
    assert run(body, grid=3, x=np.zeros(1, np.uint32)).x == result


def test_a_barrier_of_one_warp_orders_no_other():
    body = f"""{POINTERS["global"].format(bits=1)} setp.lt.u32 %p0, %id, 32;
        st.global.u32 [%rd1], %id; // first
        @%p0 {WARP_BARRIER}
        ld.global.u32 %r5, [%rd2]; // second"""

    ran = watched(body, block=64, x=np.zeros(64, np.uint32))

    assert_race_of_first_and_second(ran, "thread 32 of block 0")


@pytest.mark.parametrize("closing", ["", BLOCK_BARRIER])
def test_a_loop_needs_a_barrier_before_it_writes_its_tile_again(closing):
    body = f"""{POINTERS["shared"].format(bits=32)} mov.u32 %r6, 0;
        again: st.shared.u32 [%r1], %r6; // first
        {BLOCK_BARRIER}
        ld.shared.u32 %r5, [%r2]; // second
        {closing} add.u32 %r6, %r6, 1; setp.lt.u32 %p0, %r6, 3; @%p0 bra again;"""

    ran = watched(body, before=TILE, block=64)

    if closing:
        assert not ran.faults
    else:
        assert_race_of_first_and_second(ran, NAMES["shared"])


@pytest.mark.parametrize(
    ("waiting", "fault", "read"),
    [
        ("cp.async.commit_group; cp.async.wait_group 0; bar.sync 0;", False, False),
        ("cp.async.wait_all; bar.sync 0;", False, False),
        ("cp.async.commit_group; bar.sync 0;", False, True),
        ("cp.async.wait_group 0; bar.sync 0;", False, True),
        ("cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;", False, True),
        ("bar.sync 0; cp.async.wait_all;", True, False),
    ],
)
def test_an_asynchronous_copy_needs_its_wait_and_then_a_barrier(waiting, fault, read):
    body = f"""{POINTERS["shared"].format(bits=32)}
        cp.async.ca.shared.global [%r1], [%my_x], 4; // first
        {waiting}
        ld.shared.u32 %r5, [%r2]; // second
        st.global.u32 [%my_y], %r5;"""
    x = np.arange(64, dtype=np.uint32)

    ran = watched(body, before=TILE, block=64, x=x, y=Unset(x))

    assert (bool(ran.faults), bool(ran.reads), (ran.y != x ^ 32).any()) == (fault, read, read)
    if fault:
        assert_race_of_first_and_second(ran, NAMES["shared"])
    if read:
        assert "tile that a `cp.async` writes, with no wait" in only(ran.reads, Hazard.RACE, ran, "second")


@pytest.mark.parametrize("wait", ["", "cp.async.wait_all;"])
def test_a_barrier_does_not_order_a_store_after_a_copy_that_is_in_flight(wait):
    body = f"""{POINTERS["shared"].format(bits=1)} cp.async.ca.shared.global [%r1], [%my_x], 4; {wait} bar.sync 0;
        st.shared.u32 [%r2], 1;"""

    ran = watched(body, before=TILE, x=np.zeros(32, np.uint32))

    if wait:
        assert not ran.faults
    else:
        event = only(ran.faults, Hazard.RACE, ran, "st.shared")
        assert event.endswith("writes byte 4 of shared variable tile, with no wait for the `cp.async` to it")


def _conflict(a, b):
    """By the definition, for two (party, kind, byte, value)."""
    kinds = {a[1], b[1]}
    if a[0] == b[0] or a[2] != b[2]:
        return False
    if kinds == {_races.Kind.WRITE}:
        return a[3] != b[3]
    return _races.Kind.WRITE in kinds or kinds == {_races.Kind.ATOMIC_WRITE, _races.Kind.READ}


@pytest.mark.parametrize("most_logged", [1, 100, 1 << 20])
def test_the_detector_agrees_with_a_look_at_every_pair_of_bytes(most_logged, monkeypatch):
    monkeypatch.setattr(_races, "_MOST_LOGGED", most_logged)
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        detector, uses, found = _races.Detector(128, _races.Scope.BLOCK, party_size=2), [], []
        for _ in range(4):
            kind, size = rng.choice([*_races.Kind, _races.Kind.WRITE]), 1 << int(rng.integers(5))
            threads, starts = np.sort(rng.choice(4, 2, replace=False)), rng.integers(128 // size, size=2) * size
            rows = (rng.random((2, size)) < 0.1).astype(np.uint8)
            values = rows if kind is _races.Kind.WRITE else None
            found.append(detector.add(_races.Access(None, kind, threads, starts, size, values)))
            uses += [(threads[i] // 2, kind, starts[i] + j, rows[i, j]) for i in range(2) for j in range(size)]
        found.append(detector.barrier())

        outcomes.append(any(itertools.starmap(_conflict, itertools.combinations(uses, 2))))
        assert any(found) == outcomes[-1]
    assert 40 < sum(outcomes) < 160
