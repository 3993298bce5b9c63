"""Random tensors. Each is a function of its attributes, among them `seed`, which may be any int64.

The same seed, 0 included, gives the same values on every run, and another seed gives others. The stream is not
specified: `run` and `evaluate` differ, and `check` judges range, distribution, independence and seeding.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from cinn_like.ir import FusionClass, TensorType, require
from cinn_like.ir.dtypes import FLOATS, INDICES, UNSIGNED, Array, DTypeLike, DTypes, as_dtype, finfo
from ._arguments import Dims, End, Seed
from ._builder import Builder, op
from ._definition import Arguments, require_dtype
from ._draw import Draw


def diagonal_positions(diag_num: int, diag_step: int) -> Array:
    """The flat positions that `uniform_random` overwrites."""
    return np.array([i * (diag_step + 1) for i in range(diag_num)], np.int64)


def _result(shape: Sequence[int], dtype: DTypeLike, allowed: DTypes) -> TensorType:
    require_dtype("the result", as_dtype(dtype), allowed)
    return TensorType(as_dtype(dtype), tuple(shape))


def _require_finite(result: TensorType, **numbers: float) -> None:
    for name, number in numbers.items():
        require(abs(number) <= float(finfo(result.dtype).max), f"{name} must be finite in {result.dtype}")


def _draw_common(d: Draw) -> Arguments:
    return dict(shape=d.shape(), seed=d.choice((0, d.integer(1, 99), d.integer(-(2**63), 2**63 - 1))), dtype=d.dtype)


def _draw_gaussian(d: Draw) -> Arguments:
    return dict(_draw_common(d), mean=d.choice((0.0, 0.1, -3.0, 100.0)), std=d.choice((0.0, 0.01, 1.0, 1.0, 2.5)))


def _draw_uniform(d: Draw) -> Arguments:
    common, low = _draw_common(d), d.choice((-1.0, 0.0, 0.1, -100.0))
    size, step = int(np.prod(common["shape"])), d.integer(0, 5)
    diagonal = dict(diag_num=d.integer(0, -(-size // (step + 1))), diag_step=step, diag_val=d.choice((1.0, -7.3)))
    return dict(common, min=low, max=low + d.choice((0.0, 0.01, 1.0, 2.0, 100.0)), **(diagonal if d.flip() else {}))


def _draw_randint(d: Draw) -> Arguments:
    limits = np.iinfo(d.dtype)
    low = d.choice((0, 0, -5, 1000, limits.min))
    return dict(_draw_common(d), min=low, max=d.choice((low + 1, low + 2, low + 10, low + 100_000, limits.max + 1)))


class RandomOps(Builder):
    @op(FusionClass.NonFusible, dtypes=FLOATS, draw=_draw_gaussian)
    def gaussian_random(
        self, shape: Dims, mean: float = 0.0, std: float = 1.0, seed: Seed = 0, dtype: DTypeLike = "float32"
    ) -> TensorType:
        """Independent normal values. `std` may be 0, but not negative."""
        result = _result(shape, dtype, FLOATS)
        _require_finite(result, mean=mean, std=std)
        require(std >= 0, "std must not be negative")
        return result

    @op(FusionClass.NonFusible, dtypes=FLOATS, draw=_draw_uniform)
    def uniform_random(
        self,
        shape: Dims,
        min: float = -1.0,
        max: float = 1.0,
        seed: Seed = 0,
        dtype: DTypeLike = "float32",
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> TensorType:
        """Independent values, uniform on [min, max) even after rounding; `min` if the dtype has none in there.

        Then the flat positions i * (diag_step + 1), for i below `diag_num`, are set to `diag_val`. They must exist.
        """
        result = _result(shape, dtype, FLOATS)
        _require_finite(result, min=min, max=max)
        require(min <= max, "min must not be above max")
        require(diag_num >= 0 and diag_step >= 0, "diag_num and diag_step must not be negative")
        last = (diag_num - 1) * (diag_step + 1)
        require(last < result.size, f"the diagonal ends at position {last}, outside the {result.size} elements")
        return result

    @op(FusionClass.NonFusible, dtypes=INDICES, draw=_draw_randint)
    def randint(
        self, shape: Dims, min: int = 0, max: End = 0, seed: Seed = 0, dtype: DTypeLike = "int64"
    ) -> TensorType:
        """Independent integers, uniform on [min, max). `max` must be above `min`, so the defaults alone are refused."""
        result = _result(shape, dtype, INDICES)
        require(max > min, "max must be above min")
        limits = np.iinfo(result.dtype)
        require(limits.min <= min and max - 1 <= limits.max, f"min and max - 1 must fit {result.dtype}")
        return result

    @op(FusionClass.NonFusible, dtypes=UNSIGNED, draw=_draw_common)
    def rng_bit_generator(
        self,
        shape: Dims,
        seed: Seed = 0,
        algorithm: Literal["DEFAULT", "THREE_FRY", "PHILOX"] = "DEFAULT",
        dtype: DTypeLike = "uint32",
        in_two_calls: bool = False,
    ) -> TensorType:
        """StableHLO's rng_bit_generator, with `seed` as its key: independent integers, uniform over the whole dtype.

        With `in_two_calls`, the later half of the first axis comes from a second call, on the first's new state.
        """
        result = _result(shape, dtype, UNSIGNED)
        require(result.rank or not in_two_calls, "in_two_calls needs an axis")
        return result
