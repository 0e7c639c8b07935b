"""Whole states in plain torch: preparing them, large matrices on them, and sampling from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from hybridq.circuit import Operation
from hybridq.sim.modes import is_transformed, tf32_allowed

_KERNEL_SHOTS = 4096  # Fewer do not repay loading a kernel. Both ways draw the same outcomes.


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """A complex product that keeps its digits where the user has allowed TF32."""
    if left.is_cuda and left.dtype == torch.complex64 and tf32_allowed():
        return (left.to(torch.complex128) @ right.to(torch.complex128)).to(left.dtype)
    return left @ right


def prepared_state(
    n_qubits: int,
    operations: Sequence[Operation],
    values: Mapping[str, Tensor],
    rows: int,
    like: Tensor,
) -> Tensor:
    """The `(rows, 2**n)` state that `amplitudes` operations make, with the other qubits at 0."""
    state, *others = (amplitude_vectors(operation, values, like) for operation in operations)
    for other in others:
        state = (state[:, :, None] * other[:, None, :]).flatten(1)
    wires = [wire for operation in operations for wire in operation.wires]
    if idle := [wire for wire in range(n_qubits) if wire not in wires]:
        state = torch.nn.functional.pad(state, (0, 2**n_qubits - state.shape[1]))
    state = _reorder(state, idle + wires, range(n_qubits))
    return state.to(like.dtype.to_complex()).expand(rows, -1)


def amplitude_vectors(operation: Operation, values: Mapping[str, Tensor], like: Tensor) -> Tensor:
    """The unit vectors of one `amplitudes` operation: one for each sample, or one for all."""
    source = operation.source
    if source is None:
        assert operation.array is not None
        unit = operation.array / abs(operation.array).max()
        vectors = torch.tensor(unit[None], dtype=like.dtype.to_complex(), device=like.device)
    else:
        variable = source.variable
        vectors = values[variable.name].reshape(-1, variable.size)
        whole = len(source) == variable.size and (source.indices[1:] > source.indices[:-1]).all()
        if not whole:
            vectors = vectors[:, torch.as_tensor(source.indices, device=like.device)]
        largest = vectors.detach().abs().amax(1, keepdim=True)
        _refuse_zero_rows(largest, variable.name)
        vectors = vectors / largest  # The squares of the raw values could overflow or vanish.
    vectors = vectors / torch.linalg.vector_norm(
        vectors, dim=1, keepdim=True, dtype=_wide(vectors)
    ).to(like.dtype)
    missing = 2 ** len(operation.wires) - vectors.shape[1]
    return torch.nn.functional.pad(vectors, (0, missing)) if missing else vectors


def _wide(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, widest_float(tensor.device))


def _refuse_zero_rows(largest: Tensor, name: str) -> None:
    while torch._C._functorch.is_functorch_wrapped_tensor(largest):  # vmap forbids a branch on it.
        largest = torch._C._functorch.get_unwrapped(largest)
    if largest.is_meta or (largest.is_cuda and torch.cuda.is_current_stream_capturing()):
        return
    if not largest.all():
        row = (largest.flatten() == 0).nonzero()[0].item()
        raise ValueError(
            f"amplitudes: row {row} of {name!r} is all zeros, so it has no norm and is no state. "
            "Drop the row, or append a constant feature."
        )


def apply_matrix(state: Tensor, matrix: Tensor, wires: Sequence[int], n_qubits: int) -> Tensor:
    """A `2**k` square matrix on k wires of a `(rows, 2**n)` state."""
    order = [wire for wire in range(n_qubits) if wire not in wires] + list(wires)
    moved = _reorder(state, range(n_qubits), order).reshape(-1, matrix.shape[0])
    return _reorder(matmul(moved, matrix.T).reshape(state.shape), order, range(n_qubits))


def _reorder(state: Tensor, old: Sequence[int], new: Sequence[int]) -> Tensor:
    """Change the order of the qubits. Neighbours that stay together share an axis."""
    runs: list[list[int]] = []
    for position in map(old.index, new):
        if runs and runs[-1][-1] + 1 == position:
            runs[-1].append(position)
        else:
            runs.append([position])
    if len(runs) == 1:
        return state
    axes = sorted(runs)
    split = state.unflatten(1, [2 ** len(run) for run in axes])
    return split.permute(0, *(1 + axes.index(run) for run in runs)).flatten(1)


def draw_outcomes(probabilities: Tensor, shots: int) -> Tensor:
    """`(rows, shots)` indices, drawn from `(rows, 2**m)` probabilities."""
    edges = probabilities.detach().cumsum(1, dtype=widest_float(probabilities.device))
    total = edges[:, -1:]
    if not torch._C._are_functorch_transforms_active() and total.isnan().any():
        row = total.isnan().nonzero()[0, 0].item()
        raise ValueError(
            f"cannot sample row {row}: one of its inputs, or a weight, is NaN or infinite"
        )
    draws = torch.rand(len(edges), shots, dtype=edges.dtype, device=edges.device)
    if _worth_a_kernel(draws):
        from hybridq.sim.native.sampling import search

        return torch.from_numpy(search(edges.contiguous().numpy(), draws.numpy()))
    return torch.searchsorted(edges, draws * total, right=True).clamp_max(edges.shape[1] - 1)


def outcome_bits(outcomes: Tensor, n_qubits: int) -> Tensor:
    """Indices as bits on a new last axis, qubit 0 first."""
    if _worth_a_kernel(outcomes):
        from hybridq.sim.native.sampling import write_bits

        bits = np.empty((outcomes.numel(), n_qubits), np.int64)
        write_bits(outcomes.flatten().contiguous().numpy(), bits)
        return torch.from_numpy(bits).unflatten(0, outcomes.shape)
    shifts = torch.arange(n_qubits - 1, -1, -1, device=outcomes.device)
    return (outcomes[..., None] >> shifts) & 1


def _worth_a_kernel(shots: Tensor) -> bool:
    return shots.is_cpu and shots.numel() >= _KERNEL_SHOTS and not is_transformed()
