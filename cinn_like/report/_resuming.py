"""Whether a run may go on with an earlier one, and which of that one's results it may keep."""

import json
from collections.abc import Callable
from typing import Any, TypeAlias

from cinn_like.checking import Verdict
from cinn_like.version import __version__
from ._commands import command_of
from ._record import Record
from ._settings import FILE_FLAGS, Run, as_flag

#: Gives a record of the earlier run as it stands today, or None if what it was made from has changed.
Revision: TypeAlias = Callable[[Record], Record | None]

#: Flags that change no result.
_INCIDENTAL = ("report", "resume", "max_elements", "max_memory")

#: These verdicts depend on a release's known faults and limits, so another release checks such cases again.
_OF_THEIR_RELEASE = (Verdict.KNOWN, Verdict.FIXED, Verdict.UNCHECKED, Verdict.INCONCLUSIVE)


def is_tried_again(record: Record, old: Run) -> bool:
    is_of_another_release = old["cinn_like"] != __version__
    return record.verdict == Verdict.BROKEN or (is_of_another_release and record.verdict in _OF_THEIR_RELEASE)


def obstacles(old: Run, new: Run) -> list[str]:
    """Why `new` is not the same run as `old`."""
    # A file is compared by its digest and not by its path, since it may have moved.
    ignored = set(FILE_FLAGS).intersection(old["digests"] or (), new["digests"]).union(_INCIDENTAL)
    if command_of(new).has_lines:  # where the limit decides which lines are skipped
        ignored.remove("max_elements")

    def settings(run: Run) -> dict[str, Any]:
        flags = {as_flag(name): value for name, value in run["flags"].items() if name not in ignored}
        variables = {} if old["environment"] is None else run["environment"]
        return {**{key: run[key] for key in ("command", "backend", "device")}, **run["versions"], **variables, **flags}

    before, now = settings(old), settings(new)
    changed = [name for name in before | now if (before.get(name) or None) != (now.get(name) or None)]
    found = [f"{name} was {json.dumps(before.get(name))} and is now {json.dumps(now.get(name))}" for name in changed]
    return found + _changed_files(old, new)


def _changed_files(old: Run, new: Run) -> list[str]:
    before, now = old["digests"], new["digests"] or {}
    if before is None:
        given = [name for name in now if name not in FILE_FLAGS or new["flags"].get(name)]
        return [f"the report is too old to tell whether {_named(name, new)} has changed" for name in given]
    # A flag that only one of the runs has is among the changed settings.
    told = {name for name in FILE_FLAGS if old["flags"].get(name) != new["flags"].get(name)} - (before.keys() & now)
    changed = [name for name in before | now if before.get(name) != now.get(name) and name not in told]
    return [f"{_named(name, new)} is not what the run began with" for name in changed]


def _named(name: str, run: Run) -> str:
    if path := run["flags"].get(name):
        return f"the content of {as_flag(name)}={path}"
    return "the suite's list of known faults" if name == "known_faults" else f"the {name}"
