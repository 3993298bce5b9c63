"""Adds to a verdict on values what a simulator has seen of races and stray accesses."""

from dataclasses import replace

import numpy as np

from cinn_like.drivers import UNSPECIFIED, Reading, Sighting
from cinn_like.ir.dtypes import Array
from cinn_like.profiles import Accuracy
from cinn_like.worker import Unchecked
from ._buffers import compared_buffers
from ._expectation import Expectation
from ._failure import Failure, Symptom
from ._verdict import Result, failed


def sanitized(reading: Reading, expected: Expectation, accuracy: Accuracy) -> Result:
    """An undefined read counts only if it reaches an element on which the program makes a demand."""
    failures, doubt = [], None
    for sighting in reading.sanitized.sightings:
        if sighting.elements is None:
            failures.append(Failure(Symptom(sighting.hazard), detail=sighting.text))
        elif count := sum(map(np.count_nonzero, reached := _judged_elements(sighting, expected))):
            text = f"{sighting.text}. {count} elements of the results depend on that"
            if sighting.hazard == UNSPECIFIED:
                doubt, reading = text, _with_expected_values(reading, reached, expected)
            else:
                failures.append(Failure(Symptom(sighting.hazard), detail=text))
    result = compared_buffers(reading, expected, accuracy)
    if failures:
        failures += result.failures
        return replace(failed(result, failures[0]), message="\n".join(map(str, failures)), failures=tuple(failures))
    if doubt and not result.failures:
        raise Unchecked(doubt)
    notes = [f"note: {note}. No result depends on that" for note in reading.sanitized.notes[:1] if not result.failures]
    return replace(result, message="\n".join([result.message, *notes]).lstrip()) if notes else result


def _judged_elements(sighting: Sighting, expected: Expectation) -> list[Array]:
    pairs = zip(sighting.elements or (), expected.results, strict=False)
    return [elements & ~x.left_out if elements.shape == x.shape else elements for elements, x in pairs]


def _with_expected_values(reading: Reading, elements: list[Array], expected: Expectation) -> Reading:
    """So that the other elements can still be found wrong."""

    def mended(position: int, values: Array) -> Array:
        right = expected.results[position].value
        return np.where(elements[position], right, values) if right.shape == values.shape else values

    outputs = [mended(position, values) for position, values in enumerate(reading.outputs)]
    return replace(reading, outputs=outputs, replicas={key: mended(key[0], x) for key, x in reading.replicas.items()})
