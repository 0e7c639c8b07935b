"""The distributions that a GAN's generator draws its input from."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from hybridq.circuit import Circuit
from hybridq.models.arguments import construct, require_choice, require_positive, require_range
from hybridq.models.generative.sharing import average_gradients
from hybridq.nn import BornMachine
from hybridq.nn.born import born_circuit, draw_bits
from hybridq.sim.states import outcome_bits


class Prior(nn.Module):
    """Fair coin flips, and the interface of every prior."""

    _like: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("_like", torch.empty(0), persistent=False)

    def forward(self, n: int) -> Tensor:
        """The generator's input, shape ``(n, size)``: bits become -1 and +1."""
        return (2 * self.sample(n) - 1).to(self._like.dtype)

    def sample(self, n: int) -> Tensor:
        return torch.randint(2, (n, self.size), device=self._like.device)

    def entropy(self) -> float:
        """In bits."""
        return float(self.size)


class Gaussian(Prior):
    def forward(self, n: int) -> Tensor:
        return self._like.new_empty(n, self.size).normal_()

    def entropy(self) -> float:
        """The differential entropy, which does not compare with that of bits."""
        return self.size * math.log2(2 * math.pi * math.e) / 2


class LearnedPrior(Prior):
    """A prior that ``refit`` moves towards bit strings, by ``steps`` of the given optimiser."""

    def __init__(self, size: int, lr: float, steps: int) -> None:
        super().__init__(size)
        require_positive(**{"prior.lr": lr, "prior.steps": steps})
        self.lr, self.steps = lr, steps

    def log_prob(self, bits: Tensor) -> Tensor:
        raise NotImplementedError

    def refit(self, bits: Tensor, optimizer: torch.optim.Optimizer) -> None:
        # Frozen at all other times, so that DDP waits for no gradient of these weights.
        self.requires_grad_(True)
        with torch.enable_grad():
            backward = self._backward(bits)
            for _ in range(self.steps):
                backward()
                average_gradients(self.parameters())
                optimizer.step()
                optimizer.zero_grad()
        self.requires_grad_(False)

    def _backward(self, bits: Tensor) -> Callable[[], Any]:
        return lambda: (-self.log_prob(bits).mean()).backward()


class RBM(LearnedPrior):
    """A restricted Boltzmann machine, small enough to sum over its hidden units.

    So its samples and its likelihood's gradient are exact, as the simulated circuit's are.
    """

    states: Tensor

    def __init__(self, size: int, hidden: int = 8, lr: float = 0.01, steps: int = 4) -> None:
        super().__init__(size, lr, steps)
        require_range(1, 16, **{"prior.hidden": hidden})
        self.couplings = nn.Parameter(0.02 * torch.randn(hidden, size))
        self.visible_bias = nn.Parameter(torch.zeros(size))
        self.hidden_bias = nn.Parameter(torch.zeros(hidden))
        states = 2.0 * outcome_bits(torch.arange(2**hidden), hidden) - 1
        self.register_buffer("states", states, persistent=False)
        self.requires_grad_(False)

    def sample(self, n: int) -> Tensor:
        fields, weights = self._given_hidden()
        hidden = torch.multinomial(weights.softmax(0), n, replacement=True)
        return torch.bernoulli(torch.sigmoid(2 * fields[hidden])).long()

    def log_prob(self, bits: Tensor) -> Tensor:
        spins = (2 * bits.long() - 1).to(self.couplings)
        hidden = _log_2cosh(spins @ self.couplings.T + self.hidden_bias).sum(1)
        return spins @ self.visible_bias + hidden - self._given_hidden()[1].logsumexp(0)

    def entropy(self) -> float:
        """Estimated from samples, to about 0.01 bit."""
        return float(-self.log_prob(self.sample(50_000)).mean() / math.log(2))

    def _given_hidden(self) -> tuple[Tensor, Tensor]:
        """For each hidden state, the field on the visible spins, and its own log weight."""
        fields = self.states @ self.couplings + self.visible_bias
        return fields, self.states @ self.hidden_bias + _log_2cosh(fields).sum(1)


class BornPrior(LearnedPrior):
    """Two shots of a circuit, joined. With no ``second_basis``, both are in the Z basis."""

    def __init__(
        self,
        size: int,
        circuit: Circuit,
        second_basis: Literal["orthogonal", "trained"] | None = "trained",
        loss: Literal["nll", "mmd"] = "nll",
        gradient: Literal["exact", "spsa"] = "exact",
        spsa_shots: int = 1000,
        lr: float = 0.01,
        steps: int = 4,
    ) -> None:
        super().__init__(size, lr, steps)
        require_positive(**{"prior.spsa_shots": spsa_shots})
        self.machine = BornMachine(circuit, second_basis=second_basis).requires_grad_(False)
        self.loss, self.gradient, self.spsa_shots = loss, gradient, spsa_shots

    def sample(self, n: int) -> Tensor:
        return draw_bits(self.machine().expand(2, -1), n)

    def log_prob(self, bits: Tensor) -> Tensor:
        return self.machine.log_prob(self._strings(bits)).view(len(bits), -1).sum(1)

    def entropy(self) -> float:
        return float(self.machine.entropy()) * 2 / self.machine.n_bases

    def _backward(self, bits: Tensor) -> Callable[[], Any]:
        target = self.machine.frequencies(self._strings(bits))
        if self.gradient == "spsa":
            return lambda: self.machine.spsa_backward(target, self.loss, self.spsa_shots)
        return lambda: self.machine.loss(target, self.loss).backward()

    def _strings(self, bits: Tensor) -> Tensor:
        return bits.reshape(-1, self.machine.n_bits)


_KINDS: dict[str, type[Prior]] = {
    "born": BornPrior,
    "rbm": RBM,
    "bernoulli": Prior,
    "gaussian": Gaussian,
}


def default_circuit(settings: Mapping[str, Any], n_qubits: int) -> Circuit | None:
    """The circuit that the section ``prior`` describes, if that prior has one."""
    if settings.get("kind", "born") != "born":
        return None
    depth = settings.get("depth", 2)
    if type(depth) is not int:
        raise ValueError(f"prior.depth must be int; got {depth!r}")
    return born_circuit(n_qubits, depth, settings.get("entanglers", "full"))


def make_prior(settings: Mapping[str, Any], size: int, circuit: Circuit | None) -> Prior:
    settings = dict(settings, size=size)
    kind = settings.pop("kind", "born")
    require_choice(_KINDS, **{"prior.kind": kind})
    if circuit is not None:
        if kind != "born":
            raise ValueError(f"a {kind} prior takes no circuit")
        settings = {k: v for k, v in settings.items() if k not in ("depth", "entanglers")}
        settings["circuit"] = circuit
    return construct(_KINDS[kind], settings, "prior")


def _log_2cosh(x: Tensor) -> Tensor:
    return softplus(2 * x) - x
