import pickle
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from grid_envs import agents
from grid_envs.agents.evaluators import as_evaluator
from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.core.provenance.training_setup import Discount
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import PerCellPolicy, SelfPlay, make_vec_env
from tests.driving import episode, legal_actions, started

TINY = {"net_arch": [16]}
ON_POLICY = {"n_steps": 8, "batch_size": 16, "policy_kwargs": TINY}
OFF_POLICY = {"learning_starts": 16, "buffer_size": 100, "policy_kwargs": TINY}
ALGORITHMS = {
    PPO: ON_POLICY | {"n_epochs": 1},
    MaskablePPO: ON_POLICY | {"n_epochs": 1},
    TRPO: ON_POLICY,
    A2C: {"policy_kwargs": dict(TINY)},
    RecurrentPPO: ON_POLICY | {"n_epochs": 1, "policy_kwargs": TINY | {"lstm_hidden_size": 8}},
    DQN: OFF_POLICY,
    QRDQN: OFF_POLICY | {"policy_kwargs": TINY | {"n_quantiles": 5}},
    ARS: {"n_delta": 2, "zero_policy": False, "policy_kwargs": TINY},
}


def learned(algorithm, env, callback=None, **settings):
    policy = "MultiInput" if isinstance(env.observation_space, gym.spaces.Dict) else "Mlp"
    policy += "LstmPolicy" if algorithm is RecurrentPPO else "Policy"
    return algorithm(policy, env, seed=0, **ALGORITHMS[algorithm] | settings).learn(32, callback)


def compare_with_predict(agent, model, env, prepare=lambda observation: observation):
    """Wherever SB3's own choice is legal, the agent makes it. Return how many actions came up."""
    seen = set()
    for seed in range(6):
        observation, _ = env.reset(seed=seed)
        state, moves = None, episode(env, seed)
        while True:
            action, state = model.predict(prepare(observation), state, deterministic=True)
            chosen = agent.act(env)
            assert env.unwrapped.action_masks()[chosen]
            if env.unwrapped.action_masks()[action]:
                assert chosen == action
                seen.add(chosen)
            _, (observation, _, terminated, truncated, _) = next(moves)
            if terminated or truncated:
                break
    return len(seen)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_is_an_agent_and_an_opponent_live_and_saved(algorithm):
    env = make_vec_env("TicTacToe-v0", 1 if algorithm is ARS else 2, seed=0)
    model = learned(algorithm, env, SelfPlay({"self": 1}, every=16))
    model.save("model.zip")
    game = gym.make("TicTacToe-v0")
    for source in (model, "model.zip"):
        assert compare_with_predict(agents.make(source, game), model, game) > 0
    results = [
        evaluate("TicTacToe-v0", who, 4, options={"opening": 2}, opponent=who, optimum=False)
        for who in (model, "model.zip")
    ]
    assert results[0].games == results[1].games
    env = pickle.loads(pickle.dumps(started("TicTacToe-v0", opponent=agents.make(model, game))))
    assert len(list(episode(env))) >= 2


@pytest.fixture(scope="module")
def recurrent():
    model = learned(RecurrentPPO, make_vec_env("TicTacToe-v0", 2, seed=0))
    with torch.no_grad():  # Make its memory decide its moves.
        model.policy.lstm_actor.weight_hh_l0.mul_(20)
        model.policy.lstm_actor.weight_ih_l0.mul_(3)
    return model


def test_a_state_holds_a_recurrent_opponents_memory(recurrent):
    envs = gym.make_vec("TicTacToe-v0", 32, opponent=recurrent, opening=1)
    envs.reset(seed=0)
    envs.step(envs.action_masks().argmax(1))
    state = envs.get_state()
    expected = envs.step(envs.action_masks().argmax(1))[0]
    envs.set_state(state)
    np.testing.assert_array_equal(envs.step(envs.action_masks().argmax(1))[0], expected)


