"""From the text in a table's cells to numbers and labels, however a spreadsheet spelled them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from hybridq.data.files import spreadsheet_text

#: Takes a column's name and a row's number, and says where that cell is.
Place = Callable[[str, int], str]

_MISSING = re.compile(r"|\?|nan|n/a|null|<na>|#n/a|#[a-z/0]+[!?]")
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2})?")
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_NUMBERS = {
    mark: rf"[+-]?(?:(?:[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{3}})+|[0-9]+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}".replace(r"\u2019", "\u2019")
    for mark, group in (".,", ",.")
}


def fold(text: str) -> str:
    """What is left of a name without its letter case, odd spaces and Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def parse_numbers(
    cells: pd.DataFrame, place: Place, decimal: str | None, usual: str | None
) -> np.ndarray:
    """The cells as float64. Unless `decimal` is given, the cells themselves show the mark.

    A cell such as 1,234 reads two ways. It follows the rest of its column, then of the table;
    with nothing to go by, a point is a decimal point if that is `usual` in such a file.
    """
    readings = {name: _readings(column) for name, column in cells.items()}
    shown = {
        name: {
            mark for mark, other in (".,", ",.") if (np.isnan(by[other]) > np.isnan(by[mark])).any()
        }
        for name, by in readings.items()
    }
    anywhere = set().union(*shown.values())
    values = np.empty(cells.shape)
    for index, (name, by) in enumerate(readings.items()):
        marks = {decimal} if decimal else shown[name] or anywhere
        if len(marks) == 1:
            values[:, index] = by[marks.pop()]
            continue
        values[:, index] = np.where(np.isnan(by["."]), by[","], by["."])
        for row, cell in cells[name][np.abs(by["."] - by[","]) > 0].items():
            if marks or not usual or usual not in cell:
                raise ValueError(
                    f"{place(name, row)}: {cell!r} could have a decimal mark or a thousands "
                    "separator; name the decimal mark with data.decimal= (--decimal in predict), "
                    "as point or comma"
                )
    bad = np.argwhere(~np.isfinite(values))
    for row, column in bad[:1]:
        cell, more = cells.iat[row, column], f" ({len(bad)} cells are so)" * (len(bad) > 1)
        fault = f"{cell!r} is not a number" if cell else "the cell is empty"
        raise ValueError(
            f"{place(cells.columns[column], cells.index[row])}: {fault}{more}; put a number there, "
            "or leave the column out of training with data.drop=[NAME]"
        )
    return values


def parse_labels(cells: pd.Series, place: Place) -> list[str] | list[int]:
    """The labels: whole numbers if all are such, or else text with one spelling for each class."""
    counts = Counter(cells)
    for text in counts:
        if _MISSING.fullmatch(fold(text)):
            fault = f"{text!r} stands for a missing label" if text else "the label is empty"
            raise ValueError(
                f"{place(cells.name, (cells == text).idxmax())}: {fault}; "
                "fill it in or delete the row"
            )
    wholes = {text: int(match[1]) for text in counts if (match := _WHOLE.fullmatch(text))}
    if len(wholes) == len(counts):
        return [wholes[text] for text in cells]
    commonest = {label_key(text): text for text, _ in reversed(counts.most_common())}
    spelling = {text: commonest[label_key(text)] for text in counts}
    return [spelling[text] for text in cells]


def label_key(label: object) -> str:
    """Equal for two spellings of one label. Single letters keep their case: a is not A."""
    text = unicodedata.normalize("NFC", str(label))
    if match := _WHOLE.fullmatch(text):
        return match[1]
    return text if len(text) == 1 else fold(text)


def as_text(cells: Sequence[str]) -> list[str]:
    """Cells for a CSV file, with an apostrophe before any that a spreadsheet would run."""
    number = re.compile("|".join(_NUMBERS.values()))
    return [spreadsheet_text(cell, bool(number.fullmatch(cell))) for cell in cells]


def _readings(column: pd.Series) -> dict[str, np.ndarray]:
    """By decimal mark, each cell's value, or NaN where it is no number with that mark."""
    text = column.str.replace("[\u00a0\u202f\u2009]", " ", regex=True).str.replace("\u2212", "-")
    readings = {}
    for mark, pattern in _NUMBERS.items():
        valid, values = text.str.fullmatch(pattern).to_numpy(bool), np.full(len(text), np.nan)
        plain = text[valid].str.replace(f"[^0-9eE+{mark}-]", "", regex=True).str.replace(mark, ".")
        values[valid] = plain.to_numpy(object).astype(float)
        readings[mark] = values
    return readings
