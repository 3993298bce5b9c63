"""The limit on the size of a tensor."""

import math

from ._editing import variables_in
from ._errors import Error
from ._program import Program

#: The most elements that a tensor may have, unless the user raises the limit.
DEFAULT_MAX_ELEMENTS = 2**26


class TooLarge(Error):
    """A tensor is above the limit on its size."""


def require_size(program: Program, max_elements: int, setting: str) -> None:
    """Call this before any array is made. `setting` is how the user raises the limit."""
    for x in variables_in(program):
        if x.size > max_elements:
            raise TooLarge(f"{x} has {x.size} elements, above the limit of {max_elements}; {setting} raises it")
        if math.prod(filter(None, x.shape)) >= 2**59:
            raise TooLarge(f"{x} is empty, but its other axes are too long for a NumPy array")
