"""Calls to LAPACK run here. Those to the libraries of GPUs are only lowered, and judged by LAPACK's results."""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import linalg
from jax.scipy import linalg as scipy_linalg

import cinn_like as cl
from cinn_like.frontend.reading import read
from cinn_like.frontend.reading._reader import Reader
from cinn_like.ir import nodes_in
from cinn_like.reference import expect
from tests.reference.test_factorisations import normal

A, B, WIDE = normal((2, 6, 6)), normal((2, 6, 3), seed=1), normal((3, 5), "complex64")
Z, W = normal((6, 6), "complex64"), normal((6, 2), "complex64", seed=1)
HERMITIAN = Z @ Z.conj().T + 6 * np.eye(6, dtype="float32")
DIAGONALS = list(normal((3, 2, 6)))
RANK_2 = B[0, :, :2] @ A[0, :2, :4]
PACKED, TAUS = (np.asarray(x, "complex64") for x in np.linalg.qr(Z[:, :4], "raw"))


@pytest.fixture(autouse=True)
def recent_cusolver(monkeypatch):
    """To lower `eig`, JAX asks cuSOLVER for its version, which needs a GPU."""
    monkeypatch.setattr("jax._src.lax.linalg.cuda_versions", SimpleNamespace(cusolver_get_version=lambda: 11701))


def lowered(fn, args, platform="cpu"):
    return jax.jit(fn).trace(*args).lower(lowering_platforms=(platform,)).as_text()


def results_of(fn, args):
    return list(map(np.asarray, jax.tree.leaves(jax.jit(fn)(*args))))


def values_of(program, x):
    return [result.value for result in expect(program, dict(arg0=x))]


def verdict(text, args, outputs):
    return cl.check_module(text, args, outputs=outputs, backend="cpu").verdict


def products(a, taus, c):
    left = [linalg.ormqr(a, taus, c, left=True, transpose=flag) for flag in (False, True)]
    return linalg.householder_product(a, taus), left, linalg.ormqr(a, taus, c.T, left=False, transpose=True)


def adjoint_solves(a, b):
    flags = dict(transpose_a=True, conjugate_a=True)
    return linalg.triangular_solve(a, b, left_side=True, **flags), linalg.triangular_solve(a, b.T, lower=True)


UNIQUE = dict(
    solve=(jnp.linalg.solve, A, B),
    lu=(lambda tall, wide: (linalg.lu(tall), linalg.lu(wide)), B, WIDE),
    complex=(lambda a, b: (jnp.linalg.solve(a, b), jnp.linalg.det(a), jnp.linalg.cholesky(a)), HERMITIAN, W),
    adjoint=(adjoint_solves, HERMITIAN, W),
    tridiagonal=(linalg.tridiagonal_solve, *DIAGONALS, B),
    perturbed=(functools.partial(linalg.tridiagonal_solve, perturb_singular=True), *DIAGONALS, B),
    reflectors=(products, PACKED.T, TAUS, W),
    spectra=(lambda a, b: (jnp.linalg.eigvalsh(a, "U", symmetrize_input=False), jnp.linalg.svdvals(b)), Z, RANK_2),
)


@pytest.mark.parametrize("name", UNIQUE)
def test_a_unique_result_is_judged_under_each_library_s_name(name):
    fn, *args = UNIQUE[name]
    right = results_of(fn, args)
    for platform in ("cuda", "rocm", "cpu"):
        assert verdict(text := lowered(fn, args, platform), args, right) == "pass", platform
    for position, x in enumerate(right):
        off = x + 1 if x.dtype.kind == "i" else x * np.float32(1.001)
        assert verdict(text, args, [*right[:position], off, *right[position + 1 :]]) == "wrong", position


def test_the_updates_that_only_cuda_calls_a_library_for():
    def updates(r, z, a):
        return linalg.cholesky_update(r, z), linalg.symmetric_product(a, r, alpha=2, beta=3, symmetrize_output=True)

    args = [np.linalg.cholesky(HERMITIAN.real, upper=True), A[0, 0], B[0]]
    (update, product), text = results_of(updates, args), lowered(updates, args, "cuda")
    update = np.triu(update)  # the CPU's formula leaves rounding errors below the diagonal, and the kernel does not
    assert "cu_cholesky_update_ffi" in text and "cusolver_syrk_ffi" in text
    assert verdict(text, args, [update, product]) == "pass"
    assert verdict(text, args, [update * np.float32(1.001), product]) == "wrong"
    assert verdict(text, args, [update, product * np.float32(1.001)]) == "wrong"


OBSERVED = dict(
    hermitian=(lambda a: (jnp.linalg.eigh(a), linalg.tridiagonal(a, lower=False)), HERMITIAN),
    general=(lambda a: (linalg.eig(a), linalg.schur(a), scipy_linalg.hessenberg(a, calc_q=True)), A),
    qr=(
        lambda a: (jnp.linalg.qr(a.T, "complete"), scipy_linalg.qr(a, pivoting=True), jnp.linalg.eigvals(a @ a.T)),
        WIDE,
    ),
    rank_deficient=(lambda a, b: (jnp.linalg.lstsq(a, b), jnp.linalg.pinv(a)), RANK_2, B[1]),
    sqrtm=(scipy_linalg.sqrtm, HERMITIAN[:3, :3]),
)


