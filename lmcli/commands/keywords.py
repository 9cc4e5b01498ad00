"""The keywords that commands share. Each is the option of the same name; None is the same as leaving it out."""

from collections.abc import Sequence
from os import PathLike
from typing import TypedDict

from lmcli.options import ArrowStream

type Path = str | PathLike[str]
type Data = Path | ArrowStream | Sequence[Path]
# An option that can be repeated takes one value or several.
type Texts = str | Sequence[str]


class InputKeywords(TypedDict, total=False):
    delimiter: str
    decimal: str
    thousands: str
    encoding: str
    skip: int
    na: Texts
    date_format: str
    no_header: bool
    escape: str
    first_year: int
    totals: str
    sheet: str
    threads: int
    scheduler: str
    progress: bool


class ModelKeywords(InputKeywords, total=False):
    where: str
    weights: str
    time: str
    panel: str


class ErrorKeywords(TypedDict, total=False):
    se: str
    lags: int
    cluster: Texts


class FoldKeywords(TypedDict, total=False):
    cv: int
    cv_by: str
    seed: int


class OutputKeywords(TypedDict, total=False):
    output: Path
    format: str


class TableKeywords(OutputKeywords, total=False):
    digits: int
    table: str
    keep: Texts
    drop: Texts
    label: Texts
    stars: str | Sequence[float]


class LevelKeywords(TypedDict, total=False):
    level: float


class CheckKeywords(TypedDict, total=False):
    check: Texts
    junit: Path


class ApplyingKeywords(InputKeywords, total=False):
    where: str
    weights: str
    unseen: str
