"""A matrix product that names its algorithm."""

from typing import TypeAlias

from jax.extend.mlir.dialects import stablehlo

from cinn_like.ir import Error, Variable, require
from cinn_like.ir.dtypes import DTYPES, FLOAT8S, FLOAT32, DType, is_float
from cinn_like.ops import ALGORITHMS
from ._call import Call

#: The contracting axes of x and of y, and then their batch axes.
DotAxes: TypeAlias = tuple[list[int], list[int], list[int], list[int]]

#: Takes any two float8 operands as they are. How imprecise its fast form may be is for the target's profile to say.
_ANY_FLOAT8 = "ANY_F8_ANY_F8_F32"

_BY_MLIR_NAME = {info.mlir_name: dtype for dtype, info in DTYPES.items()}

#: Scaled into float8, an element keeps its bits only down to about this share of the tensor's largest.
_FLOAT8_REACH = 2.0**-10


def name_of_algorithm(call: Call) -> str:
    """XLA's name for the `algorithm` of a `dot_general`."""
    given = stablehlo.DotAlgorithm(call.attributes["algorithm"])
    left, right, accumulator = map(str, (given.lhs_precision_type, given.rhs_precision_type, given.accumulation_type))
    passes = given.num_primitive_operations
    if (given.lhs_component_count, given.rhs_component_count) == (1, 1):
        if all(_BY_MLIR_NAME.get(each) in FLOAT8S for each in (left, right)) and (accumulator, passes) == ("f32", 1):
            return _ANY_FLOAT8
        for name, known in ALGORITHMS.items():
            fields = (known.format, known.format, DTYPES[known.accumulator].mlir_name, known.passes, False)
            if fields == (left, right, accumulator, passes, given.allow_imprecise_accumulation):
                return name
    raise Error(f"it names the algorithm {given}")


def product_by(call: Call, name: str, x: Variable, y: Variable, axes: DotAxes) -> Variable:
    """The result has the accumulator's dtype."""
    b = call.b
    require(is_float(x.dtype) and is_float(y.dtype), "it names an algorithm for other numbers than floats")
    if name.removesuffix("_FAST_ACCUM") == _ANY_FLOAT8:
        require(x.dtype in FLOAT8S and y.dtype in FLOAT8S, "its algorithm is for float8, and its operands are not")
        return b.dot_general(x, y, *axes, FLOAT32)
    require(name in ALGORITHMS, f"it names the algorithm {name}")
    x, y = (call.converted(each, _operand_dtype(name, each.dtype)) for each in (x, y))
    product = b.dot_general(x, y, *axes, ALGORITHMS[name].accumulator, name)
    if _BY_MLIR_NAME.get(ALGORITHMS[name].format) not in FLOAT8S or not (x.size and y.size):
        return product
    return b.select(_has_tiny_terms(call, x, y, axes), call.unspecified(product), product)


def _operand_dtype(name: str, stored: DType) -> DType:
    """Our op cuts a float32 operand as the algorithm says. That does not cover float16's narrower range."""
    algorithm = ALGORITHMS[name]
    own = _BY_MLIR_NAME.get(algorithm.format)
    is_cut = algorithm.passes > 1 or (name, stored) == ("BF16_BF16_F32", FLOAT32)
    return FLOAT32 if own is None or is_cut else own


def _has_tiny_terms(call: Call, x: Variable, y: Variable, axes: DotAxes) -> Variable:
    """Which sums are mostly of elements that may underflow float8. The algorithm does not say how it scales them."""
    b, sizes = call.b, [call.b.abs(each) for each in (x, y)]
    largest = [b.broadcast_in_dim(b.reduce_max(size, range(size.rank)), size.shape, []) for size in sizes]
    left, right = (
        b.max(size, b.multiply(most, call.filled(most, _FLOAT8_REACH)))
        for size, most in zip(sizes, largest, strict=True)
    )
    total = b.dot_general(sizes[0], sizes[1], *axes)
    return b.less_than(b.add(total, total), b.dot_general(left, right, *axes))
