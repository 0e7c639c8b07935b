"""Reading a user's table from a CSV, TSV or Excel file. Nothing here loads torch."""

import csv
import difflib
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from hybridq.data.cells import fold, parse_labels, parse_numbers
from hybridq.data.files import OR_NAME_ENCODING, decoded

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows
_MAX_BYTES = 256 << 20
_MAX_CELLS = 50_000_000
_MARKS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}


@dataclass
class Table:
    """Text `cells` under the header's names, with the row numbers that a spreadsheet shows."""

    path: Path
    cells: pd.DataFrame
    unnamed: list[str]  # columns with values and no heading, called "column 1" and so on
    decimal: str | None = None
    usual_decimal: str | None = "."
    notes: list[str] = field(default_factory=list)  # what was skipped or merged

    def has(self, name: str) -> bool:
        return fold(name) in map(fold, self.cells.columns)

    def find(self, name: str) -> str:
        """The heading that is `name`, but for letter case and spaces."""
        headings = list(self.cells.columns)
        found = [name] if name in headings else [h for h in headings if fold(h) == fold(name)]
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(
                f"{self.path}: {name!r} could be the column {found[0]!r} or {found[1]!r}"
            )
        close = difflib.get_close_matches(name, headings, n=1)
        hint = f" (did you mean {close[0]!r}?)" if close else ""
        raise ValueError(f"{self.path} has no column {name!r}{hint}; it has {listed(headings)}")

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        columns = self.cells[[self.find(name) for name in names]]
        return parse_numbers(columns, self.place, self.decimal, self.usual_decimal)

    def labels(self, name: str) -> list[str] | list[int]:
        column = self.cells[self.find(name)]
        labels = parse_labels(column, self.place)
        if respelled := {
            f"{a!r} as {b!r}" for a, b in zip(column, labels, strict=True) if a != str(b)
        }:
            self.notes.append(f"read the labels {', '.join(sorted(respelled)[:20])}")
        return labels

    def place(self, column: str, row: int) -> str:
        return f"{self.path}, row {row}, column {column!r}"


def read_table(
    path: str | Path,
    expected: Sequence[str],
    *,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """The table whose header has the `expected` names, which also show where it starts.

    Rows above the header, and rows and columns with nothing in them, are left out.
    """
    path = Path(path).expanduser()
    if decimal not in _MARKS:
        raise ValueError(f"the decimal mark is point or comma, not {decimal!r}")
    if not path.is_file():
        raise FileNotFoundError(f"there is no table at {path}")
    _require_size(path, path.stat().st_size)
    wanted, separator = set(map(fold, expected)), None
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path}: save it as .xlsx or .csv, which are the formats that are read")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        grid = _read_workbook(path, wanted, sheet)
    else:
        grid, separator = _read_text(path, wanted, encoding)
    grid = grid.fillna("").map(str.strip)
    grid.index += 1
    if not (grid != "").any(axis=None):
        raise ValueError(f"{path} is empty")

    start = _best_header(grid.head(_HEADER_WITHIN).to_numpy().tolist(), wanted)[1]
    header, body = grid.iloc[start], grid.iloc[start + 1 :]
    filled = body != ""
    body = body.loc[filled.any(axis=1), filled.any(axis=0) | (header != "")]
    names = pd.Index([header[index] or f"column {index + 1}" for index in body.columns])
    unnamed = list(names[header[body.columns] == ""])
    table = Table(path, body.set_axis(names, axis=1), unnamed, _MARKS[decimal])
    if not any(map(table.has, expected)):
        table.find(expected[0])
    if names.has_duplicates:
        raise ValueError(
            f"{path}, row {start + 1}: two columns are named {names[names.duplicated()][0]!r}"
        )
    if body.empty:
        raise ValueError(f"{path} has no rows below its header, which is row {start + 1}")
    if separator == ";":  # chosen by spreadsheets where the comma is the decimal mark
        table.usual_decimal = None
    if (grid.iloc[:start] != "").any(axis=None):
        table.notes.append(f"skipped what stands above the header, which is row {start + 1}")
    if empty := body.index[-1] - start - 1 - len(body):
        table.notes.append(f"skipped {empty} empty row{'s' * int(empty > 1)}")
    return table


