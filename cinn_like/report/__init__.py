"""What a run leaves behind: its results file, and all that is read from it."""

from cinn_like.report._diff import Change, Diff
from cinn_like.report._folder import ReportWriter, describe_run, read_records, read_run
from cinn_like.report._html import write_html
from cinn_like.report._merge import Merged, merge
from cinn_like.report._record import Record
from cinn_like.report._summary import Summary

__all__ = [
    "Change",
    "Diff",
    "Merged",
    "Record",
    "ReportWriter",
    "Summary",
    "describe_run",
    "merge",
    "read_records",
    "read_run",
    "write_html",
]
