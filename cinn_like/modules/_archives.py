"""Reads the arrays in a .npz file."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence

import ml_dtypes
import numpy as np

from cinn_like.ir import Error, require
from cinn_like.ir.dtypes import Array
from cinn_like.report import digest_of_parts

#: The names that `numpy.savez` gives to arrays, and those that MLIR gives to arguments.
_NUMBERED = re.compile(r"(arr_|arg)(\d+)")

#: NumPy saves float8_e5m2 as a float of one byte, and then cannot read that.
_SAVED_AS_FLOAT8 = re.compile(rb"(\x93NUMPY.{4,6}\{'descr': )'[<>|]f1'", re.DOTALL)


def arrays_in(file: str) -> list[Array]:
    try:
        require(zipfile.is_zipfile(file), "it is no .npz file, as `numpy.savez` writes")
        with zipfile.ZipFile(file) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            return [_array(archive.read(members[name])) for name in _in_order(list(members))]
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as cause:
        raise Error(f"cannot read {file}: {cause}") from None


def digest_of_arrays(file: str) -> str:
    """The same for the same arrays, whatever their names and however they were compressed."""
    try:
        arrays = arrays_in(file)
    except Error:  # each module's verdict will name the cause
        return digest_of_parts([])
    native = (array.astype(array.dtype.newbyteorder("="), copy=False) for array in arrays)
    return digest_of_parts(part for x in native for part in (f"{x.dtype}{x.shape}".encode(), x.tobytes()))


def _in_order(names: Sequence[str]) -> list[str]:
    """By their numbers, or else as they were saved. `savez(file, a, b=b)` stores b first, but a is the first."""
    numbered = {name: match for name in names if (match := _NUMBERED.fullmatch(name))}
    first = sorted(numbered, key=lambda name: int(numbered[name][2]))
    others = [name for name in names if name not in numbered]
    is_clear = len({match[1] for match in numbered.values()}) <= 1
    if others:
        is_clear = first == [f"arr_{number}" for number in range(len(first))]
    require(is_clear, f"the order of its arrays is unclear: {', '.join(names)}. Number all of them alike, or none")
    return first + others


def _array(saved: bytes) -> Array:
    if float8 := _SAVED_AS_FLOAT8.match(saved):
        bits = _array(float8[1] + b"'|u1'" + saved[float8.end() :])
        return np.asarray(bits.view(ml_dtypes.float8_e5m2))
    return np.asarray(np.lib.format.read_array(io.BytesIO(saved), allow_pickle=False))
