"""Bounds, alignment and unset bytes, in each state space."""

import numpy as np
import pytest

from cinn_like import ptx
from cinn_like.ptx import FILLERS, Buffer, Hazard
from .kernels import HEADER, Unset, kernel, run
from .watching import only, watched

X = np.arange(256, dtype=np.uint32)

#: Each has 1,024 bytes, between two others.
VARIABLES = "".join(
    f".{space} .align 16 .b8 {name}_{space}[1024];\n" for space in ("shared", "local") for name in ("a", "b", "c")
)

#: For each way to address memory: an instruction's space, how `%rd0` comes to point to a buffer, and that one's name.
WAYS = {
    "global": (".global", "mov.b64 %rd0, %x;", "x"),
    "generic global": ("", "mov.b64 %rd0, %x;", "x"),
    "shared": (".shared", "mov.u64 %rd0, b_shared;", "shared variable b_shared"),
    "generic shared": ("", "mov.u64 %rd0, b_shared; cvta.shared.u64 %rd0, %rd0;", "shared variable b_shared"),
    "local": (".local", "mov.u64 %rd0, b_local;", "local variable b_local"),
    "generic local": ("", "mov.u64 %rd0, b_local; cvta.local.u64 %rd0, %rd0;", "local variable b_local"),
}


def access(way, instruction, filler=FILLERS[0]):
    """Thread 2 of block 1 alone executes it. `%r0` goes to y."""
    space, pointing, _ = WAYS[way]
    body = f"""{pointing} setp.ne.u32 %p0, %id, 34; @%p0 ret; mov.u32 %r0, 5;
        {instruction.format(space)} // here
        st.global.u32 [%y], %r0;"""
    return watched(body, filler, before=VARIABLES, grid=2, w=X, x=X, y=X)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("offset", [0, 1020])
def test_the_first_and_the_last_word_are_in_bounds(way, offset):
    ran = access(way, f"st{{0}}.u32 [%rd0+{offset}], 9; ld{{0}}.u32 %r0, [%rd0+{offset}];")

    assert (ran.faults, ran.reads, ran.y[0]) == ([], [], 9)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("offset", [-4, -256, 1024, 1024 + 256])
def test_a_write_out_of_bounds_is_a_fault_and_harms_no_neighbour(way, offset):
    ran = access(way, f"st{{}}.u32 [%rd0+{offset}], 999;")

    event = only(ran.faults, Hazard.OUT_OF_BOUNDS, ran, "here")
    assert event == f"thread 2 of block 1 writes 4 bytes at offset {offset} of {WAYS[way][2]}, which has 1024"
    assert 999 not in [*ran.w, *ran.x, *ran.y]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("offset", [-4, 1024])
def test_a_read_just_out_of_bounds_gets_filler(way, offset):
    for filler in FILLERS:
        ran = access(way, f"ld{{}}.u32 %r0, [%rd0+{offset}];", filler)

        event = only(ran.reads, Hazard.OUT_OF_BOUNDS, ran, "here")
        assert f"reads 4 bytes at offset {offset} of {WAYS[way][2]}" in event
        assert (ran.faults, ran.y[0]) == ([], filler * 0x01010101)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("offset", [-1 << 22, 1 << 22])
def test_a_read_far_out_of_bounds_is_a_fault_even_if_it_is_not_used(way, offset):
    ran = access(way, f"ld{{}}.u32 %r1, [%rd0+{offset}];")

    assert "reads 4 bytes at offset" in only(ran.faults, Hazard.OUT_OF_BOUNDS, ran, "here")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("instruction", "words"),
    [
        ("st{}.u32 [%rd0+2], 1;", "4 misaligned bytes at offset 2"),
        ("ld{}.u16 %r1, [%rd0+1];", "2 misaligned bytes at offset 1"),
        ("ld{}.v4.u32 {{%r1, %r2, %r3, %r4}}, [%rd0+8];", "16 misaligned bytes at offset 8"),
    ],
)
def test_a_misaligned_access_is_a_fault(way, instruction, words):
    ran = access(way, instruction)

    assert f"{words} of {WAYS[way][2]}" in only(ran.faults, Hazard.OUT_OF_BOUNDS, ran, "here")


@pytest.mark.parametrize("address", [0, 0x7B7B7B7B7B7B7B78, 2**63, 2**64 - 4])
@pytest.mark.parametrize(
    "instruction", ["ld.global.u32 %r1, [%rd0];", "st.u32 [%rd0], 1;", "red.global.add.u32 [%rd0], 1;"]
)
def test_a_wild_pointer_is_a_fault(address, instruction):
    ran = watched(f"mov.u64 %rd0, {address};\n{instruction} // here", x=X)

    assert f"the address {address:#x}, which is near no buffer" in only(ran.faults, Hazard.OUT_OF_BOUNDS, ran, "here")
    assert (ran.x == X).all()


def test_only_the_threads_that_stray_are_held_back():
    ran = watched("st.global.u32 [%my_x], %id;", x=Unset(X[:30]))

    assert "thread 30 of block 0 writes" in only(ran.faults, Hazard.OUT_OF_BOUNDS, ran, "st.global")
    assert (ran.x == X[:30]).all()


def test_a_widened_load_gets_filler_only_for_the_bytes_that_are_missing():
    ran = watched("ld.global.u32 %r0, [%x];\nst.global.u32 [%y], %r0;", x=np.array([1, 2, 3], np.uint8), y=X)

    assert "of x, which has 3" in only(ran.reads, Hazard.OUT_OF_BOUNDS, ran, "ld.global")
    assert ran.y[0] == 0x7B030201


