"""What the terminal can show, and the messages and progress bar that go to standard error."""

import locale
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, TextIO

from lmcli.errors import printable

_PLAIN_WIDTH = 80
_PATIENCE = 1.0
_IN_ASCII = frozendict({"R²": "R2", "η²": "eta2", " × ": " x "})
# The bars of a histogram, from none to the highest.
BARS = " ▁▂▃▄▅▆▇█"
_ASCII_BARS = str.maketrans(BARS, " ..::||##")


class Screen(NamedTuple):
    width: int = _PLAIN_WIDTH
    colour: bool = False
    encoding: str = "utf-8"

    @classmethod
    def of(cls, stream: TextIO) -> Screen:
        # Python writes UTF-8 even in the C locale, but the terminal there may not read it.
        ascii_locale = locale.getencoding().lower() in ("ascii", "us-ascii", "ansi_x3.4-1968")
        screen = cls(encoding="ascii" if ascii_locale else stream.encoding)
        if not stream.isatty():
            return screen
        colour = screen.unicode and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return screen._replace(width=max(40, shutil.get_terminal_size().columns), colour=colour)

    @classmethod
    def of_output(cls, path: str | None) -> Screen:
        return cls.of(sys.stdout) if path == "-" else cls()

    @property
    def unicode(self) -> bool:
        return self.encoding.lower().replace("-", "") == "utf8"

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, "backslashreplace")

    def spell(self, text: str) -> str:
        return self.encode(re.sub("R²|η²| × ", lambda mark: _IN_ASCII[mark[0]], text).translate(_ASCII_BARS)).decode(
            self.encoding
        )


def tell(message: str) -> None:
    text = "".join(printable(line) + "\n" for line in message.split("\n"))
    # A message that cannot be shown must not change the exit status.
    with suppress(OSError):
        sys.stderr.flush()
        sys.stderr.buffer.write(Screen.of(sys.stderr).encode(text))
        sys.stderr.buffer.flush()


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    drawn = [BarColumn()] if Screen.of(sys.stderr).unicode else []
    columns: tuple[Any, ...] = ("{task.description}", *drawn, TaskProgressColumn())
    return Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
    )


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[str, float | None], None]]:
    """Appears once the work has taken a second, and only on a terminal."""
    due = time.monotonic() + _PATIENCE
    wanted = wanted and sys.stderr.isatty()
    bar = None

    def advance(stage: str, share: float | None) -> None:
        nonlocal bar
        if bar is None and wanted and time.monotonic() > due:
            bar = shown.enter_context(_bar())
            bar.add_task(stage)
        if bar is not None:
            # Set directly, because `update` cannot take a total away. Without one, the bar pulses.
            task = bar.tasks[0]
            task.description, task.completed, task.total = stage, share or 0.0, None if share is None else 1.0

    with ExitStack() as shown:
        yield advance
