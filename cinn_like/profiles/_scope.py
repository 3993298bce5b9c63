"""The backends and versions that an entry of a profile or of the known faults is for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
from packaging.specifiers import SpecifierSet

from cinn_like.ir import require, schema


def is_backend_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"[\w-]+", name, re.ASCII)) and name.islower()


def package_of(backend: str, versions: Mapping[str, str]) -> str:
    """Which of `versions` is the compiler's own. A JAX platform has only jaxlib's."""
    return backend if backend in versions else "jaxlib"


@dataclass(frozen=True)
class Scope:
    """What is left empty holds for all."""

    backends: tuple[str, ...] = ()
    #: Of the compiler.
    version: SpecifierSet = field(default_factory=SpecifierSet)
    jaxlib: SpecifierSet = field(default_factory=SpecifierSet)
    #: Of the jax that lowers. With `--python`, that is not the version of the jaxlib that compiles.
    jax: SpecifierSet = field(default_factory=SpecifierSet)

    @property
    def is_pinned(self) -> bool:
        """Whether it names one release of the compiler, which its author has then measured."""
        return any(each.operator in ("==", "===") and "*" not in each.version for each in self.version or self.jaxlib)

    def holds(self, backend: str, versions: Mapping[str, str]) -> bool:
        """With no `versions`, any will do."""
        asked = [(self.version, package_of(backend, versions)), (self.jaxlib, "jaxlib"), (self.jax, "jax")]
        fits = all(wanted.contains(versions[name], prereleases=True) for wanted, name in asked if name in versions)
        return fits and (not self.backends or backend in self.backends)


class ScopedTable(schema.Table, kw_only=True):
    """An entry of a file, with the keys that give its `Scope`."""

    backend: schema.Names | None = None
    version: SpecifierSet = msgspec.field(default_factory=SpecifierSet)
    jaxlib: SpecifierSet = msgspec.field(default_factory=SpecifierSet)
    jax: SpecifierSet = msgspec.field(default_factory=SpecifierSet)

    def __post_init__(self) -> None:
        are_names = all(map(is_backend_name, self.scope.backends))
        require(are_names, "`backend` must be a name in lower case, such as cpu or cuda")

    @property
    def scope(self) -> Scope:
        return Scope(tuple(schema.listed(self.backend)), self.version, self.jaxlib, self.jax)
