"""Reads and changes the attributes of the `stablehlo.<op>` primitives, which the suite's own lowerings bind."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.power._fault import Site


def numbers(site: Site, field: str) -> list[int]:
    """One field of a gather's or a scatter's dimension numbers."""
    text = site.params.get("dimension_numbers") or site["scatter_dimension_numbers"]
    (found,) = re.findall(rf"\b{field} = (\[.*?\]|\d+)", text)
    return [int(number) for number in re.findall(r"\d+", found)]


def axis_named(site: Site, operand: int, name: str) -> int:
    """Where an operand of a convolution has its axis "b", "f", "o" or "i"."""
    layout: str = re.findall(r"\[(.*?)\]", site["dimension_numbers"])[operand]
    return layout.split(", ").index(name)


def with_body(site: Site, function: Callable[..., Sequence[Any]], position: int = 0) -> tuple[Any, ...]:
    """The site's regions, with that function for one of them."""
    return tuple(body._replace(function=function) if k == position else body for k, body in enumerate(site["bodies"]))
