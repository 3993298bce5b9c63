"""Batch normalisation. The formulas are XLA's, whose ranges also hold what the specification's give."""

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import accumulator
from ._call import Call, reads

_ATTRIBUTES = "epsilon feature_index"


class _Features:
    """Moves between the operand and vectors that have an element for each feature."""

    def __init__(self, call: Call) -> None:
        self._call, self._b, self._axis = call, call.b, call.integer("feature_index")
        self._others = [axis for axis in range(call.x.rank) if axis != self._axis]

    def spread(self, vector: Variable) -> Variable:
        return self._b.broadcast_in_dim(vector, self._call.x.shape, [self._axis])

    def total(self, x: Variable) -> Variable:
        return self._b.reduce([x], [0], "add", self._others)[0]

    def mean(self, x: Variable) -> Variable:
        total = self.total(x)
        return self._b.divide(total, self._number(total, x.size // max(total.size, 1)))

    def inverse_deviation(self, variance: Variable) -> Variable:
        return self._b.rsqrt(self._b.add(variance, self._number(variance, self._call.attributes["epsilon"].value)))

    def normalized(self, mean: Variable, variance: Variable) -> Variable:
        b = self._b
        return b.multiply(b.subtract(self._call.x, self.spread(mean)), self.spread(self.inverse_deviation(variance)))

    def _number(self, like: Variable, number: float) -> Variable:
        """A backend may or may not round it to 16 bits."""
        return self._call.converted(
            self._b.fill_constant(like.shape, number, dtype=accumulator(like.dtype)), like.dtype
        )


def _scaled_and_shifted(call: Call, mean: Variable, variance: Variable) -> Variable:
    b, features, (scale, offset) = call.b, _Features(call), call.operands[1:3]
    return b.add(b.multiply(features.normalized(mean, variance), features.spread(scale)), features.spread(offset))


reads("batch_norm_inference", knows=_ATTRIBUTES)(lambda call: _scaled_and_shifted(call, *call.operands[3:]))


@reads("batch_norm_training", knows=_ATTRIBUTES)
def _batch_norm_training(call: Call) -> list[Variable]:
    b, x, features = call.b, call.x, _Features(call)
    mean = features.mean(x)
    variance = b.subtract(features.mean(b.multiply(x, x)), b.multiply(mean, mean))
    return [_scaled_and_shifted(call, mean, variance), mean, variance]


@reads("batch_norm_grad", knows=_ATTRIBUTES)
def _batch_norm_grad(call: Call) -> list[Variable]:
    b, features, (_, scale, mean, variance, gradient) = call.b, _Features(call), call.operands
    normalized = features.normalized(mean, variance)
    weighted = b.multiply(gradient, normalized)
    through_mean = features.spread(features.mean(gradient))
    through_variance = b.multiply(normalized, features.spread(features.mean(weighted)))
    slope = features.spread(b.multiply(scale, features.inverse_deviation(variance)))
    of_x = b.multiply(slope, b.subtract(b.subtract(gradient, through_mean), through_variance))
    return [of_x, features.total(weighted), features.total(gradient)]
