"""Least squares on the dummies of factors that have too many levels to be columns."""
