"""Checks one program, and then judges outputs that must not pass."""

from typing import NamedTuple

import jax
import numpy as np

from cinn_like.ir.dtypes import Array
from .._spoiling import first_comparison, root_mean_square, with_noise
from ._cost import Cost, Size, checked
from .programs import in_float64, load

_RELATIVE_NOISE = 1e-3
_TIMES_OWN_ERROR = 5


class Trial(NamedTuple):
    cost: Cost
    message: str
    noticed: float | None = None
    allowance_used: float | None = None
    #: Of the largest result: the RMS of the backend's errors, over the RMS of the result.
    own_error: float | None = None
    #: The verdicts on the outputs with noise and on those of the other input.
    with_noise: str = ""
    of_another_input: str = ""


def trial(name: str, dtype: str, size: Size) -> Trial:
    program = load(name, dtype, *size)
    with first_comparison() as seen:
        result, cost = checked(program)
    if not seen:
        return Trial(cost, result.message)
    expectation, outputs = seen[0]
    largest = max(range(len(outputs)), key=lambda i: outputs[i].size)

    def verdict_on(spoiled: Array) -> str:
        """Only the largest result is replaced, so that a small and sharp one cannot stand in for it."""
        return str(expectation.compared([*outputs[:largest], spoiled, *outputs[largest + 1 :]]).verdict)

    right, exact = outputs[largest], in_float64(name, program, outputs)[largest]
    error = root_mean_square(right.astype(np.float64) - exact)
    deviation = _RELATIVE_NOISE * abs(right) if dtype == "float32" else _TIMES_OWN_ERROR * error
    noisy = with_noise(right, deviation, np.random.default_rng(0))
    other = np.asarray(jax.tree.leaves(jax.jit(program.fn)(*program.other_args))[largest])
    figures = result.noticed, result.allowance_used, error / root_mean_square(exact)
    return Trial(cost, result.message, *figures, verdict_on(noisy), verdict_on(other))
