"""For calls that each op draws of itself, the rule, the reference and the lowering agree."""

import os
import zlib

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import generate_feeds
from cinn_like.drivers import Backend, worker_for
from cinn_like.ir import Job
from cinn_like.ops import OPS, draw_program
from cinn_like.running import load_faults

#: Raise it to search harder after changing an op.
DRAWS = int(os.environ.get("CINN_LIKE_DRAWS", "4"))


def is_the_backends_known_lack(job, result):
    found = worker_for(Backend(None)).ready()
    faults = [fault for fault in load_faults().faults if fault.scope.holds(found.backend, found.versions)]
    is_listed = any(fault.signatures_fitting(job, result) for fault in faults)
    return is_listed or result.message == "this jaxlib has no stablehlo.fma"


@pytest.mark.parametrize("name", OPS)
def test_drawn_calls_pass(name):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    for _ in range(DRAWS):
        program = draw_program(OPS[name], rng)
        assert cl.Program.from_json(program.to_json()) == program

        result = cl.check(program, feeds := generate_feeds(program, rng))

        assert result.verdict == "pass" or is_the_backends_known_lack(Job(program, feeds), result), (
            f"{program}\n{result.message}"
        )
        assert result.left_out <= result.judged, f"the data is outside the op's domain:\n{program}"
