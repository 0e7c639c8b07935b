"""``hybridq predict CKPT ...``: the model in the checkpoint supplies the arguments and the work."""

import argparse
from pathlib import Path

from hybridq.cli.main import add_import_option, import_lightning, import_modules
from hybridq.cli.simulation import add_simulation_flags, options_from_flags


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="hybridq predict",
        description="Run a trained model. hybridq predict CKPT --help adds the model's arguments.",
        add_help=False,
        allow_abbrev=False,
    )
    parser.add_argument("checkpoint", nargs="?", metavar="CKPT", help="a file or a pretrained name")
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    parser.add_argument("--seed", type=int, default=0, help="fixes all randomness (default: 0)")
    parser.add_argument("--force", action="store_true", help="replace an existing output file")
    add_import_option(parser)
    add_simulation_flags(parser)
    common, _ = parser.parse_known_args(argv)
    if common.checkpoint is None:
        parser.print_help()
        return 0 if common.help else 2

    import_lightning()
    import torch

    from hybridq.models.checkpoint import load

    import_modules(common.modules)
    model = load(find_checkpoint(common.checkpoint), **options_from_flags(common))
    model.add_predict_arguments(parser)
    if common.help:
        parser.print_help()
        return 0
    arguments = parser.parse_intermixed_args(argv)
    torch.manual_seed(arguments.seed)
    model.run_predict(arguments)
    return 0


def find_checkpoint(name: str) -> Path:
    """The file of that name or, failing that, the pretrained model."""
    from hybridq.models.checkpoint import pretrained_checkpoints

    path = Path(name).expanduser()
    return path if path.is_file() else pretrained_checkpoints().get(name, path)
