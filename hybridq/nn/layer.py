"""A circuit as a torch module."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hybridq.circuit import Circuit, Readout, Variable
from hybridq.sim.runners import Settings, runner
from hybridq.sim.simulator import amplitudes_only

_SAME: Any = object()


class QuantumLayer(nn.Module):
    """Runs a circuit on each sample and returns its read-out.

    Inputs go by position, in the order that the circuit declared them, or by name. Their last
    dimensions are the declared shape; any before those are batch dimensions, broadcast together.

    Args:
        circuit: it is copied, and the layer draws its own weights into `layer.weights`.
        readout: from `expval`, `probs`, `state` or `sample`.
        backend: `native` is the fastest. `torch` uses plain tensor operations, on any device.
            `torchquantum` runs each gate on that library's device, in float32.
        diff: `adjoint` needs no memory for depth. `backprop` stores a state for each step.
            `shift` uses only values, as a device must. None takes the best that fits.
        shots: estimate `expval` or `probs` from this many measurements in each basis. Gradients
            are then sampled too, by `shift`, unless `diff` asks for an exact method.
        noise: an `hq.Noise`, for errors after gates and in the read-out.
    """

    _like: Tensor

    def __init__(
        self,
        circuit: Circuit,
        readout: Readout,
        *,
        backend: str = "native",
        diff: str | None = None,
        shots: int | None = None,
        noise: Any = None,
    ) -> None:
        super().__init__()
        if not isinstance(circuit, Circuit):
            raise TypeError(f"circuit must be an hq.Circuit, not {type(circuit).__name__}")
        self.circuit = circuit.copy()
        self._variables = list(circuit.variables.values())
        self._inputs = [variable for variable in self._variables if variable.kind == "input"]
        self._may_be_complex = amplitudes_only(circuit)
        self._configure(readout, backend, diff, shots, noise)

        self.weights = nn.ParameterDict()
        for name, shape in circuit.weights.items():
            self.weights[name] = nn.Parameter(torch.empty(shape))
        # Follows `.double()` and `.to(device)`, also where there is no weight.
        self.register_buffer("_like", torch.empty(0), persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw each weight again from its `init`."""
        with torch.no_grad():
            for name, weight in self.weights.items():
                weight.copy_(self.circuit.variables[name].draw())

    def variant(
        self,
        *,
        readout: Readout = _SAME,
        backend: str = _SAME,
        diff: str | None = _SAME,
        shots: int | None = _SAME,
        noise: Any = _SAME,
    ) -> Self:
        """A layer that shares this one's weights, with the given settings changed."""
        twin = copy.copy(self)
        containers = {k: copy.copy(v) for k, v in vars(self).items() if isinstance(v, dict | set)}
        vars(twin).update(containers)
        given = {
            "readout": readout,
            "backend": backend,
            "diff": diff,
            "shots": shots,
            "noise": noise,
        }
        twin._configure(**{k: getattr(self, k) if v is _SAME else v for k, v in given.items()})
        return twin

    @property
    def readout(self) -> Readout:
        return self._settings["readout"]

    @property
    def backend(self) -> str:
        return self._settings["backend"]

    @property
    def diff(self) -> str | None:
        return self._settings["diff"]

    @property
    def shots(self) -> int | None:
        return self._settings["shots"]

    @property
    def noise(self) -> Any:
        return self._settings["noise"]

    def configure(self, **settings: Any) -> Self:
        """Change `readout`, `backend`, `diff`, `shots` or `noise` in place."""
        self._configure(**(self._settings | settings))
        return self

    def forward(self, /, *inputs: Any, **named: Any) -> Tensor:
        if torch.compiler.is_compiling():  # The kernel is compiled already.
            return _uncompiled(self, inputs, named)
        return self._forward(inputs, named)

    def _forward(self, inputs: Sequence[Any], named: dict[str, Any]) -> Tensor:
        values, batch, like = self.bind(inputs, named)
        output = self._run(values, math.prod(batch), like)
        module_dtype = self._buffers["_like"].dtype  # type: ignore[union-attr]
        if module_dtype.itemsize < 4 and output.is_floating_point():
            output = output.to(module_dtype)
        return output if len(batch) == 1 else output.reshape(*batch, *output.shape[1:])

    def bind(
        self, inputs: Sequence[Any], named: dict[str, Any]
    ) -> tuple[list[Tensor], tuple[int, ...], Tensor]:
        """The circuit's variables for a call, checked and with the batch flattened to rows.

        Also returns the batch's shape, and a tensor with the precision and device of the run.
        """
        if named or len(inputs) != len(self._inputs):
            inputs = self._in_order(inputs, named)
        holder: Any = self._modules["weights"]
        found, like = {}, None
        for variable in self._variables:
            if variable.kind == "weight":
                weight = holder._parameters.get(variable.name)  # Far quicker than `holder[name]`.
                weight = holder[variable.name] if weight is None else weight
                if weight.shape != variable.shape:
                    raise ValueError(
                        f"weight {variable.name!r} must have shape {variable.shape}, not "
                        f"{tuple(weight.shape)}; for a batch, use torch.func.vmap"
                    )
                like = _working_precision(weight) if like is None else like
                found[variable.name] = (
                    weight if weight is like else _matched(weight, like, variable)
                )
        if like is None:
            like = _working_precision(self._like)
            if inputs and isinstance(inputs[0], Tensor) and like.is_cpu:
                like = like.to(inputs[0].device)

        batches = []
        for variable, value in zip(self._inputs, inputs, strict=True):
            value = _matched(value, like, variable, variable.name in self._may_be_complex)
            leading = value.ndim - len(variable.shape)
            if leading < 0 or value.shape[leading:] != variable.shape:
                expected, got = ", ".join(["...", *map(str, variable.shape)]), tuple(value.shape)
                raise ValueError(f"input {variable.name!r} must have shape ({expected}), not {got}")
            found[variable.name] = value
            batches.append(value.shape[:leading])
        batch = batches[0] if len(batches) == 1 else self._broadcast(batches)
        for variable, own in zip(self._inputs, batches, strict=True):
            if len(batch) != 1 or own != batch:
                whole = found[variable.name].expand((*batch, *variable.shape))
                found[variable.name] = whole.reshape(math.prod(batch), *variable.shape)
        return [found[variable.name] for variable in self._variables], batch, like

    def extra_repr(self) -> str:
        settings = [f"{k}={v!r}" for k, v in self._settings.items() if v is not None]
        sizes = f"qubits={self.circuit.n_qubits}, gates={len(self.circuit.operations)}"
        return ", ".join([sizes, *settings])

    def _configure(
        self, readout: Readout, backend: str, diff: str | None, shots: int | None, noise: Any
    ) -> None:
        if not isinstance(readout, Readout):
            raise TypeError(
                f"readout must be hq.expval(), hq.probs(), hq.state() or hq.sample(): {readout!r}"
            )
        settings = Settings.checked(backend, diff, shots, noise)
        self._run = runner(self.circuit, readout, settings)
        self._settings: dict[str, Any] = {"readout": readout, **settings._asdict()}

    def _in_order(self, inputs: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        names = [variable.name for variable in self._inputs]
        if len(inputs) > len(names) or set(named) != set(names[len(inputs) :]):
            given = f"{len(inputs)} by position" + (f" and {list(named)} by name" if named else "")
            raise TypeError(f"the circuit takes the inputs {names}, each once, but got {given}")
        return [*inputs, *(named[name] for name in names[len(inputs) :])]

    def _broadcast(self, batches: list[torch.Size]) -> tuple[int, ...]:
        if all(batch == batches[0] for batch in batches):
            return batches[0] if batches else ()
        try:
            return np.broadcast_shapes(*batches)
        except ValueError:
            shapes = {v.name: tuple(batch) for v, batch in zip(self._inputs, batches, strict=True)}
            raise ValueError(f"the inputs' batch shapes do not broadcast: {shapes}") from None


@torch._disable_dynamo
def _uncompiled(layer: QuantumLayer, inputs: Sequence[Any], named: dict[str, Any]) -> Tensor:
    return layer._forward(inputs, named)


def _working_precision(tensor: Tensor) -> Tensor:
    """Half precision would ruin the amplitudes, so such a module runs its circuit in float32."""
    return tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()


def _matched(value: Any, like: Tensor, variable: Variable, may_be_complex: bool = False) -> Tensor:
    if not isinstance(value, Tensor):
        try:
            value = torch.as_tensor(np.array(value), device=like.device)
        except (TypeError, ValueError):
            kind = type(value).__name__
            raise TypeError(f"input {variable.name!r} must be a tensor, not {kind}") from None
    if value.device != like.device:
        raise ValueError(
            f"{variable.kind} {variable.name!r} is on {value.device}, but the layer is on "
            f"{like.device}; move one of them with .to(device)"
        )
    if value.dtype is like.dtype:
        return value
    if not value.is_complex():
        return value.to(like.dtype)
    if not may_be_complex:
        raise TypeError(f"{variable.kind} {variable.name!r} sets angles, so it cannot be complex")
    return value.to(like.dtype.to_complex())