def listed(names: Sequence[object], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name)[:60] for name in names[:most]) + more


def _best_header(rows: list[list[str]], wanted: set[str]) -> tuple[tuple[int, int], int]:
    """The score and index of the first row with the most wanted names, and then the most cells."""
    scores = [
        (len(wanted.intersection(map(fold, row))), sum(bool(cell.strip()) for cell in row))
        for row in rows
    ] or [(0, 0)]
    return max(scores), scores.index(max(scores))


def _read_text(path: Path, wanted: set[str], encoding: str | None) -> tuple[pd.DataFrame, str]:
    text = decoded(path.read_bytes(), path, encoding, OR_NAME_ENCODING)
    if "\0" in text:  # pandas would end the cell there
        raise ValueError(f"{path} is not a table of text: it holds a zero byte")
    text = re.sub(r"\r\n?", "\n", text.rstrip("\x1a"))

    def rows(separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)

    try:
        separator = max(
            _SEPARATORS,
            key=lambda each: _best_header([*islice(rows(each), _HEADER_WITHIN)], wanted)[0],
        )
        widths = [len(row) for row in rows(separator)]
        width = max([1, *widths])
        if len(widths) * width > _MAX_CELLS:
            raise ValueError(
                f"{path} spans {len(widths)} x {width} cells; the limit is {_MAX_CELLS:,}"
            )
        grid = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"cannot read {path}; is a quotation mark left open? {error}") from None
    start = _best_header(grid.head(_HEADER_WITHIN).fillna("").to_numpy().tolist(), wanted)
    if start[0][0]:
        limit = widths[start[1]]
        beyond = (grid.iloc[start[1] :, limit:].fillna("").map(str.strip) != "").any(axis=1)
        for row in beyond.index[beyond][:1]:
            raise ValueError(
                f"{path}, row {row + 1}: {widths[row]} cells, but the header has {limit}; "
                f"a cell that holds {separator!r} needs quotation marks, and each column a name"
            )
    return grid, separator


def _read_workbook(path: Path, wanted: set[str], sheet: str | None) -> pd.DataFrame:
    def text(cell: object) -> str:
        # A number in a workbook is exact, so write it in a way that reads only one way.
        written = str(cell)
        return (
            f"{written}0"
            if isinstance(cell, float) and written[-4:-3] == "." and "e" not in written
            else written
        )

    try:
        with zipfile.ZipFile(path) as archive:
            _require_size(path, sum(member.file_size for member in archive.infolist()))
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"{path} is not an Excel workbook, or is damaged: {error}") from None
    grids = {name: grid.map(text) for name, grid in sheets.items()}
    if sheet is not None:
        if str(sheet) not in grids:
            raise ValueError(f"{path} has no sheet {sheet!r}; it has {listed(list(grids))}")
        return grids[str(sheet)]
    scores = {
        name: _best_header(grid.head(_HEADER_WITHIN).to_numpy().tolist(), wanted)[0]
        for name, grid in grids.items()
    }
    best = max(scores, key=scores.__getitem__)
    if len(fitting := [name for name in scores if scores[name][0] == scores[best][0] > 0]) > 1:
        raise ValueError(
            f"{path} has such a table on the sheets {listed(fitting)}; "
            "choose one with data.sheet= (--sheet in predict)"
        )
    return grids[best]


def _require_size(path: Path, size: int) -> None:
    if size > _MAX_BYTES:
        raise ValueError(f"{path} holds {size >> 20} MiB, and the limit is {_MAX_BYTES >> 20} MiB")
