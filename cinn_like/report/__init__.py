"""What a run leaves behind: its results file and its summary."""

from cinn_like.report._folder import ReportWriter, describe_run, read_records, read_run
from cinn_like.report._record import Record
from cinn_like.report._summary import Summary

__all__ = ["Record", "ReportWriter", "Summary", "describe_run", "read_records", "read_run"]
