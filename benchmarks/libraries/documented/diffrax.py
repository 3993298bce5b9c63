"""Diffrax's solvers of differential equations."""

from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import optimistix as optx

from .. import Call
from .._data import normal


def _lotka_volterra(t: Any, y: jax.Array, rates: jax.Array) -> jax.Array:
    prey, predators = y
    birth, eaten, death, fed = rates
    return jnp.stack([birth * prey - eaten * prey * predators, fed * prey * predators - death * predators])


def _populations(y0: jax.Array, rates: jax.Array, **options: Any) -> Any:
    term, controller = diffrax.ODETerm(_lotka_volterra), diffrax.PIDController(rtol=1e-5, atol=1e-5)
    return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 40, 0.1, y0, rates, stepsize_controller=controller, **options)


def _start() -> tuple[jax.Array, jax.Array]:
    return jnp.array([10.0, 10.0]), jnp.array([0.1, 0.02, 0.4, 0.02])


def dopri5_decay() -> Call:
    def solve(y0: jax.Array) -> Any:
        term, saveat = diffrax.ODETerm(lambda t, y, args: -y), diffrax.SaveAt(ts=[0.0, 1.0, 2.0, 3.0])
        controller = diffrax.PIDController(rtol=1e-5, atol=1e-5)
        solution = diffrax.diffeqsolve(
            term, diffrax.Dopri5(), t0=0, t1=3, dt0=0.1, y0=y0, saveat=saveat, stepsize_controller=controller
        )
        return solution.ts, solution.ys

    return solve, jnp.array([1.0, 2.0])


def tsit5_lotka_volterra() -> Call:
    def solve(y0: jax.Array, rates: jax.Array) -> Any:
        solution = _populations(y0, rates, saveat=diffrax.SaveAt(ts=jnp.linspace(0, 40, 21)))
        return solution.ys, solution.stats["num_steps"]

    return solve, *_start()


def tsit5_gradient() -> Call:
    return jax.grad(lambda y0, rates: _populations(y0, rates).ys.sum(), argnums=(0, 1)), *_start()


def backsolve_adjoint() -> Call:
    def total(y0: jax.Array, rates: jax.Array) -> Any:
        return _populations(y0, rates, adjoint=diffrax.BacksolveAdjoint()).ys.sum()

    return jax.grad(total, argnums=(0, 1)), *_start()


def neural_ode_gradient() -> Call:
    def loss(field: Any, ts: jax.Array, ys: jax.Array) -> Any:
        def path(y0: jax.Array) -> Any:
            term, controller = diffrax.ODETerm(lambda t, y, args: field(y)), diffrax.PIDController(rtol=1e-3, atol=1e-6)
            options: Any = dict(stepsize_controller=controller, saveat=diffrax.SaveAt(ts=ts))
            return diffrax.diffeqsolve(term, diffrax.Dopri5(), ts[0], ts[-1], ts[1] - ts[0], y0, **options).ys

        return jnp.mean((jax.vmap(path)(ys[:, 0]) - ys) ** 2)

    field = eqx.nn.MLP(2, 2, width_size=16, depth=2, activation=jax.nn.softplus, key=jax.random.key(0))
    return eqx.filter_value_and_grad(loss), field, jnp.linspace(0, 2, 5), normal(4, 5, 2)


def euler_maruyama() -> Call:
    def solve(y0: jax.Array, key: jax.Array) -> Any:
        motion = diffrax.VirtualBrownianTree(1, 3, tol=1e-3, shape=(), key=key)
        drift, diffusion = diffrax.ODETerm(lambda t, y, args: -y), diffrax.ControlTerm(lambda t, y, _: 0.1 * t, motion)
        terms, saveat = diffrax.MultiTerm(drift, diffusion), diffrax.SaveAt(dense=True)
        return diffrax.diffeqsolve(terms, diffrax.Euler(), 1, 3, dt0=0.05, y0=y0, saveat=saveat).evaluate(2.1)

    return solve, jnp.float32(1), jax.random.key(0)


def kvaerno5_stiff() -> Call:
    def robertson(t: Any, y: jax.Array, k: jax.Array) -> jax.Array:
        slow, fast, back = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
        return jnp.stack([back - slow, slow - fast - back, fast])

    def solve(y0: jax.Array, k: jax.Array) -> Any:
        term, controller = diffrax.ODETerm(robertson), diffrax.PIDController(rtol=1e-4, atol=1e-6)
        return diffrax.diffeqsolve(term, diffrax.Kvaerno5(), 0, 1, 2e-4, y0, k, stepsize_controller=controller).ys

    return solve, jnp.array([1.0, 0, 0]), jnp.array([0.04, 3e7, 1e4])


def event_of_a_falling_ball() -> Call:
    def solve(y0: jax.Array) -> Any:
        term = diffrax.ODETerm(lambda t, y, args: jnp.array([y[1], -8.0]))
        event = diffrax.Event(lambda t, y, args, **_: y[0], optx.Newton(1e-5, 1e-5, optx.rms_norm))
        solution = diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, jnp.inf, 0.1, y0, event=event)
        return solution.ts, solution.ys

    return solve, jnp.array([10.0, 0.0])
