import math
from fractions import Fraction

import numpy as np
import pytest

from cinn_like import ptx
from ..kernels import Unset, run
from ..watching import only, watched
from .fragments import (
    DTYPES,
    FLOAT8_PAIRS,
    INTEGER_PAIRS,
    exact,
    fragments,
    moves,
    place_in_a,
    place_in_b,
    place_in_d,
    whole_numbers,
    whole_product,
)

#: m, k, and the types of the result and of the factors.
FORMS = [
    *((16, k, *types) for k in (8, 16) for types in [("f16",) * 3, ("f32", "f16", "f16"), ("f32", "bf16", "bf16")]),
    *((16, k, "f32", "tf32", "tf32") for k in (4, 8)),
    *((m, k, "f64", "f64", "f64") for m, k in [(8, 4), (16, 4), (16, 8), (16, 16)]),
    *((m, k, "s32", *pair) for m, k in [(8, 16), (16, 16), (16, 32)] for pair in INTEGER_PAIRS),
    *((16, k, total, *pair) for k in (16, 32) for total in ("f16", "f32") for pair in FLOAT8_PAIRS),
]


def mma(types, a, b, c, modifier="", guard=""):
    """The fragments that each warp gets from its own a, b and c."""
    arrays = dict(a=fragments(a, place_in_a), b=fragments(b, place_in_b), c=fragments(c, place_in_d))
    loads, vectors = zip(*(moves("ld", name, arrays[name], 8 * i) for i, name in enumerate("abc")), strict=True)
    store, d = moves("st", "d", arrays["c"], 16)
    spelling = f"mma.sync.aligned.m{a.shape[1]}n8k{a.shape[2]}.row.col{modifier}.{'.'.join(types)}.{types[0]}"
    body = "\n".join([*loads, f"{guard} {spelling} {d}, {', '.join(vectors)};", store])
    return run(body, block=32 * len(a), d=Unset(arrays["c"]), **arrays).d


def one_sum(types, row, column, addend, modifier=""):
    """The first element of a product whose first row and column begin with these."""
    k = {"f64": 4, "tf32": 8, "s8": 32}.get(types[1], 16)
    a, b, c = np.zeros((1, 16, k)), np.zeros((1, k, 8)), np.full((1, 16, 8), addend)
    a[0, 0, : len(row)], b[0, : len(column), 0] = row, column
    total, of_a, of_b = (DTYPES[each] for each in types)
    return mma(types, a.astype(of_a), b.astype(of_b), c.astype(total), modifier)[0, 0]


@pytest.mark.parametrize(("m", "k", "total", "of_a", "of_b"), FORMS)
def test_each_warp_multiplies_its_own_matrices(m, k, total, of_a, of_b):
    rng = np.random.default_rng(k)
    a, b, c = whole_numbers(rng, of_a, 2, m, k), whole_numbers(rng, of_b, 2, k, 8), whole_numbers(rng, total, 2, m, 8)
    np.testing.assert_array_equal(mma((total, of_a, of_b), a, b, c), fragments(whole_product(a, b, c), place_in_d))


@pytest.mark.parametrize(("kind", "k"), [("f16", 16), ("bf16", 16), ("e4m3", 32), ("e5m2", 32)])
def test_a_float32_sum_is_less_than_one_ulp_from_the_exact_one(kind, k):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=shape).astype(DTYPES[kind]) for shape in [(1, 16, k), (1, k, 8)])
    c = rng.normal(size=(1, 16, 8)).astype(np.float32)
    got = mma(("f32", kind, kind), a, b, c)
    errors = exact(got) - fragments(exact(a) @ exact(b) + exact(c), place_in_d)
    assert errors.any() and (abs(errors) < exact(abs(np.spacing(got)))).all()


def test_tf32_has_ten_bits_of_mantissa():
    assert one_sum(("f32", "tf32", "tf32"), [1 + 2**-10 + 2**-11 + 2**-23], [1 + 2**-11], 0) == 1 + 2**-10


@pytest.mark.parametrize(
    ("types", "row", "column", "expected"),
    [
        (("f32", "f16", "f16"), [2**-24], [2**-24], 2**-48),
        (("f32", "bf16", "bf16"), [2**-70], [2**-70], 2**-140),
        (("f32", "bf16", "bf16"), [2**100], [-(2**100)], -math.inf),
        (("f16", "f16", "f16"), [256], [256], math.inf),
        (("f32", "f16", "f16"), [math.inf], [0], math.nan),
        (("f32", "f16", "f16"), [math.inf, 1], [1, -math.inf], math.nan),
        (("f32", "e4m3", "e5m2"), [448], [57344], 448 * 57344),
        (("f64", "f64", "f64"), [math.nan], [0], math.nan),
    ],
)
def test_subnormal_and_special_numbers(types, row, column, expected):
    with np.errstate(invalid="ignore"):
        np.testing.assert_equal(float(one_sum(types, np.array(row, float), np.array(column, float), 0)), expected)


@pytest.mark.parametrize("mode", ["", ".rn", ".rz", ".rm", ".rp"])
def test_float64_is_a_chain_of_fused_multiply_adds(mode):
    def rounded(x):
        near = float(x)
        below = near if near <= x else math.nextafter(near, -math.inf)
        above = near if near >= x else math.nextafter(near, math.inf)
        return {".rm": below, ".rp": above, ".rz": below if x > 0 else above}.get(mode, near)

    rng = np.random.default_rng(1)
    a, b, c = (rng.normal(size=shape) for shape in [(1, 8, 4), (1, 4, 8), (1, 8, 8)])
    expected = c.copy()
    for i, j, k in np.ndindex(8, 8, 4):
        expected[0, i, j] = rounded(Fraction(a[0, i, k]) * Fraction(b[0, k, j]) + Fraction(expected[0, i, j]))
    np.testing.assert_array_equal(mma(("f64",) * 3, a, b, c, mode), fragments(expected, place_in_d))


