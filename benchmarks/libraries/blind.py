"""Twenty programs such as users of the JAX libraries write.

A model wrote them without seeing the checker. Each public function returns
`(fn, *args)`, where `fn(*args)` can be jitted and returns a pytree of arrays.
"""

from typing import Any

import blackjax
import diffrax
import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import jax.scipy as jsp
import lineax as lx
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import optimistix as optx
from numpyro.infer import SVI, Predictive, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal


def _normal(seed: int, *shape: int) -> jax.Array:
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape), jnp.float32)


def _integers(seed: int, high: int, *shape: int) -> jax.Array:
    return jnp.asarray(np.random.default_rng(seed).integers(high, size=shape), jnp.int32)


def flax_cnn_train_step() -> tuple[Any, ...]:
    """One step of SGD on a classifier with batch normalisation and dropout."""

    class Net(nn.Module):
        @nn.compact
        def __call__(self, x: Any, train: bool) -> Any:
            x = nn.Conv(8, (3, 3), use_bias=False)(x)
            x = nn.relu(nn.BatchNorm(use_running_average=not train)(x))
            x = nn.max_pool(x, (2, 2), strides=(2, 2))
            x = nn.relu(nn.Conv(16, (3, 3))(x))
            x = nn.avg_pool(x, (2, 2), strides=(2, 2)).reshape(len(x), -1)
            return nn.Dense(10)(nn.Dropout(0.2, deterministic=not train)(x))

    net, sgd = Net(), optax.sgd(0.05, momentum=0.9)
    images, labels = _normal(0, 8, 12, 12, 1), _integers(1, 10, 8)
    variables = net.init(jax.random.key(0), images, train=False)

    def step(params: Any, stats: Any, state: Any, x: Any, y: Any, key: Any) -> Any:
        def loss(p: Any) -> Any:
            logits, changed = net.apply(
                {"params": p, "batch_stats": stats},
                x,
                train=True,
                rngs={"dropout": key},
                mutable=["batch_stats"],
            )
            return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean(), changed

        (value, changed), grads = jax.value_and_grad(loss, has_aux=True)(params)
        updates, state = sgd.update(grads, state)
        return value, optax.apply_updates(params, updates), changed, state

    params, stats = variables["params"], variables["batch_stats"]
    return step, params, stats, sgd.init(params), images, labels, jax.random.key(1)


def flax_causal_transformer() -> tuple[Any, ...]:
    """Next-token probabilities from a two-layer decoder with tied embeddings."""

    class Decoder(nn.Module):
        @nn.compact
        def __call__(self, tokens: Any) -> Any:
            embed = nn.Embed(50, 32)
            x = embed(tokens) + nn.Embed(12, 32)(jnp.arange(tokens.shape[1]))
            mask = nn.make_causal_mask(tokens)
            for _ in range(2):
                x += nn.MultiHeadDotProductAttention(num_heads=4)(nn.LayerNorm()(x), mask=mask)
                x += nn.Dense(32)(nn.gelu(nn.Dense(64)(nn.LayerNorm()(x))))
            return embed.attend(nn.LayerNorm()(x))

    model, tokens = Decoder(), _integers(2, 50, 3, 12)

    def predict(variables: Any, tokens: Any) -> Any:
        logits: Any = model.apply(variables, tokens)
        return nn.log_softmax(logits), jax.lax.top_k(logits[:, -1], 5)

    return predict, model.init(jax.random.key(2), tokens), tokens


def flax_bidirectional_lstm() -> tuple[Any, ...]:
    """The gradient of a tagger's loss over padded sequences."""

    class Tagger(nn.Module):
        @nn.compact
        def __call__(self, x: Any, lengths: Any) -> Any:
            both = nn.Bidirectional(nn.RNN(nn.LSTMCell(12)), nn.RNN(nn.LSTMCell(12)))
            return nn.Dense(4)(both(x, seq_lengths=lengths))

    model = Tagger()
    x, tags, lengths = _normal(3, 4, 15, 6), _integers(4, 4, 4, 15), jnp.array([15, 9, 12, 4])

    def loss(variables: Any, x: Any, tags: Any, lengths: Any) -> Any:
        logits: Any = model.apply(variables, x, lengths)
        each = optax.softmax_cross_entropy_with_integer_labels(logits, tags)
        return each.mean(where=jnp.arange(15) < lengths[:, None])

    return jax.value_and_grad(loss), model.init(jax.random.key(3), x, lengths), x, tags, lengths


