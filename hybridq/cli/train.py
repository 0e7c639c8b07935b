"""``hybridq train`` and ``python train.py``."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from omegaconf import OmegaConf

from hybridq.cli.job import plan_job
from hybridq.cli.main import add_import_option, import_lightning, import_modules
from hybridq.cli.overrides import Override, sweep
from hybridq.cli.settings import CONFIGS, group_options
from hybridq.cli.sweeps import is_for_launcher, launch, run_in_turn
from hybridq.models.registry import model_names

_SETTINGS = """settings for every model:
  model=NAME          what to train; add --cfg to see its own settings
  seed=0              fixes the run
  output_dir=.        gets checkpoints/MODEL/RUN and logs/MODEL/RUN
  resume=CKPT         goes on with a run; needs no other argument
  init_from=CKPT      starts a new run from a checkpoint's weights
  backend=native      the simulator of every quantum layer
  shots=1000          estimates from measurements; diff=adjoint keeps gradients exact
  noise.KEY=0.01      depolarizing, amplitude_damping, phase_damping or readout
  trainer.KEY=VALUE   any plain argument of Lightning's Trainer, such as
                      trainer.accelerator=gpu, trainer.devices=2 or trainer.num_nodes=2

a sweep, two runs at a time:
  -m model=NAME seed=0,1,2 hydra/launcher=joblib hydra.launcher.n_jobs=2
"""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="hybridq train",
        description="Train a model. python train.py is the same command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"{_SETTINGS}\n{_model_list([CONFIGS])}",
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="in Hydra's syntax")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep, as in seed=0,1,2")
    parser.add_argument(
        "-c", "--cfg", nargs="?", const="job", metavar="job", help="print the settings and stop"
    )
    parser.add_argument("--config-dir", metavar="DIR", help="a folder of your own YAML groups")
    add_import_option(parser)
    arguments = parser.parse_intermixed_args(argv)
    if arguments.cfg not in (None, "job"):  # a setting that followed a bare --cfg
        arguments.overrides.append(arguments.cfg)

    folders = [CONFIGS]
    if arguments.config_dir:
        folders.append(Path(arguments.config_dir).expanduser().resolve(strict=True))
    import_modules(arguments.modules)
    if not arguments.overrides:
        print(f"usage: python train.py model=NAME [key=value ...]\n\n{_model_list(folders)}")
        return 0

    overrides = [Override.parse(argument) for argument in arguments.overrides]
    for_launcher = [each for each in overrides if is_for_launcher(each)]
    overrides = [each for each in overrides if not is_for_launcher(each)]
    if for_launcher and not arguments.multirun:
        raise ValueError(f"{for_launcher[0]} is for sweeps: add -m")
    # Plan them all first, so that a mistyped key stops a sweep before its first run.
    variants = sweep(overrides) if arguments.multirun else [overrides]
    jobs = [plan_job(variant, folders) for variant in variants]
    if arguments.cfg:
        print("---\n".join(OmegaConf.to_yaml(job.settings) for job in jobs), end="")
        return 0

    if for_launcher:
        return launch(jobs, for_launcher, arguments.modules)
    import_lightning()
    if arguments.multirun:
        return run_in_turn(jobs)

    from hybridq.cli.run import run_job

    return run_job(jobs[0])


def _model_list(folders: Sequence[Path]) -> str:
    """Each model, with the first comment of its YAML file."""
    files = group_options("model", folders)
    rows = ["models:"]
    for name in model_names():
        lines = files[name].read_text("utf-8").splitlines() if name in files else []
        comments = (line[2:] for line in lines if line.startswith("# ") and "@package" not in line)
        rows.append(f"  {name:<20}{next(comments, '')}".rstrip())
    return "\n".join(rows)
