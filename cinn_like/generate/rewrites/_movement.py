"""The ops of a pattern that move data. Each draws the attributes that the pattern leaves out.

If the op's result must have a certain shape, it works backwards, and first draws the shape that its operand needs.
"""

import math
from collections.abc import Sequence

import numpy as np

from cinn_like.ir import Shape, Variable, require
from ._holes import permutation
from ._site import Freedom, Site, Term


def transpose(site: Site, x: Term, order: Term | None = None) -> Variable:
    wanted = site.want.shape
    if order is not None:
        axes = np.ravel(order.value()).tolist()
        fits = wanted is not None and len(wanted) == len(axes)
        operand = site.operand(x, np.take(wanted or (), np.argsort(axes)).tolist() if fits else None)
        return site.call("transpose", x=operand, axis=permutation(site.d, len(axes)) if site.misses("order") else axes)
    axes = permutation(site.d, len(wanted or ()))
    operand = site.operand(x, wanted and [wanted[axis] for axis in np.argsort(axes)])
    options = [axes, *(permutation(site.d, operand.rank) for _ in range(6))]
    fitting = [each for each in options if len(each) == operand.rank and wanted == _taken(operand.shape, each)]
    return site.call("transpose", x=operand, axis=fitting[0] if fitting else options[-1])


