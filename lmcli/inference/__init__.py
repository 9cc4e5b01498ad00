"""Covariances, tests and comparisons: functions of a fitted model, or of one more pass."""
