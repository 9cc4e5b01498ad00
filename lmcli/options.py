"""A command's options, grouped by the layer that acts on them."""

from dataclasses import dataclass
from typing import Protocol

METHODS = ("stepwise", "subsets", "lasso")
CRITERIA = ("aic", "bic")
MOST_FOLDS = 20_000
PANELS = ("residuals", "qq", "scale-location", "leverage", "coefficients", "fit")
ADJUSTMENTS = ("tukey", "dunnett", "holm", "bonferroni", "none")
# Each format with the file endings that choose it. The first is the default.
REPORT_FORMATS = frozendict(
    table=".txt", json=".json", csv=".csv", markdown=".md .markdown", latex=".tex", html=".html .htm"
)
ROW_FORMATS = frozendict(csv=".csv", tsv=".tsv", jsonl=".jsonl .ndjson", parquet=".parquet .pq")
PREDICTION_FORMATS = ROW_FORMATS | REPORT_FORMATS
PLOT_FORMATS = frozendict(text=".txt", png=".png", svg=".svg", pdf=".pdf")


class ArrowStream(Protocol):
    """A table in memory, such as one of pandas, polars, DuckDB or pyarrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


@dataclass(frozen=True, eq=False)
class Reading:
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    skip: int | None = None
    na: tuple[str, ...] = ()
    date_format: str | None = None
    no_header: bool = False
    escape: str | None = None
    first_year: int | None = None
    totals: str | None = None
    sheet: str | None = None


@dataclass(frozen=True, eq=False)
class Input:
    sources: tuple[str | ArrowStream, ...]
    reading: Reading = Reading()
    threads: int | None = None
    scheduler: str | None = None
    # The files that the command will write, none of which may be an input.
    outputs: tuple[str, ...] = ()
    progress: bool = False


@dataclass(frozen=True, eq=False)
class StandardErrors:
    se: str | None = None
    lags: int | None = None
    cluster: tuple[str, ...] = ()
    bootstrap: int | None = None
    seed: int = 1

    @property
    def type(self) -> str:
        return "cluster" if self.cluster else self.se or "classical"

    @property
    def robust(self) -> bool:
        return self.type != "classical"


@dataclass(frozen=True, eq=False)
class Specification:
    formulas: tuple[str, ...]
    where: str | None = None
    weights: str | None = None
    by: tuple[str, ...] = ()
    errors: StandardErrors = StandardErrors()
    time: str | None = None
    panel: str | None = None
    own_rows: bool = False
    cv: int | None = None
    cv_by: str | None = None


@dataclass(frozen=True, eq=False)
class Comparing:
    """Which marginal means are wanted, and how they are compared."""

    of: str
    within: str | None = None
    control: str | None = None
    adjust: str | None = None
    slope: str | None = None
    at: tuple[str, ...] = ()

    @property
    def method(self) -> str:
        return self.adjust or ("tukey" if self.control is None else "dunnett")


@dataclass(frozen=True, eq=False)
class Applying:
    where: str | None = None
    # In place of the model's own.
    weights: str | None = None
    unseen: str = "error"

    @property
    def skip_unseen(self) -> bool:
        return self.unseen == "missing"


@dataclass(frozen=True, eq=False)
class Checking:
    check: tuple[str, ...] = ()
    junit: str | None = None


@dataclass(frozen=True, eq=False)
class Output:
    format: str = "table"
    # A file, "-" for standard output, or None to write nothing.
    path: str | None = None
    level: float = 0.95
    digits: int = 4
    standardized: bool = False
    vif: bool = False
    table: str | None = None
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    # Each is TERM=Text.
    label: tuple[str, ...] = ()
    stars: tuple[float, ...] = (0.05, 0.01, 0.001)
