"""Plants faults in JAX's lowerings, one at a time, and counts how many the default cases catch."""

from benchmarks.power._catalogue import CATALOGUE, PARTS
from benchmarks.power._fault import Fault, Kind
from benchmarks.power._trial import Outcome, PlantingWorker, Trial

__all__ = ["CATALOGUE", "PARTS", "Fault", "Kind", "Outcome", "PlantingWorker", "Trial"]
