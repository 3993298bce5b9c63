"""Faults in ops that compute each element on its own."""

from math import inf, nan
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._fault import Fault, Mutation, Target
from benchmarks.power._mutations import (
    AS_SIGNED,
    FLIPS,
    SKIPS_FIRST,
    SKIPS_LAST,
    SKIPS_SEAM,
    SWAPS_LANES,
    SWAPS_OPERANDS,
    WRONG_LAYOUT,
    computes,
    gives,
    keeps_bits,
    misreads,
    off,
    on_operand,
    on_result,
    scaled,
    skips_tail,
    through,
)
from benchmarks.power._triggers import (
    ALWAYS,
    BACKWARD,
    INNER_IS_1,
    LAST_IS_3,
    LAST_IS_ALIGNED,
    SPECIAL,
    SQUARE,
    at,
    attribute,
    constant,
    giving,
    holding,
    only,
    past,
    rank,
    shaped,
    within,
)
from cinn_like.testing import DTYPE, TIES, boolean, planted, repeating, tensor, uniform


def _unary(op: str, primitive: str = "") -> Target:
    return Target(op, primitive or op)


def _binary(op: str, primitive: str) -> Target:
    return Target(op, primitive, "x y")


_UNARY = [
    *_unary("exp").faults(
        (off(24), ALWAYS),
        (gives(inf), within(88.0, 88.7) & only("float32")),
        (gives(0), within(-708, -700) & only("float64")),
        (gives(nan), at(-inf)),
        (keeps_bits(10), past(100_000)),
        (off(64), constant(0)),
    ),
    *_unary("log").faults(
        (keeps_bits(23), only("float64")),
        (computes("is x - 1", lambda x: x - 1), within(0.999, 1.001)),
        (gives(nan), at(-0.0)),
        (off(16), within(1e20, 1e22)),
    ),
    *_unary("log10", "log").faults((off(32), within(1e-30, 1e-28))),
    *_unary("sqrt").faults(
        (computes("is x * rsqrt(x)", lambda x: x * lax.rsqrt(x)), SPECIAL.given(repeating(0, inf))),
        (gives(0.0), at(-0.0)),
        (off(4), only("bfloat16")),
        (skips_tail(16), past(2000)),
    ),
    *_unary("rsqrt").faults((keeps_bits(14), ALWAYS), (gives(inf), at(-0.0))),
    *_unary("cbrt").faults((gives(nan), within(-1e-3, -1e-4)), (keeps_bits(23), only("float64") & past(1024))),
    *_unary("sin").faults(
        (computes("reduces its argument naively", lambda x: jnp.sin(x % (2 * jnp.pi))), within(1e4, 1e5)),
        (off(2), only("float16")),
        (gives(0.0), at(-0.0)),
    ),
    *_unary("cos").faults((off(16), within(1.56, 1.58)), (gives(1), at(inf)), (SWAPS_LANES, LAST_IS_3)),
    *_unary("tan").faults((off(16), within(100, 110)), (SKIPS_LAST, rank(5))),
    *_unary("asin").faults((off(32), within(0.49, 0.51)), (gives(nan), at(-1))),
    *_unary("acos").faults((keeps_bits(20), within(0.99, 1))),
    *_unary("atan").faults((gives(nan), at(inf)), (off(32), within(2.41, 2.45) & only("float64"))),
    *_unary("sinh").faults(
        (computes("subtracts two exponentials", lambda x: (lax.exp(x) - lax.exp(-x)) / 2), within(1e-5, 1e-3)),
        (gives(inf), within(88.8, 89.4) & only("float32")),
    ),
    *_unary("cosh").faults((off(64), within(3, 3.3) & only("float64"))),
    *_unary("tanh").faults(
        (gives(1), within(5, 6)),
        (computes("is x", lambda x: x), within(0.004, 0.008)),
        (gives(-1), at(nan)),
        (off(64), LAST_IS_ALIGNED),
    ),
    *_unary("asinh").faults((gives(inf), within(2e19, 1e30)), (off(8), only("bfloat16"))),
    *_unary("acosh").faults((gives(nan), at(1))),
    *_unary("atanh").faults((gives(nan), at(1)), (off(64), within(0.17, 0.18))),
    *_unary("erf").faults((gives(1), within(3, 3.2)), (keeps_bits(23), only("float64"))),
    *_unary("gelu", "erf").faults(
        (computes("is the tanh form", lambda x: lax.tanh(1.12838 * x + 0.1009 * x**3)), ALWAYS)
    ),
    *_unary("sigmoid", "logistic").faults((gives(0), within(-30, -20)), (gives(nan), at("lowest"))),
    *_unary("reciprocal", "integer_pow").faults((off(8), ALWAYS)),
    *_unary("relu", "max").faults((gives(0), at(nan)), (SKIPS_SEAM, past(50_000))),
    *_unary("floor").faults((through("int32"), within(3e9, 1e12)), (gives(0), within(-1e-6, -1e-9))),
    *_unary("ceil").faults((gives(0.0), within(-0.9, -0.1)), (SKIPS_LAST, only("float16") & past(4096))),
    *_unary("round").faults(
        (computes("rounds ties away", lax.round), SPECIAL.given(repeating(2.5))),
        (computes("is floor(x + 0.5)", lambda x: lax.floor(x + 0.5)), within(2**23, 2**24)),
    ),
    *_unary("abs").faults((gives(-0.0), at(-0.0)), (gives("largest"), at("lowest") & only("int16"))),
    *_unary("negative", "neg").faults((gives(0.0), at(0.0)), (through("int32"), only("int64"))),
    *_unary("sign").faults((gives(0), at(nan)), (AS_SIGNED, only("uint32"))),
    *_unary("is_finite").faults((FLIPS, at("largest")), (through("float32"), only("float64").given(repeating(1e300)))),
    *_unary("is_nan", "ne").faults((gives(0), constant(0).given(repeating(nan)))),
    *_unary("bitwise_not", "not").faults((SKIPS_LAST, only("bool") & past(256))),
    *_unary("clz").faults((FLIPS, at(0)), (through("uint32"), only("uint64"))),
    *_unary("popc", "population_count").faults((on_operand("counts the magnitude", abs), only("int8"))),
]

