"""A file's time columns, by which --se hac tells whether the file's order is that of time."""

from contextlib import suppress

from lmcli.errors import LmfitError
from lmcli.readers.frame import Need
from lmcli.readers.scan import Scan
from lmcli.readers.source import Source


def time_columns(scan: Scan) -> tuple[str, ...]:
    """Dates, timestamps, and numbers that are called year."""
    return tuple(
        name
        for name, kind in scan.kinds.items()
        if kind in ("date", "timestamp") or (kind == "number" and name.casefold() == "year")
    )


def all_time_columns(source: Source) -> tuple[str, ...]:
    """Also those that no formula names. They are judged by their first cells."""
    needs: dict[str, Need] = {}
    for position, name in enumerate(source.header.names):
        # A name that is repeated, or a column of a type that no model can use, is passed over.
        with suppress(LmfitError):
            source.first.kind(name, source.header.position(name, ""))
            needs |= {} if position in source.header.left_out else {name: Need(labels=True)}
    return time_columns(Scan.of(source, needs))
