"""The error that every kind of bad input raises."""

import contextlib
import difflib
from collections.abc import Collection, Iterable, Iterator
from importlib.resources.abc import Traversable


class Error(ValueError):
    """A wrong shape, dtype, attribute, feed, flag or file. The message names the rule that was broken."""


class FatalError(Error):
    """No further case can run: the backend cannot start, or the run's files cannot be written."""


NOT_UTF_8 = "it is not UTF-8 text (Windows PowerShell's `>` writes UTF-16); save it as UTF-8"


def read_text(file: Traversable) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Error(NOT_UTF_8) from None


@contextlib.contextmanager
def prefix_errors(subject: str, kind: type[Error] = Error) -> Iterator[None]:
    """Raises an `OSError` or a `ValueError` again as `kind`, with `subject` before its message."""
    try:
        yield
    except (OSError, ValueError) as cause:
        raise kind(f"{subject}: {cause}") from None


def require(condition: object, rule: str) -> None:
    if not condition:
        raise Error(rule)


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """The end of a message about an unknown `name`; empty if nothing comes near."""
    near = difflib.get_close_matches(name, sorted(set(names)), n=3, cutoff=0.5)
    return f"; did you mean {' or '.join(near)}?" if near else ""


def require_known(name: str, names: Collection[str], complaint: str) -> None:
    if name not in names:
        raise Error(complaint + did_you_mean(str(name), names))
