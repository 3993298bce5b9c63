"""The figures and rows that the page's templates show."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from cinn_like.checking import Verdict
from cinn_like.ir import FusionClass
from cinn_like.ir.dtypes import DTYPES, FLOATS
from .._accuracy import figure, inaccuracy, least_accurate
from .._attachments import FINDINGS
from .._completeness import missing_shards, shortfall
from .._conformance import Conformance
from .._record import Record
from .._settings import Run, headline, settings_of
from .._summary import REFUSED, counted_as
from .._tallies import Outcome, Tally, slowest_ops
from .._text import first_few, printable

_DTYPES = [dtype.name for dtype in DTYPES]
_ROWS_SHOWN = 8
_MAP_BLOCKS, _LEAST_ROWS_IN_BLOCK = 4, 7
#: With more columns, the blocks of a map no longer fit side by side.
_MOST_NARROW_COLUMNS = 13

#: The total length of the listed cases' messages, so that thousands of stack traces do not bloat the page.
_MESSAGE_BUDGET = 20_000_000
_SHORTEST_MESSAGE, _LONGEST_MESSAGE = 400, 20_000

#: The list shows these until a filter is chosen.
_NOTABLE = (Outcome.FAILED, Outcome.UNCHECKED, Outcome.KNOWN)


def content_of(run: Run, records: Sequence[Record], folder: Path) -> dict[str, Any]:
    # A refused call or a malformed line says nothing of the backend, and its "op" may be any word.
    charted = [record for record in records if not record.refused and record.verdict != Verdict.MALFORMED]
    accuracy = least_accurate(records, inaccuracy)
    linked = {record.id for row in accuracy.values() for record in row.values()}
    content = dict(
        run=run,
        headline=headline(run),
        settings=settings_of(run),
        gaps=_gaps(run, len(records)),
        outcomes=list(Outcome),
        total=Tally(map(Outcome.of, records)),
        verdicts=_verdicts(records),
        seconds=sum(record.seconds for record in records),
        judged=sum(record.judged for record in records),
        left_out=sum(record.left_out for record in records),
        partly_judged=sorted((record for record in records if record.left_out), key=lambda r: (-r.left_out, r.id)),
        rows_shown=_ROWS_SHOWN,
        listed=_listed(records, run["command"], linked),
    )
    if run["command"] == "fuzz":
        return content | _findings(records, folder)
    conformance = Conformance.of(records)
    content |= _findings(records, folder) if run["command"] == "check" else {}
    return content | dict(
        by_dtype=_by_dtype([record for record in charted if record.dtype or record.verdict != Verdict.BROKEN]),
        conformance=conformance,
        by_element_type=_heat_map(conformance.cells, conformance.types),
        classes=_by_fusion_class(charted),
        slowest=slowest_ops(charted, _ROWS_SHOWN),
        floats=[dtype.name for dtype in FLOATS],
        accuracy=sorted(accuracy.items(), key=lambda item: max(map(inaccuracy, item[1].values())), reverse=True),
        unsupported=Counter(r.message for r in records if r.verdict == Verdict.UNSUPPORTED).most_common(),
    )


def short_api(name: str) -> str:
    """Paddle's names differ at their ends, which is where a narrow column would cut them."""
    return name.removeprefix("paddle.").replace("nn.functional.", "F.")


def _gaps(run: Run, recorded: int) -> list[str]:
    gaps = [stopped] if (stopped := shortfall(run, recorded)) else []
    # One shard is not incomplete, but a merge of shards is.
    parts = run["parts"] or ([dict(shard=run["flags"].get("shard"))] if "merged" in run else [])
    if missing := missing_shards(parts):
        names = ", ".join(first_few(missing, _ROWS_SHOWN))
        gaps.append(f"shard {names} is missing" if len(missing) == 1 else f"shards {names} are missing")
    return gaps


def _verdicts(records: Sequence[Record]) -> list[tuple[str, Outcome, int]]:
    counts = Counter(map(counted_as, records))
    outcomes = {counted_as(record): Outcome.of(record) for record in records}
    return [(name, outcomes[name], counts[name]) for name in (*Verdict, REFUSED) if counts[name]]


def _by_dtype(records: Sequence[Record]) -> dict[str, Any]:
    cells: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for record in records:
        cells[record.op][record.dtype][Outcome.of(record)] += 1
    found = {dtype for row in cells.values() for dtype in row}
    return _heat_map(cells, [dtype for dtype in _DTYPES if dtype in found] + sorted(found.difference(_DTYPES)))


