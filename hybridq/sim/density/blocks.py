"""Gates and channels, fused into few blocks. Each block is one pass over the density matrix."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hybridq.circuit import Angle, Circuit, Operation
from hybridq.circuit.noise import Noise
from hybridq.sim.density import transfer
from hybridq.sim.ladders import ladder
from hybridq.sim.plan import per_sample

_DENSE_QUBITS = 3  # A wider transfer matrix costs more than the ways round it.


class Factor(NamedTuple):
    """A transfer matrix; or, with an angle, the three of `transfer.of_rotation`."""

    wires: tuple[int, ...]
    matrices: np.ndarray
    angle: Angle | None = None


class Wide(NamedTuple):
    """A unitary or else depolarising, on too many qubits for a transfer matrix."""

    wires: tuple[int, ...]
    unitary: np.ndarray | None = None
    strength: float = 0.0


@dataclass(eq=False)
class Block:
    wires: tuple[int, ...]
    varies: bool  # Whether each sample has a matrix of its own.
    factors: list[Factor] = field(default_factory=list)

    def folded(self) -> tuple[list[np.ndarray], list[Angle]]:
        """Three matrices for each angle, in time order, with the constant factors multiplied in."""
        identity = np.eye(4 ** len(self.wires))
        tables, angles, constant = [], [], identity
        for wires, matrices, angle in self.factors:
            constant = transfer.widened(matrices, wires, self.wires) @ constant
            if angle is not None:
                tables.append(constant)
                angles.append(angle)
                constant = identity
        if not tables:
            return [np.array([constant, 0 * identity, 0 * identity])], [Angle()]
        return [*tables[:-1], constant @ tables[-1]], angles

    def takes(self, factor: Factor, varies: bool) -> bool:
        """Whether the factor is cheaper here than in a pass of its own."""
        if factor.angle is None:
            return True
        if varies or self.varies:
            return varies and self.varies and len(factor.wires) == len(self.wires)
        return len(self.wires) < _DENSE_QUBITS


def fused(circuit: Circuit, noise: Noise) -> list[Block | Wide]:
    blocks: list[Block | Wide | None] = []
    newest = [-1] * circuit.n_qubits  # The last block on each qubit.
    for part in _parts(circuit, noise):
        places = sorted({newest[wire] for wire in part.wires})
        before = [blocks[place] if place >= 0 else None for place in places]
        block: Block | Wide
        if isinstance(part, Wide):
            block = part
        else:
            varies = part.angle is not None and per_sample(part.angle)
            if len(before) == 1 and isinstance(before[0], Block) and before[0].takes(part, varies):
                before[0].factors.append(part)
                continue
            block = Block(part.wires, varies)
            for place, earlier in zip(places, before, strict=True):
                if not isinstance(earlier, Block) or varies or earlier.varies:
                    continue
                if len(earlier.wires) == 1:
                    block.factors += earlier.factors
                    blocks[place] = None
            block.factors.append(part)
        for wire in part.wires:
            newest[wire] = len(blocks)
        blocks.append(block)
    return [block for block in blocks if block is not None]


def _parts(circuit: Circuit, noise: Noise) -> Iterator[Factor | Wide]:
    for operation in circuit.operations:
        if operation.name != "amplitudes":
            yield from _gate_parts(operation)
        for channel in noise.after(operation):
            if len(channel.wires) > _DENSE_QUBITS:
                yield Wide(channel.wires, strength=channel.strength)
            else:
                yield Factor(channel.wires, transfer.of_channel(channel))


def _gate_parts(operation: Operation) -> Iterator[Factor | Wide]:
    wires = operation.wires
    if operation.array is not None:
        wide = len(wires) > _DENSE_QUBITS
        array = operation.array
        yield Wide(wires, array) if wide else Factor(wires, transfer.of_unitary(array))
    elif not operation.angles:
        yield Factor(wires, transfer.of_fixed_gate(operation.name))
    elif len(wires) > 2:
        for step in ladder(operation):
            yield from _gate_parts(step)
    else:
        for pauli, turn in operation.pauli_rotations():
            if not pauli:  # A density matrix has no global phase.
                continue
            letters, angle = "".join(dict(pauli).get(w, "I") for w in wires), Angle.of(turn)
            matrices = transfer.of_rotation(letters)
            if (value := angle.constant) is None:
                yield Factor(wires, matrices, angle)
            else:
                weights = [1, math.cos(value), math.sin(value)]
                yield Factor(wires, np.tensordot(weights, matrices, 1))
