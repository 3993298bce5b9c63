"""Draws the dtype and the near misses with which a pattern is filled."""

from cinn_like.generate.growing import weighted
from cinn_like.generate.rewrites import Kind, Pattern, Variant, misses_of, plainest, traits_of
from cinn_like.ir.dtypes import ALL, COMPLEX, FLOAT32, INT32, DTypes, as_dtype
from cinn_like.ops import Draw

_DTYPE_WEIGHTS = (
    dict.fromkeys(ALL, 1.0)
    | dict.fromkeys(COMPLEX, 0.4)
    | {as_dtype(name): weight for name, weight in dict(float32=8, int32=4, int8=2, uint8=2, uint32=1.5).items()}
)
_WEIGHT_OF_SMALL_TYPES = 0.1

#: How many near misses a variant gets. Often several, since a fault may need several coincidences.
_COUNTS = (0, 1, 1, 1, 2, 2, 2, 3, 3, 4)
#: A library's kernels go wrong by size and layout, and most near misses only keep the library from being called.
_COUNTS_IF_LARGE = (0, 0, 0, 1, 1)

#: `Kind.CHOICE` is left out: without a near miss, the filler draws that op or dtype at random anyway.
_KIND_WEIGHTS = {
    Kind.ATTRIBUTE: 6,
    Kind.NUMBER: 4,
    Kind.POSITION: 3,
    Kind.SHAPE: 2.5,
    Kind.BETWEEN: 5,
    Kind.INDEX_TYPE: 1.2,
    Kind.OP: 1.2,
    Kind.CONSTANT: 1,
    Kind.APART: 1,
    Kind.DATA: 1,
    Kind.SECOND_USER: 0.6,
    Kind.SIZE: 0.3,
}
#: The extra chance of a near miss in size: for a pattern that sums, and for one that is large already.
_LARGE_SUMS, _LONG = 0.1, 0.7
#: The chance that a pattern has the dtype for which most rewrites of its kind are written.
_USUAL = 0.65


def draw_variant(pattern: Pattern, d: Draw, dtypes: DTypes, may_be_large: bool) -> Variant:
    """The pattern may not take the dtype, or the near misses may not go together."""
    traits = traits_of(pattern)
    # Favour int32 for indexing: some rewrites treat such data as indices.
    usual = FLOAT32 if traits.is_large else INT32 if pattern.topic == "indexing" else None
    dtypes = (usual,) if usual is not None and usual in dtypes and d.flip(_USUAL) else dtypes
    dtype = weighted(d.rng, dtypes, [_DTYPE_WEIGHTS.get(each, _WEIGHT_OF_SMALL_TYPES) for each in dtypes])
    offered = misses_of(pattern, plainest(pattern).dtype)
    by_kind = {kind: [name for name in offered if offered[name] == kind] for kind in _KIND_WEIGHTS}
    kinds = [kind for kind, names in by_kind.items() if names and (may_be_large or kind != Kind.SIZE)]
    count = d.choice(_COUNTS_IF_LARGE if traits.is_large else _COUNTS)
    drawn = [weighted(d.rng, kinds, [_KIND_WEIGHTS[kind] for kind in kinds]) for _ in range(count)]
    if may_be_large and d.flip(_LONG if traits.is_large else _LARGE_SUMS if traits.sums else 0):
        drawn.append(Kind.SIZE)
    return Variant(pattern, dtype, tuple(sorted({d.choice(by_kind[kind]) for kind in drawn})))
