"""Runs the suite's cases on a GPU and on the simulator, and lists where the two differ."""

from ._command import CrosscheckFlags, crosscheck
