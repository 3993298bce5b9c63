"""report.html: one file that needs no network. The charts are plain HTML; a script pages through the failures."""

import base64
import hashlib
import importlib.resources
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cinn_like.checking import Verdict
from cinn_like.ir import ALL, FLOATS, Error, FusionClass, short_name
from cinn_like.report._accuracy import figure, worst_ulps
from cinn_like.report._cause import cause_of
from cinn_like.report._folder import read_records, read_run
from cinn_like.report._record import Record
from cinn_like.report._settings import headline, settings_of
from cinn_like.report._tallies import Outcome, Tally, slowest_ops
from cinn_like.report._text import printable

PAGE = "report.html"

_SHORT_NAMES = {dtype.name: short_name(dtype) for dtype in ALL}
_ROWS_SHOWN = 8
_MAP_BLOCKS, _LEAST_ROWS_IN_BLOCK = 4, 7

#: The characters that the failures' messages share, so that thousands of stack traces do not bloat the page.
_MESSAGE_BUDGET = 20_000_000
_SHORTEST_MESSAGE, _LONGEST_MESSAGE = 400, 20_000


def write_html(folder: Path) -> Path:
    import jinja2  # late, since only a run with --report needs it

    run, records = read_run(folder), list(read_records(folder))
    template, style, script = (
        (importlib.resources.files(__package__) / "page" / name).read_text(encoding="utf-8")
        for name in ("page.html.jinja", "page.css", "page.js")
    )
    jinja = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
    jinja.filters.update(figure=figure, short=lambda dtype: _SHORT_NAMES.get(dtype, dtype or "none"))
    page = jinja.from_string(template).stream(
        run=run,
        headline=headline(run),
        settings=settings_of(run),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        outcomes=list(Outcome),
        rows_shown=_ROWS_SHOWN,
        **_charts(records),
        failures=_failures(records),
    )
    try:
        page.dump(str(folder / PAGE), encoding="utf-8", errors="backslashreplace")
    except OSError as cause:
        raise Error(f"cannot write {folder / PAGE}: {cause.strerror}") from None
    return folder / PAGE


def _charts(records: Sequence[Record]) -> dict[str, Any]:
    counts = Counter(record.verdict for record in records)
    # A call that the builder refuses says nothing of the backend, and would paint a dtype that the op lacks green.
    reaching = [record for record in records if not record.id.partition(".")[0].endswith("Invalid")]
    ulps = worst_ulps(records)
    return dict(
        total=Tally(Outcome.of(record.verdict) for record in records),
        verdicts=[(verdict, Outcome.of(verdict), counts[verdict]) for verdict in Verdict if counts[verdict]],
        seconds=sum(record.seconds for record in records),
        **_heat_map(reaching),
        classes=_by_fusion_class(reaching),
        slowest=slowest_ops(records, _ROWS_SHOWN),
        floats=[dtype.name for dtype in FLOATS],
        ulps=sorted(ulps.items(), key=lambda item: (-max(item[1].values()), item[0])),
    )


def _heat_map(records: Sequence[Record]) -> dict[str, Any]:
    cells: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for record in records:
        cells[record.op][record.dtype][Outcome.of(record.verdict)] += 1
    found = {dtype for row in cells.values() for dtype in row}
    return dict(
        rows=sorted(cells.items()),
        rows_in_block=max(_LEAST_ROWS_IN_BLOCK, math.ceil(len(cells) / _MAP_BLOCKS)),
        dtypes=[dtype for dtype in _SHORT_NAMES if dtype in found] + sorted(found - _SHORT_NAMES.keys()),
    )


def _by_fusion_class(records: Sequence[Record]) -> list[tuple[str, Tally]]:
    tallies: dict[str | None, Tally] = defaultdict(Tally)
    for record in records:
        tallies[record.fusion_class][Outcome.of(record.verdict)] += 1
    return [(name, tallies[name]) for name in FusionClass if name in tallies]


def _failures(records: Sequence[Record]) -> list[list[str]]:
    """Rows for the script, in the order of its FIELDS. Known faults come last."""
    listed = sorted((r for r in records if not r.ok or r.verdict == Verdict.KNOWN), key=lambda r: (r.ok, r.id))
    limit = min(max(_MESSAGE_BUDGET // (len(listed) or 1), _SHORTEST_MESSAGE), _LONGEST_MESSAGE)

    def row(r: Record) -> list[str]:
        message = r.message if len(r.message) <= limit else f"{r.message[:limit]}\n[the rest is in results.jsonl]"
        texts = printable(cause_of(r).label), r.program or "", printable(message), r.rerun or ""
        return [r.id, r.verdict, r.op, r.dtype, *texts]

    return [row(record) for record in listed]
