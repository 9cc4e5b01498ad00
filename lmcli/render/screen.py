"""What the terminal can show, and the messages and progress bar that go to standard error."""

import locale
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TextIO

from lmcli.errors import printable

_PLAIN_WIDTH = 80
_PATIENCE = 1.0


class Screen(NamedTuple):
    width: int = _PLAIN_WIDTH
    colour: bool = False
    encoding: str = "utf-8"

    @classmethod
    def of(cls, stream: TextIO) -> "Screen":
        # Python writes UTF-8 even in the C locale, but the terminal there may not read it.
        ascii_locale = locale.getencoding().lower() in ("ascii", "us-ascii", "ansi_x3.4-1968")
        screen = cls(encoding="ascii" if ascii_locale else stream.encoding)
        if not stream.isatty():
            return screen
        colour = screen.unicode and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return screen._replace(width=max(40, shutil.get_terminal_size().columns), colour=colour)

    @classmethod
    def of_output(cls, path: str | None) -> "Screen":
        return cls() if path else cls.of(sys.stdout)

    @property
    def unicode(self) -> bool:
        return self.encoding.lower().replace("-", "") == "utf8"

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, "backslashreplace")


def tell(message: str) -> None:
    text = "".join(printable(line) + "\n" for line in message.split("\n"))
    sys.stderr.flush()
    sys.stderr.buffer.write(Screen.of(sys.stderr).encode(text))
    sys.stderr.buffer.flush()


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[str, float | None], None]]:
    """Appears once the work has taken a second, and only on a terminal."""
    if not wanted or not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    due = time.monotonic() + _PATIENCE
    with ExitStack() as shown:
        bars: list[tuple[Any, Any]] = []

        def advance(stage: str, share: float | None) -> None:
            if not bars and time.monotonic() > due:
                from rich.console import Console
                from rich.progress import Progress

                bar = Progress(
                    console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
                )
                bars.append((shown.enter_context(bar), bar.add_task(stage, total=None)))
            for bar, task in bars:
                bar.update(task, description=stage, completed=share, total=share and 1.0)

        yield advance
