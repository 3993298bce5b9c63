"""Whether a report holds all that its runs set out to check."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ._settings import Run
from ._text import counted, first_few

_SHARDS_SHOWN = 8


def parts_of(run: Run, folder: object, recorded: int) -> list[dict[str, Any]]:
    """What a merged report keeps of each run in it. `recorded` is the number of records in this one."""
    if run["parts"]:
        return list(run["parts"])
    part = dict(folder=str(folder), cases=recorded, seed=run["seed"], shard=run["flags"].get("shard"))
    finished = run["finished"] and recorded >= (run["planned"] or 0)
    return [part | dict(planned=run["planned"], finished=finished, selection=_selection(run))]


def shortfall(run: Run, recorded: int) -> str | None:
    """What is missing because a run was cut off, if anything."""
    if run["planned"] is not None and recorded < run["planned"]:
        return f"stopped after {recorded:,} of {run['planned']:,} cases"
    if cut_off(parts_of(run, "", recorded)):
        return f"stopped after {counted(recorded, 'case')}, before its end"
    return None


def gaps(run: Run, recorded: int, subject: str = "") -> list[str]:
    """Why a report is incomplete. One shard is whole as it is, but a merge of shards must have them all."""
    found = [f"{subject} {stopped}".lstrip()] if (stopped := shortfall(run, recorded)) else []
    # A merge of version 1 does not list its parts.
    parts = run["parts"] or ([dict(shard=run["flags"].get("shard"))] if "merged" in run else [])
    if missing := missing_shards(parts):
        names = ", ".join(first_few(missing, _SHARDS_SHOWN))
        found.append(f"shard {names} is missing" if len(missing) == 1 else f"shards {names} are missing")
    return found


def cut_off(parts: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The parts that did not finish, unless a retry of the same cases did."""
    finished = [(part.get("selection"), part.get("shard")) for part in parts if part.get("finished")]
    return [p for p in parts if p.get("finished") is False and (p.get("selection"), p.get("shard")) not in finished]


def missing_shards(parts: Sequence[dict[str, Any]]) -> list[str]:
    """As `--shard` takes them. Shards complete each other only if they divide the same cases."""
    present = defaultdict(set)
    for part in parts:
        for index, count in shards_in(part.get("shard")):
            present[str(part.get("selection")), count].add(index)
    missing = {(n, index or n) for (_, n), held in present.items() for index in range(n) if index not in held}
    return [f"{index}/{count}" for count, index in sorted(missing)]


def shards_in(flag: object) -> list[tuple[int, int]]:
    """A merged run that lacks shards lists those that it has."""
    return [(int(i), int(n)) for i, n in re.findall(r"(\d+)/(\d+)", str(flag))]


def _selection(run: Run) -> str:
    """Equal for runs that choose the same cases, in whatever order their flags name them."""
    flags = run["flags"]
    chosen: dict[str, Any] = {name: sorted(set(map(str, flags.get(name) or ()))) for name in ("case", "op")}
    chosen |= {name: flags.get(name) for name in ("full", "smoke", "first", "programs")}
    chosen |= dict(filter=run.get("filter"), lines=run.get("lines"), modules=run.get("modules"), seed=run["seed"])
    return json.dumps({name: value for name, value in chosen.items() if value})
