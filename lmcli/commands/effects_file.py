"""The absorbed effects as a table, and as the file that --effects writes."""

import io
import os

import pyarrow as pa
from pyarrow import csv
lazy import pyarrow.parquet as pq

from lmcli.errors import InvalidOption
from lmcli.estimators.group_predictors import GroupPredictors, Saved, by_of
from lmcli.readers.frame import Arrow


def effects_table(model: Saved) -> Arrow:
    """With --by, the group's columns come first."""
    predictors = model.predictors if isinstance(model, GroupPredictors) else {(): model}
    tables = []
    for key, predictor in predictors.items():
        if not predictor.effects:
            raise InvalidOption('The model has no absorbed factors, as "y ~ x | firm" has.')
        own = predictor.effects().table()
        groups = [pa.repeat(value, len(own)) for value in key]
        tables.append(pa.table([*groups, *own.columns], [*by_of(model), *own.column_names]))
    return pa.concat_tables(tables)


def effects_file(table: Arrow, path: str) -> bytes:
    """CSV, unless the name ends as a TSV or Parquet file's does."""
    file, ending = io.BytesIO(), os.path.splitext(path)[1].lower()
    if ending == ".parquet":
        pq.write_table(table, file)
    else:
        options = csv.WriteOptions(delimiter="\t" if ending == ".tsv" else ",", quoting_header="none")
        csv.write_csv(table, file, options)
    return file.getvalue()
