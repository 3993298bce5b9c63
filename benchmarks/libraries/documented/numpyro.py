"""NumPyro's models, distributions and inference."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer import NUTS, SVI, Predictive, Trace_ELBO, autoguide, util

from .. import Call
from .._data import normal


def _regression(x: jax.Array, y: jax.Array | None = None) -> None:
    weights = numpyro.sample("weights", dist.Normal(0, 1).expand([x.shape[1]]).to_event(1))
    noise = numpyro.sample("noise", dist.Exponential(1))
    with numpyro.plate("data", len(x)):
        numpyro.sample("y", dist.Normal(x @ weights, noise), obs=y)


def _data() -> tuple[jax.Array, jax.Array]:
    return normal(20, 3), normal(20, 3) @ jnp.array([1.0, -0.5, 0.2]) + normal(20) / 2


def svi() -> Call:
    inference = SVI(_regression, autoguide.AutoNormal(_regression), numpyro.optim.Adam(0.01), Trace_ELBO())

    def fit(state: Any, x: jax.Array, y: jax.Array) -> Any:
        state, losses = jax.lax.scan(lambda state, _: inference.update(state, x, y), state, length=10)
        return inference.get_params(state), losses

    return fit, inference.init(jax.random.key(0), *_data()), *_data()


def nuts() -> Call:
    kernel = NUTS(_regression, step_size=0.1)

    def sample(state: Any, x: jax.Array, y: jax.Array) -> Any:
        def step(state: Any, _: None) -> Any:
            state = kernel.sample(state, (x, y), {})
            return state, state.z

        return jax.lax.scan(step, state, length=5)[1]

    return sample, kernel.init(jax.random.key(0), 0, model_args=_data()), *_data()


def prior_predictive() -> Call:
    return Predictive(_regression, num_samples=8), jax.random.key(0), _data()[0]


def hierarchical_log_density() -> Call:
    def schools(errors: jax.Array, effects: jax.Array) -> None:
        mean, spread = numpyro.sample("mean", dist.Normal(0, 5)), numpyro.sample("spread", dist.HalfCauchy(5))
        with numpyro.plate("schools", len(errors)):
            true = numpyro.sample("true", dist.Normal(mean, spread))
            numpyro.sample("effect", dist.StudentT(4, true, errors), obs=effects)

    def energy(point: Any, *data: jax.Array) -> Any:
        return util.potential_energy(schools, data, {}, point)

    point = dict(mean=jnp.array(2.0), spread=jnp.array(0.5), true=3 * normal(8))
    return jax.value_and_grad(energy), point, 10 + normal(8, seed=1), 10 * normal(8, seed=2)


def gaussian_process_gradient() -> Call:
    def log_likelihood(logs: jax.Array, x: jax.Array, y: jax.Array) -> Any:
        variance, length, noise = jnp.exp(logs)
        kernel = variance * jnp.exp(-0.5 * ((x[:, None] - x) / length) ** 2) + noise * jnp.eye(len(x))
        return dist.MultivariateNormal(jnp.zeros(len(x)), covariance_matrix=kernel).log_prob(y)

    x = jnp.linspace(-1, 1, 32)
    return jax.value_and_grad(log_likelihood), jnp.array([0.0, -1.0, -2.0]), x, jnp.sin(4 * x) + normal(32) / 5


def dirichlet_draws() -> Call:
    def draw(key: jax.Array, concentration: jax.Array) -> Any:
        draws = dist.Dirichlet(concentration).sample(key, (8,))
        return draws, dist.Dirichlet(concentration).log_prob(draws)

    return draw, jax.random.key(0), jnp.array([0.5, 1.0, 2.0, 5.0])


def poisson_draws() -> Call:
    def draw(key: jax.Array, rate: jax.Array) -> Any:
        counts = dist.Poisson(rate).sample(key, (8,))
        return counts, dist.Poisson(rate).log_prob(counts)

    return draw, jax.random.key(0), jnp.array([0.5, 3.0, 12.0, 40.0])
