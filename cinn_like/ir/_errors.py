"""The error that every kind of bad input raises."""

import difflib
from collections.abc import Iterable


class Error(ValueError):
    """A wrong shape, dtype, attribute, feed, flag or file. The message names the rule that was broken."""


def require(condition: object, rule: str) -> None:
    if not condition:
        raise Error(rule)


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """The end of a message about an unknown `name`; empty if nothing comes near."""
    near = difflib.get_close_matches(name, sorted(set(names)), n=3, cutoff=0.5)
    return f"; did you mean {' or '.join(near)}?" if near else ""
