"""What a run leaves behind: its results file, and all that is read from it."""

from cinn_like.report._attachments import (
    config_file,
    free_finding_folder,
    write_config_files,
    write_coverage,
    writing_to,
)
from cinn_like.report._diff import Change, Diff
from cinn_like.report._folder import ReportWriter, describe_run, read_records, read_run
from cinn_like.report._html import write_html
from cinn_like.report._merge import Merged, merge
from cinn_like.report._record import Record
from cinn_like.report._summary import REFUSED, Summary
from cinn_like.report._text import counted, printable

__all__ = [
    "REFUSED",
    "Change",
    "Diff",
    "Merged",
    "Record",
    "ReportWriter",
    "Summary",
    "config_file",
    "counted",
    "describe_run",
    "free_finding_folder",
    "merge",
    "printable",
    "read_records",
    "read_run",
    "write_config_files",
    "write_coverage",
    "write_html",
    "writing_to",
]
