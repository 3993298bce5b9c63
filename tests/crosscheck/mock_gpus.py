"""A stand-in for a GPU that does not quite do what the simulator does."""

import numpy as np

from cinn_like.drivers.interpreter import Interpreter


class Flipping(Interpreter):
    """Flips the lowest bit of every fourth float32, unless the module has an `abs`."""

    name, version = "flipping", "1"

    def compile(self, module):
        run = super().compile(module)

        def flipped(arrays):
            bits = np.frombuffer(run(arrays)[0], "uint32").copy()
            bits[::4] ^= 1
            return [bits.tobytes()]

        return run if "stablehlo.abs" in module else flipped