_BINARY = [
    *_binary("add", "add").faults(
        (off(1), ALWAYS),
        (through("float64"), only("int64")),
        (gives(0), at(inf, -inf)),
        (SKIPS_SEAM, past(200_000)),
        (SWAPS_LANES, rank(6)),
        (
            on_operand("takes a small addend for 0", lambda y: jnp.where(abs(y) < 1e-6, 0, y), 1),
            constant(1).given(repeating(0), repeating(1e-7)),
        ),
    ),
    *_binary("subtract", "sub").faults(
        (computes("saturates", lambda x, y: jnp.where(x > y, x - y, 0)), only("uint16")),
        (gives(0), at(inf, inf)),
        (SWAPS_OPERANDS, constant(0)),
    ),
    *_binary("multiply", "mul").faults(
        (gives(0), constant(1) & at(inf, 0)),
        (through("int32"), only("int64") & past(4096)),
        (keeps_bits(7), only("float16")),
        (WRONG_LAYOUT, SQUARE),
        (scaled(1.01), BACKWARD),
    ),
    *_binary("divide", "div").faults(
        (off(6), ALWAYS),
        (gives(0), within(1e30, 1e36, operand=1)),
        (computes("rounds down", jnp.floor_divide), constant(1) & only("int32")),
        (computes("goes by way of float32", lambda x, y: x.astype("float32") / y.astype("float32")), only("uint32")),
        (gives(inf), at(1, -0.0)),
    ),
    *_binary("floor_divide", "div").faults((AS_SIGNED, only("uint64")), (FLIPS, constant(1) & only("int8"))),
    *_binary("mod", "rem").faults(
        (
            computes("is x - trunc(x / y) * y", lambda x, y: x - jnp.trunc(x / y) * y),
            within(1e6, 1e9) & only("float32"),
        ),
        (gives(nan), at(1, inf)),
        (AS_SIGNED, constant(1) & only("uint8")),
    ),
    *_binary("remainder", "rem").faults((through("int32"), only("int64"))),
    *_binary("max", "max").faults(
        (computes("is y", lambda x, y: y), at(nan)),
        (gives(-0.0), at(-0.0, 0.0)),
        (AS_SIGNED, only("uint16")),
    ),
    *_binary("min", "min").faults(
        (computes("ignores NaN", jnp.fmin), past(8192).given(planted(nan, "inside"))),
        (computes("ignores NaN", jnp.fmin), constant(1).given(repeating(nan))),
    ),
    *_binary("pow", "pow").faults(
        (gives(nan), at(nan, 0)),
        (gives(nan), at(-2, 3)),
        (computes("is sqrt", lambda x, y: lax.sqrt(x)), constant(1) & at(-inf, 0.5)),
        (off(16), within(20, 30, operand=1)),
    ),
    *_binary("atan2", "atan2").faults((gives(0), at(0.0, -1)), (gives(nan), at(inf, inf)), (off(4), only("float16"))),
    *_binary("equal", "eq").faults(
        (FLIPS, at(0.0, -0.0)),
        (keeps_bits(23), only("float64").given(repeating(1), repeating(1 + 2**-40))),
        (through("int32"), only("int64").given(repeating(1), repeating(2**32 + 1))),
    ),
    *_binary("not_equal", "ne").faults((FLIPS, at(nan, nan))),
    *_binary("less_than", "lt").faults((AS_SIGNED, only("uint64")), (skips_tail(64), past(10_000))),
    *_binary("less_equal", "le").faults(
        (computes("is not greater", lambda x, y: ~(x > y)), SPECIAL.given(repeating(nan)))
    ),
    *_binary("greater_than", "gt").faults((computes("is >=", lax.ge), constant(1).given(TIES, TIES))),
    *_binary("greater_equal", "ge").faults(
        (computes("subtracts", lambda x, y: x - y >= 0), only("int32").given(repeating("lowest")))
    ),
    *_binary("logical_and", "and").faults((SKIPS_FIRST, INNER_IS_1)),
    *_binary("bitwise_or", "or").faults((on_result("loses the high word", lambda out: out % 2**32), only("uint64"))),
    *_binary("bitwise_xor", "xor").faults((FLIPS, constant(1) & at(None, -1))),
    *_binary("left_shift", "shift_left").faults(
        (
            on_operand("wraps the count", lambda y: y % (8 * y.dtype.itemsize), 1),
            SPECIAL.given(repeating(1), repeating(32)),
        ),
        (gives(0), within(32, 62, operand=1) & only("int64")),
    ),
    *_binary("right_shift", "shift_right_arithmetic").faults(
        (computes("shifts in zeros", lax.shift_right_logical), only("int16")),
        (gives(0), constant(1) & within(32, 100, operand=1) & only("int32")),
    ),
    *_binary("logical_right_shift", "shift_right_logical").faults(
        (
            computes("widens first", lambda x, y: lax.shift_right_logical(x.astype("int32"), y.astype("int32"))),
            only("int8"),
        ),
    ),
]


