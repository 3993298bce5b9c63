"""Each target's bounds allow what its hardware and libraries do, and no more. NumPy models stand in for them."""

import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn
from numpy.lib.stride_tricks import sliding_window_view

from cinn_like.checking import judge_outputs
from cinn_like.drivers import Backend
from cinn_like.ir import Job
from cinn_like.profiles import Profile
from cinn_like.reference import allowing, expect_gradients


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.normal(size=shape).astype("float32")


@pytest.fixture
def judge(program_of):
    def judged(body, feeds, got, target, **settings):
        job = Job(program_of(body, **feeds), feeds, **settings)
        return judge_outputs(job, [got], Backend(target).profile.accuracy(target, {}))

    return judged


def cut(bits, rounds):
    """To so many bits after the leading one: by truncation, or to the nearest with ties away from zero."""
    step = 2 ** (23 - bits)
    return lambda a: ((a.view("uint32") + (step // 2 if rounds else 0)) // step * step).view("float32")


FORMATS = dict(float32=lambda a: a, tf32=cut(10, True), truncated_tf32=cut(10, False), bfloat16=cut(7, True))
ON_A_CPU, ON_A_GPU = ["float32"], ["float32", "tf32", "truncated_tf32"]


def formats_that_pass(verdict_in):
    verdicts = {name: verdict_in(rounding).verdict for name, rounding in FORMATS.items()}
    assert set(verdicts.values()) <= {"pass", "wrong"}
    return [name for name, verdict in verdicts.items() if verdict == "pass"]


def dot(precision):
    return lambda b, x, y: b.dot_general(x, y, [1], [0], precision=precision)


@pytest.mark.parametrize("length", [8, 2048])
@pytest.mark.parametrize(
    ("target", "precision", "allowed"),
    [
        *((name, "default", ON_A_CPU) for name in ("cpu", "iree", "interpreter", "mine")),
        ("cuda", "default", ON_A_GPU),
        ("cuda", "high", ON_A_GPU),
        ("cuda", "highest", ON_A_CPU),
        ("tpu", "default", list(FORMATS)),
        ("tpu", "high", ON_A_GPU),
    ],
)
def test_a_product_may_cut_its_operands_as_its_target_does(judge, normal, target, precision, allowed, length):
    x, y = normal(16, length), normal(length, 16)
    assert formats_that_pass(lambda r: judge(dot(precision), dict(x=x, y=y), r(x) @ r(y), target)) == allowed


@pytest.mark.parametrize("values", [(1 + 2**-10 - 2**-22, -1), (1 + 2**-11 + 2**-22, -1 - 2**-11 + 2**-22), (0.1, 0.7)])
def test_errors_of_repeated_values_may_add_up(judge, normal, values):
    x, y = np.where(normal(8, 4096) > 0, *np.float32(values)), np.full((4096, 2), 0.3, "float32")
    assert formats_that_pass(lambda r: judge(dot("default"), dict(x=x, y=y), r(x) @ r(y), "cuda"))[:3] == ON_A_GPU


def test_a_complex_product_may_cut_each_part(judge, normal):
    x, y = normal(16, 128).view("complex64"), normal(64, 32).view("complex64")

    def in_format(rounding):
        got = rounding(x).view("complex64") @ rounding(y).view("complex64")
        return judge(dot("default"), dict(x=x, y=y), got, "cuda").verdict

    assert [in_format(each) for each in (cut(10, False), cut(7, False))] == ["pass", "wrong"]


@pytest.mark.parametrize(("target", "allowed"), [("iree", ON_A_CPU), ("cuda", ON_A_GPU)])
def test_so_may_a_convolution(judge, normal, target, allowed):
    x, w = normal(2, 32, 8, 8), normal(8, 32, 3, 3)

    def in_format(rounding):
        got = np.einsum("nchwij,ocij->nohw", sliding_window_view(rounding(x), (3, 3), (2, 3)), rounding(w))
        return judge(lambda b, x, w: b.convolution(x, w, precision="default"), dict(x=x, w=w), got, target)

    assert formats_that_pass(in_format) == allowed


def by_tensor_cores(x, y, bits=13):
    """Each 32 products and the sum so far are aligned to the largest, and truncated. So is their sum."""

    def truncated(a, largest):
        step = np.ldexp(1.0, np.frexp(largest)[1] - 1 - bits)
        return np.trunc(a / step) * step

    total = np.zeros((len(x), 1, y.shape[1]))
    for start in range(0, len(y), 32):
        terms = np.concatenate([total, x[:, start : start + 32, None].astype(float) * y[start : start + 32]], 1)
        total = truncated(terms, abs(terms).max(1, keepdims=True)).sum(1, keepdims=True)
        total = truncated(total, total)
    return total[:, 0].astype("float32")


def dequantized(b, x):
    wide = b.cast(x, "float32")
    return b.multiply(wide, b.fill_constant(x.shape, 0.75, dtype="float32"))


def reshuffled(b, x):
    wide = b.divide(b.cast(b.cast(x, "float16"), "float32"), b.fill_constant(x.shape, 4, dtype="float32"))
    return b.transpose(b.transpose(wide, [1, 0]), [1, 0])


FLOAT8_PRODUCTS = dict(
    plain=(lambda b, x, y: b.dot_general(x, y, [1], [0], result_dtype="float32"), 1),
    dequantized=(lambda b, x, y: dot("highest")(b, dequantized(b, x), dequantized(b, y)), 0.75**2),
    reshuffled=(lambda b, x, y: b.matmul(reshuffled(b, x), dequantized(b, y)), 0.75 / 4),
)


@pytest.mark.parametrize("narrows", [False, True])
@pytest.mark.parametrize(("length", "data"), [(32, np.asarray), (512, np.asarray), (512, np.abs)])
@pytest.mark.parametrize("kind", FLOAT8_PRODUCTS)
def test_cuda_may_keep_13_bits_of_a_float8_sum(judge, normal, kind, length, data, narrows):
    x, y = (data(normal(*shape)).astype(float8_e4m3fn) for shape in [(8, length), (length, 8)])
    body, scale = FLOAT8_PRODUCTS[kind]

    def verdict(total, target="cuda"):
        return judge(body, dict(x=x, y=y), total * np.float32(scale), target, narrows=narrows).verdict

    right = by_tensor_cores(x, y)
    assert [verdict(right), verdict(right, "cpu")] == ["pass", "wrong"]
    lost = length // 8
    for faulty in (by_tensor_cores(x[:, lost:], y[lost:]), by_tensor_cores(x, y, bits=7), 0 * right):
        assert verdict(faulty) == "wrong"


def test_the_same_values_get_a_float32_sum_unless_both_come_from_float8(judge, normal):
    x, y = normal(8, 64).astype(float8_e4m3fn), normal(64, 8).astype(float8_e4m3fn)

    def one_cast(b, x, y):
        return b.matmul(b.cast(x, "float32"), y)

    def shifted(b, x, y):
        return b.matmul(b.add(b.cast(x, "float32"), b.fill_constant(x.shape, 0, dtype="float32")), b.cast(y, "float32"))

    got = by_tensor_cores(x, y)
    assert judge(one_cast, dict(x=x, y=y.astype("float32")), got, "cuda").verdict == "wrong"
    assert judge(shifted, dict(x=x, y=y), got, "cuda").verdict == "wrong"


def by_half_length_fft(spectrum):
    """The usual IRFFT of an even length. It takes the first and the last bin to be real, and does not make them so."""
    half = spectrum.shape[-1] - 1
    ahead, back = spectrum[..., :-1], spectrum[..., :0:-1].conj()
    packed = np.fft.ifft(ahead + back + 1j * (ahead - back) * np.exp(1j * np.pi * np.arange(half) / half)) / 2
    return packed.astype("complex64").view("float32")


def test_only_the_cpu_must_ignore_what_no_real_signal_has(judge, normal):
    x, h = normal(4, 256), normal(4, 258).view("complex64")

    def filtered(b, x, h):
        return b.fft(b.multiply(b.fft(x, "RFFT", [256]), h), "IRFFT", [256])

    def result(got, target):
        return judge(filtered, dict(x=x, h=h), got, target)

    spectrum = np.fft.rfft(x) * h
    as_numpy, leaking = np.fft.irfft(spectrum), by_half_length_fft(spectrum)
    assert [result(got, "cpu").verdict for got in (as_numpy, leaking)] == ["pass", "wrong"]
    assert [result(got, "cuda").verdict for got in (as_numpy, leaking, 0 * leaking)] == ["pass", "pass", "wrong"]
    assert result(leaking, "cuda").left_out == 0


@pytest.mark.parametrize("lengths", [(16,), (15,), (5, 6), (3, 4, 5)])
def test_a_valid_spectrum_is_judged_as_sharply_on_a_gpu(judge, normal, lengths):
    signal, axes = normal(2, *lengths), range(-len(lengths), 0)
    feeds = dict(x=np.fft.rfftn(signal, axes=axes))
    verdicts = [
        judge(lambda b, x: b.fft(x, "IRFFT", lengths), feeds, got, "cuda").verdict for got in (signal, signal + 1e-4)
    ]
    assert verdicts == ["pass", "wrong"]


def test_a_solver_may_read_a_unit_diagonal_unless_it_promises_not_to(judge, normal):
    a, rhs = np.tril(normal(3, 4, 4), -1) + np.eye(4, dtype="float32"), normal(3, 4, 2)
    a[2, 1, 1] = 3

    def result(got, target):
        return judge(lambda b, a, rhs: b.triangular_solve(a, rhs, unit_diagonal=True), dict(a=a, rhs=rhs), got, target)

    reading = np.linalg.solve(a, rhs)
    assert [result(reading, target).verdict for target in ("cpu", "cuda", "mine")] == ["wrong", "wrong", "pass"]
    assert result(reading, "mine").left_out == 8
    assert result(1.01 * reading, "mine").verdict == "wrong"


def test_the_gradient_of_a_solve_with_a_diagonal_of_ones_needs_no_promise(program_of, normal):
    feeds = dict(a=np.tril(normal(3, 3), -1) + np.eye(3, dtype="float32"), rhs=normal(3, 2))
    program = program_of(lambda b, a, rhs: b.triangular_solve(a, rhs, unit_diagonal=True), **feeds)
    with allowing(Profile().accuracy("mine", {})):
        gradients = expect_gradients(program, feeds, {0: normal(3, 2)}, list(feeds))
    assert not any(x.left_out.any() for x in gradients) and not gradients[0].value.diagonal().any()


@pytest.mark.parametrize(("dtype", "on_cuda"), [("float32", "pass"), ("float64", "wrong"), ("float16", "wrong")])
def test_a_float32_quotient_on_cuda_may_be_two_floats_from_the_rounded_one(judge, dtype, on_cuda):
    feeds = dict(x=np.array([1, 2], dtype), y=np.array([3, 3], dtype))
    rounded = feeds["x"] / feeds["y"]
    # A third lies a third of a step from the nearest float: below it in float32, and above it in the others.
    outwards = np.spacing(rounded) if dtype == "float32" else -np.spacing(rounded)

    def verdict(steps, target):
        return judge(lambda b, x, y: b.divide(x, y), feeds, rounded + steps * outwards, target).verdict

    assert [verdict(1, "cpu"), verdict(2, "cpu")] == ["pass", "wrong"]
    assert [verdict(2, "cuda"), verdict(3, "cuda")] == [on_cuda, "wrong"]


@pytest.mark.parametrize("op", ["sqrt", "reciprocal"])
def test_every_cpu_target_rounds_a_root_and_a_reciprocal_correctly(judge, op):
    x = np.float32([2, 3, 7])
    got = np.nextafter(getattr(np, op)(x), np.float32(9))
    targets = ("cpu", "iree", "interpreter", "cuda", "mine")
    verdicts = [judge(lambda b, x: getattr(b, op)(x), dict(x=x), got, target).verdict for target in targets]
    assert verdicts == ["wrong", "wrong", "wrong", "pass", "pass"]
