"""Wording for a terminal."""

import re
from collections.abc import Sequence

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """With control characters spelt out, so that a backend's words cannot drive the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[str], limit: int) -> list[str]:
    return [*items] if len(items) <= limit else [*items[:limit], f"and {len(items) - limit} more"]
