"""How `--case` and the known-faults file name cases."""

import fnmatch
import re


def compile_pattern(item: str) -> re.Pattern[str]:
    """Matches the ids that `item` stands for: it is `Class`, `Class.test_<op>`, a full name or a glob."""
    if set(item) & set("*?["):
        return re.compile(fnmatch.translate(item))
    if "." not in item:
        return re.compile(re.escape(item) + r"\.")
    return re.compile(re.escape(item) + (r"\Z" if "__" in item else r"(__|\Z)"))
