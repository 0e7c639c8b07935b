"""A quantum circuit Born machine, trained alone on bit strings."""

from argparse import ArgumentParser, Namespace
from typing import Any, Literal, Self

import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from hybridq.circuit import Circuit
from hybridq.data.bit_strings import as_text, bars_and_stripes, read_bit_strings
from hybridq.data.files import output_path, write_atomically
from hybridq.models.arguments import construct, require_positive, require_range
from hybridq.models.base import Model, as_circuit
from hybridq.models.generative.sharing import average_gradients
from hybridq.nn import BornMachine, QuantumLayer
from hybridq.nn.born import born_circuit
from hybridq.sim.modes import seeded

MAX_QUBITS = 24


class BitStringData(LightningDataModule):
    """Bars-and-stripes, or the file at ``path``. Every batch is all the strings, with counts."""

    def __init__(
        self,
        path: str | None = None,
        qubit0: Literal["left", "right"] | None = None,
        rows: int = 3,
        columns: int = 3,
        steps_per_epoch: int = 50,
    ) -> None:
        super().__init__()
        require_positive(rows=rows, columns=columns, steps_per_epoch=steps_per_epoch)
        require_range(1, MAX_QUBITS, **{"data.rows x data.columns": rows * columns})
        strings = (
            bars_and_stripes(rows, columns) if path is None else read_bit_strings(path, qubit0)
        )
        require_range(1, MAX_QUBITS, **{"the number of bits in a string": strings.width})
        self.bits, places = torch.from_numpy(strings.bits).unique(dim=0, return_inverse=True)
        self.counts = places.bincount(torch.from_numpy(strings.counts).double())
        self.steps_per_epoch = steps_per_epoch

    def train_dataloader(self) -> DataLoader:
        whole = (self.bits, self.counts)
        steps = TensorDataset(*(each.expand(self.steps_per_epoch, *each.shape) for each in whole))
        return DataLoader(steps, batch_size=None)


class QCBM(Model):
    """Fits a ``BornMachine`` with Adam. A batch is bit strings and their counts.

    ``gradient="spsa"`` uses only ``spsa_shots`` measured strings for each of two runs a step.
    """

    monitor, mode = "train/total_variation", "min"
    adjustable = ("data.path",)
    sizes = ("depth", "entanglers")

    def __init__(
        self,
        n_qubits: int = 9,
        depth: int = 4,
        entanglers: Literal["line", "full"] = "full",
        loss: Literal["nll", "mmd"] = "nll",
        gradient: Literal["exact", "spsa"] = "exact",
        spsa_shots: int = 1000,
        spsa_step: float = 0.05,
        lr: float | None = None,
        circuit: Circuit | dict | None = None,
    ) -> None:
        super().__init__()
        require_positive(depth=depth, spsa_shots=spsa_shots, spsa_step=spsa_step)
        if lr is None:
            lr = 0.03 if gradient == "exact" else 0.005
        require_positive(lr=lr)
        circuit = as_circuit(circuit) if circuit else born_circuit(n_qubits, depth, entanglers)
        n_qubits = circuit.n_qubits
        self.save_hyperparameters()
        self.machine = BornMachine(circuit)
        self.automatic_optimization = gradient == "exact"
        self._target = torch.empty(0)

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> tuple[Self, BitStringData]:
        if not settings["data"].keys() & {"rows", "qubit0"}:
            raise ValueError("qcbm takes data=bars_and_stripes or data=bit_strings")
        data = construct(BitStringData, settings["data"], "data")
        return construct(cls, settings["model"] | {"n_qubits": data.bits.shape[1]}, "model"), data

    @property
    def layer(self) -> QuantumLayer:
        return self.machine.layer

    def sample(self, n: int, seed: int | None = None) -> Tensor:
        """Bit strings, shape ``(n, n_qubits)``."""
        with seeded(seed, self.device):
            return self.machine.sample(n)

    @torch.no_grad()
    def total_variation(self, target: Tensor) -> Tensor:
        """The distance from ``machine.frequencies``: 0 is a perfect fit, and 1 no overlap."""
        return (self.machine() - target).abs().sum() / 2

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.hparams["lr"])

    def training_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> Tensor:
        settings = self.hparams
        self._target = self.machine.frequencies(*batch)
        if self.automatic_optimization:
            loss = self.machine.loss(self._target, settings["loss"])
        else:
            optimizer: Any = self.optimizers()
            optimizer.zero_grad()
            loss = self.machine.spsa_backward(
                self._target, settings["loss"], settings["spsa_shots"], settings["spsa_step"]
            )
            average_gradients(self.parameters())
            optimizer.step()
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return loss

    def on_train_epoch_end(self) -> None:
        distance = self.total_variation(self._target)
        self.log("train/total_variation", distance, prog_bar=True, sync_dist=True)
        self.log("train/entropy", self.machine.entropy().detach(), sync_dist=True)

    @torch.no_grad()
    def summary(self, data: Any) -> dict[str, str]:
        target = self.machine.frequencies(data.bits, data.counts)
        # The baseline that sees no correlations: each bit alone, at its own frequency.
        bits, shares = data.bits.double(), data.counts / data.counts.sum()
        ones = shares @ bits
        independent = (bits * ones + (1 - bits) * (1 - ones)).prod(1)
        return {
            "total variation": f"{self.total_variation(target):.4f}",
            "  of independent bits": f"{1 - torch.minimum(shares, independent).sum():.4f}",
            "mass on the data's strings": f"{self.machine()[target > 0].sum():.2%}",
        }

    @classmethod
    def add_predict_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("-n", "--samples", type=int, default=20, help="how many (default: 20)")
        parser.add_argument("-o", "--output", metavar="FILE", help="write the strings here")

    def run_predict(self, arguments: Namespace) -> None:
        require_range(1, 10**7, **{"--samples": arguments.samples})
        path = arguments.output and output_path(arguments.output, arguments.force)
        text = "\n".join(as_text(self.sample(arguments.samples).tolist()))
        if path:
            write_atomically(path, f"{text}\n".encode())
        print(f"Wrote {arguments.samples} strings to {path}, qubit 0 first" if path else text)
