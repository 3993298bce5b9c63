"""The faults. Each row is a mutation and its trigger. Add rows freely; never weaken one so that it is caught."""

from benchmarks.power._catalogue import (
    addressing,
    collectives,
    combining,
    complex_numbers,
    contracting,
    control,
    filling,
    folding,
    moving,
    pointwise,
    small_types,
    special,
)

#: The faults of each file.
PARTS = {
    module.__name__.rpartition(".")[2]: module.FAULTS
    for module in (
        pointwise,
        moving,
        combining,
        control,
        contracting,
        addressing,
        folding,
        special,
        complex_numbers,
        small_types,
        filling,
        collectives,
    )
}
CATALOGUE = tuple(fault for faults in PARTS.values() for fault in faults)
