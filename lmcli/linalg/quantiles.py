"""Exact quantiles of a stream in two passes: a sketch brackets each one, then the brackets are filled."""

from dataclasses import dataclass

import numpy as np

from lmcli.arrays import Floats, Integers

_STRIDE = 256


@dataclass(frozen=True, eq=False)
class Sketch:
    """Every 256th value of each sorted block. Lists grow in place, so that merging stays linear."""

    count: int
    marks: list[Floats]

    @classmethod
    def of(cls, values: Floats) -> Sketch:
        return cls(len(values), [np.sort(values)[_STRIDE - 1 :: _STRIDE].copy()])

    def merge(self, later: Sketch) -> Sketch:
        self.marks.extend(later.marks)
        return Sketch(self.count + later.count, self.marks)

    def brackets(self, probabilities: Floats) -> Floats:
        """For each probability, two values between which both of its order statistics lie."""
        marks = np.concatenate([[-np.inf], np.sort(np.concatenate(self.marks)), [np.inf]])
        below = np.floor(probabilities * (self.count - 1)).astype(int) // _STRIDE
        # A mark stands for itself and the values just under it, so each block blurs a rank by one stride.
        places = np.column_stack([below - len(self.marks), below + 2])
        brackets: Floats = marks[places.clip(0, len(marks) - 1)]
        return brackets


@dataclass(frozen=True, eq=False)
class Bracketed:
    """For each bracket, how many values are at most its lower end, and those strictly inside it."""

    below: Integers
    inside: list[list[Floats]]

    @classmethod
    def of(cls, values: Floats, brackets: Floats) -> Bracketed:
        below, inside = [], []
        for low, high in brackets:
            above = values > low
            below.append(len(values) - np.count_nonzero(above))
            inside.append([values[above & (values < high)]])
        return cls(np.array(below), inside)

    def merge(self, later: Bracketed) -> Bracketed:
        for found, more in zip(self.inside, later.inside, strict=True):
            found.extend(more)
        return Bracketed(self.below + later.below, self.inside)

    def quantiles(self, probabilities: Floats, brackets: Floats, count: int) -> list[float]:
        """R's default (type 7) quantiles."""
        found = []
        for probability, (low, high), below, inside in zip(
            probabilities, brackets, self.below, self.inside, strict=True
        ):
            rank, share = divmod(probability * (count - 1), 1)
            ordered = np.concatenate([[low], np.sort(np.concatenate(inside)), [high]])
            first, second = ordered[(int(rank) - below + np.array([1, 2])).clip(0, len(ordered) - 1)]
            found.append(float((1 - share) * first + share * second if share and first != second else first))
        return found
