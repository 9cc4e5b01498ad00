"""Flags, help and the one error handler. Loads nothing heavier than click."""
