"""The uncertainty of a fit, in the form that every test and interval takes."""

from dataclasses import dataclass

import numpy as np

from lmcli.arrays import Floats
from lmcli.linalg.triangle import norms

_SINGULAR = 1e-11
_UNDEFINED = 1e-12
# The meat of classical errors is 1, so a variance this far below it is rounding error.
_VANISHING = 1e-14


def _along(matrix: Floats, directions: Floats | slice) -> Floats:
    return matrix[directions, directions] if isinstance(directions, slice) else directions.T @ matrix @ directions


@dataclass(frozen=True, eq=False)
class Covariance:
    """The effects Q'y have covariance sigma² × meat. A loading is a linear function of the effects."""

    type: str
    df: int
    sigma: float
    meat: Floats | None = None
    # The Gram matrix of rows whose variance cannot be estimated, because their leverage is 1.
    undefined: Floats | None = None
    clusters: tuple[tuple[str, int], ...] = ()
    lags: int | None = None
    # For each coefficient, if the wild cluster bootstrap was asked for.
    p_bootstrap: Floats | None = None
    draws: int | None = None

    @property
    def _floor(self) -> float:
        return 0.0 if self.meat is None else _VANISHING * float(self.meat.diagonal().max(initial=1.0))

    def errors(self, loadings: Floats) -> Floats:
        """The standard error of each row of loadings."""
        lengths = norms(loadings, axis=1)
        if self.meat is None:
            return self.sigma * lengths
        unit = loadings / np.where(lengths > 0, lengths, 1.0)[:, None]
        variances = np.einsum("ij,ij->i", unit @ self.meat, unit)
        variances[(variances <= self._floor) & (lengths > 0)] = np.nan
        if self.undefined is not None:
            variances[np.einsum("ij,ij->i", unit @ self.undefined, unit) > _UNDEFINED] = np.nan
        errors: Floats = self.sigma * lengths * np.sqrt(variances)
        return errors

    def whitened(self, directions: Floats | slice, values: Floats) -> Floats:
        """Values along orthonormal directions (columns), or some of the effects, as independent standard normals.

        Their sum of squares is the Wald statistic. All are NaN if the covariance is singular there.
        """
        if self.meat is None or not len(values):
            return values / np.float64(self.sigma)
        meat = _along(self.meat, directions)
        eigenvalues = np.linalg.eigvalsh(meat)
        undefined = self.undefined is not None and np.trace(_along(self.undefined, directions)) > _UNDEFINED
        if undefined or eigenvalues[0] <= max(_SINGULAR * eigenvalues[-1], self._floor):
            return np.full(len(values), np.nan)
        return np.linalg.solve(np.linalg.cholesky(meat), values / np.float64(self.sigma))
