"""Failures that are the input's fault. Each says what went wrong, where, and how to fix it."""

import re
from collections.abc import Iterable

ROW = "\0row\0"


class LmfitError(Exception):
    """The command could not run. `code` names the kind of fault, and stays the same between releases."""

    def __init__(self, message: str, code: str, *details: object) -> None:
        # A subclass passes on all its arguments, so that it can be pickled.
        super().__init__(message, code, *details)
        self.message, self.code = message, code

    def __str__(self) -> str:
        first, newline, rest = self.message.partition("\n")
        return f"{first} [{self.code}]{newline}{rest}"


class Unfittable(LmfitError):
    """The rows are too few or too alike for the model. Under --by, this spoils only their group."""


class InvalidOption(LmfitError):
    """An option has a value that it cannot take, or does not go with another."""

    def __init__(self, message: str, code: str = "invalid_option") -> None:
        super().__init__(message, code)


class ColumnError(LmfitError):
    """The cells of one column cannot be read as they stand."""

    def __init__(self, message: str, code: str, column: str) -> None:
        super().__init__(message, code, column)
        self.column = column


class RowError(LmfitError):
    """A fault in one row of a part. Only the pass runner knows how many rows came before."""

    def __init__(self, message: str, code: str, position: int, column: str | None = None) -> None:
        super().__init__(message, code, position, column)
        self.position, self.column = position, column

    def at(self, place: str) -> LmfitError:
        message = self.message.replace(ROW, place)
        return LmfitError(message, self.code) if self.column is None else ColumnError(message, self.code, self.column)


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that it cannot steer a terminal or break a line."""
    if text.isprintable():
        return text
    unsafe = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    return re.sub(unsafe, lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str, most: int = 60) -> str:
    return f'"{text}"' if len(text) <= most else f'"{text[:most]}..."'


def listed(names: Iterable[str], most: int = 8) -> str:
    items = list(names)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def suggestion(name: str, known: Iterable[str], kind: str) -> str:
    """Offer the nearest known name, or list them when none is near."""
    import difflib

    by_case = {candidate.casefold(): candidate for candidate in known}
    if near := difflib.get_close_matches(name.casefold(), by_case, n=1):
        return f"Did you mean {by_case[near[0]]}?"
    return f"The {kind} are: {listed(by_case.values(), 20)}." if by_case else f"There are no {kind}."
