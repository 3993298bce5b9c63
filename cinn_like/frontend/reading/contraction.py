"""Matrix products, convolutions and Fourier transforms."""

from collections.abc import Sequence
from typing import Any

from jax.extend.mlir.dialects import stablehlo

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import BOOL, INT32
from ._algorithms import DotAxes, name_of_algorithm, product_by
from ._call import Call, reads


def precision_of(call: Call) -> Any:
    """The lower of the two operands' precisions."""
    return min(call.words("precision_config") or ["DEFAULT"], key=["DEFAULT", "HIGH", "HIGHEST"].index).lower()


def _product(call: Call, axes: DotAxes) -> Variable:
    b, (x, y), dtype = call.b, call.operands, call.out.dtype
    if "algorithm" in call.attributes:
        return call.converted(product_by(call, name_of_algorithm(call), x, y, axes), dtype)
    if dtype == BOOL:
        return b.cast(b.dot_general(b.cast(x, INT32), b.cast(y, INT32), *axes), BOOL)
    return b.dot_general(x, y, *axes, dtype, precision_of(call))


@reads("dot_general", knows="dot_dimension_numbers precision_config algorithm")
def _dot_general(call: Call) -> Variable:
    numbers = stablehlo.DotDimensionNumbers(call.attributes["dot_dimension_numbers"])
    contracting = (numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions)
    return _product(call, (*contracting, numbers.lhs_batching_dimensions, numbers.rhs_batching_dimensions))


reads("dot", knows="precision_config algorithm")(lambda call: _product(call, ([-1], [0], [], [])))


def _layout(letters: str, first: int, second: int, spatial: Sequence[int]) -> str:
    names = {first: letters[0], second: letters[1], **{axis: str(number) for number, axis in enumerate(spatial)}}
    return "".join(names[axis] for axis in sorted(names))


@reads(
    "convolution",
    knows="dimension_numbers window_strides padding lhs_dilation rhs_dilation window_reversal"
    " feature_group_count batch_group_count precision_config",
)
def _convolution(call: Call) -> Variable:
    n = stablehlo.ConvDimensionNumbers(call.attributes["dimension_numbers"])
    x = _layout("bf", n.input_batch_dimension, n.input_feature_dimension, n.input_spatial_dimensions)
    w = _layout("oi", n.kernel_output_feature_dimension, n.kernel_input_feature_dimension, n.kernel_spatial_dimensions)
    result = _layout("bf", n.output_batch_dimension, n.output_feature_dimension, n.output_spatial_dimensions)
    return call.b.convolution(
        call.x,
        call.operands[1],
        f"{x}_{w}->{result}",
        strides=call.array("window_strides"),
        paddings=call.array("padding"),
        x_dilations=call.array("lhs_dilation"),
        w_dilations=call.array("rhs_dilation"),
        window_reversal=call.array("window_reversal"),
        feature_groups=call.integer("feature_group_count"),
        batch_groups=call.integer("batch_group_count"),
        result_dtype=call.out.dtype,
        precision=precision_of(call),
    )


@reads("fft", knows="fft_type fft_length")
def _fft(call: Call) -> Variable:
    fft_type: Any = call.words("fft_type")[0]
    return call.b.fft(call.x, fft_type, call.array("fft_length"))
