"""Random programs of several ops, checked against the reference. What fails is shrunk to a finding."""

from ._campaign import fuzz
from ._task import FuzzFlags
