"""The command line's choices, grouped by the layer that acts on them."""

from dataclasses import dataclass

PANELS = ("residuals", "qq", "scale-location", "leverage", "coefficients", "fit")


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
    sheet: str | None = None


@dataclass(frozen=True, eq=False)
class Running:
    threads: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True, eq=False)
class Input:
    paths: tuple[str, ...]
    reading: Reading = Reading()
    running: Running = Running()
    # The files that the command will write, none of which may be an input.
    outputs: tuple[str, ...] = ()
    progress: bool = False


@dataclass(frozen=True, eq=False)
class StandardErrors:
    se: str | None = None
    lags: int | None = None
    cluster: tuple[str, ...] = ()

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


@dataclass(frozen=True, eq=False)
class Applying:
    model: str
    where: str | None = None
    unseen: str = "error"


@dataclass(frozen=True, eq=False)
class Checking:
    checks: tuple[str, ...] = ()
    junit: str | None = None


@dataclass(frozen=True, eq=False)
class Output:
    format: str = "table"
    path: str | None = None
    level: float = 0.95
    digits: int = 4
    standardized: bool = False
    vif: bool = False
    quiet: bool = False
    table: str | None = None
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    # Each is TERM=Text.
    label: tuple[str, ...] = ()
    stars: tuple[float, ...] = (0.05, 0.01, 0.001)
