"""A circuit as a generative model of bit strings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

import torch
from torch import Tensor, nn

from hybridq.circuit import Circuit, probs
from hybridq.circuit.checks import one_of, whole_number
from hybridq.nn.layer import QuantumLayer
from hybridq.sim.states import draw_outcomes, outcome_bits

LOSSES = ("nll", "mmd")
_FLOOR = 1e-9  # Keeps the likelihood finite where an outcome is never seen.


def born_circuit(
    n_qubits: int, depth: int = 2, entanglers: str = "full", uniform: bool = True
) -> Circuit:
    """`depth` times `rx rz` on each qubit and `rxx` on pairs, then `rx rz rx` on each qubit.

    The pairs are neighbours on a `line`, or the `full` graph. With `uniform`, the weights start
    near |+…+⟩, whose outcomes are uniform in every basis that an `rx` leads to. Without, they
    start at random angles, from which training often stalls.
    """
    one_of(entanglers, ("line", "full"), "entanglers")
    circuit = Circuit(n_qubits)
    qubits, depth = range(n_qubits), whole_number(depth, "depth", least=1)
    pairs = list(combinations(qubits, 2) if entanglers == "full" else pairwise(qubits))
    # Not exactly zero, where correlations have no gradient.
    small = (lambda shape: 0.02 * torch.randn(shape)) if uniform else None
    x = circuit.weight("x", (depth, n_qubits), small)
    z = circuit.weight("z", (depth, n_qubits))
    if pairs:
        xx = circuit.weight("xx", (depth, len(pairs)), small)
    for block in range(depth):
        for qubit in qubits:
            circuit.rx(x[block, qubit], qubit).rz(z[block, qubit], qubit)
        for index, pair in enumerate(pairs):
            circuit.rxx(xx[block, index], *pair)
    tilt = circuit.weight("tilt", (2, n_qubits), math.pi / 2 if uniform else None)
    last = circuit.weight("last", n_qubits)
    for qubit in qubits:
        circuit.rx(tilt[0, qubit], qubit).rz(tilt[1, qubit], qubit).rx(last[qubit], qubit)
    return circuit


class BornMachine(nn.Module):
    """Gives the bit string x with probability |⟨x|ψ⟩|², and learns from examples.

    Bit strings are rows of 0 and 1 with qubit 0 first. With a second basis, a string joins a shot
    in the Z basis and a separate shot taken after `rx` on every qubit, so n qubits give 2n bits.

    Args:
        circuit: a number of qubits for `born_circuit`, or a circuit of your own with no inputs.
        depth, entanglers, uniform: go to `born_circuit`.
        second_basis: `orthogonal` fixes the `rx` angles at π/2, the Y basis (+o). `trained`
            starts them there and learns them (+t).
        options: go to `QuantumLayer`, which is `self.layer`.
    """

    def __init__(
        self,
        circuit: int | Circuit,
        depth: int = 2,
        *,
        entanglers: str = "full",
        second_basis: str | None = None,
        uniform: bool = True,
        **options: Any,
    ) -> None:
        super().__init__()
        if not isinstance(circuit, Circuit):
            circuit = born_circuit(circuit, depth, entanglers, uniform)
        if circuit.inputs:
            raise ValueError(f"a Born machine takes no inputs; this has {list(circuit.inputs)}")
        self.n_qubits = circuit.n_qubits
        self.n_bases = 1 if second_basis is None else 2
        self.n_bits = self.n_bases * self.n_qubits
        if second_basis is not None:
            one_of(second_basis, ("orthogonal", "trained"), "second_basis")
            circuit = circuit.copy()
            rotated = circuit.input("rotated")  # Both bases then run as one batch of two.
            angles: Any = [math.pi / 2] * self.n_qubits
            if second_basis == "trained":
                angles = circuit.weight("basis", self.n_qubits, init=math.pi / 2)
            for qubit in range(self.n_qubits):
                circuit.rx(rotated * angles[qubit], qubit)
        self.layer = QuantumLayer(circuit, probs(), **options)

    def forward(self) -> Tensor:
        """The probability of each outcome in each basis, shape `(n_bases, 2**n_qubits)`."""
        return self.layer([0.0, 1.0]) if self.n_bases == 2 else self.layer()[None]

    def measurements(self) -> dict[str, tuple[QuantumLayer, tuple[Tensor, ...]]]:
        """The layer and its inputs for each basis, in the order of the bits, for `hq.export`."""
        if self.n_bases == 1:
            return {"z": (self.layer, ())}
        return {
            "z": (self.layer, (torch.tensor(0.0),)),
            "rotated": (self.layer, (torch.tensor(1.0),)),
        }

    @torch.no_grad()
    def sample(self, n: int) -> Tensor:
        """Strings from the joint distribution, shape `(n, n_bits)`, as integers."""
        return draw_bits(self(), whole_number(n, "n"))

    def log_prob(self, bits: Any) -> Tensor:
        """The natural logarithm of each string's probability, shape `(n,)`."""
        table = self()
        chosen = table.gather(1, self._outcomes(bits).to(table.device))
        return (chosen + _FLOOR).log().sum(0)

    def entropy(self) -> Tensor:
        """The entropy of the strings, in bits."""
        table = self()
        return -(table * table.clamp(min=_FLOOR**3).log2()).sum()

    def frequencies(self, bits: Any, weights: Tensor | None = None) -> Tensor:
        """The strings' own distribution, shaped as `forward`'s: the target that `loss` takes."""
        outcomes = self._outcomes(bits)
        if not outcomes.numel():
            raise ValueError("there are no bit strings to count")
        size = 2**self.n_qubits
        counts = torch.stack([row.bincount(weights, size) for row in outcomes]).double()
        return (counts / counts.sum(1, keepdim=True)).to(self.layer._like)

    def nll(self, bits: Any) -> Tensor:
        """The mean negative log likelihood of the strings, in nats. The usual choice."""
        return self.loss(self.frequencies(bits), "nll")

    def mmd(self, bits: Any) -> Tensor:
        """The squared maximum mean discrepancy, which needs fewer shots than the likelihood."""
        return self.loss(self.frequencies(bits), "mmd")

    def loss(self, target: Tensor, kind: str = "nll") -> Tensor:
        """`nll` or `mmd` from `frequencies` counted beforehand, summed over the bases."""
        return _loss(self(), target, kind)

    @torch.no_grad()
    def spsa_backward(
        self, target: Tensor, kind: str = "nll", shots: int = 1000, step: float = 0.1
    ) -> Tensor:
        """Add an estimate of `loss`'s gradient to each `.grad`, from counts alone; return the loss.

        All weights move by ±`step` at once and back, so it costs 2 · `shots` shots in each basis,
        however many weights there are. Any torch optimiser can then take the step.
        """
        whole_number(shots, "shots", least=1)
        if not step > 0:
            raise ValueError(f"step must be positive, not {step}")
        weights = {name: each for name, each in self.named_parameters() if each.requires_grad}
        signs = {name: 2 * torch.randint_like(each, 2) - 1 for name, each in weights.items()}
        losses = []
        for shift in (step, -step):
            moved = {name: weight + shift * signs[name] for name, weight in weights.items()}
            table = torch.func.functional_call(self, moved)
            counted = self.frequencies(draw_bits(table, shots))
            # An outcome that no shot gave has only been shown to be rarer than one in `shots`.
            losses.append(_loss(counted, target, kind, floor=0.5 / shots))
        slope = (losses[0] - losses[1]) / (2 * step)
        for name, weight in weights.items():
            weight.grad = slope * signs[name] + (0 if weight.grad is None else weight.grad)
        return (losses[0] + losses[1]) / 2

    def _outcomes(self, bits: Any) -> Tensor:
        """Each string's outcome in each basis, shape `(n_bases, n)`."""
        bits = as_bits(bits, self.n_bits)
        places = 1 << torch.arange(self.n_qubits - 1, -1, -1, device=bits.device)
        return (bits.reshape(len(bits), self.n_bases, self.n_qubits) * places).sum(2).T


