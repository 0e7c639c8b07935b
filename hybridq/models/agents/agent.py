"""What all agents share: the environment, acting, evaluation, resuming and the command line."""

import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor, nn

from hybridq.data.environments import Environment, Space
from hybridq.data.files import output_path, write_atomically
from hybridq.data.rollouts import Rollout, Steps, episode_returns
from hybridq.models.agents.film import film
from hybridq.models.agents.networks import role
from hybridq.models.agents.spaces import Features
from hybridq.models.arguments import construct, require_positive
from hybridq.models.base import Model
from hybridq.nn import QuantumLayer

#: Takes a batch of observations and gives a batch of actions.
Chooser = Callable[[Tensor], Tensor]

_MAX_PARALLEL_EPISODES = 1000


class Agent(Model):
    """A subclass supplies ``network``, ``choose``, ``training_step`` and its optimiser.

    An epoch is ``updates_per_epoch`` calls of ``training_step``, each of which gathers its own
    experience, and then a greedy evaluation on fresh episodes, logged as ``eval/return``.
    """

    monitor = "eval/return"
    newest_wins_ties = True  # returns saturate while learning goes on
    adjustable = ("model.stop_at",)
    sizes = ("net", "depth", "qubits", "hidden")
    network: Any

    def __init__(
        self,
        env: str | Mapping[str, Any],
        spaces: Mapping[str, Space] | None,
        updates_per_epoch: int,
        eval_episodes: int,
        stop_at: float | None,
    ) -> None:
        super().__init__()
        require_positive(updates_per_epoch=updates_per_epoch, eval_episodes=eval_episodes)
        self.env = construct(Environment, {"id": env} if isinstance(env, str) else env, "env")
        # A checkpoint brings the spaces, so that it loads where the environment is not installed.
        self.spaces = spaces or self.env.spaces()
        self.features = Features(self.spaces["observation"], self.env.observation_scale)
        self.env = replace(self.env, observation_scale=self.features.divisors)
        self.updates_per_epoch, self.eval_episodes = updates_per_epoch, eval_episodes
        self.stop_at = stop_at
        self.env_steps = 0  # of this process, in training
        self._rollout: Rollout | None = None
        self._resumed: list[dict[str, Any]] = []

    @property
    def layer(self) -> QuantumLayer | None:
        return getattr(self.network, "layer", None)

    def choose(self, observations: Tensor, sample: bool) -> Tensor:
        """The environment's actions for a batch of its observations."""
        raise NotImplementedError

    def act(self, observation: Any, sample: bool = False) -> Any:
        """The action for an observation, or an array for a batch. Greedy unless ``sample``."""
        with torch.no_grad():
            action = self._on_arrays(
                partial(self.choose, sample=sample), self._checked(observation)
            )
        space = self.spaces["action"]
        if space["kind"] == "box":
            low, high = (np.reshape(space[end], space["shape"]) for end in ("low", "high"))
            return action.clip(low, high).astype(np.float32)
        return action.item() if action.ndim == 0 else action

    @torch.no_grad()
    def evaluate(self, episodes: int = 100, sample: bool = False, original: bool = True) -> Tensor:
        """The environment's own return in each of ``episodes`` fresh episodes.

        Unless ``original``, they are played in the faster array form that training uses.
        """
        require_positive(episodes=episodes)
        returns, policy = [], partial(self._on_arrays, partial(self.choose, sample=sample))
        for played in range(0, episodes, _MAX_PARALLEL_EPISODES):
            count = min(episodes - played, _MAX_PARALLEL_EPISODES)
            with closing(self.env.make_vector(count, original)) as envs:
                steps = Rollout(envs).episodes(policy)
            returns.append(episode_returns(steps))
        return torch.cat(returns)

    def score(self) -> Tensor:
        """What is logged as ``eval/return`` after each epoch."""
        return self.evaluate(self.eval_episodes, original=False).mean()

    def require_discrete_actions(self, name: str) -> None:
        if self.spaces["action"]["kind"] != "discrete":
            raise ValueError(
                f"{name} needs Discrete actions; {self.env.id} has a Box, which pqc_ppo takes"
            )

    def adam(self, **options: Any) -> torch.optim.Optimizer:
        """A circuit's angles, its input scales, its output weights and an MLP each have a rate."""
        other = "lr_mlp" if self.layer is None else "lr"
        keys = {"input": "lr_input", "output": "lr_output", "other": other}
        groups: dict[float, list[nn.Parameter]] = {}
        for name, weight in self.named_parameters():
            if weight.requires_grad:
                groups.setdefault(self.hparams[keys[role(name)]], []).append(weight)
        settings = [{"params": weights, "lr": rate} for rate, weights in groups.items()]
        return torch.optim.Adam(settings, fused=True, **options)

    def descend(self, loss: Tensor, optimizer: Any) -> None:
        """One step of manual optimisation."""
        self.manual_backward(loss)
        optimizer.step()
        for group in optimizer.param_groups:  # zero_grad costs as much as the circuit
            for weight in group["params"]:
                weight.grad = None

    @torch.no_grad()
    def gather(self, choose: Chooser, envs: int, steps: int | None = None) -> Steps:
        """Training experience: the next ``steps`` of each environment, or a whole episode."""
        rollout, policy = self._environments(envs), partial(self._on_arrays, choose)
        if steps is None:
            experience = rollout.episodes(policy)
            returns = episode_returns(experience).tolist()
        else:
            # A checkpoint holds the actions since the last reset, so there must not be too many.
            if rollout.age >= 4 * self.env.time_limit:
                rollout.reset()
            experience, returns = rollout.steps(policy, steps), rollout.finished
        self.env_steps += int(experience.valid.sum())
        total, count = self.over_ranks(torch.tensor([float(sum(returns)), len(returns)]), "sum")
        if count:
            self.log("train/return", total / count, prog_bar=True)
        return self.env.shaped(experience)

    def over_ranks(self, values: Tensor, operation: str = "mean") -> Tensor:
        return self.trainer.strategy.reduce(values.to(self.device), reduce_op=operation)

    def train_dataloader(self) -> range:
        return range(self.updates_per_epoch)

    def on_train_start(self) -> None:
        states, self._resumed = self._resumed, []
        if states:
            self.restore_process(states[self.global_rank % len(states)])
            if self.global_rank >= len(states):  # a new process must not repeat another's episodes
                self.teardown("fit")

    def on_train_epoch_end(self) -> None:
        mean = self.over_ranks(self.score())  # so all ranks stop together
        steps = self.over_ranks(torch.tensor(float(self.env_steps)), "sum")
        self.log("eval/return", mean, prog_bar=True, sync_dist=True)
        self.log("train/env_steps", steps, sync_dist=True)
        if self.stop_at is not None and mean >= self.stop_at:
            self.trainer.should_stop = True

    def teardown(self, stage: str) -> None:
        if self._rollout is not None:
            self._rollout.envs.close()
            self._rollout = None

    def process_state(self) -> dict[str, Any]:
        """What resuming needs of this process alone."""
        rollout = self._rollout.state() if self._rollout else None
        return {"env_steps": self.env_steps, "rollout": rollout}

    def restore_process(self, state: dict[str, Any]) -> None:
        self.env_steps = state["env_steps"]
        if rollout := state["rollout"]:
            self._environments(rollout["actions"].shape[1]).restore(rollout)

    def training_state(self) -> dict[str, Any]:
        states = [self.process_state()] * self.trainer.world_size
        if len(states) > 1:
            torch.distributed.all_gather_object(states, states[0])
        return {"processes": states}

    def load_training_state(self, state: dict[str, Any]) -> None:
        self._resumed = state.get("processes", [])  # kept until there is a rank and a device

    def summary(self, data: LightningDataModule | None) -> dict[str, str]:
        return {self.env.id: _describe(self.evaluate(100))}

    @classmethod
    def add_predict_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("--episodes", type=int, default=100, help="how many (default: 100)")
        parser.add_argument("--sample", action="store_true", help="draw actions, not the best one")
        parser.add_argument("--gif", metavar="FILE", help="also film one more episode")

    def run_predict(self, arguments: Namespace) -> None:
        path = None if arguments.gif is None else output_path(arguments.gif, arguments.force)
        print(f"{self.env.id}: {_describe(self.evaluate(arguments.episodes, arguments.sample))}")
        if path:
            gif, earned = film(self.env, partial(self.act, sample=arguments.sample))
            write_atomically(path, gif)
            print(f"Wrote {path}, an episode with return {earned:.1f}")

    @classmethod
    def add_export_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--observation",
            "--input",
            nargs="+",
            type=float,
            metavar="X",
            help="as the environment gives it (default: the first of a fresh episode)",
        )

    @torch.no_grad()
    def circuits_to_export(
        self, arguments: Namespace
    ) -> dict[str, tuple[QuantumLayer, tuple[Tensor, ...]]]:
        """The circuit that chooses the action, at an observation."""
        if self.layer is None or arguments.symbolic:
            return super().circuits_to_export(arguments)
        shape = self.features.shape
        if arguments.observation is None:
            with closing(self.env.make()) as env:
                observation, _ = env.reset(seed=int(torch.randint(2**62, ())))
            print("At --observation", *np.ravel(observation), file=sys.stderr)
        elif len(arguments.observation) == math.prod(shape):
            observation = np.reshape(arguments.observation, shape)
        else:
            raise ValueError(f"give --observation with {math.prod(shape)} numbers, or --symbolic")
        features = self.features(torch.from_numpy(self._checked(observation)))
        inputs = self.network.circuit_inputs(features)
        return {name: (self.layer, (value,)) for name, value in inputs.items()}

    def _environments(self, count: int) -> Rollout:
        """They stay open until training ends."""
        if self._rollout is None:
            self._rollout = Rollout(self.env.make_vector(count, original=False))
        return self._rollout

    def _on_arrays(self, choose: Chooser, observations: np.ndarray) -> np.ndarray:
        return choose(torch.from_numpy(observations).to(self.device)).cpu().numpy()

    def _checked(self, observation: Any) -> np.ndarray:
        if isinstance(observation, Tensor):
            observation = observation.detach().cpu()
        try:
            observation = np.asarray(observation).astype(np.float64, order="C", casting="same_kind")
        except (TypeError, ValueError) as error:
            raise ValueError(f"an observation is made of numbers; got {observation!r}") from error
        self.features.check(torch.from_numpy(observation))
        return observation


def _describe(returns: Tensor) -> str:
    return (
        f"mean return {returns.mean():.1f} over {len(returns)} fresh episodes "
        f"(lowest {returns.min():.1f}, highest {returns.max():.1f})"
    )
