"""A variant is a pattern, a dtype and some near misses. Together they name one way to fill the pattern."""

import contextlib
import functools
import hashlib
from dataclasses import dataclass

import numpy as np

from cinn_like.checking import wrong_elements
from cinn_like.ir import Error, Job, Shape, Variable, require, results_of
from cinn_like.ir.dtypes import ALL, COMPLEX64, FLOAT32, INT32, DType, short_name
from cinn_like.ops import Draw
from ..growing import LEAST_JUDGED, MOST_ELEMENTS, PartialProgram, Vocabulary
from ._filling import Filling, Supply
from ._holes import Holes
from ._misses import Kind, Misses
from ._names import traits_of
from ._pattern import Pattern

_MOST_NODES = 24
_ATTEMPTS = 12
_USUAL_DTYPES = (FLOAT32, INT32, COMPLEX64, *ALL)
#: The share of a tensor's elements that are edge values, unless that leaves too little to judge.
_EDGE_SHARE = 0.7


@dataclass(frozen=True)
class Filled:
    results: list[Variable]
    #: Intermediate results that a near miss returns as well.
    shared: list[Variable]
    #: The near misses that could have been taken.
    offered: dict[str, Kind]
    #: Whether the rewrite that the pattern names would give a wrong result here. None if it names none.
    is_counterexample: bool | None


@dataclass(frozen=True)
class Variant:
    pattern: Pattern
    dtype: DType
    misses: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "__".join([self.pattern.name, short_name(self.dtype), *self.misses])

    def fill(
        self,
        partial: PartialProgram,
        rng: np.random.Generator,
        shape: Shape | None = None,
        supply: Supply = lambda _: None,
        edge_share: float = _EDGE_SHARE,
    ) -> Filled:
        """One attempt. `Error` if what was drawn is illegal, or leaves too little to judge."""
        misses, first = Misses(self.misses), len(partial.nodes)
        holes = Holes(Draw(rng, self.dtype), misses, traits_of(self.pattern), shape, edge_share)
        filling = Filling(self.pattern, partial, holes, supply)
        results = filling.run(self.pattern.statements)
        own = results_of(partial.nodes[first:])
        require(all(x in own for x in results), "the pattern computes nothing")
        require(all(partial.judged_share(x) >= LEAST_JUDGED for x in results + filling.shared), "too little is judged")
        require(any(x.size for x in results) or "axis_empty" in self.misses, "nothing is left")
        partial.dropped.update(x for x in own if x not in results)
        return Filled(results, filling.shared, misses.offered, self._would_be_wrong(filling, partial, results))

    def _would_be_wrong(self, filling: Filling, partial: PartialProgram, results: list[Variable]) -> bool | None:
        is_wrong, filling.misses = None, Misses()
        with partial.tentatively():
            require(self.pattern.rewritten, "the pattern names no rewrite")
            pairs = zip(results, filling.run(self.pattern.rewritten, like=results), strict=True)
            is_wrong = any(_differs(partial, old, new) for old, new in pairs)
            raise Error("the rewritten nodes are not to stay")
        return is_wrong

    def alone(self) -> tuple[Job, Filled]:
        """The variant as a whole job. Its name is the only seed of the program and the data."""
        rng = np.random.default_rng(int.from_bytes(hashlib.sha256(self.name.encode()).digest()))
        for attempt in range(_ATTEMPTS):
            partial = PartialProgram(Vocabulary(), MOST_ELEMENTS, _MOST_NODES)
            try:
                filled = self.fill(partial, rng, edge_share=_EDGE_SHARE / (1 if attempt < _ATTEMPTS // 2 else 4))
                require(filled.offered.keys() >= set(self.misses), "a near miss did not come up")
                return partial.job(self.name, filled.results + filled.shared), filled
            except Error as error:
                refusal = error
        raise Error(f"{self.name}: {refusal}")


def _differs(partial: PartialProgram, old: Variable, new: Variable) -> bool:
    require(old.type == new.type, "the rewrite changes the type")
    right = partial.values[old]
    return bool((wrong_elements(partial.values[new].value, right.low, right.high) & ~right.left_out).any())


@functools.cache
def plainest(pattern: Pattern) -> Variant:
    """The variant with no near miss, in the most usual dtype that the pattern can have."""
    return Variant(pattern, next(dtype for dtype in _USUAL_DTYPES if misses_of(pattern, dtype)))


@functools.cache
def misses_of(pattern: Pattern, dtype: DType) -> dict[str, Kind]:
    """The near misses of the plain variant. Empty if the pattern cannot have that dtype."""
    with contextlib.suppress(Error):
        return Variant(pattern, dtype).alone()[1].offered
    return {}
