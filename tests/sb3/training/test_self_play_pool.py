import pickle
from unittest import mock

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.core.players.agent import RandomAgent
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import PerCellPolicy, SelfPlay, make_vec_env
from tests.driving import assert_same, started

SMALL = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "seed": 0}


@pytest.mark.slow
def test_self_play_learns_to_beat_greedy_with_three_players():
    env = make_vec_env("MultiTicTacToe-v0", 256, observation="threats", illegal="raise")
    model = MaskablePPO(PerCellPolicy, env, 2e-3, 8, 512, 2, seed=0, ent_coef=0.02)
    self_play = SelfPlay({"self": 1, "greedy": 3}, (0, 0.2), snapshots=2, every=20_000)

    def wins(who):
        return evaluate("MultiTicTacToe-v0", who, 600, opponent="greedy")["wins"]

    untrained = wins(model)
    model.learn(150_000, self_play)
    first, second = (
        agent.evaluator.model.policy.describe[0].weight for agent in self_play.pool.snapshots
    )
    assert not torch.equal(first, second) and not torch.equal(
        second, model.policy.describe[0].weight
    )
    assert wins(model) > max(untrained, wins("greedy")) + 20


@pytest.mark.parametrize("who", ["gredy", "", 3])
def test_self_play_refuses_an_unknown_opponent_before_it_trains(who):
    model = MaskablePPO("MlpPolicy", make_vec_env("TicTacToe-v0"))
    with pytest.raises((ValueError, TypeError), match=r"unknown agent|an agent must be"):
        model.learn(8, SelfPlay({who: 1}))
    assert model.num_timesteps == 0


def test_asking_one_game_for_an_attribute_leaves_the_pool_as_it_was():
    def trained(asks):
        env = make_vec_env("TicTacToe-v0", 4, seed=0)
        ask = ConvertCallback(lambda *_: not asks or env.get_attr("moves") or True)
        return MaskablePPO("MlpPolicy", env, **SMALL).learn(64, [SelfPlay(), ask])

    assert torch.equal(*(trained(asks).policy.action_net.weight for asks in (False, True)))


def test_a_pool_closes_only_the_agents_that_it_made():
    env = started("TicTacToe-v0")
    given = RandomAgent()
    pool = SelfPlay({"self": 1, "random": 1, given: 1}).pool
    with mock.patch.object(RandomAgent, "close", autospec=True) as close:
        pool.close()
        pool.check(env.engine)
        close.assert_not_called()
        pool.close()
        assert close.call_count == 1 and close.call_args.args[0] is not given
        with pytest.raises(TypeError, match="no setting"):
            SelfPlay({"random": 1, "greedy:typo=1": 1}).pool.check(env.engine)
        assert close.call_count == 2


def test_a_seat_keeps_its_player_for_a_game_and_samples_again_in_the_next():
    def lowest(_, masks):
        return masks.argmax(1)

    def highest(_, masks):
        return 8 - masks[:, ::-1].argmax(1)

    env = started("TicTacToe-v0", seat=1, opponent=SelfPlay({lowest: 1, highest: 1}).pool)
    openings = set()
    for _ in range(20):
        env.reset()
        env.step(4)
        openings.add(tuple(env.engine.moves(0)))
    assert openings == {(0, 4, 1), (8, 4, 7)}


def test_snapshots_keep_the_statistics_of_their_time():
    env = VecNormalize(make_vec_env("TicTacToe-v0", 4))
    self_play = SelfPlay({"self": 1}, every=32)
    MaskablePPO("MlpPolicy", env, **SMALL).learn(64, self_play)
    counts = [agent.evaluator.model.statistics.obs_rms.count for agent in self_play.pool.snapshots]
    assert counts[0] < counts[1] < env.obs_rms.count


def test_a_state_keeps_the_players_that_its_games_sampled_from_the_pool():
    def boards_after(moves):
        for _ in range(moves):
            boards, *_ = env.step(env.action_masks().argmax(1))
        return boards

    env = make_vec_env("ConnectFour-v0", 32, seed=0, seat=0)
    env.configure(opponent=SelfPlay({"greedy": 1, "random": 1}).pool)
    env.reset()
    boards_after(1)
    state = env.vector_env.get_state()
    first = boards_after(12)
    env.vector_env.set_state(state)
    np.testing.assert_array_equal(boards_after(12), first)


def test_a_pickled_env_goes_on_against_the_same_pool():
    env = make_vec_env("TicTacToe-v0", 8, seed=0)
    self_play = pickle.loads(pickle.dumps(SelfPlay(blunders=(0, 0.3))))
    MaskablePPO("MlpPolicy", env, **SMALL).learn(64, self_play)
    copied = pickle.loads(pickle.dumps(env))
    for _ in range(10):
        actions = env.action_masks().argmax(1)
        assert_same(copied.step(actions)[:3], env.step(actions)[:3])
    assert copied.get_attr("episode_returns") == env.get_attr("episode_returns")
