"""Decides which ops each program chains, and favours pairs that no plan has had yet.

Plans are made in order, from the seed alone. So neither the workers' timing nor a verdict can change a program.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from cinn_like.ir import FusionClass, require
from cinn_like.ir.dtypes import ALL, COMPLEX, EVERY, DType, DTypes
from cinn_like.ops import OPS, Op, draw_program
from ._themes import ANYTHING, THEMES, Theme

_T = TypeVar("_T")

_LENGTHS = (2, 2, 3, 3, 3, 4, 4, 4, 5, 6)

#: How much likelier an untried pair of ops is than one that has been tried often.
_NOVELTY = 8
#: The chance that an op follows itself. Compilers merge such pairs.
_REPEAT = 0.12


@dataclass(frozen=True)
class Vocabulary:
    """What programs may be made of."""

    ops: tuple[str, ...] = tuple(name for name, op in OPS.items() if not op.is_collective)
    dtypes: DTypes = ALL + COMPLEX
    #: With several, programs get shardings and donations.
    devices: int = 1


@dataclass(frozen=True)
class Step:
    op: str
    #: The dtype that it passes on.
    gives: DType


@dataclass(frozen=True)
class ProgramPlan:
    seed: int
    number: int
    theme: Theme
    vocabulary: Vocabulary
    dtype: DType
    steps: tuple[Step, ...]

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed % 2**64, 1, self.number])


def weighted(rng: np.random.Generator, options: Sequence[_T], weights: Sequence[float]) -> _T:
    totals = np.cumsum(weights)
    return options[int(np.searchsorted(totals, rng.random() * totals[-1], side="right"))]


def plans(seed: int, vocabulary: Vocabulary) -> Iterator[ProgramPlan]:
    """An endless series."""
    return map(_Planner(seed, vocabulary).plan, itertools.count())


def is_source(op: Op) -> bool:
    return not any(kind.is_operand for kind in op.kinds.values())


def is_control_operand(op: Op, dtype: DType) -> bool:
    """Whether a tensor of `dtype` can be the op's first operand without being its data, as a condition can."""
    first = next(iter(op.kinds))
    return (
        dtype in op.own_dtypes.get(first, ()) and len(op.own_dtypes[first]) < len(set(op.dtypes).intersection(ALL)) / 2
    )


@functools.cache
def _sample(op: Op, dtype: DType) -> tuple[DType, FusionClass]:
    node = draw_program(op, np.random.default_rng(0), dtype).nodes[0]
    return node.outputs[0].dtype, node.fusion_class


@functools.cache
def _class_of(op: Op) -> FusionClass:
    return _sample(op, op.dtypes[0])[1]


@functools.cache
def _takes(op: Op, dtype: DType) -> bool:
    return is_control_operand(op, dtype) or (dtype in op.dtypes and bool(op.data_operands))


class _Planner:
    def __init__(self, seed: int, vocabulary: Vocabulary) -> None:
        self._seed, self._vocabulary = seed, vocabulary
        self._rng = np.random.default_rng([seed % 2**64, 0])
        self._tried: Counter[tuple[object, object]] = Counter()
        usable = {name for name in vocabulary.ops if self._dtypes_for(OPS[name], EVERY)}
        require(usable, "there is no op left to make programs of")
        menus = {theme: [OPS[name] for name in theme.ops if name in usable] for theme in THEMES}
        # A theme with hardly any usable ops would give the same few programs again and again.
        self._menus = {t: ops for t, ops in menus.items() if t is ANYTHING or len(ops) >= min(3, len(usable))}

    def plan(self, number: int) -> ProgramPlan:
        theme = weighted(self._rng, list(self._menus), [theme.share for theme in self._menus])
        menu = self._menus[theme]
        op = weighted(self._rng, menu, [theme.ops[op.name] for op in menu])
        first = dtype = self._any(self._dtypes_for(op, theme.dtypes) or self._dtypes_for(op, EVERY))
        steps = []
        for _ in range(self._any(_LENGTHS)):
            dtype = self._result_dtype(op, dtype, theme, first)
            steps.append(Step(op.name, dtype))
            op = self._successor(op, [each for each in menu if _takes(each, dtype)] or menu, theme)
            if len(steps) > 1:
                self._count(*(OPS[step.op] for step in steps[-2:]))
        return ProgramPlan(self._seed, number, theme, self._vocabulary, first, tuple(steps))

    def _successor(self, op: Op, candidates: list[Op], theme: Theme) -> Op:
        if op in candidates and self._rng.random() < _REPEAT:
            return op

        def weight(other: Op) -> float:
            novelty = 1 + _NOVELTY / (1 + self._tried[op, other]) ** 2
            return theme.ops[other.name] * (novelty + _NOVELTY / (1 + self._tried[_class_of(op), _class_of(other)]))

        return weighted(self._rng, candidates, list(map(weight, candidates)))

    def _count(self, producer: Op, consumer: Op) -> None:
        self._tried.update([(producer, consumer), (_class_of(producer), _class_of(consumer))])

    def _result_dtype(self, op: Op, dtype: DType, theme: Theme, first: DType) -> DType:
        if dtype in op.dtypes and not is_control_operand(op, dtype) and not ("dtype" in op.kinds and op.data_operands):
            return _sample(op, dtype)[0]
        # Often cast back to the first dtype, since compilers remove such round trips.
        if first != dtype and first in op.dtypes and self._rng.random() < 0.6:
            return first
        options = self._dtypes_for(op, theme.dtypes + ALL) or self._dtypes_for(op, EVERY)
        return self._any([each for each in options if each != dtype] or options)

    def _dtypes_for(self, op: Op, dtypes: DTypes) -> list[DType]:
        return [dtype for dtype in dtypes if dtype in op.dtypes and dtype in self._vocabulary.dtypes]

    def _any(self, options: Sequence[_T]) -> _T:
        return options[int(self._rng.integers(len(options)))]
