"""A JSON document as lines: an array of objects, an object that holds one, or objects spread over several lines."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

from lmcli.errors import LmfitError, quoted
from lmcli.readers.header import ENCODING_ADVICE, Header
from lmcli.readers.jsonl.records import leaves

_FILLED, _COMMA = re.compile(r"\S"), re.compile(r"\s*(?:(,)\s*|\]\s*)")
_DECODER = json.JSONDecoder()


def _gap_end(text: str, start: int) -> int:
    return found.start() if (found := _FILLED.search(text, start)) else len(text)


def _records(text: str, wanted: Sequence[str], file: str) -> Iterator[str]:
    """One element is decoded at a time, since Python's objects take many times the room of their text."""
    first = start = _gap_end(text, 0)
    in_array = False
    while start < len(text) or in_array:
        if not in_array and text[start] == "[":
            start = _gap_end(text, start + 1)
            if not (in_array := not text.startswith("]", start)):
                start = _gap_end(text, start + 1)
            continue
        value, end = _DECODER.raw_decode(text, start)
        if not isinstance(value, dict):
            message = f"{file} should hold an object for each row, but has {text[start:end][:60]}."
            raise LmfitError(f"{message} Save it as records, or as CSV.", "invalid_json")
        if start == first and _gap_end(text, end) == len(text):
            yield from map(json.dumps, _rows_in(value, wanted, file))
        else:
            yield text[start:end].replace("\n", " ")
        if not in_array:
            start = _gap_end(text, end)
        elif separator := _COMMA.match(text, end):
            start, in_array = separator.end(), bool(separator[1])
        else:
            raise json.JSONDecodeError("Expecting ',' or ']'", text, end)


def _rows_in(whole: dict[str, Any], wanted: Sequence[str], file: str) -> list[Any]:
    """A lone object is one row, unless it wraps the rows, as the answers of web services do."""

    def merit(rows: list[Any]) -> tuple[int, int]:
        header = Header([".".join(path) for path, _ in leaves(rows[0])])
        return sum(bool(header.matches(name)) for name in wanted), len(rows)

    lists = [v for _, v in leaves(whole) if isinstance(v, list) and v and all(isinstance(row, dict) for row in v)]
    best = max([[whole], *lists], key=merit)
    if best[0] is whole and not merit(best)[0] and all(isinstance(v, list | dict) for v in whole.values()):
        advice = 'Save it with an object for each row, as pandas does with orient="records".'
        raise LmfitError(f"{file} holds one JSON object, and no rows. {advice}", "invalid_json")
    if sum(merit(rows)[0] == merit(best)[0] for rows in lists) > 1 and best[0] is not whole and wanted:
        raise LmfitError(f"{file} holds more than one array of such rows. Save the one to fit alone.", "invalid_json")
    return best


def as_lines(data: bytearray, wanted: Sequence[str], file: str) -> Iterator[bytes]:
    try:
        for lines in batched(_records(data.decode(), wanted, file), 1000, strict=False):
            yield "\n".join([*lines, ""]).encode()
    except UnicodeError:
        raise LmfitError(f"{file} is not UTF-8. {ENCODING_ADVICE}", "encoding") from None
    except json.JSONDecodeError as error:
        found = quoted(error.doc[error.pos : error.pos + 61].partition("\n")[0])
        message = f"{file} is not valid JSON at line {error.lineno}, column {error.colno}: {found}. {error.msg}."
        cut = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
        raise LmfitError(f"{file} is cut short: its JSON does not end." if cut else message, "invalid_json") from None
    except (ValueError, RecursionError) as error:
        raise LmfitError(f"{file} has JSON that cannot be read: {error}.", "invalid_json") from None
