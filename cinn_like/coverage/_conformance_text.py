"""Lays the table of StableHLO op against element type out for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from cinn_like.report import Conformance, Outcome, counted, first_few

_MARKS = {
    Outcome.FAILED: "F",
    Outcome.UNCHECKED: "?",
    Outcome.KNOWN: "K",
    Outcome.PASSED: "x",
    Outcome.COMPILED: "c",
    Outcome.UNSUPPORTED: "u",
    Outcome.EMPTY: "0",
    Outcome.NOT_RUN: "-",
}
_NONE = "."
_WIDTH_OF_A_FILE = 120
_FAILURES_SHOWN = 10


def lowered_table(found: Conformance, failures: Mapping[str, str], backend: str, is_whole: bool) -> str:
    """Of cases that were only lowered. What the whole suite lacks for no reason is a gap."""
    legend = f"{counted(found.total.total(), 'case')} lowered for {backend}.    x in a module    {_NONE} in none"
    lines = first_few([f"{case}: {why}" for case, why in failures.items()], _FAILURES_SHOWN)
    lost = ["\n  ".join(["Could not be lowered:", *lines])] if failures else []
    rest = [*_tables(found, dict.fromkeys(Outcome, "x")), *lost, _conclusion(found, is_whole)]
    return "\n\n".join([legend, *rest])


def outcome_table(found: Conformance) -> str:
    marks = [*(f"{_MARKS[outcome]} {outcome}" for outcome, _ in found.total.parts), f"{_NONE} in no module"]
    legend = f"{'    '.join(marks)}\nA cell shows its worst case. A failing case marks every op in its module."
    return "\n\n".join([legend, *_tables(found, _MARKS), _conclusion(found, is_whole=False)])


def _width() -> int:
    return shutil.get_terminal_size((_WIDTH_OF_A_FILE, 0)).columns


def _tables(found: Conformance, marks: Mapping[Outcome, str]) -> Iterator[str]:
    """As many as the terminal's width demands, each with the ops that have one of its types."""
    margin = max(map(len, found.cells), default=0)
    for types in _columns(found.types, _width() - margin):
        lines = [" ".join([" " * margin, *types])]
        for op, row in sorted(found.cells.items()):
            if any(name in row for name in types):
                cells = [(marks[row[name].worst] if name in row else _NONE).center(len(name)) for name in types]
                lines.append(" ".join([op.ljust(margin), *cells]).rstrip())
        yield "\n".join(lines)


def _columns(types: Sequence[str], room: int) -> list[list[str]]:
    tables: list[list[str]] = []
    for name in types:
        if not tables or sum(len(each) + 1 for each in (*tables[-1], name)) > room:
            tables.append([])
        tables[-1].append(name)
    return tables


def _conclusion(found: Conformance, is_whole: bool) -> str:
    no_reason = "GAP, for no known reason" if is_whole else "in this run"
    lines = [textwrap.fill(f"{found.extent}.", _width())]
    for title, absences in found.absences.items():
        lines += [f"{title}:"] if absences else []
        for reason, names in absences.items():
            text = f"{reason or no_reason}: {', '.join(names)}"
            lines.append(textwrap.fill(text, _width(), initial_indent="  ", subsequent_indent="      "))
    if is_whole:
        lines.append(f"{len(found.unexplained)} absent without a reason.")
    return "\n".join(lines)
