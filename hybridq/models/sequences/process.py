"""Quantum model discovery, after Yang et al.: a stochastic process from a sequence of symbols."""

import contextlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from hybridq.circuit import probs
from hybridq.data.sequence_files import CASES, SPLITS, read_symbols, words
from hybridq.data.sequences import RenewalData, SymbolData, SymbolFile, as_symbols, to_tokens
from hybridq.models.arguments import construct, require_range
from hybridq.models.sequences.base import BITS, SequenceModel
from hybridq.models.sequences.hmm import HiddenMarkovModel
from hybridq.nn import KrausCell, QuantumLayer


class StochasticProcess(SequenceModel):
    """A `KrausCell` with names for its symbols.

    Args:
        symbols: the alphabet. Symbols are compared, and returned, as text.
        restarts: random starts, trained in one batch. A third or more end in poor minima.
        lr_decay: the factor on the learning rate after each epoch, down to a fiftieth.
    """

    sources: ClassVar[dict[str, Any]] = {"renewal": RenewalData, "symbol_file": SymbolFile}
    sizes = ("memory_dim", "restarts")
    cell: KrausCell

    def __init__(
        self,
        symbols: Sequence[Any] = ("0", "1"),
        memory_dim: int = 2,
        restarts: int = 12,
        lr: float = 0.1,
        lr_decay: float = 0.75,
    ) -> None:
        super().__init__(lr, lr_decay)
        self.symbols = symbols = as_symbols(symbols)
        if len(set(symbols)) < len(symbols):
            raise ValueError(f"the symbols must differ from each other; got {symbols}")
        self.save_hyperparameters()
        self.cell = KrausCell(len(symbols), memory_dim, restarts)

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> tuple[Self, SymbolData]:
        data = cls.build_data(settings)
        return construct(cls, settings["model"] | {"symbols": data.symbols}, "model"), data

    @classmethod
    def discover(
        cls, sequence: Iterable[Any], memory_dim: int = 2, epochs: int = 16, **settings: Any
    ) -> Self:
        """A model trained on a list, array or string of symbols."""
        data = SymbolData(sequence)
        return cls(data.symbols, memory_dim, **settings).fit(data, epochs)

    def losses(self, *batch: Tensor) -> Tensor:
        # A window's first symbols only bring the memory into step with it.
        logs = self.cell(batch[0])
        return -BITS * logs[..., logs.shape[-1] // 8 :].mean((1, 2))

    def validation_bits(self, *batch: Tensor) -> Tensor:
        return -BITS * self.cell.log_prob(batch[0]).mean()

    @torch.no_grad()
    def log_likelihood(self, sequence: Iterable[Any]) -> float:
        """The natural logarithm of the sequence's probability, from the stationary state."""
        self.require_exact("the likelihood")
        return float(self.cell.log_prob(to_tokens(sequence, self.symbols)).double().sum())

    @torch.no_grad()
    def predict_proba(self, past: Iterable[Any] = ()) -> dict[str, float]:
        """The next symbol's chances. With shots or noise, the circuit runs on `encode(past)`."""
        if self.on_a_device:
            chances = self.layer(self.encode(past))[: len(self.symbols)]
        else:
            chances = self.cell.predict_proba(to_tokens(past, self.symbols))
        return dict(zip(self.symbols, chances.tolist(), strict=True))

    def sample(self, length: int, past: Iterable[Any] = (), seed: int | None = None) -> list[str]:
        self.require_exact("sampling")
        tokens = self.cell.sample(length, to_tokens(past, self.symbols), seed)
        return [self.symbols[token] for token in tokens.tolist()]

    def encode(self, past: Iterable[Any]) -> Tensor:
        """The memory's state vector after a past."""
        return self.cell.encode(to_tokens(past, self.symbols))

    def unitary(self) -> np.ndarray:
        return self.cell.unitary()

    def unrolled(self, steps: int = 1) -> QuantumLayer:
        """A layer from a memory state to the distribution of the next `steps` symbols."""
        circuit = self.cell.circuit(steps)
        outputs = range(circuit.n_qubits - self.cell.memory_dim.bit_length() + 1)
        return QuantumLayer(circuit, probs(outputs), **self.simulation).to(self.cell.weight)

    @property
    def layer(self) -> Any:
        """One step of the present weights, or None where the memory is not a few whole qubits."""
        if not self.on_a_device:
            with contextlib.suppress(ValueError):
                return self.unrolled()
            return None
        return self.unrolled()

    @torch.no_grad()
    def summary(self, data: Any) -> dict[str, str]:
        size = self.cell.memory_dim
        hmm = HiddenMarkovModel(len(self.symbols), size, self.cell.restarts).fit(data.train)
        rivals: dict[str, Any] = {"quantum": self.cell, f"{size}-state HMM": hmm}

        def bits(symbols: Tensor, less: float = 0.0) -> str:
            scores = {name: float(each.log_prob(symbols).mean()) for name, each in rivals.items()}
            return ", ".join(f"{name} {BITS * (less - s):.4f}" for name, s in scores.items())

        rows = {"held-out bits a symbol": bits(data.val)}
        if isinstance(data, RenewalData):
            fresh = data.process.sample(1_000_000 // size)
            rows["KL rate, bits"] = bits(fresh, float(data.process.log_prob(fresh).mean()))
            with contextlib.suppress(ValueError):  # too many partitions to list
                rows["classical bound"] = f"{data.process.classical_bound(size):.4f}"
        return rows

    @classmethod
    def add_predict_arguments(cls, parser: ArgumentParser) -> None:
        _add_past(parser)
        parser.add_argument("--sample", type=int, metavar="N", help="print N symbols that follow")
        parser.add_argument("--score", metavar="FILE", help="print the file's bits a symbol")
        parser.add_argument("--target", help="that file's column, if it is a table")
        parser.add_argument("--split", default="auto", choices=SPLITS, help="as data.split")
        parser.add_argument("--case", default="auto", choices=CASES, help="as data.case")
        parser.add_argument("--encoding", help="as data.encoding")

    def run_predict(self, arguments: Namespace) -> None:
        past = self._typed(arguments.past)
        if arguments.score is not None:
            options = (arguments.target, arguments.split, arguments.case, arguments.encoding)
            symbols = read_symbols(arguments.score, *options)
            total = self.log_likelihood([*past, *symbols]) - self.log_likelihood(past)
            print(f"{-BITS * total / len(symbols):.4f} bits a symbol over {len(symbols)} symbols")
        if arguments.sample is not None:
            require_range(1, 10_000_000, sample=arguments.sample)
            gap = "" if all(len(symbol) == 1 for symbol in self.symbols) else " "
            print(gap.join(self.sample(arguments.sample, past)))
        if arguments.score is None and arguments.sample is None:
            for symbol, chance in self.predict_proba(past).items():
                print(f"{chance:.4f}  {symbol}")

    @classmethod
    def add_export_arguments(cls, parser: ArgumentParser) -> None:
        _add_past(parser)
        parser.add_argument("--steps", type=int, default=1, help="symbols to emit (default: 1)")

    def circuits_to_export(
        self, arguments: Namespace
    ) -> dict[str, tuple[QuantumLayer, tuple[Tensor, ...]]]:
        memory = self.encode(self._typed(arguments.past))
        return {"process": (self.unrolled(arguments.steps), (memory,))}

    def _typed(self, text: str) -> list[str]:
        """Symbols of one character each may be typed with nothing between them."""
        if all(len(symbol) == 1 for symbol in self.symbols):
            return [each for each in text if each in self.symbols or words(each)]
        return words(text)


def _add_past(parser: ArgumentParser) -> None:
    parser.add_argument("--past", default="", help="the symbols so far: 0110, or 'sun rain sun'")
