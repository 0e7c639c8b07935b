"""A plan as a list of tensor operations.

Turns that commute form a layer. One gather makes their qubits the highest bits of the index, and
a few matrix products then apply them all.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from hybridq.circuit import Angle
from hybridq.sim.bits import Span, parities, parity, split, units
from hybridq.sim.plan import Plan, per_sample
from hybridq.sim.steps import Phase, Turn
from hybridq.sim.tensor.coefficients import Angles, Matrices, SymbolValues, varies
from hybridq.sim.tensor.indices import Signs
from hybridq.sim.tensor.operations import Cycle, Diagonal, Move, Pairs, Pairwise
from hybridq.sim.tensor.outputs import Amplitudes, Expectations

_MATRIX_QUBITS = 4
_PAIRWISE_QUBITS = 8


class Program:
    def __init__(self, plan: Plan, device: torch.device) -> None:
        self._plan, self._device, n = plan, device, plan.n_qubits
        self.operations: list[Move | Cycle | Pairwise | Diagonal] = []
        self._basis = units(n)  # Index i holds the plan's amplitude `combine(basis, i)`,
        self._pairs: Pairs = []  # with a sign for each pair of odd masks.
        self._signs = cache(lambda masks: Signs(masks, n, device))  # Layers mostly repeat.
        self._groups: dict[tuple[bool, int, int], dict[int, Sequence[Turn]]] = {}
        self._phases: dict[bool, dict[int, list[Angle]]] = {}

        for layer in _layers(plan.steps):
            if isinstance(layer, Phase):
                self._add_phase(layer)
            else:
                self._add_turns(layer)
        kind = Expectations if plan.measures else Amplitudes
        self.output = kind(plan, self._basis, self._pairs, device)

        self._symbols = SymbolValues(plan, device)
        self._matrices = {
            key: Matrices(list(groups.values()), plan, device)
            for key, groups in self._groups.items()
        }
        self._angles = {
            key: Angles(
                [angle for angles in phases.values() for angle in angles], plan.symbols, device
            )
            for key, phases in self._phases.items()
        }

    def coefficients(
        self, values: Sequence[Tensor], rows: int, dtype: torch.dtype
    ) -> tuple[list[Any], Tensor]:
        """Each operation's coefficient; and a column of 0, or NaN where a symbol is not finite."""
        symbols = self._symbols(values, rows)
        found: dict[int, Tensor] = {}
        for key, groups in self._groups.items():
            found.update(zip(groups, self._matrices[key](symbols[key[0]], dtype), strict=True))
        for varying, phases in self._phases.items():
            angles = self._angles[varying](symbols[varying])
            found.update(zip(phases, angles.split([*map(len, phases.values())], 1), strict=True))
        taint = (symbols[1] * 0).sum(1, keepdim=True).to(dtype)
        return [found.get(index) for index in range(len(self.operations))], taint

    def _add_phase(self, phase: Phase) -> None:
        masks = tuple(parities(mask, self._basis) for mask, _ in phase.terms)
        varying = any(map(per_sample, phase.angles))
        self._phases.setdefault(varying, {})[len(self.operations)] = phase.angles
        self.operations.append(Diagonal(self._signs(masks)))

    def _add_turns(self, turns: list[Turn]) -> None:
        # In the order of their present places, so that a gather is often not needed.
        present = Span(self._basis)
        turns = sorted(turns, key=lambda turn: present.coordinates(turn.flip), reverse=True)
        rest, _ = split(self._basis, [turn.sign for turn in turns])
        self._move(rest + [turn.flip for turn in reversed(turns)], list(_twists(turns)))

        # Many tiny matrix products, one for each sample, are slower than elementwise arithmetic.
        small = self._plan.n_qubits <= _PAIRWISE_QUBITS
        pairwise = bool(turns[0].controls) or (small and varies(turns))
        count = len(turns) if pairwise else -(-len(turns) // _MATRIX_QUBITS)
        for index in range(count):
            group = turns[len(turns) * index // count : len(turns) * (index + 1) // count]
            length = max(len(turn.factors) for turn in group).bit_length()
            key = varies(group), len(group), max(length, 3)
            self._groups.setdefault(key, {})[len(self.operations)] = group
            if pairwise:
                masks = tuple(parities(mask, self._basis) for mask in group[0].controls)
                self.operations.append(Pairwise(index, self._signs(masks) if masks else None))
            else:
                self.operations.append(Cycle())
                self._basis = self._basis[-len(group) :] + self._basis[: -len(group)]

    def _move(self, basis: list[int], pairs: Pairs) -> None:
        move = Move(self._basis, basis, self._pairs + pairs, self._device)
        if not move.trivial:
            self.operations.append(move)
        self._basis, self._pairs = basis, pairs


def _layers(steps: Sequence[Turn | Phase]) -> Iterator[Phase | list[Turn]]:
    layer: list[Turn] = []
    for step in steps:
        if layer and (isinstance(step, Phase) or not all(_apart(step, turn) for turn in layer)):
            yield layer
            layer = []
        if isinstance(step, Phase):
            yield step
        else:
            layer.append(step)
    if layer:
        yield layer


def _apart(a: Turn, b: Turn) -> bool:
    """Whether two turns act on different qubits, with no control."""
    crossed = parity(a.flip & b.twist) != parity(b.flip & a.twist)
    overlap = parity(a.flip & b.sign) or parity(b.flip & a.sign)
    return not (a.controls or b.controls or overlap or crossed)


def _twists(turns: Sequence[Turn]) -> Iterator[tuple[int, int]]:
    """The CZ gates after which each turn's X is a plain flip."""
    for index, turn in enumerate(turns):
        twist = turn.twist
        for later in turns[index + 1 :]:
            twist ^= later.sign * parity(later.flip & turn.twist)
        if twist:
            yield turn.sign, twist
