import copy
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from grid_envs import agents
from grid_envs.core.players.agent import RandomAgent
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import (
    AfterstatePolicy,
    BoardCNN,
    LinePolicy,
    NTuplePolicy,
    PerCellPolicy,
    SelfPlay,
    make_vec_env,
)
from grid_envs.sb3.policies.cell_kinds import cell_kinds
from tests.driving import started

SMALL = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "seed": 0}
CNN = {"features_extractor_class": BoardCNN}


@pytest.mark.parametrize(
    ("policy", "settings", "env_id", "options"),
    [
        *(
            (policy, {}, "Grid2048Hard-v0", {"size": size, "observation": "afterstates"})
            for policy in (NTuplePolicy, AfterstatePolicy)
            for size in (2, 3, (2, 5), 8)
        ),
        (
            NTuplePolicy,
            {"tuples": [[0, 1]]},
            "Grid2048-v0",
            {"observation": "afterstates", "undo": True, "mask_in_observation": True},
        ),
        (
            AfterstatePolicy,
            {"traits": 3, "widths": [8]},
            "Grid2048Cascade-v0",
            {"observation": "afterstates", "undo": True, "mask_in_observation": True},
        ),
        *(
            (PerCellPolicy, {}, "Gomoku-v0", {"size": size, "k": 3, "observation": "threats"})
            for size in (3, 15, (4, 7))
        ),
        ("MlpPolicy", CNN, "Grid2048-v0", {"size": 2}),
        ("MlpPolicy", CNN, "TicTacToe-v0", {"observation": "board"}),
        ("MlpPolicy", CNN, "Gomoku-v0", {}),
        ("MultiInputPolicy", CNN, "Gomoku-v0", {"size": (5, 8), "mask_in_observation": True}),
    ],
)
def test_policies_train_save_and_load(policy, settings, env_id, options):
    env = make_vec_env(env_id, 4, illegal="raise", **options)
    model = MaskablePPO(policy, env, policy_kwargs=settings, learning_rate=0.01, **SMALL).learn(96)
    model.save("model.zip")
    boards = model.policy.obs_to_tensor(env.reset())[0]
    loaded = MaskablePPO.load("model.zip").policy
    assert model.policy.predict_values(boards).abs().sum() > 0
    for a, b in zip(model.policy(boards, True), loaded(boards, True), strict=True):
        assert torch.equal(a, b)


AFTERSTATES = {"size": 3, "observation": "afterstates"}
THREATS = {"observation": "threats"}
NETWORKS = {
    "ntuple": (NTuplePolicy, {"tuples": [[0, 1]]}, "Grid2048-v0", AFTERSTATES),
    "net": (AfterstatePolicy, {}, "Grid2048-v0", AFTERSTATES),
    "cells": (PerCellPolicy, {}, "TicTacToe-v0", THREATS),
    "cnn": ("MlpPolicy", CNN, "TicTacToe-v0", {}),
}


@pytest.mark.parametrize(
    ("policy", "env_id", "options"),
    [
        (NTuplePolicy, "TicTacToe-v0", {}),
        (NTuplePolicy, "TicTacToe-v0", THREATS),  # Five planes, like afterstates.
        (NTuplePolicy, "Grid2048-v0", {"size": 3}),
        (AfterstatePolicy, "Grid2048-v0", {}),
        (PerCellPolicy, "TicTacToe-v0", {}),
        (PerCellPolicy, "Grid2048-v0", AFTERSTATES | {"size": 2}),  # An action for each cell.
    ],
)
def test_the_wrong_observation_is_explained(policy, env_id, options):
    with pytest.raises(ValueError, match="observation='"):
        MaskablePPO(policy, make_vec_env(env_id, 1, **options))


@pytest.mark.parametrize("order", ["first", "last"])
@pytest.mark.parametrize("name", ["ntuple", "net", "cells"])
def test_stacked_frames_are_refused(name, order):
    policy, _, env_id, options = NETWORKS[name]
    with pytest.raises(ValueError, match="neither stacked"):
        MaskablePPO(policy, VecFrameStack(make_vec_env(env_id, 1, **options), 2, order))


def test_a_cnn_takes_frames_as_planes_or_refuses_them():
    def model(policy, order, settings=CNN, **options):
        env = VecFrameStack(make_vec_env("TicTacToe-v0", 4, **options), 2, order)
        return MaskablePPO(policy, env, policy_kwargs=settings, **SMALL)

    assert (
        model("MlpPolicy", "first").learn(32).policy.features_extractor.layers[0].in_channels == 6
    )
    for policy, order, options in [
        ("MlpPolicy", None, {}),
        ("MlpPolicy", "first", {"observation": "board"}),
        ("MultiInputPolicy", None, {"mask_in_observation": True}),
    ]:
        with pytest.raises(ValueError, match="channels_order='first'"):
            model(policy, order, **options)
    with pytest.raises(ValueError, match="neither stacked"):  # It would see five players.
        model(LinePolicy, "first", {})


def test_a_network_learns_2048_from_the_tiles_and_serves_a_search():
    env = make_vec_env("Grid2048-v0", 128, observation="afterstates", reward="survival")
    model = MaskablePPO(AfterstatePolicy, env, 1e-3, 8, 256, 1, gae_lambda=0.6, seed=0)

    def scores():
        """Alone, and in a search."""
        games = [(model, 100), (agents.MCTS(model, simulations=8), 10)]
        return [evaluate("Grid2048-v0", *each)["mean_score"] for each in games]

    assert max(scores()) < 2500
    model.learn(100_000)
    assert min(scores()) > 5000


