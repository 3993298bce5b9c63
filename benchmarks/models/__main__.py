"""Checks real models, and then the outputs that each network gives with a fault in its first layer.

    python -m benchmarks.models [--model=mlp,lstm] [--dtype=float32] [--seeds=3]

In float32 the fault scales the layer by 1.001, and in bfloat16 it drops the layer's bias.
Exits 0 if every model passes, or in bfloat16 is `inconclusive`, and every fault is `wrong`.
"""

import argparse
import itertools
import math
import sys
import time
from typing import Any

import equinox as eqx
import jax

import cinn_like as cl
from cinn_like.frontend.tracing import module_of
from cinn_like.running import comma_list
from ._zoo import MODELS, Model


def faulty_outputs(model: Model, dtype: str) -> list[Any]:
    assert model.first_layer is not None
    network, *others = model.arguments
    layer = model.first_layer(network)
    if dtype == "float32":
        layer = jax.tree.map(lambda x: x * 1.001, layer)
    else:
        layer = eqx.tree_at(lambda each: each.bias, layer, layer.bias * 0)
    return jax.tree.leaves(eqx.filter_jit(model.function)(eqx.tree_at(model.first_layer, network, layer), *others))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=comma_list, default=list(MODELS))
    parser.add_argument("--dtype", type=comma_list, default=["float32", "bfloat16"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.model) - set(MODELS):
        parser.error(f"there is no model {min(unknown)}; choose from {', '.join(MODELS)}")
    misses = 0
    print(f"{'':33}verdict       noticed  used  seconds  with a fault")
    for name, dtype, seed in itertools.product(options.model, options.dtype, range(options.seeds)):
        model = MODELS[name](jax.random.key(seed)).astype(dtype)
        started = time.perf_counter()
        result = cl.check_jax(model.function, *model.arguments, backend="cpu")
        seconds, with_fault = time.perf_counter() - started, None
        if model.first_layer is not None:
            text, inputs = module_of(model.function, model.arguments, "cpu")
            with_fault = cl.check_module(text, inputs, outputs=faulty_outputs(model, dtype)).verdict
        figures = f"{result.noticed or math.nan:7.1e} {result.allowance_used or 0:5.0%} {seconds:8.1f}"
        print(f"{name:20} {dtype:8} {seed}  {result.verdict:13} {figures}  {with_fault or ''}", flush=True)
        if result.verdict != "pass":
            print(result.message)
        is_too_coarse = dtype == "bfloat16" and result.verdict == "inconclusive"
        misses += not (result.ok or is_too_coarse) or with_fault not in (None, "wrong")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
