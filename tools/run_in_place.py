"""Runs this Python on the checkout, with no install and no network, once it has every package that a command needs.

A package that it lacks is unpacked from a folder of wheels into build/, and put on PYTHONPATH. This needs no pip.
Usage: python tools/run_in_place.py --needs=report --wheels=DIR -- -m op_tests --backend=cuda
"""

import argparse
import contextlib
import hashlib
import importlib.metadata
import importlib.util
import os
import platform
import re
import shlex
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]

#: What every run of cases imports, and what a report and the simulator import beside that.
ALWAYS = ("absl-py", "chex", "jax", "ml-dtypes", "msgspec", "numpy", "packaging", "scipy", "tqdm")
FURTHER = {"report": ("jinja2",), "simulator": ("cramjam", "protobuf")}

_MODULES = {"absl-py": "absl", "ml-dtypes": "ml_dtypes", "protobuf": "google.protobuf"}


def has_plugin() -> bool:
    plugins = importlib.metadata.entry_points(group="jax_plugins")
    return _can_import("jax") and any("cuda" in plugin.name for plugin in plugins)


def requirements(names: Iterable[str]) -> dict[str, str]:
    """Each with the versions that pyproject.toml asks for, such as `>=0.19`."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = [*project["dependencies"], *project["optional-dependencies"]["simulator"]]
    versions = dict(re.findall(r"^([\w-]+)(.*)", "\n".join(listed), re.MULTILINE))
    return {name: versions[name] for name in names}


def _can_import(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # the package above it
        return False


def _version_of(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def _fits(version: str | None, allowed: str) -> bool:
    """A package that was built onto PYTHONPATH has no version to tell, and without `packaging` none can be read."""
    if version is None or not _can_import("packaging"):
        return True
    from packaging.specifiers import SpecifierSet

    return SpecifierSet(allowed).contains(version, prereleases=True)


def lacking_for(needs: Iterable[str]) -> dict[str, str]:
    """The requirements that this Python does not meet. `needs` are keys of `FURTHER`."""
    needed = requirements([*ALWAYS, *(name for each in needs for name in FURTHER[each])])
    return {
        name: allowed
        for name, allowed in needed.items()
        if not (_can_import(_MODULES.get(name, name)) and _fits(_version_of(name), allowed))
    }


def wheels_for(lacking: dict[str, str], folder: Path) -> dict[str, Path]:
    """The newest that this Python can load of each lacking package, and of whatever came along that it lacks too."""
    if not _can_import("packaging"):  # it is pure Python, so it can be imported from its wheel
        sys.path += map(str, folder.glob("packaging-*.whl"))
    if not _can_import("packaging"):
        return {}
    from packaging.tags import sys_tags
    from packaging.utils import InvalidWheelFilename, parse_wheel_filename

    loadable, found = set(sys_tags()), []
    for file in folder.glob("*.whl"):
        with contextlib.suppress(InvalidWheelFilename):
            name, version, _, tags = parse_wheel_filename(file.name)
            is_due = _fits(str(version), lacking[name]) if name in lacking else _version_of(name) is None
            if is_due and tags & loadable:
                found.append((version, str(name), file))
    return {name: file for _, name, file in sorted(found)}


def unpacked(wheels: Sequence[Path], under: Path) -> Path:
    """The folder goes by the wheels' names, so runs side by side share it."""
    folder = under / f"wheels-{hashlib.sha256(repr(sorted(x.name for x in wheels)).encode()).hexdigest()[:8]}"
    if not folder.exists():
        under.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=under) as scratch:
            for wheel in wheels:
                try:
                    with zipfile.ZipFile(wheel) as archive:
                        archive.extractall(Path(scratch, "packages"))
                except zipfile.BadZipFile as cause:
                    raise OSError(f"{wheel} is damaged ({cause}); copy it again") from None
            try:
                Path(scratch, "packages").rename(folder)
            except OSError:
                if not folder.exists():  # otherwise another run was first
                    raise
    return folder


def complaint(missing: dict[str, str], folder: Path) -> str:
    """The download covers every command, so that one trip is enough."""
    versions = {name: f" (it has {version})" for name in missing if (version := _version_of(name))}
    named = [name + allowed + versions.get(name, "") for name, allowed in missing.items()]
    python, machine = "{}.{}".format(*sys.version_info), platform.machine()
    glibc = [int(part) for part in re.findall(r"\d+", platform.libc_ver()[1])]
    systems = ["manylinux2014", "manylinux_2_28"] if glibc >= [2, 28] else ["manylinux2014"]
    download = ["pip", "download", "--dest=wheels", "--only-binary=:all:", f"--python-version={python}"]
    download += [f"--platform={system}_{machine}" for system in systems]
    download += [name + allowed for name, allowed in lacking_for(FURTHER).items()]
    return (
        f"error: {sys.executable} lacks {', '.join(named)}, and no wheel in {folder} serves.\n"
        f"On a machine with a network, run\n  {shlex.join(download)}\n"
        "and bring the folder `wheels` into this checkout, or name it with WHEELS=DIR.\n"
        "If this machine has a network, add VENV=.venv to install everything there.\n"
    )


def main() -> NoReturn:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--has-plugin", action="store_true", help="only exit 0 if jax has a CUDA plugin, and else 1")
    parser.add_argument("--needs", choices=FURTHER, action="append", default=[], help="what the command has")
    parser.add_argument("--wheels", type=Path, default=Path("wheels"), metavar="DIR")
    parser.add_argument("arguments", nargs="*", help="for Python")
    options = parser.parse_args()
    if options.has_plugin:
        parser.exit(int(not has_plugin()))
    lacking, folder = lacking_for(options.needs), options.wheels.expanduser()
    wheels = wheels_for(lacking, folder) if lacking else {}
    if missing := {name: allowed for name, allowed in lacking.items() if name not in wheels}:
        parser.exit(2, complaint(missing, folder))
    if wheels:
        try:
            packages = unpacked(list(wheels.values()), ROOT / "build")
        except OSError as cause:
            parser.exit(2, f"error: cannot unpack the wheels: {cause}\n")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
        print(f"note: {', '.join(sorted(wheels))} from {folder}. Other commands need PYTHONPATH={packages}", flush=True)
    os.execv(sys.executable, [sys.executable, *options.arguments])


if __name__ == "__main__":
    main()
