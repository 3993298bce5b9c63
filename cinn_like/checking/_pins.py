"""A pin says which elements of a result a known fault makes wrong, and what they then hold."""

import dataclasses
import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array, is_float, split_parts
from ._failure import Failure, Footprint, Symptom
from ._places import first_outside, places_in, runs_in

#: How much worse than in the run a result may be, since another seed or processor rounds otherwise.
HEADROOM = 1.5

#: More values than this are pinned by checksums.
_MOST_LISTED = 4
#: If the pins of this many different inputs agree on places or values, those are demanded for any input.
_AGREEING = 3
#: Among fewer elements than this, pins may agree by chance, and all may hold one value by chance.
_FEW = 8

#: The least and the most that a magnitude may be.
_Ends = tuple[float, float]


@dataclass(frozen=True)
class Pin:
    """The pin of one output or gradient. docs/formats.md describes the keys."""

    #: The digests of the inputs that it holds for.
    data: tuple[str, ...] = ()
    output: int = 0
    #: The wrong elements; or, where those would make a long text, how many are far off.
    at: str | None = None
    count: int | None = None
    #: The value of each; or, where they are many, the values among them; or, where those are many too, checksums.
    each: tuple[str, ...] = ()
    got: tuple[str, ...] = ()
    checksums: tuple[float, ...] = ()
    #: How far off any element may be that is only imprecise.
    ulps: float | None = None
    #: For a failure that is not one of elements.
    symptom: Symptom | None = None
    #: For a fault of stray memory, this alone: the digest of the program.
    program: str = ""

    @classmethod
    def of(cls, failure: Failure) -> Self:
        pin, found = cls((failure.data,), failure.output or 0), failure.footprint
        if found is None:
            return dataclasses.replace(pin, symptom=failure.symptom)
        if found.near_ulps is not None:
            pin = dataclasses.replace(pin, ulps=math.ceil(HEADROOM * found.near_ulps))
        if not found.far:
            return pin
        pin = dataclasses.replace(pin, at=found.at, count=found.far if found.at is None else None)
        if found.each and found.at is not None and found.near_ulps is None:
            return dataclasses.replace(pin, each=found.each)
        if found.distinct <= _MOST_LISTED and found.near_ulps is None:
            return dataclasses.replace(pin, got=found.values)
        return dataclasses.replace(pin, checksums=found.checksums)

    @property
    def is_empty(self) -> bool:
        """Whether it says that nothing is wrong on its data."""
        return self == Pin(self.data)

    @property
    def size(self) -> int:
        """How many elements it names."""
        return self.count or int((np.diff(runs_in(self.at or "")) + 1).sum())

    def objection(self, failure: Failure, varies_within: _Ends | None = None) -> str | None:
        """How a failure of this result, on this data, goes beyond the pin."""
        found = failure.footprint
        if found is None or self.symptom is not None:
            return None if found is None and failure.symptom == self.symptom else f"{failure.symptom} is not pinned"
        if found.near_ulps is not None and found.near_ulps > (self.ulps or 0):
            return f"an element is {found.near_ulps:.3g} ULP off, and the pin allows {self.ulps or 0:g}"
        if not found.far:
            return None
        return self._objection_to_places(found) or self._objection_to_values(found, varies_within)

    def _objection_to_places(self, found: Footprint) -> str | None:
        if self.count is not None:
            return f"{found.far} elements are far off, and the pin has {self.count}" if found.far > self.count else None
        if found.far_at is None:
            # The far-off elements were too scattered to list, so check the set of all wrong elements instead.
            is_within = found.at is not None and first_outside(found.at, self.at or "") is None
            return None if is_within and not self.each else "the wrong elements are not the pinned ones"
        place = first_outside(found.far_at, self.at or "")
        return None if place is None else f"the element at position {place} is wrong, and is not pinned"

    def _objection_to_values(self, found: Footprint, varies_within: _Ends | None) -> str | None:
        if self.each:
            pinned = dict(zip(places_in(self.at or ""), self.each, strict=True))
            places = places_in(found.far_at or "")
            for place, value in zip(places, found.each or found.values * len(places), strict=False):
                if not _may_vary(value, varies_within) and not _is_close(value, pinned[place], found):
                    return f"the element at position {place} holds {value}, and the pin has {pinned[place]}"
            return None
        if self.checksums and varies_within is not None:
            return _objection_to_a_fill(found)
        if self.checksums and self.at is not None and found.wrong < self.size:
            # The fault shows in only some of the pinned elements, and a sum over all of them says nothing about those.
            return _objection_to_a_fill(found, least=2)
        if self.checksums:
            # Rounding errors add up as a random walk, and a weight is at most 2.
            slack = 2 * found.tolerance * math.sqrt(found.wrong) + 1e-3
            are_equal = all(abs(a - b) <= slack for a, b in zip(self.checksums, found.checksums, strict=True))
            return None if are_equal else "the wrong elements hold other values than the pinned ones"
        if found.distinct > len(found.values):
            return f"the wrong elements hold {found.distinct} values, and the pin has {len(self.got)}"
        for value in found.values:
            if not _may_vary(value, varies_within) and not any(_is_close(value, own, found) for own in self.got):
                return f"a wrong element holds {value}, and the pin has {' and '.join(self.got)}"
        return None

    def as_table(self) -> dict[str, Any]:
        table = {key: value for key, value in vars(self).items() if value not in (None, "", ())}
        if not self.output:
            del table["output"]
        texts = {key: " ".join(table[key]) for key in ("data", "each", "got") if key in table}
        return table | texts | ({"checksums": list(self.checksums)} if self.checksums else {})


