"""Opens the driver that a backend's name stands for, in the worker or under another interpreter."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

import jax
import jaxlib
import msgspec
from packaging.version import InvalidVersion, Version

from cinn_like.ir import Error, did_you_mean, require, schema
from cinn_like.profiles import is_backend_name
from ._backend import BUILT_IN, CLASSES, CUDA_HLO, JAX_PLATFORMS, WITHOUT_A_GPU, Backend, is_class
from ._environment import NO_KERNEL_RAN, Ability, Environment, FurtherPath
from ._recipe import PJRT_ON_DEVICES, Recipe
from ._remote import RemoteDriver
from .cuda import gpus_for, has_cuda_plugin, target_named
from .host import about
from .importing import driver_class

#: For devices that cost nothing to add: the CPU's, each of which is a few threads, and described ones.
_MOST_VIRTUAL_DEVICES = 256

#: JAX ignores its compilation cache on any other platform.
_CACHING_PLATFORMS = ("cpu", "gpu", "tpu", "neuron")


@dataclass(frozen=True)
class Facts:
    """What `host.about` finds."""

    name: str
    version: str
    device: str
    can_compile: bool
    #: The versions of JAX's plugins, and under another interpreter its own and that of its NumPy.
    packages: dict[str, str]
    abilities: frozenset[Ability] = frozenset({Ability.RUN})
    further_paths: tuple[FurtherPath, ...] = ()
    expand_chlo: bool = False
    stablehlo_version: str | None = None
    #: The versions of the jaxlib that the driver's process has loaded, if any, and of the StableHLO in it.
    jaxlib: str | None = None
    jaxlib_stablehlo: str | None = None


@dataclass(frozen=True)
class Opened:
    driver: Any
    facts: Facts
    environment: Environment


def open_driver(backend: Backend) -> Opened:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # several workers share a GPU
    if backend.python or is_class(backend.name):
        jax.config.update("jax_platforms", "cpu")  # this jax only traces, which makes a few arrays
    opening = _class if is_class(backend.name) else _described_gpu if backend.name in WITHOUT_A_GPU else _platform
    opened = opening(backend, RemoteDriver(backend.python) if backend.python else None)
    found, options = opened.environment, dict(backend.options)
    require(not options or found.can(Ability.OPTIONS), f"an XLA option means nothing to the backend {backend.name}")
    # A path that the user's own options decide on is no further one.
    paths = tuple(path for path in opened.facts.further_paths if options.keys().isdisjoint(path.options))
    return replace(opened, environment=replace(found, further_paths=paths))


def _made(recipe: Recipe, remote: RemoteDriver | None) -> tuple[Any, dict[str, Any]]:
    if remote is not None:
        return remote, remote.open(recipe)
    driver = driver_class(recipe.path)(**recipe.arguments)
    return driver, about(driver)


def _of_xla(name: str, facts: Facts, recipe: Recipe, **further: Any) -> Environment:
    """The versions come from the modules, since a jaxlib that was built onto PYTHONPATH has no package metadata."""
    versions = dict(jax=jax.__version__, jaxlib=facts.version) | facts.packages
    return Environment(name, facts.device, versions, facts.abilities, recipe=recipe, **further)


def _class(backend: Backend, remote: RemoteDriver | None) -> Opened:
    choice = str(backend.name)
    recipe = Recipe(CLASSES.get(choice, choice))
    try:
        driver, said = _made(recipe, remote)
    except Exception as cause:
        advice = " (the extra `iree` installs it)" if "No module named 'iree" in str(cause) else ""
        raise Error(f"cannot make the backend {choice}: {type(cause).__name__}: {cause}{advice}") from None
    versions = dict(jax=jax.__version__, jaxlib=jaxlib.__version__) | said["packages"]
    facts = _checked(said, f"the backend {choice} needs", taken=[*JAX_PLATFORMS, "gpu", "numpy", *versions])
    require(facts.can_compile or backend.only_lowers, f"the backend {choice} needs a method `compile`")
    versions = {facts.name: facts.version, **versions}
    found = Environment(facts.name, facts.device, versions, facts.abilities, class_path=choice, recipe=recipe)
    return Opened(driver, facts, replace(found, warnings=_no_cache(backend, f" on {facts.name}")))


def _checked(said: dict[str, Any], needs: str, taken: list[str]) -> Facts:
    name, version, target = map(said.get, ("name", "version", "stablehlo_version"))
    require(is_backend_name(name), f"{needs} a `name` in lower case, such as 'mine', not {name!r}")
    require(name not in taken, f"{needs} a `name` of its own, not {name!r}")
    try:
        Version(version if isinstance(version, str) else "")
    except InvalidVersion:
        raise Error(f"{needs} a `version` such as '1.2' or '0+3f2a9c1', not {version!r}") from None
    is_target = target is None or (isinstance(target, str) and re.fullmatch(r"\d+\.\d+\.\d+", target))
    require(is_target, f"{needs} a `stablehlo_version` such as '1.9.0', not {target!r}")
    try:
        facts = schema.convert(msgspec.to_builtins(said | dict(expand_chlo=bool(said.get("expand_chlo")))), Facts)
    except Error as cause:
        raise Error(f"{needs} another value: {cause}") from None
    takes_options = Ability.PASSES in facts.abilities or Ability.PTX in facts.abilities or facts.further_paths
    require(not takes_options or Ability.OPTIONS in facts.abilities, f"{needs} the ability 'options' too")
    return facts


def _no_cache(backend: Backend, where: str) -> tuple[str, ...]:
    return (f"--cache has no effect{where}",) if backend.cache else ()


def _described_gpu(backend: Backend, remote: RemoteDriver | None) -> Opened:
    name = str(backend.name)
    lack = f"the backend {name!r} needs JAX's CUDA plugin, which the extra `offline` installs"
    require(remote or has_cuda_plugin(), lack)
    made = "JudgedByHlo" if name == CUDA_HLO else "DescribedGpu"
    file, target = target_named(backend.target)
    recipe = Recipe(f"{__package__}.cuda.described:{made}", dict(target=target, devices=backend.devices))
    try:
        driver, said = _made(recipe, remote)
    except Exception as cause:
        raise Error(f"cannot use the GPU target in {file}: {cause}" + (f"; {lack}" if remote else "")) from None
    facts = schema.convert(said, Facts)
    warnings = _no_cache(backend, " with --python") if remote else ()
    if name == CUDA_HLO:
        return Opened(
            driver, facts, _of_xla(name, facts, recipe, compiles_for="cuda", warnings=(NO_KERNEL_RAN, *warnings))
        )
    found = _of_xla(name, facts, recipe, compiles_for="cuda", warnings=warnings, most_devices=_MOST_VIRTUAL_DEVICES)
    return Opened(driver, facts, found)


def _platform(backend: Backend, remote: RemoteDriver | None) -> Opened:
    name = "cuda" if backend.name == "gpu" else backend.name  # to JAX, "gpu" demands ROCm too
    own, gpus = gpus_for(backend.slot, backend.devices) if name in (None, "cuda") else (None, [])
    recipe = Recipe(PJRT_ON_DEVICES, dict(platform=name, slot=backend.slot, devices=backend.devices, gpus=own))
    try:
        driver, said = _made(recipe, remote)
    except Exception as cause:
        raise _unavailable(name, cause, backend.python) from None
    facts = schema.convert(said, Facts)
    most_workers: int | None = 1  # many devices admit one process
    most_devices = max(len(gpus), remote.call("count_devices") if remote else len(driver.devices))
    if facts.name == "cpu":
        most_workers, most_devices = None, _MOST_VIRTUAL_DEVICES
    elif facts.name == "cuda" and gpus:
        most_workers = len(gpus) * min(gpu.most_workers for gpu in gpus)
    if remote:
        warnings = _no_cache(backend, " with --python")
    else:
        caches = driver.own.platform in _CACHING_PLATFORMS
        warnings = () if caches else _no_cache(backend, f": JAX caches no programs for {facts.name}")
    most_devices = most_devices if Ability.BUFFERS in facts.abilities else 1
    found = _of_xla(facts.name, facts, recipe, warnings=warnings, most_workers=most_workers, most_devices=most_devices)
    return Opened(driver, facts, found)


def _unavailable(name: str | None, cause: Exception, python: str | None) -> Error:
    kind = type(cause).__name__  # of an exception under another interpreter, only the name is known
    if kind == "ModuleNotFoundError" or kind == "ImportError":
        return Error(f"{python or 'this Python'} cannot open a JAX platform, which needs jax 0.4.38 or later: {cause}")
    if name in (None, "cuda"):
        lacks = ["no NVIDIA GPU was found" if kind == "AssertionError" else str(cause)]  # jax asserts that there is one
        if python is None and not has_cuda_plugin():
            lacks.append("JAX's CUDA plugin is not installed (the extra cuda12 or cuda13 brings it)")
        advice = f"--backend={CUDA_HLO} checks the compiler for a GPU without one"
        return Error(f"the backend 'cuda' is not available: {', and '.join(lacks)}. {advice}")
    if name in JAX_PLATFORMS:
        return Error(f"the backend {name!r} is not available: {cause}")
    return Error(f"there is no backend {name!r}{did_you_mean(str(name), [*JAX_PLATFORMS, *BUILT_IN])}\n{cause}")
