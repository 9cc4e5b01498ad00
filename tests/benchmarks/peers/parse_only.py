"""parse_only.py DATA THREADS: parse a CSV file of numbers and labels in byte ranges, and keep nothing."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
from pyarrow import csv

RANGE = 4 << 20
path, threads = sys.argv[1:]
pool = ThreadPoolExecutor(int(threads))


def each_table(task, **stated):
    """The task's results, which are found on the threads. Some columns' types may be stated."""
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        names = file.readline().decode().strip().split(",")
        cuts = [file.tell()]
        labels = [cell[:1].isalpha() for cell in file.readline().split(b",")]
        while cuts[-1] < size:
            file.seek(cuts[-1] + RANGE)
            file.readline()
            cuts.append(min(file.tell(), size))

    reading = csv.ReadOptions(column_names=names, use_threads=False)
    types = [pa.dictionary(pa.int32(), pa.binary()) if label else pa.float64() for label in labels]
    converting = csv.ConvertOptions(column_types=dict(zip(names, types, strict=True)) | stated, null_values=[])
    parsing = csv.ParseOptions(quote_char=False)

    def parse(start, end):
        with pa.OSFile(path) as file:
            file.seek(start)
            return task(csv.read_csv(file.read_buffer(end - start), reading, parsing, converting))

    return pool.map(parse, cuts, cuts[1:])


if __name__ == "__main__":
    print(f"nobs\t{sum(each_table(len))}")
