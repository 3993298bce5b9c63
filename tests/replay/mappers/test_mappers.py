"""Replay checks XLA against the reference on the mapped program, so only these tests hold a mapper to its meaning."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cinn_like as cl
from cinn_like.checking._compare import compare
from cinn_like.checking._expectation import expectation_of
from cinn_like.replay import EXAMPLES, job_for
from cinn_like.replay._lines import read_lines
from cinn_like.replay._mapper import MAPPERS
from cinn_like.replay._refusals import verdict_for


def line(call):
    """`f32[2,3]` stands for a tensor, and `i64[]` for another."""
    kinds = dict(f="float", i="int", c="complex")
    call = re.sub(r"\b([fic])(\d+)(\[[\d,]*\])", lambda m: f'Tensor({m[3]},"{kinds[m[1]]}{m[2]}")', call)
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
    "Tensor.__rmul__(f64[3], complex(0.0,2.0))": lambda x: 2j * x,
    "Tensor.__sub__(f64[3], c64[3])": np.subtract,
    "Tensor.__truediv__(c64[3], 2)": lambda x: x / 2,
    "multiply(i64[3], c64[3])": lambda x, y: (x * y).astype("complex64"),
    "add(c64[3], c128[])": lambda x, y: x + y.astype("complex64"),
    "equal(f32[40], 1+2j)": lambda x: x == 1 + 2j,
    "Tensor.__matmul__(f32[2,3], c64[3])": np.matmul,
    "mean(c128[2,3], 1)": lambda x: x.mean(1),
    "full(list[2], 1.5+2.5j)": lambda: np.full(2, 1.5 + 2.5j),
    "logical_xor(c64[40], i8[40])": np.logical_xor,
    "logical_not(c64[40])": np.logical_not,
    "any(c64[40,1], 1)": lambda x: x.any(1),
    "cast(c64[40], 'bool')": lambda x: x != 0,
    "Tensor.__setitem__(c64[4], list[3,0,], 2j)": lambda x: assigned(x, [3, 0], 2j),
    "complex(f32[2,1], f32[3])": lambda x, y: x + 1j * y,
    "imag(c128[3])": np.imag,
    "conj(c64[3])": np.conj,
    "log1p(f32[9])": np.log1p,
    "expm1(i32[9])": lambda x: np.expm1(x).astype("float32"),
    "nextafter(f32[2,3], f32[3])": np.nextafter,
    "cumsum(i32[2,3])": np.cumsum,
    "cumprod(f64[2,3], dim=0)": lambda x: x.cumprod(0),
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
        result = compare(cl.evaluate(job.program, job.feeds), expectation_of(job).results, job.result_names)
        assert result.left_out <= result.judged or "empty" in example.api, example.text


@pytest.mark.parametrize("dtype", ["complex64", "float8_e4m3fn"])
def test_no_example_becomes_illegal_in_a_dtype_that_only_some_ops_take(dtype):
    for example in read_lines(EXAMPLES):
        if "complex" not in example.text and not example.api.endswith("where"):  # whose number is a float32
            try:
                job = job_for(re.sub("float(32|64)", dtype, example.text), dict(grad=True))
            except cl.Error as refusal:
                assert verdict_for(refusal) == "unsupported", f"{example.text}: {refusal}"
            else:
                cl.evaluate(job.program, job.feeds)


def test_the_data_for_a_truth_has_each_part_zero_by_itself():
    x = job_for(line("logical_not(c64[40])"), {}).feeds["x0"]
    assert len(set(zip(x.real == 0, x.imag == 0, strict=True))) == 4


def test_an_op_without_a_gradient_is_checked_forwards_only():
    assert not job_for(line("nextafter(f32[2], f32[2])"), dict(grad=True)).cotangents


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
        ('abs(Tensor([2],"int4"))', "unsupported", "int4"),
        ("prod(c64[2])", "unsupported", "paddle.prod on complex64 is not mapped: the op reduce_prod does not take it"),
        ("standard_normal(list[2], 'complex64')", "unsupported", "gaussian_random"),
        ("var(c64[2])", "unsupported", "for real numbers"),
        ("dot(c64[2], f32[2])", "unsupported", "does not mix"),
        ("scale(f32[2], 2j)", "unsupported", "a complex number for scale"),
        ("multiply(c64[2], c64[3])", "illegal", "broadcast"),
        ('add(Tensor([2],"float8_e5m2"), f32[])', "illegal", "not promoted"),
        ("abs(f32[100000,100000,100000])", "skipped", "--max-elements"),
        ("outer(f32[1000000], f32[1000000])", "skipped", "--max-elements"),
        ("reshape(f32[2,3], i64[2])", "skipped", "does not record"),
    ],
)
def test_refusals_keep_their_causes_apart(call, verdict, cause):
    with pytest.raises(cl.Error, match=cause) as refusal:
        job_for(line(call), {})
    assert verdict_for(refusal.value) == verdict
