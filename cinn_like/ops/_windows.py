"""Layout and padding of an image, as convolution and pooling share them."""

from collections.abc import Sequence
from typing import Literal

from cinn_like.ir import require

#: "AnyLayout" means "NCHW".
DataFormat = Literal["NCHW", "NHWC", "AnyLayout"]
PaddingAlgorithm = Literal["EXPLICIT", "VALID", "SAME"]

#: ((top, bottom), (left, right))
Pads = tuple[tuple[int, int], tuple[int, int]]


def spatial_pads(
    sizes: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    algorithm: PaddingAlgorithm,
) -> Pads:
    """The padding in force. `sizes`, `kernel` and `strides` are for height and width, and already checked."""
    require(len(paddings) in (2, 4), "padding must be [h, w] or [top, bottom, left, right]")
    require(min(paddings) >= 0, "padding must not be negative")
    if algorithm == "VALID":
        return (0, 0), (0, 0)
    if algorithm == "SAME":
        return _same(sizes[0], kernel[0], strides[0]), _same(sizes[1], kernel[1], strides[1])
    if len(paddings) == 2:
        return (paddings[0], paddings[0]), (paddings[1], paddings[1])
    return (paddings[0], paddings[1]), (paddings[2], paddings[3])


def _same(size: int, kernel: int, stride: int) -> tuple[int, int]:
    windows = -(-size // stride)
    total = max((windows - 1) * stride + kernel - size, 0)
    return total // 2, total - total // 2
