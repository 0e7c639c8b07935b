"""The values of the gates' angles as written, for simulators that work without a plan."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from hybridq.circuit import Angle, Circuit
from hybridq.sim.modes import outside_transforms
from hybridq.sim.plan import per_sample
from hybridq.sim.states import widest_float
from hybridq.sim.tensor.coefficients import Angles

_PERIOD = 4 * math.pi  # Of every gate, in each of its angles.


class GateAngles:
    """Maps a circuit's variables to two tables in float64, differentiably.

    The first has one row, for angles that no input changes. The second has a row for each sample.
    An angle's column in its own table is `columns[angle]`.
    """

    def __init__(self, circuit: Circuit, angles: Iterable[Angle]) -> None:
        distinct = dict.fromkeys(angles)
        groups = [[a for a in distinct if per_sample(a) == varies] for varies in (False, True)]
        self.columns = {angle: column for group in groups for column, angle in enumerate(group)}
        self._tables = [_Table(circuit, group) for group in groups]

    def __call__(self, values: Sequence[Tensor], rows: int, like: Tensor) -> tuple[Tensor, Tensor]:
        shared, varying = self._tables
        return shared(values, 1, like.device), varying(values, rows, like.device)


class _Table:
    def __init__(self, circuit: Circuit, angles: Sequence[Angle]) -> None:
        used = {variable for angle in angles for variable in angle.variables}
        self._variables = [(k, v) for k, v in enumerate(circuit.variables.values()) if v in used]
        entries = ((v, index) for _, v in self._variables for index in range(v.size))
        self._numbering = {entry: column for column, entry in enumerate(entries)}
        self._angles = angles
        self._evaluators: dict[torch.device, Angles] = {}

    def __call__(self, values: Sequence[Tensor], rows: int, device: torch.device) -> Tensor:
        symbols = torch.zeros(rows, 0, dtype=widest_float(device), device=device)
        if not self._angles:
            return symbols
        if device not in self._evaluators:
            with outside_transforms():
                self._evaluators[device] = Angles(self._angles, self._numbering, device)
        parts = [values[k].reshape(-1, v.size).expand(rows, -1) for k, v in self._variables]
        angles = self._evaluators[device](torch.cat([symbols, *parts], 1))
        # Whole periods go now, so that a large angle keeps its digits in float32.
        return angles - _PERIOD * (angles.detach() / _PERIOD).round()
