import numpy as np
import pytest

import cinn_like as cl
from cinn_like.generate.growing import BiasedDraw, PartialProgram, Vocabulary
from cinn_like.ir.dtypes import FLOAT32, INT32


def test_a_refused_attempt_leaves_nothing_behind():
    partial = PartialProgram(Vocabulary(), most_elements=10, most_nodes=5)
    x = partial.input(np.arange(3, dtype=INT32), is_constant=False)
    with partial.tentatively():
        total = partial.call("add", x=x, y=partial.input(np.ones(3, INT32), is_constant=True))
        partial.call("broadcast_to", x=total, out_shape=[4, 3])
    result = partial.call("negative", x=x)

    job = partial.job("mine")
    assert [node.op for node in job.program.nodes] == ["negative"] and not partial.constants
    assert list(partial.values) == [x, result] and partial.values[result].value.tolist() == [0, -1, -2]


def test_an_op_outside_the_vocabulary_is_refused():
    partial = PartialProgram(Vocabulary(ops=("abs",)), most_elements=10, most_nodes=5)
    with pytest.raises(cl.Error, match="no room for this op"):
        partial.call("negative", x=partial.input(np.ones(3, INT32), is_constant=False))


def test_a_drawn_size_is_never_a_bool():
    draws = [BiasedDraw(np.random.default_rng(seed), FLOAT32, None, (), INT32) for seed in range(50)]
    assert {type(draw.size()) for draw in draws} == {int}