def optax_adamw_with_schedule() -> tuple[Any, ...]:
    """Sixty minibatches of robust regression, with clipping, warm-up and cosine decay."""
    schedule = optax.warmup_cosine_decay_schedule(0.0, 0.1, warmup_steps=10, decay_steps=60)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule))
    xs = _normal(5, 60, 16, 5)
    ys = xs @ _normal(6, 5) + 0.5 + 0.1 * _normal(7, 60, 16)

    def loss(p: Any, x: Any, y: Any) -> Any:
        return optax.huber_loss(x @ p["w"] + p["b"], y).mean()

    def fit(params: Any, xs: Any, ys: Any) -> Any:
        def step(carry: Any, batch: Any) -> Any:
            params, state = carry
            value, grads = jax.value_and_grad(loss)(params, *batch)
            updates, state = optimiser.update(grads, state, params)
            return (optax.apply_updates(params, updates), state), value

        (params, _), losses = jax.lax.scan(step, (params, optimiser.init(params)), (xs, ys))
        return params, losses

    return fit, {"w": jnp.zeros(5), "b": jnp.zeros(())}, xs, ys


def optax_lbfgs_logistic_regression() -> tuple[Any, ...]:
    """L-BFGS with its line search, run until the gradient is small."""
    x = _normal(8, 80, 6)
    y = (x @ _normal(9, 6) + _normal(10, 80) > 0).astype(jnp.float32)
    optimiser = optax.lbfgs()

    def fit(w: Any, x: Any, y: Any) -> Any:
        def loss(w: Any) -> Any:
            return optax.sigmoid_binary_cross_entropy(x @ w, y).mean() + 0.01 * w @ w

        def step(carry: Any) -> Any:
            w, state = carry
            value, grad = optax.value_and_grad_from_state(loss)(w, state=state)
            updates, state = optimiser.update(grad, state, w, value=value, grad=grad, value_fn=loss)
            return optax.apply_updates(w, updates), state

        def unfinished(carry: Any) -> Any:
            count, grad = optax.tree.get(carry[1], "count"), optax.tree.get(carry[1], "grad")
            return (count == 0) | ((count < 50) & (optax.tree.norm(grad) > 1e-3))

        w, _ = jax.lax.while_loop(unfinished, step, (w, optimiser.init(w)))
        return w, loss(w)

    return fit, jnp.zeros(6), x, y


def diffrax_epidemic() -> tuple[Any, ...]:
    """An SIR model with adaptive steps, saved on a grid."""

    def field(t: Any, y: Any, rates: Any) -> Any:
        infections, recoveries = rates[0] * y[0] * y[1], rates[1] * y[1]
        return jnp.stack([-infections, infections - recoveries, recoveries])

    def solve(y0: Any, rates: Any) -> Any:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Tsit5(),
            t0=0.0,
            t1=60.0,
            dt0=0.1,
            y0=y0,
            args=rates,
            saveat=diffrax.SaveAt(ts=jnp.linspace(0.0, 60.0, 25)),
            stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-6),
        ).ys

    return solve, jnp.array([0.99, 0.01, 0.0]), jnp.array([0.4, 0.1])


def diffrax_pendulum_gradient() -> tuple[Any, ...]:
    """Backpropagation through a fixed-step solve, to a pendulum's parameters."""
    ts = jnp.linspace(0.0, 3.0, 10)

    def field(t: Any, y: Any, p: Any) -> Any:
        angle, speed = y
        return speed, -p["gravity"] * jnp.sin(angle) - p["damping"] * speed

    def loss(p: Any, seen: Any) -> Any:
        term, saveat = diffrax.ODETerm(field), diffrax.SaveAt(ts=ts)
        solution = diffrax.diffeqsolve(term, diffrax.Dopri5(), 0.0, 3.0, 0.1, (1.0, 0.0), args=p, saveat=saveat)
        return jnp.mean((solution.ys[0] - seen) ** 2)

    p = {"gravity": jnp.float32(4.0), "damping": jnp.float32(0.3)}
    return jax.value_and_grad(loss), p, jnp.exp(-0.2 * ts) * jnp.cos(2.2 * ts)


