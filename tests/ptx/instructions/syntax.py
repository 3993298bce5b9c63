"""Lines of syntax, much as the PTX manual writes them, and the spellings that they stand for."""

import functools
import itertools
import re

import pytest

_TYPE = re.compile(r"pred|[bus]\d+(x2)?|(f|bf|tf)\d+(x2)?|u?e\dm\d(x2)?")


class Spelling(str):
    @functools.cached_property
    def words(self):
        return self.split(".")

    @functools.cached_property
    def types(self):
        return [word for word in self.words if _TYPE.fullmatch(word)]

    @property
    def opcode(self):
        return self.words[0]

    @property
    def type(self):
        return self.types[-1]

    def has(self, modifier):
        return modifier in self.words

    def choice(self, among, default=None):
        return next((word for word in self.words[1:] if word in among), default)

    @functools.cached_property
    def mode(self):
        return self.choice(("rna", "rz", "rm", "rp"), "rn")


def spellings_of(line):
    """`(a|b)` is one of the two. `{a|b}` is one of them, or nothing."""
    pieces = re.findall(r"[({][^)}]*[)}]|[^({]+", line)
    choices = [x.strip("(){}").split("|") + [""] * x.startswith("{") for x in pieces]
    return [Spelling("".join(each)) for each in itertools.product(*choices)]


def for_syntax(*lines):
    """Makes a test for each line, which gets its `spellings`. test_table.py finds them here."""
    return pytest.mark.parametrize("spellings", list(map(spellings_of, lines)), ids=lines)
