"""IREE takes a second to compile a program, and a few milliseconds to run it on further data."""

import functools

from cinn_like.drivers.iree import Iree


class CompilesOnce(Iree):
    compile = staticmethod(functools.lru_cache(1)(Iree().compile))
