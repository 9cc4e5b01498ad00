"""Passes over the input: scheduling them, and keeping rows between them."""
