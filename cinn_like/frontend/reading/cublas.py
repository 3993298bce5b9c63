"""XLA's calls to cuBLAS and cuBLASLt, as its gemm_rewriter.cc and thunk_emitter.cc define them."""

import math
import re
from dataclasses import dataclass
from typing import Any

from cinn_like.ir import Error, TensorType, Variable, require
from cinn_like.ir.dtypes import FLOAT8S, finfo
from ._algorithms import product_by
from ._call import Call, reads, require_known_fields
from ._epilogues import activated, scaled, working_dtype
from .linalg import triangular_solve

_EPILOGUE = re.compile(r"DEFAULT|(?P<bias>BIAS)?_?(?P<activation>RELU|GELU)?(?P<aux>_AUX)?")

#: The fields on the last line only tune the library, and change no result.
_GEMM_FIELDS = """
    alpha_real alpha_imag beta dot_dimension_numbers precision_config epilogue damax_output scale_mode
    selected_algorithm autotune_workspace_size lhs_stride rhs_stride grad_x grad_y
"""

#: The modes that we read: no scales, and one scale for each tensor.
_SCALE_MODES = (0, 1)


@reads("@__cublas$gemm", "@__cublas$lt$matmul", "@__cublas$lt$matmul$f8")
def _gemm(call: Call) -> list[Variable]:
    """activation(alpha * x @ y + beta * c + bias), and then a workspace.

    The operands are x and y; c unless beta is 0; for float8, the scales of x and y; the bias if the epilogue has one;
    and the scale of a float8 result. The results may include what went into the activation, or the largest magnitude.
    """
    b, config, rest = call.b, call.config["gemm_backend_config"], call.operands[2:]
    require_known_fields(config, _GEMM_FIELDS)
    require(config.get("scale_mode", 0) in _SCALE_MODES, "it scales blocks")
    if (epilogue := _EPILOGUE.fullmatch(config["epilogue"])) is None:
        raise Error(f"it has the epilogue {config['epilogue']}")
    left, right = _matrices(call, config)
    total = _product(call, left, right, config["precision_config"])
    rest = [call.converted(each, total.dtype) for each in rest]

    def times_next_scale(value: Variable) -> Variable:
        require(rest[0].size == 1, "it scales blocks")
        return b.multiply(value, b.broadcast_in_dim(b.reshape(rest.pop(0), []), value.shape, []))

    matrix = rest.pop(0) if config["beta"] else None
    if call.x.dtype in FLOAT8S:
        total = times_next_scale(times_next_scale(total))
    total = scaled(call, total, config["alpha_real"], config["alpha_imag"])
    if matrix is not None:
        total = b.add(total, scaled(call, matrix, config["beta"]))
    if epilogue["bias"]:
        total = b.add(total, _spread_bias(call, rest.pop(0), left))
    further = [total] if epilogue["aux"] else []
    total = activated(call, total, (epilogue["activation"] or "").lower())
    if config["damax_output"]:
        further.append(b.reduce_max(b.abs(total), range(total.rank)))
    if call.out.dtype in FLOAT8S:
        largest = float(finfo(call.out.dtype).max)
        total = b.clamp(call.filled(total, -largest), times_next_scale(total), call.filled(total, largest))
    require(not rest, "it has further operands")
    return call.with_workspace(total, *further)


@dataclass(frozen=True)
class _Matrices:
    """An operand of a product."""

    x: Variable
    batch: list[int]
    contracting: list[int]

    @property
    def free_rank(self) -> int:
        return self.x.rank - len(self.batch) - len(self.contracting)


def _matrices(call: Call, config: Any) -> list[_Matrices]:
    numbers = config["dot_dimension_numbers"]
    pair = [
        _Matrices(x, *(list(map(int, numbers[f"{side}_{role}_dimensions"])) for role in ("batch", "contracting")))
        for x, side in zip(call.operands[:2], ("lhs", "rhs"), strict=True)
    ]
    count = max(len(each.batch) for each in pair)

    def for_each_batch(one: _Matrices) -> _Matrices:
        x = call.b.broadcast_to(one.x, [*call.out.shape[:count], *one.x.shape])
        return _Matrices(x, list(range(count)), [count + axis for axis in one.contracting])

    return [each if len(each.batch) == count else for_each_batch(each) for each in pair]


def _product(call: Call, left: _Matrices, right: _Matrices, precisions: Any) -> Variable:
    axes, dtype = (left.contracting, right.contracting, left.batch, right.batch), working_dtype(left.x.dtype)
    if (algorithm := precisions["algorithm"]) != "ALG_UNSET":
        return call.converted(product_by(call, algorithm.removeprefix("ALG_DOT_"), left.x, right.x, axes), dtype)
    precision = "highest" if set(precisions["operand_precision"]) == {"HIGHEST"} else "default"
    return call.b.dot_general(left.x, right.x, *axes, dtype, precision)


def _spread_bias(call: Call, bias: Variable, left: _Matrices) -> Variable:
    """cuBLASLt adds its bias along the matrix's rows or columns, whichever lie together in memory, in every batch."""
    b, out = call.b, call.out
    first_row, first_column = len(left.batch), len(left.batch) + left.free_rank
    is_row_major = _fastest_axis(call) >= first_column
    axes = range(first_column, out.rank) if is_row_major else range(first_row, first_column)
    shape = [out.shape[axis] for axis in axes]
    # Where XLA has padded the matrices and not the bias, cuBLASLt reads on into other memory.
    beyond = call.unspecified(TensorType(bias.dtype, (math.prod(shape),)))
    used = b.slice(b.concat([b.reshape(bias, [bias.size]), beyond], 0), [0], [0], [beyond.size])
    return b.broadcast_in_dim(b.reshape(used, shape), out.shape, axes)


def _fastest_axis(call: Call) -> int:
    """The minor-most axis of the first result. XLA's importer puts a layout in `xla_shape`, if there is one."""
    shape = str(call.op.attributes["xla_shape"]) if "xla_shape" in call.op.attributes else ""
    layout = re.search(r"\w+\[[\d,]*\]\{(\d+)", shape)
    return int(layout[1]) if layout else call.out.rank - 1


@reads("@__cublas$triangularSolve")
def _triangular_solve(call: Call) -> list[Variable]:
    fields = "left_side lower transpose_a unit_diagonal"
    require_known_fields(call.config, fields)
    return call.with_workspace(triangular_solve(call, *(call.config[name] for name in fields.split())))
