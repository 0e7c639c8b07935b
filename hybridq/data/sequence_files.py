"""Reading symbols and Pauli measurement records from text. Nothing here loads torch."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from hybridq.data.files import OR_NAME_ENCODING, decoded, read_limited

MAX_BYTES = 32 << 20
SPLITS, CASES = ("auto", "words", "characters"), ("auto", "keep", "fold")
_WORD = re.compile(r'"([^"]+)"|([^\s,;|"]+)')
_PAULI = re.compile(r"([+\-\u2212\u2013]?)([IXYZ_]+)", re.IGNORECASE | re.ASCII)

Record = list[tuple[str, int]]  # Pauli strings, each with its outcome: 0 for +1, 1 for -1.


def read_symbols(
    path: str | Path,
    target: str | None = None,
    split: str = "auto",
    case: str = "auto",
    encoding: str | None = None,
) -> list[str]:
    """The one sequence in a file: the column `target` of a table, or else all its text.

    Args:
        split: `words` are parted by spaces, commas, semicolons, bars or lines. `characters` takes
            each but line breaks. `auto` takes characters where words average over 16 of them.
        case: `keep` or `fold`. `auto` refuses symbols that differ in letter case alone.
    """
    for name, value, choices in (("split", split, SPLITS), ("case", case, CASES)):
        if value not in choices:
            raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    if target is not None:
        from hybridq.data.tables import read_table  # loads pandas

        symbols = list(map(str, read_table(path, [target], encoding=encoding).labels(target)))
    else:
        symbols = _read_plain(path, split, encoding)
    if case == "fold":
        return [symbol.casefold() for symbol in symbols]
    spellings: dict[str, str] = {}
    for symbol in dict.fromkeys(symbols) if case == "auto" else ():
        if (other := spellings.setdefault(symbol.casefold(), symbol)) != symbol:
            raise ValueError(
                f"{path} has both {other!r} and {symbol!r}: set data.case=fold if they are one "
                "symbol, or data.case=keep if they are two"
            )
    return symbols


def words(text: str) -> list[str]:
    return [word for quoted, bare in _WORD.findall(text) if (word := quoted.strip() or bare)]


def read_records(path: str | Path, encoding: str | None = None) -> list[Record]:
    """A sequence of measurements on each line, such as `+XZ -IY +ZZ`."""
    lines = _lines(path, encoding)
    records = {n: parse_record(words(line), f"{path}, line {n}") for n, line in lines.items()}
    width = len(next(iter(records.values()))[0][0])
    for number, record in records.items():
        if wrong := [pauli for pauli, _ in record if len(pauli) != width]:
            raise ValueError(
                f"{path}, line {number}: {wrong[0]} must have {width} letters, as the first has"
            )
    return list(records.values())


def parse_record(measurements: Iterable[str], place: str) -> Record:
    record = []
    for word in measurements:
        if not (match := _PAULI.fullmatch(word)):
            raise ValueError(
                f"{place}: {word[:40]!r} is not a measurement. Write the outcome's sign and then a "
                "letter for each qubit, as in +XZ or -IY, with no title or header"
            )
        record.append((match[2].upper().replace("_", "I"), int(match[1] not in ("", "+"))))
    return record


def _read_plain(path: str | Path, split: str, encoding: str | None) -> list[str]:
    lines = _lines(path, encoding)
    parts = [words(line) for line in lines.values()]
    if split == "auto":
        letters, count = sum(len(word) for part in parts for word in part), sum(map(len, parts))
        split = "characters" if letters > 16 * count else "words"
    if split == "characters":
        parts = [list(line) for line in lines.values()]
    symbols = [symbol for part in parts for symbol in part]
    counts, numbers = Counter(symbols), list(lines)
    for end in (0, -1) if len(parts) > 10 or split == "characters" or len(symbols) > 99 else ():
        own = Counter(parts[end])
        foreign = sum(counts[symbol] == count for symbol, count in own.items())
        if 2 * foreign > len(own) and 10 * len(parts[end]) < len(symbols):
            raise ValueError(
                f"{path}, line {numbers[end]}: {lines[numbers[end]][:60]!r} is unlike the rest, so "
                "it looks like a title, header or footer. Remove it, or for a table name the "
                "column with data.target=NAME (--target in predict)"
            )
    return symbols


def _lines(path: str | Path, encoding: str | None) -> dict[int, str]:
    """The lines that hold something, by number."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file at {path}")
    text = decoded(read_limited(path, MAX_BYTES), path, encoding, OR_NAME_ENCODING)
    numbered = enumerate(unicodedata.normalize("NFC", text).rstrip("\x1a").splitlines(), start=1)
    lines = {number: line.strip() for number, line in numbered if line.strip(' \t,;|"\xa0')}
    if not (lines := {number: line for number, line in lines.items() if words(line)}):
        raise ValueError(f"{path} is empty")
    return lines
