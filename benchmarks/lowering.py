"""The run time of programs lowered from the IR, beside the same computations written directly in JAX.

Run it on a quiet machine: python -m benchmarks.lowering
"""

import argparse
import functools
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import cinn_like as cl
from cinn_like.checking import generate_feeds
from cinn_like.frontend.functions import as_function
from cinn_like.ir import Job

_BIG = (2048, 2048)

#: The shapes of the inputs, the program, and the same in JAX.
_PAIRS: dict[str, tuple[list[tuple[int, ...]], Callable[..., Any], Callable[..., Any]]] = {
    "tanh(x * y)": ([_BIG, (2048,)], lambda b, x, y: b.tanh(b.multiply(x, y)), lambda x, y: jnp.tanh(x * y)),
    "sum of rows": ([_BIG], lambda b, x: b.reduce_sum(x, [1]), lambda x: x.sum(1)),
    "softmax": ([_BIG], lambda b, x: b.softmax(x), jax.nn.softmax),
    "transpose": ([_BIG], lambda b, x: b.transpose(x, [1, 0]), jnp.transpose),
    "sort": ([(256, 1024)], lambda b, x: b.sort(x, 1, True), jnp.sort),
    "relu(x @ w + c)": (
        [(1024, 1024), (1024, 1024), (1024,)],
        lambda b, x, w, c: b.relu(b.add(b.matmul(x, w), c)),
        lambda x, w, c: jax.nn.relu(x @ w + c),
    ),
    "conv2d": (
        [(8, 32, 64, 64), (32, 32, 3, 3)],
        lambda b, x, w: b.conv2d(x, w),
        lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"),
    ),
}


def ratio(shapes: list[tuple[int, ...]], build: Callable[..., Any], direct: Callable[..., Any], rounds: int) -> float:
    """The median over rounds that time one call of each in turn."""
    b = cl.NetBuilder()
    program = b.build(build(b, *(b.create_input("float32", shape, f"x{i}") for i, shape in enumerate(shapes))))
    job = Job(program, generate_feeds(program, np.random.default_rng(0)))
    feeds = jax.device_put(dict(job.feeds))
    ours = functools.partial(jax.jit(as_function(job)), feeds, {})
    theirs = functools.partial(jax.jit(direct), *feeds.values())
    np.testing.assert_allclose(ours()[0], theirs(), rtol=1e-3, atol=1e-3)

    def seconds(call: Callable[[], Any]) -> float:
        return timeit.timeit(lambda: jax.block_until_ready(call()), number=1)

    return float(np.median([seconds(ours) / seconds(theirs) for _ in range(rounds)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    rounds = parser.parse_args().rounds
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        for name, pair in _PAIRS.items():
            print(f"{name:18}{ratio(*pair, rounds):.2f} times as long", flush=True)


if __name__ == "__main__":
    main()
