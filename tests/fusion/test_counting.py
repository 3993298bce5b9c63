import contextlib

import numpy as np
import pytest

from cinn_like.checking import judge
from cinn_like.drivers import Environment, Execution, Reading
from cinn_like.fusion import kernels_in
from cinn_like.ir import Job

HLO = """\
HloModule jit_function, is_scheduled=true, entry_computation_layout={(f32[4]{0})->(f32[4]{0}, f32[4]{0})}

%fused (p: f32[4]) -> f32[4] {
  %p = f32[4]{0} parameter(0)
  %exp = f32[4]{0} exponential(%p)
  ROOT %neg = f32[4]{0} negate(%exp)
}

%command_buffer (q: f32[4]) -> f32[4] {
  %q = f32[4]{0} parameter(0)
  ROOT %loop_fusion = f32[4]{0} fusion(%q), kind=kLoop, calls=%fused, metadata={op_name="jit(f)/ call(x)"}
}

ENTRY %main.1 (x: f32[4]) -> (f32[4], f32[4]) {
  %x = f32[4]{0} parameter(0)
  %c = f32[4]{0} constant({1, 2, 3, 4})
  %call = f32[4]{0} call(%x), to_apply=%command_buffer
  %cublas.1 = (f32[2,2]{1,0}, /*index=1*/s8[64]{0}) custom-call(%call, %c), custom_call_target="__cublas$gemm"
  %product = f32[2,2]{1,0} get-tuple-element(%cublas.1), index=0
  %flat = f32[4]{0} bitcast(%product)
  %copy-start = (f32[4]{0}, f32[4]{0:S(1)}, u32[]) copy-start(%x)
  %copy-done = f32[4]{0} copy-done(%copy-start)
  ROOT %tuple = (f32[4]{0}, f32[4]{0}) tuple(%flat, %copy-done)
}
"""


def test_kernels_are_what_the_entry_launches():
    assert kernels_in(HLO) == ["loop_fusion", "cublas.1", "copy-start"]


def test_text_that_is_not_understood_never_counts_as_no_kernels():
    with pytest.raises(ValueError, match="no entry computation"):
        kernels_in("")


class ThreeKernels:
    """A worker whose compiler makes `HLO` of every program."""

    def __init__(self, backend, outputs):
        self.backend, self.outputs = backend, outputs

    def ready(self):
        abilities = {"cpu": {"run"}, "cuda": {"run", "kernels"}, "cuda-offline": {"kernels"}}
        return Environment(self.backend, "a card", {}, abilities[self.backend])

    def provide(self, devices):
        assert devices == 1

    @contextlib.contextmanager
    def calling(self, *_, timeout, on_lowered):
        yield lambda: Execution(self.outputs and Reading(self.outputs), 0.0, HLO)


X = np.ones(4, "float32")


@pytest.mark.parametrize(
    ("backend", "outputs", "limit", "verdict"),
    [
        ("cuda-offline", None, 2, "unfused"),
        ("cuda-offline", None, 3, "compiled"),
        ("cuda-offline", None, None, "compiled"),
        ("cuda", [-X], 2, "unfused"),
        ("cuda", [-X], 3, "pass"),
        ("cuda", [X], 2, "wrong"),
        ("cpu", [-X], 2, "pass"),
    ],
)
def test_the_limit_needs_a_driver_that_counts_and_wrong_values_come_first(program_of, backend, outputs, limit, verdict):
    job = Job(program_of(lambda b, x: b.negative(b.abs(x)), x=X), {"x": X}, kernels=limit)

    result = judge(job, ThreeKernels(backend, outputs), timeout=1)

    assert result.verdict == verdict
    if verdict == "unfused":
        assert result.message.splitlines() == [
            "3 kernels, expected at most 2: loop_fusion, cublas.1, copy-start",
            "planned: abs, negative",
        ]
