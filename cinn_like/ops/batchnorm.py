"""Batch normalisation.

x has rank 2 to 5. Its C channels are axis 1 for `data_layout="NCHW"`, and the last axis for "NHWC". The per-channel
operands have the shape (C,) and share one dtype: that of x, or float32 when x is a 16-bit float. The per-channel
results have that dtype too.
"""

import functools
import typing
from typing import Literal

from cinn_like.ir import FusionClass, TensorType, Variable, require
from cinn_like.ir.dtypes import FLOAT32, FLOATS, HALVES, accumulator
from ._builder import Builder, op
from ._definition import Arguments, OnGpu
from ._domains import positive, terms
from ._draw import Draw

DataLayout = Literal["NCHW", "NHWC"]

_PARAMETERS = ("scale", "bias", "mean", "variance")
_SAVED = ("scale", "save_mean", "save_variance")

_normalisation = functools.partial(op, dtypes=FLOATS, regroups=True, on_gpu=OnGpu.SEVERAL_REDUCTIONS)


def channel_axis(rank: int, data_layout: DataLayout) -> int:
    require(2 <= rank <= 5, "x must have rank 2 to 5")
    return 1 if data_layout == "NCHW" else rank - 1


def batch_axes(rank: int, data_layout: DataLayout) -> tuple[int, ...]:
    """The axes that a channel's statistics are taken over."""
    return tuple(axis for axis in range(rank) if axis != channel_axis(rank, data_layout))


def _per_channel(x: Variable, data_layout: DataLayout, scale: Variable, **others: Variable) -> TensorType:
    """The type that the per-channel operands share."""
    channels = x.shape[channel_axis(x.rank, data_layout)]
    require(
        scale.dtype in (x.dtype, accumulator(x.dtype)),
        "scale must have the dtype of x, or float32 when x is a 16-bit float",
    )
    for name, operand in dict(scale=scale, **others).items():
        require(operand.shape == (channels,), f"{name} must have one element a channel, the shape [{channels}]")
        require(operand.dtype == scale.dtype, f"{name} must have the dtype of scale")
    return scale.type


def _draw_call(d: Draw, per_channel: tuple[str, ...]) -> Arguments:
    x, data_layout = d.tensor(min_rank=2, max_rank=5), d.choice(typing.get_args(DataLayout))
    dtype = FLOAT32 if d.dtype in HALVES and d.flip() else d.dtype
    operands = dict.fromkeys(per_channel, TensorType(dtype, (x.shape[channel_axis(x.rank, data_layout)],)))
    return dict(operands, x=x, epsilon=d.choice([1e-5, 1e-3, 0.25]), data_layout=data_layout)


def _draw_batchnorm(d: Draw) -> Arguments:
    return dict(_draw_call(d, _PARAMETERS), momentum=d.choice([0.9, 0.25, 0.0, 1.0]))


def _draw_grad(d: Draw) -> Arguments:
    call = _draw_call(d, _SAVED)
    return dict(call, dy=call["x"])


class BatchnormOps(Builder):
    @_normalisation(
        lambda arguments: FusionClass.Broadcast if arguments["is_test"] else FusionClass.Reduction,
        own_dtypes=dict.fromkeys(_PARAMETERS, FLOATS),
        draw=_draw_batchnorm,
        domains={"variance": positive},
    )
    def batchnorm(
        self,
        x: Variable,
        scale: Variable,
        bias: Variable,
        mean: Variable,
        variance: Variable,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        data_layout: DataLayout = "NCHW",
        is_test: bool = True,
    ) -> list[TensorType]:
        """[y], where y = scale * (x - mean) / sqrt(variance + epsilon) + bias.

        With `is_test=False`: [y, batch_mean, batch_variance, new_mean, new_variance]. y then uses the batch's own
        mean and biased variance, which are NaN for an empty batch, and new = momentum * given + (1 - momentum) * batch.
        """
        statistic = _per_channel(x, data_layout, scale, bias=bias, mean=mean, variance=variance)
        return [x.type] if is_test else [x.type, *[statistic] * 4]

    @_normalisation(
        FusionClass.Reduction,
        own_dtypes=dict.fromkeys(_SAVED, FLOATS),
        draw=_draw_grad,
        domains={"dy": terms, "save_variance": positive},
    )
    def batch_norm_grad(
        self,
        dy: Variable,
        x: Variable,
        scale: Variable,
        save_mean: Variable,
        save_variance: Variable,
        epsilon: float = 1e-5,
        data_layout: DataLayout = "NCHW",
    ) -> list[TensorType]:
        """[dx, dscale, dbias] of `batchnorm` in training, given its `batch_mean` and `batch_variance`.

        With r = 1 / sqrt(variance + epsilon), h = (x - mean) * r and m elements a channel: dbias = sum(dy),
        dscale = sum(dy * h), and dx = scale * r * (dy - dbias / m - h * dscale / m).
        """
        statistic = _per_channel(x, data_layout, scale, save_mean=save_mean, save_variance=save_variance)
        require(dy.shape == x.shape, "dy must have the shape of x")
        return [x.type, statistic, statistic]
