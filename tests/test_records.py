"""Cuts between rows are proved, whatever the quoting."""

import csv
import io
import random

import pytest

from lmcli.readers.delimited import records


def rows_of(data):
    return [row for row in csv.reader(io.StringIO(data.decode(), newline="")) if row]


@pytest.mark.parametrize("look_back", [4, 1 << 14])
def test_pieces_parse_as_the_whole_does(monkeypatch, look_back):
    monkeypatch.setattr(records, "_LOOK_BACK", look_back)
    generator = random.Random(3)
    for _ in range(500):
        data = "".join(generator.choices(['"', '""', ",", "\n", "\r\n", "a", "bc"], k=80)).encode()
        pieces = [piece for piece, *_ in records.chunks(io.BytesIO(data), b"", generator.randint(2, 30), b",")]
        assert b"".join(pieces) == data
        assert [row for piece in pieces for row in rows_of(piece)] == rows_of(data)


def test_a_piece_with_a_quote_is_never_said_to_have_none():
    generator = random.Random(4)
    for _ in range(500):
        data = "".join(generator.choices(['"', ",", "\n", "a"], [1, 10, 10, 30], k=80)).encode()
        start = generator.randint(0, 20)
        for piece, _, quotes in records.chunks(io.BytesIO(data[start:]), data[:start], generator.randint(2, 30), b","):
            assert (b'"' in piece) <= quotes <= (b'"' in data)
