"""The golden vectors hold for XLA and for NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.ir.dtypes import FLOATS

VECTORS = [json.loads(line) for line in (Path(__file__).parents[1] / "data/vectors.jsonl").read_text().splitlines()]


def to_array(tensor):
    data = [float(item) if isinstance(item, str) else item for item in tensor["data"]]
    return np.array(data, tensor["dtype"]).reshape(tensor["shape"])


def build(vector):
    b = cl.NetBuilder(vector["id"])
    variables = {name: b.create_input(t["dtype"], t["shape"], name) for name, t in vector["inputs"].items()}

    def resolve(value):
        if isinstance(value, dict):
            return variables[value["var"]] if "var" in value else float(value["float"])
        return [resolve(item) for item in value] if isinstance(value, list) else value

    for call in vector["calls"]:
        kwargs = {name: resolve(value) for name, value in call["kwargs"].items()}
        results = getattr(b, call["op"])(*resolve(call["args"]), **kwargs)
        variables.update(zip(call["outputs"], results if isinstance(results, list) else [results], strict=True))
    return b.build(*(variables[name] for name in vector["fetch"]))


@pytest.mark.parametrize("compute", [cl.evaluate, cl.run])
@pytest.mark.parametrize("vector", VECTORS, ids=[vector["id"] for vector in VECTORS])
def test_vector(vector, compute):
    outputs = compute(build(vector), {name: to_array(tensor) for name, tensor in vector["inputs"].items()})

    for got, expected in zip(outputs, map(to_array, vector["expected"]), strict=True):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if got.dtype in FLOATS:
            np.testing.assert_allclose(got.astype(float), expected.astype(float), vector["rtol"], vector["atol"])
        else:
            np.testing.assert_array_equal(got, expected)