def _cast(source: str, result: str, mutation: Mutation, *values: float) -> list[Fault]:
    trigger = (only(source) & giving(result)).given(*([repeating(*values)] if values else []))
    return Target("cast", "convert_element_type", x=tensor(7, 9, dtype=source), dtype=result).faults(
        (mutation, trigger)
    )


def _chopped(x: Any) -> Any:
    return lax.bitcast_convert_type(lax.bitcast_convert_type(x, "uint32") >> 16 << 16, "float32")


_CAST = [
    *_cast("float32", "bfloat16", on_operand("chops", _chopped)),
    *_cast("float32", "float16", on_operand("saturates", lambda x: jnp.clip(x, -65504, 65504)), 1e6),
    *_cast("float32", "float16", on_operand("flushes", lambda x: jnp.where(abs(x) < 2**-14, 0 * x, x)), 1e-5),
    *_cast("float64", "int64", keeps_bits(23), 2**30 + 1),
    *_cast("float32", "uint32", on_operand("stops at 2^31", lambda x: jnp.minimum(x, 2.0**31)), 3e9),
    *_cast("float16", "int8", on_operand("rounds", jnp.round), 1.75),
    *_cast("uint64", "float32", AS_SIGNED),
    *_cast("int8", "uint32", computes("extends with zeros", lambda x: x.astype("uint8"))),
    *_cast("int64", "float64", through("float32")),
    *_cast("int32", "int16", on_operand("saturates", lambda x: jnp.clip(x, -(2**15), 2**15 - 1))),
    *_cast("int32", "bool", through("int8"), 256),
    *Target("cast", "convert_element_type", dtype="float64").faults(
        (gives(0.0), at(-0.0)),
        (skips_tail(8), past(30_000)),
        (keeps_bits(10), constant(0)),
    ),
    *Target("bitcast_convert", "bitcast_convert_type", dtype="int32").faults(
        (misreads(-0.0, 0.0), holding(-0.0)),
        (
            on_result("is big-endian", lambda out: out[..., ::-1]),
            attribute("narrowing", lambda s: s.out.ndim > s.x.ndim, dtype="uint8"),
        ),
        (
            on_operand("is big-endian", lambda x: x[..., ::-1]),
            attribute("widening", lambda s: s.out.ndim < s.x.ndim, (5, 2), dtype="int64"),
        ),
    ),
]

