"""The sampled errors of solvers: sharp, and wide enough for other algorithms than LAPACK's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import linalg as scipy_linalg
from scipy import linalg

import cinn_like as cl
from cinn_like.ir import Job
from cinn_like.reference import narrowed
from cinn_like.reference._free_walks._ranges import free_walks
from tests.reference.test_factorisations import normal

POINTS = np.linspace(0, 5, 32, dtype="float32")
A, B = normal((32, 32)) + 8 * np.eye(32, dtype="float32"), normal((32, 2), seed=1)
TIED = linalg.hadamard(8).astype("float32")


def verdict(fn, args, outputs):
    return cl.check_jax(fn, *args, outputs=outputs, backend="cpu").verdict


def negative_log_likelihood(logs, y):
    """Of a Gaussian process."""
    variance, scale, noise = jnp.exp(logs)
    kernel = variance * jnp.exp(-0.5 * jnp.square((POINTS[:, None] - POINTS) / scale)) + noise * jnp.eye(len(y))
    factor = jnp.linalg.cholesky(kernel)
    return y @ scipy_linalg.cho_solve((factor, True), y) / 2 + jnp.log(jnp.diag(factor)).sum()


SHARP = dict(
    solve=(jnp.linalg.solve, A, B),
    inv=(jnp.linalg.inv, A),
    det=(jnp.linalg.det, A / 8),
    slogdet=(lambda a: jnp.linalg.slogdet(a).logabsdet, A),
    expm=(scipy_linalg.expm, A[:8, :8] / 8),
    gaussian_process=(
        jax.grad(negative_log_likelihood),
        np.log(np.float32([1, 1, 0.1])),
        np.sin(POINTS) + B[:, 0] / 10,
    ),
    tied_solve=(jnp.linalg.solve, TIED, B[:8]),
    tied_det=(jnp.linalg.det, TIED),
)


@pytest.mark.parametrize("name", SHARP)
def test_a_result_that_is_a_thousandth_off_is_wrong(name):
    fn, *args = SHARP[name]
    right = np.asarray(jax.jit(fn)(*args))
    assert [verdict(fn, args, right * np.float32(factor)) for factor in (1, 1.001, 0)] == ["pass", "wrong", "wrong"]


def eliminated(a, pivots=True):
    """As getrf, one step at a time in a's own dtype. Of equal pivots it takes the last."""
    a, order = a.copy(), np.arange(len(a), dtype="int32")
    for k in range(len(a)):
        pivot = len(a) - 1 - abs(a[k:, k])[::-1].argmax() if pivots else k
        a[[k, pivot]], order[[k, pivot]] = a[[pivot, k]], order[[pivot, k]]
        a[k + 1 :, k] *= 1 / a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a, order


def by_inverses(a, b):
    """A solution from explicit inverses of the factors, as on a GPU."""
    (factors, order), identity = eliminated(a), np.eye(len(a), dtype=a.dtype)
    lower = linalg.solve_triangular(factors, identity, lower=True, unit_diagonal=True)
    return linalg.solve_triangular(factors, identity) @ (lower @ b[order])


def structured(n):
    identity, steps = np.eye(n), np.arange(n)
    return dict(
        random=normal((n, n)),
        equal_elements=identity + 0.1,
        laplacian=2.01 * identity - np.eye(n, k=1) - np.eye(n, k=-1),
        toeplitz=0.9 ** abs(steps - steps[:, None]),
        graded_rows=normal((n, n)) * np.logspace(-4, 4, n)[:, None],
        signs=np.sign(normal((n, n))),
    )


@pytest.mark.parametrize("name", structured(1))
def test_another_right_algorithm_passes(name):
    a = structured(48)[name].astype("float32")
    b = np.stack([normal([48]), a.sum(1)], 1)
    assert verdict(jnp.linalg.solve, [a, b], by_inverses(a, b)) == "pass"


def packed_lu(a):
    return jax.lax.linalg.lu(a)[::2]


@pytest.mark.parametrize(("candidate", "verdicts"), [(1 / 3, ["inconclusive"] * 2), (0.3, ["pass", "wrong"])])
def test_only_a_pivot_that_rounding_could_tip_may_differ(candidate, verdicts):
    """The second step chooses between 1 - 1/3 and `candidate` + 1/3."""
    a, orders = np.float32([[3, 1, 1], [1, 1, 2], [-1, candidate, 5]]), np.int32([[0, 1, 2], [0, 2, 1]])
    assert [verdict(packed_lu, [a], (eliminated(a[rows], pivots=False)[0], rows)) for rows in orders] == verdicts


def test_a_matrix_that_is_not_positive_definite_leaves_the_others_of_its_batch_judged():
    def factors(a):
        return jnp.linalg.cholesky(jnp.tanh(a) @ jnp.tanh(a).mT * np.float32([1, 1, -1])[:, None, None])

    a = np.stack([A, A.T, A])
    right = np.asarray(jax.jit(factors)(a))
    assert [verdict(factors, [a], right * np.float32(factor)) for factor in (1, 1.01)] == ["pass", "wrong"]


def test_a_matrix_that_only_rounding_makes_regular_gets_no_verdict():
    def solved(x, b):
        return jnp.linalg.solve(x @ x.T, b)

    x = normal((6, 5)) @ normal((5, 256), seed=1)
    for answer in (np.zeros(6, "float32"), np.full(6, np.inf, "float32")):
        assert verdict(solved, [x, B[:6, 0]], answer) == "inconclusive"


def test_the_batches_of_a_triangular_solve_broadcast_in_the_walks():
    b = cl.NetBuilder()
    feeds = dict(a=A[:4, :4], b=normal((3, 4, 2)))
    a, rhs = (b.exp(b.create_input(x.dtype, x.shape, name)) for name, x in feeds.items())
    job = Job(b.build(b.triangular_solve(a, rhs)), feeds)
    true = linalg.inv(np.tril(np.exp(feeds["a"], dtype=float))) @ np.exp(feeds["b"], dtype=float)
    (x,), (walked,) = narrowed(job), free_walks(job)
    assert ((x.low <= true) & (true <= x.high) & (x.high - x.low < 1e-3 * abs(true).max())).all()
    np.testing.assert_allclose(walked.array, np.broadcast_to(true, walked.array.shape), atol=1e-4 * abs(true).max())
