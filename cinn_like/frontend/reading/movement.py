"""Ops that make a tensor from nothing, or move elements."""

import numpy as np
from jax.extend.mlir.dialects import stablehlo

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import INTEGERS, is_complex
from ._call import LAYOUTS, Call, reads
from ._scope import Constant, Value
from ._values import array_of

reads("constant", "chlo.constant", knows="value")(lambda call: Constant(array_of(call.op)))
reads("transpose", knows="permutation")(lambda call: call.b.transpose(call.x, call.array("permutation")))
reads("reverse", knows="dimensions")(lambda call: call.b.reverse(call.x, call.array("dimensions")))
reads("concatenate", knows="dimension")(lambda call: call.b.concat(call.operands, call.integer("dimension")))
reads("dynamic_update_slice")(lambda call: call.b.dynamic_update_slice(call.x, call.operands[1], call.operands[2:]))
reads("replica_id")(lambda call: Constant(np.array(0, np.uint32)))  # the reader refuses several replicas

# These only say where a value is kept.
reads("sdy.sharding_constraint", "sdy.reshard", knows="sharding")(lambda call: call.values[0])
reads("sdy.propagation_barrier", knows="allowed_direction")(lambda call: call.values[0])
reads("@Sharding", "@LayoutConstraint", knows=f"{LAYOUTS} result_tilings")(lambda call: call.values[0])
reads("@AllocateBuffer", knows=LAYOUTS)(lambda call: call.unspecified(call.out))


@reads("iota", knows="iota_dimension")
def _iota(call: Call) -> Variable:
    return call.b.iota(call.out.shape, call.integer("iota_dimension"), call.out.dtype)


@reads("dynamic_slice", knows="slice_sizes")
def _dynamic_slice(call: Call) -> Variable:
    return call.b.dynamic_slice(call.x, call.operands[1:], call.array("slice_sizes"))


def _as_splat(call: Call) -> Constant | None:
    splat = call.values[0].splat if isinstance(call.values[0], Constant) else None
    return None if splat is None else Constant(np.broadcast_to(splat, call.out.shape))


@reads("reshape")
def _reshape(call: Call) -> Variable | Value:
    return _as_splat(call) or call.b.reshape(call.x, call.out.shape)


@reads("broadcast_in_dim", knows="broadcast_dimensions")
def _broadcast_in_dim(call: Call) -> Variable | Value:
    return _as_splat(call) or call.b.broadcast_in_dim(call.x, call.out.shape, call.array("broadcast_dimensions"))


@reads("broadcast", knows="broadcast_sizes")
def _broadcast(call: Call) -> Variable | Value:
    return _as_splat(call) or call.b.broadcast_to(call.x, call.out.shape)


@reads("get_dimension_size", knows="dimension")
def _get_dimension_size(call: Call) -> Value:
    return Constant(np.array(call.x.shape[call.integer("dimension")], np.int32))


@reads("slice", knows="start_indices limit_indices strides")
def _slice(call: Call) -> Variable:
    starts, ends, strides = map(call.array, ("start_indices", "limit_indices", "strides"))
    return call.b.slice(call.x, range(call.out.rank), starts, ends, strides=strides) if call.out.rank else call.x


@reads("pad", knows="edge_padding_low edge_padding_high interior_padding")
def _pad(call: Call) -> Variable:
    b = call.b
    low, high, interior = map(call.array, ("edge_padding_low", "edge_padding_high", "interior_padding"))
    if (number := call.number(1)) is not None and not is_complex(call.out.dtype):
        return b.pad(call.x, low, high, interior, number)
    is_kept = b.pad(b.fill_constant(call.x.shape, True), low, high, interior, False)
    filling = b.broadcast_in_dim(call.operands[1], call.out.shape, [])
    return b.select(is_kept, b.pad(call.x, low, high, interior, 1), filling)


@reads("gather", knows="dimension_numbers slice_sizes indices_are_sorted")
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


@reads(
    "rng_bit_generator", knows="rng_algorithm", observes=lambda call: [1] if call.results[1].dtype in INTEGERS else []
)
def _rng_bit_generator(call: Call) -> list[Variable]:
    """The backend chooses the bits, and what the state becomes."""
    state, bits = call.results
    return [call.unspecified(state), *(call.observed("random bits", call.x) or [call.unspecified(bits)])]
