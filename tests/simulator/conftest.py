import numpy as np
import pytest

import cinn_like as cl
from tests.simulator.tampering import binaries_of


@pytest.fixture(scope="session")
def compiled():
    """XLA's executable for x + a constant, which is large enough to span several blocks of a Riegeli file."""
    b = cl.NetBuilder()
    program = b.build(b.add(b.create_input("int32", [40000], "x"), b.create_input("int32", [40000], "y")))
    values = np.random.default_rng(0).integers(-(2**30), 2**30, 40000, "int32")
    result, (binary,) = binaries_of(program, feeds=dict(x=values, y=values), constants=["y"])
    assert result.verdict == "pass", result.message
    return binary, values


@pytest.fixture(scope="session")
def schema(compiled):
    from cinn_like.simulator._schema import schema_of

    return schema_of(compiled[0].plugin)
