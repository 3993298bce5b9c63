"""Ops that work element by element, and take attributes or several operands of one shape.

None of them broadcasts. Arithmetic on 16-bit floats is carried in float32.
"""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np

from cinn_like.ir import FusionClass, Node, TensorType, Variable, require
from cinn_like.ir.dtypes import BOOL, EVERY, FLOATS, NUMBERS, is_integral
from ._builder import Builder, op
from ._definition import Arguments, Domains
from ._domains import between, ordinary, with_ties
from ._draw import Draw, draw_alike
from ._numbers import is_finite, is_whole

_elementwise = functools.partial(op, FusionClass.ElementWise)


def _require_one_shape(names: str, *operands: Variable) -> None:
    require(len({x.shape for x in operands}) == 1, f"{names} must have equal shapes")


def _around_threshold(node: Node) -> Domains:
    threshold = min(node.attrs["threshold"], 1e4)
    return {"a": between(-threshold / 2, 1.5 * threshold)}


def _draw_relu6(d: Draw) -> Arguments:
    return dict(a=d.tensor(), threshold=d.choice((6.0, 6.0, 0.1, 2.5, 100)))


def _draw_scale(d: Draw) -> Arguments:
    numbers = (-1, 2, 0.1, -0.75, 2.5, -1.7, 300)
    return dict(x=d.tensor(), scale=d.choice((1, 0, *numbers)), bias=d.choice((0, 1, *numbers)))


def _draw_clip(d: Draw) -> Arguments:
    x = d.tensor()
    low, high = (None if d.flip(0.25) else bound for bound in sorted(ordinary(d.rng, d.shaped([2])).tolist()))
    return dict(x=x, min=low, max=high)


def _draw_dropout(d: Draw) -> Arguments:
    return dict(x=d.tensor(), dropout_prob=d.choice((0, 0.1, 0.25, 0.5, 0.999, 1)))


def _draw_select(d: Draw) -> Arguments:
    x = d.tensor()
    return dict(condition=TensorType(BOOL, x.shape), true_value=x, false_value=x)


class ElementwiseOps(Builder):
    @_elementwise(dtypes=FLOATS, draw=_draw_relu6, domains=_around_threshold)
    def relu6(self, a: Variable, threshold: float = 6.0) -> TensorType:
        """min(max(a, 0), threshold), for a threshold above 0. NaN stays NaN."""
        require(threshold > 0, "threshold must be above 0")
        return a.type

    @_elementwise(dtypes=FLOATS, draw=draw_alike("dout", "x"), domains={"x": with_ties})
    def relu_grad(self, dout: Variable, x: Variable) -> TensorType:
        """`dout` where x > 0, and otherwise 0: also where x is 0 or NaN. x may be relu's input or its output."""
        _require_one_shape("dout and x", dout, x)
        return dout.type

    @_elementwise(dtypes=NUMBERS, draw=_draw_scale, regroups=True)
    def scale(self, x: Variable, scale: float = 1.0, bias: float = 0.0, bias_after_scale: bool = True) -> TensorType:
        """scale * x + bias, or scale * (x + bias) without `bias_after_scale`.

        For an integer x, `scale` and `bias` are first truncated towards zero, and wrap into its dtype:
        scale 2.5 with bias 1.7 gives 2x + 1.
        """
        if is_integral(x.dtype):
            require(is_finite(scale) and is_finite(bias), "scale and bias must be finite for an integer x")
        return x.type

    @_elementwise(dtypes=NUMBERS, draw=_draw_clip)
    def clip(self, x: Variable, min: float | None = None, max: float | None = None) -> TensorType:
        """x held between `min` and `max`; None leaves that side open. NaN stays NaN.

        An integer x needs whole bounds that its dtype holds.
        """
        for name, bound in (("min", min), ("max", max)):
            require(bound == bound, f"{name} must not be NaN")
            if bound is not None and is_integral(x.dtype):
                limits = np.iinfo(x.dtype)
                fits = is_whole(bound) and limits.min <= bound <= limits.max
                require(fits, f"{name} must be a whole number that {x.dtype} holds")
        require(min is None or max is None or min <= max, "min must not be above max")
        return x.type

    @_elementwise(dtypes=FLOATS, draw=_draw_dropout, regroups=True)
    def dropout_infer(
        self,
        x: Variable,
        dropout_prob: float = 0.5,
        dropout_implementation: Literal["downgrade_in_infer", "upscale_in_train"] = "downgrade_in_infer",
    ) -> TensorType:
        """Dropout at inference, where nothing is random: x * (1 - dropout_prob), or x for "upscale_in_train"."""
        require(0 <= dropout_prob <= 1, "dropout_prob must be from 0 to 1")
        return x.type

    @_elementwise(dtypes=EVERY, own_dtypes={"condition": (BOOL,)}, draw=_draw_select, never_rounds=True)
    def select(self, condition: Variable, true_value: Variable, false_value: Variable) -> TensorType:
        """`true_value` where `condition` holds, and otherwise `false_value`. All three have one shape.

        A NaN on the side that is not taken does not leak.
        """
        _require_one_shape("condition, true_value and false_value", condition, true_value, false_value)
        return true_value.type

    @_elementwise(dtypes=NUMBERS, draw=lambda d: dict(inputs=[d.tensor()] * d.integer(1, 5)), regroups=True)
    def sum(self, inputs: Sequence[Variable]) -> TensorType:
        """The sum of one or more tensors of one shape, element by element. The reduction is `reduce_sum`."""
        require(inputs, "inputs must not be empty")
        _require_one_shape("inputs", *inputs)
        return inputs[0].type
