"""For calls that each op draws of itself, the rule, the reference and the lowering agree."""

import os
import re
import zlib

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import generate_feeds
from cinn_like.ops import OPS, draw_program

#: Raise it to search harder after changing an op.
DRAWS = int(os.environ.get("CINN_LIKE_DRAWS", "4"))


@pytest.mark.parametrize("name", OPS)
def test_drawn_calls_pass(name):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    for _ in range(DRAWS):
        program = draw_program(OPS[name], rng)
        assert cl.Program.from_json(program.to_json()) == program

        result = cl.check(program, generate_feeds(program, rng))

        if name == "fma" and re.search("no stablehlo.fma|Fma is not supported", result.message):
            continue  # an older jaxlib lacks the op, and the newer ones lack it for 16 bits: a known fault
        assert result.verdict == "pass", f"{program}\n{result.message}"
        assert result.left_out <= result.judged, f"the data is outside the op's domain:\n{program}"
