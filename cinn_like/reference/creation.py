"""Ops that make a tensor from attributes alone."""

import dataclasses

import numpy as np

from cinn_like.ir import FLOAT64, FLOATS, Array, TensorType
from cinn_like.ops._numbers import NestedNumbers, Number, literal
from cinn_like.ops.creation import flattened
from cinn_like.reference import _arithmetic as arithmetic
from cinn_like.reference._bounded import Bounded, exact, moved
from cinn_like.reference._fused import multiply_add
from cinn_like.reference._interpreter import link_of_chains, meaning
from cinn_like.reference._scalars import scalar, stored

link_of_chains("arange")


@meaning("fill_constant")
def _fill_constant(value: Number, out: TensorType, **_: object) -> Bounded:
    return moved(lambda a: np.full(out.shape, a), scalar(value, out.dtype))


@meaning("constant")
def _constant(value: NestedNumbers, out: TensorType, **_: object) -> Bounded:
    # No one dtype holds both a fraction and every int64, so each kind of number is converted apart.
    literals = [literal(number) for number in flattened(value)[1]]
    kinds = np.array([x.dtype.kind for x in literals])
    places = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    parts = [stored(np.array([literals[i] for i in indices]), out.dtype) for indices in places]
    order = np.argsort(np.concatenate(places))
    return moved(lambda *arrays: np.concatenate(arrays)[order].reshape(out.shape), *parts)


@meaning("arange")
def _arange(start: float, step: float, out: TensorType, chained: bool, **_: object) -> Bounded:
    if out.dtype not in FLOATS:
        first, stride = (np.uint64(int(number) % 2**64) for number in (start, step))
        return exact((first + stride * np.arange(out.size, dtype=np.uint64)).astype(out.dtype))
    # The conversion to a narrower float keeps this arithmetic apart from a neighbour's.
    chained = chained and out.dtype == FLOAT64
    counts = exact(np.arange(out.size, dtype=FLOAT64))
    return arithmetic.convert(multiply_add(counts, scalar(step, FLOAT64), scalar(start, FLOAT64), chained), out.dtype)


def _any_contents(_: Array) -> None:
    """Dtype and shape are compared before this is asked, and `empty` defines nothing else."""


@meaning("empty")
def _empty(out: TensorType, **_: object) -> Bounded:
    return dataclasses.replace(exact(np.zeros(out.shape, out.dtype), left_out=True), own_test=_any_contents)
