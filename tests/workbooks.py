"""Writing small Excel workbooks, with no more of the format than a reader needs."""

import zipfile
from datetime import date
from xml.sax.saxutils import escape, quoteattr

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
# The second style is the built-in format for a date.
_STYLES = (
    f"<styleSheet {_MAIN}><fonts><font/></fonts><fills><fill><patternFill/></fill></fills>"
    '<borders><border/></borders><cellStyleXfs><xf numFmtId="0"/></cellStyleXfs>'
    '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs><cellStyles><cellStyle name="Normal" xfId="0"/>'
    "</cellStyles></styleSheet>"
)


def _letters(column):
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _cell(place, value):
    if isinstance(value, bool):
        return f'<c r="{place}" t="b"><v>{int(value)}</v></c>'
    if isinstance(value, date):
        return f'<c r="{place}" s="1"><v>{(value - date(1899, 12, 30)).days}</v></c>'
    if not isinstance(value, str):
        return "" if value is None else f'<c r="{place}"><v>{value}</v></c>'
    if value.startswith("#"):
        return f'<c r="{place}" t="e"><v>{value}</v></c>'
    return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'


def _sheet(rows, merged):
    lines = (
        f'<row r="{number}">{"".join(_cell(f"{_letters(i)}{number}", value) for i, value in enumerate(row))}</row>'
        for number, row in enumerate(rows, 1)
        if row
    )
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    merges = merges and f"<mergeCells>{merges}</mergeCells>"
    return f"<worksheet {_MAIN}><sheetData>{''.join(lines)}</sheetData>{merges}</worksheet>"


def _links(targets):
    links = (
        f'<Relationship Id="r{i}" Type="{_LINKS}/{kind}" Target="{to}"/>' for i, (kind, to) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(links)}</Relationships>'


def write_workbook(path, sheets, merged=()):
    """`sheets` has the rows of each sheet by name. Text that starts with # is an error, and None is a blank cell."""
    names = "".join(f'<sheet name={quoteattr(name)} sheetId="{i}" r:id="r{i}"/>' for i, name in enumerate(sheets, 1))
    files = {f"worksheets/sheet{i}.xml": _sheet(rows, merged) for i, rows in enumerate(sheets.values(), 1)}
    main = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
    members = {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        f'<Override PartName="/xl/workbook.xml" ContentType="{main}"/></Types>',
        "_rels/.rels": _links([("officeDocument", "xl/workbook.xml")]),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_LINKS}"><sheets>{names}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": _links([*(("worksheet", file) for file in files), ("styles", "styles.xml")]),
        "xl/styles.xml": _STYLES,
        **{f"xl/{file}": text for file, text in files.items()},
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path
