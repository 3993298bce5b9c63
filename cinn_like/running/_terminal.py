"""How every command treats its terminal, and how it ends on bad input."""

import io
import signal
import sys
import time
from collections.abc import Mapping

from cinn_like.checking import Verdict
from cinn_like.report import REFUSED, printable

BAD_INPUT = 2
INTERRUPTED = 128 + signal.SIGINT

_SECONDS_BETWEEN_LINES = 15

_BAR = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}, {remaining} left{postfix}"
_LINE = "{percentage:3.0f}% {n_fmt}/{total_fmt} in {elapsed}, {remaining} left{postfix}"
_OPEN_ENDED = "{n_fmt} in {elapsed}{postfix}"


def escape_what_the_terminal_cannot_show() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_error(error: object) -> None:
    print(printable(f"error: {error}"), file=sys.stderr)


class Progress:
    """Shows how far a run is: a bar on a terminal, and a plain line now and then in a log."""

    def __init__(self, total: int | None, counts: Mapping[str, int]) -> None:
        """`total` is how many cases are still to run, if that is known. `counts` is read as it changes."""
        from tqdm import tqdm  # late, so that --list need not wait for it

        self._counts = counts
        self._stream = sys.stdout
        self._on_terminal = self._stream.isatty()
        self._last_line = time.monotonic()
        self._bar = tqdm(
            total=total,
            file=self._stream,
            bar_format=_OPEN_ENDED if total is None else _BAR if self._on_terminal else _LINE,
            delay=0 if self._on_terminal else float("inf"),  # so that tqdm never draws in a log
            dynamic_ncols=self._on_terminal,
            leave=False,
            miniters=1,
            smoothing=0,
        )

    def advance(self) -> None:
        counts = [f"{count} {verdict}" for verdict in (*Verdict, REFUSED) if (count := self._counts.get(verdict))]
        self._bar.set_postfix_str(", ".join(counts), refresh=False)
        self._bar.update()
        if not self._on_terminal and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.say(str(self._bar))

    def say(self, text: str) -> None:
        """Print above the bar."""
        if self._on_terminal:
            self._bar.write(text, file=self._stream)
        else:
            print(text, file=self._stream, flush=True)

    def close(self) -> None:
        self._bar.close()


class LongCheck:
    """Says on stderr, now and then, how far the check of one program is. A quick one says nothing."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._started = self._last_line = time.monotonic()

    def __call__(self, stage: str) -> None:
        if (now := time.monotonic()) - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            line = f"{self._name}: {stage}, after {now - self._started:.0f} s"
            print(printable(line), file=sys.stderr, flush=True)