def as_bits(bits: Any, width: int) -> Tensor:
    """Check rows of `width` zeros and ones, and return them as integers."""
    bits = torch.as_tensor(bits)
    if bits.ndim != 2 or bits.shape[1] != width:
        raise ValueError(f"bit strings must have shape (n, {width}), not {tuple(bits.shape)}")
    if ((bits != 0) & (bits != 1)).any():
        raise ValueError("bit strings must hold only 0 and 1")
    return bits.long()


def draw_bits(table: Tensor, n: int) -> Tensor:
    """`n` strings, each joining one independent outcome from every row of probabilities."""
    return outcome_bits(draw_outcomes(table, n).T, table.shape[1].bit_length() - 1).flatten(1)


def _loss(table: Tensor, target: Tensor, kind: str, floor: float = _FLOOR) -> Tensor:
    one_of(kind, LOSSES, "the loss")
    if target.shape != table.shape:
        raise ValueError(
            f"target must be frequencies of shape {tuple(table.shape)}, not {tuple(target.shape)}"
        )
    if kind == "nll":
        # Added, not clipped, so that an example below the floor still pulls on the weights.
        return -(target * (table + floor).log()).sum()
    return _squared_mmd(table - target)


def _squared_mmd(difference: Tensor, variances: Sequence[float] = (0.25, 1.0, 4.0)) -> Tensor:
    """dᵀKd, where K is the mean of exp(-Hamming distance / 2v) over the variances v.

    Each kernel is a product over qubits, so it is applied a qubit at a time and never stored.
    """
    decay = difference.new_tensor([math.exp(-0.5 / each) for each in variances]).view(-1, 1, 1, 1)
    smoothed = difference.expand(len(variances), *difference.shape)
    for qubit in range(difference.shape[1].bit_length() - 1):
        pairs = smoothed.reshape(len(variances), -1, 2, 1 << qubit)
        smoothed = pairs + decay * pairs.flip(2)
    return (smoothed.mean(0).view_as(difference) * difference).sum()
