import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs import agents
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import (
    AfterstatePolicy,
    BoardCNN,
    NTuplePolicy,
    PerCellPolicy,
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
            for size in (3, (2, 5), 8)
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
            for size in (3, (4, 7))
        ),
        ("MlpPolicy", CNN, "Grid2048-v0", {"size": 2}),
        ("MlpPolicy", CNN, "TicTacToe-v0", {"observation": "board"}),
        ("MlpPolicy", CNN, "Gomoku-v0", {}),
        (
            "MultiInputPolicy",
            CNN,
            "Gomoku-v0",
            {"size": (4, 7), "k": 3, "mask_in_observation": True},
        ),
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


@pytest.mark.parametrize(
    ("steps", "score"), [(30_000, 3000), pytest.param(100_000, 5000, marks=pytest.mark.slow)]
)
def test_a_network_learns_2048_from_the_tiles_and_serves_a_search(steps, score):
    env = make_vec_env("Grid2048-v0", 128, observation="afterstates", reward="survival")
    model = MaskablePPO(AfterstatePolicy, env, 1e-3, 8, 256, 1, gae_lambda=0.6, seed=0)

    def scores():
        """Alone, and in a search."""
        games = [(model, 50), (agents.MCTS(model, simulations=4), 6)]
        return [evaluate("Grid2048-v0", *each)["mean_score"] for each in games]

    assert max(scores()) < 2500
    model.learn(steps)
    assert min(scores()) > score


def test_a_copy_of_an_ntuple_policy_learns_by_itself():
    env = make_vec_env("Grid2048-v0", 4, **AFTERSTATES)
    model = MaskablePPO(NTuplePolicy, env, 0.5, policy_kwargs={"tuples": [[0, 1]]}, **SMALL)
    original = model.policy
    model.policy = copy.deepcopy(original)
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
    boards, _ = policy.obs_to_tensor(env.reset().repeat(20_000, 0))
    masks = env.action_masks().repeat(20_000, 0)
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
