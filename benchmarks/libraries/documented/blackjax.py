"""BlackJAX's samplers, on a logistic regression."""

from collections.abc import Callable
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import optax

from .. import Call
from .._data import labels, normal


def _log_density(x: jax.Array, y: jax.Array) -> Callable[[jax.Array], Any]:
    return lambda w: jnp.sum(y * (x @ w) - jnp.logaddexp(0, x @ w)) + jax.scipy.stats.norm.logpdf(w).sum()


def _on_the_data(function: Callable[..., Any]) -> Call:
    return function, jax.random.key(0), jnp.zeros(3), normal(30, 3), labels(30, classes=2)


def _chain(algorithm: Callable[..., Any], draws: int, **parameters: Any) -> Call:
    def sample(key: jax.Array, start: jax.Array, x: jax.Array, y: jax.Array) -> Any:
        def step(state: Any, key: jax.Array) -> Any:
            state, _ = sampler.step(key, state)
            return state, state.position

        sampler = algorithm(_log_density(x, y), **parameters)
        return jax.lax.scan(step, sampler.init(start), jax.random.split(key, draws))[1]

    return _on_the_data(sample)


def hmc() -> Call:
    return _chain(blackjax.hmc, 10, step_size=0.1, inverse_mass_matrix=jnp.ones(3), num_integration_steps=8)


def nuts() -> Call:
    return _chain(blackjax.nuts, 10, step_size=0.1, inverse_mass_matrix=jnp.ones(3))


def mala() -> Call:
    return _chain(blackjax.mala, 20, step_size=0.05)


def random_walk() -> Call:
    return _chain(blackjax.additive_step_random_walk, 20, random_step=blackjax.mcmc.random_walk.normal(0.3))


def meanfield_vi() -> Call:
    def fit(key: jax.Array, start: jax.Array, x: jax.Array, y: jax.Array) -> Any:
        vi = blackjax.meanfield_vi(_log_density(x, y), optax.adam(0.05), num_samples=8)
        state, info = jax.lax.scan(lambda state, key: vi.step(key, state), vi.init(start), jax.random.split(key, 10))
        return state.mu, state.rho, info.elbo

    return _on_the_data(fit)


def effective_sample_size() -> Call:
    def diagnose(chains: jax.Array) -> Any:
        return blackjax.ess(chains), blackjax.rhat(chains)

    return diagnose, normal(4, 64, 3)
