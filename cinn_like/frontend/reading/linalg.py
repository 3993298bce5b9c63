"""Factorisations and solvers: StableHLO's own, and the calls to LAPACK and cuSOLVER that JAX emits."""

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import INT32
from ._call import LAYOUTS, Call, reads, row_major
from ._elimination import factored


def _letter(call: Call, name: str) -> str:
    return chr(call.integer(name))


def _column_major(rank: int) -> list[int]:
    return [rank - 2, rank - 1, *row_major(rank - 2)]


def _require_column_major(call: Call) -> None:
    """LAPACK and cuSOLVER assume this layout, so with any other they would compute on other matrices.

    The operands and the first result are matrices. Any further results are vectors or scalars.
    """
    matrix, others = _column_major(call.x.rank), [row_major(len(x.shape)) for x in call.results[1:]]
    require(call.layouts("operand") == [matrix] * len(call.values), "its operand_layouts are not column-major")
    require(call.layouts("result") == [matrix, *others], "its result_layouts are not column-major")


def _factor(call: Call, upper: bool) -> tuple[Variable, Variable]:
    """The Cholesky factor twice: with its other triangle unspecified, as the module sees it, and with zeros there."""
    b, x = call.b, call.x
    rows, columns = b.iota(x.shape, -2, INT32), b.iota(x.shape, -1, INT32)
    is_written = b.less_equal(rows, columns) if upper else b.less_equal(columns, rows)
    factor = b.cholesky(x, upper)
    return b.select(is_written, factor, call.unspecified(x)), factor


def _status(call: Call, result: Variable, axes: list[int]) -> Variable:
    """LAPACK's `info`. It is 0 if all went well, and otherwise says where the routine stopped."""
    b, info = call.b, call.results[-1]
    return b.select(b.reduce_any(b.is_nan(result), axes), call.unspecified(info), call.filled(info, 0))


reads("cholesky", knows="lower")(lambda call: _factor(call, upper=not call.flag("lower"))[0])


@reads("@lapack_spotrf_ffi", "@lapack_dpotrf_ffi", "@cusolver_potrf_ffi", knows=f"{LAYOUTS} uplo lower")
def _potrf(call: Call) -> list[Variable]:
    _require_column_major(call)
    written, factor = _factor(call, upper=_letter(call, "uplo") == "U" or not call.integer("lower", 1))
    return [written, _status(call, factor, [-2, -1])]


@reads("triangular_solve", knows="left_side lower transpose_a unit_diagonal")
def _triangular_solve(call: Call) -> Variable:
    a, b = call.operands
    transposes = call.words("transpose_a") != ["NO_TRANSPOSE"]
    flags = (call.flag("left_side"), not call.flag("lower"), transposes, call.flag("unit_diagonal"))
    return call.b.triangular_solve(a, b, *flags)


@reads("@lapack_strsm_ffi", "@lapack_dtrsm_ffi", knows=f"{LAYOUTS} side uplo trans_x diag")
def _trsm(call: Call) -> Variable:
    require(len(call.values) == 2, "it scales the solution")
    _require_column_major(call)
    side, uplo, trans, diag = (_letter(call, name) for name in ("side", "uplo", "trans_x", "diag"))
    a, b = call.operands
    return call.b.triangular_solve(a, b, side == "L", uplo == "U", trans != "N", diag == "U")


@reads(
    *("@lapack_sgesdd_ffi", "@lapack_dgesdd_ffi", "@cusolver_gesvd_ffi", "@cusolver_gesvdj_ffi"),
    knows=f"{LAYOUTS} mode compute_uv full_matrices transposed",
)
def _svd(call: Call) -> list[Variable]:
    has_no_vectors = _letter(call, "mode") == "N" or not call.integer("compute_uv", 1)
    require(has_no_vectors, "it computes singular vectors, which are not unique")
    b, x = call.b, call.x
    # With `transposed`, cuSOLVER is given the transposes of row-major matrices. Their singular values are the same.
    layout = row_major(x.rank) if call.flag("transposed") else _column_major(x.rank)
    require(call.layouts("operand") == [layout], "its operand_layouts are not those that the library reads")
    require(call.layouts("result")[1] == row_major(x.rank - 1), "its result_layouts are not those that it writes")
    singular = b.lstsq(x, b.fill_constant((*x.shape[:-1], 1), 0, dtype=x.dtype))[3]
    overwritten, _, u, vt, _ = map(call.unspecified, call.results)
    return [overwritten, singular, u, vt, _status(call, singular, [-1])]


@reads("@lapack_sgetrf_ffi", "@lapack_dgetrf_ffi", "@cusolver_getrf_ffi", knows=LAYOUTS)
def _getrf(call: Call) -> list[Variable]:
    _require_column_major(call)
    b, x, info = call.b, call.x, call.results[-1]
    require(x.size, "the matrix is empty")
    factors, pivots = factored(b, x)
    is_diagonal = b.equal(b.iota(x.shape, -2, INT32), b.iota(x.shape, -1, INT32))
    is_singular = b.reduce_any(b.logical_and(is_diagonal, b.logical_not(factors)), [-2, -1])
    return [factors, pivots, b.select(is_singular, call.unspecified(info), call.filled(info, 0))]


@reads("@cu_lu_pivots_to_permutation", knows=LAYOUTS)
def _pivots_to_permutation(call: Call) -> Variable:
    """Starts from 0, 1, 2 and so on, and swaps each position in turn with the one that its pivot names."""
    b, shape = call.b, call.out.shape
    layouts = [*call.layouts("operand"), *call.layouts("result")]
    require(layouts == [row_major(len(shape))] * 2, "its operand_layouts or result_layouts are not row-major")
    order = positions = b.iota(shape, -1, INT32)

    def at(is_chosen: Variable) -> Variable:
        return b.broadcast_to(b.reduce_sum(b.select(is_chosen, order, call.filled(order, 0)), [-1], True), shape)

    for step in range(call.x.shape[-1]):
        is_step = b.equal(positions, call.filled(positions, step))
        is_pivot = b.equal(positions, b.broadcast_to(b.slice(call.x, [-1], [step], [step + 1]), shape))
        order = b.select(is_step, at(is_pivot), b.select(is_pivot, at(is_step), order))
    return order