def test_a_copy_of_an_ntuple_policy_learns_by_itself():
    env = make_vec_env("Grid2048-v0", 4, **AFTERSTATES)
    model = MaskablePPO(NTuplePolicy, env, 0.5, policy_kwargs={"tuples": [[0, 1]]}, **SMALL)
    original, model.policy = model.policy, copy.deepcopy(model.policy)
    assert model.learn(32).policy.table.weights.any() and not original.table.weights.any()


@pytest.mark.parametrize("name", NETWORKS)
def test_scaled_observations_are_refused_and_whole_floats_are_not(name):
    policy, settings, env_id, options = NETWORKS[name]

    def model(env):
        return MaskablePPO(policy, env, 0.01, policy_kwargs=settings, **SMALL)

    env = make_vec_env(env_id, 4, **options)
    with pytest.raises(ValueError, match="norm_obs=False"):
        model(VecNormalize(env)).learn(32)
    single = gym.make(env_id, **options)
    with pytest.raises(ValueError, match="values from -inf to inf"):
        model(gym.wrappers.NormalizeObservation(single))
    model(gym.wrappers.DtypeObservation(single, np.float32))

    network = model(VecNormalize(env, norm_obs=False)).learn(64).policy
    boards = torch.as_tensor(env.reset())
    assert torch.equal(network.predict_values(boards.float()), network.predict_values(boards))
    for wrong, words in [
        (boards + 0.5, "whole numbers"),
        (boards * torch.nan, "whole numbers"),
        (boards + 256.0, "values from"),
        (boards - 2, "values from"),
        (boards.repeat(1, 2, 1, 1), "shape"),
        (boards[:, :, 0], "shape"),
        (boards[0], "shape"),
    ]:
        with pytest.raises(ValueError, match=words):
            network.predict_values(wrong)


def test_the_cnn_refuses_a_flat_observation():
    env = gym.wrappers.FlattenObservation(gym.make("TicTacToe-v0"))
    with pytest.raises(ValueError, match="BoardCNN needs a grid"):
        MaskablePPO("MlpPolicy", env, policy_kwargs=CNN)


def test_sampling_follows_sb3s_own_distribution():
    env = make_vec_env("TicTacToe-v0", 1, seat=1, observation="threats")
    policy = MaskablePPO(PerCellPolicy, env, **SMALL).policy
    boards, masks = (
        policy.obs_to_tensor(env.reset().repeat(20_000, 0))[0],
        env.action_masks().repeat(20_000, 0),
    )
    actions, _, log_probs = policy(boards, action_masks=masks)
    reference = policy.get_distribution(boards, masks)
    assert torch.allclose(log_probs, reference.log_prob(actions), atol=1e-5)
    assert torch.allclose(
        policy.evaluate_actions(boards, actions, masks)[2], reference.entropy(), atol=1e-5
    )
    assert (
        actions.bincount(minlength=9) / 20_000 - reference.distribution.probs[0]
    ).abs().max() < 0.01


def test_table_threads_change_no_result():
    def trained(threads):
        env = make_vec_env("Grid2048-v0", 512, observation="afterstates", reward="survival")
        settings = {"threads": threads, "tuples": [[0, 1, 2], [0, 4, 5], [5, 6]]}
        model = MaskablePPO(NTuplePolicy, env, 1.0, 4, 1024, 1, seed=0, policy_kwargs=settings)
        return model.learn(8192).policy.table.weights

    assert np.array_equal(trained(1), trained(2))


def test_cell_kinds_lose_nothing():
    planes = np.random.default_rng(0).integers(3, size=(20, 4, 30), dtype=np.int8)
    kinds, index, _ = cell_kinds(planes)
    assert np.array_equal(kinds[index].swapaxes(1, 2), planes)
    assert len(kinds) == len(np.unique(kinds, axis=0))


def test_a_per_cell_model_plays_another_size_and_a_misfit_is_explained():
    model = MaskablePPO(PerCellPolicy, make_vec_env("Gomoku-v0", 1, size=6, observation="threats"))
    assert evaluate("Gomoku-v0", model, 2)["episodes"] == 2
    for env_id in ("TicTacToe-v0", "Grid2048-v0"):
        with pytest.raises(ValueError, match="doesn't fit"):
            agents.make(model, started(env_id))


@pytest.mark.slow
def test_self_play_learns_to_beat_greedy_with_three_players():
    env = make_vec_env("MultiTicTacToe-v0", 256, observation="threats", illegal="raise")
    model = MaskablePPO(PerCellPolicy, env, 2e-3, 8, 512, 2, seed=0, ent_coef=0.02)
    self_play = SelfPlay({"self": 1, "greedy": 3}, (0, 0.2), snapshots=2, every=20_000)

    def wins(who):
        return evaluate("MultiTicTacToe-v0", who, 600, opponent="greedy")["wins"]

    untrained = wins(model)
    model.learn(150_000, self_play)
    first, second = (agent.policy.describe[0].weight for agent in self_play.pool.snapshots)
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
    env, given = started("TicTacToe-v0"), RandomAgent()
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


def test_a_seat_keeps_its_player_for_a_game_and_draws_again_in_the_next():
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
    counts = [agent.model.statistics.obs_rms.count for agent in self_play.pool.snapshots]
    assert counts[0] < counts[1] < env.obs_rms.count
