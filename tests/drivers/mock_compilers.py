"""Classes as a user would write them: the reference interpreter, with something changed."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import cinn_like as cl
from cinn_like.drivers.interpreter import Interpreter


class Mine(Interpreter):
    name, version = "mine", "1.2"


class Sloppy(Mine):
    """`sine` is 2e-7 off, and -inf for a huge argument. `exponential` is 2^-18 too large."""

    def compile(self, module):
        run = super().compile(module)

        def changed(arrays):
            x, y = arrays[0].reshape(-1), np.frombuffer(run(arrays)[0], "float32")
            is_ordinary = np.isfinite(y) & (y != 0) & (abs(x) > 1e-3) & (abs(y) < 1e30) & (abs(y) > 1e-30)
            off = np.where(abs(x) > 1e19, -np.inf, y + 2e-7) if "sine" in module else y * (1 + 2**-18)
            return [np.where(is_ordinary, off, y).astype("float32").tobytes()]

        return changed if "stablehlo.sine" in module or "stablehlo.exponential" in module else run


class Moody(Mine):
    """Each of a few ops ends in a way of its own."""

    def compile(self, module):
        if "stablehlo.floor" in module:
            raise cl.Unsupported("no floor yet")
        if "stablehlo.ceil" in module:
            raise RuntimeError("no pattern matches")
        if "stablehlo.abs" in module:
            os.abort()
        if "stablehlo.sqrt" in module:
            subprocess.run(["sh", "-c", "echo bad node >&2; kill -SEGV $$"], capture_output=True, check=True)
        if "stablehlo.rsqrt" in module:
            subprocess.run(["sh", "-c", "echo bad type >&2; exit 3"], capture_output=True, check=True)
        if "stablehlo.cbrt" in module:
            tool = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            Path(os.environ["PID_FILE"]).write_text(str(tool.pid))
            tool.wait()
        if "stablehlo.sign" in module:
            return lambda arrays: [arrays[0].tobytes()[4:]]
        return super().compile(module.replace("stablehlo.maximum", "stablehlo.minimum"))


class Telling(Mine):
    """Refuses each module with its text, so that a test can read it."""

    expand_chlo = False

    def compile(self, module):
        if "tensor<4xf32>" not in module:
            raise cl.Unsupported(module)
        return super().compile(module)


class TellingWithoutChlo(Telling):
    expand_chlo = True


class TellingOfOld(Telling):
    stablehlo_version = "1.0.0"


class Nameless:
    version = "1"


class Unversioned(Mine):
    version = "trunk"


class Impostor(Mine):
    name = "cpu"


class Leaking(Mine):
    """Has no memory left in a process that has once compiled a `floor`."""

    is_full = False

    def compile(self, module):
        Leaking.is_full |= "stablehlo.floor" in module
        if Leaking.is_full:
            raise MemoryError
        return super().compile(module)


class Spoiling(Mine):
    """Puts 7 in the first element of a float32 result, and 5 in as many further ones as $SPOILED says."""

    def compile(self, module):
        run = super().compile(module)

        def changed(arrays):
            y = np.frombuffer(run(arrays)[0], "float32").copy()
            y[0], y[1 : 1 + int(os.environ["SPOILED"])] = 7, 5
            return [y.tobytes()]

        return changed if "stablehlo.negate" in module else run


class TwoWays(Mine):
    """With the option `fast`, its `maximum` is a `minimum`."""

    abilities = frozenset({"run", "options"})
    further_paths = (dict(name="fast", words="it hurries", options=dict(fast="true"), ops={"stablehlo.maximum"}),)

    def compile(self, module, options):
        if unknown := options.keys() - {"fast"}:
            raise ValueError(f"no option {min(unknown)}")
        return super().compile(module.replace(".maximum", ".minimum") if options.get("fast") is True else module)


class TwoFaults(TwoWays):
    """Without the option, its `maximum` is a sum."""

    def compile(self, module, options):
        return super().compile(module if options else module.replace(".maximum", ".add"), options)


class MisspeltAbility(TwoWays):
    abilities = frozenset({"run", "option"})


class MisspeltOp(TwoWays):
    further_paths = (TwoWays.further_paths[0] | dict(ops=["max"]),)


class MisspeltOption(TwoWays):
    further_paths = (TwoWays.further_paths[0] | dict(options=dict(fats="true")),)


class Boasting(Mine):
    abilities = ("run", "hlo")


class Leaning(Mine):
    """Its one float32 result is 1% too large, unless the variable MENDED is set."""

    def compile(self, module):
        run, factor = super().compile(module), np.float32(1 if os.environ.get("MENDED") else 1.01)
        return lambda arrays: [(np.frombuffer(run(arrays)[0], "float32") * factor).tobytes()]