def _may_vary(value: str, within: _Ends | None) -> bool:
    return within is not None and within[0] <= abs(float(value)) <= within[1]


def _is_close(value: str, pinned: str, found: Footprint) -> bool:
    a, b = float(value), float(pinned)
    if not (found.tolerance and math.isfinite(a) and math.isfinite(b)):
        return value == pinned
    return abs(a - b) <= 2 * found.tolerance * max(abs(b), found.scale)


def _objection_to_a_fill(found: Footprint, least: int = _FEW) -> str | None:
    is_filled = found.far >= least and found.distinct == 1
    return f"every wrong element holds {found.values[0]}, and the pinned ones held many values" if is_filled else None


def objection_to(failure: Failure, pins: Sequence[Pin], varies_within: _Ends | None = None) -> str | None:
    """`pins` are for the failure's data. A result has several where releases or replicas differ, and one must fit."""
    objections = [pin.objection(failure, varies_within) for pin in pins if pin.output == (failure.output or 0)]
    if None in objections:
        return None
    return objections[0] if objections else "this result is not pinned"


def objection_on_other_data(failure: Failure, pins: Sequence[Pin], varies_within: _Ends | None = None) -> str | None:
    """How a failure goes beyond what the pins of its case have in common, none of which is for its data."""
    found = failure.footprint
    own = [pin for pin in pins if pin.output == (failure.output or 0) and (pin.at or pin.count)]
    if found is None or not found.far or not own:
        return None
    most = max(pin.size for pin in own)
    if found.far > 2 * most + _FEW:
        return f"{found.far} elements are far off, and on other data at most {most} were"
    hold_many_values = all(pin.checksums or len(set(pin.each)) > _MOST_LISTED for pin in own)
    if hold_many_values and (objection := _objection_to_a_fill(found)):
        return objection
    if len({digest for pin in own for digest in pin.data}) < _AGREEING:
        return None
    has_fixed_places = len({pin.at for pin in own}) == 1 and own[0].at and (failure.size or 0) >= _FEW
    if has_fixed_places and (objection := own[0]._objection_to_places(found)):
        return objection
    if len({pin.got for pin in own}) == 1 and own[0].got and found.tolerance:
        return own[0]._objection_to_values(found, varies_within)
    return None


def with_pins_for(failures: Iterable[Failure], pins: Sequence[Pin] = ()) -> list[Pin]:
    """`pins`, with a further one for each failure that they do not admit. Equal pins of different data are one."""
    merged = list(pins)
    for failure in failures:
        if objection_to(failure, [pin for pin in merged if failure.data in pin.data]) is None:
            continue
        new = Pin.of(failure)
        for position, pin in enumerate(merged):
            if dataclasses.replace(pin, data=new.data) == new:
                merged[position] = dataclasses.replace(pin, data=pin.data + new.data)
                break
        else:
            merged.append(new)
    return merged


def data_digest(job: Job) -> str:
    """Names the job's inputs, whichever seed or file they came from."""
    digest = hashlib.blake2b(" ".join(map(str, job.result_types)).encode(), digest_size=3)
    for _, array in [*sorted(job.feeds.items()), *sorted(job.cotangents.items())]:
        digest.update(_leading_bits(split_parts(array)).tobytes())
    return digest.hexdigest()


def _leading_bits(array: Array) -> Array:
    """Drops the last bits of floats, since the functions that generate the data round differently by processor."""
    if not is_float(array.dtype):
        return array
    with np.errstate(all="ignore"):
        wide = array.astype(np.float64)
    # Half a step is added, so that a round number and the one just below it stay together.
    return (np.where(np.isnan(wide), np.nan, wide).reshape(-1).view(np.uint64) + (2**41 + 2**38)) >> 42


def program_digest(job: Job) -> str:
    lines = [*(str(x.type) for x in job.program.inputs), *map(str, job.program.nodes), *job.remarks]
    return hashlib.blake2b("\n".join(lines).encode(errors="backslashreplace"), digest_size=3).hexdigest()
