"""Plants wrong peephole rewrites in the StableHLO of each job, and counts how many the suite and the fuzzer catch."""

from benchmarks.rewrites._catalogue import CATALOGUE
from benchmarks.rewrites._trial import Outcome, Trial, complaint_about

__all__ = ["CATALOGUE", "Outcome", "Trial", "complaint_about"]
