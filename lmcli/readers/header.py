"""Column names, and matching the names that a user types to them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from lmcli.errors import ColumnError, listed, suggestion
from lmcli.readers.labels import tidy_name


class UnknownColumn(ColumnError):
    """A file has no column of this name."""


def _dotted(name: str) -> str:
    """What `read.csv` would make of a name, in lower case."""
    valid = name if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X" + name
    return re.sub(r"[^\w.]", ".", valid).casefold()


def undecodable(text: str) -> bool:
    return bool(re.search("[\udc80-\udcff]", text))


class Header:
    """`left_out` are the positions that `.` does not stand for: row names, a stored index, nested columns."""

    def __init__(self, names: Sequence[str], left_out: Sequence[int] = ()) -> None:
        self.names = [tidy_name(name) for name in names]
        self.left_out = {*left_out, *(i for i, name in enumerate(self.names) if name in ("", "Unnamed: 0"))}
        self._exact = self._positions(self.names)

    @staticmethod
    def _positions(keys: Sequence[str]) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, key in enumerate(keys):
            positions[key].append(position)
        return positions

    @cached_property
    def _loose(self) -> tuple[dict[str, list[int]], ...]:
        return tuple(self._positions([fold(name) for name in self.names]) for fold in (str.casefold, _dotted))

    def matches(self, name: str) -> list[int]:
        name = tidy_name(name)
        if name in self._exact:
            return self._exact[name]
        by_case, by_dots = self._loose
        return by_case.get(name.casefold()) or by_dots.get(name.casefold(), [])

    def position(self, name: str, file: str) -> int:
        found = self.matches(name)
        if len(found) > 1:
            columns = listed(f"{self.names[i]} (column {i + 1})" for i in found)
            raise ColumnError(
                f"The name {name} fits more than one column of {file}: {columns}. Rename one.", "ambiguous", name
            )
        if not found:
            raise UnknownColumn(f"{file} has no column {name}. {self._advice(name)}", "unknown_column", name)
        if undecodable(self.names[found[0]]):
            message = f"The name of column {found[0] + 1} of {file} is not UTF-8. {ENCODING_ADVICE}"
            raise ColumnError(message, "encoding", name)
        return found[0]

    def _advice(self, name: str) -> str:
        if any(map(undecodable, self.names)) and not name.isascii():
            return f"Its header is not UTF-8. {ENCODING_ADVICE}"
        if any(re.fullmatch(r"[+-]?\d*[.,]?\d+", known) for known in self.names) and not any(
            known.isalpha() for known in self.names[1:]
        ):
            return "If its first line is data, use --no-header and call the columns V1, V2 and so on."
        advice = suggestion(name, filter(None, self.names), "columns")
        return advice if len(self.names) > 1 else f"{advice} If there are more, name the separator with --delimiter."


ENCODING_ADVICE = "Name the file's encoding, as in --encoding cp1252."
