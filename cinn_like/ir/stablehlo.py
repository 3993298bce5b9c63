"""The ops and element types that StableHLO's specification names, and why the suite lacks some of them."""

import re

from ._errors import require_known

_OPS = """
    abs add after_all all_gather all_reduce all_to_all and async_done async_start atan2 batch_norm_grad
    batch_norm_inference batch_norm_training bitcast_convert broadcast_in_dim case cbrt ceil cholesky clamp
    collective_broadcast collective_permute collective_reduce compare complex composite concatenate constant convert
    convolution cosine count_leading_zeros custom_call divide dot_general dynamic_broadcast_in_dim dynamic_conv
    dynamic_gather dynamic_iota dynamic_pad dynamic_reshape dynamic_slice dynamic_update_slice exponential
    exponential_minus_one fft floor gather get_dimension_size get_tuple_element if imag infeed iota is_finite log
    log_plus_one logistic map maximum minimum multiply negate not optimization_barrier or outfeed pad partition_id
    popcnt power real recv reduce reduce_precision reduce_scatter reduce_window remainder replica_id reshape reverse
    rng rng_bit_generator round_nearest_afz round_nearest_even rsqrt scatter select select_and_scatter send shift_left
    shift_right_arithmetic shift_right_logical sign sine slice sort sqrt subtract tan tanh transpose triangular_solve
    tuple uniform_dequantize uniform_quantize while xor
"""
SPECIFIED_OPS = tuple(_OPS.split())

#: Ops of the dialect that JAX or other front ends emit, although the specification has no section for them.
UNSPECIFIED_OPS = ("dot", "fma", "log2")

#: In the order of a table's columns. The narrow floats come last, since few ops take them.
_TYPES = """
    i1 si2 si4 si8 si16 si32 si64 ui2 ui4 ui8 ui16 ui32 ui64 f16 bf16 f32 f64 complex<f32> complex<f64>
    f4E2M1FN f6E2M3FN f6E3M2FN f8E3M4 f8E4M3 f8E4M3FN f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2 f8E5M2FNUZ f8E8M0FNU
"""
ELEMENT_TYPES = tuple(_TYPES.split())

#: The ops that no case is expected to have, by reason. Any other that the default suite lacks is a gap.
_ABSENT_OPS = {
    "JAX does not emit them": "batch_norm_grad batch_norm_inference batch_norm_training if",
    "JAX emits a library call instead, for the CPU and for GPUs": "cholesky",
    "JAX emits a library call instead, for the CPU": "triangular_solve",
    "programs have static shapes": """
        dynamic_broadcast_in_dim dynamic_conv dynamic_gather dynamic_iota dynamic_pad dynamic_reshape get_dimension_size
    """,
    "programs are not quantised": "uniform_dequantize uniform_quantize",
    "programs have no I/O, tokens or asynchronous calls": "after_all async_done async_start infeed outfeed recv send",
    "programs have no tuples": "get_tuple_element tuple",
    "the IR has only the collectives that run on the CPU too": "collective_broadcast collective_reduce",
    "`shard_map` numbers its devices as partitions": "replica_id",
    "the specification lists them as deprecated": "map rng",
}
ABSENT_OPS = {reason: tuple(names.split()) for reason, names in _ABSENT_OPS.items()}

#: The same for element types.
ABSENT_TYPES = {"the IR has no 2-bit integers or 6-bit floats": ("si2", "ui2", "f6E2M3FN", "f6E3M2FN")}

#: The attributes by which JAX marks an argument as donated.
DONORS = ("tf.aliasing_output", "jax.buffer_donor")

_SIGNLESS = re.compile(r"i(?!1$)\d+")


def element_type(mlir_name: str) -> str:
    """The specification's name. MLIR writes a signed integer without its sign."""
    return f"s{mlir_name}" if _SIGNLESS.fullmatch(mlir_name) else mlir_name


def find_stablehlo_op(name: str) -> str:
    """The op's name without the dialect, which `name` may have."""
    bare = name.removeprefix("stablehlo.")
    require_known(bare, SPECIFIED_OPS + UNSPECIFIED_OPS, f"StableHLO has no op {name!r}")
    return bare
