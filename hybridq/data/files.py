"""Where shipped files lie, how to read a user's file, and how to write without losing one."""

import json
import os
from pathlib import Path

OR_NAME_ENCODING = ", or name its encoding, as in data.encoding=cp1252 (--encoding in predict)"
_PACKAGE = Path(__file__).resolve().parents[1]


def shipped_folder(checkout_path: str) -> Path:
    """Find a folder that lies beside the package in a checkout, and inside it in the wheel."""
    in_wheel = _PACKAGE / Path(checkout_path).name
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / checkout_path


def read_limited(path: Path, max_bytes: int) -> bytes:
    with open(path, "rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValueError(f"{path} is larger than the limit of {max_bytes >> 20} MiB")
    return content


def decoded(content: bytes, path: Path, encoding: str | None = None, other_way: str = "") -> str:
    """A file's text, from UTF-8, 16 or 32 unless ``encoding`` names another."""
    try:
        return content.decode(encoding or json.detect_encoding(content))
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: this is not {error.encoding} text; save it as UTF-8{other_way}"
        ) from None


def spreadsheet_text(cell: str, is_number: bool) -> str:
    """A cell for a CSV file, with an apostrophe before one that a spreadsheet would run."""
    risky = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and len(cell) > 1
    return f"'{cell}" if risky and not is_number else cell


def output_path(path: str | Path, force: bool) -> Path:
    """Check, before any work is done, that a command may write its result to ``path``."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write")
    if path.exists() and not force:
        raise FileExistsError(f"{path} already exists; add --force to replace it")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    return path


def write_atomically(path: Path, content: bytes) -> None:
    """Write ``path`` so that a crash or a full disk leaves the old file or the new, whole."""
    # Beside the target, since a rename is atomic only within one file system.
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with open(draft, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if draft.exists():
            draft.unlink()
