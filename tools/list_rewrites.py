"""Chooses the suite's cases for each pattern that has none yet, and adds them to op_tests/rewrites.

What is listed already stays, and is checked against its digest. No compiler is asked.
Usage: python -m tools.list_rewrites [--renew]
"""

import argparse
import contextlib
import hashlib
import itertools
import math
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from cinn_like.checking import expectation_of
from cinn_like.generate.rewrites import (
    Kind,
    Listed,
    Pattern,
    Variant,
    digest_of,
    misses_of,
    patterns,
    read_list,
    traits_of,
    write_list,
)
from cinn_like.ir import Error, Job, require, variables_in
from cinn_like.ir.dtypes import BOOL, COMPLEX64, FLOAT16, FLOAT32, INT32, DType, as_dtype

FOLDER = Path(__file__).parents[1] / "op_tests/rewrites"

INT8, UINT8, UINT32 = map(as_dtype, ("int8", "uint8", "uint32"))

#: Cases for a pattern: few if it has no attributes, or is slow. They keep these cases to a quarter of the suite's time.
_FEW, _MANY = 7, 9

#: At least 8 ulps of a float64, where NumPy's own tests allow its `exp2` one.
_EXP2_ERROR = 2**-49

#: The near misses on which rewrites go wrong most often, in two tiers. All others come last.
_TIERS = [
    re.compile(
        r"(stride|interior|low_negative|elsewhere|beyond|_value|c_negative|dilation|groups|_batch|permuted|_order)$"
    ),
    re.compile(r"(negative|rank_3|alike|_apart|_up|_low|further|transposed|two_axes|reversal|specials|mixed|_as_\w+)$"),
]
_TIERS_OF_LOOPS = [
    re.compile(r"(_as_\w+_equal|_as_\w+_than|beyond|[cdij]_negative|c_zero|numbers_reversed|index_u8|_reverse)$"),
    re.compile(r"(_off|_apart|swapped|numbers_equal|index_i8)$"),
]


class Choice(NamedTuple):
    variant: Variant
    op: str
    is_counterexample: bool


def built(variant: Variant) -> Choice | None:
    """None unless it makes a case that could fail."""
    with contextlib.suppress(Error):
        job, filled = variant.alone()
        expected = expectation_of(job)
        is_judged = all(2 * x.left_out.sum() <= x.value.size for x in expected.results)
        if is_judged and has_its_shape(variant, job) and all(width.is_conclusive for width in expected.widths):
            return Choice(variant, job.program.nodes[-1].op, bool(filled.is_counterexample))
    return None


def has_its_shape(variant: Variant, job: Job) -> bool:
    """A pattern that gives its own shapes takes no notice of some near misses."""
    shapes = [x.shape for x in variables_in(job.program)]
    found = dict(
        rank_1=max(map(len, shapes)) == 1,
        rank_3=any(len(shape) == 3 and min(shape) > 5 for shape in shapes),
        rank_4=any(len(shape) == 4 and min(shape) > 5 for shape in shapes),
        axis_alike=any(len(set(shape)) < len(shape) and min(shape) > 5 for shape in shapes),
        axis_unit=any(1 in shape for shape in shapes),
        axis_empty=any(0 in shape for shape in shapes),
        size_wide=any(math.prod(shape) >= 4096 for shape in shapes),
    )
    found["rank_3"] |= traits_of(variant.pattern).is_large
    return all(found.get(miss, True) for miss in variant.misses)


def lot(*words: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(words).encode()).digest())


def near_misses(pattern: Pattern, dtype: DType, *kinds: Kind) -> list[str]:
    offered = misses_of(pattern, dtype)
    return sorted((name for name in offered if offered[name] in kinds), key=lambda name: lot(pattern.name, dtype, name))


def choices(pattern: Pattern, dtypes_and_misses: Iterable[tuple[DType, str]]) -> Iterable[Choice]:
    return filter(None, (built(Variant(pattern, dtype, (miss,) if miss else ())) for dtype, miss in dtypes_and_misses))


def in_turn(*series: Iterable[Choice]) -> Iterable[Choice]:
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*series)))


