"""Known-fault entries that explain the failures of a run, and as little else as they can."""

import glob
import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from cinn_like.checking import FAILING, HEADROOM, Failure, Pin, Symptom, Verdict, gist_of, with_pins_for
from cinn_like.profiles import Budget, package_of
from cinn_like.worker import Stage
from ._budgets import NUMERIC, is_within, may_be_within
from ._commands import command_of
from ._completeness import shortfall
from ._record import Record
from ._settings import Run
from ._tallies import grouped
from ._text import printable

#: Fewer cases than this are named one by one.
_WORTH_A_PATTERN = 3
_WORDS_IN_NAME = 8
_LONGEST_EXAMPLE = 200
_PHRASES_IN_PATTERN = 3

_SUITE_CASE = re.compile(r"(?P<op>\w+\.test_\w+?)__(?P<dtype>[a-z]+\d*_)?\w*")


class CaseLister:
    """Writes a set of cases as the `cases` of an entry, which match no other case of the run."""

    def __init__(self, run: Run, records: Sequence[Record]) -> None:
        # A run of some of an op's cases says nothing of the others.
        is_narrowed = run["flags"].get("case") or run["flags"].get("shard") or run.get("filter")
        is_whole = run["planned"] is not None and shortfall(run, len(records)) is None
        is_partial = not command_of(run).has_grids or is_narrowed or not is_whole
        self._sizes = Counter(() if is_partial else (item for r in records for item in _items_covering(r.id)))

    def items(self, cases: Collection[str]) -> list[str]:
        hits = Counter(item for case in cases for item in _items_covering(case))
        whole = {item for item, count in hits.items() if count == self._sizes[item] >= _WORTH_A_PATTERN}
        return sorted({next(filter(whole.__contains__, _items_covering(case)), _exactly(case)) for case in cases})


def _items_covering(case: str) -> list[str]:
    """From the widest: the op's cases in this class, then those of them whose first operand has this dtype."""
    if not (parts := _SUITE_CASE.fullmatch(case)):
        return []
    return [f"{parts['op']}__*", *([f"{parts['op']}__{parts['dtype']}*"] if parts["dtype"] else [])]


def _exactly(case: str) -> str:
    """An item for this case alone. A name that is not the suite's becomes a glob, or it could mean a class or an op."""
    if _SUITE_CASE.fullmatch(case):
        return case
    escaped = glob.escape(case)
    return escaped if escaped != case else f"{case[:-1]}[{case[-1:]}]"


def draft_entries(
    run: Run, records: Sequence[Record], taken: Collection[str] = (), budgets: Sequence[Budget] = ()
) -> list[dict[str, Any]]:
    """An entry for each cause and op that still fails under `budgets`, the largest first. No name is in `taken`."""
    failing = (record for record in records if record.verdict in FAILING and not is_within(record, budgets))
    # An error's message identifies its fault, whatever the op. Wrong answers and crashes are grouped by op too.
    groups = grouped(failing, lambda each: (each.verdict, each.cause, "" if each.verdict == Verdict.ERROR else each.op))
    lister, names, entries = CaseLister(run, records), set(taken), []
    package = package_of(run["backend"], run["versions"])
    for (verdict, _, _), group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
        name = next(name for name in _names(group) if name not in names)
        names.add(name)
        example = min(group, key=lambda record: record.id).message.partition("\n")[0][:_LONGEST_EXAMPLE]
        failures = [failure for record in group for failure in record.failures]
        entry = {
            "name": name,
            "cases": lister.items({record.id for record in group}),
            "backend": run["backend"],
            "jaxlib" if package == "jaxlib" else "version": f"=={run['versions'].get(package)}",
            "verdict": verdict,
            **draft_limits(failures),
            "depends_on": "how busy the machine is" if verdict == Verdict.TIMEOUT else "",
            "reason": printable(f"TODO: say why. The first case gave: {example}"),
        }
        if any(may_be_within(record, budgets) for record in group):
            entry |= dict(depends_on="the budgets", symptom=sorted(map(str, {*NUMERIC, *_symptoms(failures)})))
        entries.append(entry | dict(pins=draft_pins(record for record in group if not may_be_within(record, budgets))))
    return entries


def draft_pins(records: Iterable[Record], earlier: Mapping[str, Sequence[Pin]] | None = None) -> dict[str, list[Pin]]:
    """By case: `earlier`, and pins for the records' wrong results. Older reports hold too little for any."""
    pins = {case: list(own) for case, own in (earlier or {}).items()}
    for record in records:
        if wrong := [each for each in record.failures if each.data and each.stage == Stage.COMPARING]:
            pins[record.id] = with_pins_for(wrong, pins.get(record.id, ()))
    return pins


def _symptoms(failures: Sequence[Failure]) -> set[Symptom]:
    """The symptoms of all their elements. Where the worst is only imprecise, so are the others."""
    footprints = (each.footprint for each in failures if each.footprint and each.symptom != Symptom.IMPRECISE)
    return {each.symptom for each in failures}.union(*(each.symptoms for each in footprints))


def draft_limits(failures: Sequence[Failure]) -> dict[str, Any]:
    """The keys of an entry or a signature that say what these failures have in common."""
    if not failures:
        return {}
    symptoms = sorted(map(str, _symptoms(failures)))
    keys: dict[str, Any] = dict(symptom=symptoms[0] if len(symptoms) == 1 else symptoms)
    if all(failure.gradient for failure in failures):
        keys["gradient"] = True
    if symptoms == [Symptom.IMPRECISE]:
        keys["max_ulps"] = math.ceil(HEADROOM * max(failure.ulps or 0 for failure in failures))
    elif all(failure.count and failure.size and HEADROOM * failure.count < failure.size for failure in failures):
        keys["max_differing"] = math.ceil(HEADROOM * max(failure.count or 0 for failure in failures))
    stage = failures[0].stage
    if stage and stage != Stage.COMPARING and Symptom.HANG not in symptoms and {f.stage for f in failures} == {stage}:
        keys["stage"] = stage.value
    phrases = [phrase.strip() for phrase in gist_of(failures[0]).split("…") if phrase.strip()]
    pattern = ".*".join(re.escape(phrase).replace("\\ ", " ") for phrase in phrases[:_PHRASES_IN_PATTERN])
    return keys | (dict(message=pattern) if all(re.search(pattern, each.error) for each in failures) else {})


def _names(group: Sequence[Record]) -> Iterator[str]:
    ops, first = {record.op for record in group}, group[0]
    # An error begins with the stage and the exception's class, which many share.
    cause = first.cause.rpartition(": ")[2] if first.verdict == Verdict.ERROR else first.cause
    words = re.findall(r"[a-z]+", cause.lower())[:_WORDS_IN_NAME] or [first.verdict]
    name = "-".join([*filter(None, ops), *words] if len(ops) == 1 else words)
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))