def diffrax_mean_reverting_sde() -> tuple[Any, ...]:
    """Eight Ornstein-Uhlenbeck paths by the Euler-Maruyama method."""

    def path(key: Any, y0: Any) -> Any:
        noise = diffrax.VirtualBrownianTree(0.0, 2.0, tol=1e-2, shape=(), key=key)
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, y, args: 1.5 * (0.5 - y)),
            diffrax.ControlTerm(lambda t, y, args: 0.3, noise),
        )
        saveat = diffrax.SaveAt(ts=jnp.linspace(0.0, 2.0, 5))
        return diffrax.diffeqsolve(terms, diffrax.Euler(), 0.0, 2.0, 0.05, y0, saveat=saveat).ys

    return jax.vmap(path), jax.random.split(jax.random.key(4), 8), _normal(11, 8)


def lineax_least_squares() -> tuple[Any, ...]:
    """A cubic fitted by QR."""
    t = jnp.linspace(-1.0, 1.0, 40)

    def fit(t: Any, y: Any) -> Any:
        operator = lx.MatrixLinearOperator(jnp.vander(t, 4))
        coefficients = lx.linear_solve(operator, y, lx.QR()).value
        return coefficients, y - operator.mv(coefficients)

    return fit, t, jnp.sin(2 * t) + 0.05 * _normal(12, 40)


def lineax_matrix_free_diffusion() -> tuple[Any, ...]:
    """An implicit step of the heat equation, by conjugate gradients on a stencil."""

    def stencil(u: Any) -> Any:
        p = jnp.pad(u, 1)
        return u + 0.8 * (4 * u - p[:-2, 1:-1] - p[2:, 1:-1] - p[1:-1, :-2] - p[1:-1, 2:])

    def step(u: Any) -> Any:
        shape = jax.ShapeDtypeStruct(u.shape, u.dtype)
        operator = lx.FunctionLinearOperator(stencil, shape, lx.positive_semidefinite_tag)
        return lx.linear_solve(operator, u, lx.CG(rtol=1e-4, atol=1e-4)).value

    return step, _normal(13, 12, 12)


def optimistix_curve_fit() -> tuple[Any, ...]:
    """An exponential decay fitted by Levenberg-Marquardt."""
    t = jnp.linspace(0.0, 4.0, 30)

    def residuals(p: Any, data: Any) -> Any:
        t, y = data
        return p[0] * jnp.exp(-p[1] * t) + p[2] - y

    def fit(start: Any, t: Any, y: Any) -> Any:
        solver: Any = optx.LevenbergMarquardt(rtol=1e-4, atol=1e-4)
        return optx.least_squares(residuals, solver, start, args=(t, y)).value

    y = 2.5 * jnp.exp(-1.3 * t) + 0.4 + 0.03 * _normal(14, 30)
    return fit, jnp.array([1.0, 1.0, 0.0]), t, y


def optimistix_kepler() -> tuple[Any, ...]:
    """Kepler's equation by Newton's method, with implicit derivatives."""

    def error(anomaly: Any, args: Any) -> Any:
        eccentricity, mean = args
        return anomaly - eccentricity * jnp.sin(anomaly) - mean

    def solve(eccentricity: Any, mean: Any) -> Any:
        solver: Any = optx.Newton(rtol=1e-5, atol=1e-5)
        return optx.root_find(error, solver, mean, args=(eccentricity, mean)).value

    fn = jax.vmap(jax.value_and_grad(solve), in_axes=(None, 0))
    return fn, jnp.float32(0.4), jnp.linspace(0.2, 6.0, 16)


