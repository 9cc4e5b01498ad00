"""What every file format offers. A new format is one module with such a class, and one row in `source.READERS`."""

from collections.abc import Iterator
from typing import Any, Protocol

from lmcli.readers.decode import Decoder
from lmcli.readers.frame import Arrow, Kind
from lmcli.readers.header import Header
from lmcli.readers.part import Part
from lmcli.reports import Note


class Reader(Protocol):
    """One open file. `positions` says where each used column is, by the name that the user typed."""

    header: Header
    notes: tuple[Note, ...]
    # Whether 1.234 may mean a thousand in this file.
    continental: bool

    @property
    def schema(self) -> Any:
        """The columns as they are stored. Cells of text whose type is still to be judged are binary."""

    def kind(self, name: str, position: int) -> Kind | None:
        """The kind that the file states for a column, or None if it states none."""

    def first_cells(self, positions: dict[str, int], decoder: Decoder) -> dict[str, Arrow]:
        """For the columns whose cells decide their kind, the text of the first rows."""

    def parts(self, positions: dict[str, int], decoder: Decoder, every_column: bool) -> Iterator[Part]:
        """The rows, in pieces that decode on their own. The cuts must not depend on the number of threads."""
