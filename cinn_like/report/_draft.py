"""Known-fault entries that explain the failures of a run, and as little else as they can."""

import glob
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from cinn_like.checking import Verdict
from cinn_like.report._cause import Cause, cause_of
from cinn_like.report._record import Record
from cinn_like.report._settings import Run
from cinn_like.report._text import printable

#: Fewer cases than this are named one by one.
_WORTH_A_PATTERN = 3
_WORDS_IN_NAME = 8
_LONGEST_EXAMPLE = 200

_SUITE_CASE = re.compile(r"(?P<op>\w+\.test_\w+?)__(?P<dtype>[a-z]+\d*_)?\w*")


class CaseLister:
    """Writes a set of cases as the `cases` of an entry, which match no other case of the run."""

    def __init__(self, run: Run, records: Sequence[Record]) -> None:
        # A run of some of an op's cases says nothing of the others.
        is_partial = run["command"] != "suite" or run["flags"].get("case") or run["flags"].get("shard")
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
    """Any other name might be read as a class or an op, unless it is a glob."""
    if _SUITE_CASE.fullmatch(case):
        return case
    escaped = glob.escape(case)
    return escaped if escaped != case else f"{case[:-1]}[{case[-1:]}]"


def draft_entries(run: Run, records: Sequence[Record], taken: Collection[str] = ()) -> list[dict[str, Any]]:
    """An entry for each cause and op, the largest first. `taken` are the names that other entries have."""
    groups: dict[tuple[Cause, str, str], list[Record]] = defaultdict(list)
    for record in records:
        if not record.ok and record.verdict not in (Verdict.FIXED, Verdict.MALFORMED):
            cause = cause_of(record)
            # The words of an error point to one fault whatever the op. A wrong answer or a signal does not.
            groups[cause, cause.pattern, "" if record.verdict == Verdict.ERROR else record.op].append(record)

    lister, names, entries = CaseLister(run, records), set(taken), []
    for (cause, pattern, _), failures in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
        name = next(name for name in _names(cause, failures) if name not in names)
        names.add(name)
        example = min(failures, key=lambda record: record.id).message.partition("\n")[0][:_LONGEST_EXAMPLE]
        entry = {
            "name": name,
            "cases": lister.items({record.id for record in failures}),
            "backend": run["backend"],
            "jaxlib": f"=={run['versions'].get('jaxlib')}",
            "verdict": cause.verdict,
            "message": pattern,
            "depends_on": "how busy the machine is" if cause.verdict == Verdict.TIMEOUT else "",
            "reason": printable(f"TODO: say why. The first case gave: {example}"),
        }
        entries.append(entry)
    return entries


def _names(cause: Cause, failures: Sequence[Record]) -> Iterator[str]:
    ops = {record.op for record in failures}
    # An error begins with the stage and the exception's class, which many share.
    symptom = cause.label.rpartition(": ")[2] if cause.verdict == Verdict.ERROR else cause.label
    words = re.findall(r"[a-z]+", symptom.lower())[:_WORDS_IN_NAME] or [cause.verdict]
    name = "-".join([*filter(None, ops), *words] if len(ops) == 1 else words)
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))
