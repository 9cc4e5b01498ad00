"""Lays a Figure out on a page, once for all file formats."""

from lmcli.figure import Figure, Panel, Scatter
from lmcli.plots import graphs
from lmcli.plots.layout import in_rows
from lmcli.plots.shapes import GREY, SMALL, TITLE, Box, Drawing, Shape, paragraph, text_height, text_width, wrapped

_MARGIN = 12
# The page's width inside its margins and the height of a scatter panel, for one panel to a row and for two.
_SINGLE, _NARROW, _PAIRED = (480, 310), (320, 240), (660, 250)


def _needs_own_row(panel: Panel) -> bool:
    if isinstance(panel, Scatter):
        return any(series.name or series.joined for series in panel.series)
    return bool(panel.series) or len(panel.names) > 12 or any(text_width(name, SMALL) > 130 for name in panel.names)


def laid_out(figure: Figure, narrow: bool = False) -> Drawing:
    """A `narrow` figure is to stand beside another."""
    rows = in_rows(figure.panels, map(_needs_own_row, figure.panels))
    paired = any(len(row) == 2 for row in rows)
    inner, scatter_height = _PAIRED if paired else _NARROW if narrow else _SINGLE
    widths = [inner / 2 if paired and not _needs_own_row(row[0]) else inner for row in rows]
    heights = [
        max(scatter_height if isinstance(panel, Scatter) else graphs.intervals_height(panel, width) for panel in row)
        for row, width in zip(rows, widths, strict=True)
    ]
    title, caption = wrapped(figure.title, inner, TITLE, bold=True, most=4), wrapped(figure.caption, inner, SMALL)
    caption_top = _MARGIN + text_height(caption, SMALL)
    top = caption_top + sum(heights)
    page_height = top + text_height(title, TITLE) + _MARGIN

    shapes: list[Shape] = [*paragraph(_MARGIN, page_height - _MARGIN, title, TITLE, bold=True)]
    for row, width, height in zip(rows, widths, heights, strict=True):
        top -= height
        for index, panel in enumerate(row):
            cell = Box(_MARGIN + width * index, top, width, height)
            shapes += graphs.scatter(cell, panel) if isinstance(panel, Scatter) else graphs.intervals(cell, panel)
    shapes += paragraph(_MARGIN, caption_top, caption, SMALL, GREY)
    description = "; ".join(filter(None, [figure.title, *(panel.title for panel in figure.panels)]))
    return Drawing(inner + 2 * _MARGIN, page_height, shapes, description)
