"""Judges the stored answers of StableHLO's own test modules, as they are and with one element changed by a quarter.

    python -m benchmarks.testdata DIR    # stablehlo/testdata of github.com/openxla/stablehlo, or a part of it

Exits 0 if at least 95% of the answers pass, and at least 95% of those are `wrong` once changed.
"""

import argparse
import re
import sys
import zlib
from collections import Counter
from pathlib import Path

import jax
import numpy as np
from jax.extend.backend import get_compile_options

import cinn_like as cl
from cinn_like.ir.dtypes import BOOL, Array, is_integral

_TARGET = 0.95


def stored_answers(text: str) -> list[Array]:
    """XLA reads them, so that a constant that our reader gets wrong cannot agree with itself."""
    start = text.index("func.func private @expected")
    function = re.split(r"\n  }", text[start:])[0].replace("private @expected", "@main") + "}"
    device = jax.devices("cpu")[0]
    executable = device.client.compile_and_load(function, [device], get_compile_options(1, 1))
    with jax.enable_x64(True):
        return list(map(np.array, executable.execute([])))


def changed(answers: list[Array], rng: np.random.Generator) -> list[Array] | None:
    """One finite element grows by a quarter, or an integer by at least 1. A 0 is picked only if there is no other."""
    first = answers[0].copy()
    flat = first.reshape(-1)
    finite = np.ones(flat.shape, bool) if is_integral(flat.dtype) else np.isfinite(flat)
    if not finite.any():
        return None
    at = rng.choice(np.flatnonzero(nonzero if (nonzero := finite & (flat != 0)).any() else finite))
    if flat.dtype == BOOL:
        flat[at] = not flat[at]
    elif is_integral(flat.dtype):
        flat[at : at + 1] += flat[at] // 4 or 1
    else:
        flat[at] = flat[at] * 1.25 or 0.25
    return [first, *answers[1:]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    files = sorted(parser.parse_args().folder.glob("*.mlir"))
    if not files:
        parser.error("the folder has no .mlir file")
    as_stored, as_changed = Counter[str](), Counter[str]()
    for file in files:
        answers = stored_answers(text := file.read_text(encoding="utf-8"))
        result = cl.check_module(text, outputs=answers)
        as_stored[result.verdict] += 1
        if result.verdict != "pass":
            print(f"{result.verdict}  {file.name}: {result.message}", flush=True)
        elif (other := changed(answers, np.random.default_rng(zlib.crc32(file.name.encode())))) is None:
            as_changed["with nothing to change"] += 1
        else:
            result = cl.check_module(text, outputs=other)
            as_changed[result.verdict] += 1
            if result.verdict != "wrong":
                print(f"changed, but {result.verdict}  {file.name}: {result.message}", flush=True)
    for title, counts in (("as stored", as_stored), ("changed", as_changed)):
        print(f"{title}: of {counts.total()}, {', '.join(f'{n} {verdict}' for verdict, n in counts.most_common())}")
    return int(as_stored["pass"] < _TARGET * len(files) or as_changed["wrong"] < _TARGET * as_stored["pass"])


if __name__ == "__main__":
    sys.exit(main())
