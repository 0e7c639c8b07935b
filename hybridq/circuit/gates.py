"""The gate table, and a gate's use in a circuit.

Every gate is a phase and a few Pauli rotations on its targets, applied where all its controls are
1. Matrices, the simulator's plan, inverses, drawings and exports all follow from this one table.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import pi
from typing import Any

import numpy as np
import torch

from hybridq.circuit.angles import Angle, Symbols
from hybridq.circuit.paulis import Pauli

Rotations = Sequence[tuple[str, Any]]  # In time order: a letter for each target, and the angle.

PAULI_MATRICES = {
    "I": np.eye(2, dtype=complex),
    "X": np.array([[0, 1], [1, 0]], dtype=complex),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.array([[1, 0], [0, -1]], dtype=complex),
}


@dataclass(frozen=True)
class Gate:
    """`exp(i phase) * prod exp(-i angle P / 2)` on the targets, under `n_controls` controls."""

    name: str
    n_angles: int
    rotations: Callable[..., Rotations]
    phase: Callable[..., Any] = lambda *angles: 0.0
    n_targets: int = 1
    n_controls: int = 0
    base: str | None = None  # The gate that a controlled one applies to its targets.
    inverse: str | None = None  # None: the same gate, at `inverse_angles`.
    inverse_angles: Callable[..., Sequence[Any]] = lambda *angles: [-angle for angle in angles]

    @property
    def n_qubits(self) -> int:
        return self.n_controls + self.n_targets

    def controlled(self, count: int = 1) -> Gate:
        return replace(self, name="c" * count + self.name, n_controls=count, base=self.name)

    def matrix(self, *angles: float | torch.Tensor) -> torch.Tensor:
        """Complex128, of shape `(..., 2**k, 2**k)` for angles of shape `(...)`; differentiable."""
        device = next((angle.device for angle in angles if isinstance(angle, torch.Tensor)), None)

        def scalar(value: Any) -> torch.Tensor:
            return torch.as_tensor(value, dtype=torch.float64, device=device)[..., None, None]

        values = [torch.as_tensor(angle, dtype=torch.float64, device=device) for angle in angles]
        identity = torch.eye(2**self.n_targets, dtype=torch.complex128, device=device)
        matrix = torch.exp(1j * scalar(self.phase(*values))) * identity
        for letters, angle in self.rotations(*values):
            pauli = reduce(np.kron, [PAULI_MATRICES[letter] for letter in letters])
            half = scalar(angle) / 2
            turn = half.cos() * identity - 1j * half.sin() * torch.tensor(pauli, device=device)
            matrix = turn @ matrix
        idle = 2**self.n_qubits - 2**self.n_targets
        corner = torch.diag(torch.arange(2**self.n_qubits, device=device) < idle)
        return torch.nn.functional.pad(matrix, (idle, 0, idle, 0)) + corner


def _fixed(name: str, rotations: Rotations, phase: float, **more: Any) -> Gate:
    return Gate(name, 0, lambda: rotations, lambda: phase, **more)


def rotation_gate(letters: str) -> Gate:
    """`exp(-i angle P / 2)` for the Pauli product with these letters."""
    return Gate("r" + letters.lower(), 1, lambda angle: [(letters, angle)], n_targets=len(letters))


_UNCONTROLLED = [
    _fixed("id", [], 0.0),
    _fixed("x", [("X", pi)], pi / 2),
    _fixed("y", [("Y", pi)], pi / 2),
    _fixed("z", [("Z", pi)], pi / 2),
    _fixed("h", [("Z", pi), ("Y", pi / 2)], pi / 2),
    _fixed("s", [("Z", pi / 2)], pi / 4, inverse="sdg"),
    _fixed("sdg", [("Z", -pi / 2)], -pi / 4, inverse="s"),
    _fixed("t", [("Z", pi / 4)], pi / 8, inverse="tdg"),
    _fixed("tdg", [("Z", -pi / 4)], -pi / 8, inverse="t"),
    _fixed("sx", [("X", pi / 2)], pi / 4, inverse="sxdg"),
    _fixed("sxdg", [("X", -pi / 2)], -pi / 4, inverse="sx"),
    _fixed("swap", [("XX", pi / 2), ("YY", pi / 2), ("ZZ", pi / 2)], pi / 4, n_targets=2),
    *map(rotation_gate, ["X", "Y", "Z", "XX", "YY", "ZZ"]),
    Gate("p", 1, lambda angle: [("Z", angle)], lambda angle: angle / 2),
    Gate(
        "u",
        3,
        lambda theta, phi, lam, *_: [("Z", lam), ("Y", theta), ("Z", phi)],
        lambda theta, phi, lam, gamma=0.0: (phi + lam) / 2 + gamma,
        inverse_angles=lambda theta, phi, lam, *gamma: [-a for a in (theta, lam, phi, *gamma)],
    ),
]
GATES = {gate.name: gate for gate in _UNCONTROLLED}
GATES |= {
    "c" + name: GATES[name].controlled()
    for name in ("x", "y", "z", "h", "p", "rx", "ry", "rz", "swap")
}
GATES |= {"cu": replace(GATES["u"].controlled(), n_angles=4), "ccx": GATES["x"].controlled(2)}


@dataclass(frozen=True, eq=False)
class Operation:
    """One entry of a circuit: a gate of the table, `pauli_rot`, `unitary` or `amplitudes`."""

    name: str
    wires: tuple[int, ...]
    angles: tuple[Angle, ...] = ()
    letters: str = ""  # pauli_rot: one for each wire.
    array: np.ndarray | None = None  # unitary: the matrix. amplitudes: a fixed vector.
    source: Symbols | None = None  # amplitudes: the symbols, followed by zeros if too few.

    @property
    def gate(self) -> Gate:
        """The rule of a table gate or of `pauli_rot`."""
        return rotation_gate(self.letters) if self.name == "pauli_rot" else GATES[self.name]

    def pauli_rotations(self) -> list[tuple[Pauli, Any]]:
        """A gate as rotations with no controls, in time order. The empty string is a phase."""
        gate = self.gate
        controls, targets = self.wires[: gate.n_controls], self.wires[gate.n_controls :]
        turns: list[tuple[Pauli, Any]] = [
            (tuple(pair for pair in zip(targets, letters, strict=True) if pair[1] != "I"), angle)
            for letters, angle in gate.rotations(*self.angles)
        ]
        if phase := gate.phase(*self.angles):
            turns.append(((), -2 * phase))
        return under_controls(turns, controls)

    def inverse(self) -> Operation:
        if self.name == "amplitudes":
            raise ValueError("a circuit with `amplitudes` has no inverse: it prepares a state")
        if self.array is not None:
            return replace(self, array=self.array.conj().T)
        angles = tuple(self.gate.inverse_angles(*self.angles))
        return replace(self, name=self.gate.inverse or self.name, angles=angles)


def under_controls(
    turns: Sequence[tuple[Pauli, Any]], controls: Sequence[int]
) -> list[tuple[Pauli, Any]]:
    """The rotations where all controls are 1, since each such projector is `(1 - Z) / 2`."""
    for control in controls:
        turns = [
            half
            for pauli, angle in turns
            for half in ((pauli, angle / 2), ((*pauli, (control, "Z")), -angle / 2))
        ]
    return list(turns)
