"""Gates to steps: one-qubit runs become turns, diagonal runs phases, and CNOTs vanish."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from math import pi

from hybridq.circuit import Angle, Operation, Pauli
from hybridq.circuit.gates import under_controls
from hybridq.sim.bits import parity
from hybridq.sim.frame import Frame
from hybridq.sim.steps import Phase, Turn, X, Y, Z

_AXES = {"X": X, "Y": Y, "Z": Z}
Factors = list[tuple[int, Angle]]


class Fuser:
    """Takes gates in order. At any time the circuit so far is `steps`, then the open diagonal,
    then the frame's gates, then each qubit's open run."""

    def __init__(self, n_qubits: int) -> None:
        self.frame = Frame(n_qubits)
        self._steps: list[Turn | Phase] = []
        self._diagonal: dict[int, list[Angle]] = {}
        self._runs: list[Factors] = [[] for _ in range(n_qubits)]
        self._global: list[Angle] = []

    def add(self, operation: Operation) -> None:
        name, wires = operation.name, operation.wires
        if name == "cx":
            self._cx(*wires)
        elif name == "cz":
            self._settle(wires)
            self.frame.cz(*wires)
        elif name == "swap":
            first, second = wires
            self._runs[first], self._runs[second] = self._runs[second], self._runs[first]
            self.frame.swap(first, second)
        elif name == "cswap":
            self._cx(wires[2], wires[1])
            self.add(Operation("ccx", wires))
            self._cx(wires[2], wires[1])
        elif operation.array is not None:
            from hybridq.circuit.synthesis import unitary_rotations

            for pauli, angle in unitary_rotations(operation.array, wires):
                self._rotate(pauli, Angle.of(angle))
        else:
            self._table_gate(operation)

    def finish(self, exact_phases: bool) -> list[Turn | Phase]:
        """The steps. With `exact_phases`, the CZ signs and the global phase are among them."""
        for qubit in range(len(self._runs)):
            self._close_run(qubit)
        if exact_phases:
            quarters: dict[int, int] = {}
            for first, second in self.frame.signs:
                for mask, count in ((0, -1), (first, 1), (second, 1), (first ^ second, -1)):
                    quarters[mask] = (quarters.get(mask, 0) + count) % 8
            for mask, count in quarters.items():
                self._diagonal.setdefault(mask, []).append(Angle.of(count * pi / 2))
            self._diagonal.setdefault(0, []).extend(self._global)
        self._close_diagonal()
        return self._steps

    def _table_gate(self, operation: Operation) -> None:
        gate = operation.gate
        controls, targets = operation.wires[: gate.n_controls], operation.wires[gate.n_controls :]
        rotations = gate.rotations(*operation.angles)
        if controls and any(letters != "Z" for letters, _ in rotations):
            self._settle(controls)
            self._close_run(targets[0])
            factors = [(_AXES[letters], Angle.of(angle)) for letters, angle in rotations]
            self._turn_qubit(targets[0], factors, controls)
            turns = under_controls([((), -2 * gate.phase(*operation.angles))], controls)
        else:
            turns = operation.pauli_rotations()
        for pauli, turn in turns:
            if (angle := Angle.of(turn)).terms:
                self._rotate(pauli, angle)

    def _rotate(self, pauli: Pauli, angle: Angle) -> None:
        if not pauli:
            self._global.append(angle)
            return
        if len(pauli) == 1:
            self._runs[pauli[0][0]].append((_AXES[pauli[0][1]], angle))
            return
        for qubit, letter in pauli:
            if letter == "Z":
                self._settle([qubit])
            else:
                self._close_run(qubit)
        flip, sign, power = self.frame.product(pauli)
        angle = -angle if power >= 2 else angle
        if not flip:
            self._diagonal.setdefault(sign, []).append(angle)
        elif power % 2:
            self._emit(Turn(flip, sign, 0, (), ((Y, angle),)))
        else:
            self._emit(Turn(flip, flip & -flip, sign, (), ((X, angle),)))

    def _cx(self, control: int, target: int) -> None:
        self._settle([control])
        self._close_run(target)
        self.frame.cx(control, target)

    def _settle(self, qubits: Iterable[int]) -> None:
        """Make way for a gate that is diagonal on `qubits`. Runs of Z rotations commute with it."""
        for qubit in qubits:
            if any(axis != Z for axis, _ in self._runs[qubit]):
                self._close_run(qubit)

    def _close_run(self, qubit: int) -> None:
        runs = groupby(self._runs[qubit], key=lambda factor: factor[0])
        merged = [(axis, _total([angle for _, angle in run])) for axis, run in runs]
        factors = [(axis, angle) for axis, angle in merged if angle.terms]
        self._runs[qubit] = []
        if any(axis != Z for axis, _ in factors):
            self._turn_qubit(qubit, factors, ())
        elif factors:
            self._diagonal.setdefault(self.frame.z[qubit], []).extend(a for _, a in factors)

    def _turn_qubit(self, qubit: int, factors: Factors, controls: Sequence[int]) -> None:
        flip, twist, power = self.frame.x[qubit]
        if power:  # The frame holds -X, and so -Y.
            factors = [(axis, angle if axis == Z else -angle) for axis, angle in factors]
        masks = tuple(self.frame.z[control] for control in controls)
        self._emit(Turn(flip, self.frame.z[qubit], twist, masks, tuple(factors)))

    def _emit(self, turn: Turn) -> None:
        if any(parity(mask & turn.flip) for mask in self._diagonal):
            self._close_diagonal()
        self._steps.append(turn)

    def _close_diagonal(self) -> None:
        totals = [(mask, _total(angles)) for mask, angles in self._diagonal.items()]
        if terms := tuple((mask, angle) for mask, angle in totals if angle.terms):
            self._steps.append(Phase(terms))
        self._diagonal = {}


def _total(angles: Sequence[Angle]) -> Angle:
    if len(angles) == 1:
        return angles[0]
    return Angle(chain.from_iterable(angle.terms.items() for angle in angles))
