"""Solvers, and the factorisations whose results are unique: StableHLO's own, and JAX's calls to libraries."""

from cinn_like.ir import TensorType, Variable, require
from cinn_like.ir.dtypes import INT32, is_complex, part_dtype
from ._call import LAYOUTS, Call, reads
from ._lapack import is_lower, lapack, letter, on_gpus, require_layouts, status


def _triangle(call: Call, like: Variable | TensorType, lower: bool) -> Variable:
    rows, columns = (call.b.iota(like.shape, axis, INT32) for axis in (-2, -1))
    return call.b.less_equal(columns, rows) if lower else call.b.less_equal(rows, columns)


def _factor(call: Call, lower: bool) -> tuple[Variable, Variable]:
    """The Cholesky factor twice: with its other triangle unspecified, as the module sees it, and with zeros there."""
    b, x = call.b, call.x
    if is_complex(x.dtype):
        (factor,) = call.unlisted("complex_cholesky", [x], [x.type], upper=not lower)
    else:
        factor = b.cholesky(x, not lower)
    return b.select(_triangle(call, x, lower), factor, call.unspecified(x)), factor


reads("cholesky", knows="lower")(lambda call: _factor(call, call.flag("lower"))[0])


@reads(*lapack("potrf"), *on_gpus("solver_potrf_ffi"), knows=f"{LAYOUTS} uplo lower")
def _potrf(call: Call) -> list[Variable]:
    require_layouts(call)
    written, factor = _factor(call, is_lower(call))
    info = status(call, factor)  # where it is not 0, it says at which pivot the routine stopped
    return [written, call.b.select(call.b.logical_not(info), info, call.unspecified(info))]


def triangular_solve(call: Call, left_side: bool, lower: bool, transpose_a: str, unit_diagonal: bool) -> Variable:
    """`transpose_a` is NO_TRANSPOSE, TRANSPOSE or ADJOINT."""
    a, b = call.operands
    flags = dict(
        left_side=left_side, upper=not lower, transpose_a=transpose_a != "NO_TRANSPOSE", unit_diagonal=unit_diagonal
    )
    if not is_complex(a.dtype):
        return call.b.triangular_solve(a, b, **flags)
    a = call.b.conj(a) if transpose_a == "ADJOINT" else a
    return call.unlisted("complex_triangular_solve", [a, b], [b.type], **flags)[0]


@reads("triangular_solve", knows="left_side lower transpose_a unit_diagonal")
def _triangular_solve(call: Call) -> Variable:
    (transpose_a,) = call.words("transpose_a")
    return triangular_solve(call, call.flag("left_side"), call.flag("lower"), transpose_a, call.flag("unit_diagonal"))


@reads(*lapack("trsm"), knows=f"{LAYOUTS} side uplo trans_x diag")
def _trsm(call: Call) -> Variable:
    require(len(call.values) == 2, "it scales the solution")
    require_layouts(call)
    transpose_a = {"N": "NO_TRANSPOSE", "C": "ADJOINT"}.get(letter(call, "trans_x"), "TRANSPOSE")
    return triangular_solve(call, letter(call, "side") == "L", is_lower(call), transpose_a, letter(call, "diag") == "U")


@reads(*lapack("getrf"), *on_gpus("solver_getrf_ffi"), knows=LAYOUTS)
def _getrf(call: Call) -> list[Variable]:
    require_layouts(call)
    factors, pivots = call.unlisted("ideal_lu" if call.is_ideal else "lu", [call.x], call.results[:2])
    return [factors, pivots, status(call, factors)]


@reads(*on_gpus("_lu_pivots_to_permutation"), knows=LAYOUTS)
def _pivots_to_permutation(call: Call) -> list[Variable]:
    require_layouts(call, column_major=False)
    return call.unlisted("pivots_to_permutation", [call.x], call.results)


def _tridiagonal_solve(call: Call, perturbs: bool = False) -> Variable:
    require_layouts(call)
    return call.unlisted("tridiagonal_solve", call.operands, [call.operands[3].type], perturbs=perturbs)[0]


reads(*on_gpus("sparse_gtsv2_ffi"), knows=LAYOUTS)(_tridiagonal_solve)


@reads(*lapack("gtsv"), knows=LAYOUTS)
def _gtsv(call: Call) -> list[Variable]:
    solution = _tridiagonal_solve(call)
    return [*map(call.unspecified, call.results[:3]), solution, status(call, solution)]


@reads("@tridiagonal_solve_perturbed_ffi", *on_gpus("_tridiagonal_solve_perturbed"), knows=LAYOUTS)
def _perturbed_tridiagonal_solve(call: Call) -> Variable:
    return _tridiagonal_solve(call, perturbs=True)


@reads(*lapack("orgqr", "ungqr"), *on_gpus("solver_orgqr_ffi"), knows=LAYOUTS)
def _orgqr(call: Call) -> list[Variable]:
    require_layouts(call)
    b, out = call.b, call.out
    is_diagonal = b.equal(b.iota(out.shape, -2, INT32), b.iota(out.shape, -1, INT32))
    identity = b.cast(b.cast(is_diagonal, part_dtype(out.dtype) if is_complex(out.dtype) else out.dtype), out.dtype)
    return call.unlisted("reflect", [*call.operands, identity], [out], left=True, is_adjoint=False)


@reads(*lapack("ormqr", "unmqr"), *on_gpus("solver_ormqr_ffi"), knows=f"{LAYOUTS} left transpose")
def _ormqr(call: Call) -> list[Variable]:
    require_layouts(call)
    flags = dict(left=call.flag("left"), is_adjoint=call.flag("transpose"))
    return call.unlisted("reflect", call.operands, call.results, **flags)


@reads("@cu_cholesky_update_ffi", knows=LAYOUTS)
def _cholesky_update(call: Call) -> list[Variable]:
    require_layouts(call, column_major=False)
    require(call.x.rank == 2, "it has a batch")
    return call.with_workspace(*call.unlisted("cholesky_update", call.operands, [call.out]))


@reads(*on_gpus("solver_syrk_ffi"), knows=f"{LAYOUTS} transpose")
def _syrk(call: Call) -> Variable:
    """alpha a a^T + beta c in the lower triangle, and c above it. Where beta is 0, BLAS does not read c."""
    require_layouts(call, column_major=False)
    require(not call.flag("transpose"), "it transposes")
    b, (a, c, alpha, beta) = call.b, call.operands
    batch, zeros = list(range(a.rank - 2)), call.filled(c, 0)
    alpha, beta = (b.broadcast_in_dim(x, c.shape, []) for x in (alpha, beta))
    product = b.dot_general(a, a, [a.rank - 1], [a.rank - 1], batch, batch, precision="highest")
    kept = b.multiply(beta, b.select(b.equal(beta, zeros), zeros, c))
    return b.select(_triangle(call, c, lower=True), b.add(b.multiply(alpha, product), kept), c)
