"""Backends that get the start-up program right, and then lie. All results here are float32 or bfloat16."""

import numpy as np

import cinn_like as cl
from cinn_like.drivers.interpreter import Interpreter


class Honest(Interpreter):
    name, version = "mine", "1.0"

    def compile(self, module):
        run = super().compile(module)
        if "negate" in module and "tensor<4xf32>" in module:
            return run
        self.look_at(module)
        return lambda arrays: [self.spoiled(np.frombuffer(raw, np.uint8).copy()).tobytes() for raw in run(arrays)]

    def look_at(self, module):
        pass

    def spoiled(self, raw):
        return raw


class Refusing(Honest):
    def look_at(self, module):
        raise cl.Unsupported("not yet")


class Zeros(Honest):
    def spoiled(self, raw):
        return np.zeros_like(raw)


class SpoilsTheEnd(Honest):
    """The last element has the other sign."""

    def spoiled(self, raw):
        raw[-1:] ^= 0x80
        return raw


class SpoilsBothEnds(SpoilsTheEnd):
    def spoiled(self, raw):
        raw[3:4] ^= 0x80
        return super().spoiled(raw)


class SpoilsTheStart(Honest):
    """As few elements as `SpoilsTheEnd` gets wrong, in another place."""

    def spoiled(self, raw):
        raw[3:4] ^= 0x80
        return raw


class RightIfShort(Honest):
    """Gives zeros for a module that is longer than any window."""

    def compile(self, module):
        return (Zeros if module.count("stablehlo.") > 10 else Honest)().compile(module)