@pytest.mark.parametrize("name", OBSERVED)
def test_factors_that_are_not_unique_pass_sharply(name):
    result = cl.check_jax(*OBSERVED[name], backend="cpu")
    assert result.verdict == "pass" and result.noticed < 1e-3, result.message


SVD = functools.partial(linalg.svd, full_matrices=False)
QR_SVD = functools.partial(SVD, algorithm=linalg.SvdAlgorithm.QR)


@pytest.mark.parametrize("platform", ["cuda", "rocm"])
@pytest.mark.parametrize(
    ("fn", "x"),
    [
        (linalg.eigh, HERMITIAN),
        (linalg.eig, Z),
        (jnp.linalg.eig, Z),
        (linalg.tridiagonal, A),
        (QR_SVD, WIDE),
        (QR_SVD, WIDE.T),
    ],
    ids=["eigh", "eig", "right_eig", "tridiagonal", "wide_svd", "tall_svd"],
)
def test_factors_from_a_gpu_are_judged_where_they_are_outputs(fn, x, platform):
    text, (first, *others) = lowered(fn, [x], platform), results_of(fn, [x])
    assert verdict(text, [x], [first, *others]) == "pass"
    assert verdict(text, [x], [first * np.float32(1.001), *others]) == "wrong"


@pytest.mark.parametrize("platform", ["cuda", "rocm"])
def test_what_only_a_gpu_can_show_is_read(platform):
    job = read(lowered(lambda a: (linalg.qr(a), linalg.qr(a, pivoting=True), linalg.eig(a)), [A], platform))
    assert [site.definition for site in job.sites] == ["qr", "pivoted_qr", "eig"]
    assert job.sites[-1].attrs == dict(gives="real imag left right")


def test_cusolver_gives_the_eigenvalues_of_a_real_matrix_whole():
    (site,) = read(lowered(jnp.linalg.eig, [A], "cuda")).sites
    assert "cusolver_geev_ffi" in site.name and (site.positions, site.attrs) == ((1, 3), dict(gives="values right"))


@pytest.mark.parametrize("fn", [SVD, QR_SVD, linalg.svd], ids=["jacobi", "qr", "full"])
@pytest.mark.parametrize("x", [WIDE, WIDE.T], ids=["wide", "tall"])
def test_an_ideal_library_gives_the_factors_in_the_form_that_jax_expects(fn, x, monkeypatch):
    monkeypatch.setattr(Reader, "has_ideal_libraries", True)
    u, values, vh = values_of(read(lowered(fn, [x], "cuda")).program, x)
    np.testing.assert_allclose(u[:, :3] * values @ vh[:3], x, atol=1e-5)


def permutation(pivots):
    return linalg.lu_pivots_to_permutation(pivots, 5)


@pytest.mark.parametrize("batch", [(), (1, 2)])
def test_the_loop_over_the_pivots_is_one_op_and_no_other_loop_is(batch):
    pivots = np.broadcast_to(np.int32([2, 4, 2]), (*batch, 3))
    text = lowered(permutation, [pivots])
    program = read(text).program
    assert [node.op for node in nodes_in(program)] == ["pivots_to_permutation"]
    assert (values_of(program, pivots)[0] == [2, 4, 0, 3, 1]).all()

    shorter = read(text.replace("dense<3>", "dense<1>", 1)).program
    assert (values_of(shorter, pivots)[0] == [2, 1, 0, 3, 4]).all()


def test_a_pivot_out_of_range_is_not_judged():
    pivots = np.int32([2, 7, 2])
    assert verdict(lowered(permutation, [pivots], "cuda"), [pivots], [np.arange(5, dtype="int32")]) == "inconclusive"


@pytest.mark.parametrize("a", [np.zeros((4, 4), "float32"), RANK_2[:4], A[0, :4, :4] * np.float32([1, 1, 1, np.nan])])
def test_a_singular_system_gets_no_verdict(a):
    args = [a, B[0, :4]]
    text = lowered(jnp.linalg.solve, args)
    for outputs in (results_of(jnp.linalg.solve, args), [np.zeros((4, 3), "float32")]):
        assert verdict(text, args, outputs) == "inconclusive"


@pytest.mark.parametrize("fn", [jnp.linalg.eig, jnp.linalg.eigh, scipy_linalg.schur])
def test_nothing_is_demanded_of_a_matrix_that_a_library_may_refuse(fn):
    result = cl.check_jax(fn, np.stack([A[0], np.full_like(A[0], np.nan)]), backend="cpu")
    assert result.verdict == "inconclusive" and result.left_out and not result.nans


def test_a_batch_of_no_matrices_needs_no_library():
    def fn(a, x):
        return jnp.linalg.inv(a), jnp.linalg.eigh(a), jnp.linalg.qr(a), x / 3

    assert verdict(lowered(fn, [A[:0], B]), [A[:0], B], results_of(fn, [A[:0], B])) == "pass"
