"""Ops that sample an image, or lay out the points at which to sample it."""

from math import inf, nan

from cinn_like.testing import (
    FLOATS,
    SCATTERED,
    SPECIALS,
    WIDE_FLOATS,
    OpTest,
    cases,
    f32,
    f64,
    i32,
    main,
    one_of,
    planted,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    undeclared,
    uniform,
)

PIXELS = (*FLOATS, "int32")
FILTERS = ["bilinear", "bicubic"]
MODES = ["nearest", *FILTERS]

RESIZINGS = [
    dict(x=tensor(*shape), out_shape=out_shape)
    for shape, out_shape in [
        ((1, 1, 1, 1), (1, 1)),
        ((2, 3, 1, 7), (4, 1)),
        ((16, 8, 4, 2), (8, 4)),
        ((1, 2, 37, 11), (13, 29)),
        ((1, 1, 3, 2048), (2, 1025)),
        ((1, 1, 1024, 2), (2049, 3)),
        ((0, 3, 4, 5), (2, 7)),
        ((2, 0, 4, 5), (2, 7)),
    ]
]
LARGE_RESIZINGS = one_of(
    [dict(x=tensor(1, 3, 67, 65), out_shape=(150, 147)), dict(x=tensor(1, 1, 2, 32771), out_shape=(1, 65539))]
)


def grids(*out_shapes):
    """Rows of an `out_shape` and the theta that goes with it."""
    return [dict(theta=tensor(shape[0], len(shape) - 2, len(shape) - 1), out_shape=shape) for shape in out_shapes]


class TestImageShape(OpTest):
    resize = cases(RESIZINGS, ops="resize", mode=one_of(MODES))
    planes = cases(
        grids((1, 1, 1, 1), (20, 2, 5, 7), (2, 1, 3, 2048), (1024, 1, 2, 1), (2048, 1, 1, 2)), ops="affine_grid"
    )
    volumes = cases(grids((1, 1, 1, 1, 1), (3, 2, 4, 1, 6), (2, 1, 37, 11, 5)), ops="affine_grid")
    empty_planes = cases(grids((0, 2, 3, 4), (2, 0, 3, 4), (2, 2, 0, 4), (2, 2, 3, 0)), ops="affine_grid")
    empty_volumes = cases(
        grids((0, 2, 3, 4, 5), (2, 0, 3, 4, 5), (2, 2, 0, 4, 5), (2, 2, 3, 0, 5), (2, 2, 3, 4, 0)),
        ops="affine_grid",
        align_corners=False,
    )


class TestImageDtype(OpTest):
    resize = cases(ops="resize", dtypes=PIXELS, x=tensor(2, 3, 5, 67), out_shape=(9, 41), mode=MODES)
    affine_grid = cases(grids((5, 3, 4, 67), (2, 3, 3, 4, 19)), ops="affine_grid", dtypes=WIDE_FLOATS)


class TestImageAttr(OpTest):
    scales = cases(ops="resize", x=tensor(1, 2, 6, 9), out_shape=[(6, 9), (18, 3)], mode=MODES)
    # In floats, 49 * (2 / 98) falls short of 1.
    nearest_on_a_boundary = cases(ops="resize", x=f32(1, 1, 2, 14), out_shape=(98, 46), mode="nearest")
    corners = cases(grids((2, 3, 4, 5), (2, 3, 1, 5), (2, 3, 4, 5, 1)), ops="affine_grid", align_corners=[False, True])


