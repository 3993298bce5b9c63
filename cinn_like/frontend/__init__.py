"""All that lies between our IR and StableHLO. Its modules import jax, but this file does not."""

from dataclasses import dataclass

from cinn_like.worker import Contents

#: The name by which the parent calls the reader in a worker. It takes a module's text or bytes.
READ = "cinn_like.frontend.reading:read"
#: The same for the functions that rewrite a module with sites.
RECORDING = "cinn_like.frontend.reading:recording"
WITH_ANSWERS = "cinn_like.frontend.reading:with_answers"


@dataclass(frozen=True)
class PortableModule:
    """A module as a driver is given it."""

    text: str
    contents: Contents
    #: The same in StableHLO's versioned bytecode, if the compiler asks for a version.
    artifact: bytes | None = None
