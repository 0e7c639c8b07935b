"""What a device makes of the outcomes' probabilities: it misreads bits, and counts a few shots."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from hybridq.circuit import Expval, Pauli, Probs, Readout, Sample
from hybridq.circuit.measurement import Basis, Measurement
from hybridq.circuit.noise import Noise
from hybridq.sim import states
from hybridq.sim.density.transfer import on_each_qubit
from hybridq.sim.memory import require_memory
from hybridq.sim.modes import is_transformed, outside_transforms

MAX_SHOTS = 10**15  # Counts are exact in float64.
_SHOTS_PER_SPLIT = 16  # A binomial draw takes as long as this many single shots.


class Measured:
    """A read-out, from the probabilities in each of its bases. Each basis gets all the shots.

    Under autograd a count has the gradient of its probability.
    """

    def __init__(
        self,
        n_qubits: int,
        readout: Readout,
        distributions: Callable[[Sequence[Basis]], Callable[..., Iterable[Tensor]]],
        shots: int | None,
        noise: Noise,
    ) -> None:
        self._readout, self._shots, self._noise = readout, shots, noise
        if isinstance(readout, Expval):
            self._measurement = Measurement(readout)
            self._bases = self._measurement.bases
        else:
            wires = (isinstance(readout, Probs) and readout.wires) or range(n_qubits)
            self._bases = [Basis(tuple((wire, "Z") for wire in wires))]
        self._distributions, self._has_signs = distributions(self._bases), False

    def __call__(self, values: Sequence[Tensor], rows: int, like: Tensor) -> Tensor:
        found = zip(self._bases, self._distributions(values, rows, like), strict=True)
        parts = [self._read(basis, chances) for basis, chances in found]
        if isinstance(self._readout, Sample):
            return parts[0]
        if isinstance(self._readout, Probs):
            return parts[0].to(like.dtype)
        return self._measurement.values(parts).to(like.dtype)

    def _read(self, basis: Basis, chances: Tensor) -> Tensor:
        chances = chances.to(states.widest_float(chances.device))
        flips = [self._noise.misreading(wire) for wire in basis.wires]
        if any(map(any, flips)):
            matrices = [[[1 - up, down], [up, 1 - down]] for up, down in flips]
            confusion = torch.tensor(matrices, dtype=chances.dtype, device=chances.device)
            chances = on_each_qubit(chances, confusion.unbind())
        if isinstance(self._readout, Sample):
            shots, n = self._readout.shots, len(basis.wires)
            require_memory(16 * len(chances) * shots * (n + 1), f"{shots} samples", chances.device)
            return states.outcome_bits(states.draw_outcomes(chances, shots), n)
        if isinstance(self._readout, Probs):
            return self._counted(chances)
        if not self._has_signs:
            self._build_signs()
        if len(basis.paulis) > 1 or self._shots is None:
            return basis.means(self._counted(chances))
        mean = basis.means(chances)  # One string has only two outcomes to tell apart.
        return 2 * self._counted(torch.cat([1 + mean, 1 - mean], 1) / 2)[:, :1] - 1

    def _build_signs(self) -> None:
        """The bases keep these tables, so they must not be made in inference mode."""
        with outside_transforms():
            for basis in self._bases:
                basis.means(torch.zeros(0, 2 ** len(basis.wires), device="cpu"))
        self._has_signs = True

    def _counted(self, chances: Tensor) -> Tensor:
        if self._shots is None:
            return chances
        fixed = chances.detach()
        counts = draw_counts(fixed.nan_to_num().clamp_min(0), self._shots)
        return counts / self._shots + (chances - fixed)  # This also keeps a row's NaN.


def draw_counts(chances: Tensor, shots: int) -> Tensor:
    """How often each of `(rows, 2**m)` outcomes comes up. The time is bounded for any `shots`."""
    if chances.is_cpu and shots < _SHOTS_PER_SPLIT * chances.shape[1] and not is_transformed():
        from hybridq.sim.native.sampling import tally  # Importing Numba takes a while.

        generator = np.random.default_rng(int(torch.randint(1 << 62, (), device="cpu")))
        return torch.from_numpy(tally(chances.contiguous().numpy(), shots, generator))
    shares = []
    while chances.shape[1] > 1:
        first, second = chances.chunk(2, 1)
        chances = first + second
        shares.append((first / chances).nan_to_num())
    counts = torch.full_like(chances, shots)
    for share in reversed(shares):  # One bit at a time, split each count in two.
        first = torch.binomial(counts, share)
        counts = torch.cat([first, counts - first], 1)
    return counts


def with_misreading(readout: Expval, noise: Noise) -> Expval | None:
    """The read-out that perfect detectors would need for the same means, if it is as short.

    Even flips only scale a string. Uneven ones mix in each of its parts.
    """

    def scale(pauli: Pauli) -> float:
        return math.prod(1 - sum(noise.misreading(qubit)) for qubit, _ in pauli)

    qubits = {qubit for terms in readout.observables for pauli, _ in terms for qubit, _ in pauli}
    if any(up != down for up, down in map(noise.misreading, qubits)):
        return None
    return Expval(tuple(tuple((p, c * scale(p)) for p, c in o) for o in readout.observables))
