"""Draws a Figure: as text for the terminal, or laid out on a page and written as SVG, PNG or PDF."""
