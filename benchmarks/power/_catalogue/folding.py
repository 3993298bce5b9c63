"""Faults in reductions and sorts with a body of the caller's, and in running totals."""

from collections.abc import Callable
from math import inf, nan
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._emitted import with_body
from benchmarks.power._fault import Kind, Mutation, Site, Target, Trigger
from benchmarks.power._mutations import AS_SIGNED, keeps_bits, misreads, through, with_params
from benchmarks.power._triggers import ALWAYS, BACKWARD, SPECIAL, attribute, constant, holding, large, only, shaped
from benchmarks.power._values import is_value
from benchmarks.power._witnesses import values
from cinn_like.ir import TensorType
from cinn_like.ir.dtypes import FLOATS
from cinn_like.testing import NEIGHBOURS, TIES, i32, planted, tensor, uniform

_NEGATIVE = uniform(-9, -1)
_OF_FLOATS = Trigger(Kind.SPECIAL, "", lambda s: s.x.dtype in FLOATS)


def _halves(site: Site) -> tuple[list[Any], list[Any]]:
    """A reduction's operands and its inits."""
    count = len(site["results"])
    return list(site.operands[:count]), list(site.operands[count:])


def _count(site: Site) -> int:
    return int(site.x.size // site.out.size)


def _starts_from_0(site: Site) -> Any:
    operands, inits = _halves(site)
    return site.clean(*operands, *map(jnp.zeros_like, inits))


def _skips_nan(site: Site) -> Any:
    return site.clean(jnp.where(jnp.isnan(site.x), _halves(site)[1][0], site.x))


def _drops_last_of_each(site: Site) -> Any:
    pairs = zip(*_halves(site), strict=True)
    return site.clean(*(x.at[(-1,) * x.ndim].set(init) for x, init in pairs))


_REDUCE = Target(
    "reduce", "stablehlo.reduce", "", operands=(tensor(7, 9),), inits=("lowest",), body="max", axes=(1,)
).faults(
    (
        Mutation("fills its last vector with 0", _starts_from_0),
        large(
            "over 64 elements make a result, and no multiple of 8",
            lambda s: _count(s) > 64 and _count(s) % 8,
            operands=(tensor(3, 67).of(_NEGATIVE),),
        ),
    ),
    (
        Mutation("gives 0 and not its init", _starts_from_0),
        shaped("a reduced axis is empty", lambda s: not s.x.size, operands=(tensor(3, 0),)),
    ),
    (
        Mutation("skips a NaN", _skips_nan),
        (_OF_FLOATS & shaped("the last axis stays", lambda s: s.x.ndim - 1 not in s["dimensions"], axes=(0,))).given(
            operands=(tensor(7, 9).of(planted(nan, "inside")),)
        ),
    ),
    (
        Mutation("drops the last element", _drops_last_of_each),
        attribute(
            "there are several operands and several axes",
            lambda s: len(s["results"]) > 1 and len(s["dimensions"]) > 1 and s.x.size,
            operands=(tensor(7, 9),) * 2,
            inits=("lowest", 0),
            body="max add",
            axes=(0, 1),
        ),
    ),
)


def _fills_holes_with_0(site: Site) -> Any:
    holes = [(0, 0, dilation - 1) for dilation in site["base_dilations"]]
    dilated = (lax.pad(x, jnp.zeros((), x.dtype), holes) for x in _halves(site)[0])
    return site.clean(*dilated, base_dilations=(1,) * site.x.ndim)


def _with_windows(site: Site, sizes: tuple[int, ...], dilations: tuple[int, ...]) -> Any:
    """Shorter windows, that start where the site's do."""
    columns = zip(site["padding"], site["window_dimensions"], site["window_dilations"], sizes, dilations, strict=True)
    padding = tuple((low, high - (n - 1) * d + (m - 1) * e) for (low, high), n, d, m, e in columns)
    return site.clean(window_dimensions=sizes, window_dilations=dilations, padding=padding)


def _ignores_window_dilation(site: Site) -> Any:
    return _with_windows(site, site["window_dimensions"], (1,) * site.x.ndim)


def _cuts_long_windows(site: Site) -> Any:
    return _with_windows(site, tuple(min(n, 32) for n in site["window_dimensions"]), site["window_dilations"])


def _most(site: Site, attribute: str) -> int:
    return int(max(site.params.get(attribute, ()), default=1))


_WINDOW = Target(
    "reduce_window_general",
    "stablehlo.reduce_window",
    "",
    operands=(tensor(7, 9),),
    inits=("lowest",),
    body="max",
    window=(2, 3),
).faults(
    (
        Mutation("fills the holes with 0", _fills_holes_with_0),
        attribute(
            "x is dilated",
            lambda s: _most(s, "base_dilations") > 1,
            operands=(tensor(7, 9).of(_NEGATIVE),),
            base_dilations=(1, 2),
        ),
    ),
    (
        Mutation("ignores the window's dilation", _ignores_window_dilation),
        attribute(
            "there are strides too",
            lambda s: _most(s, "window_dilations") > 1 and _most(s, "window_strides") > 1,
            window_dilations=(2, 2),
            strides=(1, 2),
        ),
    ),
    (
        Mutation("reads 32 cells along an axis", _cuts_long_windows),
        large(
            "a window is longer",
            lambda s: _most(s, "window_dimensions") > 32,
            operands=(tensor(9, 70),),
            window=(1, 50),
        ),
    ),
)


def _picks_other_of_ties(site: Site) -> Any:
    select = site["bodies"][0].function
    return site.clean(bodies=with_body(site, lambda earlier, later: [~select(later, earlier)[0]]))


def _picks_padding(site: Site) -> Any:
    zero = jnp.zeros((), site.x.dtype)
    padded = lax.pad(site.x, zero, [(low, high, 0) for low, high in site["padding"]])
    (out,) = site.clean(padded, padding=((0, 0),) * padded.ndim, results=(TensorType(padded.dtype, padded.shape),))
    return lax.pad(out, zero, [(-low, -high, 0) for low, high in site["padding"]])


def _overwrites(site: Site) -> Any:
    """A value that meets only the init still arrives, whichever of the reducer's arguments it is."""
    scatter = site["bodies"][1].function
    return site.clean(bodies=with_body(site, lambda a, b: [jnp.where(scatter(a, b)[0] == a, a, b)], 1))


_SELECT = Target(
    "select_and_scatter",
    "stablehlo.select_and_scatter",
    source=tensor(6, 7),
    init=0,
    select="greater_equal",
    scatter="add",
    window=(2, 3),
).faults(
    (Mutation("picks the other of two ties", _picks_other_of_ties), SPECIAL.given(TIES)),
    (
        Mutation("pads with 0, and may pick it", _picks_padding),
        attribute(
            "there is padding",
            lambda s: any(map(any, s.params.get("padding", ()))),
            paddings=((1, 0), (1, 1)),
            source=tensor(7, 9),
        ).given(_NEGATIVE),
    ),
    (Mutation("keeps one value where windows share a cell", _overwrites), only("float16")),
)


def _restarts(site: Site) -> Any:
    blocks = jnp.split(site.x, [4096], site["axis"])
    return jnp.concatenate([site.clean(block) for block in blocks], site["axis"])


_CUMULATIVE = [
    *Target("cumsum", "cumsum", axis=0).faults(
        (keeps_bits(16), ALWAYS),
        (
            Mutation("loses the carry between two blocks", _restarts),
            large("the axis is over 4096 long", lambda s: s.x.shape[s["axis"]] > 4096, (4099,)),
        ),
        (with_params("runs the other way", reverse=lambda reverse: not reverse), BACKWARD),
    ),
    *Target("cumprod", "cumprod", axis=0).faults((through("int32"), only("int64"))),
    *Target("cummax", "cummax", axis=0).faults(
        (misreads(nan, -inf), holding(nan) & attribute("it is reversed", lambda s: s["reverse"], reverse=True)),
    ),
    *Target("cummin", "cummin", axis=0).faults((AS_SIGNED, constant(0) & only("uint32"))),
]


def _compares(words: str, change: Callable[[Any], Any]) -> Mutation:
    """Changes what the comparator sees of the first operand. The elements themselves are moved unharmed."""

    def apply(site: Site) -> Any:
        comparator = site["bodies"][0].function
        return site.clean(bodies=with_body(site, lambda a, b, *rest: comparator(change(a), change(b), *rest)))

    return Mutation(words, apply)


def _below_0(x: Any) -> Any:
    return jnp.where(is_value(x, -0.0), -jnp.finfo(x.dtype).tiny, x)


_SORT = Target(
    "sort_general", "stablehlo.sort", "", operands=(tensor(7, 9), i32(7, 9)), axis=1, comparator="less_than"
).faults(
    (
        Mutation("is unstable", lambda s: s.clean(*(jnp.flip(x, s["dimension"]) for x in s.operands))),
        large(
            "the axis is over 128 long",
            lambda s: s.x.shape[s["dimension"]] > 128,
            operands=(tensor(2, 131).of(TIES), i32(2, 131)),
        ),
    ),
    (
        _compares("puts -0 below 0", _below_0),
        _OF_FLOATS.given(operands=(tensor(7, 9).of(values(0.0, -0.0)), i32(7, 9))),
    ),
    (
        _compares("compares 53 bits", lambda x: jnp.where(abs(x) >> 53 != 0, x >> 10 << 10, x)),
        only("int64").given(operands=(tensor(7, 9).of(NEIGHBOURS),)),
    ),
    (
        Mutation("leaves its last operand in place", lambda s: [*s.clean()[:-1], s.operands[-1]]),
        attribute("there are over 2", lambda s: len(s.operands) > 2, operands=(tensor(7, 9),) * 3),
    ),
)

FAULTS = [*_REDUCE, *_WINDOW, *_SELECT, *_CUMULATIVE, *_SORT]
