"""What the ending of a file's name says of it."""

from pathlib import PurePath

COMPRESSIONS = (".gz", ".gzip", ".bz2", ".zst", ".xz", ".zip")
PARQUET = (".parquet", ".pq")
ARROW = (".arrow", ".arrows", ".feather", ".ipc")
STATISTICAL = (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt")
# How such files start, by which they are known on a pipe.
STATISTICAL_STARTS = frozendict(
    {
        ".dta": rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0",
        ".sav": rb"\$FL[23]@",
        ".sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
        ".xpt": rb"HEADER RECORD\*{7}LIB",
    }
)
JSON = (".jsonl", ".ndjson", ".json")
DELIMITED = (".csv", ".tsv")
# In a folder or an archive, these count only when there is no other data, since they often describe it.
DOCUMENTS = (".json", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# What marks data. A file of these that no reader takes must not be left out of a folder in silence.
DATA = (
    *DELIMITED, ".jsonl", ".ndjson", *PARQUET, *ARROW, *STATISTICAL, ".7z", ".avro", ".br", ".deflate", ".lz", ".lz4",
    ".lzma", ".lzo", ".orc", ".rar", ".snappy", ".sz", ".tar", ".tgz", ".z", ".zstd",
)  # fmt: skip


def endings(name: str) -> tuple[str, str | None]:
    """The ending that tells of the content, and the one after it, if any, that tells of its compression."""
    path = PurePath(name.lower())
    if path.suffix in COMPRESSIONS:
        return PurePath(path.stem).suffix, path.suffix
    return path.suffix, None
