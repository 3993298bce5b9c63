"""How a run went, in a screenful: its failures by likely cause and op, then the count of each verdict."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from cinn_like.checking import Verdict
from ._record import Record
from ._text import counted, first_few, printable

_CAUSES_SHOWN, _OPS_SHOWN = 10, 6
_SHOWN_ONLY_IF_ANY = (Verdict.SKIPPED, Verdict.INCONCLUSIVE, Verdict.BROKEN, Verdict.ILLEGAL, Verdict.MALFORMED)

#: Counted in place of `pass` for a call that the builder rightly refused, since no backend saw it.
REFUSED = "refused"


def counted_as(record: Record) -> str:
    return REFUSED if record.refused else record.verdict


@dataclass
class _Group:
    example: str
    ops: Counter[str] = field(default_factory=Counter)


class Summary:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._groups: dict[tuple[str, str], _Group] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.counts[counted_as(record)] += 1
        if not record.ok:
            group = self._groups.setdefault((record.verdict, record.cause), _Group(record.id))
            group.ops[record.op] += 1
            # The shortest name is usually the simplest case, and does not depend on the order of the results.
            group.example = min(group.example, record.id, key=lambda name: (len(name), name))

    @property
    def exit_status(self) -> int:
        """2 if something could not be checked through a fault of ours or of the input, else 1 if a case failed."""
        return 2 if self.counts[Verdict.BROKEN] or self.counts[Verdict.MALFORMED] else int(bool(self._groups))

    def __str__(self) -> str:
        return printable("\n".join([*self._causes(), self._counts_line()]))

    def _causes(self) -> list[str]:
        if not self._groups:
            return []
        groups = sorted(self._groups.items(), key=lambda item: (-item[1].ops.total(), item[0]))
        lines = ["Failures by likely cause"]
        for (verdict, cause), group in groups[:_CAUSES_SHOWN]:
            ops = [f"{op} {group.ops[op]}" for op in sorted(group.ops, key=lambda op: (-group.ops[op], op))]
            lines += [
                f"{group.ops.total():6}  {verdict}: {cause}",
                f"{'':8}in {', '.join(first_few(ops, _OPS_SHOWN))}",
                f"{'':8}such as {group.example}",
            ]
        if rest := groups[_CAUSES_SHOWN:]:
            lines.append(f"{sum(group.ops.total() for _, group in rest):6}  of {counted(len(rest), 'further cause')}")
        return lines

    def _counts_line(self) -> str:
        counts = [f"{self.counts[v]} {v}" for v in Verdict if self.counts[v] or v not in _SHOWN_ONLY_IF_ANY]
        counts += [f"{self.counts[REFUSED]} refused by the builder"] if self.counts[REFUSED] else []
        return f"{counted(self.counts.total(), 'case')}: {', '.join(counts)}"
