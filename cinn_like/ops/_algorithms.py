"""The algorithms that a matrix product may name, by the names of `jax.lax.DotAlgorithmPreset`."""

from typing import NamedTuple

from cinn_like.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType


class Algorithm(NamedTuple):
    #: MLIR's name for the format in which the operands are multiplied.
    format: str
    accumulator: DType
    #: How many products of the operands' parts it adds up.
    passes: int
    #: A product of two float32 numbers is as good as if each had kept this many bits after the leading one.
    kept_bits: int


# With several passes, the error is that of the products which are dropped, and of cutting the last parts.
ALGORITHMS = {
    "F16_F16_F16": Algorithm("f16", FLOAT16, 1, 10),
    "F16_F16_F32": Algorithm("f16", FLOAT32, 1, 10),
    "BF16_BF16_BF16": Algorithm("bf16", BFLOAT16, 1, 7),
    "BF16_BF16_F32": Algorithm("bf16", FLOAT32, 1, 7),
    "BF16_BF16_F32_X3": Algorithm("bf16", FLOAT32, 3, 14),
    "BF16_BF16_F32_X6": Algorithm("bf16", FLOAT32, 6, 22),
    "BF16_BF16_F32_X9": Algorithm("bf16", FLOAT32, 9, 23),
    "TF32_TF32_F32": Algorithm("tf32", FLOAT32, 1, 10),
    "TF32_TF32_F32_X3": Algorithm("tf32", FLOAT32, 3, 20),
    "F8E4M3FN_F8E4M3FN_F32_X3": Algorithm("f8E4M3FN", FLOAT32, 3, 6),
    "F8E4M3FN_F8E4M3FN_F32_X4": Algorithm("f8E4M3FN", FLOAT32, 4, 7),
    "F32_F32_F32": Algorithm("f32", FLOAT32, 1, 23),
    "F64_F64_F64": Algorithm("f64", FLOAT64, 1, 23),
}
