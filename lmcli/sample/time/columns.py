"""A file's time columns, by which --se hac tells whether the file's order is that of time."""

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
    header = source.header
    names = [name for i, name in enumerate(header.names) if name.isprintable() and header.matches(name) == [i]]
    usable = set(names) - {header.names[i] for i in header.left_out}
    return time_columns(Scan.of(source, {name: Need(labels=True) for name in names if name in usable}))
