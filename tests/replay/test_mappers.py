"""Replay checks XLA against the reference on the mapped program, so only these tests hold a mapper to its meaning."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cinn_like as cl
from cinn_like.checking._compare import compare
from cinn_like.checking._judge import expect_results
from cinn_like.replay import EXAMPLES, job_for
from cinn_like.replay._lines import read_lines
from cinn_like.replay._mapper import MAPPERS
from cinn_like.replay._refusals import verdict_for


def line(call):
    """`f32[2,3]` stands for a tensor, and `i64[]` for another."""
    kinds = dict(f="float", i="int")
    call = re.sub(r"\b([fi])(\d+)(\[[\d,]*\])", lambda m: f'Tensor({m[3]},"{kinds[m[1]]}{m[2]}")', call)
    return "paddle." + re.sub(r"\bbool(\[[\d,]*\])", r'Tensor(\1,"bool")', call)


def assigned(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def normalized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


MEANINGS = {
    "Tensor.__rsub__(f32[3], 2)": lambda x: 2 - x,
    "Tensor.__truediv__(i64[3], 2)": lambda x: (x / 2).astype("float32"),
    "Tensor.__mul__(f16[3], f32[3])": np.multiply,
    "Tensor.__rmatmul__(f64[2,3], f64[4,2])": lambda x, y: y @ x,
    "remainder(i32[40], i32[40])": np.mod,
    "floor_divide(i64[40], i64[40])": np.floor_divide,
    "lerp(f32[3], f32[2,3], 0.25)": lambda x, y: x + 0.25 * (y - x),
    "clip(f32[40], -0.25, 0.5)": lambda x: x.clip(-0.25, 0.5),
    "masked_fill(f32[4,5], bool[5], 7)": lambda x, mask: np.where(mask, 7, x),
    "sum(bool[4,5], axis=-1)": lambda x: x.sum(-1),
    "mean(f64[2,3,4], list[0,2,], True)": lambda x: x.mean((0, 2), keepdims=True),
    "var(f64[4,5], 1)": lambda x: x.var(1, ddof=1),
    "std(f64[4,5], unbiased=False)": np.std,
    "logsumexp(f64[4,5], 0)": lambda x: np.log(np.exp(x).sum(0)),
    "argmax(f32[4,5])": np.argmax,
    "topk(f32[9], 3, largest=False)": lambda x: [np.sort(x)[:3], np.argsort(x)[:3]],
    "reshape(f32[2,3,4], list[0,-1,])": lambda x: x.reshape(2, 12),
    "squeeze(f32[1,3,1], list[0,1,])": lambda x: x[0],
    "moveaxis(f32[2,3,4], 0, -1)": lambda x: np.moveaxis(x, 0, -1),
    "tile(f32[2,3], list[2,1,2,])": lambda x: np.tile(x, (2, 1, 2)),
    "repeat_interleave(f32[2,3], 2, 1)": lambda x: x.repeat(2, 1),
    "expand(f32[3,1], list[2,-1,4,])": lambda x: np.broadcast_to(x, (2, 3, 4)),
    "tril(f32[4,5], -1)": lambda x: np.tril(x, -1),
    "triu(f32[2,4,3], 1)": lambda x: np.triu(x, 1),
    "dstack(list[f32[3],f32[3],])": lambda *xs: np.dstack(xs),
    "column_stack(list[f32[3],f32[3,2],])": lambda *xs: np.column_stack(xs),
    "tensor_split(f32[7], 3)": lambda x: np.array_split(x, 3),
    "split(f32[7], list[2,-1,1,])": lambda x: np.split(x, [2, 6]),
    "tensordot(f64[2,3,4], f64[3,4,5])": np.tensordot,
    "outer(f64[2], f64[3])": np.outer,
    "index_select(f32[3,5], i32[4], 1)": lambda x, i: x[:, i],
    "Tensor.__getitem__(f32[4,5,6], tuple(-1,None,Ellipsis,slice(None,1,-2),))": lambda x: x[-1, None, ..., :1:-2],
    "Tensor.__getitem__(f32[4,5,6], tuple(i64[2],slice(None),i64[2],))": lambda x, i, j: x[i, :, j],
    "Tensor.__setitem__(f32[4,5], tuple(slice(1,3),0,), f32[2])": lambda x, y: assigned(x, np.s_[1:3, 0], y),
    "nn.functional.leaky_relu(f32[40], 0.5)": lambda x: np.maximum(x, x / 2),
    "nn.functional.hardswish(f64[40])": lambda x: x * (x + 3).clip(0, 6) / 6,
    "nn.functional.log_softmax(f64[3,4])": lambda x: x - np.log(np.exp(x).sum(1, keepdims=True)),
    "nn.functional.layer_norm(f64[3,4], 4, f64[4], f64[4])": lambda x, w, b: normalized(x) * w + b,
    "nn.functional.avg_pool2d(f64[1,1,4,4], 2)": lambda x: x.reshape(1, 1, 2, 2, 2, 2).mean((3, 5)),
    "nn.functional.linear(f64[0,3], f64[3,2], f64[2])": lambda x, w, b: x @ w + b,
    "nn.functional.linear(f64[2,0], f32[0,2])": lambda x, w: np.zeros((2, 2), "float32"),
    "linalg.cholesky(f64[3,3], True)": lambda x: np.linalg.cholesky(x, upper=True),
    "linalg.cond(f64[3,3], 1)": lambda x: np.linalg.cond(x, 1),
}


@pytest.mark.parametrize("call", MEANINGS)
def test_a_mapper_means_what_numpy_does(call):
    job = job_for(line(call), {})
    expected = MEANINGS[call](*(job.feeds[name] for name in sorted(job.feeds)))
    outputs = cl.evaluate(job.program, job.feeds)
    for output, wanted in zip(outputs, expected if isinstance(expected, list) else [expected], strict=True):
        assert_allclose(output, wanted, rtol=1e-5, atol=1e-6, strict=True)


def test_every_mapper_has_an_example_whose_data_is_legal():
    examples = list(read_lines(EXAMPLES))
    assert {MAPPERS[example.api] for example in examples} == set(MAPPERS.values())
    for example in examples:
        job = job_for(example.text, {})
        result = compare(cl.evaluate(job.program, job.feeds), expect_results(job, "cpu")[0], job.result_names)
        assert result.left_out <= result.judged or "empty" in example.api, example.text


def test_data_follows_from_the_line_and_the_seed():
    first, again, other = (job_for(line("abs(f32[9])"), dict(seed=seed)).feeds["x0"].tolist() for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    ("call", "verdict", "cause"),
    [
        ("multiply(f32[0,3], f32[2,3])", "illegal", "broadcast"),
        ("add(f32[2], i32[2])", "illegal", "not promoted"),
        ("broadcast_tensors(list[f32[2],f64[2],])", "illegal", "dtype"),
        ("max(f32[0,3], 0)", "illegal", "size 0"),
        ("abs(f32[2], axes=1)", "illegal", "axes"),
        ("einsum('ii', f32[2,2])", "unsupported", "paddle.einsum is not mapped"),
        ('abs(Tensor([2],"complex64"))', "unsupported", "complex64"),
        ("abs(f32[100000,100000,100000])", "skipped", "--max-elements"),
        ("outer(f32[1000000], f32[1000000])", "skipped", "--max-elements"),
        ("reshape(f32[2,3], i64[2])", "skipped", "does not record"),
    ],
)
def test_refusals_keep_their_causes_apart(call, verdict, cause):
    with pytest.raises(cl.Error, match=cause) as refusal:
        job_for(line(call), {})
    assert verdict_for(refusal.value) == verdict