def _taken(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(shape[axis] for axis in axes)


def reshape(site: Site, x: Term, shape: Term | None = None) -> Variable:
    wanted = site.want.shape
    if shape is not None:
        operand, sizes = site.operand(x), np.ravel(shape.value()).tolist()
        return site.call("reshape", x=operand, shape=sizes[::-1] if site.misses("reversed") else sizes)
    operand = site.operand(x, None if wanted is None else _regrouped(site, wanted))
    fits = wanted is not None and math.prod(wanted) == operand.size
    return site.call("reshape", x=operand, shape=wanted if fits else _regrouped(site, operand.shape))


def _regrouped(site: Site, shape: Shape) -> Shape:
    d = site.d
    axis, pair = d.integer(0, len(shape)), d.integer(0, len(shape) - 2)
    before, two, after = shape[:pair], shape[pair : pair + 2], shape[pair + 2 :]
    ways = {
        "merged": [(*before, math.prod(two), *after)] if len(shape) > 1 else [],
        "split": [
            (*shape[:place], factor, size // factor, *shape[place + 1 :])
            for place, size in enumerate(shape)
            for factor in range(2, min(size, 9))
            if size % factor == 0
        ],
        "mixed": [(*before, *two[::-1], *after)] if len(shape) > 1 else [],
        "unit": [tuple(size for size in shape if size != 1) if 1 in shape else (*shape[:axis], 1, *shape[axis:])],
    }
    asked = [way for way in ways if site.misses(way)]
    options = ways[asked[0] if asked else d.choice([way for way in ways if ways[way]])]
    require(options, "the shape cannot be regrouped in that way")
    return d.choice(options)


def broadcast(site: Site, x: Term, shape: Term | None = None, dimensions: Term | None = None) -> Variable:
    d, wanted = site.d, site.want.shape if shape is None else tuple(np.ravel(shape.value()).tolist())
    is_permuted = site.misses("permuted")
    if wanted is None and x.freedom > Freedom.SETTLED:
        wanted = (*site.holes.shape, 3) if is_permuted else site.holes.shape
    if wanted is None:
        operand = site.operand(x)
        new = site.axis(operand.rank + 1)
        wanted, kept = (*operand.shape[:new], d.integer(2, 4), *operand.shape[new:]), _without(new, operand.rank + 1)
    else:
        kept = _without(site.axis(len(wanted)), len(wanted)) if dimensions is None else list(dimensions.value())
        require(all(0 <= axis < len(wanted) for axis in kept), "there is no such axis")
        kept = [] if site.misses("scalar") else kept
        source = list(_taken(wanted, kept))
        if site.misses("stretched"):
            source, kept = [size if axis in kept else 1 for axis, size in enumerate(wanted)], list(range(len(wanted)))
        operand = site.operand(x, source[::-1] if is_permuted else source)
        if operand.shape != tuple(source) and dimensions is None and not is_permuted:
            kept = _places(operand.shape, wanted)
    if is_permuted:
        require(len(kept) > 1, "one axis cannot be permuted")
        if _taken(wanted, kept) == operand.shape:
            wanted = tuple(operand.shape[::-1][kept.index(a)] if a in kept else n for a, n in enumerate(wanted))
        kept = kept[::-1]
    return site.call("broadcast_in_dim", x=operand, shape=wanted, dimensions=kept)


def _without(axis: int, rank: int) -> list[int]:
    return [other for other in range(rank) if other != axis]


def _places(shape: Shape, target: Shape) -> list[int]:
    """The first axes of `target`, in order, that `shape` can be broadcast along."""
    axes = iter(range(len(target)))
    return [next((axis for axis in axes if size in (1, target[axis])), -1) for size in shape]


def reverse(site: Site, x: Term, axes: Term | None = None) -> Variable:
    operand = site.operand(x, site.want.shape)
    return site.call("reverse", x=operand, axis=site.axes(operand.rank, axes))


def larger(site: Site, shape: Shape) -> Shape:
    axes = site.axes(len(shape))
    return tuple(size + (axis in axes) * site.d.integer(2, 4) for axis, size in enumerate(shape))


def smaller(site: Site, shape: Shape) -> Shape:
    axes, to_one = site.axes(len(shape)), site.misses("one")
    cut = [min(size, 1) if to_one else size - site.d.integer(min(2, size // 2), size // 2) for size in shape]
    if site.misses("single"):
        return tuple(min(size, 1) for size in shape)
    return tuple(cut[axis] if axis in axes else size for axis, size in enumerate(shape))


def block_of(site: Site, x: Term) -> tuple[Variable, Shape]:
    """The operand of a slice, and the slice's shape."""
    wanted = site.want.shape
    operand = site.operand(x, larger(site, wanted) if wanted else None)
    return operand, wanted if wanted and len(wanted) == operand.rank else smaller(site, operand.shape)


def slice_(
    site: Site, x: Term, start: Term | None = None, stop: Term | None = None, stride: Term | None = None
) -> Variable:
    if start is None:
        operand, sizes = block_of(site, x)
        rooms = [size - cut for size, cut in zip(operand.shape, sizes, strict=True)]
        at_start, at_end = site.misses("at_start"), site.misses("at_end")
        starts = [0 if at_start else room if at_end else site.d.integer(min(room, 1), room - 1) for room in rooms]
        stops = np.add(starts, sizes).tolist()
    else:
        operand = site.operand(x)
        starts = site.given("start", start, operand.rank)
        stops = list(operand.shape) if stop is None else site.given("stop", stop, operand.rank)
    strides = site.plain("stride", stride, operand.rank, 1)
    if start is None:  # a stride should not leave just one element, where there is room for more
        stops = np.minimum(operand.shape, np.add(starts, np.multiply(sizes, strides))).tolist()
    is_within = all(0 <= a <= b <= size for a, b, size in zip(starts, stops, operand.shape, strict=True))
    require(is_within and min(strides, default=1) > 0, "the slice must lie within its operand")
    return site.call("slice", x=operand, axes=[], starts=starts, ends=stops, strides=strides)


def pad(
    site: Site,
    x: Term,
    low: Term | None = None,
    high: Term | None = None,
    interior: Term | None = None,
    value: Term | None = None,
) -> Variable:
    wanted = site.want.shape if low is None else None
    operand = site.operand(x, smaller(site, wanted) if wanted else None)
    gaps = site.plain("interior", interior, operand.rank, 0)
    if low is None:
        wanted = wanted if wanted and len(wanted) == operand.rank else None
        added = np.subtract(wanted or larger(site, operand.shape), operand.shape).tolist()
        only_low, only_high = site.misses("only_low"), site.misses("only_high")
        lows = [0 if only_high else n if only_low else site.d.integer(min(n, 1), n - 1) for n in added]
        highs = np.subtract(added, lows).tolist()
    else:
        lows = site.given("low", low, operand.rank)
        highs = [0] * operand.rank if high is None else site.given("high", high, operand.rank)
    lows, highs = site.cropped("low", lows), site.cropped("high", highs)
    if wanted:  # a near miss may have changed the size, so pad one edge by what is missing
        missing = np.subtract(wanted, operand.shape) - np.maximum(np.subtract(operand.shape, 1), 0) * gaps
        lows = (missing - highs).tolist() if min(highs) < 0 else lows
        highs = (missing - lows).tolist()
    number = 0 if value is None else value.value(operand.dtype)
    number = 7 - number if site.misses("value") else number
    return site.call("pad", x=operand, low=lows, high=highs, interior=gaps, value=number)


def concat(site: Site, *xs: Term, axis: Term | None = None) -> Variable:
    d, wanted = site.d, site.want.shape
    along = site.axis(len(wanted), axis) if wanted else None
    shape, dtype = wanted, site.want.dtype
    operands: dict[int, Variable] = {}
    for place in sorted(range(len(xs)), key=lambda place: xs[place].freedom):
        shape_of_part: Shape | None = None
        if shape and along is not None:
            left = len(xs) - len(operands)
            rest = shape[along] - sum(x.shape[along] for x in operands.values()) if wanted else 0
            size = (rest if left == 1 else d.integer(1, rest - left + 1)) if wanted else d.integer(1, 4)
            size = 0 if place == 1 and site.misses("empty") else shape[along] if site.misses("alike") else size
            shape_of_part = (*shape[:along], max(size, 0), *shape[along + 1 :])
        operands[place] = x = xs[place].tensor(shape_of_part, dtype)
        if along is None:
            along, shape = site.axis(x.rank, axis), x.shape
        require(shape and x.rank == len(shape), "the parts differ in rank")
        dtype = x.dtype
    parts = [operands[place] for place in range(len(xs))]
    uneven = [a for a in range(parts[0].rank) if len({x.shape[a] for x in parts}) > 1]
    return site.call("concat", xs=parts[::-1] if site.misses("swapped") else parts, axis=(*uneven, along)[0])


def iota(site: Site, axis: Term | None = None, shape: Term | None = None) -> Variable:
    sizes = (site.want.shape or site.holes.shape) if shape is None else np.ravel(shape.value()).tolist()
    return site.call("iota", shape=sizes, axis=site.axis(len(sizes), axis), dtype=site.want.dtype or site.d.dtype)
