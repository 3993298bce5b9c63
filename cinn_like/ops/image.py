"""Ops that sample an image, or lay out the points at which to sample it."""

from typing import Literal

from cinn_like.ir import FusionClass, TensorType, Variable, require
from cinn_like.ir.dtypes import FLOATS, INT32, WIDE_FLOATS
from ._arguments import Sizes
from ._builder import Builder, op
from ._definition import Arguments
from ._draw import Draw


def _draw_resize(d: Draw) -> Arguments:
    return dict(x=d.tensor(min_rank=4), out_shape=[d.integer(1, 12), d.integer(1, 12)])


def _draw_affine_grid(d: Draw) -> Arguments:
    rank = d.integer(2, 3)
    theta = d.shaped(d.offered_or((d.size(), rank, rank + 1)))
    return dict(theta=theta, out_shape=[*theta.shape[:1], *(d.size() for _ in range(rank + 1))])


class ImageOps(Builder):
    @op(FusionClass.NonFusible, dtypes=(*FLOATS, INT32), draw=_draw_resize, regroups=True)
    def resize(
        self, x: Variable, out_shape: Sizes, mode: Literal["nearest", "bilinear", "bicubic"] = "bilinear"
    ) -> TensorType:
        """An NCHW image at the height and width `out_shape`.

        From n cells to m, "nearest" reads cell floor(i * n / m). "bilinear" and "bicubic" sample at
        (i + 0.5) * n / m - 0.5, clamp neighbours to the edge, and do not antialias; the cubic has a = -0.75,
        not the -0.5 of `jax.image`. int32 is interpolated in floating point and truncated, so it may be off by 1.
        Unspecified: an int32 result out of range, and whether a NaN or inf of weight 0 shows.
        """
        require(x.rank == 4, "x must have rank 4")
        require(all(x.shape[2:]), "x has no cell to read if its height or width is 0")
        require(len(out_shape) == 2 and min(out_shape) >= 1, "out_shape must be [h, w], each at least 1")
        return TensorType(x.dtype, (*x.shape[:2], *out_shape))

    @op(FusionClass.NonFusible, dtypes=WIDE_FLOATS, draw=_draw_affine_grid)
    def affine_grid(self, theta: Variable, out_shape: Sizes, align_corners: bool = True) -> TensorType:
        """theta @ (x, y[, z], 1) at each point of a grid, x running along the width.

        `theta` (N, 2, 3) with `out_shape` [N, C, H, W] gives (N, H, W, 2), and (N, 3, 4) with [N, C, D, H, W] gives
        (N, D, H, W, 3). C is unused, and any size may be 0. The n coordinates of an axis are linspace(-1, 1, n),
        so -1 for n = 1, or without `align_corners` (2 * i + 1) / n - 1.
        """
        require(theta.shape[1:] in [(2, 3), (3, 4)], "theta must have the shape [N, 2, 3] or [N, 3, 4]")
        batch, rank = theta.shape[:2]
        axes = "N, C, D, H, W" if rank == 3 else "N, C, H, W"
        require(len(out_shape) == rank + 2, f"out_shape must be [{axes}] for this theta")
        require(min(out_shape) >= 0, "out_shape must not be negative")
        require(out_shape[0] == batch, f"out_shape must start with theta's N, {batch}")
        return TensorType(theta.dtype, (batch, *out_shape[2:], rank))
