"""``hybridq COMMAND ...``. A command's module, and with it torch, loads only when it is run."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence

# Each is a module of this package with a function main(argv) that returns the exit status.
COMMANDS = {
    "train": "train a model, or list the models",
    "predict": "run a trained model",
    "export": "write a trained model's circuits as OpenQASM",
    "strip": "copy a checkpoint without its training state, for sharing",
}

# What bad input or a failing machine raises. Anything else is a bug, and keeps its traceback.
EXPECTED_ERRORS = (ValueError, OSError, MemoryError, FloatingPointError, ImportError)


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="hybridq",
        description="Hybrid quantum-classical deep learning for PyTorch.",
        epilog="hybridq COMMAND --help describes a command.",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(argv[:1] or ["--help"]).command
    try:
        return importlib.import_module(f"hybridq.cli.{command}").main(argv[1:])
    except EXPECTED_ERRORS as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def import_lightning() -> None:
    """The import makes no garbage, and the collector's searches would nearly double its time."""
    if "lightning.pytorch" in sys.modules or not gc.isenabled():
        return
    gc.disable()
    try:
        importlib.import_module("lightning.pytorch")
        gc.freeze()
    finally:
        gc.enable()


def report(error: BaseException) -> None:
    """Print an error's cause with no traceback, unless HYDRA_FULL_ERROR=1 asks for it."""
    if os.environ.get("HYDRA_FULL_ERROR") == "1":
        raise error
    message = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    print(f"error: {message}", file=sys.stderr)


def announce(text: str) -> None:
    """Print once for a run, though all of its processes read the command line."""
    ranks = (os.environ.get(name) for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"))
    if all(rank in (None, "0") for rank in ranks):
        print(text)


def add_import_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="first import a module that registers your own model or environment",
    )


def import_modules(modules: Sequence[str]) -> None:
    """Import modules that the user named, from the current folder too."""
    for module in modules:
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        importlib.import_module(module.removesuffix(".py"))
