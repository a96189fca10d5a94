"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import fromstring

from sapwood.data.files.batches import Batch, Origin, as_text
from sapwood.data.files.headers import HEAD_ROWS, Record, batch_records, list_names, match_names, take_header
from sapwood.data.files.options import MOST_SHEET_CELLS, MOST_WORKBOOK_BYTES
from sapwood.data.files.streams import damage

_COMMA_NUMBER = re.compile(r"\s*-?[\d. \xa0]+,\d+\s*")
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')
_SPAN = re.compile(rb'number-rows-spanned="(?!1")')
_TITLE_ROWS = 10


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**index for index, letter in enumerate(reversed(letters)))


def _check_workbook(file: Any, origin: Origin) -> bool:
    """Return whether it is OpenDocument. A sheet is loaded as one rectangle, however few of its cells are filled."""
    with damage(origin, "workbook"), zipfile.ZipFile(file) as archive:
        n_bytes = sum(member.file_size for member in archive.infolist())
        starts = [archive.open(name).read(4096) for name in archive.namelist() if name.startswith("xl/worksheets/s")]
        is_open = "content.xml" in archive.namelist()
        has_spans = is_open and n_bytes <= MOST_WORKBOOK_BYTES and _SPAN.search(archive.read("content.xml"))
    if has_spans:  # the library gives merged cells only for Excel
        raise ValueError(f"{origin.name} has cells that are merged across rows. Save it as .xlsx.")
    if n_bytes > MOST_WORKBOOK_BYTES:
        raise ValueError(f"{origin.name} unpacks to over the limit of {MOST_WORKBOOK_BYTES >> 30} GB. Save it as CSV.")
    for letters, rows in re.findall(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', b"".join(starts)):
        if _column_number(letters) * int(rows) > MOST_SHEET_CELLS:
            raise ValueError(
                f"{origin.name} has a sheet that reaches to cell {(letters + rows).decode()}, past the limit of "
                f"{MOST_SHEET_CELLS:,} cells. Delete the stray rows and columns, or save the table as CSV."
            )
    return is_open


def _beyond_doubt(cell: Any, mark: str) -> Any:
    """A sheet's own fraction, written so that it cannot be taken for thousands."""
    if not isinstance(cell, float) or cell.is_integer():
        return cell
    return re.sub(r"\.\d{3}$", r"\g<0>0", str(cell)).replace(".", mark)


def _open_sheet(file: Any, origin: Origin, merges: bool) -> Any:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    asked = origin.options.sheet
    file.seek(0)
    with damage(origin, "workbook"):
        book = CalamineWorkbook.from_filelike(file)
    if asked is not None and asked not in book.sheet_names:
        raise ValueError(f"{origin.name} has no sheet {asked!r}. Its sheets are {list_names(book.sheet_names)}.")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    with damage(origin, "workbook"):
        sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in ([asked] if asked else visible)]
        tops = [[set(filter(None, map(as_text, row))) for row in each.to_python(nrows=HEAD_ROWS)] for each in sheets]
    if not sheets:
        raise ValueError(f"{origin.name} has no visible sheet. Name one with --sheet.")
    headers = [max(top[:_TITLE_ROWS], key=len, default=set()) for top in tops]

    def rank(index: int) -> tuple[int, ...]:
        """A data dictionary has another sheet's names, but one in each row."""
        top, others = tops[index], headers[:index] + headers[index + 1 :]
        lists = any(
            sum(len(row & names) == 1 for row in top) >= max(min(len(names), HEAD_ROWS) * 0.6, 2) for names in others
        )
        n_found = max((len(match_names(origin.expected, row)) for row in top), default=0)
        return n_found, not lists, min(sheets[index].width, 2), min(sheets[index].height, 2)

    sheet = sheets[max(range(len(sheets)), key=rank)]
    if len(sheets) > 1:
        origin.notes.append(f"The sheet {sheet.name!r} was read, of {list_names(visible)}. --sheet picks another.")
        origin.name += f" (sheet {sheet.name!r}; --sheet picks another of {list_names(visible, 5)})"
    return sheet


def _uncalculated(file: Any, sheet_name: str) -> dict[int, int]:
    """For each column with formulas that have no stored value, the first one's row. Some writers store 0 for all."""
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        book, links = (fromstring(archive.read(name)) for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"))
        keys = next(each.attrib for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet_name)
        link = next(value for key, value in keys.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    cells = _FORMULA.findall(content) if b"</f>" in content else []
    has_zeros = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None and {each[3] for each in cells} == {b"0"}
    blank = (each for each in reversed(cells) if has_zeros or not (each[3] or b'"str"' in each[2]))
    return {_column_number(letters) - 1: int(row) for letters, row, _, _ in blank}


def read_workbook(file: Any, origin: Origin) -> Iterator[Batch]:
    origin.unit = "row"
    is_open_document = (is_zip := zipfile.is_zipfile(file)) and _check_workbook(file, origin)
    sheet = _open_sheet(file, origin, merges=not is_open_document)
    with damage(origin, "workbook"):
        rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
        uncalculated = _uncalculated(file, sheet.name) if is_zip else {}
    texts_with_commas = (isinstance(cell, str) and _COMMA_NUMBER.fullmatch(cell) for row in rows for cell in row)
    if origin.options.decimal == "," or any(texts_with_commas):
        origin.points_are_decimal = False  # text such as 1.234 may then mean thousands
        rows = [[_beyond_doubt(cell, origin.options.decimal or ".") for cell in row] for row in rows]

    def records(start: int) -> Iterator[Record]:
        return ((top + at + 1, [as_text(cell) or "" for cell in rows[at]]) for at in range(start, len(rows)))

    names, head = take_header(records(0), origin)
    start = head[0][0] - top - 1 if head else len(rows)
    for (first, one), (last, other) in [] if is_open_document else sheet.merged_cell_ranges or ():
        if start <= first - top < len(rows) and 0 <= one - left < len(rows[0]):
            for row in rows[first - top : last - top + 1]:
                span = slice(one - left, other - left + 1)
                row[span] = [rows[first - top][one - left]] * len(row[span])
    for name, row in ((name, uncalculated.get(left + index, 0)) for index, name in enumerate(names)):
        if row > top + start:
            problem = (
                "has a formula with no stored value. Open the workbook in a spreadsheet and save it, or use --drop."
            )
            origin.faults[name] = origin.error(row, f"column {name!r} {problem}")
    yield from batch_records(names, records(start), origin)
