"""What a result says of its sharpness is true, and doubt is no pass."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import cinn_like as cl
from benchmarks.claims import spoiled
from benchmarks.models._zoo import MODELS

f32 = np.float32
RNG = np.random.default_rng(0)
X, W = f32(RNG.normal(size=(8, 32))), f32(RNG.normal(size=(32, 32)) / 32**0.5)
SEEDS = np.linspace(0.1, 0.8, 8, dtype=f32)


def judged(fn, *args, outputs=None):
    outputs = jax.tree.leaves(jax.jit(fn)(*args) if outputs is None else outputs)
    return cl.check_module(
        jax.jit(fn, keep_unused=True).lower(*args).as_text(debug_info=True), list(args), outputs=outputs
    )


def chaos(x):
    return jax.lax.fori_loop(0, 80, lambda _, x: 3.9 * x * (1 - x), x)


def layers(x, w, count=4):
    for _ in range(count):
        x = jnp.tanh(x @ w)
    return x


def absorbing(count, big=1e30):
    """`(a + b) - b`, where b swallows so many of 1000 elements."""
    return lambda a, b: (a + b) - b, np.ones(1000, f32), f32(np.where(np.arange(1000) < count, big, 0))


CLAIMS = dict(
    network=(layers, X, W),
    bfloat16=(lambda x, w: layers(x, w, 1), X.astype(jnp.bfloat16), W.astype(jnp.bfloat16)),
    saturated_softmax=(jax.nn.softmax, f32([[100, 0, 3, -20, 1], [0, 2, 90, 1, 4]])),
    cancelling=(lambda x: (x * x).mean() - x.mean() ** 2, np.linspace(9, 11, 1000, dtype=f32)),
    masked=(lambda x, w: jnp.where(x > 0, layers(x, w), -1e9), X, W),
    added_mask=(lambda x, w: layers(x, w) + jnp.where(x > 0, 0, -1e9), X, W),
    padded=(lambda x, w: jnp.pad(layers(x, w), 30), X, W),
    absorbed=absorbing(490),
    complex=(lambda x: jnp.fft.fft(jnp.tanh(x)), X),
    exact=(lambda x: (x.T, jnp.argmax(x, 1), x > 0), X),
    mixed=(lambda x, w: (layers(x, w), x.sum(), jnp.log(x)), abs(X) - 0.1, W),
)


@pytest.mark.parametrize("name", CLAIMS)
def test_each_element_that_is_off_by_the_claimed_error_is_wrong(name):
    fn, *args = CLAIMS[name]
    result, outputs = judged(fn, *args), list(map(np.asarray, jax.tree.leaves(jax.jit(fn)(*args))))
    assert result.ok, result.message
    for sign in (1, -1):
        off = [spoiled(output, claim, sign) for output, claim in zip(outputs, result.claims, strict=True)]
        counts = [failure.count for failure in judged(fn, *args, outputs=off).failures]
        assert counts == [claim.covered.sum() for claim in result.claims]


@pytest.mark.parametrize("name", CLAIMS)
def test_the_message_counts_each_element_that_the_claim_leaves_out(name):
    result = judged(*CLAIMS[name])
    first, *exceptions = (line for line in result.message.splitlines() if "rounded elements together" not in line)
    named = sum(int(line.split()[0]) for line in exceptions)
    assert named == sum(np.count_nonzero(~claim.covered) for claim in result.claims)
    assert ("except as follows" in first) == bool(named)


def test_a_saturated_softmax_is_not_judged_by_its_tiny_elements():
    assert 1e-7 < judged(*CLAIMS["saturated_softmax"]).claims[0].error < 1e-3


@pytest.mark.parametrize("name", ["masked", "added_mask"])
def test_a_mask_of_huge_numbers_does_not_set_the_scale(name):
    (claim,) = judged(*CLAIMS[name]).claims
    assert claim.size < 1 and claim.error < 1e-3


@pytest.mark.parametrize(
    ("fn", "x", "output"),
    [
        pytest.param(lambda x: (1 - jnp.cos(x)) / x**2, np.linspace(1e-4, 1e-3, 16), np.full(16, 0.3), id="cosine"),
        pytest.param(lambda x: (x * x).mean() - x.mean() ** 2, np.linspace(999, 1001, 1000), -5, id="variance"),
        pytest.param(lambda x: jnp.zeros(24).at[:8].set(chaos(x)), SEEDS, np.zeros(24), id="padding"),
        pytest.param(
            lambda x: jnp.append(chaos(x), jnp.tile(x, 9)), SEEDS, np.append(0 * SEEDS, [SEEDS] * 9), id="cache"
        ),
        *(
            pytest.param(
                lambda x, update=update: getattr(jnp.tile(x, 10).at[:8], update)(chaos(x)),
                SEEDS,
                np.append(0 * SEEDS, [SEEDS] * 9),
                id=f"cache-{update}",
            )
            for update in ("set", "add")
        ),
        pytest.param(
            lambda x: jnp.append(chaos(x), jnp.log(-jnp.tile(x, 2))),
            SEEDS,
            np.append(0 * SEEDS, np.full(16, np.nan)),
            id="nans",
        ),
    ],
)
def test_an_answer_that_rounding_hides_is_no_pass(fn, x, output):
    result = judged(fn, f32(x), outputs=f32(output))
    assert (result.verdict, result.noticed, bool(result)) == ("inconclusive", None, False)


def padded(x):
    return jnp.pad(chaos(x), (0, 16))


MASK = np.arange(24) < 8


@pytest.mark.parametrize(
    "fn",
    [
        pytest.param(lambda x: padded(x) + 1, id="padding and a bias"),
        pytest.param(lambda x: jnp.tile(x, 99).at[:8].set(chaos(x)) * 1.5, id="scaled cache"),
        pytest.param(lambda x: jnp.tile(x, 3) + MASK * jnp.tanh(chaos(jnp.tile(x, 3))), id="product with a mask"),
        pytest.param(lambda x: jnp.tanh(chaos(jnp.tile(x, 3))) + f32(~MASK * -1e9), id="added mask"),
        pytest.param(lambda x: MASK & (chaos(jnp.tile(x, 3)) > 0.5), id="bools"),
        pytest.param(lambda x: jax.lax.complex(x * 1.1, jnp.tanh(chaos(x))), id="one part"),
        pytest.param(lambda x: jnp.var((x * 0 + 1) * 1000) + (x * 0 + 1e3).mean() ** 2 - 1e6, id="blunt zero"),
        pytest.param(lambda x: jax.lax.rng_bit_generator(x[:4].astype("uint32"), [2])[1], id="few random bits"),
    ],
)
def test_sharp_elements_do_not_vouch_for_arithmetic_that_they_had_no_part_in(fn):
    assert judged(fn, SEEDS).verdict == "inconclusive"


def test_infinities_that_must_be_there_are_no_doubt():
    assert judged(jnp.log, f32([0, 0, 1, 0.5, 0])).ok


def test_a_solver_passes_only_with_ranges_that_tell_something():
    """On jax 0.12.2 the ranges are thousands of times the result, and one run with single values leaves it all out."""
    model = MODELS["conjugate_gradients"](jax.random.key(2)).astype("bfloat16")
    result = judged(model.function, *model.arguments)
    assert result.verdict == "inconclusive" or result.noticed < 2


def test_a_side_output_in_bfloat16_does_not_excuse_chaos():
    result = cl.check_jax(lambda x: (chaos(x), x.astype(jnp.bfloat16)), SEEDS, backend="cpu")
    assert result.verdict == "inconclusive"


def test_ten_right_results_do_not_vouch_for_a_loss_that_overflows():
    def step(x):
        return jnp.exp(1e3 * abs(x)).sum() * 0.5, [x * n for n in range(10)]

    result = judged(step, X, outputs=(f32(-123), step(X)[1]))
    assert not result and result.message.startswith("result[0]")


def test_elements_that_are_too_wide_are_counted_and_named():
    result = judged(*absorbing(490))
    assert (result.verdict, result.too_wide) == ("pass", 490)
    assert "490 of 1000 elements have ranges that are too wide to tell: at (0,), (1,), (2,) and 487" in result.message
    assert judged(*absorbing(510)).verdict == "inconclusive"


def test_an_element_that_is_left_out_is_named_with_its_cause():
    result = judged(jax.scipy.special.digamma, f32([1, 0, 2]))
    assert "1 of 3 elements were left out, since digamma" in result.message and result.message.endswith("at (1,)")


def test_random_bits_are_not_called_ill_conditioned():
    result = judged(lambda key: jax.random.normal(jax.random.wrap_key_data(key, impl="rbg"), [8]), np.ones(4, "uint32"))
    assert result.verdict == "unchecked" and "cannot see the results of rng_bit_generator" in result.message


def test_results_that_are_nan_are_said_to_be():
    result = cl.check_jax(jnp.log, f32([-1, -2]), backend="cpu")
    assert (result.nans, result.noticed) == (2, None)
    assert "2 of 2 elements are NaN" in result.message and "noticed" not in result.message


def test_nans_on_generated_data_are_no_pass():
    result = cl.check_module(jax.jit(lambda x: jnp.log(x - 5)).lower(X).as_text(), backend="cpu")
    assert result.verdict == "inconclusive" and "NaN on generated data" in result.message


def test_a_module_without_arguments_has_no_generated_data():
    result = cl.check_module(jax.jit(lambda: jnp.log(X - 5)).lower().as_text(), backend="cpu")
    assert (result.verdict, result.nans) == ("pass", X.size)


def test_adams_step_for_a_gradient_that_is_only_noise_is_judged_and_named():
    """A softmax ignores a shift of all its logits."""

    def step(shift, w, x):
        def loss(weights):
            return -jax.nn.log_softmax(x @ weights[1] + weights[0][:, None])[:, 0].mean() / 100

        adam, weights = optax.adam(1e-3), (shift, w)
        updates, state = adam.update(jax.grad(loss)(weights), adam.init(weights))
        return optax.apply_updates(weights, updates), state[0].mu

    result = judged(step, SEEDS, W, X)
    assert (result.verdict, result.left_out) == ("pass", 0), result.message
    assert "0 but for rounding" in result.message and "in result[1][0]" in result.message
    result.require(notices=0.1)


def test_a_few_blunt_results_among_many_are_named():
    result = judged(lambda x: ([jnp.exp(x) * n for n in range(2, 22)], (x + 1e3) - 1e3), X)
    assert result.noticed < 1e-4 and result.message.splitlines()[1].endswith("times a typical element in result[1]")
    with pytest.raises(AssertionError, match=r"of result\[1\]"):
        result.require(notices=1e-4)


def test_only_a_right_result_is_true():
    right, wrong = (judged(jnp.exp, X, outputs=np.exp(X) * factor) for factor in (1, 2))
    unchecked = cl.check_jax(lambda x: jax.lax.exp(x, accuracy=jax.lax.Tolerance(rtol=0.1)), X, backend="cpu")
    empty = judged(jnp.exp, X[:0])
    results = [right, wrong, unchecked, empty]
    assert [result.verdict for result in results] == ["pass", "wrong", "unchecked", "pass"]
    assert list(map(bool, results)) == [result.ok for result in results] == [True, False, False, False]
    right.require()
    for result in results[1:]:
        with pytest.raises(AssertionError, match=result.verdict):
            result.require(notices=1)


@pytest.mark.parametrize(
    ("case", "enough", "too_small"),
    [
        (CLAIMS["network"], 1e-3, 1e-8),
        (CLAIMS["bfloat16"], 0.5, 1e-3),
        (absorbing(490, big=1e4), 0.1, 1e-3),
        ((lambda x: jnp.where(x > 0, jnp.exp(x), -jnp.inf), X), 1e-4, 1e-9),
        (CLAIMS["added_mask"], 1e-3, 1e-6),
        ((lambda x: jnp.pad(jnp.tanh(x), (0, 1000)), SEEDS.astype(jnp.bfloat16)), 1, 1e-3),
        ((jnp.exp, f32([-80, -81, -82])), 0.1, 1e-3),
        ((lambda x: (jnp.exp(x), jnp.full(3, jnp.inf)), SEEDS), 1e-4, 1e-9),
    ],
)
def test_require_holds_a_pass_to_a_sharpness(case, enough, too_small):
    result = judged(*case)
    result.require(notices=enough)
    with pytest.raises(AssertionError, match="could have gone unnoticed"):
        result.require(notices=too_small)


def test_require_allows_one_exception_in_a_hundred_unless_told_otherwise():
    few, many = judged(*absorbing(10)), judged(*absorbing(11))
    few.require(notices=1e-3)
    many.require(notices=1e-3, share=0.9)
    for result, share in [(few, dict(share=1)), (many, {}), (judged(jnp.log, f32([-1, -2])), {})]:
        with pytest.raises(AssertionError, match="could have gone unnoticed"):
            result.require(notices=1e-3, **share)


@pytest.mark.parametrize("arguments", [dict(notices=0), dict(notices=np.nan), dict(notices="1e-3"), dict(share=2)])
def test_require_refuses_bad_arguments(arguments):
    with pytest.raises(cl.Error, match="must be above 0"):
        judged(jnp.exp, X).require(**arguments)


@pytest.mark.parametrize(
    "fn",
    [
        pytest.param(lambda x: jnp.argsort(jnp.round(20 * x).astype(int), stable=False), id="ties"),
        pytest.param(lambda x: (x.at[0, 0].set(1e-9) + 1) * 3 - 3 == 0, id="comparison"),
    ],
)
def test_a_few_doubtful_elements_among_computed_ones_are_named(fn):
    result = judged(fn, X)
    assert result.verdict == "pass" and 0 < result.too_wide < X.size / 2


@pytest.mark.parametrize(
    "fn",
    [
        pytest.param(lambda x, i: jax.lax.div(i + 7, i), id="division"),
        pytest.param(lambda x, i: x[0].at[jnp.maximum(i, 1)].set(x[1, :6]), id="scatter"),
    ],
)
def test_a_few_unspecified_elements_are_named(fn):
    result = judged(fn, X, np.arange(6, dtype="int32"))
    assert result.verdict == "pass" and (result.left_out + result.too_wide, result.message.count("1 of ")) == (1, 1)
