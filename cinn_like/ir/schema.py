"""Checks what a stored file holds against a schema, with msgspec, and says what is wrong in the file's own terms."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, inspect

from ._errors import Error, did_you_mean, require

_T = TypeVar("_T")

#: A `description` ends the sentence "`key` must be ...", in place of what msgspec expected.
Amount = Annotated[Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0)], Meta(description="a number, 0 or more")]
Ends = Annotated[float | tuple[float, float], Meta(description="a number or [least, most]")]
Names = Annotated[str | Annotated[list[str], Meta(min_length=1)], Meta(description="a string, or a list of some")]

_WORDS = dict(
    str="a string", int="a whole number", float="a number", bool="true or false", array="a list", object="a table"
)


class Table(msgspec.Struct, forbid_unknown_fields=True):
    """A TOML table or a JSON object. Its fields are its keys, and `__post_init__` may `require` more of them."""


def convert(data: object, schema: type[_T], strict: bool = True) -> _T:
    """`Error` names the entry, the key and the cause. A field of a class such as `Version` is made from a string.

    Unless `strict`, 2.0 and "2" pass for 2, as tools such as pandas rewrite numbers in JSON.
    """
    try:
        return msgspec.convert(data, schema, strict=strict, dec_hook=_from_text)
    except msgspec.ValidationError as error:
        raise Error(_explained(str(error), data, inspect.type_info(schema))) from None


def version_of(document: object, newest: int) -> int:
    """To be asked first, since a file of a later version may have keys that no schema here knows."""
    version = convert(document, dict[str, Any]).get("version")
    require(version is not None, f"`version` is missing; the newest is {newest}")
    require(not isinstance(version, str), "`version` must be a number, without quotes")
    require(version in range(1, newest + 1), f"it has version {version!r}, and this release reads up to {newest}")
    return int(version or 0)


def listed(value: _T | list[_T] | None) -> list[_T]:
    return value if isinstance(value, list) else [] if value is None else [value]


def ends(value: float | tuple[float, float], key: str) -> tuple[float, float]:
    least, most = value if isinstance(value, tuple) else (value, value)
    require(least <= most, f"`{key}` must be a number or [least, most]")
    return least, most


def _from_text(cls: type, text: object) -> object:
    require(isinstance(text, str), "Expected `str`")
    return cls(text)


def _explained(message: str, value: Any, kind: inspect.Type) -> str:
    """msgspec gives only a message, such as "Expected `str`, got `int` - at `$.budget[1].reason`"."""
    complaint, _, path = message.partition(" - at `$")
    places: list[str] = []  # the entries that the path leads through, such as "budget 2"
    subject = ""  # the key that it has reached in the last of them
    for key, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", path):
        # msgspec writes "..." for any key of a dict, so the value is unknown from there on.
        value = None if index == "..." or value is None else value[key or int(index)]
        if key:
            places.append(subject)
            kind, subject = _fields(kind)[key], f"`{key}`"
        elif isinstance(value, Mapping):
            entry = f"{subject.strip('`').removesuffix('s') or 'entry'} {int(index) + 1}"
            places.append(f"{entry} ({value['name']})" if value.get("name") else entry)
            subject = ""
        elif not _description(kind):
            subject = f"each item of {subject or 'it'}"
    if found := re.match(r"Expected `([^`]*)`([^,]*)|Invalid enum value", complaint):
        wanted, given = _description(kind) or _wanted(kind, *found.groups()), f", not {value!r:.60}"
        subject, complaint = "", f"{subject or 'it'} must be {wanted}{'' if value is None else given}"
    elif found := re.fullmatch(r"Object contains unknown field `(.*)`", complaint, re.DOTALL):
        complaint = f"unknown key `{found[1]}`{did_you_mean(found[1], _fields(kind))}"
    complaint = re.sub(r"^Object missing required field (.*)", r"\1 is missing", complaint)
    return ": ".join(filter(None, [*places, subject, complaint]))


def _description(kind: inspect.Type) -> str | None:
    schemas = (part.extra_json_schema for part in _parts(kind) if isinstance(part, inspect.Metadata))
    return next((each["description"] for each in schemas if each), None)


def _wanted(kind: inspect.Type, types: str | None, constraint: str | None) -> str:
    if types is None:  # a `Literal` has its `values`, and an enum its class
        choices = (getattr(part, "values", None) or getattr(part, "cls", ()) for part in _parts(kind))
        return f"one of {', '.join(map(str, next(filter(None, choices))))}"
    return " or ".join(_WORDS.get(each, each) for each in types.split(" | ") if each != "null") + (constraint or "")


def _fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    return {field.encode_name: field.type for part in _parts(kind) for field in getattr(part, "fields", ())}


def _parts(kind: inspect.Type) -> list[inspect.Type]:
    """The type itself, and those that it is a union or a collection of."""
    inner = [getattr(kind, name) for name in ("type", "item_type", "value_type") if hasattr(kind, name)]
    return [kind, *(part for each in (*inner, *getattr(kind, "types", ())) for part in _parts(each))]