def test_a_recurrent_opponent_remembers_each_game_and_seat_and_forgets_at_a_restart(recurrent):
    states = {}

    def reference(observations, masks):
        """SB3's own recurrent step, for one game. A seat's first move sees at most one stone."""
        stones = int(observations[0, :2].sum())
        key = stones % 2
        if stones < 2:
            states[key] = (torch.zeros(1, 1, 8),) * 2
        with torch.no_grad():
            distribution, states[key] = recurrent.policy.get_distribution(
                torch.as_tensor(observations), states[key], torch.zeros(1)
            )
        return np.where(masks, distribution.distribution.logits, -np.inf).argmax(1)

    def boards(opponent, count, seed):
        envs = gym.make_vec("TicTacToe-v0", count, opponent=opponent, autoreset_mode="SameStep")
        envs.reset(seed=seed)
        history = []
        for _ in range(20):
            envs.step(envs.action_masks().argmax(1))
            history.append(envs.board)
        return np.stack(history, 1)

    alone = np.concatenate([boards(reference, 1, seed) for seed in range(4)])
    np.testing.assert_array_equal(boards(recurrent, 4, 0), alone)


def test_one_recurrent_agent_keeps_two_seats_apart(recurrent):
    def game(players):
        env = started("TicTacToe-v0", opponent=None, size=3)
        moves = []
        while not env.engine.over()[0]:
            moves.append(players[len(moves) % 2].act(env))
            env.step(moves[-1])
        return moves

    shared, first, second = (agents.make(recurrent, gym.make("TicTacToe-v0")) for _ in range(3))
    assert game([shared, shared]) == game([first, second])


@pytest.mark.parametrize(
    ("algorithm", "options"), [(PPO, {}), (DQN, {}), (A2C, {"mask_in_observation": True})]
)
def test_a_model_trained_under_vec_normalize_gets_its_statistics_or_is_refused(algorithm, options):
    options = options | {"size": 3, "observation": "exponents"}
    env = VecNormalize(make_vec_env("Grid2048-v0", 2, seed=0, **options))
    model = learned(algorithm, env, CheckpointCallback(16, "checkpoints", save_vecnormalize=True))
    game = gym.make("Grid2048-v0", **options)
    Path("run").mkdir()
    model.save("run/model.zip")
    raw = make_vec_env("Grid2048-v0", 2, **options)
    lacking = ["run/model.zip", algorithm.load("run/model.zip")]
    for source in lacking + ([] if algorithm is DQN else [algorithm.load("run/model.zip", raw)]):
        with pytest.raises(ValueError, match=r"scaled observations.*vecnormalize.pkl"):
            agents.make(source, game)

    env.save("elsewhere.pkl")
    named = agents.make("run/model.zip", game, statistics="elsewhere.pkl")
    shutil.copy("elsewhere.pkl", "run/vecnormalize.pkl")
    for agent in (agents.make(model, game), named, agents.make("run/model.zip", game)):
        assert compare_with_predict(agent, model, game, env.normalize_obs) > 1
    assert (
        agents.make("checkpoints/rl_model_32_steps.zip", game).evaluator.model.statistics
        is not None
    )
    with pytest.raises(AssertionError):  # The statistics matter.
        compare_with_predict(agents.make(model.policy, game), model, game, env.normalize_obs)


def test_statistics_that_are_not_the_models_are_not_used():
    game, raw = gym.make("TicTacToe-v0"), make_vec_env("TicTacToe-v0", 2, seed=0)
    learned(PPO, VecNormalize(raw, norm_obs=False)).save("rewards.zip")
    learned(DQN, raw).save("plain.zip")
    learned(PPO, VecNormalize(raw)).save("scaled.zip")
    agents.make("rewards.zip", game)
    VecNormalize(make_vec_env("TicTacToe-v0", 1, size=4)).save("vecnormalize.pkl")
    for name in ("rewards.zip", "plain.zip"):
        assert agents.make(name, game).evaluator.model.statistics is None
    with pytest.raises(ValueError, match="scaled observations"):
        agents.make("scaled.zip", game)
    with pytest.raises(ValueError, match="statistics are for"):
        agents.make("scaled.zip", game, statistics="vecnormalize.pkl")
    Path("vecnormalize.pkl").write_bytes(b"\x80\x04")
    with pytest.raises(ValueError, match="pkl is damaged"):
        agents.make("scaled.zip", game)


