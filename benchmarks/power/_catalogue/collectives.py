"""Faults in the ops by which devices exchange data."""

from benchmarks.power._fault import Target
from benchmarks.power._mutations import keeps_bits, with_params
from benchmarks.power._triggers import attribute, only

_BACKWARDS = with_params("sends from the targets to the sources", perm=lambda pairs: tuple((b, a) for a, b in pairs))
_WITH_THE_FIRST_PAIR = with_params("forgets all pairs but the first", perm=lambda pairs: pairs[:1])

FAULTS = [
    *Target("all_reduce", "psum", "x", (4, 9)).faults((keeps_bits(23), only("float64"))),
    *Target("collective_permute", "ppermute", "x", (4, 9), sources=(0, 1, 2), targets=(1, 2, 3)).faults(
        (_BACKWARDS, attribute("with three pairs or more", lambda s: len(s["perm"]) > 2)),
        (_WITH_THE_FIRST_PAIR, only("int16")),
    ),
]
