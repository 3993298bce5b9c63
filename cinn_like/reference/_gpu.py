"""What a GPU may do with a convolution beyond adding its terms in any order. docs/numerics.md has the bound."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cinn_like.ir.dtypes import Array, accumulator, finfo
from ._accuracy import accuracy
from ._bounded import Bounded, around, values_only

#: In eps of the image's largest magnitude times the norm of the filter.
_TRANSFORM_ERROR = 64


def may_transform(kernel: Sequence[int], *steps: Sequence[int]) -> bool:
    """Whether cuDNN has an FFT or a Winograd algorithm for a window of these sizes, strides and dilations."""
    has_algorithm = math.prod(kernel) > 1 and all(step == 1 for each in steps for step in each)
    return has_algorithm and accuracy.get().arithmetic.transforms_convolutions


def transformed(direct: Bounded, add_up: Callable[[Array, Array], Array], image: Bounded, kernel: Bounded) -> Bounded:
    """`direct` is the convolution as a sum of products. A transform mixes all the cells of a plane.

    The axes from the third on are the spatial ones, in all three tensors.
    """
    if values_only.get() or not (image.value.size and direct.value.size):
        return direct
    spatial = tuple(range(2, direct.rank))

    def over_planes(a: Array) -> Array:
        return np.broadcast_to(a.max(spatial, keepdims=True), a.shape)

    def reached(in_image: Array, in_kernel: Array) -> Array:
        ones = np.ones(image.shape), np.ones(kernel.shape)
        return np.asarray(add_up(in_image.astype(float), ones[1]) + add_up(ones[0], in_kernel.astype(float)) > 0)

    unusable = [~np.isfinite(x.wide) | x.poison for x in (image, kernel)]
    sizes = [np.where(mask, 0, abs(x.wide)) for x, mask in zip((image, kernel), unusable, strict=True)]
    scale = over_planes(np.sqrt(add_up(over_planes(sizes[0]) ** 2, sizes[1] ** 2)))
    info = finfo(accumulator(direct.dtype))
    in_doubt = scale * math.prod(image.shape[2:]) > float(info.max)
    if any(mask.any() for mask in unusable):
        in_doubt = in_doubt | over_planes(reached(*map(over_planes, unusable)))
        in_doubt = in_doubt & ~reached(np.isnan(image.wide), np.isnan(kernel.wide))
    radius = direct.radius + _TRANSFORM_ERROR * float(info.eps) * scale
    return around(direct.dtype, direct.wide, radius, direct.poison | in_doubt)
