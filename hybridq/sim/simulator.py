"""One circuit and read-out, run exactly on a chosen back end."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from hybridq.circuit import Circuit, Expval, Operation, Probs, Readout, Sample, State
from hybridq.sim import states
from hybridq.sim.adjoint import Call, Engine, apply_adjoint, plain
from hybridq.sim.memory import UNCHECKED_BYTES, require_memory, require_states
from hybridq.sim.modes import is_transformed
from hybridq.sim.plan import Plan
from hybridq.sim.tensor.engine import TensorEngine

BACKENDS = ("native", "torch", "triton")
_HAS_TRITON = find_spec("triton") is not None
FUSED_UNITARY_QUBITS = 3  # A larger matrix is faster as one matrix product than as rotations.


class Simulator:
    """A function from a circuit's variables to its read-out, with gradients.

    It plans on the first call. With `backprop`, gradients come from autograd through plain tensor
    operations instead of an adjoint pass.
    """

    def __init__(
        self, circuit: Circuit, readout: Readout, backend: str = "native", backprop: bool = False
    ) -> None:
        if backend not in BACKENDS:
            raise ValueError(f"unknown backend {backend!r}; choose from {', '.join(BACKENDS)}")
        readout.check(circuit.n_qubits)
        self.circuit, self.readout = circuit.copy(), readout
        self.backend, self.backprop = backend, backprop
        self._preparations = [op for op in circuit.operations if op.name == "amplitudes"]
        self._state_size = 2**circuit.n_qubits
        self._output_size = _output_size(readout, circuit.n_qubits)

    def __call__(self, values: Sequence[Tensor], rows: int, like: Tensor) -> Tensor:
        """The read-out, with `rows` rows.

        `values` follows `circuit.variables`; each input has a first axis of `rows`. They have the
        device and precision of `like`, which is float32 or float64.
        """
        n = self.circuit.n_qubits
        size = like.element_size() * (2 * self._state_size + rows * self._output_size)
        if size > UNCHECKED_BYTES:
            require_memory(size, f"a state of {n} qubits and its read-out", like.device)
        state = None
        if self._preparations:
            require_states(3, n, rows, like)
            named = dict(zip(self.circuit.variables, values, strict=True))
            state = states.prepared_state(n, self._preparations, named, rows, like)
        for section in self._sections:
            if section.matrix:
                require_states(3, n, rows, like)
            state = section.run(values, state, rows, like, self.backend, self.backprop)
        assert state is not None
        if isinstance(self.readout, Sample):
            return states.outcome_bits(states.draw_outcomes(state, self.readout.shots), n)
        return state

    @cached_property
    def _sections(self) -> list[Section]:
        """The circuit, cut at each large matrix."""
        circuit, names = self.circuit, list(self.circuit.variables)
        not_angles = amplitudes_only(circuit)
        real = [v for v in circuit.variables.values() if v.name not in not_angles]
        sections: list[Section] = []
        gates: list[Operation] = []

        def close(readout: Readout, matrix: Operation | None) -> None:
            loads_state = bool(sections or self._preparations)
            plan = Plan(circuit.n_qubits, gates, readout, real, loads_state)
            sections.append(Section(plan, names, matrix))
            gates.clear()

        for operation in circuit.operations:
            if operation.name == "unitary" and len(operation.wires) > FUSED_UNITARY_QUBITS:
                close(State(), operation)
            elif operation.name != "amplitudes":
                gates.append(operation)
        close(Probs() if isinstance(self.readout, Sample) else self.readout, None)
        return sections

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulator, (self.circuit, self.readout, self.backend, self.backprop)


class Section:
    """A plan with its engines, and the large matrix that follows it, if any."""

    def __init__(self, plan: Plan, names: list[str], matrix: Operation | None) -> None:
        self.plan, self.matrix = plan, matrix
        positions = {name: position for position, name in enumerate(names)}
        self._positions = [positions[variable.name] for variable in plan.variables]
        self._tensor = TensorEngine(plan)

    @cached_property
    def _native(self) -> Engine:
        from hybridq.sim.native.engine import NativeEngine  # Importing Numba takes a while.

        return NativeEngine(self.plan)

    @cached_property
    def _triton(self) -> Engine:
        if not _HAS_TRITON:
            raise RuntimeError("backend='triton' needs Triton, which CUDA builds of torch include")
        from hybridq.sim.gpu.engine import TritonEngine

        return TritonEngine(self.plan)

    def _engine(self, backend: str, like: Tensor) -> Engine:
        if backend == "native" and like.is_cpu:
            return self._native
        if backend == "triton" or (backend == "native" and _triton_serves(like.device)):
            return self._triton
        return self._tensor

    def run(
        self,
        variables: Sequence[Tensor],
        initial: Tensor | None,
        rows: int,
        like: Tensor,
        backend: str,
        backprop: bool,
    ) -> Tensor:
        values = [plain(variables[position]) for position in self._positions]
        initial = None if initial is None else plain(initial)
        if backprop or rows == 0 or is_transformed():
            output = self._tensor.traceable(values, initial, rows, like)
        else:
            engine = self._engine(backend, like)
            if torch.is_grad_enabled() and any(
                t is not None and t.requires_grad for t in (*values, initial)
            ):
                call = Call(engine, self._tensor.traceable, rows, like)
                output = apply_adjoint(call, initial, *values)
            else:
                output, _ = engine.forward(values, initial, rows, like, False)
        if self.matrix is None:
            return output
        matrix = torch.tensor(self.matrix.array, dtype=output.dtype, device=output.device)
        return states.apply_matrix(output, matrix, self.matrix.wires, self.plan.n_qubits)


@cache
def _triton_serves(device: torch.device) -> bool:
    """Triton supports NVIDIA's GPUs from Ampere on, and builds its launcher with a C compiler."""
    if device.type != "cuda" or torch.version.cuda is None or not _HAS_TRITON:
        return False
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return bool(compiler) and torch.cuda.get_device_capability(device) >= (8, 0)


def _output_size(readout: Readout, n_qubits: int) -> int:
    """The memory that one row of the read-out needs, in floats."""
    if isinstance(readout, Expval):
        return len(readout.observables)
    if isinstance(readout, Probs):
        return 2 ** len(readout.wires or range(n_qubits))
    if isinstance(readout, Sample):
        return 3 * 2**n_qubits + 4 * readout.shots * (n_qubits + 1)
    return 2 * 2**n_qubits


def amplitudes_only(circuit: Circuit) -> set[str]:
    """The variables that set amplitudes and no angle. Only these may be complex."""
    names = {op.source.variable.name for op in circuit.operations if op.source}
    angles = (angle for op in circuit.operations for angle in op.angles) if names else ()
    return names - {variable.name for angle in angles for variable in angle.variables}
