"""Runs a plan on the CPU: chooses the use of lanes and threads, finds memory, calls the kernel."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hybridq.circuit import State
from hybridq.sim.memory import require_memory
from hybridq.sim.native import records as r
from hybridq.sim.native.kernel import kernel
from hybridq.sim.native.program import ALIGNMENT, Program
from hybridq.sim.native.simd import VECTOR_BYTES
from hybridq.sim.native.threads import team
from hybridq.sim.plan import Plan

SAMPLE_LANE_QUBITS = 9  # Up to here a tile of whole states stays close to the core.
BLOCK_BYTES = 1 << 17
COOPERATIVE_BYTES = 1 << 22  # From this size on, threads share one state instead of one each.
KEPT_STATE_BYTES = 1 << 26  # A larger batch of final states is recomputed in the backward pass.
SHARE_NANOSECONDS = 10_000  # The least work that repays a thread.
_STEP_ROWS = 16  # Setting up a step takes as long as this many rows do.
_CACHED_BYTES = 1 << 25

_COUNTER, _FIRST_ORDER, _END_ORDER, _FIRST_TILE, _COOPERATIVE = (
    list(r.JOB.names or ()).index(field)
    for field in ("counter", "first_order", "end_order", "first_tile", "cooperative")
)
_local = threading.local()


class Memory(NamedTuple):
    address: int
    size: int
    owner: np.ndarray


class Script(NamedTuple):
    """A list of orders for the kernel."""

    first: int
    end: int
    serial: list[bool]  # For each order, whether shares would write to the same place.
    owner: np.ndarray


class Setup(NamedTuple):
    program: Program
    kernel: Any
    forward: Script
    backward: Script
    replay_and_backward: Script
    weight_grads: Script


class NativeEngine:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._complex = isinstance(plan.readout, State)
        self._setups: dict[tuple[int, bool], Setup] = {}

    def forward(
        self, values: Sequence[Tensor], initial: Tensor | None, rows: int, like: Tensor, keep: bool
    ) -> tuple[Tensor, Memory | None]:
        dtype = like.dtype
        setup = self._setup(dtype.itemsize, rows)
        states = None
        if keep:
            size = setup.program.state_bytes * -(-rows // setup.program.tile_rows)
            states = _allocate(size) if rows == 1 or size <= KEPT_STATE_BYTES else None
        width = self._plan.n_outputs
        if self._complex:  # A dual state needs two complex128 for each amplitude.
            width, dtype = width << dtype.is_complex, dtype.to_complex()
        output = torch.zeros(rows, width, dtype=dtype, device=like.device)
        tail = [0 if initial is None else initial.data_ptr(), output.data_ptr(), 0, len(values)]
        tail += [value.data_ptr() for value in values]
        _launch(setup, setup.forward, rows, states, tail)
        return output, states

    def backward(
        self,
        values: Sequence[Tensor],
        initial: Tensor | None,
        like: Tensor,
        kept: Memory | None,
        upstream: Tensor,
        wanted: Sequence[bool],
    ) -> list[Tensor | None]:
        rows = upstream.shape[0]
        setup = self._setup(like.dtype.itemsize, rows)
        initial_grad = None if initial is None else torch.empty_like(initial)
        grads = [
            torch.zeros_like(v) if want else None for v, want in zip(values, wanted, strict=True)
        ]
        tail = [_address(initial), upstream.data_ptr(), _address(initial_grad), len(values)]
        tail += [*map(_address, values), *map(_address, grads)]
        _launch(setup, setup.backward if kept else setup.replay_and_backward, rows, kept, tail)
        return [initial_grad, *grads]

    def curvature(
        self,
        arguments: Sequence[Tensor | None],
        directions: Sequence[Tensor | None],
        upstream: Tensor,
        wanted: Sequence[bool],
    ) -> list[Tensor | None]:
        """How the read-out, then each gradient, changes as `[initial, *values]` move."""
        initial, *values = map(_dual, arguments, directions)
        seed = _dual(upstream, None)
        output, kept = self.forward(values, initial, len(upstream), seed, True)
        grads = self.backward(values, initial, seed, kept, seed, wanted)
        return [*map(_derivative, [output, *grads], [upstream, *arguments])]

    def _setup(self, itemsize: int, rows: int) -> Setup:
        n, lanes = self._plan.n_qubits, VECTOR_BYTES // itemsize
        # Samples as lanes cost the least for each sample, if there are enough to fill the lanes.
        few = rows * ((1 << n) // lanes + _STEP_ROWS) < -(-rows // lanes) * ((1 << n) + _STEP_ROWS)
        split_state = n > SAMPLE_LANE_QUBITS or (few and 1 << n >= lanes)
        setup = self._setups.get((itemsize, split_state))
        if setup is None:
            lane_bits = lanes.bit_length() - 1 if split_state else 0
            row_bits = (BLOCK_BYTES // ALIGNMENT).bit_length() - 1
            program = Program(self._plan, itemsize, lane_bits, row_bits)
            setup = Setup(program, kernel(itemsize), *self._scripts(program))
            self._setups[itemsize, split_state] = setup
        return setup

    def _scripts(self, program: Program) -> list[Script]:
        plan, passes = self._plan, range(program.n_passes)
        prepare = [(r.PREPARE, plan.n_outputs if plan.measures else 0)]
        run = [(r.READ, r.INITIAL_STATE) if plan.loads_state else (r.START, 0)]
        run += [(r.FORWARD, index) for index in passes]
        if plan.measures:
            result, seed = (r.WRITE_SUMS, 0), (r.READ_UPSTREAM, 0)
        elif self._complex:
            result, seed = (r.WRITE, r.FINAL_STATE), (r.READ, r.FINAL_COSTATE)
        else:
            result, seed = (r.WRITE, r.PROBABILITIES), (r.READ, r.PROBABILITIES)
        undo = [seed, *((r.BACKWARD, index) for index in reversed(passes))]
        undo += [(r.WRITE, r.INITIAL_COSTATE)] * plan.loads_state + [(r.WRITE_INPUT_GRADS, 0)]

        serial = {(r.START, 0), (r.WRITE_SUMS, 0), (r.WRITE_INPUT_GRADS, 0)}
        if len(plan.output_masks) < plan.n_qubits:
            serial.add((r.WRITE, r.PROBABILITIES))
        scripts = []
        for orders in (
            [*prepare, *run, result],
            [*prepare, *undo],
            [*prepare, *run, *undo],
            [(r.WRITE_WEIGHT_GRADS, 0)],
        ):
            table = np.array(orders, r.ORDER)
            first = table.ctypes.data
            scripts.append(
                Script(first, first + table.nbytes, [o in serial for o in orders], table)
            )
        return scripts


def _launch(setup: Setup, script: Script, rows: int, kept: Memory | None, tail: list[int]) -> None:
    program, run, backward = setup.program, setup.kernel, script is not setup.forward
    size, tiles = program.state_bytes, -(-rows // program.tile_rows)
    work = program.nanoseconds * (3 if backward else 1)
    shares, cooperative = _divide(program, tiles, work)
    copies = 1 if cooperative else shares
    own_states = 0 if kept else copies * size
    scratch_size = shares * program.scratch_bytes
    memory = _working_memory(scratch_size + own_states + backward * copies * size)
    state = kept.address if kept else memory.address + scratch_size
    stride = 0 if cooperative else size
    # The fields of `records.JOB`, in order.
    head = [0, script.first, script.end, 0, rows, shares, cooperative, program.address]
    head += [memory.address, program.scratch_bytes, state, 0 if kept else stride]
    head += [size if kept else 0, memory.address + scratch_size + own_states, stride]
    job = array("q", head + tail)
    address = job.buffer_info()[0]

    if cooperative:
        for tile in range(tiles):
            job[_FIRST_TILE] = tile
            for index, serial in enumerate(script.serial):
                job[_COUNTER] = 0
                job[_FIRST_ORDER] = script.first + index * r.ORDER.itemsize
                job[_END_ORDER] = job[_FIRST_ORDER] + r.ORDER.itemsize
                if serial or shares == 1:
                    run(address)
                else:
                    team.run(run, address, shares, 2 * work // (program.n_passes + 1))
    elif shares > 1:
        team.run(run, address, shares, work * tiles)
    else:
        run(address)

    if backward:  # In a fixed order, so that the sums do not depend on the threads' timing.
        job[_COUNTER], job[_FIRST_TILE], job[_COOPERATIVE] = 0, 0, True
        job[_FIRST_ORDER], job[_END_ORDER] = setup.weight_grads[:2]
        run(address)


def _divide(program: Program, tiles: int, work: int) -> tuple[int, bool]:
    """The number of shares, and whether they work together on each state."""
    if work * tiles < 2 * SHARE_NANOSECONDS:
        return 1, False
    threads, size = torch.get_num_threads(), program.state_bytes
    together = min(
        threads, size // BLOCK_BYTES, work // (program.n_passes + 1) // SHARE_NANOSECONDS
    )
    if size >= COOPERATIVE_BYTES or together > tiles:
        return max(1, together), True
    return min(threads, tiles, work * tiles // SHARE_NANOSECONDS), False


def _dual(value: Tensor | None, direction: Tensor | None) -> Any:
    if value is None:
        return None
    parts = [value, torch.zeros_like(value) if direction is None else direction]
    if value.is_complex():
        parts = [torch.view_as_real(part.resolve_conj()) for part in parts]
    return torch.view_as_complex(torch.stack(parts, -1).double().contiguous())


def _derivative(dual: Tensor | None, like: Any) -> Tensor | None:
    if dual is None:
        return None
    slope = dual.imag.to(like.dtype.to_real()).contiguous()
    return torch.view_as_complex(slope.view(*like.shape, 2)) if like.is_complex() else slope


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _allocate(size: int) -> Memory:
    require_memory(size, "the simulator's working states")
    # NumPy asks for huge pages, so a large fresh buffer is several times cheaper than torch's.
    owner = np.empty(size + ALIGNMENT, np.uint8)
    return Memory(-(-owner.__array_interface__["data"][0] // ALIGNMENT) * ALIGNMENT, size, owner)


def _working_memory(size: int) -> Memory:
    memory = getattr(_local, "memory", None)
    if memory is None or memory.size < size:
        memory = _allocate(size)
        if size <= _CACHED_BYTES:
            _local.memory = memory
    return memory
