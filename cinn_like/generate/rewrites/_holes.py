"""What is drawn for each hole of a pattern. A hole's first letter says what it stands for."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cinn_like.ir import Shape, TensorType, dtypes, require
from cinn_like.ir.dtypes import ALL, BOOL, DTYPES, FLOATS, INT32, INTEGERS, Array, DType, DTypes
from cinn_like.ops import Draw, init_number
from ..growing import DataStyle, data_for, notable_number, with_edges, with_specials
from ._misses import Kind, Misses

#: The first letters of the holes that are tensors. A capital makes the tensor a constant.
TENSORS, MASKS, POSITIONS = "xyzw", "pq", "ij"
NUMBERS, SIZES, _COUNTS, _AMOUNTS = "cde", "mnkb", "tuv", "lh"

#: Large enough that most pairs of edge values occur in a binary op's operands.
_POINTWISE_SHAPE = (20, 27)
_WIDE_SIZES = (64, 65, 67, 72, 80, 96)

DTYPE_NAMES = {dtypes.short_name(dtype): dtype for dtype in DTYPES}
_INDEX_TYPES = {dtypes.short_name(dtype): dtype for dtype in INTEGERS if dtype != INT32}


def _of_its_kind(dtype: DType) -> DTypes:
    return tuple(
        x
        for x in (INTEGERS if dtypes.is_integral(dtype) else FLOATS)
        if dtypes.is_unsigned(x) == dtypes.is_unsigned(dtype)
    )


#: The holes that stand for a dtype, with their options given the variant's own dtype.
DTYPE_HOLES: dict[str, Callable[[DType], list[DType]]] = {
    "U": lambda own: [x for x in ALL if x != own],
    "V": lambda own: [x for x in ALL if x != own],
    "wider": lambda own: [x for x in _of_its_kind(own) if x.itemsize > own.itemsize],
    "narrower": lambda own: [x for x in _of_its_kind(own) if x.itemsize < own.itemsize],
    "other_sign": lambda own: [x for x in INTEGERS if own in INTEGERS and x != own and x.itemsize == own.itemsize],
    "same_width": lambda own: [x for x in INTEGERS + FLOATS if x != own and x.itemsize == own.itemsize],
    "integer": lambda own: [x for x in INTEGERS if x != own],
    "floating": lambda own: [x for x in FLOATS if x != own],
}


def letter_of(name: str) -> str | None:
    """None for a name that is no hole."""
    return name[0] if re.fullmatch(r"[A-Za-z]\d?", name) else None


def is_tensor_hole(name: str) -> bool:
    return (letter_of(name) or "?").lower() in TENSORS + MASKS + POSITIONS


class Traits(NamedTuple):
    """The facts about a pattern that decide which shapes and data its holes get."""

    names: frozenset[str]
    is_pointwise: bool
    #: Whether it combines many elements into one, so that a NaN among them would hide the rest.
    sums: bool
    #: Whether the rewrite applies only to tensors of thousands of elements.
    is_large: bool


class Holes:
    def __init__(self, d: Draw, misses: Misses, traits: Traits, shape: Shape | None, edge_share: float) -> None:
        """A tensor that the pattern does not constrain gets the dtype of `d`, and `shape` if that is given."""
        self.d, self.misses, self._traits, self._edge_share = d, misses, traits, edge_share
        self._sizes = self._draw_sizes(traits.is_pointwise)
        rank = misses.pick(Kind.SHAPE, "rank", ("0",) if traits.is_pointwise else ("1", "3", "4"))
        #: The shape of a tensor that the pattern does not constrain.
        self.shape: Shape = tuple(self._sizes[: int(rank or 2)]) if shape is None else shape
        #: The main axis. All ops of a pattern work along it by default, since most rewrites need that.
        self.axis = d.integer(0, len(self.shape) - 1)
        self._numbers = sorted(d.rng.permutation([3, 5, 6, 7, 9])[:3].tolist())

    def _draw_sizes(self, is_pointwise: bool) -> list[int]:
        d, misses = self.d, self.misses
        sizes = [*_POINTWISE_SHAPE, 3, 2] if is_pointwise else d.rng.permutation([6, 7, 8, 9]).tolist()
        is_large = self._traits.is_large
        usual, others = ("wide", ["long"]) if is_large else (None, ["wide", "long"])
        match misses.pick(Kind.SIZE, "size", others) or usual:
            case "wide":
                sizes = [d.choice(_WIDE_SIZES), d.choice(_WIDE_SIZES), d.choice((2, 3, 4, 16, 33)), 2]
            case "long":  # one past a power of two, so that a last tile is nearly empty
                exponent = d.choice((12, 13, 14, 15, 15, 16) if is_large else (7, 8, 12, 13, 14, 15, 15, 16))
                sizes = [*d.rng.permutation([2**exponent + d.choice((0, 1, 1, 1)), 2]).tolist(), 3, 2]
        match None if is_pointwise else misses.pick(Kind.SHAPE, "axis", ("alike", "unit", "empty")):
            case "alike":
                sizes = [min(sizes[:2])] * 4
            case "unit":
                sizes[d.integer(0, 1)] = 1
            case "empty":
                sizes[d.integer(0, 1)] = 0
        return sizes

    @functools.cached_property
    def index_dtype(self) -> DType:
        return _INDEX_TYPES.get(self.misses.pick(Kind.INDEX_TYPE, "index", _INDEX_TYPES) or "", INT32)

    @functools.cached_property
    def _size_by_letter(self) -> dict[str, int]:
        """Any of m, n and k may be the one that is long, or 1."""
        sizes = self._sizes[:3] if self.d.flip() else self.d.rng.permutation(self._sizes[:3]).tolist()
        return dict(zip(SIZES, [*sizes, self._sizes[3]], strict=True))

    def draw(self, name: str, dtype: DType, is_apart: bool = False) -> Any:
        """The value of a hole that is no tensor. A number is drawn to suit `dtype`."""
        d, rank, letter = self.d, len(self.shape), name[0]
        is_other = is_apart or len(name) > 1
        if name in DTYPE_HOLES:
            options = {dtypes.short_name(each): each for each in DTYPE_HOLES[name](d.dtype)}
            require(options, f"no dtype is {name} for {d.dtype}")
            return options[self.misses.pick(Kind.CHOICE, name, options) or d.choice(list(options))]
        if letter in NUMBERS:
            return self._numbers[NUMBERS.index(letter)] + 1 if is_apart else self._number(name, dtype)
        if letter in SIZES:
            return d.integer(2, 7) if is_other else self._size_by_letter[letter]
        if letter in _COUNTS:
            return d.integer(1, 4)
        if letter in _AMOUNTS:
            return np.array([d.integer(1, 2) * (axis == self.axis or d.flip(0.4)) for axis in range(rank)], int)
        if letter == "s":
            return np.array([d.integer(2, 3) if axis == self.axis or d.flip(0.3) else 1 for axis in range(rank)], int)
        if letter == "a":
            return (self.axis + is_other * d.integer(1, rank - 1)) % max(rank, 1)
        assert letter == "r", f"{name} is no hole"
        return np.array(permutation(d, rank), int)

    def _number(self, name: str, dtype: DType) -> Any:
        """Without a near miss, c < d < e are small and positive."""
        place, misses = NUMBERS.index(name[0]), self.misses
        if dtype == BOOL:
            return (place == 0) != misses.take(Kind.NUMBER, f"{name}_flipped")
        own = ["zero", "negative", "power", "large", "lowest", "highest"]
        own += ["fraction", "nan"] if dtypes.is_float(dtype) else []
        shared = ["any", "reversed", "equal", "negative", "large"] if "d" in self._traits.names else ["any"]
        plain, for_all = self._numbers[place], misses.pick(Kind.NUMBER, "numbers", shared)
        match misses.pick(Kind.NUMBER, name, own) or for_all:
            case "zero":
                return 0
            case "negative":
                return -plain
            case "power":
                return int(2 ** (1 + place + self.d.integer(0, 2)))
            case "large" if dtypes.is_integral(dtype):  # two of them overflow, as a sum or as a product
                return dtypes.limits_of(dtype)[1] * 3 // 4 + place
            case "large":
                return float(2.0 ** (dtypes.finfo(dtype).maxexp - 5)) * plain
            case "lowest" | "highest" as end:
                return named_number(end, dtype)
            case "fraction":
                return plain / 10
            case "nan":
                return math.nan
            case "any":
                return notable_number(self.d.rng, dtype)
            case "reversed":
                return self._numbers[2 - place]
            case "equal":
                return self._numbers[0]
        return plain

    def data(self, x: TensorType) -> Array:
        rng = self.d.rng
        if not self._edge_share:
            return data_for(rng, x, DataStyle.USUAL, None)
        if dtypes.is_integral(x.dtype) or not self._traits.sums:
            return with_edges(rng, x, self._edge_share)
        style = self.misses.pick(Kind.DATA, "data", ("fractions", "specials"))
        data = data_for(rng, x, DataStyle.USUAL if style == "fractions" else DataStyle.WHOLE, None)
        return with_specials(rng, data) if style == "specials" else data

    def positions(self, name: str, x: TensorType, room: int | None) -> Array:
        """`room` is the largest position in range. It is None where that is unknown, as for a loop's counter."""
        d, last = self.d, 3 if room is None else max(room, 0)
        positions = d.rng.integers(min(last, int(x.size == 1)), last, x.size, endpoint=True).tolist()
        beyond = {
            "negative": -d.integer(1, 3),
            "beyond": last + d.integer(1, 3),
            "highest": dtypes.limits_of(x.dtype)[1],
            "zero": 0,
        }
        if (which := self.misses.pick(Kind.POSITION, name, beyond)) and positions:
            for place in d.rng.integers(x.size, size=1 + x.size // 4):
                positions[place] = beyond[which]
        return dtypes.array_of(positions, x.dtype).reshape(x.shape)


def named_number(name: str, dtype: DType) -> Any:
    if name == "bits":
        return dtypes.bit_width(dtype)
    return init_number(name, dtypes.part_dtype(dtype)) if name in ("lowest", "highest") else float(name)


def permutation(d: Draw, rank: int) -> list[int]:
    """Never the identity, where there is another. Half of the time it is not its own inverse."""
    if rank > 2 and d.flip():
        step = d.choice((1, -1))
        return [(axis + step) % rank for axis in range(rank)]
    order: list[int] = d.rng.permutation(rank).tolist()
    return order[::-1] if order == sorted(order) else order
