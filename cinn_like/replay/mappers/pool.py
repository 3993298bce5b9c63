"""Pooling."""

from dataclasses import replace
from typing import Any, Literal

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import INT32, finfo
from cinn_like.ops import ordinary
from .._arguments import integers
from .._graph import Graph
from .._mapper import maps
from ._promotion import require_float
from ._windows import Layout, Sweep, is_named, pair, spatial_axes, sweeps, swept_shape


@maps("nn.functional.avg_pool2d")
def avg_pool2d(
    g: Graph,
    x: Variable,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: Layout = "NCHW",
) -> Variable:
    both = _sweeps(x, data_format, kernel_size, stride, padding, ceil_mode)
    if all(sweep.is_regular for sweep in both):
        y = _pool(g, x, "avg", both, data_format, exclusive)
    else:
        counted = both if exclusive else [replace(s, size=s.size + s.low + s.high, low=0, high=0) for s in both]
        ones = g.filled(swept_shape(x, data_format, [sweep.size for sweep in counted], 1), 1, x.dtype)
        y = g.divide(_reduce(g, x, "sum", both, data_format), _reduce(g, ones, "sum", counted, data_format))
    if divisor_override is None:
        return y
    return g.divide(g.scale(y, both[0].span * both[1].span), g.like(y, divisor_override))


@maps("nn.functional.max_pool2d")
def max_pool2d(
    g: Graph,
    x: Variable,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: Layout = "NCHW",
) -> list[Variable]:
    both = _sweeps(x, data_format, kernel_size, stride, padding, ceil_mode)
    if return_mask and is_named(padding, "SAME"):  # Paddle's kernel with a mask knows only explicit padding
        both = _sweeps(x, data_format, kernel_size, stride, 0, ceil_mode)
    if all(sweep.is_regular for sweep in both):
        y = _pool(g, x, "max", both, data_format)
    else:
        y = g.max(_reduce(g, x, "max", both, data_format), g.like(x, float(finfo(x.dtype).min)))
    if not return_mask:
        return [y]
    require(data_format == "NCHW", "return_mask needs NCHW")
    require(all(sweep.low == sweep.high for sweep in both), "return_mask needs equal padding on opposite sides")
    g.require_room([*y.shape, both[0].span, both[1].span])
    starts = [range(-s.low, s.count * s.stride - s.low, s.stride) if y.size else range(0) for s in both]
    rows, columns = ([range(i, i + s.span) for i in each] for s, each in zip(both, starts, strict=True))
    return [y, _first_maxima(g, x, y, rows, columns)]


@maps("nn.functional.adaptive_avg_pool2d")
def adaptive_avg_pool2d(g: Graph, x: Variable, output_size: Any, data_format: Layout = "NCHW") -> Variable:
    return _adaptive(g, x, "avg", output_size, data_format)


@maps("nn.functional.adaptive_max_pool2d")
def adaptive_max_pool2d(g: Graph, x: Variable, output_size: Any, return_mask: bool = False) -> list[Variable]:
    y = _adaptive(g, x, "max", output_size, "NCHW")
    if not return_mask:
        return [y]
    sizes = zip(x.shape[2:], y.shape[2:] if y.size else (0, 0), strict=True)
    rows, columns = ([range(i * n // m, -(-(i + 1) * n // m)) for i in range(m)] for n, m in sizes)
    return [y, _first_maxima(g, x, y, rows, columns)]


def _sweeps(x: Variable, layout: Layout, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool) -> list[Sweep]:
    require_float(x)
    require(not (ceil_mode and is_named(padding, "VALID")), 'ceil_mode cannot go with the padding "VALID"')
    kernel = pair("kernel_size", kernel_size)
    return sweeps(x, layout, kernel, kernel if stride is None else pair("stride", stride), padding, ceil_mode)


def _pool(g: Graph, x: Variable, kind: str, both: list[Sweep], layout: Layout, exclusive: bool = True) -> Variable:
    kernel, strides = [s.span for s in both], [s.stride for s in both]
    sides = [n for s in both for n in (s.low, s.high)]
    return g.pool2d(x, kind, kernel, strides, sides, both[0].ceil_mode, exclusive, data_format=layout)


def _reduce(g: Graph, x: Variable, reducer: Literal["sum", "max"], both: list[Sweep], layout: Layout) -> Variable:
    """For what `pool2d` refuses and Paddle does not: a window that holds no cell of x, or does not fit."""
    if not all(sweep.count for sweep in both):
        return g.empty(swept_shape(x, layout, [sweep.count for sweep in both]), x.dtype)
    along = dict(zip(spatial_axes(layout), both, strict=True))
    each = [along.get(axis, Sweep(size, 1, 1, 0, 0)) for axis, size in enumerate(x.shape)]
    paddings = [[sweep.low, sweep.overhang] for sweep in each]
    return g.reduce_window(x, reducer, [s.span for s in each], [s.stride for s in each], paddings)


def _adaptive(g: Graph, x: Variable, kind: str, output_size: Any, layout: Layout) -> Variable:
    require(x.rank == 4, "x must have rank 4")
    asked = [output_size] * 2 if type(output_size) is int else output_size
    sizes = [x.shape[axis] for axis in spatial_axes(layout)]
    if isinstance(asked, list | tuple):
        require(len(asked) == 2, "output_size must be an integer, or two")
        asked = [size if each is None else each for each, size in zip(asked, sizes, strict=True)]
    counts = integers("output_size", asked)
    require(len(counts) == 2, "output_size must be an integer, or two")
    g.require_room(shape := swept_shape(x, layout, counts))
    if 0 in sizes + counts:
        return g.empty(shape, x.dtype)
    return g.pool2d(x, kind, counts, data_format=layout, adaptive=True)


def _cells(windows: list[range], size: int) -> list[list[int]]:
    """A window that is short, or hangs over an edge, repeats its outermost cell."""
    longest = max(map(len, windows))
    return [[min(max(w.start + k, 0), w.stop - 1, size - 1) % size for k in range(longest)] for w in windows]


def _first_maxima(g: Graph, x: Variable, y: Variable, rows: list[range], columns: list[range]) -> Variable:
    """Where in its plane each window of x first reaches its maximum y; -1 for a window without a cell of x."""
    if 0 in (x.size, y.size):
        return g.empty(y.shape, INT32)
    g.draw(x, ordinary)
    height, width = x.shape[2:]
    i, j = g.constant(_cells(rows, height), "", INT32), g.constant(_cells(columns, width), "", INT32)
    cells = g.gather(g.gather(x, g.reshape(i, [i.size]), 2), g.reshape(j, [j.size]), 3)
    cells = g.reshape(cells, [*x.shape[:2], *i.shape, *j.shape])
    places = g.add(g.reshape(g.scale(i, width), [*i.shape, 1, 1]), j)
    is_maximum = g.equal(cells, g.expand_dims(y, [3, 5]))
    nowhere = g.filled(cells.shape, height * width, INT32)
    first = g.reduce_min(g.select(is_maximum, g.broadcast(places, cells.shape), nowhere), [3, 5])
    return g.select(g.equal(first, g.like(first, height * width)), g.filled(y.shape, -1, INT32), first)
