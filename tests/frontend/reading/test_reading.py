"""The reader gives each op the specification's meaning. Answers are worked out by hand, or by XLA."""

import numpy as np
import pytest
from jax.extend.mlir.dialects import stablehlo

import cinn_like as cl
from cinn_like.checking import generate_feeds, judge
from cinn_like.drivers import STANDALONE, Backend, worker_for
from cinn_like.frontend import READ
from cinn_like.ir import Job
from cinn_like.ir.dtypes import DTYPES, EVERY, bit_width, is_integral
from cinn_like.modules._jobs import job_of_module
from cinn_like.modules._limits import Limits
from cinn_like.ops import OPS, draw_program, ordinary

WORKER = worker_for(Backend("cpu"))


def module(body, parameters, *results):
    types = ", ".join(f"tensor<{each}>" for each in results)
    arguments = ", ".join(f"%{name}: tensor<{each}>" for name, each in parameters.items())
    values = "%r" if len(results) == 1 else ", ".join(f"%r#{i}" for i in range(len(results)))
    return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {values} : {types}\n}}\n"


def value_of(text, *inputs):
    job = job_of_module(text, inputs, WORKER, "cpu", 0, Limits())
    return [x.tolist() for x in cl.evaluate(job.program, job.feeds)]


@pytest.mark.parametrize("op", sorted(OPS))
def test_what_an_op_is_lowered_to_is_read_and_judged_alike(op):
    if op == "fma" and not hasattr(stablehlo, "FmaOp"):
        pytest.skip("this jaxlib has no fma")
    rng = np.random.default_rng(0)
    program = draw_program(OPS[op], rng)
    job = Job(program, generate_feeds(program, rng))
    direct = judge(job, WORKER, 60)
    assert direct.verdict in ("pass", "inconclusive"), direct.message
    text, _ = WORKER.call(STANDALONE, job, timeout=60)
    read = job_of_module(text, [job.feeds[name] for name in job.parameters], WORKER, None, 0, Limits())
    result = judge(read, WORKER, 60)
    assert result.verdict == "pass" or (op in ("empty", "rng_bit_generator") and result.verdict == "inconclusive")


@pytest.mark.parametrize("size", [1, 5, 300], ids=["splat", "listed", "hexadecimal"])
def test_a_constant_of_any_dtype_keeps_its_bits(size):
    b, rng = cl.NetBuilder(), np.random.default_rng(0)
    inputs = [b.create_input(dtype, [size], dtype.name) for dtype in EVERY]
    feeds = {x.name: ordinary(rng, x.type) for x in inputs}
    for dtype in ("float16", "bfloat16", "float32", "float64", "complex64"):
        feeds[dtype][0] = -np.inf
    text, _ = WORKER.call(STANDALONE, Job(b.build(*inputs), feeds, frozenset(feeds)), timeout=60)
    job = WORKER.call(READ, text, timeout=60)
    for found, feed in zip(cl.evaluate(job.program, job.feeds), feeds.values(), strict=True):
        is_narrow = is_integral(feed.dtype) and bit_width(feed.dtype) < 8  # the other four bits are free
        assert found.tolist() == feed.tolist() if is_narrow else found.tobytes() == feed.tobytes(), DTYPES[feed.dtype]


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_a_remainder_has_the_sign_of_the_dividend(dtype):
    t = f"4x{dtype[0]}32"
    text = module(f"%r = stablehlo.remainder %x, %y : tensor<{t}>", dict(x=t, y=t), t)
    assert value_of(text, np.array([7, -7, 7, -7], dtype), np.array([4, 4, -4, -4], dtype)) == [[3, -3, 3, -3]]


def test_an_arithmetic_shift_copies_the_top_bit_of_an_unsigned_integer():
    text = module("%r = stablehlo.shift_right_arithmetic %x, %y : tensor<2xui8>", dict(x="2xui8", y="2xui8"), "2xui8")
    assert value_of(text, np.uint8([128, 64]), np.uint8([1, 1])) == [[192, 32]]


def test_an_integer_power_of_64_or_more_is_left_out():
    text = module("%r = stablehlo.power %x, %y : tensor<3xi32>", dict(x="3xi32", y="3xi32"), "3xi32")
    result = cl.check_module(text, [np.int32([3, 3, 3]), np.int32([2, 63, 70])], backend="cpu")
    assert (result.verdict, result.left_out) == ("pass", 1)


def test_a_total_order_puts_minus_zero_below_zero():
    body = "%r = stablehlo.compare LT, %x, %y, TOTALORDER : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>"
    text = module(body, dict(x="3xf32", y="3xf32"), "3xi1")
    assert value_of(text, np.float32([-0.0, 0.0, -2]), np.float32([0.0, -0.0, -1])) == [[True, False, True]]


def test_top_k_puts_minus_zero_below_zero():
    body = "%r:2 = chlo.top_k(%x, k = 2) : tensor<3xf16> -> (tensor<2xf16>, tensor<2xi32>)"
    assert value_of(module(body, dict(x="3xf16"), "2xf16", "2xi32"), np.float16([-0.0, 0.0, -1]))[1] == [1, 0]


