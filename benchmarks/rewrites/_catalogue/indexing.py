"""Dynamic slices, gathers and scatters."""

from benchmarks.rewrites._emitting import again, emit, filled, padded, scalar
from benchmarks.rewrites._rewrite import Found, f32, i32, ramp, rewrite, u32
from benchmarks.rewrites._values import Value


@rewrite(
    "a slice is folded into the start of a dynamic slice",
    "that the start is clamped to that slice",
    lambda b, x, i: b.dynamic_slice(b.slice(x, [0], [2], [6]), [i], [2]),
    right=[ramp(9), i32(1)],
    wrong=[ramp(9), i32(3)],
)
def _(v: Value) -> Found:
    match v:
        case Value("dynamic_slice", [Value("slice", [x]) as inner, *starts]) if set(inner["strides"]) == {1}:
            offsets = zip(starts, inner["start_indices"], strict=True)
            yield again(v, x, *(emit("add", start, filled(start, offset)) for start, offset in offsets))


@rewrite(
    "a dynamic slice moves before a reversal, with its start mirrored",
    "that the mirrored start may wrap",
    lambda b, x, i: b.dynamic_slice(b.reverse(x, [0]), [i], [2]),
    right=[ramp(5), i32(4)],
    wrong=[ramp(5), u32(4)],
)
def _(v: Value) -> Found:
    match v:
        case Value("dynamic_slice", [Value("reverse", [x]) as reversal, *starts]):
            for axis in reversal["dimensions"]:
                starts[axis] = emit("subtract", filled(starts[axis], x.shape[axis] - v.shape[axis]), starts[axis])
            yield again(reversal, again(v, x, *starts), shape=v.shape)


@rewrite(
    "an update is dropped before another at the same start",
    "that the second may be smaller",
    lambda b, x, first, second, i: b.dynamic_update_slice(b.dynamic_update_slice(x, first, [i]), second, [i]),
    right=[ramp(6), -ramp(2), f32([7, 8]), i32(1)],
    wrong=[ramp(6), -ramp(3), f32([7, 8]), i32(1)],
)
def _(v: Value) -> Found:
    match v:
        case Value("dynamic_update_slice", [Value("dynamic_update_slice", [x, _, *inner]), _, *outer]) if (
            inner == outer
        ):
            yield again(v, x)


@rewrite(
    "an update of a filled tensor at a constant start is a pad",
    "that the start is clamped if the update overhangs",
    lambda b, x, start: b.dynamic_update_slice(
        b.fill_constant([5], 0.0, dtype=x.dtype), x, [b.fill_constant([], start, dtype="int32")]
    ),
    right=[ramp(3), 1],
    wrong=[ramp(3), 3],
)
def _(v: Value) -> Found:
    match v:
        case Value("dynamic_update_slice", [x, update, *starts]) if x.number is not None:
            low = [start.number for start in starts]
            if all(start is not None and 0 <= start < size for start, size in zip(low, v.shape, strict=True)):
                yield padded(update, scalar(x.number, v.dtype), low, v.shape)


@rewrite(
    "a clamp of indices is dropped, since a gather clamps them too",
    "that its upper bound may be tighter",
    lambda b, x, i, high: b.gather_general(x, b.clamp(b.like(i, 0), i, b.like(i, high)), [1], [], [0], [0]),
    right=[ramp(5), i32([[-1], [3], [9]]), 4],
    wrong=[ramp(5), i32([[-1], [3], [9]]), 2],
)
def _(v: Value) -> Found:
    match v:
        case Value(
            "gather",
            [
                x,
                Value("clamp", [Value(number=0), indices, Value("constant")])
                | Value("minimum", [indices, Value("constant")]),
            ],
        ):
            yield again(v, x, indices)


@rewrite(
    "y plus a scatter into zeros is a scatter into y",
    "that the scatter may not add",
    lambda b, y, i, updates, op: b.add(y, b.scatter_general([b.like(y, 0)], i, [updates], op, [], [0], [0])[0]),
    right=[ramp(4), i32([[1], [3]]), f32([7, 8]), "add"],
    wrong=[ramp(4), i32([[1], [3]]), f32([7, 8]), "max"],
)
def _(v: Value) -> Found:
    match v:
        case Value("add", [Value("scatter", [Value(number=0), _, _]) as scatter, y]):
            yield again(scatter, y)
