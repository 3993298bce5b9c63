"""Transposes, reshapes, slices, pads, reversals and concatenations."""

import operator

from benchmarks.rewrites._catalogue._pads import crops, has_interior
from benchmarks.rewrites._emitting import again, emit, padded, sliced
from benchmarks.rewrites._rewrite import Found, ramp, rewrite
from benchmarks.rewrites._values import Value


@rewrite(
    "two transposes that restore the shape cancel",
    "that axes of one size may have changed places",
    lambda b, x, order: b.transpose(b.transpose(x, [1, 2, 0]), order),
    right=[ramp(2, 2, 3), [2, 0, 1]],
    wrong=[ramp(2, 2, 3), [0, 2, 1]],
)
def _(v: Value) -> Found:
    match v:
        case Value("transpose", [Value("transpose", [x])]) if x.shape == v.shape:
            yield x


@rewrite(
    "two slices are one, whose starts add up",
    "the stride of the inner one",
    lambda b, x, stride: b.slice(b.slice(x, [0], [1], [9], strides=[stride]), [0], [1], [4], strides=[2]),
    right=[ramp(9), 1],
    wrong=[ramp(9), 2],
)
def _(v: Value) -> Found:
    match v:
        case Value("slice", [Value("slice", [x]) as inner]):
            starts = map(operator.add, inner["start_indices"], v["start_indices"])
            yield sliced(x, starts, map(operator.mul, inner["strides"], v["strides"]), v.shape)


@rewrite(
    "a slice that stays clear of a pad's edges is a slice of its operand",
    "interior padding",
    lambda b, x, interior: b.slice(b.pad(x, [1], [1], [interior]), [0], [2], [4]),
    right=[ramp(5), 0],
    wrong=[ramp(5), 1],
)
def _(v: Value) -> Found:
    match v:
        case Value("slice", [Value("pad", [x, _]) as pad]):
            starts, limits = (
                list(map(operator.sub, v[name], pad["edge_padding_low"])) for name in ("start_indices", "limit_indices")
            )
            if all(start >= 0 for start in starts) and all(map(operator.le, limits, x.shape)):
                yield sliced(x, starts, v["strides"], v.shape)


@rewrite(
    "a slice moves before a reshape that keeps the size of its axis",
    "that the axes before it may be regrouped",
    lambda b, x, shape: b.slice(b.reshape(x, shape), [1], [1], [3]),
    right=[ramp(2, 3, 4), [2, 3, 2, 2]],
    wrong=[ramp(2, 3, 4), [4, 3, 2]],
)
def _(v: Value) -> Found:
    match v:
        case Value("slice", [Value("reshape", [x]) as whole]):
            cut = [axis for axis, size in enumerate(v.shape) if size != whole.shape[axis]]
            if len(cut) == 1 and (axis := cut[0]) < len(x.shape) and x.shape[axis] == whole.shape[axis]:
                starts, strides, shape = [0] * len(x.shape), [1] * len(x.shape), list(x.shape)
                starts[axis], strides[axis], shape[axis] = v["start_indices"][axis], v["strides"][axis], v.shape[axis]
                yield emit("reshape", sliced(x, starts, strides, shape), shape=v.shape)


@rewrite(
    "two pads are one",
    "that their values may differ",
    lambda b, x, value: b.pad(b.pad(x, [1], [0], value=value), [1], [2]),
    right=[ramp(3), 0],
    wrong=[ramp(3), 7],
)
def _(v: Value) -> Found:
    match v:
        case Value("pad", [Value("pad", [x, _]) as inner, value]):
            if not (crops(inner) or has_interior(inner) or has_interior(v)):
                yield padded(x, value, [*map(operator.add, inner["edge_padding_low"], v["edge_padding_low"])], v.shape)


@rewrite(
    "a reversal moves before a pad",
    "that low and high change sides",
    lambda b, x, high: b.reverse(b.pad(x, [1], [high]), [0]),
    right=[ramp(3), 1],
    wrong=[ramp(3), 2],
)
def _(v: Value) -> Found:
    match v:
        case Value("reverse", [Value("pad", [x, _]) as pad]):
            yield again(pad, again(v, x, shape=x.shape))


@rewrite(
    "a reversal moves into the parts of a concatenation",
    "their order, if it is along the same axis",
    lambda b, x, y, axis: b.reverse(b.concat([x, y], 0), [axis]),
    right=[ramp(2, 3), ramp(1, 3), 1],
    wrong=[ramp(2, 3), ramp(1, 3), 0],
)
def _(v: Value) -> Found:
    match v:
        case Value("reverse", [Value("concatenate", parts) as whole]):
            yield again(whole, *(again(v, x, shape=x.shape) for x in parts))
