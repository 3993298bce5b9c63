"""Random programs of several ops, checked against the reference. What fails is shrunk to a finding."""

from cinn_like.fuzz._campaign import FuzzFlags, fuzz

__all__ = ["FuzzFlags", "fuzz"]