def test_the_threads_of_one_instruction_may_use_different_buffers():
    body = """setp.lt.u32 %p0, %id, 7; selp.b64 %rd0, %my_w, %my_x, %p0;
        ld.global.u32 %r0, [%rd0]; st.global.u32 [%my_y], %r0;"""

    assert run(body, w=X[:7] + 100, x=X, y=Unset(X[:32])).y.tolist() == [*range(100, 107), *range(7, 32)]


def test_threads_that_point_into_different_spaces_are_refused():
    body = f"{WAYS['generic shared'][1]} setp.eq.u32 %p0, %id, 0; selp.b64 %rd0, %rd0, %x, %p0; ld.u32 %r0, [%rd0];"

    with pytest.raises(ptx.Unknown, match="different state spaces"):
        run(body, before=VARIABLES, x=X)


@pytest.mark.parametrize(("size", "strays"), [(128, False), (124, True), (0, True)])
def test_a_launch_gives_the_size_of_dynamic_shared_memory(size, strays):
    body = "mov.u32 %r0, scratch; mad.lo.u32 %r0, %id, 4, %r0; st.shared.u32 [%r0], 1;"

    ran = watched(body, before=".extern .shared .align 16 .b8 scratch[];", settings=dict(dynamic_shared_bytes=size))

    assert [f"scratch, which has {size}" in x.event for x in ran.faults] == ([True] if strays else [])


@pytest.mark.parametrize("way", [way for way in WAYS if "global" not in way])
def test_each_block_and_thread_has_variables_of_its_own_which_begin_unset(way):
    space, pointing, name = WAYS[way]
    body = f"""{pointing} setp.eq.u32 %p0, %id, 0; @%p0 st{space}.u32 [%rd0], 9; bar.sync 0;
        ld{space}.u32 %r0, [%rd0]; // here
        st.global.u32 [%my_y], %r0;"""

    ran = watched(body, before=VARIABLES, grid=2, y=Unset(X[:64]))

    assert only(ran.reads, Hazard.UNINITIALIZED, ran, "here") == f"reads bytes of {name} that nothing has written"
    owners = 32 if "shared" in way else 1
    assert ran.y.tolist() == [9] * owners + [0x7B7B7B7B] * (64 - owners)


@pytest.mark.parametrize("filler", FILLERS)
def test_the_unset_bytes_of_a_word_get_filler(filler):
    body = "st.global.u16 [%my_x], 1;\nld.global.u32 %r0, [%my_x];\nst.global.u32 [%my_y], %r0;"

    ran = watched(body, filler, x=Unset(X), y=Unset(X[:32]))

    assert "of x that nothing has written" in only(ran.reads, Hazard.UNINITIALIZED, ran, "ld.global")
    assert (ran.y == filler * 0x01010000 + 1).all()


def test_an_atomic_reads_what_it_updates():
    ran = watched("red.global.add.u32 [%x], 1;", x=Unset(X))

    assert "of x" in only(ran.reads, Hazard.UNINITIALIZED, ran, "red.global")


def test_tables_keep_their_content_and_their_bounds_however_large():
    tables = ".const .align 4 .b32 big[2000] = {1, 2};\n.global .align 4 .b32 small[2] = {3, 4};"
    body = """ld.const.u32 %r0, [big+4]; ld.global.u32 %r1, [small+4]; st.global.v2.u32 [%y], {%r0, %r1};
        ld.global.u32 %r2, [small+8]; // here"""

    ran = watched(body, before=tables, y=X[:2])

    assert ran.y.tolist() == [2, 4]
    assert "of global variable small, which has 8" in only(ran.reads, Hazard.OUT_OF_BOUNDS, ran, "here")


def faults_of(body, x, y):
    """For buffers that lie anywhere in one allocation."""
    memory, sanitizer = ptx.Memory(1024), ptx.Sanitizer()
    memory.write(0, X.view(np.uint8))
    module = ptx.parse(HEADER + kernel(body, x=X, y=X))
    ptx.run_kernel(module, ptx.Launch("test", [x, y], block=(32, 1, 1)), memory, sanitizer)
    return [str(each) for each in sanitizer.faults]


COPY = "ld.global.u32 %r0, [%my_x]; st.global.u32 [%my_y], %r0;"


def test_a_slice_has_its_own_bounds_within_its_allocation():
    (fault,) = faults_of(COPY, Buffer("x", 124, 128, is_written=False), Buffer("y", 0, 124))

    assert "writes 4 bytes at offset 124 of y" in fault


def test_a_slice_must_be_aligned_in_its_allocation():
    (fault,) = faults_of(COPY, Buffer("x", 2, 256, is_written=False), Buffer("y", 512, 128))

    assert "misaligned bytes at offset 0 of x" in fault


def test_a_kernel_may_work_in_place_but_not_on_buffers_that_are_shifted():
    x = Buffer("x", 0, 128, is_written=False)

    assert not faults_of(COPY, x, Buffer("y", 0, 128))
    (fault,) = faults_of(COPY, x, Buffer("y", 4, 128))
    assert "byte 4 of x or byte 0 of y" in fault


def test_a_write_to_a_buffer_that_is_only_for_reading_is_a_fault():
    (fault,) = faults_of(COPY, Buffer("x", 0, 128), Buffer("y", 128, 128, is_written=False))

    assert "of y, which has 128 and is only for reading" in fault
