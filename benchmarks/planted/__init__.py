"""Plants faults in the PTX and the thunks of real GPU executables, and counts how many the suite catches.

Each fault is a kind of mistake that a compiler might make. It is planted in one place of an executable, which the seed
picks, and `cuda-sim` then gives its own verdict. Only a case that passes without the fault counts.
"""

from benchmarks.planted import _in_kernels, _in_thunks
from benchmarks.planted._fault import Fault

CATALOGUE: dict[str, Fault] = {fault.name: fault for fault in (*_in_kernels.FAULTS, *_in_thunks.FAULTS)}
