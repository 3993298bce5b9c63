"""Ranges for a program in which rounding decides how many trips a loop makes. docs/numerics.md explains the method.

Each free walk runs the whole program as one backend might, and takes its own branches. A solver is thousands of trips
of tiny nodes, so all walks that are at the same node go through it in one call, as the threads of a GPU do.
"""

from ._ranges import with_free_walks
