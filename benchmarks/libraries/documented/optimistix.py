"""Optimistix's nonlinear solvers."""

from typing import Any

import jax
import jax.numpy as jnp
import optimistix as optx

from .. import Call
from .._data import normal


def newton() -> Call:
    def f(y: Any, shift: jax.Array) -> Any:
        a, b = y
        return jnp.tanh(jnp.sum(b)) - a, a**2 - jnp.sinh(b + shift)

    def root(y0: Any, shift: jax.Array) -> Any:
        return optx.root_find(f, optx.Newton(rtol=1e-5, atol=1e-5), y0, shift).value

    return root, (jnp.array(0.0), jnp.zeros((2, 2))), jnp.array(1.0)


def bisection() -> Call:
    def anomaly(mean: jax.Array) -> Any:
        solver, bracket = optx.Bisection(rtol=1e-5, atol=1e-5), dict(lower=0.0, upper=jnp.pi)
        return optx.root_find(lambda e, m: e - 0.3 * jnp.sin(e) - m, solver, mean, mean, options=bracket).value

    return jax.vmap(anomaly), jnp.linspace(0.2, 3.0, 8)


def bfgs() -> Call:
    def rosenbrock(y: jax.Array, scale: jax.Array) -> Any:
        return jnp.sum(scale * (y[1:] - y[:-1] ** 2) ** 2 + (1 - y[:-1]) ** 2)

    def minimum(y0: jax.Array, scale: jax.Array) -> Any:
        return optx.minimise(rosenbrock, optx.BFGS(rtol=1e-5, atol=1e-5), y0, scale).value

    return minimum, jnp.zeros(3), jnp.array(10.0)


def levenberg_marquardt() -> Call:
    def residuals(parameters: jax.Array, data: Any) -> Any:
        return parameters[0] * jnp.exp(-parameters[1] * data[0]) + parameters[2] - data[1]

    def fit(guess: jax.Array, t: jax.Array, y: jax.Array) -> Any:
        return optx.least_squares(residuals, optx.LevenbergMarquardt(rtol=1e-5, atol=1e-5), guess, (t, y)).value

    t = jnp.linspace(0, 4, 20)
    return fit, jnp.ones(3), t, 2.5 * jnp.exp(-1.3 * t) + 0.5 + normal(20) / 50


def implicit_gradient_of_a_fixed_point() -> Call:
    def total(weights: jax.Array, x: jax.Array) -> Any:
        solver = optx.FixedPointIteration(rtol=1e-5, atol=1e-5)
        return optx.fixed_point(lambda z, w: jnp.tanh(w @ z + x), solver, jnp.zeros_like(x), weights).value.sum()

    return jax.value_and_grad(total), normal(6, 6) / 6, normal(6)


def implicit_euler_step() -> Call:
    """Its tolerance is below float32's eps, so it ends only when an iterate repeats."""

    def step(y0: jax.Array, dt: jax.Array) -> Any:
        return optx.fixed_point(lambda y, _: y0 + jnp.tanh(y) * dt, optx.Newton(rtol=1e-8, atol=1e-8), y0).value

    return step, jnp.array(1.0), jnp.array(0.1)
