"""Random tensors, and dropout."""

from typing import Literal

import numpy as np

from cinn_like.ir import TensorType, Variable, require
from cinn_like.ir.dtypes import FLOAT32, Array, DType
from cinn_like.ops import between
from .._arguments import Ints, Scalar
from .._graph import Graph
from .._mapper import maps
from ._promotion import require_float


@maps("standard_normal")
def standard_normal(g: Graph, shape: Ints, dtype: DType | None = None) -> Variable:
    g.require_room(shape)
    return g.gaussian_random(shape, seed=g.seed, dtype=dtype or FLOAT32)


@maps("normal")
def normal(g: Graph, mean: Variable | float = 0.0, std: Variable | float = 1.0, shape: Ints | None = None) -> Variable:
    if isinstance(mean, Variable):
        model = mean
    elif isinstance(std, Variable):
        model = std
    else:
        require(shape is not None, "shape is needed unless mean or std is a tensor")
        g.require_room(shape or [])
        return g.gaussian_random(shape or [], mean, abs(std), g.seed)
    require_float(model)
    if isinstance(std, Variable):
        g.draw(std, between(0.5, 2))
        require(std.size == model.size or model.size == 0, "mean and std must have as many elements")
        std = g.reshape(g.to(std, model.dtype), model.shape)
    spread = g.multiply(g.noise(model.shape, model.dtype, _gaussian), g.beside(model, std))
    return g.add(spread, g.beside(model, mean))


def _gaussian(rng: np.random.Generator, x: TensorType) -> Array:
    return np.asarray(rng.standard_normal(x.shape)).astype(x.dtype)


@maps("nn.functional.dropout")
def dropout(
    g: Graph,
    x: Variable,
    p: Scalar = 0.5,
    axis: Ints | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: Literal["upscale_in_train", "downscale_in_infer"] = "upscale_in_train",
) -> Variable:
    if p == 0:
        return g.identity(x)
    require_float(x)
    require(axis is None or not inplace, "dropout along axes cannot be in place")
    upscales = mode == "upscale_in_train"
    if isinstance(p, Variable):
        g.draw(p, between(0.1, 0.9))
        kept = g.subtract(g.like(x, 1), g.like(x, p))
        if not training:
            return g.identity(x) if upscales else g.multiply(x, kept)
    else:
        require(0 <= p <= 1, "p must be from 0 to 1")
        kept = g.like(x, 1 - p)
        if not training:
            return g.dropout_infer(x, p, "upscale_in_train" if upscales else "downgrade_in_infer")
    require(axis is None or (axis and all(0 <= a < x.rank for a in axis)), f"axis must be from 0 to {x.rank - 1}")
    noise = g.noise([n if axis is None or a in axis else 1 for a, n in enumerate(x.shape)], FLOAT32, between(0, 0.999))
    stays = g.broadcast(g.greater_equal(noise, g.like(noise, p)), x.shape)
    return g.select(stays, g.divide(x, kept) if upscales and p != 1 else x, g.filled(x.shape, 0, x.dtype))
