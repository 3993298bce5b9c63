"""How the time and memory of `check_module` grow with a module's length, and whether the safety factor holds.

    python -m benchmarks.depth time      # a training step of 1,000 ops and a million parameters; ten times the ops
    python -m benchmarks.depth factor    # outputs of a million elements

Run `time` on one core, as with `taskset -c 0`.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import psutil

import cinn_like as cl
from cinn_like.frontend.tracing import module_of
from .models._zoo import Model, training_step, transformer


def _timed(name: str, model: Model) -> float:
    text, inputs = module_of(model.function, model.arguments, "cpu")
    parameters = sum(x.size for x in jax.tree.leaves(model.arguments[0]) if eqx.is_array(x))
    started = time.perf_counter()
    result = cl.check_module(text, inputs, backend="cpu")
    seconds = time.perf_counter() - started
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    worker = sum(child.memory_info().rss for child in psutil.Process().children()) / 2**20
    size = f"{text.count(' = stablehlo.') + text.count(' = call ')} ops, {parameters} parameters"
    print(f"{name}, {size}: {result.verdict} in {seconds:.1f} s; peak {own:.0f} MB, worker {worker:.0f} MB", flush=True)
    return seconds


def growth(blocks: int, width: int) -> int:
    key = jax.random.key(0)
    _timed("training step", training_step(key, width, depth=max(blocks // 2, 1)))
    short, long = (_timed(f"{depth} blocks", transformer(key, depth=depth)) for depth in (blocks, 10 * blocks))
    print(f"ten times the ops take {long / short:.1f} times as long")
    return 0


def _tanh_layers(x: jax.Array, w: jax.Array) -> jax.Array:
    for _ in range(4):
        x = jnp.tanh(x @ w)
    return x


def _relu_gradient(x: jax.Array, w: jax.Array) -> Any:
    return jax.grad(lambda x: jnp.square(jax.nn.relu(jax.nn.relu(x @ w) @ w) @ w).sum())(x)


def _stored_narrow(x: jax.Array, w: jax.Array) -> jax.Array:
    """All of its error comes from casts that XLA must make, so the noise is no larger than it has to be."""
    h, w = x.astype(jnp.float32), w.astype(jnp.float32)
    for _ in range(4):
        h = jax.lax.optimization_barrier((h @ w).astype(x.dtype)).astype(jnp.float32) @ w
    return h


def _repeated_values(x: jax.Array, w: jax.Array) -> jax.Array:
    """Each row holds a few values many times, and their errors add up."""
    return _tanh_layers(jnp.tanh(jnp.repeat(x[:, :2], x.shape[1] // 2, 1)), abs(w) / 8)


_PROGRAMS: list[Callable[[jax.Array, jax.Array], Any]] = [
    _tanh_layers,
    _relu_gradient,
    _stored_narrow,
    _repeated_values,
]


def factor(seeds: int, height: int) -> int:
    alarms = 0
    for program in _PROGRAMS:
        for dtype in ("float32", "bfloat16"):
            results = []
            for seed in range(seeds):
                rng = np.random.default_rng(seed)
                args = [jnp.asarray(rng.normal(0, std, (rows, 64)), dtype) for std, rows in ((1, height), (1 / 8, 64))]
                text, inputs = module_of(program, args, "cpu")
                results.append(cl.check_module(text, inputs, outputs=[jax.jit(program)(*args)]))
            verdicts, used = [str(each.verdict) for each in results], max(each.allowance_used or 0 for each in results)
            print(f"{program.__name__[1:]:16} {dtype:9} {' '.join(verdicts)}; at most {used:.0%} used", flush=True)
            alarms += verdicts.count("wrong")
    return int(alarms > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["time", "factor"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--blocks", type=int, default=8, help="of the shorter transformer in `time`")
    parser.add_argument("--width", type=int, default=144, help="of the network that `time` trains")
    parser.add_argument("--rows", type=int, default=2**14, help="of each output in `factor`, which has 64 columns")
    options = parser.parse_args()
    return growth(options.blocks, options.width) if options.measure == "time" else factor(options.seeds, options.rows)


if __name__ == "__main__":
    sys.exit(main())
