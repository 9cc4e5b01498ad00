"""Least squares on the dummies of factors that have too many levels to be columns."""

from lmcli.linalg.fixed_effects.levels import nested, shared_rows

__all__ = ["nested", "shared_rows"]
