from collections import Counter

import numpy as np
import pytest
from pettingzoo.test import api_test, seed_test

from grid_envs import multiagent
from tests.driving import every_id_and_nim, quick_or_slow

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def play(env, seed, forfeit_at=None):
    rng = np.random.default_rng(seed)
    totals = Counter()
    env.reset(seed=seed)
    for made, agent in enumerate(env.agent_iter()):
        observation, reward, terminated, truncated, info = env.last()
        totals[agent] += reward
        wanted = observation["action_mask"] == (made != forfeit_at)
        env.step(None if terminated or truncated else rng.choice(np.flatnonzero(wanted)))
    return [totals[agent] for agent in env.possible_agents], info


@every_id_and_nim
def test_pettingzoo_api(env_id):
    api_test(multiagent.env(env_id), 300)


@pytest.mark.parametrize("players", [2, 3, 10])
def test_pettingzoo_api_and_seeds_by_player_count(players):
    def make():
        return multiagent.env("MultiTicTacToe-v0", players=players, opening=1)

    api_test(make(), 300)
    seed_test(make, 100)


@pytest.mark.parametrize(
    "players", quick_or_slow([(2,), (3,), (10,)], [(n,) for n in range(2, 11)])
)
@pytest.mark.parametrize("shaping", [None, {"threats": 1, "center": 1}])
def test_each_seats_rewards_sum_to_its_outcome(players, shaping):
    env = multiagent.env("MultiTicTacToe-v0", players=players, shaping=shaping, gamma=1)
    for seed in range(5):
        totals, info = play(env, seed)
        outcome = [1 if seat == info["winner"] else -1 / (players - 1) for seat in range(players)]
        assert totals == pytest.approx(outcome if info["winner"] >= 0 else [0] * players)


def test_the_others_share_a_forfeit():
    assert play(multiagent.env("MultiTicTacToe-v0"), 0, forfeit_at=1)[0] == [0.5, -1, 0.5]


def test_each_agent_sees_its_own_view():
    env = multiagent.env("MultiTicTacToe-v0", observation="board")
    env.reset(options={"moves": [0]})
    views = [env.observe(agent) for agent in env.agents]
    assert [view["observation"][0, 0] for view in views] == [1, 3, 2]
    assert [view["action_mask"].sum() for view in views] == [0, 15, 0]


def test_with_an_opponent_only_the_learner_is_an_agent():
    env = multiagent.env("Gomoku-v0", opponent="greedy", seat=1)
    assert env.possible_agents == list(env.observation_spaces) == ["player_1"]
    totals, info = play(env, 0)
    assert (totals, info["winner"]) == ([-1], 0)
    api_test(multiagent.env("TicTacToe-v0", opponent="greedy", seat=1), 50)


def test_with_an_opponent_and_a_random_seat_any_seat_may_be_the_agent():
    env = multiagent.env("MultiTicTacToe-v0", opponent="random")
    seen = set()
    for seed in range(20):
        env.reset(seed=seed)
        (agent,) = env.agents
        seen.add(agent)
    assert sorted(seen) == env.possible_agents and len(seen) == 3


@every_id_and_nim
def test_the_state_is_in_the_state_space(env_id):
    env = multiagent.env(env_id)
    play(env, 0)
    assert env.state() in env.state_space and env.state_space is env.state_space
