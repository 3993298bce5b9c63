import itertools

import numpy as np
import pytest

from cinn_like import ptx
from ..kernels import Unset, run
from ..watching import only, watched
from .fragments import (
    FLOAT8_PAIRS,
    INTEGER_PAIRS,
    fragments,
    moves,
    place_in_a,
    place_in_d,
    size_of,
    whole_numbers,
    whole_product,
)

HALVES = [("f16", "f16", "f16"), ("f32", "f16", "f16"), ("f32", "bf16", "bf16")]
TYPES = [
    *HALVES,
    ("f32", "tf32", "tf32"),
    *((total, *pair) for total in ("f16", "f32") for pair in FLOAT8_PAIRS),
    *(("s32", *pair) for pair in INTEGER_PAIRS),
]

#: By the bytes of a swizzle, of which 16 is none: its number in a descriptor.
MODES = {16: 0, 128: 1, 64: 2, 32: 3}

#: Each factor has so many bytes of shared memory.
ROOM = 20480
SHARED = f".shared .align 1024 .b8 factors[{2 * ROOM}];"

WAIT = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"


def laid_out(matrix, swizzle, is_transposed, step=0):
    """The bytes and the descriptor of a matrix whose rows run along k, in one of the manual's canonical layouts.

    With T elements in 16 bytes, and w times that in a swizzle, those are, as shapes and strides:

        K-major, no swizzle   ((8, m), (T, 2k))     ((T, SBO), (1, LBO))
        K-major               ((8, m), (T, 2k))     ((wT, SBO), (1, T))
        MN-major, no swizzle  ((T, 1, m), (8, k))   ((1, T, SBO), (T, LBO))
        MN-major              ((T, w, m), (8, k))   ((1, T, LBO), (wT, SBO))

    A K-major row of a wide swizzle has room for several steps along k, and the matrix is that of `step`.
    """
    size = matrix.itemsize
    t, w = 16 // size, swizzle // 16
    near, far = 8 * swizzle, 32 * swizzle  # the gaps would show a stride that is assumed, and not read
    lbo, sbo = (far, near) if is_transposed and swizzle > 16 else (near, far)
    if not is_transposed and swizzle > 16:
        lbo, sbo = 16, 2 * near

    def offset(index, shape, strides):
        return np.dot(np.unravel_index(index, shape, order="F"), strides)

    if is_transposed:
        across, down = (sbo, lbo) if swizzle == 16 else (lbo, sbo)
        by_row, by_k = ((t, w, 64), (size, 16, across)), ((8, 2), (swizzle, down))
    else:
        by_row, by_k = ((8, 64), (swizzle, sbo)), ((t, 2), (size, lbo if swizzle == 16 else 16))
    rows = [offset(i, *by_row) for i in range(matrix.shape[0])]
    plain = 32 * step + np.add.outer(rows, [offset(j, *by_k) for j in range(matrix.shape[1])])
    # Counting in pieces of 16 bytes and lines of 128, a piece's number is XORed with that of its line, modulo w.
    line, piece, byte = plain // 128, plain % 128 // 16, plain % 16
    addresses = 128 * line + 16 * (piece ^ line % w) + byte
    image = np.full(ROOM, 0x55, np.uint8)
    image.view(matrix.dtype)[addresses // size] = matrix
    return image, MODES[swizzle] << 62 | sbo >> 4 << 32 | lbo >> 4 << 16 | 32 * step >> 4


class Product:
    """A kernel of one warpgroup. It puts a and b in shared memory and c in registers, and then runs some lines."""

    def __init__(self, types=HALVES[1], n=16, swizzle=128, flips=(0, 0), in_registers=False, step=0, signs=(1, 1)):
        rng, k = np.random.default_rng(n), 32 // size_of(types[1])
        self.a, self.b = whole_numbers(rng, types[1], 64, k), whole_numbers(rng, types[2], k, n)
        self.c = whole_numbers(rng, types[0], 64, n)
        (left, of_a), (right, of_b) = (
            laid_out(x, swizzle, t, step) for x, t in zip((self.a, self.b.T), flips, strict=True)
        )
        image = np.concatenate([left, right]).reshape(128, -1)
        self.arrays = dict(image=image, a=fragments(self.a.reshape(4, 16, k), place_in_a), c=self.held(self.c))
        load_a, a = moves("ld", "a", self.arrays["a"], 8)
        load_c, self.accumulator = moves("ld", "c", self.arrays["c"], 16)
        copies = (
            f"ld.global.v4.b32 {{%r0,%r1,%r2,%r3}}, [%my_image+{i}]; st.shared.v4.b32 [%r5+{i}], {{%r0,%r1,%r2,%r3}};"
            for i in range(0, image.shape[1], 16)
        )
        self.before = f"""mov.u32 %r4, factors; mad.lo.u32 %r5, %id, {image.shape[1]}, %r4; {" ".join(copies)}
            fence.proxy.async.shared::cta; bar.sync 0;
            shr.u32 %r6, %r4, 4; cvt.u64.u32 %rd0, %r6;
            add.u64 %rd1, %rd0, {of_a:#x}; add.u64 %rd2, %rd0, {of_b + ROOM // 16:#x};
            {load_a} {load_c} setp.eq.u32 %p0, %id, %id; setp.ne.u32 %p1, %id, %id; wgmma.fence.sync.aligned;"""
        flags = [] if types[0] == "s32" else list(signs)
        if types in HALVES:
            flags += flips[1:] if in_registers else flips
        self.spelling = f"wgmma.mma_async.sync.aligned.m64n{n}k{k}.{'.'.join(types)}"
        self.factors, self.flags = f"{a if in_registers else '%rd1'}, %rd2", "".join(f", {x}" for x in flags)

    @staticmethod
    def held(matrix):
        return fragments(matrix.reshape(4, 16, -1), place_in_d)

    def mma(self, adds="%p0", accumulator=None):
        return f"\n{self.spelling} {accumulator or self.accumulator}, {self.factors}, {adds}{self.flags};\n"

    def run(self, lines, runner=run):
        body = "\n".join([self.before, lines, moves("st", "d", self.arrays["c"], 16)[0]])
        return runner(body, block=128, before=SHARED, d=Unset(self.arrays["c"]), **self.arrays)

    def check(self, lines=None, a=None, c=None):
        expected = whole_product(self.a if a is None else a, self.b, self.c if c is None else c)
        np.testing.assert_array_equal(self.run(lines or self.mma() + WAIT).d, self.held(expected))


@pytest.mark.parametrize("in_registers", [False, True])
@pytest.mark.parametrize("types", TYPES, ids=".".join)
def test_each_type(types, in_registers):
    Product(types, in_registers=in_registers).check()


@pytest.mark.parametrize("flips", list(itertools.product((0, 1), repeat=2)), ids=str)
@pytest.mark.parametrize("swizzle", MODES)
def test_each_swizzle_and_transposition(swizzle, flips):
    """72 columns are more than the widest swizzle holds, so both strides count."""
    Product(n=72, swizzle=swizzle, flips=flips).check()


@pytest.mark.parametrize("types", [("f32", "tf32", "tf32"), ("s32", "s8", "u8")], ids=".".join)
@pytest.mark.parametrize("swizzle", [16, 32, 64])
def test_a_swizzle_goes_by_bytes_and_not_by_elements(swizzle, types):
    Product(types, swizzle=swizzle).check()


@pytest.mark.parametrize(("swizzle", "step"), [(64, 1), (128, 1), (128, 3)])
def test_a_descriptor_may_begin_within_a_swizzled_row(swizzle, step):
    Product(swizzle=swizzle, step=step).check()


@pytest.mark.parametrize("n", [8, 24, 256])
def test_widths(n):
    Product(n=n, swizzle=32).check()


def test_with_a_in_registers_the_one_transposition_is_that_of_b():
    Product(flips=(0, 1), in_registers=True).check()


@pytest.mark.parametrize("signs", [(-1, 1), (1, -1), (-1, -1)], ids=str)
def test_each_factor_may_be_negated(signs):
    product = Product(signs=signs)
    product.check(a=product.a * signs[0] * signs[1])


@pytest.mark.parametrize(("adds", "times"), [("%p0", 1), ("1", 1), ("%p1", 0), ("0", 0)])
def test_scale_d_says_whether_the_accumulator_counts(adds, times):
    product = Product()
    product.check(product.mma(adds) + WAIT, c=product.c * times)


def test_an_accumulator_that_does_not_count_may_hold_a_nan():
    product = Product()
    product.check("mov.b32 %r16, 0x7FFFFFFF;" + product.mma("%p1") + WAIT, c=product.c * 0)


@pytest.mark.parametrize(("modifier", "expected"), [("", -(2**31) + 31), (".satfinite", 2**31 - 1)])
def test_an_integer_sum_wraps_unless_it_saturates(modifier, expected):
    product = Product(("s32", "s8", "s8"))
    product.arrays["image"][:], product.arrays["c"][:] = 1, 2**31 - 1
    product.spelling = product.spelling.replace(".s32", f"{modifier}.s32")
    assert (product.run(product.mma() + WAIT).d == expected).all()


def test_products_in_flight_add_up_in_one_accumulator():
    product = Product()
    lines = product.mma() * 2 + "wgmma.commit_group.sync.aligned;" + product.mma() + WAIT
    product.check(lines, a=product.a * 3)


def test_a_wait_may_leave_the_newest_group_in_flight():
    product = Product()
    other = product.mma("0", "{%r40,%r41,%r42,%r43,%r44,%r45,%r46,%r47}")
    commit = "wgmma.commit_group.sync.aligned;"
    product.check(product.mma() + commit + other + commit + "wgmma.wait_group.sync.aligned 1;")


@pytest.mark.parametrize(
    "ending",
    [
        "wgmma.commit_group.sync.aligned;",
        "wgmma.commit_group.sync.aligned; bar.sync 0;",
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;",
        "wgmma.wait_group.sync.aligned 0;",
    ],
    ids=["no wait", "only a barrier", "too short a wait", "no commit"],
)
def test_reading_the_result_without_its_wait_is_a_race(ending):
    product = Product()
    ran = product.run(product.mma() + ending, watched)
    assert ran.reads and {read.hazard for read in ran.reads} == {ptx.Hazard.RACE}
    assert "reads %r16 with no wait for its `wgmma`" in str(ran.reads[0])
    assert not (ran.d == product.held(whole_product(product.a, product.b, product.c))).any()


def overwriting(thread, offset):
    return f"\nsetp.eq.u32 %p2, %id, {thread}; @%p2 st.shared.b32 [%r4+{offset}], 0x7E007E00;\n"


@pytest.mark.parametrize("offset", [0, ROOM], ids=["a", "b"])
@pytest.mark.parametrize("thread", [0, 77])
@pytest.mark.parametrize("barrier", ["", "bar.sync 0;"], ids=["bare", "between barriers"])
def test_a_write_to_a_factor_before_the_wait_is_a_race(barrier, thread, offset):
    product = Product()
    ran = product.run(product.mma() + barrier + overwriting(thread, offset) + barrier + WAIT, watched)
    assert {fault.hazard for fault in ran.faults} == {ptx.Hazard.RACE}
    assert any("wgmma.mma_async" in fault.place for fault in ran.faults)


def test_a_write_to_a_factor_needs_a_barrier_after_the_wait():
    """One warp's wait says nothing of the other three, which read all of b too."""
    product = Product()
    product.check(product.mma() + WAIT + "bar.sync 0;" + overwriting(77, ROOM))
    ran = product.run(product.mma() + "bar.sync 0;" + WAIT + overwriting(77, ROOM), watched)
    assert {fault.hazard for fault in ran.faults} == {ptx.Hazard.RACE}


def test_a_descriptor_that_points_past_shared_memory():
    product = Product(n=8)
    ran = product.run(f"add.u64 %rd2, %rd2, {ROOM // 16};" + product.mma() + WAIT, watched)
    assert "of shared variable factors" in only(ran.reads, ptx.Hazard.OUT_OF_BOUNDS, ran, "wgmma.mma_async")


def test_what_is_not_simulated_is_named():
    product = Product()
    with pytest.raises(ptx.Unknown, match="base offset"):
        product.run(f"or.b64 %rd2, %rd2, {1 << 49};" + product.mma() + WAIT)
    with pytest.raises(ptx.Unknown, match="m64n16k32"):
        product.run(product.mma().replace("k16", "k32") + WAIT)
