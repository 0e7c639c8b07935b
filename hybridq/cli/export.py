"""``hybridq export CKPT ...``: a trained model's circuits as OpenQASM, and their counts back."""

from __future__ import annotations

import argparse
import json
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from hybridq.cli.main import add_import_option, import_lightning, import_modules
from hybridq.cli.predict import find_checkpoint
from hybridq.data.files import output_path, write_atomically

if TYPE_CHECKING:
    from hybridq.qasm import Export


def main(argv: list[str]) -> int:
    parser = _parser()
    common, _ = parser.parse_known_args(argv)
    if common.checkpoint is None:
        parser.print_help()
        return 0 if common.help else 2

    import_lightning()
    import torch

    from hybridq.models.checkpoint import load
    from hybridq.qasm import export

    import_modules(common.modules)
    model = load(find_checkpoint(common.checkpoint))
    model.add_export_arguments(parser)
    if common.help:
        parser.print_help()
        return 0
    arguments = parser.parse_intermixed_args(argv)
    torch.manual_seed(arguments.seed)
    with torch.no_grad(), redirect_stdout(sys.stderr):  # a model's remarks are no OpenQASM
        circuits = model.circuits_to_export(arguments)
    options = {key: vars(arguments)[key] for key in ("version", "target", "device", "symbolic")}
    exports = {
        name: export(layer, *(() if arguments.symbolic else inputs), **options)
        for name, (layer, inputs) in circuits.items()
    }
    if arguments.counts:
        _print_results(exports, Path(arguments.counts).expanduser())
        return 0
    report = sys.stdout if arguments.output else sys.stderr  # so that a program can be piped
    _write_programs(exports, arguments.output, arguments.force, report)
    for name, (_, inputs) in circuits.items():
        values = exports[name].values(*inputs) if inputs else {}
        for generated, (source, index) in exports[name].inputs.items():
            value = f", here {values[generated]}" if values else ""
            print(f"{name}: {generated} is {source}{list(index) or ''}{value}", file=report)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hybridq export",
        description="Write a trained model's circuits as OpenQASM. "
        "hybridq export CKPT --help adds the model's arguments.",
        add_help=False,
        allow_abbrev=False,
    )
    # Before Python 3.14, argparse takes a number such as -3e-7 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    add = parser.add_argument
    add("checkpoint", nargs="?", metavar="CKPT", help="a file or a pretrained name")
    add("-h", "--help", action="store_true", help="show this help")
    result = parser.add_mutually_exclusive_group().add_argument
    result("-o", "--output", metavar="PATH", help="a .qasm file or a folder (default: print)")
    result("--counts", metavar="FILE", help="print the outputs that a JSON list of counts gives")
    add("--version", type=int, choices=(2, 3), default=3, help="of OpenQASM (default: 3)")
    add("--target", type=str.lower, help="ibm, braket or ionq (default: the standard gates)")
    add("--device", metavar="NAME", help="for ibm, a device such as fez (default: a line)")
    add("--symbolic", action="store_true", help="leave the circuit's inputs as OpenQASM inputs")
    add("--seed", type=int, default=0, help="fixes all randomness (default: 0)")
    add("--force", action="store_true", help="replace existing files")
    add_import_option(parser)
    return parser


def _write_programs(
    exports: dict[str, Export], output: str | None, force: bool, report: TextIO
) -> None:
    programs = {
        name if len(export.programs) == 1 else f"{name}_{number}": (export, number)
        for name, export in exports.items()
        for number in range(len(export.programs))
    }
    paths = _paths(list(programs), Path(output).expanduser(), force) if output else {}
    for name, (export, number) in programs.items():
        if output:
            write_atomically(paths[name], export.programs[number].encode())
        else:
            print(f"// {name}\n" if len(programs) > 1 else "", end=export.programs[number])
        label = f"Wrote {paths[name]}" if output else name
        print(f"{label}: basis {export.bases[number]}; {export.costs[number]}", file=report)


def _paths(names: list[str], output: Path, force: bool) -> dict[str, Path]:
    """A file for each program, all checked before any is written."""
    if not output.suffix or output.is_dir():
        output.mkdir(parents=True, exist_ok=True)
        paths = [output / f"{name}.qasm" for name in names]
    elif len(names) == 1:
        paths = [output]
    else:
        paths = [output.with_stem(f"{output.stem}_{name}") for name in names]
    return {name: output_path(path, force) for name, path in zip(names, paths, strict=True)}


def _print_results(exports: dict[str, Export], path: Path) -> None:
    try:
        counts = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    counts = counts if isinstance(counts, list) else [counts]
    total = sum(len(export.programs) for export in exports.values())
    if len(counts) != total:
        raise ValueError(f"{path} has counts for {len(counts)} programs, and the model has {total}")
    remaining = iter(counts)
    results = {
        name: export.results([next(remaining) for _ in export.programs]).tolist()
        for name, export in exports.items()
    }
    print(json.dumps(results))
