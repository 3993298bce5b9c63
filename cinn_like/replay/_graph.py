"""The builder that mappers write to."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.checking import generate_feeds
from cinn_like.ir import Error, Program, TensorType, Variable, require
from cinn_like.ir.dtypes import (
    BOOL,
    COMPLEX128,
    FLOAT8S,
    Array,
    DType,
    accumulator,
    as_dtype,
    dtype_names,
    is_complex,
    is_integral,
    join_parts,
    part_dtype,
)
from cinn_like.ops import OPS, Domain, NetBuilder, between, checked_axis, ordinary
from ._partial import PARTIAL, MissingDType, naming_gaps
from ._refusals import Skipped

#: XLA takes minutes over a program with many more.
MAX_RESULTS = 4096


def _often_false(rng: np.random.Generator, x: TensorType) -> Array:
    """Each part of a complex number is 0 by itself, so that a test of only one part shows."""
    if is_complex(x.dtype):
        return join_parts(*(_often_false(rng, TensorType(part_dtype(x.dtype), x.shape)) for _ in range(2)))
    return np.where(rng.random(x.shape) < 0.6, x.dtype.type(0), ordinary(rng, x))


class Graph(NetBuilder):
    """The ops, shorthands that add no node where none is needed, and the data that makes a call legal."""

    def __init__(self, max_elements: int, seed: int = 0) -> None:
        super().__init__("replay")
        self.seed = seed
        self._max_elements = max_elements
        self._domains: dict[str, Domain] = {}
        self._parts: dict[Variable, list[Variable]] = {}

    def require_room(self, shape: Sequence[int]) -> None:
        if min(shape, default=0) >= 0 and math.prod(shape) > self._max_elements:
            sizes = f"{list(shape)!s:.80}"
            raise Skipped(f"a tensor of shape {sizes} has more than --max-elements={self._max_elements} elements")

    def require_few(self, results: int) -> None:
        if results > MAX_RESULTS:
            raise Skipped(f"the call has more than {MAX_RESULTS} results")

    def draw(self, x: Variable, domain: Domain) -> None:
        """Feed the input `x` from `domain`, and not from that of the op that reads it. The first request stands."""
        self._domains.setdefault(x.name, domain)
        for part in self._parts.get(x, ()):
            self.draw(part, domain)

    def noise(self, shape: Sequence[int], dtype: DType, domain: Domain) -> Variable:
        """Random numbers as a further input. What is computed from a random op could not be judged."""
        noise = self.create_input(dtype, shape, "noise")
        self.draw(noise, domain)
        return noise

    def feeds(self, program: Program, rng: np.random.Generator) -> dict[str, Array]:
        chosen = {x.name: self._domains[x.name](rng, x.type) for x in program.used_inputs if x.name in self._domains}
        return chosen if len(chosen) == len(program.used_inputs) else generate_feeds(program, rng) | chosen

    def filled(self, shape: Sequence[int], value: complex | str | Variable, dtype: DType) -> Variable:
        """A tensor for `value` has one element."""
        self.require_room(shape)
        if isinstance(value, Variable):
            return self.broadcast(self.shaped(self.to(value, dtype), []), shape)
        if isinstance(value, complex):  # which no op takes as an attribute
            if not is_complex(dtype):
                return self.filled(shape, bool(value) if dtype == BOOL else value.real, dtype)
            return self.complex(*(self.filled(shape, part, part_dtype(dtype)) for part in (value.real, value.imag)))
        return self.fill_constant(shape, value, dtype=dtype)

    def like(self, x: Variable, value: complex | Variable) -> Variable:
        """`value` at rank 0 in the dtype of `x`."""
        return self.filled([], value, x.dtype)

    def beside(self, x: Variable, value: complex | Variable) -> Variable:
        """As `like`, but a tensor stays as it is."""
        return value if isinstance(value, Variable) else self.like(x, value)

    def literal(self, value: Any) -> Variable:
        """What NumPy makes of nested lists of numbers and tensors."""
        if isinstance(value, Variable):
            return value
        if isinstance(value, complex):
            return self.filled([], value, COMPLEX128)
        if not isinstance(value, list | tuple):
            require(isinstance(value, int | float), f"{value!r:.40} cannot be an element of a tensor")
            return self.constant(value)
        if not value:
            return self.fill_constant([0], 0.0)
        try:
            return self.constant(value)
        except Error:
            parts = [self.literal(item) for item in value]
        dtypes = [part.dtype for part in parts]
        if small := [dtype for dtype in dtypes if dtype in FLOAT8S]:
            raise MissingDType(small[0], "a list of such tensors is not made into one")
        try:
            dtype = as_dtype(np.result_type(*dtypes))
        except TypeError:
            raise Error(f"the elements of a list have no common dtype: {dtype_names(tuple(dtypes))}") from None
        whole = self.stacked([self.to(part, dtype) for part in parts], 0)
        self._parts[whole] = parts
        return whole

    def to(self, x: Variable, dtype: DType | None) -> Variable:
        if dtype is None or x.dtype == dtype:
            return x
        if dtype == BOOL and is_complex(x.dtype):
            return self.truth(x)
        if x.dtype.kind in "iu" and not is_integral(dtype):
            self.draw(x, between(-99, 99))  # arithmetic on integers of every length would overflow
        return self.cast(x, dtype)

    def truth(self, x: Variable) -> Variable:
        """x != 0. A cast would look only at the real part of a complex number."""
        if x.dtype == BOOL:
            return x
        self.draw(x, _often_false)
        return self.not_equal(x, self.like(x, 0))

    def logical(self, x: Variable) -> Variable:
        """x as the logical ops take it."""
        return self.truth(x) if x.dtype in PARTIAL else x

    def by_parts(self, function: Callable[..., Variable], *xs: Variable) -> Variable:
        """A `function` that treats the real and the imaginary parts alike, applied to each by itself."""
        if not is_complex(xs[0].dtype):
            return function(*xs)
        return self.complex(function(*map(self.real, xs)), function(*map(self.imag, xs)))

    def widened(self, x: Variable) -> Variable:
        """Paddle's kernels work on 16-bit floats in float32, and round once."""
        return self.to(x, accumulator(x.dtype))

    def shaped(self, x: Variable, shape: Sequence[int]) -> Variable:
        return x if x.shape == tuple(shape) else self.reshape(x, shape)

    def broadcast(self, x: Variable, shape: Sequence[int]) -> Variable:
        """With the trailing axes aligned."""
        self.require_room(shape)
        fits = x.rank <= len(shape) and all(n in (1, m) for n, m in zip(x.shape[::-1], shape[::-1], strict=False))
        require(fits, f"shape {list(x.shape)} does not broadcast to {list(shape)}")
        return x if x.shape == tuple(shape) else self.broadcast_to(x, shape)

    def permuted(self, x: Variable, order: Sequence[int]) -> Variable:
        return x if list(order) == list(range(x.rank)) else self.transpose(x, order)

    def stacked(self, xs: Sequence[Variable], axis: int) -> Variable:
        require(len({x.shape for x in xs}) == 1, "tensors that are stacked must have one shape")
        axis = checked_axis(axis, xs[0].rank + 1)
        return self.concat([self.expand_dims(x, [axis]) for x in xs], axis)


for _name, _op in OPS.items():
    setattr(Graph, _name, naming_gaps(_op, getattr(Graph, _name)))
