"""--time and --panel: what puts the rows in order, and how to read it from a frame."""

import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats
from lmcli.errors import ROW, LmfitError, RowError, quoted
from lmcli.formula.calendar import local_days
from lmcli.formula.evaluate import Evaluator, function_of, references
from lmcli.formula.keys import key_name, key_references, key_values, named_key, row_key
from lmcli.formula.lags import first_lag
from lmcli.formula.parser import parse
from lmcli.formula.terms import term_label
from lmcli.formula.tree import Node, column
from lmcli.formula.values import Factor, Numeric, Value
from lmcli.readers.frame import Frame, Labels, Need
from lmcli.reports import Note
from lmcli.sample.time.step import Notation, Step

# Columns that frames gain: each row's period, counted from 0, and the number of the run of one unit's rows it is in.
PERIOD, RUN = "\0period", "\0run"
_YEAR_AND_PART = r"^(?P<year>\d{4})(?:[-/ :]?[Qq](?P<quarter>[1-4])|(?:[-/]|[-: ]?[Mm])(?P<month>0?[1-9]|1[0-2]))$"


@dataclass(frozen=True, eq=False)
class TimeOrder:
    """With no `time`, the order is the file's. The fields from `step` on are found from the rows."""

    time: Node | None = None
    panel: tuple[Node, ...] = ()
    # Whether the file's order is to be checked against its own time columns, which are then the `watched`.
    watching: bool = False
    # Whether rows may share a time, as when only each period's totals matter.
    pooled: bool = False
    step: Step | None = None
    watched: tuple[str, ...] = ()
    # The --by columns, if each group turned out to be a series of its own.
    series: tuple[Node, ...] = ()
    last_period: int = 0
    # A row's position is its run and its period times these. Both are 0 if the rows are in no order.
    run_weight: float = 0.0
    period_weight: float = 0.0

    def __post_init__(self) -> None:
        for call in (node for node in (self.time.walk() if self.time else ()) if node.kind == "call"):
            if function_of(call).learn or first_lag([call]):
                raise call.error(f"--time takes a column, or arithmetic on one row, and not {call.text}().")

    @property
    def counts_rows(self) -> bool:
        return self.time is None or self.time.is_call("row_number")

    @property
    def is_file_order(self) -> bool:
        """Then frames gain no columns: the rows in use are simply counted."""
        return not (self.time or self.panel)

    def needed(self, frame: Frame) -> list[tuple[Node, Value]]:
        """What a row must have, to have a place in time."""
        if PERIOD not in frame.columns or frame.columns[PERIOD].finite:
            return []
        units = [(node, key_values(node, frame)) for node in (*self.series, *self.panel)]
        return [*units, *([(self.time, _with_gaps(self.times(frame)))] if self.time else [])]

    def references(self) -> Iterator[tuple[Node, Need]]:
        yield from references(self.time) if self.time else ()
        yield from ((column(name), Need(values=True)) for name in self.watched)
        yield from (*key_references(node) for node in (*self.series, *self.panel))

    def units(self, frame: Frame) -> Labels | None:
        labels = [key_values(node, frame).labels for node in (*self.series, *self.panel)]
        return reduce(Labels.crossed, labels) if labels else None

    def times(self, frame: Frame) -> Numeric:
        """Text such as 2024Q1 or 2024-03 becomes the number of its first month, 202401 or 202403."""
        assert self.time
        value = Evaluator(frame, {}, comparing=True).column(self.time)
        if isinstance(value, Factor):
            value = _months(self.time, value.labels, frame)
        if value.kind == "logical":
            raise self.time.error(f"--time needs numbers or dates, and {self.time.label} is logical.", "not_dates")
        if not value.finite and (infinite := np.isinf(value.values)).any():
            message = f"The time {self.time.label} is infinite in {ROW}. Name it as missing with --na."
            raise RowError(message, "not_finite", int(frame.positions[infinite.argmax()]))
        return value

    def positions(self, periods: Floats, runs: Floats | None) -> Floats:
        if not (self.run_weight or self.period_weight):
            return np.broadcast_to(0.0, periods.shape)
        return periods * self.period_weight + (runs * self.run_weight if runs is not None else 0.0)

    def notes(self, lagged_groups: Sequence[Node] = ()) -> list[Note]:
        """`lagged_groups` are the --by keys of a model with lags."""
        if not self.time or not self.step:
            return []
        within = f", within each {term_label((*self.series, *self.panel))}" if self.series or self.panel else ""
        notes = [Note("time_step", f"A period of {self.time.label} is {self.step}{within}.")]
        if lagged_groups and not within:
            groups = term_label(lagged_groups)
            message = (
                f"The groups of {groups} share no time, so they are taken as one series, and a lag can come from "
                f"another group. If each is a series of its own, add --panel {shlex.quote(groups)}."
            )
            notes.append(Note("lags_across_groups", message))
        return notes

    def advice(self) -> list[str]:
        """Where each unit has a day of its own, as with fiscal years, the common step is shorter than theirs."""
        found = [note.message for note in self.notes()]
        if self.time and self.step and self.step.notation == "date" and self.panel:
            found.append(f"To count in years, give --time 'year({self.time.label})'.")
        return found

    def record(self) -> dict[str, Any]:
        """For a saved model."""
        assert self.time
        assert self.step
        panel = [key_name(node) for node in (*self.series, *self.panel)]
        return {"time": self.time.label, "panel": panel, "step": asdict(self.step)}

    @classmethod
    def from_record(cls, record: dict[str, Any], columns: Container[str]) -> TimeOrder:
        """A record that is not one raises ValueError, TypeError or KeyError."""
        if not isinstance(record["panel"], list) or not all(isinstance(name, str) for name in record["panel"]):
            raise TypeError(record["panel"])
        panel = tuple(row_key(named_key(name, columns), "--panel") for name in record["panel"])
        return cls(parse(record["time"]), panel, step=Step(**record["step"]))


def _with_gaps(times: Numeric) -> Numeric:
    return Numeric(times.values, np.isnan(times.values))


def notation_of(times: Numeric) -> Notation:
    return "date" if times.kind == "date" else "seconds" if times.kind == "timestamp" else "number"


def in_notation(times: Numeric, notation: Notation) -> Floats:
    """Timestamps that all have the same time of day are counted as the dates on their local clock."""
    found = notation_of(times)
    if found != "number" and notation == "date":
        return np.floor(local_days(times))
    if found != (notation if notation in ("date", "seconds") else "number"):
        raise LmfitError("The model was fitted with times of another type. Write them as its data did.", "not_dates")
    return times.values


def _months(node: Node, labels: Labels, frame: Frame) -> Numeric:
    parts = pc.extract_regex(labels.names.cast(pa.string()), _YEAR_AND_PART)
    year, quarter, month = (
        pc.utf8_lpad(field, 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False) for field in parts.flatten()
    )
    values = labels.lookup(100 * year + np.where(quarter > 0, 3 * quarter - 2, month), np.nan)
    if (unread := np.isnan(values) & (labels.codes >= 0)).any():
        row = int(unread.argmax())
        raise RowError(
            f"--time needs numbers, dates, or text such as 2024Q1 or 2024-03, but {node.label} is "
            f"{quoted(str(labels.names[labels.codes[row]]))} in {ROW}. Use --date-format, or --na if it is missing.",
            "not_dates",
            int(frame.positions[row]),
        )
    return Numeric(values)
