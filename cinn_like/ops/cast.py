"""Ops that change the dtype."""

from cinn_like.ir import FusionClass, Node, TensorType, Variable, require
from cinn_like.ir.dtypes import ALL, INTEGERS, NUMBERS, DTypeLike, as_dtype, is_float
from ._builder import Builder, op
from ._definition import Arguments, Caveat, Domains, OnGpu
from ._domains import between, with_ties
from ._draw import Draw


def _castable(node: Node) -> Domains:
    target = node.outputs[0].dtype
    if is_float(node.inputs[0].dtype) and target in INTEGERS:
        return {"x": between(-0.9 if target.kind == "u" else -127, 127)}
    return {"x": with_ties} if target.kind == "b" else {}


def _draw_bitcast(d: Draw) -> Arguments:
    x = d.tensor()
    fitting = [
        t for t in NUMBERS if t.itemsize <= x.dtype.itemsize or (t.itemsize // x.dtype.itemsize,) == x.shape[-1:]
    ]
    return dict(x=x, dtype=d.choice(fitting))


class CastOps(Builder):
    @op(
        FusionClass.ElementWise,
        dtypes=ALL,
        draw=lambda d: dict(x=d.tensor(), dtype=d.choice(ALL)),
        domains=_castable,
        on_gpu=OnGpu.ONE_INSTRUCTION,
    )
    def cast(self, x: Variable, dtype: DTypeLike) -> TensorType:
        """x as `dtype`.

        Float to integer truncates, and is unspecified for NaN or out of range. Integer to integer wraps.
        To bool is x != 0. To float rounds to nearest even, a 16-bit float possibly by way of float32.
        """
        return TensorType(as_dtype(dtype), x.shape)

    @op(
        FusionClass.Injective,
        dtypes=NUMBERS,
        draw=_draw_bitcast,
        caveat=Caveat(
            "x", "a wider dtype is made of several elements", lambda node: node.outputs[0].rank < node.inputs[0].rank
        ),
        reads_bits=True,
    )
    def bitcast_convert(self, x: Variable, dtype: DTypeLike) -> TensorType:
        """The bytes of x, little-endian, read as `dtype`.

        A dtype r times narrower adds a last axis of size r; one r times wider takes such an axis away.
        """
        target = as_dtype(dtype)
        require(target in NUMBERS, "dtype must not be bool")
        if target.itemsize < x.dtype.itemsize:
            return TensorType(target, (*x.shape, x.dtype.itemsize // target.itemsize))
        if (ratio := target.itemsize // x.dtype.itemsize) == 1:
            return TensorType(target, x.shape)
        require(x.shape[-1:] == (ratio,), f"the last axis of x must have size {ratio} to make one {target}")
        return TensorType(target, x.shape[:-1])