def of_pointwise(pattern: Pattern) -> list[Choice]:
    """One where the rewrite applies, and then those dtypes, numbers and ops for which it would be wrong."""
    signed, unsigned = (INT8, INT32)[lot(pattern.name) % 2], (UINT8, UINT32)[lot(pattern.name) // 2 % 2]
    plain = list(choices(pattern, ((dtype, "") for dtype in (FLOAT32, signed, unsigned, BOOL, FLOAT16, COMPLEX64))))
    wrong = [each for each in plain if each.is_counterexample]
    right = [each for each in plain if not each.is_counterexample]
    dtypes = [each.variant.dtype for each in plain[:3]]

    def further(dtype: DType, *kinds: Kind) -> Iterable[Choice]:
        found = choices(pattern, ((dtype, miss) for miss in near_misses(pattern, dtype, *kinds)))
        return (each for each in found if each.is_counterexample or not pattern.rewritten)

    if not pattern.rewritten:
        first = plain[:3]
    else:
        # Where the plain variant is a counterexample already, other numbers add nothing.
        first = right[:1] + [each for each in wrong if each.variant.dtype in (*dtypes, BOOL) or len(wrong) < 3]
    open_dtypes = [each.variant.dtype for each in right if each.variant.dtype in dtypes]
    likeliest = in_turn(
        *(further(dtype, Kind.CHOICE) for dtype in dtypes), *(further(dtype, Kind.NUMBER) for dtype in open_dtypes)
    )
    other = itertools.islice(further(open_dtypes[-1], Kind.OP, Kind.APART, Kind.CONSTANT), 1) if open_dtypes else ()
    return first + list(itertools.islice(itertools.chain(likeliest, other), max(_FEW - len(first), 0)))


def of_others(pattern: Pattern) -> list[Choice]:
    """The plain variant, and then the likeliest near misses, in dtypes that take turns."""
    plain = list(choices(pattern, ((dtype, "") for dtype in (FLOAT32, INT32, UINT8, BOOL, COMPLEX64))))
    if not plain:
        return []
    chosen = plain[:1] + [each for each in plain[1:] if each.is_counterexample > plain[0].is_counterexample][:1]
    dtypes = [each.variant.dtype for each in plain[:3]]
    turns = [*dtypes[1:2], dtypes[0], *dtypes[2:], dtypes[0]]
    kinds = misses_of(pattern, dtypes[0])
    is_loop = pattern.topic == "loops"

    def tier(miss: str) -> int:
        if kinds[miss] == Kind.SIZE:
            return 0 if traits_of(pattern).is_large else 3
        tiers = _TIERS_OF_LOOPS if is_loop else _TIERS
        usual = 1 if kinds[miss] == Kind.CHOICE else 2
        return next((number for number, words in enumerate(tiers) if words.search(miss)), usual)

    for miss in sorted(near_misses(pattern, dtypes[0], *Kind), key=tier):
        if len(chosen) < (_FEW if pattern.topic in ("loops", "expanders") else _MANY):
            dtype = turns[(len(chosen) - 1) % len(turns)]
            chosen += itertools.islice(choices(pattern, [(dtype, miss), (dtypes[0], miss)]), 1)
    return chosen


def digest_with_error(variant: Variant, error: float) -> str:
    """The digest on a processor whose `np.exp2` has this relative error. Whole powers of 2 are exact on all."""
    exp2 = np.exp2
    with mock.patch.object(np, "exp2", lambda x: exp2(x) * np.where(x == np.round(x), 1, 1 + error)):
        return digest_of(variant.alone()[0])


def entry_for(op: str, variant: Variant) -> Listed:
    job = variant.alone()[0]
    require(job.program.nodes[-1].op == op, f"{variant.name} must end in {op}, since its name says so")
    digests = {digest_of(job), digest_with_error(variant, _EXP2_ERROR), digest_with_error(variant, -_EXP2_ERROR)}
    require(len(digests) == 1, f"{variant.name} has data so near a rounding boundary that processors may disagree")
    return Listed(op, variant, digests.pop())


def has_changed(case: Listed) -> bool:
    with contextlib.suppress(Error):
        case.job()
        return False
    return True


def updated(file: Path, renews: bool) -> bool:
    """Whether all the file's cases now match their digests."""
    cases, is_current = list(read_list(file)) if file.exists() else [], True
    for place, case in enumerate(cases):
        if has_changed(case):
            print(f"{'renewed' if renews else 'changed'}: test_{case.op}__{case.variant.name}")
            cases[place] = entry_for(case.op, case.variant) if renews else case
            is_current = renews
    listed = {case.variant.pattern for case in cases}
    for pattern in patterns().values():
        if pattern.topic == file.stem and pattern not in listed:
            chosen = (of_pointwise if traits_of(pattern).is_pointwise else of_others)(pattern)
            cases += [entry_for(each.op, each.variant) for each in chosen]
            print(f"{pattern.name}: {len(chosen)} cases")
    write_list(file, cases)
    return is_current


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renew", action="store_true", help="accept the changed cases, and store their new digests")
    renews, topics = parser.parse_args().renew, sorted({pattern.topic for pattern in patterns().values()})
    try:
        are_current = [updated(FOLDER / f"{topic}.txt", renews) for topic in topics]
    except Error as refusal:
        sys.exit(str(refusal))
    if not all(are_current):
        sys.exit("These cases no longer match their digests. Undo what changed them, or accept that with --renew.")


if __name__ == "__main__":
    main()