def _heat_map(cells: Mapping[str, Mapping[str, Tally]], columns: Sequence[str]) -> dict[str, Any]:
    return dict(
        rows=sorted(cells.items()),
        rows_in_block=max(_LEAST_ROWS_IN_BLOCK, math.ceil(len(cells) / _MAP_BLOCKS)),
        columns=columns,
        is_wide=len(columns) > _MOST_NARROW_COLUMNS,
    )


def _by_fusion_class(records: Sequence[Record]) -> list[tuple[str, Tally]]:
    tallies: dict[str | None, Tally] = defaultdict(Tally)
    for record in records:
        tallies[record.fusion_class][Outcome.of(record)] += 1
    return [(name, tallies[name]) for name in FusionClass if name in tallies]


def _findings(records: Sequence[Record], folder: Path) -> dict[str, Any]:
    """The causes that the fuzzer met, most frequent first; and each op, blamed only if a shrunken program has it."""
    by_cause: dict[str, list[Record]] = defaultdict(list)
    ops: dict[str, Tally] = defaultdict(Tally)
    for record in records:
        outcome = Outcome.of(record)
        blamed = record.finding["ops"] if record.finding else record.ops
        for op in {*record.ops, *map(str, blamed)}:
            ops[op][outcome if op in blamed else Outcome.NOT_RUN] += 1
        if record.finding:
            by_cause[str(record.finding["cause"])].append(record)

    def described(hits: list[Record]) -> dict[str, Any]:
        finding: dict[str, Any] = dict(guilty_pass=None, message="", notes=[], folder=None) | (hits[0].finding or {})
        place = folder / FINDINGS / Path(str(finding["folder"])).name
        files = sorted(file.relative_to(folder) for file in place.glob("*")) if finding["folder"] else []
        return finding | dict(hits=len(hits), first=hits[0], files=files)

    findings = [described(hits) for hits in sorted(by_cause.values(), key=lambda hits: (-len(hits), hits[0].id))]
    return dict(
        findings=[each for each in findings if each["first"].verdict != Verdict.KNOWN],
        known_findings=[each for each in findings if each["first"].verdict == Verdict.KNOWN],
        ops=sorted(ops.items()),
    )


def _listed(records: Sequence[Record], command: str, linked: Collection[str]) -> dict[str, Any]:
    """For the script: rows in the order of its FIELDS. Plain passes are left out, unless a user gave each one."""
    # Many cases have the same StableHLO ops and types, so a row only has the number of its table.
    modules: dict[tuple[tuple[str, tuple[str, ...]], ...], int] = {}

    def is_listed(r: Record) -> bool:
        is_plain = r.verdict in (Verdict.PASS, Verdict.COMPILED) and not r.left_out and r.id not in linked
        return command in ("replay", "check") or not is_plain

    order = list(Outcome)
    listed = sorted(
        filter(is_listed, records), key=lambda r: (order.index(Outcome.of(r)), 0 if r.fails else -r.left_out, r.id)
    )
    limit = min(max(_MESSAGE_BUDGET // (len(listed) or 1), _SHORTEST_MESSAGE), _LONGEST_MESSAGE)

    def row(r: Record) -> list[Any]:
        message = r.message if len(r.message) <= limit else f"{r.message[:limit]}\n[the rest is in results.jsonl]"
        cause = r.cause if r.message or r.fault else ""
        if r.verdict == Verdict.PASS and r.left_out:
            cause = f"{r.left_out / (r.judged + r.left_out):.0%} left out"
        if r.id in linked and r.verdict == Verdict.PASS:
            used = "" if r.allowance_used is None else f", and {r.allowance_used:.0%} of its allowance"
            message = f"{message}\nthe worst error is {figure(r.worst_ulps or 0)} ULP{used}".strip()
        if r.finding and r.verdict != Verdict.KNOWN:
            cause = str(r.finding["cause"])
        program = "\n".join(filter(None, [r.config, r.program]))
        texts = map(printable, (cause, r.symptom or "", program, message, r.rerun or ""))
        ops = [] if r.verdict == Verdict.MALFORMED else sorted(set(r.ops)) if command == "fuzz" else [r.op]
        ops += [str(op) for op in r.finding["ops"] if op not in ops] if r.finding else []
        outcome = Outcome.of(r)
        is_notable = outcome in _NOTABLE or r.warning
        types = tuple((op, tuple(names)) for op, names in (r.stablehlo_types or {}).items())
        module = modules.setdefault(types, len(modules))
        return [r.id, r.verdict, outcome, ops, r.dtype, *texts, bool(r.left_out), is_notable, module]

    rows = [row(record) for record in listed]
    return dict(rows=rows, modules=list(modules))
