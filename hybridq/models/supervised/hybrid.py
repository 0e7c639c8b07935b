"""A classical front, a quantum layer and a linear head, trained end to end."""

import math
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from hybridq.circuit import Circuit, expval, templates
from hybridq.estimators.feature_maps import input_of, require_width
from hybridq.estimators.penalties import observable_penalty
from hybridq.models.arguments import construct, require_positive, require_range
from hybridq.models.base import as_circuit
from hybridq.models.supervised.classifier import Classifier
from hybridq.models.supervised.sources import described, labelled_data
from hybridq.nn import QuantumLayer

_SHARPNESS = 4.0  # read-outs lie in [-1, 1], so a head of the usual size would be timid
_WARM_UP = 0.05  # of the steps


class HybridClassifier(Classifier):
    """The front makes the circuit's features; the head reads X, Y and Z of every qubit.

    The front is two convolutions for pictures, then one hidden layer. The default circuit is
    ``templates.data_reuploading`` of two features a qubit. ``configs/model/classifier.yaml``
    explains the settings, and ``Classifier`` the arguments that describe the data.
    """

    def __init__(
        self,
        inputs: int | Sequence[int],
        classes: int | Sequence[Any],
        circuit: Circuit | Mapping[str, Any] | None = None,
        quantum: bool = True,
        n_qubits: int = 6,
        depth: int = 2,
        front: bool = True,
        hidden: int = 64,
        lr: float = 0.005,
        weight_decay: float = 0.01,
        frobenius_penalty: float = 0.0,
        rank_penalty: float = 0.0,
        features: Sequence[str] | None = None,
        target: str | None = None,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        require_positive(n_qubits=n_qubits, depth=depth, hidden=hidden, lr=lr)
        require_range(
            0,
            weight_decay=weight_decay,
            frobenius_penalty=frobenius_penalty,
            rank_penalty=rank_penalty,
        )
        self.save_hyperparameters()
        self.describe_data()
        if not front and len(self.shape) > 1:
            raise ValueError("pictures need the front; front=false is for tables")
        if not quantum and (frobenius_penalty or rank_penalty):
            raise ValueError(
                "the penalties are on the quantum layer's observables; set quantum=true"
            )
        if circuit is None:
            circuit = Circuit(n_qubits)
            x = circuit.input("x", 2 * n_qubits if front else self.shape[0])
            templates.data_reuploading(circuit, x, depth, entangler="cz")
        circuit = as_circuit(circuit, "qubits" if front else self.shape[0])
        self.hparams["circuit"] = circuit.to_dict()
        if not front:
            require_width(circuit, self.shape[0], self.features)

        self._circuit_input = input_of(circuit)[1]
        width = math.prod(self._circuit_input)
        self.front = _front(self.shape, hidden, width) if front else nn.Identity()
        # The rank is defined for one measurement basis.
        letters = "Z" if rank_penalty else "XYZ"
        strings = [f"{letter}{qubit}" for letter in letters for qubit in range(circuit.n_qubits)]
        self.layer = QuantumLayer(circuit, expval(strings)) if quantum else None
        self.head = nn.Linear(len(strings) if quantum else width, len(self.classes))

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> tuple[Self, Any]:
        data = labelled_data(settings["data"])
        return construct(cls, settings["model"] | described(data), "model"), data

    def encode(self, x: Tensor) -> Tensor:
        """What the circuit gets for these unscaled samples."""
        return self.front(self.scaled(x).to(self.head.weight.dtype)).reshape(
            len(x), *self._circuit_input
        )

    def forward(self, x: Tensor) -> Tensor:
        angles = self.encode(x)
        values = self.layer(angles) if self.layer else angles.reshape(len(x), self.head.in_features)
        return _SHARPNESS * self.head(values)

    def training_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> Tensor:
        x, y = batch
        loss = nn.functional.cross_entropy(self(x), y)
        self.log(
            "train/loss", loss, on_step=False, on_epoch=True, sync_dist=True, batch_size=len(y)
        )
        frobenius, rank = self.hparams["frobenius_penalty"], self.hparams["rank_penalty"]
        if self.layer and (frobenius or rank):
            weight = _SHARPNESS * self.head.weight
            return loss + observable_penalty(self.layer, weight, frobenius=frobenius, rank=rank)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rest = [weight for name, weight in self.named_parameters() if not name.startswith("front.")]
        groups: list[dict[str, Any]] = [
            {"params": rest, "weight_decay": 0.0},
            {"params": list(self.front.parameters()), "weight_decay": self.hparams["weight_decay"]},
        ]
        return torch.optim.AdamW(groups, self.hparams["lr"], fused=self.device.type == "cpu")

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        # Not a scheduler: asking for the steps that early starts the loader, and with it draws
        # random numbers, before a resumed run has its generator back.
        step, steps = self.global_step, self.trainer.estimated_stepping_batches
        if 0 < steps < math.inf:
            warm = min(1.0, (step + 1) / (_WARM_UP * steps))
            share = warm * (1 + math.cos(math.pi * min(1.0, step / steps))) / 2
            for group in self.trainer.optimizers[0].param_groups:
                group["lr"] = share * self.hparams["lr"]

    @torch.no_grad()
    def circuits_to_export(
        self, arguments: Namespace
    ) -> dict[str, tuple[QuantumLayer, tuple[Tensor, ...]]]:
        if self.layer is None or arguments.symbolic:
            return super().circuits_to_export(arguments)
        return {"circuit": (self.layer, (self.encode(self.sample_to_export(arguments))[0],))}


def _front(shape: tuple[int, ...], hidden: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    size = shape[0]
    if len(shape) == 3:
        channels, height, width = shape
        for wider in (16, 32, *[32] * max(0, (max(height, width) - 1).bit_length() - 5)):
            convolution = nn.Conv2d(channels, wider, 5, stride=2, padding=2, bias=False)
            layers += [convolution, nn.GroupNorm(4, wider), nn.ReLU()]
            channels, height, width = wider, (height + 1) // 2, (width + 1) // 2
        layers.append(nn.Flatten())
        size = channels * height * width
    # The norm keeps the angles within a turn, where their gradients mean something.
    layers += [nn.Linear(size, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, outputs)]
    return nn.Sequential(*layers)
