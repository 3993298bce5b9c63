"""Reads a StableHLO module into the IR, for the reference. A module without a leading underscore is a family of ops."""

from . import (
    batchnorm,
    callbacks,
    chlo,
    contraction,
    control,
    cublas,
    cudnn,
    factorisations,
    fold,
    hlo,
    linalg,
    movement,
    pointwise,
    ragged,
    sort,
)
from ._instrumenting import recording, with_answers
from ._jobs import read, read_optimized
from ._unread import read_signature
