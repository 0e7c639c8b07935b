"""The gates that a program need not define, and the modifiers `ctrl`, `inv` and `pow`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import pi
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import schur

from hybridq.circuit import GATES, Angle, Operation, Pauli
from hybridq.circuit.gates import under_controls
from hybridq.circuit.synthesis import unitary_rotations
from hybridq.qasm.dialects import BRAKET_NAMES


class Builtin(NamedTuple):
    n_angles: int
    n_qubits: int
    operations: Callable[..., list[Operation]]  # Of the angles, then the qubits.


def gate(name: str, wires: Sequence[int], *angles: Any) -> Operation:
    return Operation(name, tuple(wires), tuple(map(Angle.of, angles)))


def rotation(pauli: Pauli, angle: Any) -> Operation:
    """`exp(-i angle P / 2)`; on the empty string, a global phase."""
    wires, letters = zip(*sorted(pauli or [(0, "I")]), strict=True)
    return Operation("pauli_rot", wires, (Angle.of(angle),), "".join(letters))


def controlled(operations: Sequence[Operation], *controls: int) -> list[Operation]:
    """The operations where all of `controls` are 1. Each control about doubles their number."""
    found = list(operations)
    for control in reversed(controls):
        found = [new for operation in found for new in _under(operation, control)]
    return found


def inverted(operations: Sequence[Operation]) -> list[Operation]:
    return [operation.inverse() for operation in reversed(operations)]


def fractional_power(operations: Sequence[Operation], power: float) -> list[Operation]:
    """The principal power, whose eigenvalues had phases in (-pi, pi]."""
    if len(operations) != 1 or any(angle.constant is None for angle in operations[0].angles):
        raise ValueError("a `pow` that is not whole needs one standard gate with fixed angles")
    (operation,) = operations
    matrix = operation.gate.matrix(*(angle.constant or 0.0 for angle in operation.angles))
    triangle, basis = schur(matrix.numpy(force=True), output="complex")
    phases = np.angle(np.diag(triangle))
    phases[phases < 1e-12 - pi] = pi
    raised = basis * np.exp(1j * power * phases) @ basis.conj().T
    return [rotation(*turn) for turn in unitary_rotations(raised, operation.wires) if turn[1]]


def _under(operation: Operation, control: int) -> Iterator[Operation]:
    name, wires, angles = operation.name, operation.wires, operation.angles
    if "c" + name in GATES:
        yield gate("c" + name, (control, *wires), *angles, *([0.0] if name == "u" else []))
        return
    for turn in under_controls(operation.pauli_rotations(), [control]):
        yield rotation(*turn)


def _table_gate(name: str, n_controls: int = 0) -> Builtin:
    n_angles, n_targets = GATES[name].n_angles, GATES[name].n_qubits

    def operations(*arguments: Any) -> list[Operation]:
        angles, wires = arguments[:n_angles], arguments[n_angles:]
        return controlled([gate(name, wires[n_controls:], *angles)], *wires[:n_controls])

    return Builtin(n_angles, n_controls + n_targets, operations)


def _rccx(a: int, b: int, target: int) -> list[Operation]:
    """Where a is 1: Z if b is 0, and Y if it is 1."""
    return [gate("cz", (a, target)), gate("ccx", (a, b, target)), gate("cp", (a, b), pi / 2)]


_ALIASES = {"U": "u", "u3": "u", "CX": "cx", "u1": "p", "phase": "p", "cu1": "cp", "cphase": "cp"}

#: stdgates.inc and Qiskit's qelib1.inc, with Qiskit's matrices.
STANDARD = {
    **{name: _table_gate(name) for name in GATES},
    **{alias: _table_gate(name) for alias, name in _ALIASES.items()},
    "gphase": Builtin(1, 0, lambda angle: [rotation((), -2 * angle)]),
    "u0": Builtin(1, 1, lambda _, q: [gate("id", [q])]),
    "u2": Builtin(2, 1, lambda phi, lam, q: [gate("u", [q], pi / 2, phi, lam)]),
    "cu3": _table_gate("u", 1),
    "csx": _table_gate("sx", 1),
    "c3x": _table_gate("x", 3),
    "c4x": _table_gate("x", 4),
    "c3sqrtx": _table_gate("sx", 3),
    "rccx": Builtin(0, 3, _rccx),
    "rc3x": Builtin(
        0, 4, lambda a, b, c, t: [gate("cp", (a, b), pi / 2), *controlled(_rccx(b, c, t), a)]
    ),
}
#: What a program with no include may also use.
BRAKET = {alias: STANDARD[name] for name, alias in BRAKET_NAMES.items()}
