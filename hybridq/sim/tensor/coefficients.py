"""Angles and the turns' matrices, all at once, in a few differentiable tensor operations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from hybridq.circuit import Angle
from hybridq.circuit.angles import Entry
from hybridq.sim.plan import Plan, per_sample
from hybridq.sim.states import widest_float
from hybridq.sim.steps import Turn


class Angles:
    """Evaluates a list of angles from the columns of `symbols`."""

    def __init__(
        self, angles: Sequence[Angle], symbols: Mapping[Entry, int], device: torch.device
    ) -> None:
        self._constants = torch.tensor(
            [[angle.terms.get((), 0.0) for angle in angles]],
            dtype=widest_float(device),
            device=device,
        )
        by_degree: dict[int, list[tuple[int, list[int], float]]] = {}
        for slot, angle in enumerate(angles):
            for product, coefficient in angle.terms.items():
                if product:
                    columns = [symbols[entry] for entry in product]
                    by_degree.setdefault(len(product), []).append((slot, columns, coefficient))
        self._groups = [
            (
                torch.tensor(slots, device=device),
                list(torch.tensor(columns, device=device).T.contiguous()),
                self._constants.new_tensor(coefficients),
            )
            for slots, columns, coefficients in (zip(*g, strict=True) for g in by_degree.values())
        ]

    def __call__(self, symbols: Tensor) -> Tensor:
        angles = self._constants.expand(len(symbols), -1)
        for slots, columns, product in self._groups:
            for column in columns:
                product = product * symbols.index_select(1, column)
            angles = angles.index_add(1, slots, product)
        return angles


class SymbolValues:
    """Picks the plan's symbols out of its variables, in float64."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        self._plan, self._nothing = (
            plan,
            torch.zeros(1, 0, dtype=widest_float(device), device=device),
        )
        columns = torch.tensor(plan.columns, dtype=torch.long, device=device)
        self._columns = columns.tensor_split([plan.n_shared_symbols])

    def __call__(self, values: Sequence[Tensor], rows: int) -> tuple[Tensor, Tensor]:
        """The weights' symbols in one row; and all symbols, in `rows` rows if there are inputs."""
        weights, inputs = (
            self._nothing if joined is None else joined.index_select(1, columns).to(self._nothing)
            for joined, columns in zip(self._plan.joined(values, rows), self._columns, strict=True)
        )
        return weights, torch.cat([weights.expand(len(inputs), -1), inputs], 1)


def varies(turns: Sequence[Turn]) -> bool:
    return any(per_sample(angle) for turn in turns for angle in turn.angles)


class Matrices:
    """The Kronecker products of groups of turns. All groups have the same number of turns."""

    def __init__(self, groups: Sequence[Sequence[Turn]], plan: Plan, device: torch.device) -> None:
        self._shape = len(groups), len(groups[0])
        turns = [turn for group in groups for turn in group]
        # Factor k of every turn in one block; a short run is filled up with the angle 0.
        self._length = max(len(turn.factors) for turn in turns)
        factors = [
            turn.factors[k] if k < len(turn.factors) else (0, Angle())
            for k in range(self._length)
            for turn in turns
        ]
        distinct = {angle: slot for slot, angle in enumerate(dict.fromkeys(a for _, a in factors))}
        self._angles = Angles([angle / 2 for angle in distinct], plan.symbols, device)
        self._slots = torch.tensor([distinct[angle] for _, angle in factors], device=device)
        # A rotation is [[top, -conj(bottom)], [bottom, conj(top)]]; these multiply its sine.
        parts = [[(0, -1j), (0, 1), (-1j, 0)][axis] for axis, _ in factors]
        self._top, self._bottom = torch.tensor(parts, dtype=torch.cfloat, device=device).T[
            ..., None
        ]

    def __call__(self, symbols: Tensor, dtype: torch.dtype) -> Sequence[Tensor]:
        """One matrix of shape `(rows, d, d)` for each group."""
        halves = self._angles(symbols).T
        cos, sin = (
            part.to(dtype).index_select(0, self._slots) for part in (halves.cos(), halves.sin())
        )
        tops = (cos + sin * self._top).unflatten(0, (self._length, -1)).unbind()
        bottoms = (sin * self._bottom).unflatten(0, (self._length, -1)).unbind()
        top, bottom = tops[0], bottoms[0]
        for a, b in zip(tops[1:], bottoms[1:], strict=True):
            top, bottom = a * top - b.conj() * bottom, b * top + a.conj() * bottom
        # Rows of the batch stay last until the end, where elementwise products are fastest.
        entries = torch.stack([top, -bottom.conj(), bottom, top.conj()], 1)
        product, *others = entries.reshape(*self._shape, 2, 2, len(symbols)).unbind(1)
        for other in others:
            outer = product[:, :, None, :, None] * other[:, None, :, None, :]
            product = outer.flatten(3, 4).flatten(1, 2)
        product = product.permute(0, 3, 1, 2)
        return (product.contiguous() if others else product).unbind()
