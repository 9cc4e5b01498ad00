"""What a model says of some rows, and which rows it should not be trusted for."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import counted, listed
from lmcli.linalg.distributions import t_critical
from lmcli.reports import Note
from lmcli.sample.rows import Counts


class Predictions(NamedTuple):
    """NaN where the model cannot say. `sigma` and `df` are for each row if the rows have different models."""

    mean: Floats
    std_error: Floats
    sigma: Floats | float
    df: Integers | int

    def margin(self, level: float, weights: Floats | float = np.inf) -> Floats:
        """Half the width of the interval for a new row of this weight. The mean's is that of an infinite weight."""
        margin: Floats = t_critical(level, self.df) * np.hypot(self.std_error, self.sigma / np.sqrt(weights))
        return margin


def outside(values: Mapping[str, Floats], ranges: Mapping[str, tuple[Floats | float, Floats | float]]) -> Counter[str]:
    """For each column, how many values lie beyond its fitted range."""
    beyond = {name: (values[name] < low) | (values[name] > high) for name, (low, high) in ranges.items()}
    return +Counter({name: int(np.count_nonzero(found)) for name, found in beyond.items()})


@dataclass(frozen=True, eq=False)
class Cautions:
    unseen: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)
    inestimable: int = 0
    # Rows with a prediction, whose weight is missing, zero or negative.
    weightless: int = 0
    counts: Counts = field(default_factory=Counts)

    def merge(self, later: Cautions) -> Cautions:
        return Cautions(
            self.unseen + later.unseen,
            self.outside + later.outside,
            self.inestimable + later.inestimable,
            self.weightless + later.weightless,
            self.counts.merge(later.counts),
        )

    def notes(self) -> list[Note]:
        def by_name(counts: Counter[str]) -> str:
            return listed(f"{name} ({counted(count, 'row')})" for name, count in counts.items())

        notes = [
            Note("unseen_levels", f"No prediction for levels that the model has not seen: {by_name(self.unseen)}."),
            Note("extrapolation", f"Values lie outside the range that was fitted: {by_name(self.outside)}."),
            Note("not_estimable", f"No prediction for {counted(self.inestimable, 'row')} that aliased terms affect."),
            Note("no_weight", f"No prediction interval for {counted(self.weightless, 'row')} with no weight above 0."),
        ]
        found = (self.unseen, self.outside, self.inestimable, self.weightless)
        return [note for note, count in zip(notes, found, strict=True) if count]
