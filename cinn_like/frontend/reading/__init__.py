"""Reads a StableHLO module into the IR, for the reference. A module without a leading underscore is a family of ops."""

from . import contraction, control, cublas, cudnn, fold, hlo, linalg, movement, pointwise, sort
from ._jobs import read, read_optimized
