"""Runs the passes that turn a source and a formula into a fitted model."""
