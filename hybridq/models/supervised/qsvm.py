"""A support vector classifier on a quantum kernel, as a model that trains in one epoch."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.model_selection import StratifiedKFold
from torch import Tensor

from hybridq.circuit import Circuit
from hybridq.estimators.base import CLIP, NAMED_MAPS, build_feature_map, wants_scaling
from hybridq.estimators.feature_maps import MAX_QUBITS, input_of, require_width
from hybridq.estimators.kernel import QuantumKernel
from hybridq.estimators.svm import duels, solve_dual
from hybridq.models.arguments import construct, require_choice, require_positive, require_range
from hybridq.models.base import as_circuit
from hybridq.models.supervised.classifier import Classifier
from hybridq.models.supervised.sources import described, labelled_data
from hybridq.nn import QuantumLayer


class QSVM(Classifier):
    """``QuantumSVC`` with a checkpoint, and with probabilities.

    An epoch gathers its batches and solves the dual. A class's logit is its worst duel, times one
    ``sharpness`` that cross-validation finds on the same Gram matrix. ``configs/model/qsvm.yaml``
    explains the settings, and ``Classifier`` the arguments that describe the data.
    """

    def __init__(
        self,
        inputs: int | Sequence[int],
        classes: int | Sequence[Any],
        circuit: Circuit | Mapping[str, Any] | None = None,
        feature_map: str = "default",
        max_qubits: int = MAX_QUBITS,
        bandwidth: float = 1.0,
        C: float = 1.0,
        align_steps: int = 0,
        features: Sequence[str] | None = None,
        target: str | None = None,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        require_choice(NAMED_MAPS, feature_map=feature_map)
        require_positive(max_qubits=max_qubits, bandwidth=bandwidth, C=C)
        require_range(0, align_steps=align_steps)
        self.save_hyperparameters()
        self.describe_data()
        if len(self.shape) > 1:
            raise ValueError("qsvm takes rows of features; for pictures use model=classifier")
        choice = feature_map if circuit is None else as_circuit(circuit)
        circuit = build_feature_map(choice, self.shape[0], max_qubits)
        require_width(circuit, self.shape[0], self.features)
        self.hparams["circuit"] = circuit.to_dict()
        self.kernel = QuantumKernel(circuit)
        self.layer = self.kernel.layer
        self.automatic_optimization = False
        self.solution: dict[str, Tensor] = {}
        self._batches: list[Sequence[Tensor]] = []

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> tuple[Self, Any]:
        if "root" in settings["data"]:
            raise ValueError("qsvm takes tables; for pictures use model=classifier")
        data, arguments = labelled_data(settings["data"]), settings["model"]
        choice = arguments.get("circuit") or arguments.get("feature_map")
        scale = wants_scaling(arguments.pop("scale", "auto"), choice)
        return construct(cls, arguments | described(data, scale), "model"), data

    def simulate_with(self, **options: Any) -> None:
        """Shots and noise belong to the overlap circuit, not to the layer that makes states."""
        self.simulation |= options
        settings = {key: value for key, value in self.simulation.items() if key != "diff"}
        if settings.get("backend") == "torchquantum":  # It has no float64.
            settings["dtype"] = torch.float32
        with torch.random.fork_rng(devices=[]):
            self.kernel = QuantumKernel(self.layer.circuit, **settings)
        self.kernel.layer = self.layer.configure(backend=self.kernel.layer.backend)
        self.layer.to(self.kernel.dtype)

    def encode(self, x: Tensor) -> np.ndarray:
        """What the circuit gets for these unscaled rows."""
        rows = self.scaled(x).double().numpy(force=True)
        rows = rows if self.hparams["std"] is None else rows.clip(-CLIP, CLIP)
        return self.hparams["bandwidth"] * rows

    def forward(self, x: Tensor) -> Tensor:
        if not self.solution:
            raise ValueError("this qsvm has no support vectors yet; train it first")
        own = {name: value.numpy(force=True) for name, value in self.solution.items()}
        overlaps = self.kernel(self.encode(x), own["support_vectors"])
        leads = self._worst_duels(overlaps, own["dual_coef"], own["intercept"])
        return torch.from_numpy(own["sharpness"] * leads).to(x.device)

    def require_distributable(self) -> None:
        raise ValueError("qsvm solves one problem on all the rows; use trainer.devices=1")

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, batch: Sequence[Tensor], batch_idx: int) -> None:
        self._batches.append(batch)
        if self.trainer.is_last_batch or batch_idx + 1 == self.trainer.num_training_batches:
            x, y = (torch.cat(part) for part in zip(*self._batches, strict=True))
            self._batches = []
            self._solve(self.encode(x), y.numpy(force=True))

    def validation_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        if self.solution:  # not so in Lightning's check before training
            super().validation_step(batch, batch_idx)

    def get_extra_state(self) -> dict[str, Tensor]:
        return self.solution

    def set_extra_state(self, state: dict[str, Tensor]) -> None:
        self.solution = dict(state)

    def summary(self, data: Any) -> dict[str, str]:
        count = len(self.solution["support_vectors"])
        return {"support vectors": f"{count} of {len(data.train)} rows"} | super().summary(data)

    @classmethod
    def add_export_arguments(cls, parser: ArgumentParser) -> None:
        super().add_export_arguments(parser)
        parser.add_argument(
            "--support-vector",
            type=int,
            default=0,
            metavar="I",
            help="the one to compare with (default: 0)",
        )

    def circuits_to_export(
        self, arguments: Namespace
    ) -> dict[str, tuple[QuantumLayer, tuple[Tensor, ...]]]:
        """The overlap of a sample and a support vector: the kernel is the chance of all zeros."""
        if arguments.symbolic:
            return {"overlap": (self.kernel.overlap_layer, ())}
        vectors = self.solution["support_vectors"]
        require_range(0, len(vectors) - 1, **{"--support-vector": arguments.support_vector})
        sample = torch.from_numpy(self.encode(self.sample_to_export(arguments)))
        shape = input_of(self.layer.circuit)[1]
        pair = sample.reshape(shape), vectors[arguments.support_vector].reshape(shape)
        return {"overlap": (self.kernel.overlap_layer, pair)}

    def _solve(self, rows: np.ndarray, y: np.ndarray) -> None:
        for missing in np.setdiff1d(range(len(self.classes)), y)[:1]:
            raise ValueError(f"no training row has the class {self.classes[missing]!r}")
        if steps := self.hparams["align_steps"]:
            self.kernel.align(rows, y, steps)
        gram = self.kernel(rows)
        support, dual_coef, intercept = solve_dual(gram, y, self.hparams["C"])
        solution = {
            "support_vectors": rows[support],
            "dual_coef": dual_coef,
            "intercept": intercept,
            "sharpness": self._sharpness(gram, y),
        }
        self.solution = {
            name: torch.from_numpy(np.array(value)) for name, value in solution.items()
        }
        guesses = self._worst_duels(gram[:, support], dual_coef, intercept).argmax(1)
        self.log("train/accuracy", float(np.mean(guesses == y)), batch_size=len(y))

    def _sharpness(self, gram: np.ndarray, y: np.ndarray) -> float:
        """Platt's scaling, with one slope for all classes so that it changes no label."""
        folds, count = min(3, np.bincount(y).min()), len(self.classes)
        if folds < 2:
            return 1.0
        leads = np.empty((len(y), count))
        for train, held in StratifiedKFold(folds).split(y, y):
            support, *solution = solve_dual(gram[np.ix_(train, train)], y[train], self.hparams["C"])
            leads[held] = self._worst_duels(gram[np.ix_(held, train[support])], *solution)
        targets = (np.eye(count)[y] * len(y) + 1) / (len(y) + count)  # never quite certain

        def loss(slope: float) -> float:
            return -np.sum(targets * log_softmax(slope * leads, axis=1))

        return minimize_scalar(loss, bounds=(1e-3, 100), method="bounded").x

    def _worst_duels(
        self, overlaps: np.ndarray, dual_coef: np.ndarray, intercept: np.ndarray
    ) -> np.ndarray:
        return duels(overlaps @ dual_coef.T + intercept, len(self.classes)).min(2)
