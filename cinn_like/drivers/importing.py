"""Imports a driver's class. This needs no package, since a reproducer may hold a copy of it."""

import os
import pkgutil
import sys
import types
from typing import Any


def driver_class(path: str) -> Any:
    """Of `module:Class`. The module may be in the current folder."""
    sys.path.append(os.getcwd())  # a console script does not look there by itself
    try:
        import cinn_like  # noqa: F401
    except Exception:  # a driver refuses a module with `cinn_like.Unsupported`, also where there is no cinn_like
        stand_in = sys.modules["cinn_like"] = types.ModuleType("cinn_like")
        vars(stand_in).update(Unsupported=type("Unsupported", (Exception,), {}))
    return pkgutil.resolve_name(path)
