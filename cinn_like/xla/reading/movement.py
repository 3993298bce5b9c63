"""Ops that make a tensor from nothing, or move elements."""

from typing import Any

import numpy as np
from jax.extend.mlir.dialects import stablehlo

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import is_complex, is_unsigned
from ._call import Call, reads
from ._scope import Constant, Value
from ._values import array_of

reads("constant", "chlo.constant")(lambda call: Constant(array_of(call.op)))
reads("iota")(lambda call: call.b.iota(call.out.shape, call.integer("iota_dimension"), call.out.dtype))
reads("transpose")(lambda call: call.b.transpose(call.x, call.array("permutation")))
reads("reverse")(lambda call: call.b.reverse(call.x, call.array("dimensions")))
reads("concatenate")(lambda call: call.b.concat(call.operands, call.integer("dimension")))
reads("dynamic_slice")(lambda call: call.b.dynamic_slice(call.x, call.operands[1:], call.array("slice_sizes")))
reads("dynamic_update_slice")(lambda call: call.b.dynamic_update_slice(call.x, call.operands[1], call.operands[2:]))

# These only say where a value is kept.
reads("sdy.sharding_constraint", "sdy.reshard", "sdy.propagation_barrier")(lambda call: call.values[0])
reads("@Sharding", "@LayoutConstraint")(lambda call: call.values[0])
reads("@AllocateBuffer")(lambda call: call.unspecified(call.out))


def _as_splat(call: Call) -> Constant | None:
    splat = call.values[0].splat if isinstance(call.values[0], Constant) else None
    return None if splat is None else Constant(np.broadcast_to(splat, call.out.shape))


@reads("reshape")
def _reshape(call: Call) -> Variable | Value:
    return _as_splat(call) or call.b.reshape(call.x, call.out.shape)


@reads("broadcast_in_dim")
def _broadcast_in_dim(call: Call) -> Variable | Value:
    return _as_splat(call) or call.b.broadcast_in_dim(call.x, call.out.shape, call.array("broadcast_dimensions"))


@reads("slice")
def _slice(call: Call) -> Variable:
    starts, ends, strides = map(call.array, ("start_indices", "limit_indices", "strides"))
    return call.b.slice(call.x, range(call.out.rank), starts, ends, strides=strides) if call.out.rank else call.x


@reads("pad")
def _pad(call: Call) -> Variable:
    b = call.b
    low, high, interior = map(call.array, ("edge_padding_low", "edge_padding_high", "interior_padding"))
    if (number := call.number(1)) is not None and not is_complex(call.out.dtype):
        return b.pad(call.x, low, high, interior, number)
    is_kept = b.pad(b.fill_constant(call.x.shape, True), low, high, interior, False)
    filling = b.broadcast_in_dim(call.operands[1], call.out.shape, [])
    return b.select(is_kept, b.pad(call.x, low, high, interior, 1), filling)


@reads("gather")
def _gather(call: Call) -> Variable:
    numbers = stablehlo.GatherDimensionNumbers(call.attributes["dimension_numbers"])
    return call.b.gather_general(
        call.x,
        call.operands[1],
        call.array("slice_sizes"),
        numbers.offset_dims,
        numbers.collapsed_slice_dims,
        numbers.start_index_map,
        numbers.operand_batching_dims,
        numbers.start_indices_batching_dims,
        numbers.index_vector_dim,
        call.flag("indices_are_sorted"),
    )


@reads("rng_bit_generator")
def _rng_bit_generator(call: Call) -> list[Variable]:
    """The bits are the backend's own choice. Only where they are returned as they are can they be tested."""
    state, bits = call.results
    if not is_unsigned(bits.dtype):
        return [call.unspecified(state), call.unspecified(bits)]
    algorithm: Any = call.words("rng_algorithm")[0]
    return [call.unspecified(state), call.b.rng_bit_generator(bits.shape, 0, algorithm, bits.dtype)]
