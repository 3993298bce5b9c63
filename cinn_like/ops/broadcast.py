"""Ops in which one element of an operand feeds many results."""

from collections.abc import Sequence

import numpy as np

from cinn_like.ir import FusionClass, Node, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import ALL, BOOL, EVERY, FLOATS, INDICES, NUMBERS, Array, DTypeLike, as_dtype
from ._arguments import Axes, Axis, Dims, Size
from ._axes import broadcast_shape, checked_axes, checked_axis
from ._builder import Builder, op
from ._definition import Arguments, Domains
from ._domains import between
from ._draw import Draw


def placed_axes(shape: Shape, out_shape: Shape, broadcast_axes: Sequence[int] | None) -> tuple[int, ...]:
    """The axis of the result that each axis of `shape` becomes in `broadcast_to`."""
    rank = len(out_shape)
    require(len(shape) <= rank, "out_shape must have at least the rank of x")
    if broadcast_axes is None:
        axes = tuple(range(rank - len(shape), rank))
        if len(shape) == 1 and shape[0] not in (1, out_shape[-1]) and shape[0] in out_shape:
            axes = (out_shape.index(shape[0]),)
    else:
        require(len(broadcast_axes) == len(shape), "broadcast_axes must have one entry for each axis of x")
        axes = checked_axes(broadcast_axes, rank, "broadcast_axes")
        require(list(axes) == sorted(axes), "broadcast_axes must be increasing")
    for size, axis in zip(shape, axes, strict=True):
        require(size in (1, out_shape[axis]), f"x cannot stretch from size {size} to {out_shape[axis]} on axis {axis}")
    return axes


def _about_a_tolerance_apart(node: Node) -> Domains:
    """Two clusters: at 0, where `atol` decides, and at -3, where `rtol` matters too."""
    rtol, atol = (min(100, abs(node.attrs[name])) for name in ("rtol", "atol"))

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        centre = rng.choice([0, -3], x.shape)
        return np.asarray(centre + rng.uniform(-1.5, 1.5, x.shape) * (atol + rtol * abs(centre))).astype(x.dtype)

    return {"x": draw, "y": draw}


def _one_hot_domains(node: Node) -> Domains:
    """Some indices are out of range, and the two values still differ once they are cast."""
    off = between(0, 0) if node.outputs[0].dtype.kind in "ub" else between(-100, -1)
    return {"indices": between(-1, node.attrs["depth"]), "on_value": between(1, 100), "off_value": off}


def _draw_isclose(d: Draw) -> Arguments:
    whole = d.tensor()
    part = d.shaped(d.broadcastable(whole.shape))
    x, y = (part, whole) if d.flip() else (whole, part)
    return dict(x=x, y=y, rtol=d.choice((1e-5, 0, 0.01, 0.5)), atol=d.choice((1e-8, 0, 0.25)))


def _draw_broadcast_to(d: Draw) -> Arguments:
    x = d.tensor()
    rank, implicit = x.rank + d.integer(0, 2), d.flip()
    axes = range(rank - x.rank, rank) if implicit and x.rank != 1 else sorted(d.rng.permutation(rank)[: x.rank])
    kept = {axis: size for axis, size in zip(axes, x.shape, strict=True) if size != 1}
    out_shape = [kept.get(axis, d.size()) for axis in range(rank)]
    return dict(x=x, out_shape=out_shape, broadcast_axes=None if implicit else [a - rank * d.flip() for a in axes])


def _draw_broadcast_tensors(d: Draw) -> Arguments:
    x = d.tensor()
    common = (*d.shape(max_rank=1), *(d.size() if size == 1 else size for size in x.shape))
    return dict(inputs=[x, *(d.shaped(d.broadcastable(common)) for _ in range(d.integer(0, 3)))])


def _draw_repeat(d: Draw) -> Arguments:
    x = d.tensor(min_rank=1)
    return dict(x=x, repeats=d.size(min_size=1), axis=d.axis(x.rank))


def _draw_one_hot(d: Draw) -> Arguments:
    indices = TensorType(d.choice(INDICES), d.shape(max_rank=3))
    on, off = (TensorType(d.dtype if d.flip() else d.choice(ALL), d.choice([(), (1,)])) for _ in range(2))
    depth, axis = d.size(min_size=1), d.integer(-1, indices.rank)
    return dict(indices=indices, on_value=on, off_value=off, depth=depth, axis=axis, dtype=d.dtype)


def _draw_broadcast_in_dim(d: Draw) -> Arguments:
    x = d.tensor()
    shape = [d.size() for _ in range(x.rank + d.integer(0, 2))]
    dimensions = d.rng.permutation(len(shape))[: x.rank].tolist()
    dimensions = dimensions if d.flip() else sorted(dimensions)
    for size, axis in zip(x.shape, dimensions, strict=True):
        shape[axis] = shape[axis] if size == 1 else size
    return dict(x=x, shape=shape, dimensions=dimensions)


def _broadcast_class(arguments: Arguments) -> FusionClass:
    axes = [axis % max(len(arguments["shape"]), 1) for axis in arguments["dimensions"]]
    return FusionClass.Broadcast if axes == sorted(axes) else FusionClass.Injective


