"""The findings of a run, one for each cause."""

import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from cinn_like.ir import job_to_json
from cinn_like.report import free_finding_folder, writing_to
from ._bug_report import upstream_text
from ._finding import Finding, sketch


class Findings:
    """Kept by the parent. With a report `folder`, each cause gets a folder in `folder/findings`."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._hits: Counter[str] = Counter()
        self._known: Counter[str] = Counter()
        self._folders: dict[str, Path] = {}
        #: The first finding of each cause that is no known fault. The run exits 1 if there is any.
        self.new: dict[str, Finding] = {}

    def add(self, finding: Finding) -> bool:
        """Whether this is the first finding of a cause that is no known fault."""
        if finding.fault is not None:
            self._known[finding.fault] += 1
            return False
        self._hits[finding.cause] += 1
        if finding.cause in self.new:
            return False
        self.new[finding.cause] = finding
        if self._folder is not None:
            self._folders[finding.cause] = _write(finding, self._folder)
        return True

    def describe(self, finding: Finding) -> str:
        """What to print as a new finding arrives."""
        folder = [f"see {self._folders[finding.cause]}"] if finding.cause in self._folders else []
        details = "\n".join([*sketch(finding.job), finding.result.message, *finding.notes, *folder])
        return f"{finding.cause}    {finding.where}\n{textwrap.indent(details, '  ')}"

    def as_dict(self, finding: Finding) -> dict[str, Any]:
        """What the record of a program that met the finding keeps of it."""
        finding = self.new.get(finding.cause, finding)  # the one in the folder
        return dict(
            cause=finding.cause,
            ops=[node.op for node in finding.job.program.nodes],
            program="\n".join(sketch(finding.job)),
            message=finding.result.message,
            guilty_pass=finding.guilty_pass,
            notes=list(finding.notes),
            folder=self._folders[finding.cause].name if finding.cause in self._folders else None,
        )

    def summary(self) -> str:
        """What to print as the run ends."""
        flaky = sum(finding.flaky for finding in self.new.values())
        lines = [f"new findings: {len(self.new)}" + (f", of which {flaky} flaky" if flaky else "")]
        for cause, hits in self._hits.most_common():
            lines += [f"{hits:6}x {self._folders.get(cause, cause)}"]
            lines += [textwrap.indent("\n".join(sketch(self.new[cause].job)), " " * 10)]
        lines += [f"known faults met: {len(self._known)}"] if self._known else []
        return "\n".join(lines + [f"{hits:6}x {name}" for name, hits in self._known.most_common()])


def _write(finding: Finding, report: Path) -> Path:
    folder = free_finding_folder(report, finding.cause)
    files = {
        "program.json": job_to_json(finding.job),
        "stablehlo.mlir": finding.stablehlo,
        "repro.py": finding.script,
        "report.md": upstream_text(finding),
    }
    with writing_to(folder):
        folder.mkdir(parents=True)
        for name, text in files.items():
            if text is not None:
                (folder / name).write_text(text, encoding="utf-8", errors="backslashreplace")
    return folder
