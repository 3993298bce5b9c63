"""Faults in ops that move, pick or order elements."""

from dataclasses import replace
from math import inf, nan
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._fault import Mutation, Site, Target
from benchmarks.power._mutations import (
    FLIPS,
    SKIPS_FIRST,
    SKIPS_LAST,
    SKIPS_SEAM,
    SWAPS_LANES,
    WRONG_LAYOUT,
    computes,
    drops_last,
    keeps_bits,
    misreads,
    on_operand,
    on_result,
    skips_tail,
    through,
    with_params,
)
from benchmarks.power._triggers import (
    ALWAYS,
    BACKWARD,
    LAST_IS_ALIGNED,
    SPECIAL,
    attribute,
    constant,
    holding,
    indexed_by,
    large,
    only,
    past,
    rank,
    shaped,
)
from cinn_like.testing import TIES, f32, i32, i64, planted, repeating, tensor, u8, uniform

_CANONICAL_ZERO = misreads(-0.0, 0.0)
_SHIFTS = on_result("is shifted by one", lambda out: jnp.roll(out, 1))

_LAYOUT = [
    *Target("reshape", "reshape", shape=(-1,)).faults(
        (on_operand("reads column-major", lambda x: x.T.reshape(x.shape)), rank(4)),
        (through("float32"), only("int32")),
        (SKIPS_SEAM, past(65_536, (300, 300))),
    ),
    *Target("squeeze", "squeeze", "a", (7, 1, 9)).faults((_CANONICAL_ZERO, holding(-0.0))),
    *Target("expand_dims", "broadcast_in_dim", axes=(0,)).faults((keeps_bits(7), only("float16"))),
    *Target("transpose", "transpose", axis=(1, 0)).faults(
        (
            computes("does nothing", lambda x: x),
            shaped(
                "two axes of one size swap",
                lambda s: s.x.shape == s.out.shape and list(s["permutation"]) != sorted(s["permutation"]),
                (6, 6),
            ),
        ),
        (
            skips_tail(32),
            large("both of the last axes exceed a tile", lambda s: s.x.ndim > 1 and min(s.x.shape[-2:]) > 32, (33, 35)),
        ),
        (
            SWAPS_LANES,
            attribute(
                "NCHW becomes NHWC", lambda s: tuple(s["permutation"]) == (0, 2, 3, 1), (2, 3, 4, 5), axis=(0, 2, 3, 1)
            ),
        ),
        (SWAPS_LANES, only("int8") & past(1024, (40, 50))),
        (WRONG_LAYOUT, constant(0)),
        (_SHIFTS, BACKWARD.given(x=tensor(3, 4))),
    ),
    *Target("reverse", "rev", axis=(0,)).faults(
        (
            with_params("forgets an axis", dimensions=lambda axes: axes[:2]),
            attribute("three axes are reversed", lambda s: len(s["dimensions"]) > 2, (3, 4, 5), axis=(0, 1, 2)),
        ),
        (misreads(nan, 0), holding(nan)),
    ),
    *Target("flip", "rev", axis=(-1,)).faults((SWAPS_LANES, LAST_IS_ALIGNED), (through("uint32"), only("uint64"))),
    *Target("concat", "concatenate", "", xs=(tensor(3, 4),) * 2).faults(
        (SKIPS_LAST, large("there are over 8 operands", lambda s: len(s.operands) > 8, xs=(tensor(3, 4),) * 9)),
        (
            SWAPS_LANES,
            shaped(
                "an operand is 1 long",
                lambda s: any(x.shape[s["dimension"]] == 1 for x in s.operands),
                xs=(tensor(3, 4), tensor(1, 4)),
            ),
        ),
        (FLIPS, only("bool")),
        (SKIPS_FIRST, constant(0)),
    ),
    *Target("split", "split", "x", (6, 8), num_or_sections=(2,)).faults(
        (SKIPS_FIRST, attribute("the parts are uneven", lambda s: len(set(s["sizes"])) > 1, num_or_sections=(2, 4))),
        (keeps_bits(23), only("float64")),
    ),
]