def _draw_clamp(d: Draw) -> Arguments:
    x = d.tensor()
    return dict(min=d.choice((x, d.shaped([]))), x=x, max=d.choice((x, d.shaped([]))))


_CLAMP_DOMAINS = {"min": between(-3, 3), "x": between(-9, 9), "max": between(2, 7)}


class BroadcastOps(Builder):
    @op(FusionClass.Broadcast, dtypes=FLOATS, draw=_draw_isclose, domains=_about_a_tolerance_apart)
    def isclose(
        self, x: Variable, y: Variable, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> TensorType:
        """Whether abs(x - y) <= atol + rtol * abs(y), which is not symmetric. x and y broadcast as in NumPy.

        An infinity is close only to itself, and two NaNs only with `equal_nan`. 16-bit floats are compared in float32.
        """
        return TensorType(BOOL, broadcast_shape(x.shape, y.shape))

    @op(FusionClass.Broadcast, dtypes=EVERY, draw=_draw_broadcast_to)
    def broadcast_to(self, x: Variable, out_shape: Dims, broadcast_axes: Axes | None = None) -> TensorType:
        """x broadcast to `out_shape`. Its axis i becomes axis `broadcast_axes[i]`, and has that size or 1.

        `broadcast_axes` must be increasing. Without it, the trailing axes align. Only if that fails and x has rank 1,
        it goes to the first axis of its size: (5,) broadcasts to (4, 5, 3).
        """
        result = TensorType(x.dtype, tuple(out_shape))
        placed_axes(x.shape, result.shape, broadcast_axes)
        return result

    @op(_broadcast_class, dtypes=EVERY, draw=_draw_broadcast_in_dim)
    def broadcast_in_dim(self, x: Variable, shape: Dims, dimensions: Axes) -> TensorType:
        """StableHLO's broadcast_in_dim. Axis i of x becomes axis `dimensions[i]`, and has that size or 1.

        Unlike those of `broadcast_to`, the axes may come in any order, which transposes x.
        """
        axes = checked_axes(dimensions, len(shape), "dimensions")
        require(len(axes) == x.rank, "dimensions must have one entry for each axis of x")
        fits = all(size in (1, shape[axis]) for size, axis in zip(x.shape, axes, strict=True))
        require(fits, "each axis of x must have the size of its place in shape, or 1")
        return TensorType(x.dtype, tuple(shape))

    @op(FusionClass.Broadcast, dtypes=NUMBERS, draw=_draw_clamp, domains=_CLAMP_DOMAINS)
    def clamp(self, min: Variable, x: Variable, max: Variable) -> TensorType:
        """StableHLO's clamp: min(max(x, min), max). A bound has the shape of x, or rank 0. NaN wins."""
        require({min.shape, max.shape} <= {(), x.shape}, "min and max must have the shape of x, or rank 0")
        return x.type

    @op(FusionClass.Broadcast, dtypes=EVERY, draw=_draw_broadcast_tensors)
    def broadcast_tensors(self, inputs: Sequence[Variable]) -> list[TensorType]:
        """A list: each of one or more tensors, broadcast to their common shape as in NumPy, which may have a 0."""
        require(inputs, "inputs must not be empty")
        return [TensorType(inputs[0].dtype, broadcast_shape(*(x.shape for x in inputs)))] * len(inputs)

    @op(FusionClass.Broadcast, dtypes=EVERY, draw=_draw_repeat)
    def repeat(self, x: Variable, repeats: int, axis: Axis) -> TensorType:
        """Each element `repeats` times in a row along `axis`. This is not tiling: [a, b] gives [a, a, b, b]."""
        require(repeats >= 1, "repeats must be at least 1")
        axis = checked_axis(axis, x.rank)
        return TensorType(x.dtype, (*x.shape[:axis], x.shape[axis] * repeats, *x.shape[axis + 1 :]))

    @op(
        FusionClass.Broadcast,
        dtypes=ALL,
        own_dtypes={"indices": INDICES, "on_value": ALL, "off_value": ALL},
        draw=_draw_one_hot,
        domains=_one_hot_domains,
    )
    def one_hot(
        self,
        indices: Variable,
        on_value: Variable,
        off_value: Variable,
        depth: Size,
        axis: Axis = -1,
        dtype: DTypeLike = "float32",
    ) -> TensorType:
        """A new axis of size `depth` that holds `on_value` at each index, and `off_value` elsewhere.

        The two values are variables of shape [1] or [] and of any dtype, cast to `dtype`. `axis` is -1 for the last,
        or from 0 to the rank of `indices`. An index outside [0, depth), a negative one too, gives all `off_value`.
        """
        for name, value in (("on_value", on_value), ("off_value", off_value)):
            require(value.shape in ((), (1,)), f"{name} must have shape [1] or []")
        require(as_dtype(dtype) in ALL, "dtype must not be complex, a small float or a 4-bit integer")
        require(depth >= 1, "depth must be at least 1")
        require(-1 <= axis <= indices.rank, f"axis must be -1, or from 0 to the rank of indices, {indices.rank}")
        axis %= indices.rank + 1
        return TensorType(as_dtype(dtype), (*indices.shape[:axis], depth, *indices.shape[axis:]))
