"""Bit strings: files of them, and the bars-and-stripes patterns. Nothing here loads torch."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np

from hybridq.data.files import decoded, read_limited

MAX_BYTES = 64 << 20
_SEPARATORS = re.compile(r"""[\s,;:|"'\[\]()]+""")
_WORD = re.compile(r"(?<![\w.])[^\W\d]")
_BIT = re.compile(r"([01])(\.0*)?([eE]\+00)?")  # also as pandas and numpy.savetxt write one
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")  # but not a spreadsheet's error
_STRING = re.compile(r"[01]+")
_COUNT = re.compile(r"\d{1,15}", re.ASCII)
_COUNT_NAME = re.compile(r"counts?|shots|frequency", re.IGNORECASE)
_STRING_NAME = re.compile(r"(bit_?)?strings?|bits|outcomes?|states?", re.IGNORECASE)


@dataclass(frozen=True)
class BitStrings:
    """``bits`` is ``(n, width)`` with qubit 0 first; ``counts`` says how often each row came."""

    bits: np.ndarray
    counts: np.ndarray

    @property
    def width(self) -> int:
        return self.bits.shape[1]


def bars_and_stripes(rows: int, columns: int) -> BitStrings:
    """Every picture made of whole rows or of whole columns, row by row."""
    bars = np.tile(list(product((0, 1), repeat=columns)), rows)
    stripes = np.repeat(list(product((0, 1), repeat=rows)), columns, axis=1)
    patterns = np.unique(np.concatenate([bars, stripes]), axis=0).astype(np.uint8)
    return BitStrings(patterns, np.ones(len(patterns), np.int64))


def as_text(bits: Iterable[Iterable[int]]) -> list[str]:
    return ["".join(map(str, row)) for row in bits]


def read_bit_strings(
    path: str | Path, qubit0: Literal["left", "right"] | None = None
) -> BitStrings:
    """Read a string on each line (``0110``, ``0,1,1,0``, or ``0110 37`` with a count), or JSON.

    ``qubit0`` is the end of a string at which qubit 0 stands. By default that is the left, but
    the right in a JSON dictionary of counts, as Qiskit writes those.
    """
    path = Path(path).expanduser()
    text = decoded(read_limited(path, MAX_BYTES), path)
    is_counts = text.lstrip().startswith("{")
    if is_counts:
        rows = _json_counts(text, path)
    elif text.lstrip().startswith("[") and text.count("]") == 1 and re.search("[01]{2}", text):
        rows = _table(text.split(","), path, "entry")  # a JSON list of strings
    else:
        rows = _table(re.sub(r"\],\s*\[", "\n", text).splitlines(), path, "line")
    if not any(count for _, _, count in rows):
        raise ValueError(f"{path} holds no bit strings")
    width = len(rows[0][1])
    for place, string, _ in rows:
        if len(string) != width:
            raise ValueError(
                f"{path}, {place}: {len(string)} bits, but {rows[0][0]} has {width}; "
                "a spreadsheet drops leading zeros unless the column is text"
            )
    joined = "".join(string for _, string, _ in rows).encode()
    bits = (np.frombuffer(joined, np.uint8) - ord("0")).reshape(-1, width)
    if qubit0 == "right" or (qubit0 is None and is_counts):
        bits = bits[:, ::-1]
    counts = np.array([count for _, _, count in rows], np.int64)
    return BitStrings(bits[counts > 0], counts[counts > 0])


def _json_counts(text: str, path: Path) -> list[tuple[str, str, int]]:
    try:
        pairs = json.loads(text, object_pairs_hook=list)  # keeps a key that comes twice
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    rows = [(f"key {key!r:.40}", key.replace(" ", ""), count) for key, count in pairs]
    for place, string, count in rows:
        if not (_STRING.fullmatch(string) and type(count) is int and 0 <= count < 10**15):
            raise ValueError(f'{path}, {place}: expected bits and a whole count, as in "0110": 37')
    return rows


def _table(lines: list[str], path: Path, unit: str) -> list[tuple[str, str, int]]:
    header: list[str] = []
    table: list[tuple[str, list[str]]] = []
    for number, line in enumerate(lines, 1):
        fields = [field for field in _SEPARATORS.split(_COMMENT.sub("", line)) if field]
        if fields and not table and _is_heading(fields):
            header = fields
        elif fields:
            table.append((f"{unit} {number}", fields))
    # A second column is more bits only if it looks like the first all the way down.
    pairs = [fields for _, fields in table if len(fields) == 2 and not _BIT.fullmatch(fields[0])]
    counted = not all(_STRING.fullmatch(b) and len(a) == len(b) for a, b in pairs)
    order, count_column = _named_columns(header)
    rows = []
    for place, fields in table:
        count = "1"
        if (count_column is not None or (order and len(fields) > 2)) and len(fields) != len(header):
            raise ValueError(f"{path}, {place}: expected a value under each of {', '.join(header)}")
        if count_column is not None:
            count = fields.pop(count_column).removesuffix(".0")
        elif counted and len(fields) != 2:
            raise ValueError(f"{path}, {place}: expected a bit string and its count, as in 0110,37")
        elif counted:
            count = fields.pop().removesuffix(".0")
        if len(fields) == len(order):
            fields = [fields[column] for column in order]
        string = "".join(bit[1] if (bit := _BIT.fullmatch(each)) else each for each in fields)
        if not _STRING.fullmatch(string):
            raise ValueError(f"{path}, {place}: {' '.join(fields)!r:.60} is not made of 0 and 1")
        if not _COUNT.fullmatch(count):
            raise ValueError(f"{path}, {place}: the count {count!r:.40} is not a whole number")
        rows.append((place, string, int(count)))
    return rows


def _is_heading(fields: list[str]) -> bool:
    """A title or column names, but not a row of bits with a bad cell in it."""
    if len(fields) > 2 and fields == list(map(str, range(len(fields)))):  # pandas' own names
        return True
    is_bits = [bool(_STRING.fullmatch(field)) for field in fields]
    return (
        bool(_WORD.search(" ".join(fields))) and not is_bits[0] and 2 * sum(is_bits) <= len(fields)
    )


def _named_columns(header: list[str]) -> tuple[list[int], int | None]:
    """The order of the columns of bits, and the column of counts if the header clearly has one."""
    for column, name in enumerate(header):
        others = header[:column] + header[column + 1 :]
        if _COUNT_NAME.fullmatch(name) and (
            (order := _column_order(others)) or _STRING_NAME.fullmatch(" ".join(others))
        ):
            return order, column
    return _column_order(header), None


def _column_order(header: list[str]) -> list[int]:
    """The columns by their numbers, if they are named like q2, q1, q0."""
    names = [re.fullmatch(r"(\D+)(\d{1,4})", name) for name in header]
    numbers = [int(name[2]) for name in names if name]
    if len(numbers) < len(names) or len({name[1] for name in names if name}) != 1:
        return []
    return sorted(range(len(numbers)), key=numbers.__getitem__)