_BROADCAST = [
    *Target("broadcast_to", "broadcast_in_dim", "x", (9,), out_shape=(7, 9)).faults(
        (
            WRONG_LAYOUT,
            shaped(
                "the result is square", lambda s: s.x.ndim == 1 and s.out.shape == (s.x.size,) * 2, out_shape=(9, 9)
            ),
        ),
        (SKIPS_LAST, past(32_768, (9,)).given(out_shape=(4000, 9))),
        (through("int16"), only("int32")),
        (SWAPS_LANES, constant(0)),
    ),
    *Target("broadcast_to", "reduce_sum", "x", (3,), out_shape=(4, 3)).faults((drops_last(0), BACKWARD)),
    *Target("broadcast_tensors", "broadcast_in_dim", "", inputs=(tensor(5, 1), tensor(1, 6))).faults(
        (FLIPS, only("uint8"))
    ),
    *Target("repeat", "broadcast_in_dim", repeats=2, axis=0).faults(
        (_CANONICAL_ZERO, holding(-0.0)),
        (SKIPS_SEAM, past(10_000)),
    ),
    *Target("one_hot", "eq", "", indices=i32(9), on_value=f32(), off_value=f32(), depth=5).faults(
        (through("uint8"), large("the depth is over 256", lambda s: max(s.out.shape) > 256, depth=600)),
        (through("int32"), only("int64").given(indices=i64(9).of(repeating(2**32 + 1)))),
    ),
    *Target("isclose", "le", "x y").faults(
        (computes("is <", lax.lt), SPECIAL.given(repeating(1.5), repeating(1), rtol=0.0, atol=0.5)),
        (SKIPS_LAST, past(4096)),
    ),
]


def _padding(change: Any) -> Any:
    return lambda config: tuple(change(*axis) for axis in config)


_SLICING = [
    *Target("slice", "slice", axes=(0,), starts=(1,), ends=(6,)).faults(
        (_SHIFTS, attribute("a stride is over 2", lambda s: max(s["strides"] or [1]) > 2, strides=(3,))),
        (
            SKIPS_FIRST,
            large("a start is over 255", lambda s: max(s["start_indices"]) > 255, (400,), starts=(300,), ends=(350,)),
        ),
        (keeps_bits(7), only("float16")),
        (SWAPS_LANES, rank(5)),
        (SWAPS_LANES, constant(0)),
    ),
    *Target("slice", "rev", axes=(0,), starts=(5,), ends=(1,), strides=(-1,)).faults((SWAPS_LANES, ALWAYS)),
    *Target("slice", "pad", "x", (6, 3), axes=(0,), starts=(1,), ends=(4,)).faults((_SHIFTS, BACKWARD)),
    *Target("slice_assign", "dynamic_update_slice", assign=tensor(2, 9), axes=(0,), starts=(1,), ends=(3,)).faults(
        (keeps_bits(23), only("float64")),
        (
            drops_last(0, 1),
            large("the update has over 1024 elements", lambda s: s.y.size > 1024, (7, 600), assign=tensor(2, 600)),
        ),
    ),
    *Target("pad", "pad", low=(1, 2), high=(2, 1), value=3).faults(
        (
            with_params(
                "crops the wrong end",
                padding_config=_padding(lambda low, high, gap: (high, low, gap) if low < 0 else (low, high, gap)),
            ),
            attribute("a low is negative", lambda s: any(low < 0 for low, _, _ in s["padding_config"]), low=(-1, 0)),
        ),
        (
            _SHIFTS,
            attribute(
                "an axis is cropped and dilated",
                lambda s: any(gap and min(ends) < 0 for *ends, gap in s["padding_config"]),
                high=(-1, 0),
                interior=(1, 0),
            ),
        ),
        (misreads(-inf, "lowest", 1), SPECIAL.given(value=-inf)),
        (on_operand("pads with 0", jnp.zeros_like, 1), only("int16")),
        (SKIPS_LAST, past(50_000, (250, 250))),
    ),
    *Target("dynamic_slice", "dynamic_slice", "x", (300,), starts=(i32().of(repeating(200)),), sizes=(5,)).faults(
        (
            on_operand("wraps a negative start", lambda i: jnp.where(i < 0, 100, i), 1),
            replace(SPECIAL, applies=lambda s: s.x.ndim).given(starts=(i32().of(repeating(-3)),)),
        ),
        (
            on_operand("takes an unsigned start for signed", lambda i: jnp.where(i > 127, 0, i), 1),
            indexed_by("uint8").given(starts=(u8().of(repeating(200)),)),
        ),
        (
            on_operand("narrows its start", lambda i: i.astype("int32").astype(i.dtype), 1),
            indexed_by("int64").given(starts=(i64().of(repeating(2**32 + 1)),)),
        ),
        (
            on_operand("does not clamp", lambda i: jnp.where(i < 0, 1, i), 1),
            constant(1).given(starts=(i32().of(repeating(-3)),)),
        ),
        (through("float32"), only("float64")),
    ),
    *Target(
        "dynamic_update_slice", "dynamic_update_slice", "x", (30,), update=tensor(5), starts=(i32().of(repeating(9)),)
    ).faults(
        (
            Mutation(
                "drops an update that sticks out",
                lambda s: jnp.where(s.operands[2].astype(float) > s.x.shape[0] - s.y.shape[0], s.x, s.clean()),
            ),
            shaped("x has an axis", lambda s: s.x.ndim, starts=(i32().of(repeating(28)),)),
        ),
        (
            computes("does nothing", lambda x, *_: x),
            shaped("the update is the whole", lambda s: s.x.shape == s.y.shape, update=tensor(30)),
        ),
        (drops_last(0, 1), past(4096)),
        (drops_last(0, 1), constant(2)),
    ),
]

