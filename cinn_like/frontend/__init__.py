"""All that lies between our IR and StableHLO. Its modules import jax, but this file does not."""

from ._portable import PortableModule

#: The name by which the parent calls the reader in a worker. It takes a module's text or bytes.
READ = "cinn_like.frontend.reading:read"
