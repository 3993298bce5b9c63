"""How Paddle lays the windows of a convolution or a pooling over H and W."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from cinn_like.ir import Variable, require
from .._arguments import integers

Layout: TypeAlias = Literal["NCHW", "NHWC"]


@dataclass(frozen=True)
class Sweep:
    """The windows along one axis."""

    size: int
    #: How many cells a window spans, those that a dilation leaves out included.
    span: int
    stride: int
    low: int
    high: int
    ceil_mode: bool = False

    @property
    def count(self) -> int:
        """Paddle divides as C does, so a window that does not quite fit still counts."""
        room = self.size + self.low + self.high - self.span + (self.stride - 1 if self.ceil_mode else 0)
        return (room // self.stride if room >= 0 else -(-room // self.stride)) + 1

    @property
    def overhang(self) -> int:
        """How far the last window ends beyond x."""
        return (self.count - 1) * self.stride + self.span - self.low - self.size

    @property
    def is_regular(self) -> bool:
        """Whether the first window fits, and each holds a cell of x."""
        fits = self.size > 0 and self.size + self.low + self.high >= self.span
        return fits and 0 <= self.low < self.span and self.high >= 0 and self.overhang < self.span

    def padded_to_same(self) -> "Sweep":
        total = max((-(-self.size // self.stride) - 1) * self.stride + self.span - self.size, 0)
        return replace(self, low=total // 2, high=total - total // 2)


def spatial_axes(layout: Layout) -> tuple[int, int]:
    return (2, 3) if layout == "NCHW" else (1, 2)


def pair(name: str, value: Any) -> list[int]:
    both = [value] * 2 if type(value) is int else integers(name, value)
    require(len(both) == 2 and min(both) > 0, f"{name} must be a positive integer, or two")
    return both


def is_named(padding: Any, name: str) -> bool:
    return isinstance(padding, str) and padding.upper() == name


def sweeps(
    x: Variable, layout: Layout, spans: list[int], strides: list[int], padding: Any, ceil_mode: bool = False
) -> list[Sweep]:
    require(x.rank == 4, "x must have rank 4")
    sides = _sides(0 if is_named(padding, "SAME") or is_named(padding, "VALID") else padding, layout)
    axes = zip(spatial_axes(layout), spans, strides, sides[::2], sides[1::2], strict=True)
    found = [Sweep(x.shape[axis], span, stride, low, high, ceil_mode) for axis, span, stride, low, high in axes]
    found = [sweep.padded_to_same() for sweep in found] if is_named(padding, "SAME") else found
    require(all(sweep.count >= 0 for sweep in found), "the window is larger than x with its padding")
    return found


def _sides(padding: Any, layout: Layout) -> list[int]:
    """Top, bottom, left and right."""
    if type(padding) is int:
        return [padding] * 4
    if isinstance(padding, list | tuple) and len(padding) == 4 and isinstance(padding[0], list | tuple):
        pairs = [integers("padding", each) for each in padding]
        others = [each for axis, each in enumerate(pairs) if axis not in spatial_axes(layout)]
        require(others == [[0, 0]] * 2, "the batch and the channels cannot be padded")
        padding = [side for axis in spatial_axes(layout) for side in pairs[axis]]
    sides = integers("padding", padding)
    require(len(sides) in (2, 4), 'padding must be "SAME", "VALID", an integer, two, four, or four pairs')
    return sides if len(sides) == 4 else [side for side in sides for _ in range(2)]


def swept_shape(x: Variable, layout: Layout, counts: list[int], channels: int | None = None) -> list[int]:
    channels = x.shape[layout.index("C")] if channels is None else channels
    return [x.shape[0], channels, *counts] if layout == "NCHW" else [x.shape[0], *counts, channels]