def blackjax_nuts() -> tuple[Any, ...]:
    """Twenty NUTS draws of a normal sample's mean and scale."""

    def sample(key: Any, start: Any, data: Any) -> Any:
        def log_density(p: Any) -> Any:
            likelihood = jsp.stats.norm.logpdf(data, p["mean"], jnp.exp(p["log_scale"])).sum()
            return likelihood + jsp.stats.norm.logpdf(p["mean"], 0.0, 10.0)

        nuts = blackjax.nuts(log_density, step_size=0.08, inverse_mass_matrix=jnp.ones(2))

        def step(state: Any, key: Any) -> Any:
            state, info = nuts.step(key, state)
            return state, (state.position, info.acceptance_rate)

        return jax.lax.scan(step, nuts.init(start), jax.random.split(key, 20))[1]

    start = {"mean": jnp.float32(1.0), "log_scale": jnp.float32(0.5)}
    return sample, jax.random.key(5), start, 1.5 + 2.0 * _normal(15, 50)


def blackjax_mala_chains() -> tuple[Any, ...]:
    """Four Langevin chains on a Poisson regression, with their R-hat."""
    x = 0.5 * _normal(16, 40, 3)
    counts = jnp.asarray(np.random.default_rng(17).poisson(np.exp(x @ np.array([0.8, -0.5, 0.3]))))

    def sample(keys: Any, starts: Any, x: Any, counts: Any) -> Any:
        def log_density(w: Any) -> Any:
            return jsp.stats.poisson.logpmf(counts, jnp.exp(x @ w)).sum() - 0.5 * w @ w

        mala = blackjax.mala(log_density, step_size=0.03)

        def step(state: Any, key: Any) -> Any:
            state, _ = mala.step(key, state)
            return state, state.position

        def chain(key: Any, start: Any) -> Any:
            return jax.lax.scan(step, mala.init(start), jax.random.split(key, 100))[1]

        draws = jax.vmap(chain)(keys, starts)
        return draws.mean(axis=(0, 1)), blackjax.diagnostics.potential_scale_reduction(draws)

    return sample, jax.random.split(jax.random.key(6), 4), 0.3 * _normal(18, 4, 3), x, counts


def numpyro_variational_regression() -> tuple[Any, ...]:
    """A hundred steps of SVI on a regression with an intercept for each group."""

    def model(x: Any, group: Any, y: Any) -> None:
        spread = numpyro.sample("spread", dist.HalfNormal(1.0))
        with numpyro.plate("groups", 4):
            intercept: Any = numpyro.sample("intercept", dist.Normal(0.0, spread))
        slope = numpyro.sample("slope", dist.Normal(0.0, 2.0))
        noise = numpyro.sample("noise", dist.Exponential(1.0))
        with numpyro.plate("rows", len(x)):
            numpyro.sample("y", dist.Normal(intercept[group] + slope * x, noise), obs=y)

    x, group = _normal(19, 48), _integers(20, 4, 48)
    y = _normal(21, 4)[group] + 1.2 * x + 0.3 * _normal(22, 48)
    svi = SVI(model, AutoNormal(model), numpyro.optim.Adam(0.05), Trace_ELBO())

    def fit(state: Any, x: Any, group: Any, y: Any) -> Any:
        state, losses = jax.lax.scan(lambda s, _: svi.update(s, x, group, y), state, length=100)
        return svi.get_params(state), losses

    return fit, svi.init(jax.random.key(7), x, group, y), x, group, y


def numpyro_prior_predictive() -> tuple[Any, ...]:
    """Draws from the prior of a model of visits and purchases."""

    def model(days: Any) -> None:
        rate = numpyro.sample("rate", dist.Gamma(6.0, 2.0))
        conversion = numpyro.sample("conversion", dist.Beta(2.0, 5.0))
        with numpyro.plate("shops", len(days)):
            visits = numpyro.sample("visits", dist.Poisson(rate * days))
            numpyro.sample("purchases", dist.Binomial(visits, conversion))

    def draw(key: Any, days: Any) -> Any:
        return Predictive(model, num_samples=20)(key, days)

    return draw, jax.random.key(8), jnp.array([1.0, 2.0, 5.0, 7.0])