_TAKES = dict(index=i32(5))
_PUTS = dict(updates=tensor(20, 9), index=i32(20))


def _index(words: str, change: Any) -> Mutation:
    return on_operand(words, lambda index: change(index).astype(index.dtype), 1)


def _overwrites(site: Site) -> Any:
    return lax.scatter(site.x, site.y, site.operands[2], site["dimension_numbers"], mode=site["mode"])


_INDEXING = [
    *Target("gather", "gather", **_TAKES).faults(
        (
            _index("keeps 16 bits of an index", lambda i: i.astype("uint16")),
            large("an axis is over 65536", lambda s: max(s.x.shape) > 2**16, (200_000,)),
        ),
        (
            _index("takes an index for signed", lambda i: jnp.where(i > 127, 0, i)),
            indexed_by("uint8").given(x=tensor(250), index=u8(40)),
        ),
        (_index("sorts its indices", lambda i: jnp.sort(i, 0)), constant(1)),
        (SKIPS_LAST, large("there are over 1024 indices", lambda s: s.y.size > 1024, index=i32(1030))),
        (
            SWAPS_LANES,
            attribute(
                "the axis is the last of several",
                lambda s: s.x.ndim > 1 and s["dimension_numbers"].start_index_map == (s.x.ndim - 1,),
                axis=1,
            ),
        ),
        (misreads(inf, nan), holding(inf).given(repeating(inf))),
    ),
    *Target("gather", "scatter-add", "x", (3, 2), index=i32(6)).faults((Mutation("overwrites", _overwrites), BACKWARD)),
    *Target("gather_nd", "gather", "x", (5, 5, 5), index=i32(6, 2)).faults(
        (
            _index("reverses an index", lambda i: i[..., ::-1]),
            shaped("an index has 3 parts", lambda s: s.y.shape[-1] == 3, index=i32(6, 3)),
        ),
        (through("int32"), only("int64")),
    ),
    *Target("lookup_table", "gather", "table", ids=i32(6, 1), padding_idx=-1).faults(
        (keeps_bits(7), only("float16")),
        (SKIPS_LAST, large("a row is over 512 long", lambda s: s.x.shape[-1] > 512, (4, 520))),
    ),
    *Target("scatter_assign", "scatter", **_PUTS).faults(
        (
            on_operand("loses a zero's sign", lambda u: jnp.where(u == 0, 0, u).astype(u.dtype), 2),
            SPECIAL.given(uniform(1, 2), repeating(-0.0)),
        ),
        (FLIPS, only("bool")),
        (SKIPS_LAST, past(30_000, (4000, 9))),
    ),
    *Target("scatter_add", "scatter-add", **_PUTS).faults(
        (Mutation("overwrites", _overwrites), only("int16")),
        (Mutation("overwrites", _overwrites), constant(1).given(index=i32(20).constant())),
        (
            drops_last(0, 2),
            large("there are over 2048 indices", lambda s: s.y.size > 2048, updates=tensor(2050, 9), index=i32(2050)),
        ),
        (keeps_bits(23), only("float64")),
        (misreads(nan, 0, 2), SPECIAL.given(uniform(1, 2), planted(nan, "inside"))),
    ),
    *Target("scatter", "scatter-add", overwrite=False, **_PUTS).faults((keeps_bits(14), ALWAYS)),
    *Target("scatter_nd", "scatter-add", "", index=i32(20, 2), updates=tensor(20), shape=(4, 4)).faults(
        (
            Mutation("overwrites", _overwrites),
            shaped("the updates are scalars", lambda s: not s["dimension_numbers"].update_window_dims),
        ),
        (through("uint32"), only("uint64")),
    ),
]


