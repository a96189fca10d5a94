"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from itertools import chain
from typing import Any

from sapwood.reading.batches import Batch, Origin, as_text
from sapwood.reading.headers import HEAD_ROWS, batch_records, list_names, match_names, take_header
from sapwood.reading.options import MOST_SHEET_CELLS, MOST_WORKBOOK_BYTES
from sapwood.reading.streams import damage

_COMMA_NUMBER = re.compile(r"\s*-?[\d. \xa0]+,\d+\s*")


def _check_workbook(file: Any, origin: Origin) -> None:
    """A sheet is loaded as one rectangle, however few of its cells are filled."""
    with damage(origin, "workbook"), zipfile.ZipFile(file) as archive:
        n_bytes = sum(member.file_size for member in archive.infolist())
        starts = [archive.open(name).read(4096) for name in archive.namelist() if name.startswith("xl/worksheets/s")]
    if n_bytes > MOST_WORKBOOK_BYTES:
        raise ValueError(f"{origin.name} unpacks to over the limit of {MOST_WORKBOOK_BYTES >> 30} GB. Save it as CSV.")
    for letters, rows in re.findall(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', b"".join(starts)):
        width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
        if width * int(rows) > MOST_SHEET_CELLS:
            raise ValueError(
                f"{origin.name} has a sheet that reaches to cell {(letters + rows).decode()}, past the limit of "
                f"{MOST_SHEET_CELLS:,} cells. Delete the stray rows and columns, or save the table as CSV."
            )


def _beyond_doubt(cell: Any, mark: str) -> Any:
    """A sheet's own fraction, written so that it cannot be taken for thousands."""
    if not isinstance(cell, float) or cell.is_integer():
        return cell
    return re.sub(r"\.\d{3}$", r"\g<0>0", str(cell)).replace(".", mark)


def _open_sheet(file: Any, origin: Origin) -> Any:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    asked = origin.options.sheet
    if zipfile.is_zipfile(file):
        _check_workbook(file, origin)
    file.seek(0)
    with damage(origin, "workbook"):
        book = CalamineWorkbook.from_filelike(file)
    if asked is not None and asked not in book.sheet_names:
        raise ValueError(f"{origin.name} has no sheet {asked!r}. Its sheets are {list_names(book.sheet_names)}.")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = []
    for name in [asked] if asked else visible:
        with damage(origin, "workbook"):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            top = {cell.strip() for row in sheet.to_python(nrows=HEAD_ROWS) for cell in row if isinstance(cell, str)}
        sheets.append(((len(match_names(origin.expected, top)), min(sheet.width, 2), min(sheet.height, 2)), sheet))
    if not sheets:
        raise ValueError(f"{origin.name} has no visible sheet. Name one with --sheet.")
    sheet = max(sheets, key=lambda each: each[0])[1]  # the first with the expected names, or else with a table
    if len(sheets) > 1:
        origin.notes.append(f"The sheet {sheet.name!r} was read, of {list_names(visible)}. --sheet picks another.")
    return sheet


def read_workbook(file: Any, origin: Origin) -> Iterator[Batch]:
    origin.unit = "row"
    sheet = _open_sheet(file, origin)
    with damage(origin, "workbook"):
        rows = sheet.to_python()
    texts_with_commas = (isinstance(cell, str) and _COMMA_NUMBER.fullmatch(cell) for row in rows for cell in row)
    if origin.options.decimal == "," or any(texts_with_commas):
        origin.points_are_decimal = False  # text such as 1.234 may then mean thousands
        rows = [[_beyond_doubt(cell, origin.options.decimal or ".") for cell in row] for row in rows]
    first = (sheet.start or (0, 0))[0] + 1
    records = ((place, [as_text(cell) or "" for cell in row]) for place, row in enumerate(rows, first))
    names, head = take_header(records, origin)
    yield from batch_records(names, chain(head, records), origin)