def equinox_autoencoder_step() -> tuple[Any, ...]:
    """One step of Adam on a variational autoencoder."""
    keys = jax.random.split(jax.random.key(9), 3)
    model = eqx.nn.MLP(16, 6, 24, 2, key=keys[0]), eqx.nn.MLP(3, 16, 24, 2, key=keys[1])
    params, static = eqx.partition(model, eqx.is_array)
    adam = optax.adam(1e-3)

    def loss(model: Any, x: Any, key: Any) -> Any:
        encoder, decoder = model
        mean, log_var = jnp.split(jax.vmap(encoder)(x), 2, axis=1)
        z = mean + jnp.exp(0.5 * log_var) * jax.random.normal(key, mean.shape)
        error = optax.sigmoid_binary_cross_entropy(jax.vmap(decoder)(z), x).sum(axis=1)
        return jnp.mean(error + 0.5 * (jnp.exp(log_var) + mean**2 - 1 - log_var).sum(axis=1))

    def step(params: Any, state: Any, x: Any, key: Any) -> Any:
        value, grads = eqx.filter_value_and_grad(loss)(eqx.combine(params, static), x, key)  # type: ignore[no-untyped-call]
        updates, state = adam.update(grads, state)
        return value, eqx.apply_updates(params, updates), state

    return step, params, adam.init(params), _integers(23, 2, 10, 16).astype(jnp.float32), keys[2]


def equinox_gru_classifier() -> tuple[Any, ...]:
    """Classes of signals, from a strided convolution and a GRU."""

    class Classifier(eqx.Module):
        conv: eqx.nn.Conv1d
        norm: eqx.nn.GroupNorm
        cell: eqx.nn.GRUCell
        head: eqx.nn.Linear

        def __call__(self, signal: Any) -> Any:
            features = jax.nn.silu(self.norm(self.conv(signal))).T
            last, _ = jax.lax.scan(lambda h, x: (self.cell(x, h), None), jnp.zeros(16), features)
            return jax.nn.softmax(self.head(last))

    keys = jax.random.split(jax.random.key(10), 3)
    model = Classifier(
        eqx.nn.Conv1d(2, 8, 5, stride=2, key=keys[0]),
        eqx.nn.GroupNorm(2, 8),
        eqx.nn.GRUCell(8, 16, key=keys[1]),
        eqx.nn.Linear(16, 3, key=keys[2]),
    )

    def classify(model: Any, signals: Any) -> Any:
        probabilities = jax.vmap(model)(signals)
        return probabilities, probabilities.argmax(axis=1)

    return classify, model, _normal(24, 6, 2, 64)


def scipy_gaussian_process() -> tuple[Any, ...]:
    """A Gaussian process's posterior, and its chance of exceeding a threshold."""

    def kernel(a: Any, b: Any) -> Any:
        return jnp.exp(-0.5 * ((a[:, None] - b) / 0.8) ** 2)

    def posterior(x: Any, y: Any, grid: Any) -> Any:
        covariance, cross = kernel(x, x) + 0.05 * jnp.eye(len(x)), kernel(x, grid)
        factor = jsp.linalg.cholesky(covariance, lower=True)
        mean = cross.T @ jsp.linalg.cho_solve((factor, True), y)
        variance = 1 - (jsp.linalg.solve_triangular(factor, cross, lower=True) ** 2).sum(axis=0)
        evidence = jsp.stats.multivariate_normal.logpdf(y, jnp.zeros_like(y), covariance)
        return mean, variance, evidence, jsp.stats.norm.sf(0.5, mean, jnp.sqrt(variance))

    x = 1.5 * _normal(25, 24)
    return posterior, x, jnp.sin(x) + 0.2 * _normal(26, 24), jnp.linspace(-3.0, 3.0, 30)


def scipy_signal_spectrum() -> tuple[Any, ...]:
    """A noisy tone smoothed, resampled and turned into a power spectrum."""

    def analyse(signal: Any) -> Any:
        window = jnp.hanning(9)
        smooth = jsp.signal.convolve(signal, window / window.sum(), mode="same")
        frequencies, power = jsp.signal.welch(smooth, fs=100.0, nperseg=64)
        resampled = jsp.ndimage.map_coordinates(smooth, [jnp.linspace(0.0, 255.0, 100)], order=1)
        total = jsp.integrate.trapezoid(power, frequencies)
        return power, frequencies[power.argmax()], total, resampled

    return analyse, jnp.sin(2 * jnp.pi * 8 * jnp.arange(256) / 100) + 0.5 * _normal(27, 256)
