"""The factorisations whose results are not unique, and so are observed. Values without their vectors are computed."""

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import is_complex
from ._call import LAYOUTS, Call, reads
from ._lapack import if_finite, is_lower, lapack, letter, on_gpus, require_layouts, status
from ._values import MlirOp, MlirValue, returns_tuple


def _is_used(call: Call, position: int) -> bool:
    """Whether an op without results, such as a return, depends on that result. JAX leaves unused ops in place."""
    if returns_tuple(call.op):
        users = _users_of(call.op.results[0])
        users = [op for op in users if "index" not in op.attributes or op.attributes["index"].value == position]
    else:
        users = _users_of(call.op.results[position])
    seen = set()
    while users:
        if not len((op := users.pop()).results):
            return True
        if op not in seen:
            seen.add(op)
            users += [user for result in op.results for user in _users_of(result)]
    return False


def _users_of(value: MlirValue) -> list[MlirOp]:
    return [use.owner.operation for use in value.uses]


def _filled_in(call: Call, positions: tuple[int, ...], found: list[Variable]) -> list[Variable]:
    """All of the op's results. The last is its status, and those that were not found are unspecified."""
    known = dict(zip(positions, found, strict=True))
    others = [known.get(position) or call.unspecified(x) for position, x in enumerate(call.results[:-1])]
    return [*others, if_finite(call, status(call, found[0]))]


def _of_eigh(call: Call) -> tuple[int, ...]:
    return (0, 1) if letter(call, "mode") != "N" and _is_used(call, 0) else ()


@reads(
    *lapack("syevd", "heevd"),
    *on_gpus("solver_syevd_ffi"),
    knows=f"{LAYOUTS} mode uplo lower algorithm",
    observes=_of_eigh,
)
def _eigh(call: Call) -> list[Variable]:
    require_layouts(call)
    # On a GPU, any algorithm but 1 may be Jacobi's.
    attrs = dict(lower=is_lower(call), jacobi=call.integer("algorithm", 1) != 1)
    if (positions := _of_eigh(call)) and call.is_ideal:
        ideal = call.unlisted("ideal_eigh", [call.x], call.results[:2], lower=is_lower(call))
        return _filled_in(call, positions, ideal)
    if positions:
        return _filled_in(call, positions, call.observed("eigh", call.x, **attrs))
    return _filled_in(call, (1,), call.unlisted("eigenvalues", [call.x], [call.results[1]], **attrs))


def _of_svd(call: Call) -> tuple[int, ...]:
    has_vectors = letter(call, "mode") != "N" and call.integer("compute_uv", 1)
    return (1, 2, 3) if has_vectors and (_is_used(call, 2) or _is_used(call, 3)) else ()


def _svd(call: Call, gives: str, jacobi: bool = False) -> list[Variable]:
    require(letter(call, "mode") != "O", "it overwrites its operand with singular vectors")
    require_layouts(call, column_major=not call.flag("transposed"))
    if (positions := _of_svd(call)) and call.is_ideal:
        return _filled_in(call, positions, call.unlisted("ideal_svd", [call.x], call.results[1:4], gives=gives))
    if positions:
        return _filled_in(call, positions, call.observed("svd", call.x, gives=gives, jacobi=jacobi))
    return _filled_in(call, (1,), call.unlisted("singular_values", [call.x], [call.results[1]], jacobi=jacobi))


_OF_SVD = f"{LAYOUTS} mode compute_uv full_matrices transposed"


@reads(
    *lapack("gesdd"),
    *lapack("gesvd"),
    *on_gpus("solver_gesvd_ffi", "solver_gesdd_ffi"),
    knows=_OF_SVD,
    observes=_of_svd,
)
def _gesvd(call: Call) -> list[Variable]:
    """With `transposed`, the library reads a row-major matrix as its transpose, so the factors change places."""
    return _svd(call, "V^H U" if call.flag("transposed") else "U V^H")


reads(*on_gpus("solver_gesvdj_ffi"), knows=_OF_SVD, observes=_of_svd)(lambda call: _svd(call, "U V", jacobi=True))


@reads(*lapack("geqrf"), *on_gpus("solver_geqrf_ffi"), knows=LAYOUTS, observes=(0, 1))
def _geqrf(call: Call) -> list[Variable]:
    require_layouts(call)
    return call.observed("qr", call.x)


@reads(*lapack("geqp3"), *on_gpus("hybrid_geqp3"), knows=f"{LAYOUTS} magma", observes=(0, 1, 2))
def _geqp3(call: Call) -> list[Variable]:
    require_layouts(call)
    return call.observed("pivoted_qr", *call.operands)


def _results_of_eig(call: Call) -> dict[int, str]:
    """The name of each result that it computes, by position. Before the status come the vectors, left and right."""
    last = len(call.results) - 1
    is_in_parts = not is_complex(call.results[last - 3].dtype)
    names = {0: "real", 1: "imag"} if is_in_parts else {last - 3: "values"}
    for position, side in ((last - 2, "left"), (last - 1, "right")):
        if call.flag(side) or letter(call, f"compute_{side}") == "V":
            names[position] = side
    return names


@reads(
    *lapack("geev"),
    *on_gpus("hybrid_eig_real", "hybrid_eig_comp"),
    "@cusolver_geev_ffi",
    knows=f"{LAYOUTS} compute_left compute_right left right magma",
    observes=lambda call: tuple(_results_of_eig(call)),
)
def _eig(call: Call) -> list[Variable]:
    require_layouts(call)
    names = _results_of_eig(call)
    return _filled_in(call, tuple(names), call.observed("eig", call.x, gives=" ".join(names.values())))


def _of_schur(call: Call) -> tuple[int, ...]:
    return (0, 1) if letter(call, "mode") == "V" else (0,)


@reads(*lapack("gees"), knows=f"{LAYOUTS} mode sort", observes=_of_schur)
def _schur(call: Call) -> list[Variable]:
    require_layouts(call)
    require(letter(call, "sort") == "N", "it sorts the eigenvalues")
    return _filled_in(call, _of_schur(call), call.observed("schur", call.x))


@reads(*lapack("gehrd"), knows=f"{LAYOUTS} low high", observes=(0, 1))
def _hessenberg(call: Call) -> list[Variable]:
    require_layouts(call)
    require((call.integer("low"), call.integer("high")) == (1, call.x.shape[-1]), "it reduces a part of the matrix")
    return [*call.observed("hessenberg", call.x), call.filled(call.results[-1], 0)]


@reads(*lapack("sytrd", "hetrd"), *on_gpus("solver_sytrd_ffi"), knows=f"{LAYOUTS} uplo lower", observes=(0, 1, 2, 3))
def _tridiagonal(call: Call) -> list[Variable]:
    require_layouts(call)
    return [*call.observed("tridiagonal", call.x, lower=is_lower(call)), call.filled(call.results[-1], 0)]
