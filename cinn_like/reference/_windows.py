"""Which cells of a tensor each window covers."""

import math
from collections.abc import Sequence

import numpy as np

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import Array
from cinn_like.ops.pool import Window


def cells_along(size: int, window: Window) -> Array:
    """A row for each window of one axis. An entry of `size` stands for padding, or a gap between cells."""
    starts = np.arange(window.count(size))[:, None] * window.stride - window.padding[0]
    cells, between = np.divmod(starts + np.arange(window.size) * window.dilation, window.base_dilation)
    return np.where((between == 0) & (cells >= 0) & (cells < size), cells, size)


def cells_of(shape: Shape, windows: Sequence[Window]) -> Array:
    """Flat positions, with an axis for each axis of windows and then one for each axis within a window.

    An entry one past the last position stands for no cell.
    """
    rank, flat, is_missing = len(shape), np.array(0), np.array(False)
    for axis, (size, window) in enumerate(zip(shape, windows, strict=True)):
        others = [other for other in range(2 * rank) if other % rank != axis]
        cells = np.expand_dims(cells_along(size, window), others)
        flat, is_missing = flat * size + cells, is_missing | (cells == size)
    return np.where(is_missing, math.prod(shape), flat)
