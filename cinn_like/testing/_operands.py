"""Stand-ins for a case's inputs. Their arrays are made only when the case runs."""

import functools
from dataclasses import dataclass, replace

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import ALL, COMPLEX, DType, DTypeLike, as_dtype, short_name
from ._data import Data


@dataclass(frozen=True)
class Input:
    #: None stands for the dtype of the case.
    dtype: DType | None
    shape: Shape
    data: Data | None = None
    is_constant: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    def of(self, data: Data) -> "Input":
        """This input, holding `data` and not what the op's domain would give."""
        return replace(self, data=data)

    def constant(self) -> "Input":
        """This input, baked into the program and not passed to it."""
        return replace(self, is_constant=True)

    def __str__(self) -> str:
        dtype = "any" if self.dtype is None else short_name(self.dtype)
        name = f"{dtype}_{'x'.join(map(str, self.shape)) or 'scalar'}{'_const' if self.is_constant else ''}"
        return f"{name}__{self.data.name}" if self.data and self.data.name else name


def tensor(*shape: int, dtype: DTypeLike | None = None) -> Input:
    """An input. Without `dtype`, it takes the dtype of each case of its grid."""
    return Input(None if dtype is None else as_dtype(dtype), shape)


f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean = (
    functools.partial(tensor, dtype=dtype) for dtype in ALL
)

c64, c128 = (functools.partial(tensor, dtype=dtype) for dtype in COMPLEX)


class _CaseDType:
    def __repr__(self) -> str:
        return "DTYPE"  # the default picks are keyed on it, and must be alike in every process


#: As the value of an attribute: the dtype of each case of the grid.
DTYPE = _CaseDType()
