"""The file that --effects writes."""

import io
import os

from pyarrow import csv
lazy import pyarrow.parquet as pq

from lmcli.readers.frame import Arrow


def effects_file(table: Arrow, path: str) -> bytes:
    """CSV, unless the name ends as a TSV or Parquet file's does."""
    file, ending = io.BytesIO(), os.path.splitext(path)[1].lower()
    if ending == ".parquet":
        pq.write_table(table, file)
    else:
        options = csv.WriteOptions(delimiter="\t" if ending == ".tsv" else ",", quoting_header="none")
        csv.write_csv(table, file, options)
    return file.getvalue()
