"""Judges all that a run has left on the devices: every replica, and the buffers that must have been kept."""

from dataclasses import replace

import numpy as np

from cinn_like.drivers import Reading
from cinn_like.ir import Job, nodes_in
from cinn_like.ops import OPS, Role
from cinn_like.profiles import Accuracy
from ._checker import differing_elements
from ._expectation import Expectation
from ._failure import Failure, Symptom
from ._verdict import Result, failed


def compared_buffers(reading: Reading, expected: Expectation, accuracy: Accuracy) -> Result:
    """Every failure is named, so that a known fault of one buffer excuses no other."""
    outputs, names = reading.outputs, expected.job.result_names
    result = expected.compared(outputs)
    further = []
    for (position, number), replica in reading.replicas.items():
        own = expected.failures_in([*outputs[:position], replica, *outputs[position + 1 :]])
        name = _replica_name(number, names[position])
        further += [replace(failure, name=name) for failure in own if failure.output == position]
    are_right = not result.failures and not further
    if are_right and must_replicas_agree(expected.job, accuracy) and (failure := _disagreement(reading, expected)):
        further.append(failure)
    if reading.damage is not None:
        further.append(Failure(Symptom.OVERWRITTEN, detail=reading.damage))
    if not further:
        return result
    failures = (*result.failures, *further)
    return replace(failed(result, failures[0]), message="\n".join(map(str, failures)), failures=failures)


def _disagreement(reading: Reading, expected: Expectation) -> Failure | None:
    for (position, number), replica in reading.replicas.items():
        first, name = reading.outputs[position], _replica_name(number, expected.job.result_names[position])
        if places := np.argwhere(differing_elements(first, replica) & ~expected.results[position].left_out).tolist():
            example = f"at {(at := tuple(places[0]))}: {replica[at]}, not {first[at]}"
            detail = f"{len(places)} of {first.size} elements differ from replica 0; {example}"
            return Failure(Symptom.REPLICAS_DIFFER, output=position, name=name, detail=detail)
    return None


def _replica_name(number: int, result: str) -> str:
    return f"replica {number} of {result}" if result else f"replica {number}"


def must_replicas_agree(job: Job, accuracy: Accuracy) -> bool:
    """A GPU scatters with atomic adds, whose order differs from one device to the next."""
    return not job.has_unchecked_replicas and not (accuracy.arithmetic.unordered_updates and writes_by_index(job))


def writes_by_index(job: Job) -> bool:
    """The gradient of an op that reads by index writes by index."""
    ops = [OPS[node.op] for node in nodes_in(job.program)]
    return any(op.writes_by_index or (job.cotangents and op.parameters_with(Role.INDEX | Role.START)) for op in ops)