def test_a_comparator_takes_its_elements_in_pairs():
    body = """%r:2 = "stablehlo.sort"(%x, %y) <{dimension = 0 : i64, is_stable = true}> ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>, %c: tensor<i32>, %d: tensor<i32>):
        %0 = stablehlo.compare GT, %c, %d : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %0 : tensor<i1>
    }) : (tensor<3xi32>, tensor<3xi32>) -> (tensor<3xi32>, tensor<3xi32>)"""
    text = module(body, dict(x="3xi32", y="3xi32"), "3xi32", "3xi32")
    assert value_of(text, np.int32([1, 2, 3]), np.int32([5, 9, 7])) == [[2, 3, 1], [9, 7, 5]]


@pytest.mark.parametrize(("condition", "answer"), [(True, [11, 22]), (False, [3, 4])])
def test_a_region_may_use_values_and_constants_from_outside(condition, answer):
    body = """%k = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
    %r = "stablehlo.if"(%p) ({
      %0 = stablehlo.add %x, %k : tensor<2xi32>
      stablehlo.return %0 : tensor<2xi32>
    }, {
      stablehlo.return %y : tensor<2xi32>
    }) : (tensor<i1>) -> tensor<2xi32>"""
    text = module(body, dict(p="i1", x="2xi32", y="2xi32"), "2xi32")
    assert value_of(text, np.bool(condition), np.int32([1, 2]), np.int32([3, 4])) == [answer]


def test_padding_may_be_computed():
    body = """%r = stablehlo.pad %x, %y, low = [1], high = [0], interior = [1]
      : (tensor<2xi32>, tensor<i32>) -> tensor<4xi32>"""
    assert value_of(module(body, dict(x="2xi32", y="i32"), "4xi32"), np.int32([1, 2]), np.int32(9)) == [[9, 1, 9, 2]]


RANDOM = """%shape = stablehlo.constant dense<> : tensor<0xi64>
%r = stablehlo.rng %x, %x, %shape, distribution = NORMAL : (tensor<f32>, tensor<f32>, tensor<0xi64>) -> tensor<f32>"""
SUM_FROM_3 = """%c = stablehlo.constant dense<3.0> : tensor<f32>
%r = stablehlo.reduce(%x init: %c) applies stablehlo.add across dimensions = []
  : (tensor<f32>, tensor<f32>) -> tensor<f32>"""


@pytest.mark.parametrize(
    ("body", "t", "named"),
    [
        ("%r = stablehlo.custom_call @mine(%x) : (tensor<f32>) -> tensor<f32>", "f32", "custom_call @mine"),
        (RANDOM, "f32", "stablehlo.rng"),
        ("%r = stablehlo.negate %x : tensor<i2>", "i2", "the element type i2"),
        ("%r = func.call @main(%x) : (tensor<f32>) -> tensor<f32>", "f32", "recursive"),
        (SUM_FROM_3, "f32", "stablehlo.reduce: the init of a sum must be 0"),
    ],
)
def test_what_the_reference_lacks_is_named(body, t, named):
    result = cl.check_module(module(body, dict(x=t), t), backend="cpu")
    assert result.verdict == "unchecked" and named in result.message


def test_a_call_without_results_matters_only_to_a_backend():
    body = """stablehlo.custom_call @print(%x) {has_side_effect = true} : (tensor<f32>) -> ()
    %r = stablehlo.negate %x : tensor<f32>"""
    text, x = module(body, dict(x="f32"), "f32"), np.float32(2)
    assert cl.check_module(text, [x], backend="cpu").message.startswith("the reference lacks custom_call @print\n")
    assert [cl.check_module(text, [x], outputs=[y]).verdict for y in (-x, x)] == ["pass", "wrong"]


def test_calls_that_double_at_each_level_are_refused():
    def function(name, callee):
        call = f"func.call @{callee}(%x) : (tensor<f32>) -> tensor<f32>"
        return (
            f"func.func @{name}(%x: tensor<f32>) -> tensor<f32> {{ %0 = {call} %1 = {call} return %1 : tensor<f32> }}"
        )

    last = "func.func @f40(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"
    with pytest.raises(cl.Error, match="more than 200000 ops"):
        cl.check_module("\n".join([function("main", "f0"), *(function(f"f{i}", f"f{i + 1}") for i in range(40)), last]))


def test_nested_cases_of_one_branch_are_read_as_their_body():
    body = "%r = stablehlo.negate %x : tensor<f32>"
    for _ in range(30):
        branch = f"{{ {body} stablehlo.return %r : tensor<f32> }}"
        body = f'%r = "stablehlo.case"(%i) ({branch}) : (tensor<i32>) -> tensor<f32>'
    job = WORKER.call(READ, module(body, dict(i="i32", x="f32"), "f32"), timeout=60)
    assert [node.op for node in job.program.nodes] == ["negative"]