@pytest.mark.parametrize(
    ("modifier", "factor", "addend", "expected"),
    [
        ("", 3, 2**31 - 1, -(2**31) + 5),
        (".satfinite", 3, 2**31 - 1, 2**31 - 1),
        ("", -3, -(2**31), 2**31 - 6),
        (".satfinite", -3, -(2**31), -(2**31)),
    ],
)
def test_an_integer_sum_wraps_unless_it_saturates(modifier, factor, addend, expected):
    assert one_sum(("s32", "s8", "s8"), [factor], [2], addend, modifier) == expected


def test_a_warp_that_skips_the_product_keeps_its_registers():
    a, b, c = np.ones((2, 16, 8), np.float16), np.ones((2, 8, 8), np.float16), np.ones((2, 16, 8), np.float32)
    got = mma(("f32", "f16", "f16"), a, b, c, guard="setp.ge.u32 %p0, %id, 32; @%p0")
    assert (got[:32] == 1).all() and (got[32:] == 9).all()


def test_a_product_in_part_of_a_warp_is_not_guessed_at():
    a, b, c = np.ones((1, 16, 8), np.float16), np.ones((1, 8, 8), np.float16), np.ones((1, 16, 8), np.float32)
    with pytest.raises(ptx.Unknown, match="part of a warp"):
        mma(("f32", "f16", "f16"), a, b, c, guard="setp.lt.u32 %p0, %id, 16; @%p0")


def test_a_shape_with_another_layout_is_not_guessed_at():
    line = "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {%r0,%r1,%r2,%r3}, {%id,%id}, {%id,%id}, {%id,%id,%id,%id};"
    with pytest.raises(ptx.Unknown, match="m8n8k4"):
        run(line)


SHARED = ".shared .align 16 .b8 rows[1024];"

#: Each thread has one row of 16 bytes, in `%r8`, and names another in `%r9`.
ADDRESSES = """
mov.u32 %r10, rows; mad.lo.u32 %r8, %id, 16, %r10;
ld.global.u32 %r9, [%my_named]; mad.lo.u32 %r9, %r9, 16, %r10;
"""
FILL = "ld.global.v4.b32 {%r0,%r1,%r2,%r3}, [%my_data]; st.shared.v4.b32 [%r8], {%r0,%r1,%r2,%r3};"

DATA = np.arange(64 * 8, dtype=np.uint16).reshape(64, 8)
NAMED = np.random.default_rng(0).permutation(64).astype(np.uint32)


def places_in_shared(count, trans):
    """For each thread of two warps and each 16 bits of its registers: the row and the column in shared memory."""
    rows, columns = np.zeros((2, 64, 2 * count), int)
    for thread, tile, half in np.ndindex(64, count, 2):
        warp, lane = divmod(thread, 32)
        row, column = lane // 4, lane % 4 * 2 + half
        if trans:
            row, column = column, row
        rows[thread, 2 * tile + half], columns[thread, 2 * tile + half] = NAMED[32 * warp + 8 * tile + row], column
    return rows, columns


@pytest.mark.parametrize("trans", ["", ".trans"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_ldmatrix(count, trans):
    expected = DATA[places_in_shared(count, trans)]
    store, registers = moves("st", "held", expected, 4)
    line = f"ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {registers}, [%r9];"
    body = f"{ADDRESSES} {FILL} bar.sync 0; {line} {store}"
    got = run(body, block=64, before=SHARED, data=DATA, named=NAMED, held=Unset(expected)).held
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("trans", ["", ".trans"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_stmatrix(count, trans):
    held, expected = 1000 + np.arange(128 * count, dtype=np.uint16).reshape(64, -1), DATA.copy()
    expected[places_in_shared(count, trans)] = held
    load, registers = moves("ld", "held", held, 4)
    body = f"""{ADDRESSES} {FILL} {load} bar.sync 0;
        stmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 [%r9], {registers};
        bar.sync 0; ld.shared.v4.b32 {{%r0,%r1,%r2,%r3}}, [%r8]; st.global.v4.b32 [%my_data], {{%r0,%r1,%r2,%r3}};"""
    np.testing.assert_array_equal(run(body, block=64, before=SHARED, data=DATA, named=NAMED, held=held).data, expected)


def test_ldmatrix_races_with_another_warps_store():
    body = f"{ADDRESSES} {FILL}\nldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r4}}, [%r9];"
    (fault,) = watched(body, block=64, before=SHARED, data=DATA, named=NAMED).faults
    assert fault.hazard == ptx.Hazard.RACE and "ldmatrix" in str(fault)


def test_only_the_addresses_that_stmatrix_uses_must_be_in_bounds():
    body = f"{ADDRESSES}\nstmatrix.sync.aligned.m8n8.x1.shared.b16 [%r9], {{%id}};"
    named = np.arange(32, dtype=np.uint32)
    assert not watched(body, before=SHARED, named=np.where(named == 8, 64, named).astype(np.uint32)).faults
    ran = watched(body, before=SHARED, named=np.where(named == 7, 64, named).astype(np.uint32))
    assert "thread 7 " in only(ran.faults, ptx.Hazard.OUT_OF_BOUNDS, ran, "stmatrix")
