"""Takes values from the tables of a user's TOML file. Each function raises `Error` for a value of the wrong kind."""

from collections.abc import Sequence
from typing import Any

from ._errors import require, require_known

Table = dict[str, Any]


def require_known_keys(table: Table, known: Sequence[str]) -> None:
    for key in table:
        require_known(key, known, f"unknown key `{key}`")


def format_version(document: Table, newest: int) -> int:
    require("version" in document, f"the line `version = {newest}` is missing")
    version = document["version"]
    require(not isinstance(version, str), "`version` must be a number, without quotes")
    require(version in range(1, newest + 1), f"it has version {version!r}, and this release reads up to {newest}")
    return int(version)


def text(table: Table, key: str) -> str:
    require(isinstance(found := table.get(key, ""), str), f"`{key}` must be a string")
    return str(found)


def one_or_more(table: Table, key: str) -> list[str]:
    if key not in table:
        return []
    items = table[key] if isinstance(table[key], list) else [table[key]]
    require(items and all(isinstance(item, str) for item in items), f"`{key}` must be a string, or a list of some")
    return list(items)


def tables(table: Table, key: str, header: str) -> list[Table]:
    found = table.get(key, [])
    are_tables = isinstance(found, list) and all(isinstance(each, dict) for each in found)
    require(are_tables, f"each {key} must begin with [[{header}]]")
    return list(found)


def amount(table: Table, key: str) -> float | None:
    require(_is_number(table.get(key, 0)) and table.get(key, 0) >= 0, f"`{key}` must be a number, 0 or more")
    return table.get(key)


def ends(table: Table, key: str, advice: str = "") -> tuple[float, float] | None:
    if key not in table:
        return None
    found = table[key] if isinstance(table[key], list) else [table[key]] * 2
    is_range = len(found) == 2 and all(map(_is_number, found)) and found[0] <= found[1]
    require(is_range, f"`{key}` must be a number or [least, most]{advice}")
    return float(found[0]), float(found[1])


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
