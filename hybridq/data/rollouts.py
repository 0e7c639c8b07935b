"""Experience from vector environments, and the returns that it gives.

A vector environment spends the step after an episode's end on its reset: the action is ignored and
the observation starts the next episode. Such a step is marked as not ``valid``, so no step that is
learnt from spans two episodes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv
from torch import Tensor

#: Takes a batch of observations and gives a batch of actions.
Policy = Callable[[np.ndarray], np.ndarray]


class Steps(NamedTuple):
    """Tensors whose leading dimensions are (time, environment)."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor  # at an episode's end, its true final observation
    terminated: Tensor
    truncated: Tensor
    valid: Tensor

    def to(self, device: torch.device) -> "Steps":
        return Steps(*(column.to(device) for column in self))


class Rollout:
    """Plays a policy in a vector environment. Seeds come from torch's generator.

    The environment gets Box actions clipped to its bounds; the steps keep them as they were drawn.
    """

    def __init__(self, envs: VectorEnv) -> None:
        self.envs = envs
        #: The returns of the episodes that ``steps`` last saw end.
        self.finished: list[float] = []
        self._seed: int | None = None
        self._actions: list[np.ndarray] = []
        space = envs.single_action_space
        self._box = space if isinstance(space, Box) else None

    @property
    def age(self) -> int:
        """The steps that each environment has taken since ``reset``."""
        return len(self._actions)

    def episodes(self, policy: Policy) -> Steps:
        """One fresh, whole episode in each environment; the steps after its end are not valid."""
        self.reset()
        rows, playing = [], np.ones(self.envs.num_envs, dtype=bool)
        while playing.any():
            rows.append(self._step(policy, playing))
            playing = playing & ~self._ended
        self._seed = None  # there is nothing to go on from
        return _stack(rows)

    def steps(self, policy: Policy, count: int) -> Steps:
        """The next ``count`` steps of each environment, going on from the last call."""
        if self._seed is None:
            self.reset()
        rows, self.finished = [], []
        for _ in range(count):
            rows.append(self._step(policy, ~self._ended))
            self._actions.append(rows[-1][1])
            self._earned += rows[-1][2]
            if self._ended.any():
                self.finished += self._earned[self._ended].tolist()
                self._earned[self._ended] = 0
        return _stack(rows)

    def reset(self, seed: int | None = None) -> None:
        self._seed = int(torch.randint(2**62, ())) if seed is None else seed
        observations, _ = self.envs.reset(seed=self._seed)
        self._observations, self._actions = np.array(observations), []
        self._ended = np.zeros(self.envs.num_envs, dtype=bool)
        self._earned = np.zeros(self.envs.num_envs)

    def state(self) -> dict[str, Any] | None:
        """The seed and the actions since: plain data, which an environment's own state is not."""
        if self._seed is None or not self._actions:
            return None
        return {"seed": self._seed, "actions": torch.from_numpy(np.array(self._actions))}

    def restore(self, state: dict[str, Any]) -> None:
        """Play the same actions again, which brings a seeded environment to where it was."""
        script = iter(state["actions"].numpy())
        self.reset(state["seed"])
        self.steps(lambda _: next(script), len(state["actions"]))

    def _step(self, policy: Policy, valid: np.ndarray) -> tuple[np.ndarray, ...]:
        before, box = self._observations, self._box
        actions = policy(before)
        allowed = actions if box is None else actions.clip(box.low, box.high).astype(box.dtype)
        after, rewards, terminated, truncated, _ = self.envs.step(allowed)
        # Copies, since an environment may reuse its arrays.
        self._observations, self._ended = np.array(after), terminated | truncated
        outcome = np.array(rewards), self._observations, terminated & valid, truncated & valid
        return before, actions, *outcome, valid


def episode_returns(episodes: Steps) -> Tensor:
    """The undiscounted return of each episode from ``Rollout.episodes``."""
    return episodes.rewards.sum(0)


def td_targets(steps: Steps, next_values: Tensor, gamma: float) -> Tensor:
    """One-step targets. A time limit does not end the task, so the value beyond it counts."""
    return steps.rewards + gamma * next_values.masked_fill(steps.terminated, 0.0)


def discounted_sums(terms: Tensor, steps: Steps, discount: float) -> Tensor:
    """At each step, the discounted sum of ``terms`` from there to the end of its episode.

    Rewards give the returns to go; TD errors with ``gamma * lambda`` give GAE.
    """
    # In NumPy, where an operation on one short row costs a fifth of what it does in torch.
    sums = terms.detach().masked_fill(~steps.valid, 0.0).cpu().double().numpy()
    carried = discount * (steps.valid & ~steps.terminated & ~steps.truncated).cpu().numpy()
    for time in reversed(range(len(sums) - 1)):
        sums[time] += carried[time] * sums[time + 1]
    return torch.from_numpy(sums).to(terms)


def _stack(rows: list[tuple[np.ndarray, ...]]) -> Steps:
    steps = Steps(*(torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True)))
    return steps._replace(rewards=steps.rewards.float().masked_fill(~steps.valid, 0.0))
