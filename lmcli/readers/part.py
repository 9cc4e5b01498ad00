"""What the pass runner needs of a piece of input."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lmcli.readers.frame import Arrow, Frame
from lmcli.readers.totals.closing import ClosingTotal
from lmcli.reports import Note


@dataclass(frozen=True, kw_only=True)
class Part:
    """Rows that can be decoded on their own, in any thread or on another machine."""

    file: str = ""
    # The share of all the input that has been read with this part, if that is known.
    progress: float | None = None
    # The file's key=value folders.
    constants: tuple[tuple[str, str], ...] = ()
    notes: tuple[Note, ...] = ()
    # A total that followed its rows.
    closing_total: ClosingTotal | None = None

    def pieces(self) -> Iterator[Part]:
        """The part as pieces that each give one frame of bounded size."""
        yield self

    def frame(self) -> Frame:
        raise NotImplementedError

    def texts(self, name: str) -> Arrow | None:
        """A used column's cells as text, if they are what decides its kind."""
        return None

    def cells(self) -> Arrow:
        """A table of all the columns, as the file has them."""
        raise NotImplementedError

    def portable(self) -> Any:
        """The part as it should travel to another machine."""
        return self
