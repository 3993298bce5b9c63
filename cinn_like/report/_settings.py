"""What a run was made with, by the names that a user knows."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from cinn_like.drivers import ELSEWHERE, described, is_jax_variable
from cinn_like.ir import require
from ._commands import command_of

#: The content of a run.json.
Run: TypeAlias = Mapping[str, Any]

#: Flags that say where files go and how fast, and nothing of the results.
_INCIDENTAL = ("report", "resume", "dump", "jobs", "python")
_UNSET = "not set"

#: The flags that name a file. run.json has a digest of each under the same name.
FILE_FLAGS = ("profile", "known_faults", "gpu_target", "inputs", "outputs")

_DIGEST = "digest of the "


def with_todays_backend(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 stored the default backend of `judge` as the path of a module that has since moved."""
    has_moved = flags.get("backend") == "cinn_like.backends._elsewhere:Elsewhere"
    return {**flags, "backend": ELSEWHERE} if has_moved else dict(flags)


def joined(values: Iterable[object]) -> str:
    """A setting of a report that several runs went into: each value once, also of those that were joined before."""
    return "; ".join(dict.fromkeys(part for value in values if value for part in str(value).split("; ")))


def settings_of(run: Run) -> dict[str, str]:
    """Without the flags that were not given."""
    flags = {name: value for name, value in run["flags"].items() if name not in (*_INCIDENTAL, "backend", "seed")}
    if not command_of(run).has_lines:  # elsewhere the limit only decides whether a case is refused
        flags.pop("max_elements", None)
        flags.pop("max_memory", None)
    return (
        {key: str(run[key]) for key in ("cinn_like", "command", "backend", "device")}
        | {name: str(version) for name, version in run["versions"].items()}
        | {key: str(run[key]) for key in ("python", "host", "seed") if key in run}
        | {name: str(value) for name, value in (run["environment"] or {}).items()}
        | {key: _spelled(run[key]) for key in ("filter", "files") if run.get(key)}
        | {as_flag(name): _spelled(value) for name, value in flags.items() if value}
        | {_DIGEST + name.replace("_", " "): str(digest) for name, digest in (run["digests"] or {}).items()}
    )


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _spelled(value: object) -> str:
    return "set" if value is True else ",".join(map(str, value)) if isinstance(value, list) else str(value)


def differences(runs: Sequence[Run]) -> dict[str, list[str]]:
    """The settings that are not the same in all runs, with each run's value."""
    settings = [settings_of(run) for run in runs]
    names = dict.fromkeys(name for each in settings for name in each)
    values = {name: [each.get(name, _UNSET) for each in settings] for name in names}
    # A report of version 1 does not say which variables were set, and one of version 2 has no digests.
    if any(run["environment"] is None for run in runs):
        values = {name: found for name, found in values.items() if not is_jax_variable(name)}
    if any(run["digests"] is None for run in runs):
        values = {name: found for name, found in values.items() if not name.startswith(_DIGEST)}
    return {name: found for name, found in values.items() if len(set(found)) > 1}


def headline(run: Run) -> str:
    return described(run["backend"], run["versions"])


def holds_its_profile(run: Run) -> bool:
    """Before version 3, a report had only the profile's path."""
    return run["profile"] is not None or not run["flags"].get("profile")


@contextlib.contextmanager
def profile_of(run: Run) -> Iterator[Path | None]:
    """A file with the run's profile, or None if it had none. `Error` if the report lacks it and the file is gone."""
    if run["profile"] is not None:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "profile.toml")
            copy.write_text(run["profile"], encoding="utf-8")
            yield copy
    elif path := run["flags"].get("profile"):
        is_there = Path(str(path)).is_file()
        require(is_there, f"the run's profile, {path}, is not there, and the report is too old to hold it")
        yield Path(path)
    else:
        yield None
