"""Spells values so that they can be part of a method's name, and need no quoting in a shell."""

import inspect
import re

import numpy as np

from cinn_like.ir.dtypes import short_name


def label(value: object) -> str:
    if isinstance(value, tuple | list):
        separator = "_" if all(isinstance(item, int | float) for item in value) else "_and_"
        return separator.join(map(label, value)) or "empty"
    if isinstance(value, np.dtype):
        return short_name(value)
    if inspect.isfunction(value):
        return value.__name__.strip("<>_")
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value).replace("-", "m").replace("+", "").replace(".", "p")
    return re.sub(r"\W", "_", str(value), flags=re.ASCII) or "blank"
