"""Random programs of several ops, checked against the reference. What fails is shrunk to a finding."""

from ._campaign import FuzzFlags, fuzz
