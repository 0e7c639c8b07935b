"""Reading and writing checkpoints. docs/checkpoints.md describes the format."""

import io
import os
import pickle
import textwrap
import zipfile
from pathlib import Path
from typing import Any

import torch

from hybridq import __version__
from hybridq.data.files import shipped_folder, write_atomically
from hybridq.models.registry import model_class

FORMAT = 1
# Arguments that earlier files of a model lack, with the values that those were trained with.
_ADDED_ARGUMENTS = {"qcaan": {"slope_penalty": 0.0, "code_pull": 0.0, "batch_statistics": "spread"}}


def load(path: str | os.PathLike[str], **simulation: Any) -> Any:
    """The trained model in a checkpoint, on the CPU and in eval mode.

    The file is read as tensors and plain data: nothing that it names is imported or called.
    Keywords such as ``backend="torch"`` go to every quantum layer.
    """
    checkpoint = read_checkpoint(path)
    name = checkpoint["hybridq"]["model"]
    if name is None:
        raise ValueError(
            f"{path} holds a model that was not registered when it was saved; "
            "use its class's load_from_checkpoint, and hq.register_model before training"
        )
    cls = model_class(name)
    try:
        with torch.random.fork_rng(devices=[]):  # loading must not disturb the caller's seed
            model = cls(**checkpoint["hyper_parameters"])
    except (TypeError, KeyError, ValueError) as error:
        raise ValueError(f"{path} does not describe a valid {name} model: {error}") from error
    saved = [checkpoint["state_dict"].get(key) for key, _ in model.named_parameters()]
    if saved and all(getattr(weight, "dtype", None) == torch.float64 for weight in saved):
        model.double()
    load_weights(model, checkpoint, path)
    if simulation:
        model.simulate_with(**simulation)
    return model.eval()


def pretrained(name: str) -> Path:
    """The path of a shipped checkpoint, such as ``"pqc_policy_cartpole"``."""
    shipped = pretrained_checkpoints()
    if name.removesuffix(".ckpt") not in shipped:
        raise ValueError(f"no pretrained model {name!r}; choose from {', '.join(shipped)}")
    return shipped[name.removesuffix(".ckpt")]


def pretrained_checkpoints() -> dict[str, Path]:
    folder = shipped_folder("checkpoints/pretrained")
    return {path.stem: path for path in sorted(folder.glob("*.ckpt"))}


def header(model: str | None) -> dict[str, Any]:
    return {"format": FORMAT, "release": __version__, "model": model}


def load_weights(
    model: torch.nn.Module, checkpoint: dict[str, Any], path: str | os.PathLike[str]
) -> None:
    try:
        model.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        cause = textwrap.shorten(str(error).partition("\n")[2], 300, placeholder=" ...")
        raise ValueError(f"the weights in {path} do not fit this model: {cause}") from error


def weights_only(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """What inference needs of a checkpoint, with its score and the command that made it."""
    keep = ("hybridq", "hyper_parameters", "state_dict", "pytorch-lightning_version")
    return {key: checkpoint[key] for key in keep if key in checkpoint}


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Any]:
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a checkpoint, such as its last.ckpt")
    if not path.exists():
        raise FileNotFoundError(f"there is no checkpoint at {path}")
    # One handle throughout, since a running job may replace the file at any time.
    with open(path, "rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise ValueError(f"{path} is not a hybridq checkpoint")
        if not _intact(file):
            raise ValueError(f"{path} is cut off or damaged; copy it again or use another")
        file.seek(0)
        try:
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise ValueError(
                f"{path} is not a hybridq checkpoint: it holds more than tensors and plain data"
            ) from error
    match checkpoint:
        case {"hybridq": {"format": int(number)}} if number > FORMAT:
            raise ValueError(
                f"{path} has checkpoint format {number} and this release reads up to {FORMAT}; "
                "upgrade hybridq"
            )
        case {
            "hybridq": {"format": int(), "model": str() | None},
            "hyper_parameters": dict(),
            "state_dict": dict(),
        }:
            return _with_added_arguments(checkpoint)
    raise ValueError(f"{path} is a PyTorch file, but not a hybridq checkpoint")


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    """Write atomically, and only what ``read_checkpoint`` will accept."""
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    buffer.seek(0)
    if objects := torch.serialization.get_unsafe_globals_in_checkpoint(buffer):
        raise ValueError(
            f"a checkpoint holds tensors and plain data only, not {', '.join(sorted(objects))}"
        )
    write_atomically(path, buffer.getvalue())


def _with_added_arguments(checkpoint: dict[str, Any]) -> dict[str, Any]:
    for name, value in _ADDED_ARGUMENTS.get(checkpoint["hybridq"]["model"], {}).items():
        if name not in checkpoint["hyper_parameters"]:
            checkpoint["hyper_parameters"][name] = value
            if "run" in checkpoint:
                checkpoint["run"]["settings"]["model"][name] = value
    return checkpoint


def _intact(file: io.BufferedReader) -> bool:
    # torch.load does not verify checksums, and would return damaged weights in silence.
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError):
        return False
