"""The profile that a run was made with."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cinn_like.ir import require
from ._settings import Run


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
        require(
            Path(str(path)).is_file(), f"the run's profile, {path}, is not there, and the report is too old to hold it"
        )
        yield Path(path)
    else:
        yield None
