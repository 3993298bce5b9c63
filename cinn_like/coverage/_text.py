"""Lays checklists out for a terminal or a pull request."""

import itertools
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cinn_like.report import counted, grouped
from ._checklist import Box, Checklist, Topic

_WIDTH = 120
_SHAPE_TOPICS = (Topic.RANK, Topic.SIZES, Topic.EMPTY)

#: The Paddle APIs whose mappers use each op.
_Apis = Mapping[str, Sequence[str]]

_LEGEND = """\
x covered    O open    - cannot apply    --op=NAME spells every box out
rank: 0 to 5    sizes: an axis of 1, below 1024, above 1024, all ones    0-size: the 0 first, in the middle, last
--stablehlo shows StableHLO op against element type instead"""


def overview(checklists: Sequence[Checklist], apis: _Apis) -> str:
    """A row for each op, the APIs that map to it, the boxes that cannot apply, and last the open ones."""
    parts = [*_tables(checklists), _mapped(checklists, apis), _obstacles(checklists), _conclusion(checklists)]
    return "\n\n".join([_LEGEND, *parts])


def in_full(checklists: Sequence[Checklist], apis: _Apis) -> str:
    return "\n\n".join([*(_spelt_out(c, apis.get(c.op.name, ())) for c in checklists), _conclusion(checklists)])


def as_markdown(checklists: Sequence[Checklist], apis: _Apis) -> str:
    return "\n\n".join(_task_list(c, apis.get(c.op.name, ())) for c in checklists)


def _mark(box: Box) -> str:
    return "x" if box.is_ticked else "O" if box.is_open else "-"


def _classes(checklist: Checklist) -> str:
    return "/".join(checklist.fusion_classes)


def _by_topic(boxes: Iterable[Box]) -> Iterator[tuple[Topic, list[Box]]]:
    return ((topic, list(members)) for topic, members in itertools.groupby(boxes, lambda box: box.topic))


def _named(boxes: Iterable[Box]) -> str:
    return "; ".join(f"{topic} {', '.join(box.label for box in members)}" for topic, members in _by_topic(boxes))


def _wrapped(lead: str, text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False)


def _tables(checklists: Sequence[Checklist]) -> Iterator[str]:
    tables: dict[str, list[list[str]]] = {}
    for checklist in checklists:
        family = checklist.op.family
        rows = tables.setdefault(family, [[family, "class", "cases", *Topic]])
        cells = [_cell(topic, [box for box in checklist.boxes if box.topic == topic]) for topic in Topic]
        rows.append([f"  {checklist.op.name}", _classes(checklist), str(checklist.case_count), *cells])
    widths = [max(map(len, column)) for column in zip(*itertools.chain(*tables.values()), strict=True)]
    for rows in tables.values():
        yield "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cell(topic: Topic, boxes: Sequence[Box]) -> str:
    if topic in (*_SHAPE_TOPICS, Topic.BROADCAST):
        return "".join(map(_mark, boxes))
    ticked, unticked = sum(box.is_ticked for box in boxes), sum(box.is_open for box in boxes)
    return f"{ticked}/{ticked + unticked}{' O' if unticked else ''}" if boxes else "-"


def _mapped(checklists: Sequence[Checklist], apis: _Apis) -> str:
    names = [checklist.op.name for checklist in checklists]
    rows = [_wrapped(f"  {name}: ", ", ".join(apis[name])) for name in names if name in apis]
    rows += [_wrapped("  none: ", ", ".join(name for name in names if name not in apis))]
    return "\n".join(["Paddle's APIs that replay maps to each op:", *filter(None, rows)])


def _obstacles(checklists: Sequence[Checklist]) -> str:
    ops = defaultdict(list)
    for checklist in checklists:
        blocked = (box for box in checklist.boxes if box.obstacle is not None)
        for obstacle, members in grouped(blocked, lambda box: box.obstacle).items():
            ops[f"{_named(members)}: {obstacle}"].append(checklist.op.name)
    entries = []
    for names, found in itertools.groupby(ops, lambda entry: ops[entry]):
        entries += [_wrapped("  ", ", ".join(names)), *(_wrapped("      ", entry) for entry in found)]
    return "\n".join(["Cannot apply:", *entries])


def _conclusion(checklists: Sequence[Checklist]) -> str:
    boxes = [box for checklist in checklists for box in checklist.boxes]
    ticked, unticked = sum(box.is_ticked for box in boxes), sum(box.is_open for box in boxes)
    cases = sum(checklist.case_count for checklist in checklists)
    extent = f"{counted(len(checklists), 'op')}, {counted(cases, 'case')}"
    counts = f"{ticked} {'box' if ticked == 1 else 'boxes'} covered, {len(boxes) - ticked - unticked} cannot apply"
    lines = [_wrapped(f"  {c.op.name}: ", _named(c.open_boxes)) for c in checklists if c.open_boxes]
    return "\n".join([f"{extent}: {counts}, {unticked} open{':' if unticked else '.'}", *lines])


def _heading(checklist: Checklist) -> str:
    cases = counted(checklist.case_count, "case")
    return f"{_classes(checklist)}; {cases}; ranks and sizes are those of {checklist.main_role}"


def _spelt_out(checklist: Checklist, apis: Sequence[str]) -> str:
    lines = [f"{checklist.op.name}: {_heading(checklist)}"]
    for topic, boxes in _by_topic(checklist.boxes):
        rows = [""]
        for box in (box for box in boxes if box.obstacle is None):
            item = f"[{'x' if box.is_ticked else ' '}] {box.label}  "
            if len(rows[-1] + item) > _WIDTH - 12:
                rows.append("")
            rows[-1] += item
        rows += [f"[-] {box.label} cannot apply: {box.obstacle}" for box in boxes if box.obstacle is not None]
        lines += [f"  {'' if i else topic:10} {row.rstrip()}" for i, row in enumerate(filter(None, rows))]
    lines += [_wrapped(f"  {'Paddle':10} ", ", ".join(apis))] if apis else []
    return "\n".join(lines)


def _task_list(checklist: Checklist, apis: Sequence[str]) -> str:
    lines = [f"### `{checklist.op.name}`", "", f"Fusion class {_heading(checklist)}.", ""]
    for topic, boxes in _by_topic(checklist.boxes):
        if ticked := [f"`{box.label}`" for box in boxes if box.is_ticked]:
            lines.append(f"- [x] {topic}: {', '.join(ticked)}")
        lines += [f"- [ ] {topic}: `{box.label}`" for box in boxes if box.is_open]
        lines += [f"- {topic}: `{box.label}` cannot apply: {box.obstacle}" for box in boxes if box.obstacle is not None]
    lines += [f"- Paddle: {', '.join(f'`{api}`' for api in apis)}"] if apis else []
    return "\n".join(lines)