def test_scaled_observations_are_clipped_as_in_training():
    env = VecNormalize(make_vec_env("TicTacToe-v0", 2, seed=0), norm_reward=False, clip_obs=0.5)
    model = learned(PPO, env)
    boards, masks = env.get_original_obs(), env.venv.action_masks()
    with torch.no_grad():
        expected = model.policy.predict_values(torch.as_tensor(env.normalize_obs(boards)))
    values = as_evaluator(model)(boards, masks)[1]
    np.testing.assert_allclose(values, expected[:, 0], rtol=1e-4)


def test_flattened_observations_fit_and_other_wrappers_are_refused():
    game = gym.make("TicTacToe-v0")
    flat = learned(A2C, gym.wrappers.FlattenObservation(game))
    assert compare_with_predict(agents.make(flat, game), flat, game, np.ravel) > 0
    for env in (
        VecFrameStack(make_vec_env("TicTacToe-v0", 2), 2),
        gym.wrappers.NormalizeObservation(game),
    ):
        with pytest.raises(ValueError, match="doesn't fit"):
            agents.make(PPO("MlpPolicy", env), game)
    with pytest.raises(ValueError, match="discrete actions"):
        agents.make(SAC("MlpPolicy", "Pendulum-v1", buffer_size=1), game)


def test_a_close_call_is_decided_as_in_a_batch_of_one():
    envs = gym.make_vec("Gomoku-v0", 200, opening=6, opponent=None)
    envs.reset(seed=0)
    model = PPO("MlpPolicy", make_vec_env("Gomoku-v0", 1), seed=0)
    with torch.no_grad():  # Every cell's logit is nearly the same, so rounding decides.
        weights = model.policy.action_net.weight
        weights.copy_(100 * weights[0] + 1e-5 * weights)
    agent = agents.make(model, envs)
    games = np.arange(200)
    seeds = np.zeros(200, np.uint64)
    alone = [agent.choose(envs.engine, games[[game]], seeds[:1])[0] for game in games]
    assert agent.choose(envs.engine, games, seeds).tolist() == alone
    assert len(set(alone)) > 3


def test_per_cell_choices_do_not_depend_on_the_batch():
    model = MaskablePPO(PerCellPolicy, make_vec_env("Gomoku-v0", 1, observation="threats"), seed=0)
    envs = gym.make_vec("Gomoku-v0", 100, opening=2, opponent=None)
    envs.reset(seed=0)
    agent = agents.make(model, envs)
    games = np.arange(100)
    seeds = np.zeros(100, np.uint64)
    alone = [agent.choose(envs.engine, games[[game]], seeds[:1])[0] for game in games]
    assert agent.choose(envs.engine, games, seeds).tolist() == alone


def test_the_evaluator_gives_each_kind_of_models_own_numbers(recurrent):
    env = make_vec_env("TicTacToe-v0", 2, seed=0, observation="board")
    engine, scaled = make_engine(make_options("TicTacToe-v0")), VecNormalize(env, norm_obs=False)
    critic, learner = learned(PPO, scaled, gamma=0.9), learned(DQN, env)
    learner.save("model.zip")
    env.reset()
    boards = env.step(legal_actions(env.action_masks(), np.random.default_rng(0)))[0]
    masks, given = env.action_masks(), torch.as_tensor(boards)

    evaluator = as_evaluator(critic)
    assert evaluator.check_fit(engine) == "board"
    assert evaluator.discount == Discount(0.9, per="round")
    logits, values = evaluator(boards, masks)
    with torch.no_grad():
        expected = critic.policy.get_distribution(given).distribution.logits
        unscaled = scaled.unnormalize_reward(critic.policy.predict_values(given)[:, 0].numpy())
        q_values = learner.q_net(given).numpy()
    np.testing.assert_allclose(logits, expected, rtol=1e-5)
    np.testing.assert_allclose(values, unscaled, rtol=1e-5)

    masks[np.arange(2), q_values.argmax(1)] = False
    evaluator = as_evaluator("model.zip")
    logits, values = evaluator(boards, masks)
    assert evaluator.discount == Discount(0.99, per="round")
    np.testing.assert_array_equal(logits, q_values)
    np.testing.assert_array_equal(values, np.where(masks, q_values, -np.inf).max(1))
    with pytest.raises(ValueError, match="recurrent"):
        as_evaluator(recurrent).require_values()
