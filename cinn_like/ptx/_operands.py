"""Turns the operands of a statement into functions that read and write them."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ._errors import Unknown
from ._parser import Statement, items, literal, size_in
from ._threads import Threads
from ._types import PRED, TYPES, U32, U64, UNSIGNED, Array, Type, bits_of, packed, unpacked

Source: TypeAlias = Callable[[Threads], Array]
Target: TypeAlias = Callable[[Threads, Array], None]


class Operands:
    def __init__(self, statement: Statement) -> None:
        self.statement, self.texts = statement, statement.operands

    def __len__(self) -> int:
        return len(self.texts)

    def source(self, position: int, of: Type) -> Source:
        return self._source(self.texts[position], of)

    def sources(self, position: int, of: Type) -> list[Source]:
        """One for each element of a vector."""
        return [self._source(text, of) for text in items(self.texts[position])]

    def guard(self) -> Source:
        assert self.statement.guard is not None
        return self._source(self.statement.guard, PRED)

    def target(self, position: int) -> Target:
        return self._target(self.texts[position])

    def targets(self, position: int) -> list[Target]:
        """One for each element of a vector, or each side of `p|q`."""
        return [self._target(text) for text in items(self.texts[position].replace("|", ","))]

    def integer(self, position: int) -> int:
        return int(literal(self.texts[position], TYPES["s64"])[0])

    def base_and_offset(self, position: int) -> tuple[str, int]:
        base, _, offset = "".join(self.texts[position].strip("[]").split()).partition("+")
        return base, int(offset or "0", 0)

    def address(self, position: int) -> Source:
        base, offset = self.base_and_offset(position)
        of = U32 if self.size_of(base) == 4 else U64
        read, step = self._source(base, of), literal(str(offset), of)
        return (lambda threads: read(threads) + step) if offset else read

    def size_of(self, name: str) -> int | None:
        """In bytes, of a register or a parameter. None for anything else."""
        return size_in(self.statement.sizes, name)

    def _source(self, text: str, of: Type) -> Source:
        if size := self.size_of(text):
            return self._register(text, size, of)
        if text[0] in "-0123456789":
            value = literal(text, of)
            return lambda threads: value
        if text[0] == "!":
            read = self._source(text[1:], of)
            return lambda threads: ~read(threads)
        if text[0] == "{":
            names = items(text)
            parts = [self._source(name, TYPES[f"b{of.bits // len(names)}"]) for name in names]
            return lambda threads: packed([part(threads) for part in parts]).view(of.dtype)
        return lambda threads: _named_value(threads, text).astype(of.dtype)

    def _register(self, name: str, size: int, of: Type) -> Source:
        dtype, statement = of.dtype, self.statement
        held = dtype if size == of.size else UNSIGNED[size]

        def read(threads: Threads) -> Array:
            try:
                values = threads.registers[name]
            except KeyError:
                return threads.read(statement, name, held)
            return values if values.dtype is held else values.view(held)

        if size == of.size:
            return read
        # `st` and `cvt` may take a narrow value from the low bits of a wide register.
        return lambda threads: read(threads).astype(UNSIGNED[of.size]).view(dtype)

    def _target(self, text: str) -> Target:
        if text == "_":
            return lambda threads, values: None
        if text[0] == "{":
            parts = [self._target(name) for name in items(text)]

            def write_parts(threads: Threads, values: Array) -> None:
                for part, each in zip(parts, unpacked(values, len(parts)), strict=True):
                    part(threads, each)

            return write_parts
        if (size := self.size_of(text)) is None:
            raise Unknown(f"the destination {text}")

        def write(threads: Threads, values: Array) -> None:
            if values.itemsize != size:  # `ld` and `cvt` extend a narrow value to a wide register, by its sign if any
                values = (values if values.dtype.kind == "i" else bits_of(values)).astype(UNSIGNED[size])
            threads.write(text, values)

        return write


def _named_value(threads: Threads, name: str) -> Array:
    if name in threads.special:
        return threads.special[name]
    if name in threads.context.symbols:
        return np.array([threads.context.symbols[name]], np.uint64)
    raise Unknown(f"the operand {name}")
