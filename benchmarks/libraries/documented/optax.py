"""Optax's optimizers and losses."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from .. import Call
from .._data import labels, normal, positive_definite


def _loss(params: Any, x: jax.Array, y: jax.Array) -> Any:
    return optax.l2_loss(jnp.tanh(x @ params["hidden"] + params["bias"]) @ params["output"], y).mean()


def _step_of(optimizer: Any) -> Call:
    """The third step, so that the optimizer's state is not all zeros."""

    def step(params: Any, state: Any, x: jax.Array, y: jax.Array) -> Any:
        updates, state = optimizer.update(jax.grad(_loss)(params, x, y), state, params)
        return optax.apply_updates(params, updates), state

    params = dict(hidden=normal(8, 16) / 3, bias=normal(16) / 10, output=normal(16, 4) / 4)
    state, batch = optimizer.init(params), (normal(32, 8), normal(32, 4))
    for _ in range(2):
        params, state = jax.jit(step)(params, state, *batch)
    return step, params, state, *batch


def adamw_with_a_schedule() -> Call:
    schedule = optax.warmup_cosine_decay_schedule(0.0, 1e-2, warmup_steps=2, decay_steps=100)
    return _step_of(optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule)))


def adafactor() -> Call:
    return _step_of(optax.adafactor(1e-2, min_dim_size_to_factor=8))


def lion() -> Call:
    return _step_of(optax.lion(1e-3))


def muon() -> Call:
    return _step_of(optax.contrib.muon(1e-2))


def accumulated_gradients() -> Call:
    return _step_of(optax.MultiSteps(optax.apply_if_finite(optax.lamb(1e-2), 5), every_k_schedule=3))


def lbfgs() -> Call:
    def minimize(w: jax.Array, matrix: jax.Array, target: jax.Array) -> Any:
        def objective(w: jax.Array) -> Any:
            return 0.5 * (w - target) @ matrix @ (w - target)

        def step(carry: Any) -> Any:
            w, state = carry
            value, grad = optax.value_and_grad_from_state(objective)(w, state=state)
            updates, state = optimizer.update(grad, state, w, value=value, grad=grad, value_fn=objective)
            return optax.apply_updates(w, updates), state

        def goes_on(carry: Any) -> Any:
            count, grad = (optax.tree.get(carry[1], name) for name in ("count", "grad"))
            return (count == 0) | ((count < 100) & (optax.tree.norm(grad) >= 1e-3))

        optimizer = optax.lbfgs()
        return jax.lax.while_loop(goes_on, step, (w, optimizer.init(w)))[0]

    return minimize, jnp.zeros(8), positive_definite(8), normal(8)


def ctc_loss_gradient() -> Call:
    def loss(logits: jax.Array, targets: jax.Array) -> Any:
        return optax.ctc_loss(logits, jnp.zeros(logits.shape[:2]), targets, jnp.zeros(targets.shape)).mean()

    return jax.value_and_grad(loss), normal(2, 12, 6), 1 + labels(2, 4, classes=5)


def projection_onto_the_simplex() -> Call:
    return jax.vmap(optax.projections.projection_simplex), normal(4, 10)
