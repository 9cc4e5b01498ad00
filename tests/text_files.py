"""A small simulated table, and ways to write it as text."""

import random

from tests.tables import assert_close, write

FORMULA = "price ~ size + city"
_random = random.Random(1)
ROWS = [
    [f"{_random.uniform(900, 3000):.2f}", f"{_random.uniform(-3, 30):.1f}", _random.choice(["Oslo", "Malmö", "Lyon"])]
    for _ in range(60)
]
HEADER = ["price", "size", "city"]
TOTAL = f"{sum(float(row[0]) for row in ROWS):.2f}"


def text(rows=ROWS, header=HEADER, separator=",", end="\n", cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in [header, *rows] if row is not None)


def changed(position, change, rows=None):
    """The rows with one column rewritten, in all of them or some."""
    return [
        [change(cell) if j == position and (rows is None or i in rows) else cell for j, cell in enumerate(row)]
        for i, row in enumerate(ROWS)
    ]


def with_memo(memos):
    return text([[*row, memos.get(i, "ok")] for i, row in enumerate(ROWS)], [*HEADER, "memo"])


def grouped(mark, decimal="."):
    return changed(0, lambda cell: f"{float(cell):,.2f}".translate({44: mark, 46: decimal}))


def inserted(line, at=40):
    lines = text().splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


def comma(cell):
    return cell.replace(".", ",")


def whole_thousands(mark):
    return changed(0, lambda cell: f"{round(float(cell)):,}".replace(",", mark))


def numbers_of(result):
    return {"coefficients": result["coefficients"], "fit": result["fit"], "rows": result["rows"]}


def assert_same(lmfit, content, *options, clean=None, formula=FORMULA, name="d.csv"):
    expected = lmfit.json(write("clean.csv", clean or text()), formula)
    found = lmfit.json(write(name, content), formula, *options)
    assert_close(found, numbers_of(expected))
    return found
