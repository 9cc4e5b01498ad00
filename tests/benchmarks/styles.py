"""The ways a data set is saved: `python -m tests.benchmarks.styles SHAPE ROWS STYLE PATH [SEED]`."""

import json
import sys
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tests.benchmarks import data
from tests.workbooks import write_workbook


def _text(table, separator=",", cell=lambda column: column, header=False):
    columns = [column.cast(pa.string()).combine_chunks().fill_null("") for column in table.columns]
    if header:
        named = zip(table.column_names, columns, strict=True)
        columns = [pa.concat_arrays([pa.array([name]), column]) for name, column in named]
    lines = pc.binary_join_element_wise(*map(cell, columns), separator)
    return ("\n".join(lines.to_pylist()) + "\n").encode()


def _csv(tables, path, _rows, opener=pa.OSFile, **layout):
    with opener(str(path), "wb") as file:
        for index, table in enumerate(tables):
            file.write(_text(table, header=index == 0, **layout))


def _thousands(column):
    return pc.replace_substring_regex(column, r"^(-?\d+)(\d{3}(\.\d+)?)$", r'"\1,\2"')


def _dollars(tables, path, _rows):
    with path.open("wb") as file:
        for index, table in enumerate(tables):
            for name in ("y", "x1", "x2"):
                amounts = pc.replace_substring_regex(_thousands(table[name].cast(pa.string())), r'^("?-?)', r"\1$")
                table = table.set_column(table.column_names.index(name), name, amounts)
            file.write(_text(table, header=index == 0))


def _slices(tables, size):
    return (table.slice(start, size) for table in tables for start in range(0, len(table), size))


def _blank_rows(tables, path, _rows):
    with path.open("wb") as file:
        for index, table in enumerate(_slices(tables, 1000)):
            file.write(_text(table, header=index == 0))
            file.write(b"," * (table.num_columns - 1) * (index % 2) + b"\n")


def _total_row(tables, path, _rows):
    totals = 0.0
    with path.open("wb") as file:
        for index, table in enumerate(tables):
            file.write(_text(table, header=index == 0))
            totals += table.drop_columns("g").to_batches()[0].to_tensor().to_numpy().sum(axis=0)
        file.write(("Total," + ",".join(f"{total:.5f}" for total in totals) + "\n").encode())


def _parts(tables, path, rows):
    path.mkdir(exist_ok=True)
    for index, table in enumerate(_slices(tables, rows // 500)):
        (path / f"part-{index:03}.csv").write_bytes(_text(table, header=True))


def _parquet(tables, path, rows, group_rows=None):
    chunks = -(-(group_rows or rows) // data.CHUNK)
    group = list(islice(tables, chunks))
    with pq.ParquetWriter(path, group[0].schema) as writer:
        while group:
            writer.write_table(pa.concat_tables(group), row_group_size=rows)
            group = list(islice(tables, chunks))


def _json_lines(tables, path, _rows):
    with path.open("w") as file:
        for table in tables:
            file.writelines(json.dumps(row, separators=(",", ":")) + "\n" for row in table.to_pylist())


def _workbook(tables, path, _rows):
    table = pa.concat_tables(tables)
    write_workbook(path, {"Sheet1": [table.column_names, *zip(*table.to_pydict().values(), strict=True)]})


STYLES = {
    "plain.csv": _csv,
    "plain.csv.gz": partial(_csv, opener=lambda path, _: pa.CompressedOutputStream(path, "gzip")),
    "quoted.csv": partial(_csv, cell=lambda column: pc.binary_join_element_wise('"', column, '"', "")),
    "semicolons.csv": partial(_csv, separator=";", cell=lambda cells: pc.replace_substring(cells, ".", ",")),
    "thousands.csv": partial(_csv, cell=_thousands),
    "dollars.csv": _dollars,
    "aligned.txt": partial(_csv, separator=" ", cell=lambda column: pc.utf8_lpad(column, 9)),
    "blank-rows.csv": _blank_rows,
    "total-row.csv": _total_row,
    "lines.jsonl": _json_lines,
    "sheet.xlsx": _workbook,
    "parts": _parts,
    "groups.parquet": partial(_parquet, group_rows=1_000_000),
    "one-group.parquet": _parquet,
}

if __name__ == "__main__":
    shape, rows, style, path, *seed = sys.argv[1:]
    STYLES[style](data.chunks(shape, int(rows), *map(int, seed)), Path(path), int(rows))
