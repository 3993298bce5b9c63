"""Arguments for witnesses that the grids' vocabulary does not have."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import array_of
from cinn_like.testing import Data
from cinn_like.testing._names import label


def values(*numbers: complex) -> Data:
    """The numbers, over and over, in any dtype."""
    return Data(f"of_{label(numbers)}", lambda _, usual: np.resize(array_of(numbers, usual.dtype), usual.shape))


@dataclass(frozen=True)
class region:
    """Marks a function as a region. A case's data depends on its name, which must not hold the function's address."""

    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __repr__(self) -> str:
        return self.function.__name__
