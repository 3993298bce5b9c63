"""The result of one case."""

import dataclasses
import textwrap
from dataclasses import dataclass
from typing import Any, Self

from cinn_like.checking import Result, Verdict
from cinn_like.ir import Program, require


@dataclass(frozen=True)
class Record:
    """A line of results.jsonl. docs/formats.md describes the fields."""

    id: str
    op: str
    dtype: str
    ops: list[str]
    inputs: list[dict[str, Any]]
    verdict: str
    message: str
    seconds: float
    judged: int = 0
    left_out: int = 0
    worst_ulps: float | None = None
    xla_seconds: float | None = None
    fusion_class: str | None = None
    fault: str | None = None
    program: str | None = None
    rerun: str | None = None
    config: str | None = None
    outputs: list[dict[str, Any]] | None = None

    def __post_init__(self) -> None:
        Verdict(self.verdict)
        require(all(isinstance(text, str) for text in (self.id, self.op, self.message)), "id, op and message are text")
        require(isinstance(self.seconds, int | float), "seconds must be a number")
        require(isinstance(self.worst_ulps, int | float | None), "worst_ulps must be a number or null")

    @classmethod
    def of(
        cls, id: str, op: str, dtype: str, result: Result, seconds: float, program: Program | None, /, **more: Any
    ) -> Self:
        """`more` adds or replaces fields. The program's text and the rerun line are kept only for what went wrong."""
        nodes = program.nodes if program else ()
        main_node = next((node for node in nodes if node.op == op), nodes[-1] if nodes else None)
        went_wrong = not result.ok or result.verdict == Verdict.KNOWN
        fields: dict[str, Any] = dict(
            vars(result),
            verdict=result.verdict.value,
            xla_seconds=result.xla_seconds and round(result.xla_seconds, 4),
            ops=[node.op for node in nodes],
            inputs=[{"dtype": x.dtype.name, "shape": list(x.shape)} for x in (program.inputs if program else ())],
            fusion_class=main_node and main_node.fusion_class.value,
            program="\n".join(map(str, nodes)) if went_wrong and program else None,
        )
        fields |= more if went_wrong else more | dict(program=None, rerun=None)
        return cls(id=id, op=op, dtype=dtype, seconds=round(seconds, 4), **fields)

    @property
    def ok(self) -> bool:
        return Verdict(self.verdict).ok

    def as_dict(self) -> dict[str, Any]:
        """Without the fields that are None."""
        return {field.name: value for field in _FIELDS if (value := getattr(self, field.name)) is not None}

    def describe(self, where: object = "") -> str:
        """What, where and what next."""
        details = "\n".join(filter(None, [self.program, self.message, self.rerun and f"rerun: {self.rerun}"]))
        return f"{self.verdict}  {self.id}    {where}".rstrip() + "\n" + textwrap.indent(details, "  ")


_FIELDS = dataclasses.fields(Record)
