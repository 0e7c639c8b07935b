"""What a model supplies to the training shell, to ``hq.load`` and to ``hybridq predict``."""

import copy
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, LightningModule

from hybridq.circuit import Circuit, Readout
from hybridq.models.arguments import construct
from hybridq.models.checkpoint import header
from hybridq.models.registry import model_name
from hybridq.nn import QuantumLayer
from hybridq.qasm import read_ansatz


class Model(LightningModule):
    """A Lightning module that the command line can train, resume and run.

    A subclass calls ``self.save_hyperparameters()`` in ``__init__``, and ``cls(**self.hparams)``
    must rebuild it with no data at hand. Whatever else inference needs is in ``state_dict()``:
    parameters, buffers, or plain data from ``get_extra_state``. Its circuit is ``self.layer``.
    It may optimise automatically, manually, or not at all.
    """

    #: The logged score that chooses ``best.ckpt``. With None, the best is the newest.
    monitor: ClassVar[str | None] = None
    mode: ClassVar[Literal["min", "max"]] = "max"
    #: Whether a score that only equals the best also replaces ``best.ckpt``.
    newest_wins_ties: ClassVar[bool] = False
    #: Keys of the model or its data that may change on resuming, such as ``"data.root"``.
    adjustable: ClassVar[tuple[str, ...]] = ()
    #: Arguments that shape the weights, which ``init_from=`` takes from its checkpoint.
    sizes: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        super().__init__()
        #: What ``simulate_with`` was given, for layers that the model makes later.
        self.simulation: dict[str, Any] = {}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> tuple[Self, LightningDataModule | None]:
        """Build the model and its data from the sections ``model``, ``env``, ``data`` and so on.

        By default every other section is a constructor argument of the same name, and the model
        has its own ``train_dataloader``. Override this to make a data module, and to read sizes
        from the data.
        """
        groups = {name: section for name, section in settings.items() if name != "model"}
        return construct(cls, settings["model"] | groups, "model"), None

    def require_distributable(self) -> None:
        """Raise a ``ValueError`` that says why, if several processes cannot train this model."""
        if not any(weight.requires_grad for weight in self.parameters()):
            raise ValueError(
                "this model has no gradients for several processes to share; use trainer.devices=1"
            )

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.trainer.world_size > 1:
            self.require_distributable()
            # Lightning has just given every process the same seed, and so the same episodes.
            torch.manual_seed(int(torch.randint(2**62, ())) + self.global_rank)

    def training_state(self) -> dict[str, Any]:
        """Tensors and plain data that resuming needs and inference does not: a replay buffer."""
        return {}

    def load_training_state(self, state: dict[str, Any]) -> None:
        """Take back what ``training_state`` gave."""

    def summary(self, data: LightningDataModule | None) -> dict[str, str]:
        """Rows for the closing summary. It is called on the model loaded from ``best.ckpt``."""
        return {}

    @classmethod
    def add_predict_arguments(cls, parser: ArgumentParser) -> None:
        """Add to the arguments of ``hybridq predict CKPT``, which has --seed and --force."""

    def run_predict(self, arguments: Namespace) -> None:
        """Do and print what ``hybridq predict`` means for this model."""
        raise ValueError(f"{type(self).__name__} has no predict command; use hq.load in Python")

    @classmethod
    def add_export_arguments(cls, parser: ArgumentParser) -> None:
        """Add to the arguments of ``hybridq export CKPT``.

        It has --output, --counts, --version, --target, --device, --symbolic, --seed and --force.
        Make none ``required``: with ``arguments.symbolic``, a circuit's inputs need no values.
        """
        parser.add_argument(
            "--input",
            nargs="+",
            type=float,
            action="append",
            default=[],
            metavar="X",
            help="the values of one sample; once for each input of the circuit",
        )

    def circuits_to_export(
        self, arguments: Namespace
    ) -> dict[str, tuple[QuantumLayer, tuple[torch.Tensor, ...]]]:
        """What ``hybridq export`` writes: by a short name, a layer and its inputs for one sample.

        The inputs are ignored, and may be ``()``, if ``arguments.symbolic``.
        """
        layer = getattr(self, "layer", None)
        if not isinstance(layer, QuantumLayer):
            raise ValueError("this model has no quantum circuit, so there is nothing to export")
        if arguments.symbolic:
            return {"circuit": (layer, ())}
        shapes = list(layer.circuit.inputs.values())
        sizes = [int(np.prod(shape)) for shape in shapes]
        if [len(values) for values in arguments.input] != sizes:
            wanted = " and ".join(f"--input with {size} numbers" for size in sizes)
            raise ValueError(f"give {wanted}, or --symbolic" if sizes else "leave out --input")
        inputs = (torch.tensor(values, dtype=torch.float64) for values in arguments.input)
        return {"circuit": (layer, tuple(map(torch.reshape, inputs, shapes)))}

    def simulate_with(self, **options: Any) -> None:
        """Give ``backend=`` and the like to every quantum layer inside."""
        self.simulation |= options
        for module in self.modules():
            if isinstance(module, QuantumLayer):
                module.configure(**options)

    def save_hyperparameters(self, *args: Any, **kwargs: Any) -> None:
        """Record the constructor's arguments, as they stand now, as plain data.

        Assign a default circuit to its argument first, so that the checkpoint holds the circuit.
        """
        kwargs.setdefault("frame", sys._getframe(1))
        kwargs.setdefault("logger", False)  # a circuit would flood the logger's table
        super().save_hyperparameters(*args, **kwargs)
        self.hparams.update({key: plain(value, key) for key, value in self.hparams.items()})
        self._hparams_initial = copy.deepcopy(self.hparams)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.setdefault("hybridq", {}).update(header(model_name(type(self))))
        checkpoint["hyper_parameters"] = plain(self.hparams, "hparams")
        checkpoint["training_state"] = self.training_state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "training_state" in checkpoint:
            self.load_training_state(checkpoint["training_state"])


def as_circuit(
    circuit: Circuit | Mapping[str, Any] | str | PurePath,
    n_features: int | Literal["qubits"] | None = None,
) -> Circuit:
    """A model's ``circuit`` argument: the user's own, its ``to_dict()``, or a file.

    A ``.json`` file holds that dictionary, and any other OpenQASM. A program with no inputs for
    data gets an encoding of ``n_features``, or of one for each qubit.
    """
    if isinstance(circuit, Circuit):
        return circuit
    if isinstance(circuit, Mapping):
        return Circuit.from_dict(dict(circuit))
    if not isinstance(circuit, (str, PurePath)):
        raise ValueError(f"circuit must be a hybridq.Circuit or an OpenQASM file; got {circuit!r}")
    path = Path(circuit).expanduser()
    if path.suffix.lower() != ".json":
        return read_ansatz(path, n_features)
    try:
        return Circuit.from_dict(json.loads(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"model.circuit={path}: {error}") from error


def plain(value: Any, name: str) -> Any:
    """``value`` as data that loads under ``weights_only=True``."""
    if isinstance(value, (Circuit, Readout)):
        return value.to_dict()
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if value is None or isinstance(value, (int, float, str, torch.Tensor)):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return {plain(key, name): plain(entry, f"{name}.{key}") for key, entry in value.items()}
    if isinstance(value, Sequence):
        return [plain(entry, name) for entry in value]
    raise ValueError(
        f"{name} is a {type(value).__name__}, which a checkpoint cannot hold; "
        "give numbers, text, lists, dictionaries, tensors or a circuit"
    )
