"""Reads a StableHLO module into the IR, for the reference. A module without a leading underscore is a family of ops."""

from . import contraction, control, fold, linalg, movement, pointwise, sort
from ._reader import read
