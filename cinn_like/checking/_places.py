"""A set of a result's elements, as a short text. An element is named by its position in row-major order."""

import base64
import re
import zlib

import numpy as np

from cinn_like.ir import require
from cinn_like.ir.dtypes import Array

_MASK = "mask:"
_RUNS = re.compile(r"(\d{1,18}(-\d{1,18})?( +|\Z))*", re.ASCII)
_MOST_RUNS, _LONGEST_TEXT = 12, 400


def places_text(places: Array) -> str | None:
    """Runs such as `0-3 7`, or else a compressed mask. None if even that would be long. `places` must be sorted."""
    if not places.size:
        return ""
    breaks = np.flatnonzero(np.diff(places) > 1)
    if breaks.size < _MOST_RUNS:
        runs = zip(places[np.r_[0, breaks + 1]], places[np.r_[breaks, -1]], strict=True)
        return " ".join(f"{first}" if first == last else f"{first}-{last}" for first, last in runs)
    mask = np.zeros(places[-1] + 1, bool)
    mask[places] = True
    text = _MASK + base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()
    return text if len(text) <= _LONGEST_TEXT else None


def runs_in(text: str) -> Array:
    """The first and the last element of each run, in order. `Error` if the text names no elements."""
    if text.startswith(_MASK):
        try:
            packed = zlib.decompress(base64.b64decode(text.removeprefix(_MASK), validate=True))
        except (ValueError, zlib.error):
            packed = b""
        require(packed, f"the mask {text[:20]!r}... is damaged")
        edges = np.flatnonzero(np.diff(np.unpackbits(np.frombuffer(packed, np.uint8)), prepend=0, append=0))
        return edges.reshape(-1, 2) - [0, 1]
    require(_RUNS.fullmatch(text), f"{text!r} is no list of elements, such as '0-3 7'")
    runs: list[list[int]] = []
    for first, last in sorted((int(run.split("-")[0]), int(run.split("-")[-1])) for run in text.split()):
        require(first <= last, f"the run {first}-{last} goes backwards")
        if runs and first <= runs[-1][1] + 1:
            runs[-1][1] = max(runs[-1][1], last)
        else:
            runs.append([first, last])
    return np.array(runs, np.int64).reshape(-1, 2)


def places_in(text: str) -> list[int]:
    return [place for first, last in runs_in(text).tolist() for place in range(first, last + 1)]


def first_outside(text: str, allowed: str) -> int | None:
    """The first element of `text` that `allowed` lacks."""
    runs, outer = runs_in(text), np.vstack([[-1, -1], runs_in(allowed)])
    ends = outer[np.searchsorted(outer[:, 0], runs[:, 0], "right") - 1, 1]
    beyond = np.flatnonzero(runs[:, 1] > ends)
    return int(max(runs[beyond[0], 0], ends[beyond[0]] + 1)) if beyond.size else None