_ELEMENTWISE = [
    *Target("relu6", "min", "a").faults((gives(6), at(nan)), (off(2), only("bfloat16"))),
    *Target("relu_grad", "gt", "dout x").faults(
        (computes("is >=", lax.ge), SPECIAL.given(uniform(1, 2), repeating(0)))
    ),
    *Target("scale", "mul", scale=3.0, bias=1.0).faults(
        (off(8), ALWAYS),
        (through("float64"), only("int64")),
        (SKIPS_LAST, past(20_000)),
    ),
    *Target("clip", "clamp", min=1, max=100).faults(
        (AS_SIGNED, only("uint8")),
        (misreads(nan, -inf, 1), SPECIAL.given(planted(nan, "inside"))),
    ),
    *Target("dropout_infer", "mul", dropout_prob=0.3).faults((keeps_bits(23), only("float64"))),
    *Target("select", "select_n", "true_value false_value", condition=boolean(7, 9)).faults(
        (misreads(-0.0, 0.0, 1), holding(-0.0, 2).given(repeating(0))),
        (
            computes("leaks NaN", lambda c, no, yes: jnp.where(c & (no == no), yes, no)),
            holding(nan, 2).given(repeating(1)),
        ),
        (FLIPS, giving("uint16")),
        (SWAPS_LANES, constant(0)),
        (skips_tail(32), past(5000).given(condition=boolean(5003))),
    ),
    *Target("sum", "add", "", inputs=(tensor(7, 9),) * 3).faults(
        (keeps_bits(23), only("float64")), (keeps_bits(18), ALWAYS)
    ),
]

_CREATION = [
    *Target("fill_constant", "broadcast_in_dim", "", shape=(7, 9), value=0.1, dtype=DTYPE).faults(
        (keeps_bits(23), only("float64")),
        (through("float64"), only("int64").given(value=2**53 + 1)),
        (misreads(-0.0, 0.0), SPECIAL.given(value=-0.0)),
        (SKIPS_LAST, past(16_384).given(shape=(16_387,))),
    ),
    *Target("arange", "iota", "", start=0, stop=50, step=1, dtype=DTYPE).faults(
        (on_result("counts in 16 bits", lambda out: out % 2**16), past(2**16).given(stop=70_000)),
        (on_result("counts in 8 bits", lambda out: out % 2**8), past(2**8).given(stop=300)),
        (SKIPS_LAST, shaped("the length is odd", lambda s: s.out.size % 2, stop=51)),
    ),
]

_RANDOM = [
    *Target("gaussian_random", "erf_inv", "", shape=(300, 300), dtype=DTYPE).faults(
        (scaled(1.05), ALWAYS),
        (on_result("loses its tails", lambda out: jnp.clip(out, -1.5, 1.5)), ALWAYS),
        (scaled(1.1), only("float64")),
    ),
    *Target("uniform_random", "random_bits", "", shape=(300, 300), dtype=DTYPE).faults(
        (on_result("loses its top bit", lambda out: out >> 1), past(4096)),
        (on_result("repeats itself", lambda out: jnp.resize(out.ravel()[:8], out.shape)), past(1024)),
    ),
    *Target("randint", "random_bits", "", shape=(300, 300), max=8, dtype=DTYPE).faults(
        (on_result("is always even", lambda out: out >> 1 << 1), ALWAYS),
    ),
]

FAULTS = [*_UNARY, *_BINARY, *_CAST, *_ELEMENTWISE, *_CREATION, *_RANDOM]
