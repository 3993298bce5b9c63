"""A module as a driver is given it."""

from dataclasses import dataclass

from cinn_like.worker import Contents


@dataclass(frozen=True)
class PortableModule:
    """What a compiler other than XLA is given."""

    text: str
    contents: Contents
    #: The same in StableHLO's versioned bytecode, if the compiler asks for a version.
    artifact: bytes | None = None
