"""Stabilizer sequence translation, after Anschuetz and Gao."""

import math
from argparse import ArgumentParser, Namespace
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from hybridq.circuit import probs
from hybridq.data.sequence_files import parse_record, read_records, words
from hybridq.data.sequences import (
    MeasurementData,
    MeasurementFile,
    Measurements,
    StabilizerData,
    stabilizer_sequences,
    to_measurements,
)
from hybridq.models.arguments import construct, require_choice, require_range
from hybridq.models.sequences.base import BITS, SequenceModel
from hybridq.models.sequences.baselines import GRUPredictor, TransformerPredictor
from hybridq.nn import BasisEnhancedCell, QuantumLayer
from hybridq.nn.cells import MAX_QUBITS

_BASELINES = {"gru": GRUPredictor, "transformer": TransformerPredictor}
_MAX_STEPS = 4096  # Attention takes the square of this in memory.


class Evaluation(NamedTuple):
    bits: float  # the model's loss for each step
    optimum: float  # that of ideal measurements; infinite if the data is not ideal
    forced_accuracy: float  # on the steps whose outcome the past decides

    def __str__(self) -> str:
        if math.isinf(self.optimum):
            return f"{self.bits:.4f} bits a step (ideal measurements cannot give this data)"
        forced = f"; {self.forced_accuracy:.1%} of forced steps right" * (self.forced_accuracy >= 0)
        return f"{self.bits:.4f} bits a step (optimum {self.optimum:.4f}){forced}"


