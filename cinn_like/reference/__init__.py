"""What each op means, in NumPy, and how far a backend may stray from it. Never imports jax."""

import importlib

from cinn_like.ops import FAMILIES
from cinn_like.reference._bounded import Bounded
from cinn_like.reference._floats import ulp
from cinn_like.reference._gradient import expect_gradients, unknown_gradients
from cinn_like.reference._interpreter import expect, expect_input, expect_node, meaning
from cinn_like.reference._sharpness import Sharpness, sharpness

for _family in FAMILIES:
    importlib.import_module(f"{__name__}.{_family}")

__all__ = [
    "Bounded",
    "Sharpness",
    "expect",
    "expect_gradients",
    "expect_input",
    "expect_node",
    "meaning",
    "sharpness",
    "ulp",
    "unknown_gradients",
]
