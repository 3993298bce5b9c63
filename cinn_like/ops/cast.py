"""Ops that change the dtype."""

from cinn_like.ir import FusionClass, Node, TensorType, Variable, require
from cinn_like.ir.dtypes import (
    ALL,
    BOOL,
    EVERY,
    FLOAT8S,
    FLOATS,
    NUMBERS,
    SMALL_FLOATS,
    DTypeLike,
    as_dtype,
    finfo,
    has_value,
    is_float,
    is_integral,
    is_unsigned,
    limits_of,
    part_dtype,
)
from ._builder import Builder, op
from ._definition import Arguments, Caveat, Domains, OnGpu
from ._domains import between, with_ties
from ._draw import Draw


def _castable(node: Node) -> Domains:
    source, target = node.inputs[0].dtype, node.outputs[0].dtype
    if not is_float(source) or has_value(source, "0.0"):
        if target in SMALL_FLOATS:
            return {"x": between(-6 if has_value(target, "0.0") else 1, 6)}
        if target == BOOL:
            return {"x": with_ties}
    if is_integral(source) or not is_integral(target):
        return {}
    highest = min(127, limits_of(target)[1], float(finfo(source).max))
    lowest = 1 if not has_value(part_dtype(source), "0.0") else -0.9 if is_unsigned(target) else -highest
    return {"x": between(lowest, highest)}


def _draw_cast(d: Draw) -> Arguments:
    return dict(x=d.tensor(), dtype=d.choice(ALL))


def _draw_bitcast(d: Draw) -> Arguments:
    x, width = d.tensor(), d.dtype.itemsize
    fitting = [t for t in NUMBERS if t.itemsize <= width or (t.itemsize // width,) == x.shape[-1:]]
    return dict(x=x, dtype=d.choice(fitting))


def _draw_reduce_precision(d: Draw) -> Arguments:
    return dict(x=d.tensor(), exponent_bits=d.choice((8, 5, 4, 3, 11)), mantissa_bits=d.choice((7, 10, 2, 3, 1, 23)))


class CastOps(Builder):
    @op(FusionClass.ElementWise, dtypes=EVERY, draw=_draw_cast, domains=_castable, on_gpu=OnGpu.ONE_INSTRUCTION)
    def cast(self, x: Variable, dtype: DTypeLike) -> TensorType:
        """x as `dtype`.

        Float to integer truncates, and is unspecified for NaN or out of range. Integer to integer wraps.
        To bool is x != 0. To float rounds to nearest even, a narrower float than float32 possibly by way of that.
        A value that a small float has no infinity or no NaN for is unspecified. From complex, the real part is taken.
        """
        return TensorType(as_dtype(dtype), x.shape)

    @op(
        FusionClass.Injective,
        dtypes=NUMBERS + FLOAT8S,
        draw=_draw_bitcast,
        caveat=Caveat(
            "x", "a wider dtype is made of several elements", lambda node: node.outputs[0].rank < node.inputs[0].rank
        ),
        reads_bits=True,
        never_rounds=True,
    )
    def bitcast_convert(self, x: Variable, dtype: DTypeLike) -> TensorType:
        """The bytes of x, little-endian, read as `dtype`.

        A dtype r times narrower adds a last axis of size r; one r times wider takes such an axis away.
        """
        target = as_dtype(dtype)
        require(target in NUMBERS + FLOAT8S, "dtype must not be bool, complex or of 4 bits")
        if target.itemsize < x.dtype.itemsize:
            return TensorType(target, (*x.shape, x.dtype.itemsize // target.itemsize))
        if (ratio := target.itemsize // x.dtype.itemsize) == 1:
            return TensorType(target, x.shape)
        require(x.shape[-1:] == (ratio,), f"the last axis of x must have size {ratio} to make one {target}")
        return TensorType(target, x.shape[:-1])

    @op(FusionClass.ElementWise, dtypes=FLOATS, draw=_draw_reduce_precision, reads_bits=True)
    def reduce_precision(self, x: Variable, exponent_bits: int, mantissa_bits: int) -> TensorType:
        """StableHLO's reduce_precision: x as a float with so many bits would hold it, in the dtype of x.

        The mantissa is rounded to nearest even. With fewer exponent bits than x has, a result that is then too
        large becomes an infinity, and one below the least normal number a zero.
        """
        require(1 <= exponent_bits < 2**31, "exponent_bits must be at least 1, and fit int32")
        require(0 <= mantissa_bits < 2**31, "mantissa_bits must not be negative, and must fit int32")
        return x.type
