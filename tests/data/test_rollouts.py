import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridq.data.environments import Environment
from hybridq.data.rollouts import Rollout, discounted_sums, episode_returns, td_targets


class Countdown(gym.Env):
    """Starts at 5, rises by 5 a step with reward 1, and terminates on action 1."""

    observation_space = gym.spaces.Box(0, 10_000, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.value = 5
        return np.float32([self.value]), {}

    def step(self, action):
        self.value += 5
        return np.float32([self.value]), 1.0, bool(action), False, {}


gym.register("Countdown-v0", Countdown, disable_env_checker=True)


def valid_only(steps):
    return steps._make(column[steps.valid] for column in steps)


def test_a_time_limit_bootstraps_and_a_termination_does_not():
    rollout = Rollout(Environment("Countdown-v0", max_steps=3).make_vector(2))
    steps = rollout.steps(lambda seen: (seen[:, 0] == 15) * np.array([0, 1]), 6)
    targets = td_targets(steps, next_values=steps.next_observations[..., 0], gamma=0.9)
    assert targets[2].tolist() == pytest.approx([19, 1])
    assert steps.valid[:, 0].tolist() == [True, True, True, False, True, True]
    stored = valid_only(steps)
    assert len(stored.rewards) == 10 and (stored.next_observations == stored.observations + 5).all()


def test_no_step_of_the_array_cartpole_spans_two_episodes():
    torch.manual_seed(0)
    envs = Environment("CartPole-v1", max_steps=10).make_vector(8)
    assert not isinstance(envs, gym.vector.SyncVectorEnv)
    rollout = Rollout(envs)
    for _ in range(10):
        steps = valid_only(rollout.steps(lambda seen: np.ones(8, dtype=int), 7))
        position, velocity = steps.observations[:, 0], steps.observations[:, 1]
        torch.testing.assert_close(steps.next_observations[:, 0], position + 0.02 * velocity)
        assert (steps.rewards == 1).all()


def test_each_environment_plays_one_whole_episode():
    last = np.array([5, 20, 10_000])
    rollout = Rollout(Environment("Countdown-v0").make_vector(3))
    episodes = rollout.episodes(lambda seen: (seen[:, 0] == last).astype(int))
    assert episode_returns(episodes).tolist() == [1, 4, 1000]  # an endless one is cut off
    assert episodes.terminated.sum(0).tolist() == [1, 1, 0]
    assert episodes.truncated.sum(0).tolist() == [0, 0, 1]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=20), st.floats(0, 1))
def test_discounted_sums_stop_at_each_episodes_end(actions, discount):
    script = iter(actions)
    rollout = Rollout(Environment("Countdown-v0", max_steps=4).make_vector(1))
    steps = rollout.steps(lambda seen: np.array([int(next(script))]), len(actions))
    terms = torch.arange(1.0, len(actions) + 1)[:, None]
    expected = []
    for start in range(len(actions)):
        episode = torch.cumprod(steps.valid[start:, 0], 0)
        expected.append(sum(discount**k * (start + k + 1) for k in range(int(episode.sum()))))
    sums = discounted_sums(terms, steps, discount)[:, 0].tolist()
    assert sums == pytest.approx(expected, rel=1e-5)


def test_an_id_never_imports_a_module():
    with pytest.raises(ValueError, match="unknown environment"):
        Environment("this:CartPole-v1").make()
    assert "this" not in sys.modules