def _unstable(site: Site) -> Any:
    return site.clean(*(jnp.flip(x, site["dimension"]) for x in site.operands), num_keys=1)


def _sorts_by(words: str, key: Any) -> Mutation:
    return Mutation(words, lambda s: s.clean(key(s.x), *s.operands, num_keys=1)[1:])


def _length(site: Site) -> int:
    return int(site.x.shape[site["dimension"]])


_SORT = [
    *Target("sort", "sort", "operand", axis=-1, is_ascend=True).faults(
        (_sorts_by("puts NaN first", lambda x: jnp.where(x != x, -inf, x)), holding(nan)),
        (_sorts_by("compares as signed", lambda x: x.astype("int32")), only("uint32")),
        (_sorts_by("compares in float32", lambda x: x.astype("float32")), only("float64").given(uniform(1, 1 + 1e-9))),
        (SWAPS_LANES, large("the axis is over 2048 long", lambda s: _length(s) > 2048, (2050,))),
        (
            SWAPS_LANES,
            attribute("the axis is an inner one", lambda s: 0 < s["dimension"] < s.x.ndim - 1, (3, 4, 5), axis=1),
        ),
    ),
    *Target("argsort", "sort", "operand", axis=-1, is_ascend=True).faults(
        (
            Mutation("is unstable", _unstable),
            large("the axis is over 16 long", lambda s: _length(s) > 16, (40,)).given(TIES),
        ),
        (Mutation("is unstable", _unstable), only("bfloat16").given(TIES)),
        (Mutation("is unstable", _unstable), past(16_384).given(TIES)),
        (
            _sorts_by("compares in float64", lambda x: x.astype("float64")),
            only("int64").given(repeating(2**60 + 1, 2**60)),
        ),
    ),
    *Target("top_k", "top_k", k=3, axis=-1, largest=True).faults(
        (misreads(nan, -inf), holding(nan)),
        (through("float32"), only("int32")),
        (SWAPS_LANES, large("k is over 16", lambda s: s["k"] > 16, (40,), k=17)),
        (drops_last("lowest"), past(4096).given(planted(99, "last")) & only("float32")),
    ),
    *Target("top_k", "sort", k=3, axis=-1, largest=False).faults(
        (Mutation("is unstable", _unstable), only("int8").given(TIES)),
        (
            _sorts_by("compares 10 mantissa bits", lambda x: lax.reduce_precision(x, 8, 10)),
            past(1000).given(uniform(1, 1.001)) & only("float32"),
        ),
    ),
]

FAULTS = [*_LAYOUT, *_BROADCAST, *_SLICING, *_INDEXING, *_SORT]
