"""Ops that combine the elements in each of many windows."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from cinn_like.ir import FusionClass, Node, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import FLOATS, NUMBERS, Array, DType
from ._arguments import Dims, PerAxis, Role, Sizes, kind_of
from ._builder import Builder, op
from ._definition import Arguments, Domains
from ._domains import ordinary, terms
from ._draw import Draw
from ._windows import DataFormat, PaddingAlgorithm, spatial_pads

_LOWER_CASE = kind_of(Literal["max", "avg"])
_ANY_CASE = dataclasses.replace(
    _LOWER_CASE, convert=lambda value: _LOWER_CASE.convert(value.lower() if isinstance(value, str) else value)
)
PoolingType = Annotated[str, _ANY_CASE]

_EMPTY_WINDOW = "every window must hold a cell of x"


@dataclass(frozen=True)
class Sliding:
    """Pooling windows of one length, evenly spaced along an axis of `size` cells."""

    size: int
    kernel: int
    stride: int
    before: int = 0
    after: int = 0
    ceil_mode: bool = False

    @property
    def count(self) -> int:
        room = self.before + self.size + self.after - self.kernel
        return (-(-room // self.stride) if self.ceil_mode else room // self.stride) + 1

    @property
    def last_start(self) -> int:
        return (self.count - 1) * self.stride - self.before

    @property
    def overhang(self) -> int:
        """How far `ceil_mode` takes the last window beyond the padding."""
        return max(self.last_start + self.kernel - self.size - self.after, 0)

    def spans(self, with_padding: bool = False) -> tuple[Array, Array]:
        """Where each window starts, and where it stops."""
        starts = np.arange(self.count) * self.stride - self.before
        limits = (-self.before, self.size + self.after) if with_padding else (0, self.size)
        return starts.clip(*limits), (starts + self.kernel).clip(*limits)


@dataclass(frozen=True)
class Uneven:
    """Adaptive pooling windows, whose `count` does not divide the `size` of their axis."""

    size: int
    count: int

    def spans(self, with_padding: bool = False) -> tuple[Array, Array]:
        edges = np.arange(self.count + 1) * self.size
        return edges[:-1] // self.count, -(-edges[1:] // self.count)


def covered_cells(windows: Sliding | Uneven) -> Array:
    """A row for each window: its cells in order, filled up with the size of the axis, which is no cell."""
    starts, stops = windows.spans()
    cells = starts[:, None] + np.arange((stops - starts).max())
    return np.where(cells < stops[:, None], cells, windows.size)


def _adaptive(size: int, count: int) -> Sliding | Uneven:
    return Uneven(size, count) if size % count else Sliding(size, size // count, size // count)


def _for_both_axes(name: str, values: Sequence[int]) -> tuple[int, int]:
    require(len(values) in (1, 2) and min(values) >= 1, f"{name} must be one or two integers of at least 1")
    return values[0], values[-1]


@dataclass(frozen=True)
class Pooling:
    """What the attributes of `pool2d` come to."""

    input_shape: Shape
    #: By axis: that of the height, then that of the width.
    windows: Mapping[int, Sliding | Uneven]
    is_max: bool
    exclusive: bool

    @classmethod
    def of(
        cls,
        shape: Shape,
        pooling_type: str,
        kernel_size: Sequence[int],
        stride: Sequence[int],
        padding: Sequence[int],
        ceil_mode: bool,
        exclusive: bool,
        global_pooling: bool,
        data_format: DataFormat,
        adaptive: bool,
        padding_algorithm: PaddingAlgorithm,
    ) -> "Pooling":
        require(len(shape) == 4, "x must have rank 4")
        axes = (1, 2) if data_format == "NHWC" else (2, 3)
        sizes = [shape[axis] for axis in axes]
        require(all(sizes), f"{_EMPTY_WINDOW}, so its height and width cannot be 0")
        kernel = (1, 1) if global_pooling else _for_both_axes("kernel_size", kernel_size)
        windows: list[Sliding | Uneven] = []
        if global_pooling or adaptive:
            windows += map(_adaptive, sizes, kernel)
        else:
            strides = _for_both_axes("stride", stride)
            pads = spatial_pads(sizes, kernel, strides, padding, padding_algorithm)
            for size, length, step, (before, after) in zip(sizes, kernel, strides, pads, strict=True):
                sliding = Sliding(size, length, step, before, after, ceil_mode)
                require(sliding.count >= 1, "kernel_size must fit into the padded x")
                require(before < length and sliding.last_start < size, _EMPTY_WINDOW)
                windows.append(sliding)
        return cls(shape, dict(zip(axes, windows, strict=True)), pooling_type == "max", exclusive)

    @property
    def shape(self) -> Shape:
        return tuple(self.windows[a].count if a in self.windows else size for a, size in enumerate(self.input_shape))

    def divisors(self) -> Array:
        """How many cells each average counts. It broadcasts to the result."""
        spans = (windows.spans(with_padding=not self.exclusive) for windows in self.windows.values())
        areas = np.outer(*(stops - starts for starts, stops in spans))
        return np.expand_dims(areas, [axis for axis in range(4) if axis not in self.windows])


@dataclass(frozen=True)
class Window:
    """What the attributes of `reduce_window` say of one axis."""

    size: int
    stride: int = 1
    padding: tuple[int, int] = (0, 0)
    base_dilation: int = 1
    dilation: int = 1

    def count(self, cells: int) -> int:
        padded = cells + max(cells - 1, 0) * (self.base_dilation - 1) + sum(self.padding)
        require(padded >= 0, "paddings must not crop more than an axis holds")
        span = self.dilation * (self.size - 1) + 1
        return max((padded - span) // self.stride + 1, 0)


def windows_of(
    rank: int,
    window: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[Sequence[int]],
    base_dilations: Sequence[int],
    window_dilations: Sequence[int],
) -> list[Window]:
    def positive(name: str, values: Sequence[int]) -> Sequence[int]:
        require(len(values) == rank, f"{name} must have one entry for each axis of x")
        require(all(value >= 1 for value in values), f"each entry of {name} must be at least 1")
        return values

    ones, pairs = [1] * rank, paddings or [(0, 0)] * rank
    require([len(pair) for pair in pairs] == [2] * rank, "paddings must have one [low, high] for each axis of x")
    window, strides = positive("window", window), positive("strides", strides or ones)
    base_dilations = positive("base_dilations", base_dilations or ones)
    window_dilations = positive("window_dilations", window_dilations or ones)
    return list(map(Window, window, strides, [(low, high) for low, high in pairs], base_dilations, window_dilations))


def identity_of(reducer: str, dtype: DType) -> float:
    if reducer == "sum":
        return 0
    lowest, highest = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-math.inf, math.inf)
    return lowest if reducer == "max" else highest


def _draw_pool(d: Draw) -> Arguments:
    x = d.tensor(min_rank=4)
    kernel = [d.integer(1, 4) for _ in range(d.choice([1, 2, 2]))]
    sides = d.choice([(0, -1), (0, 0, -1, -1)])
    return dict(
        x=x,
        pooling_type=d.choice(["max", "avg"]),
        kernel_size=kernel,
        stride=[d.integer(1, 3) for _ in range(d.choice([1, 2, 2]))],
        padding=[d.integer(0, kernel[side] - 1) for side in sides],
        ceil_mode=d.flip(),
        exclusive=d.flip(),
        global_pooling=d.flip(0.08),
        data_format=d.choice(["NCHW", "NHWC", "NHWC", "AnyLayout"]),
        adaptive=d.flip(0.15),
        padding_algorithm=d.choice(["EXPLICIT", "EXPLICIT", "VALID", "SAME"]),
    )


def _draw_pool_grad(d: Draw) -> Arguments:
    attrs = _draw_pool(d)
    x = attrs.pop("x")
    y = d.shaped(Pooling.of(x.shape, **attrs).shape)
    return dict(attrs, x=x, y=y, dy=y)


def _draw_usual_windows(d: Draw, x: TensorType) -> Arguments:
    """Tiles that do not overlap, or running totals along one axis. Compilers have code of their own for both."""
    window, paddings = [1] * x.rank, [[0, 0]] * x.rank
    axis = d.axis(x.rank)
    if d.flip(0.3) and x.size * x.shape[axis] <= 2**20:
        window[axis] = x.shape[axis]
        paddings[axis] = d.choice([[window[axis] - 1, 0], [0, window[axis] - 1]])
        return dict(window=window, paddings=paddings)
    for axis in d.axes(x.rank, at_least=1):
        window[axis] = min(d.choice([2, 3, 4, 32, x.shape[axis]]), x.shape[axis])
        paddings[axis] = [d.integer(-1, 3), d.integer(-1, 3)] if d.flip(0.4) else [0, 0]
    return dict(window=window, strides=window, paddings=paddings)


def _draw_reduce_window(d: Draw) -> Arguments:
    x = d.tensor()
    if x.rank and x.size and d.flip(0.35):
        return dict(_draw_usual_windows(d, x), x=x)

    def optional(entry: Callable[[], Any]) -> list[Any]:
        return [entry() for _ in x.shape] if d.flip() else []

    step = functools.partial(d.choice, [1, 1, 2, 3])
    return dict(
        x=x,
        window=[d.integer(1, min(size, 3) + d.flip(0.1)) for size in x.shape],
        strides=optional(step),
        paddings=optional(lambda: [d.integer(-1, 3), d.integer(-1, 3)]),
        base_dilations=optional(step),
        window_dilations=optional(step),
    )


def _domains(node: Node) -> Domains:
    adds_up = node.attrs.get("pooling_type") == "avg" or node.attrs.get("reducer") == "sum"
    return {"x": terms if adds_up else ordinary}


class PoolOps(Builder):
    @op(FusionClass.OutFusible, dtypes=FLOATS, draw=_draw_pool, domains=_domains, regroups=True)
    def pool2d(
        self,
        x: Variable,
        pooling_type: PoolingType,
        kernel_size: Sizes,
        stride: Sequence[int] = (1, 1),
        padding: Sequence[int] = (0, 0),
        ceil_mode: bool = False,
        exclusive: bool = True,
        global_pooling: bool = False,
        data_format: DataFormat = "NCHW",
        adaptive: bool = False,
        padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    ) -> TensorType:
        """The "max" or "avg" (in either letter case) of each window over the height and width of a 4-D x.

        `kernel_size` and `stride` hold two integers, or one for both axes; `stride` defaults to 1, not to the
        kernel. The first of these that applies decides the windows:

        1. `global_pooling`: one window over everything. Kernel, stride, padding and `adaptive` are ignored.
        2. `adaptive`: `kernel_size` is the size m of the result. Of n cells, window i spans floor(i * n / m) up to
           ceil((i + 1) * n / m). Stride, padding, `ceil_mode` and `exclusive` are ignored.
        3. Otherwise there are (n + pads - kernel) / stride + 1, rounded down, or up with `ceil_mode`; at least 1.

        `padding` is [h, w] or [top, bottom, left, right]. "VALID" replaces it by 0, and "SAME" by what
        ceil(n / stride) windows need, the odd cell at the end. Padding never wins a max, and NaN does. An average
        divides by its cells inside x; with `exclusive=False` padding counts too, but never the overhang of
        `ceil_mode`. Every window must hold a cell of x.
        """
        windows = (kernel_size, stride, padding, ceil_mode, exclusive, global_pooling, data_format, adaptive)
        return TensorType(x.dtype, Pooling.of(x.shape, pooling_type, *windows, padding_algorithm).shape)

    @op(FusionClass.NonFusible, dtypes=FLOATS, draw=_draw_pool_grad, domains={"dy": terms}, regroups=True)
    def pool2d_grad(
        self,
        x: Variable,
        y: Variable,
        dy: Variable,
        pooling_type: PoolingType,
        kernel_size: Sizes,
        stride: Sequence[int] = (1, 1),
        padding: Sequence[int] = (0, 0),
        ceil_mode: bool = False,
        exclusive: bool = True,
        global_pooling: bool = False,
        data_format: DataFormat = "NCHW",
        adaptive: bool = False,
        padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    ) -> TensorType:
        """dx of `y = pool2d(x, ...)` with the same attributes. `dy` has the shape of `y`, whose values are not read.

        A max gives a window's gradient whole to its first maximum in row-major order; where it goes in a window
        with a NaN is unspecified. An average shares it out by the forward divisor. Overlaps add up.
        """
        windows = (kernel_size, stride, padding, ceil_mode, exclusive, global_pooling, data_format, adaptive)
        pooled = Pooling.of(x.shape, pooling_type, *windows, padding_algorithm).shape
        for name, operand in [("y", y), ("dy", dy)]:
            require(operand.shape == pooled, f"{name} must have the shape of the pooled x, {list(pooled)}")
        return x.type

    @op(FusionClass.OutFusible, dtypes=NUMBERS, draw=_draw_reduce_window, domains=_domains)
    def reduce_window(
        self,
        x: Variable,
        reducer: Literal["sum", "max", "min"],
        window: Dims,
        strides: PerAxis = (),
        paddings: Annotated[Sequence[Sequence[int]], Role.PER_AXIS] = (),
        base_dilations: PerAxis = (),
        window_dilations: PerAxis = (),
    ) -> TensorType:
        """StableHLO's reduce_window, at any rank. Each list has one entry an axis; an empty one changes nothing.

        The reducer's identity is 0, or the dtype's lowest or highest value (-inf, +inf). First base dilation - 1
        identities go between neighbours, and [low, high] of `paddings` at the ends, where a negative number crops:
        that gives p cells. A window of k cells, its dilation d apart, spans w = d * (k - 1) + 1 and starts every
        s (stride) cells, so there are floor((p - w) / s) + 1 windows, or none if w > p. A window without a cell
        of x gives the identity. NaN wins a max or min.
        """
        windows = windows_of(x.rank, window, strides, paddings, base_dilations, window_dilations)
        return TensorType(x.dtype, tuple(map(Window.count, windows, x.shape)))
