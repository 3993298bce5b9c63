"""Functions that real programs use, and that StableHLO or CHLO has an op for. None of them broadcasts."""

from cinn_like.ir import FusionClass, TensorType, Variable, require
from cinn_like.ir.dtypes import COMPLEX, FLOATS
from ._builder import Builder, op
from ._domains import between, positive, with_ties
from ._draw import draw_alike
from .unary import unary

_TIES = {"x": with_ties, "y": with_ties}


class SpecialOps(Builder):
    @unary(FLOATS + COMPLEX, positive)
    def log1p(self, x: Variable) -> TensorType:
        """log(1 + x), accurate for small x too."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def expm1(self, x: Variable) -> TensorType:
        """exp(x) - 1, accurate for small x too."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def logistic(self, x: Variable) -> TensorType:
        """What `sigmoid` means, as StableHLO's own op. JAX lowers `sigmoid` to an exponential and a quotient."""
        return x.type

    @unary(FLOATS)
    def round_away(self, x: Variable) -> TensorType:
        """Rounds to the nearest whole number, ties away from zero. `round` takes ties to even."""
        return x.type

    @unary(FLOATS, between(-3, 3))
    def erfc(self, x: Variable) -> TensorType:
        """1 - erf(x), accurate for large x too."""
        return x.type

    @unary(FLOATS, between(-0.99, 0.99))
    def erf_inv(self, x: Variable) -> TensorType:
        """The inverse of `erf`: infinite at -1 and 1, NaN beyond."""
        return x.type

    @unary(FLOATS, positive)
    def lgamma(self, x: Variable) -> TensorType:
        """The logarithm of the gamma function's magnitude: +inf at 0 and the negative integers."""
        return x.type

    @unary(FLOATS, positive)
    def digamma(self, x: Variable) -> TensorType:
        """The derivative of `lgamma`. It is unspecified at the poles: 0 and the negative integers."""
        return x.type

    @op(FusionClass.ElementWise, dtypes=FLOATS, draw=draw_alike("x", "y"), domains=_TIES, has_gradient=False)
    def nextafter(self, x: Variable, y: Variable) -> TensorType:
        """The neighbour of x in the direction of y, or y if they are equal."""
        require(x.shape == y.shape, "x and y must have equal shapes")
        return x.type

    @op(FusionClass.ElementWise, dtypes=FLOATS, draw=draw_alike("x", "y", "z"), regroups=True)
    def fma(self, x: Variable, y: Variable, z: Variable) -> TensorType:
        """x * y + z, rounded once. It is `unsupported` on a jaxlib whose StableHLO has no such op, such as 0.10.2."""
        require(x.shape == y.shape == z.shape, "x, y and z must have equal shapes")
        return x.type