class StabilizerSequence(SequenceModel):
    """Models the outcomes of Pauli measurements, given the strings that were measured.

    Args:
        net: `quantum` for a `BasisEnhancedCell`, or a baseline: `gru` or `transformer`.
        restarts: of the quantum cell, in one batch. About a third find the optimum.
        width: of a baseline.
        lr: by default 0.1 for the cell and 0.01 for a baseline.
        lr_decay: the factor on the learning rate after each epoch, down to a fiftieth.
    """

    sources: ClassVar[dict[str, Any]] = {
        "stabilizer": StabilizerData,
        "pauli_file": MeasurementFile,
    }
    sizes = ("net", "restarts", "width")

    def __init__(
        self,
        n_qubits: int = 2,
        net: str = "quantum",
        restarts: int = 16,
        width: int = 64,
        lr: float | None = None,
        lr_decay: float = 0.85,
    ) -> None:
        lr = (0.1 if net == "quantum" else 0.01) if lr is None else lr
        super().__init__(lr, lr_decay)
        require_choice(["quantum", *_BASELINES], net=net)
        require_range(1, MAX_QUBITS, n_qubits=n_qubits)
        require_range(1, 1024, width=width)
        self.save_hyperparameters()
        self.n_qubits = n_qubits
        if net == "quantum":
            self.cell = BasisEnhancedCell(n_qubits, restarts)
        else:
            self.cell = _BASELINES[net](n_qubits, width)

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> tuple[Self, MeasurementData]:
        data = cls.build_data(settings)
        require_range(1, _MAX_STEPS // 4, length=data.length)
        return construct(cls, settings["model"] | {"n_qubits": data.n_qubits}, "model"), data

    def losses(self, *batch: Tensor) -> Tensor:
        letters, outcomes, mask = batch
        return -BITS * self.cell(letters, outcomes).where(mask, 0).sum((1, 2)) / mask.sum()

    def validation_bits(self, *batch: Tensor) -> Tensor:
        return -BITS * self._log_probs(Measurements(*batch)).mean()

    @torch.no_grad()
    def evaluate(self, data: Measurements) -> Evaluation:
        self.require_exact("the likelihood")
        logs = self._log_probs(data).cpu()
        ideal = BasisEnhancedCell.exact(self.n_qubits).log_prob(data.letters, data.outcomes)
        ideal = (2 * ideal.exp()[data.mask.cpu()]).round() / 2  # Each is 0, 1/2 or 1.
        right = logs[ideal == 1] > math.log(0.5)
        means = (-BITS * logs, -ideal.log2(), right.double())
        return Evaluation(*(float(values.mean()) for values in means))

    @torch.no_grad()
    def translate(self, given: str, paulis: str, seed: int | None = None) -> str:
        """Draw outcomes for `paulis`, such as "ZZ XI", that go on from `given`, as in "+XX -YI".

        With shots or noise, they come from the circuit's results that start as given.
        """
        prefix, asked = parse_record(words(given), "given"), parse_record(words(paulis), "paulis")
        if not asked or any(outcome for _, outcome in asked):
            raise ValueError("name the Pauli strings to measure, with no signs, as in 'ZZ XI'")
        require_range(1, _MAX_STEPS, steps=len(prefix + asked))
        data = to_measurements([prefix + asked], self.n_qubits)
        letters, known = data.letters.to(self.device), data.outcomes[:, : len(prefix)]
        if self.on_a_device:
            chances = self._layer(letters[0])().cpu().reshape([2] * letters.shape[1])
            chances = chances[tuple(known[0])]
            if chances.sum() <= 1e-12:
                raise ValueError("no run of the circuit began with the given outcomes")
            generator = None if seed is None else torch.Generator().manual_seed(seed)
            drawn = torch.multinomial(chances.flatten(), 1, generator=generator)
            outcomes = torch.cat(torch.unravel_index(drawn, chances.shape))
        else:
            outcomes = self.cell.sample(letters, known.to(self.device), seed)[0, len(prefix) :]
        return " ".join("+-"[o] + p for (p, _), o in zip(asked, outcomes.tolist(), strict=True))

    def unrolled(self, paulis: str) -> QuantumLayer:
        """A layer with no inputs that gives the joint distribution of the strings' outcomes."""
        if not (record := parse_record(words(paulis), "paulis")):
            raise ValueError("name the Pauli strings to measure, as in --paulis 'XX ZZ'")
        return self._layer(to_measurements([record], self.n_qubits).letters[0])

    @property
    def layer(self) -> QuantumLayer | None:
        """The present weights' circuit for one measurement, of X on every qubit."""
        quantum = isinstance(self.cell, BasisEnhancedCell)
        return self.unrolled("X" * self.n_qubits) if quantum else None

    def summary(self, data: Any) -> dict[str, str]:
        if not isinstance(data, StabilizerData):
            return {"held out": str(self.evaluate(data.val))}
        return {
            f"fresh, {length} steps": str(
                self.evaluate(stabilizer_sequences(self.n_qubits, length, 65_536 // length))
            )
            for length in (data.length, 4 * data.length)
        }

    @classmethod
    def add_predict_arguments(cls, parser: ArgumentParser) -> None:
        cls.add_export_arguments(parser)
        parser.add_argument("--given", default="", help="earlier results, as in --given='-XX +ZI'")
        parser.add_argument("--score", metavar="FILE", help="print the file's bits a step")
        parser.add_argument("--encoding", help="as data.encoding")

    def run_predict(self, arguments: Namespace) -> None:
        if arguments.score is not None:
            records = read_records(arguments.score, arguments.encoding)
            print(self.evaluate(to_measurements(records, self.n_qubits)))
        if arguments.paulis or arguments.score is None:
            print(self.translate(arguments.given, arguments.paulis))

    @classmethod
    def add_export_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("--paulis", default="", help="the strings to measure, as in 'XX ZZ'")

    def circuits_to_export(
        self, arguments: Namespace
    ) -> dict[str, tuple[QuantumLayer, tuple[Tensor, ...]]]:
        return {"measurements": (self.unrolled(arguments.paulis), ())}

    def _layer(self, letters: Tensor) -> QuantumLayer:
        if not isinstance(self.cell, BasisEnhancedCell):
            raise ValueError(f"a {self.hparams['net']} has no quantum circuit")
        layer = QuantumLayer(
            self.cell.circuit(letters), probs(range(len(letters))), **self.simulation
        )
        return layer.to(self.cell.axes)

    def _log_probs(self, data: Measurements) -> Tensor:
        """Those of all real steps, in one row."""
        require_range(1, _MAX_STEPS, steps=data.mask.shape[1])
        rows = max(1, 8192 // data.mask.shape[1])
        chunks = zip(*(tensor.to(self.device).split(rows) for tensor in data), strict=True)
        return torch.cat([self.cell.log_prob(*chunk)[mask] for *chunk, mask in chunks])
