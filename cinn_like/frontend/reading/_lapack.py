"""The conventions of JAX's calls to LAPACK, and to the libraries of GPUs that mirror it."""

from collections.abc import Sequence

from cinn_like.ir import TensorType, Variable, require
from cinn_like.ir.dtypes import is_complex
from ._call import Call, row_major


def lapack(real: str, complex: str = "") -> list[str]:
    """The targets of a routine, one for each dtype. Some routines have another name for complex numbers."""
    names = [f"s{real}", f"d{real}", f"c{complex or real}", f"z{complex or real}"]
    return [f"@lapack_{name}_ffi" for name in names]


def on_gpus(*targets: str) -> list[str]:
    """CUDA's and ROCm's targets differ only in how they begin."""
    return [f"@{prefix}{target}" for target in targets for prefix in ("cu", "hip")]


def letter(call: Call, name: str) -> str:
    return chr(call.integer(name))


def is_lower(call: Call) -> bool:
    """Which triangle is read. LAPACK's calls say so with a letter, and those of GPUs with a flag."""
    return letter(call, "uplo") == "L" if "uplo" in call.attributes else bool(call.integer("lower", 1))


def require_layouts(call: Call, column_major: bool = True) -> None:
    """The libraries assume these layouts, so with any other they would compute on other matrices.

    The matrices are the tensors of the highest rank.
    """
    operands = [x.type for x in call.operands]
    require(operands[0].size, "the matrix is empty")
    rank = max(len(x.shape) for x in operands)

    def assumed(types: Sequence[TensorType]) -> list[list[int]]:
        is_matrix = [column_major and len(x.shape) == rank for x in types]
        matrix = [rank - 2, rank - 1, *row_major(rank - 2)]
        return [matrix if flag else row_major(len(x.shape)) for x, flag in zip(types, is_matrix, strict=True)]

    require(call.layouts("operand") == assumed(operands), "its operand_layouts are not those that the library reads")
    require(call.layouts("result") == assumed(call.results), "its result_layouts are not those that the library writes")


def status(call: Call, result: Variable) -> Variable:
    """The last result, LAPACK's `info`. It is 0 if all went well, and is left out if some of `result` is."""
    b, info = call.b, call.results[-1]
    is_nan = b.is_nan(b.real(result) if is_complex(result.dtype) else result)
    return b.cast(b.reduce_any(is_nan, list(range(len(info.shape), result.rank))), info.dtype)


def if_finite(call: Call, info: Variable) -> Variable:
    """A library may refuse a matrix with a NaN or an infinity, and then writes only its status."""
    b, x = call.b, call.x
    parts = [b.real(x), b.imag(x)] if is_complex(x.dtype) else [x]
    for part in parts:
        info = b.select(b.reduce_all(b.is_finite(part), [-2, -1]), info, call.unspecified(info))
    return info
