"""How a file that does not fit its schema is described. msgspec's messages are parsed, so a new wording shows here."""

import enum
import math
from typing import Literal

import pytest
from packaging.version import Version

from cinn_like.ir import Error, require, schema


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


class Part(schema.Table):
    weight: int = 0


class Item(schema.Table):
    name: str
    amount: schema.Amount | None = None
    span: schema.Ends | None = None
    tags: schema.Names | None = None
    colour: Colour | list[Colour] | None = None
    size: Literal["large", "small"] = "small"
    since: Version | None = None
    lines: tuple[str, ...] = ()
    part: tuple[Part, ...] = ()
    main: Part | None = None
    spares: dict[str, Part] | None = None

    def __post_init__(self):
        require(self.name != "reserved", "that name is taken")


class File(schema.Table):
    item: list[Item]


def test_values_come_back_as_their_types_and_a_whole_number_stays_one():
    (item,) = schema.convert(dict(item=[dict(name="a", amount=3, span=[1, 2], colour="red", since="1.2")]), File).item
    assert item == Item("a", 3, (1.0, 2.0), None, Colour.RED, "small", Version("1.2"))
    assert type(item.amount) is int


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (dict(amout=1), "unknown key `amout`; did you mean amount?"),
        (dict(amount=-1), "`amount` must be a number, 0 or more, not -1"),
        (dict(amount=math.nan), "`amount` must be a number, 0 or more, not nan"),
        (dict(amount=True), "`amount` must be a number, 0 or more, not True"),
        (dict(span=[1]), "`span` must be a number or [least, most], not [1]"),
        (dict(tags=[]), "`tags` must be a string, or a list of some, not []"),
        (dict(colour="green"), "`colour` must be one of red, blue, not 'green'"),
        (dict(colour=["red", "green"]), "each item of `colour` must be one of red, blue, not 'green'"),
        (dict(size="huge"), "`size` must be one of large, small, not 'huge'"),
        (dict(since=1), "`since` must be a string, not 1"),
        (dict(since="soon"), "`since`: Invalid version: 'soon'"),
        (dict(lines="a"), "`lines` must be a list, not 'a'"),
        (dict(lines=[0]), "each item of `lines` must be a string, not 0"),
        (dict(part=[{}, dict(weight=0.5)]), "part 2: `weight` must be a whole number, not 0.5"),
        (dict(main=dict(wieght=1)), "`main`: unknown key `wieght`; did you mean weight?"),
        (dict(spares=dict(a=dict(weight="1"))), "each item of `spares`: `weight` must be a whole number"),
    ],
)
def test_an_error_names_the_entry_the_key_and_the_cause(keys, message):
    with pytest.raises(Error) as raised:
        schema.convert(dict(item=[dict(name="first"), dict(name="second", **keys)]), File)
    assert str(raised.value) == f"item 2 (second): {message}"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "it must be a table, not []"),
        ({}, "`item` is missing"),
        (dict(item=[{}]), "item 1: `name` is missing"),
        (dict(item=[dict(name="reserved")]), "item 1 (reserved): that name is taken"),
    ],
)
def test_an_error_of_a_whole_table(document, message):
    with pytest.raises(Error) as raised:
        schema.convert(document, File)
    assert str(raised.value) == message


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({}, "is missing"),
        (dict(version="2"), "without quotes"),
        (dict(version=3, new=1), "reads up to 2"),
        (2, "table"),
    ],
)
def test_a_version_that_cannot_be_read(document, cause):
    with pytest.raises(Error, match=cause):
        schema.version_of(document, 2)
