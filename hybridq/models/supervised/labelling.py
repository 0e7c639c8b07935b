"""``hybridq predict`` for classifiers: a table or pictures in, a table of labels out."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from hybridq.data.cells import as_text, fold, label_key
from hybridq.data.files import output_path, write_atomically
from hybridq.data.images import grey, read_picture
from hybridq.data.tables import Table, listed, read_table

if TYPE_CHECKING:
    from hybridq.models.supervised.classifier import Classifier


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="a table, or pictures")
    add("-o", "--output", metavar="CSV", help="write the labels here instead of printing them")
    add("--decimal", choices=("point", "comma"), help="the table's decimal mark, if in doubt")
    add("--encoding", help="the table's encoding, if it is not Unicode")
    add("--sheet", help="the workbook's sheet")
    add("--invert", action="store_true", help="swap black and white; MNIST is white on black")


def label_files(model: "Classifier", arguments: Namespace) -> None:
    """Each row or picture as it was, with its label and the probability of each class."""
    output = output_path(arguments.output, arguments.force) if arguments.output else None
    if output and output.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        raise ValueError(f"the labels are written as CSV; name the output {output.stem}.csv")
    notes: list[str] = []
    if len(model.shape) == 3:
        pictures = read_pictures(arguments.files, model.shape)
        chances = model.predict_proba(1 - pictures if arguments.invert else pictures)
        cells = pd.DataFrame({"file": list(map(str, arguments.files))})
    else:
        table = _read(model, arguments)
        chances = model.predict_proba(table.numbers(model.features or ()))
        cells, notes = table.cells, table.notes + _remarks(model, table, chances)

    columns = {name: column.tolist() for name, column in cells.items()}
    added = {"predicted": [str(model.classes[index]) for index in chances.argmax(1)]}
    added |= {
        f"p({name})": [f"{p:.4f}" for p in own]
        for name, own in zip(model.classes, chances.T, strict=True)
    }
    for name, column in added.items():
        while name in columns:
            name += "_new"
        columns[name] = column
    frame = pd.DataFrame({name: as_text(column) for name, column in columns.items()})
    text = frame.to_csv(index=False, header=as_text(list(columns)), lineterminator="\n")
    if output:
        # Excel reads UTF-8 only after a byte-order mark.
        write_atomically(output, text.encode("utf-8" if text.isascii() else "utf-8-sig"))
        notes.append(f"wrote {len(frame)} labels to {output}")
    else:
        print(text, end="")
    for note in notes:
        print(note, file=sys.stderr)


def read_pictures(paths: Sequence[Path], shape: tuple[int, ...]) -> torch.Tensor:
    pictures = torch.stack([read_picture(path, shape[-1]) for path in paths]) / 255
    return grey(pictures) if shape[0] == 1 else pictures


def frame_numbers(frame: pd.DataFrame, features: Sequence[str]) -> np.ndarray:
    """The named columns of a data frame, whatever their order and letter case."""
    table: Any = Table(Path("the data frame"), frame.rename(columns=str), [])
    chosen = table.cells[[table.find(name) for name in features]]
    return chosen.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)


def _read(model: "Classifier", arguments: Namespace) -> Table:
    if not model.features:
        raise ValueError(
            "this model was made without features=, so it has no column names to match"
        )
    if len(arguments.files) > 1:
        raise ValueError(f"give one table at a time, not {len(arguments.files)}")
    options = {key: getattr(arguments, key) for key in ("decimal", "encoding", "sheet")}
    return read_table(arguments.files[0], model.features, **options)


def _remarks(model: "Classifier", table: Table, chances: np.ndarray) -> list[str]:
    target, remarks = model.hparams["target"] or "", []
    known = set(map(fold, [*(model.features or ()), target]))
    if unused := [name for name in table.cells.columns if fold(name) not in known]:
        remarks.append(f"the model does not use the columns {listed(unused)}")
    if target and table.has(target):
        pairs = zip(table.cells[table.find(target)], chances.argmax(1), strict=True)
        if hits := [label_key(cell) == label_key(model.classes[i]) for cell, i in pairs if cell]:
            remarks.append(
                f"{sum(hits)} of {len(hits)} agree with {target!r} ({np.mean(hits):.2%})"
            )
    return remarks