class TestImageValues(OpTest):
    moved_exactly = cases(
        ops="resize", dtypes=PIXELS, x=tensor(1, 2, 7, 9).of(SPECIALS), out_shape=(11, 20), mode="nearest"
    )
    specials = cases(
        ops="resize", dtypes=PIXELS, x=tensor(1, 4, 17, 19).of(sprinkled(0.08)), out_shape=(22, 30), mode=FILTERS
    )
    every_magnitude = cases(ops="resize", dtypes=FLOATS, x=tensor(1, 512, 2, 2).of(SCATTERED), out_shape=(1, 4))
    truncation = cases(
        ops="resize",
        x=[i32(1, 2, 7, 9).of(data) for data in (uniform(-9, 9), repeating(2**24 + 1))],
        out_shape=(10, 13),
        mode=FILTERS,
    )
    large_images = cases(LARGE_RESIZINGS, ops="resize", dtypes=PIXELS, mode=one_of(MODES))
    special_thetas = cases(
        ops="affine_grid",
        dtypes=WIDE_FLOATS,
        theta=[tensor(67, 2, 3).of(data) for data in (sprinkled(0.3), SCATTERED)],
        out_shape=(67, 1, 4, 6),
    )
    lone_special = cases(
        ops="affine_grid",
        dtypes=WIDE_FLOATS,
        theta=one_of(tensor(2, 3, 4).of(planted(*what)) for what in [(nan, "first"), (inf, "inside"), (-inf, "last")]),
        out_shape=(2, 1, 4, 16, 34),
    )
    large_grids = cases(grids((2, 1, 129, 131)), ops="affine_grid", dtypes=WIDE_FLOATS, align_corners=[False, True])


class TestImageConstant(OpTest):
    resize = cases(ops="resize", dtypes=["float32"], x=tensor(1, 2, 4, 5).constant(), out_shape=(7, 3), mode=MODES)
    affine_grid = cases(ops="affine_grid", theta=tensor(2, 2, 3).constant(), out_shape=(2, 1, 3, 4))


class TestImageGrad(OpTest):
    modes = cases(ops="resize", x=f32(1, 2, 3, 5), out_shape=(5, 3), mode=MODES, grad=True)
    double = cases(ops="resize", x=f64(1, 1, 4, 3), out_shape=(3, 7), mode="bicubic", grad=True)
    empty = cases(ops="resize", x=f32(0, 2, 3, 3), out_shape=(2, 4), grad=True)
    grid = cases(grids((2, 1, 3, 4), (0, 1, 3, 4), (2, 1, 0, 4)), ops="affine_grid", dtypes=["float32"], grad=True)
    volume = cases(ops="affine_grid", theta=f64(2, 3, 4), out_shape=(2, 1, 2, 3, 2), align_corners=False, grad=True)


class TestImageSharded(OpTest):
    resize = sharded(cases(ops="resize", x=tensor(1, 1, 5, 8), out_shape=(8, 3), mode="bilinear"))


class TestImageInvalid(OpTest):
    pixel_dtype = refusals(
        "dtype must be one of", ops="resize", dtypes=undeclared, x=tensor(1, 1, 2, 2), out_shape=(3, 3)
    )
    rank = refusals("must have rank 4", ops="resize", x=tensor(2, 3, 4), out_shape=(3, 3))
    no_cell = refusals("no cell to read", ops="resize", x=[tensor(1, 2, 0, 4), tensor(1, 2, 4, 0)], out_shape=(3, 3))
    size = refusals("out_shape must be [h, w]", ops="resize", x=tensor(1, 1, 2, 2), out_shape=[(3,), (3, 0)])
    mode = refusals("mode must be one of", ops="resize", x=tensor(1, 1, 2, 2), out_shape=(3, 3), mode="area")

    theta_dtype = refusals("dtype must be one of", grids((1, 1, 2, 2)), ops="affine_grid", dtypes=undeclared)
    theta = refusals(
        "theta must have", ops="affine_grid", theta=[tensor(2, 3), tensor(2, 0, 3)], out_shape=(2, 1, 3, 3)
    )
    grid_rank = refusals("must be [N, C, D, H, W]", ops="affine_grid", theta=tensor(2, 3, 4), out_shape=(2, 1, 3, 3))
    negative = refusals("must not be negative", grids((2, 1, -1, 3)), ops="affine_grid")
    batch = refusals("must start with theta's N", ops="affine_grid", theta=tensor(0, 2, 3), out_shape=(2, 1, 3, 3))


if __name__ == "__main__":
    main()
