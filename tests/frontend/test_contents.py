"""The StableHLO ops and element types that a result lists."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import judge
from cinn_like.drivers import CONTENTS, Backend, BackendWorker, worker_for
from cinn_like.ir import Job


def contents_of_nested_regions():
    """In the worker."""
    import jax

    from cinn_like.frontend.contents import contents_of

    @jax.jit
    def private(x):
        return jax.lax.while_loop(lambda x: x < 9, lambda x: jax.lax.shift_left(x, x), x)

    def function(x, z, small, wide):
        return private(x), jax.lax.real(z), jax.lax.neg(small), jax.lax.sinh(wide)

    small = np.ones((), jax.numpy.float8_e4m3fn)
    return contents_of(
        jax.jit(function).lower(np.uint8(1), np.complex64(1), small, np.float64(1)).compiler_ir("stablehlo")
    )


def sabotage_the_compiler(how):
    """In the worker."""
    import jax

    jax.stages.Lowered.compile = lambda *_: exec(how)


def test_regions_and_private_functions_count_and_other_dialects_do_not():
    found = worker_for(Backend("cpu")).call(f"{__name__}:contents_of_nested_regions", timeout=60)
    assert list(found.types_by_op.items()) == [
        ("compare", ["i1", "ui8"]),
        ("constant", ["ui8"]),
        ("negate", ["f8E4M3FN"]),
        ("real", ["complex<f32>", "f32"]),
        ("shift_left", ["ui8"]),
        ("while", ["ui8"]),
    ]
    assert "f64" in found.all_types


def test_a_result_lists_the_ops_of_its_own_module_and_not_of_a_rerun():
    b = cl.NetBuilder("test")
    x = b.create_input("int32", [4], "x")
    program = b.build(b.abs(x), b.uniform_random([64], seed=1))
    assert cl.check(program, backend="cpu").stablehlo_types["abs"] == ["si32"]


@pytest.mark.parametrize(
    ("verdict", "how"),
    [("error", "1 / 0"), ("crash", "import os; os.abort()"), ("timeout", "import time; time.sleep(600)")],
)
def test_a_compiler_that_gives_no_answer_leaves_the_ops_known(program_of, verdict, how):
    x = np.ones(4, "int32")
    job, worker = Job(program_of(lambda b, x: b.abs(x), x=x), {"x": x}), BackendWorker(Backend("cpu"))
    try:
        worker.call(CONTENTS, job, timeout=60)  # the first lowering is slow, and the timeout below is short
        worker.call(f"{__name__}:sabotage_the_compiler", how, timeout=60)
        result = judge(job, worker, 1 if verdict == "timeout" else 60)
    finally:
        worker.stop()
    assert (result.verdict, result.stablehlo_ops, result.stablehlo_types) == (verdict, ["abs"], {"abs": ["si32"]})
