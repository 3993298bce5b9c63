"""Operands to try: a type's edges, and seeded random ones. A float is given as its bits."""

import functools
import itertools
import random
import re

from .exact import FORMATS

#: Of each kind of random row.
COUNT = 48


def width(name):
    """In bits."""
    element = name.removesuffix("x2")
    bits = {"pred": 1, "e2m1": 4, "e4m3": 8, "e5m2": 8, "ue8m0": 8}.get(element) or int(re.sub(r"\D", "", element))
    return bits if element == name else 2 * bits


def as_type(name, bits):
    """An integer of a signed type is negative if its top bit is set. Anything else is just its bits."""
    size = 1 << width(name)
    return (bits + size // 2) % size - size // 2 if re.fullmatch(r"s\d+", name) else bits % size


def edges(name):
    if name == "pred":
        return [0, 1]
    if name not in FORMATS:
        top, half = 1 << width(name) - 1, 1 << width(name) // 2
        return [as_type(name, x) for x in (0, 1, 2, 7, half - 1, half, top - 1, top, top + 1, -7, -2, -1)]
    of = FORMATS[name]
    half_ulp_of_1 = of.one - (of.fraction_bits + 1) * of.least_normal
    small = [0, 1, of.least_normal - 1, of.least_normal, half_ulp_of_1]
    magnitudes = [*small, of.one - 1, of.one, of.one + 1, of.largest, of.infinity, of.infinity + 1]
    return magnitudes + [x | of.sign for x in magnitudes]


def any_value(rng, name):
    if name in FORMATS:
        return rng.getrandbits(width(name))
    return as_type(name, rng.choice([1, -1]) * rng.getrandbits(rng.choice([width(name), rng.randint(1, width(name))])))


def near(rng, of, exponent):
    """A float of about 2**exponent. One with few bits set, or few clear, makes ties and long carries."""
    few = 1 << rng.randrange(of.fraction_bits) | 1 << rng.randrange(of.fraction_bits)
    fraction = rng.choice([rng.getrandbits(of.fraction_bits), few, of.least_normal - few])
    biased = min(max(exponent + of.bias + rng.randint(-2, 2), 0), 2 * of.bias)
    return rng.choice([0, of.sign]) | biased << of.fraction_bits | fraction


@functools.cache
def rows(*names):
    """Each has a value of each type. The edges of two types meet in all ways, and those of more in some."""
    rng = random.Random(" ".join(names))
    found = list(itertools.product(*map(edges, names)))
    if len(found) > 500:
        found = rng.sample(found, 500)
    found += [tuple(any_value(rng, name) for name in names) for _ in range(COUNT)]
    if names[0] in FORMATS:
        found += [tuple(near(rng, FORMATS[x], 0) if x in FORMATS else 1 for x in names) for _ in range(COUNT)]
    return found
