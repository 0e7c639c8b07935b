"""One run, worked out from the command line before anything is trained or written."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hybridq.cli.main import announce, import_modules
from hybridq.cli.overrides import Override
from hybridq.cli.settings import SHELL_KEYS, Settings, apply_overrides, flatten, new_settings
from hybridq.models.registry import model_class, model_names

_USE_INIT_FROM = "use init_from= to start a new run from its weights"


@dataclass(frozen=True)
class Job:
    model: str
    settings: Settings
    choices: dict[str, str]  # the option taken in each group
    arguments: list[str]  # as typed, with those of the runs that this one resumes
    modules: tuple[str, ...] = ()  # that register its environment

    @property
    def command(self) -> str:
        """The command that makes this run again, less what only says where files lie."""
        local = ("output_dir", "data.root")
        kept = [each for each in self.arguments if Override.parse(each).key not in local]
        return shlex.join(["python", "train.py", *kept])

    def record(self) -> dict[str, Any]:
        """What a checkpoint keeps, so that ``resume=`` needs no other argument."""
        return {"settings": self.settings, "choices": self.choices, "arguments": self.arguments}


def plan_job(overrides: Sequence[Override], folders: Sequence[Path]) -> Job:
    overrides, modules = _without_modules(overrides)
    import_modules(modules)
    given = {
        each.key: each.value("")
        for each in overrides
        if each.key in ("model", "resume", "init_from")
    }
    if given.get("resume") and given.get("init_from"):
        raise ValueError("give resume= or init_from=, not both")
    if given.get("resume"):
        job = _resumed_job(Path(given["resume"]).expanduser(), overrides)
    else:
        job = _new_job(given.get("model"), given.get("init_from"), overrides, folders)
    seed = job.settings["seed"]
    if type(seed) is not int or not 0 <= seed < 2**32:
        raise ValueError(f"seed must be a whole number from 0 to {2**32 - 1}; got {seed!r}")
    if not job.settings["output_dir"]:
        raise ValueError("output_dir needs a value")
    return replace(job, modules=modules)


def _new_job(
    model: str | None, init_from: str | None, overrides: list[Override], folders: Sequence[Path]
) -> Job:
    start = _read(init_from) if init_from else None
    if start and not model:
        model = start["hybridq"]["model"]
        overrides = [Override("", "model", str(model)), *overrides]
    if not model:
        raise ValueError(f"add model=NAME; choose from {', '.join(model_names())}")
    settings, choices = new_settings(model, overrides, folders)
    if start and start["hybridq"]["model"] == model:
        typed, saved = {each.key for each in overrides}, start["hyper_parameters"]
        for name in model_class(model).sizes:
            if name in saved and f"model.{name}" not in typed:
                settings["model"][name] = saved[name]
    return Job(model, settings, choices, [str(each) for each in overrides])


def _resumed_job(path: Path, overrides: Sequence[Override]) -> Job:
    checkpoint = _read(path)
    if "run" not in checkpoint:
        raise ValueError(f"{path} holds no run to resume, only a model; {_USE_INIT_FROM}")
    model, run = checkpoint["hybridq"]["model"], checkpoint["run"]
    # The new run goes beside the old, wherever that now lies, not to a folder that the file names.
    folders = path.absolute().parents
    in_place = len(folders) > 3 and (folders[2].name, folders[1].name) == ("checkpoints", model)
    before = run["settings"] | {
        "output_dir": str(folders[3]) if in_place else ".",
        "resume": str(path),
        "init_from": None,
    }
    for each in overrides:
        if each.key in run["choices"] and each.value("") != run["choices"][each.key]:
            raise ValueError(
                f"{each} would change a run that has {each.key}={run['choices'][each.key]}; "
                + _USE_INIT_FROM
            )
    values = [each for each in overrides if each.key not in (*run["choices"], "resume")]
    settings = apply_overrides(before, values, open_model=True)

    old, new = dict(flatten(before)), dict(flatten(settings))
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    for key in changed:
        fixed = key == "seed" or key.partition(".")[0] not in SHELL_KEYS
        if fixed and key not in model_class(model).adjustable:
            raise ValueError(
                f"{key}={new.get(key)} would change the model or data of a run that has "
                f"{key}={old.get(key)}; {_USE_INIT_FROM}"
            )
    announce(f"Resuming {model} from {path}")
    for key in changed:
        announce(f"  {key}: {old.get(key)} -> {new.get(key)}")
    replaced = {each.key for each in values}
    arguments = [each for each in run["arguments"] if Override.parse(each).key not in replaced]
    return Job(model, settings, run["choices"], arguments + [str(each) for each in values])


def _without_modules(overrides: Sequence[Override]) -> tuple[list[Override], tuple[str, ...]]:
    """Serve Gymnasium's ``module:Env`` form here, so that only a typed name is ever imported."""
    plain, modules = [], []
    for each in overrides:
        if each.key == "env.id" and ":" in each.text:
            module, _, name = each.value("").partition(":")
            modules.append(module)
            each = replace(each, text=name)
        plain.append(each)
    return plain, tuple(modules)


def _read(path: str | Path) -> dict[str, Any]:
    from hybridq.models.checkpoint import read_checkpoint  # loads torch

    return read_checkpoint(path)
