"""The ways in which numbers, logicals and dates are written as text."""
