"""How far the bits of two runs differ, in the elements on which the program makes a demand."""

from dataclasses import dataclass

import numpy as np

from cinn_like.checking import Expectation
from cinn_like.drivers import Reading
from cinn_like.ir.dtypes import Array, bits_of, is_integral, split_parts
from cinn_like.reference import Bounded, ulp


@dataclass(frozen=True)
class Bits:
    compared: int = 0
    differing: int = 0
    #: The largest distance, in ULP of the larger value. A step of an integer is one, and a NaN is infinitely far.
    ulps: float = 0
    #: Shows the element that has it.
    example: str = ""

    def __str__(self) -> str:
        distance = f", by up to {self.ulps:.3g} ULP" if self.ulps else ""
        return f"{self.differing} of {self.compared} elements differ{distance}; {self.example}"

    def __add__(self, other: "Bits") -> "Bits":
        worse = max(self, other, key=lambda each: (each.differing > 0, each.ulps))
        return Bits(self.compared + other.compared, self.differing + other.differing, worse.ulps, worse.example)


def compare_bits(real: Reading, simulated: Reading, expected: Expectation) -> Bits:
    """Every replica of each result counts. A NaN equals any other NaN, and the two zeros differ."""
    total, names = Bits(), expected.job.result_names
    places = {*((position, 0) for position in range(len(expected.results))), *real.replicas, *simulated.replicas}
    for position, replica in sorted(places):
        a, b = (each.replicas.get((position, replica), each.outputs[position]) for each in (real, simulated))
        name = (f"replica {replica} of " if replica else "") + (names[position] or "the result")
        total += _of_one(a, b, expected.results[position], name)
    return total


def _of_one(real: Array, simulated: Array, expected: Bounded, name: str) -> Bits:
    judged = ~expected.left_out
    if not (real.shape == simulated.shape == judged.shape and real.dtype == simulated.dtype):
        types = [f"{x.dtype}{list(x.shape)}" for x in (real, simulated)]
        return Bits(judged.size, judged.size, np.inf, f"{name} is {types[0]}, and simulated {types[1]}")

    def parts(x: Array) -> Array:
        """A row for each judged element, with its one or two parts."""
        return split_parts(np.broadcast_to(x, judged.shape)[judged]).reshape(-1, 2 if expected.is_complex else 1)

    a, b = parts(real), parts(simulated)
    with np.errstate(all="ignore"):
        differs = (bits_of(a) != bits_of(b)) & ((a == a) | (b == b))
        if not (rows := np.flatnonzero(differs.any(1))).size:
            return Bits(len(a))
        distances = _distances(a[rows], b[rows], parts(expected.low)[rows], parts(expected.high)[rows])
        distances = np.where(differs[rows], distances, 0).max(1)
    index = tuple(map(int, np.argwhere(judged)[rows[distances.argmax()]]))
    example = f"at {index} of {name}: {real[index]!s}, and simulated {simulated[index]!s}"
    return Bits(len(a), len(rows), float(distances.max()), example)


def _distances(a: Array, b: Array, low: Array, high: Array) -> Array:
    """The parts of a complex number share the ULP of the largest."""
    if is_integral(a.dtype):
        return np.asarray(abs(a.astype(object) - b.astype(object)), float)
    x, y = a.astype(np.float64), b.astype(np.float64)
    size = np.nan_to_num(np.fmax(abs(x), abs(y))).max(1, keepdims=True)
    ulps = np.nan_to_num(abs(x - y) / ulp(size, a.dtype), nan=np.inf, posinf=np.inf)
    # Where a flush or a cancellation makes the range as wide as the value, millions of ULP are only rounding.
    return np.where(high - low > size / 2, 0, ulps)
