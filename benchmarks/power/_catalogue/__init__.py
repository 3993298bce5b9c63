"""The faults. Each row is a mutation and its trigger. Add rows freely; never weaken one so that it is caught."""

from benchmarks.power._catalogue import combining, moving, pointwise

CATALOGUE = (*pointwise.FAULTS, *moving.FAULTS, *combining.FAULTS)
