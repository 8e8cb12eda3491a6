import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from grid_envs import agents
from grid_envs.evaluation import evaluate
from grid_envs.game2048.agents.td import Learner, Network
from grid_envs.runs import RunInfo
from grid_envs.runs.storage.folder import checked_game, write_run
from grid_envs.sb3 import make_vec_env
from grid_envs.sb3.models.model_provenance import keep_provenance
from tests.driving import started


def blank_model(env_id, gamma=0.99, **options):
    """It likes every move equally, and expects nothing."""
    model = MaskablePPO("MlpPolicy", make_vec_env(env_id, 1, **options), gamma=gamma)
    for head in (model.policy.action_net, model.policy.value_net):
        for weights in head.parameters():
            torch.nn.init.zeros_(weights)
    return model


@pytest.fixture
def tictactoe_file(tmp_path):
    blank_model("TicTacToe-v0", observation="board").save(tmp_path / "blank.zip")
    return tmp_path / "blank.zip"


def test_search_makes_a_blank_model_unbeatable_as_agent_and_as_opponent(tictactoe_file):
    name = f"mcts:model={tictactoe_file},simulations=300"
    assert evaluate("TicTacToe-v0", name, 20, opponent="perfect")["loss_rate"] == 0
    result = evaluate("TicTacToe-v0", "random", 20, opponent=name)
    assert result["win_rate"] == 0 and result["loss_rate"] > 0.7


def test_a_game_does_not_depend_on_its_batch(tictactoe_file, monkeypatch):
    name = f"mcts:model={tictactoe_file},simulations=2"
    games = evaluate("TicTacToe-v0", name, 12, opponent="random").games
    monkeypatch.setattr("grid_envs.planning.tree_search.search._BYTES_AT_ONCE", 2)
    assert evaluate("TicTacToe-v0", name, 12, opponent="random").games == games
    assert len({(game["steps"], game["winner"]) for game in games}) > 2


def test_a_pickled_env_keeps_its_searching_opponent(tictactoe_file):
    agent = agents.make("mcts", started("TicTacToe-v0"), model=tictactoe_file, simulations=5)
    env = started("TicTacToe-v0", opponent=agent, seat=0)
    twin = pickle.loads(pickle.dumps(env))
    assert (twin.step(4)[0] == env.step(4)[0]).all()


ONE_TO_WIN = {"moves": [0, 3, 1, 4]}  # Cell 2 wins.
MISERE = {"win": -1, "loss": 1}


@pytest.mark.parametrize("source", ["live model", "run folder", "its model.zip", "setting"])
def test_the_search_uses_the_reward_that_the_model_was_trained_on(source, tmp_path):
    model = blank_model("TicTacToe-v0", reward=MISERE)
    model.save(tmp_path / "model.zip")
    model.save(tmp_path / "bare.zip")
    write_run(tmp_path, RunInfo("TicTacToe-v0", {"reward": MISERE}, 0))
    settings = {
        "live model": {"model": model},
        "run folder": {"model": tmp_path},
        "its model.zip": {"model": tmp_path / "model.zip"},
        "setting": {"model": tmp_path / "bare.zip", "reward": MISERE},
    }[source]
    env = started("TicTacToe-v0", start=ONE_TO_WIN)
    assert agents.make("mcts", env, **settings).act(env) != 2
    assert agents.make("mcts", env, model=tmp_path / "bare.zip", reward="outcome").act(env) == 2


def test_a_reward_in_doubt_must_be_named():
    def by_function(before, actions, after, info):
        return np.ones(len(actions))

    def doubled(env):
        return gym.wrappers.TransformReward(env, lambda reward: 2 * reward)

    env = started("TicTacToe-v0")
    blank_model("TicTacToe-v0", reward=MISERE).save("bare.zip")
    unmarked = blank_model("TicTacToe-v0")
    with_function = blank_model("TicTacToe-v0", reward=by_function)
    vars(unmarked.action_space).pop("learnt_from", None)
    unmarked.save("old.zip")
    keep_provenance(with_function)
    with_function.save("function.zip")
    mixed = DummyVecEnv([partial(gym.make, "TicTacToe-v0", reward=r) for r in ("win", "loss")])
    agents.make("mcts", env, model=with_function)
    for model, words in [
        ("bare.zip", "had reward={'win': -1"),
        ("old.zip", "doesn't say"),
        ("function.zip", "by_function"),
        (blank_model("TicTacToe-v0", wrapper_class=doubled), "TransformReward"),
        (MaskablePPO("MlpPolicy", mixed), "differed"),
    ]:
        with pytest.raises(ValueError, match=f"{words}.*reward="):
            agents.make("mcts", env, model=model)
        agents.make("mcts", env, model=model, reward="outcome")


@pytest.mark.parametrize("norm_obs", [True, False])
def test_it_needs_and_takes_a_models_statistics(norm_obs):
    scaled = VecNormalize(make_vec_env("TicTacToe-v0", 2, seed=0), norm_obs=norm_obs)
    MaskablePPO("MlpPolicy", scaled, n_steps=8, batch_size=16, n_epochs=1).learn(16).save("m.zip")
    scaled.save("other.pkl")
    env = started("TicTacToe-v0", start=ONE_TO_WIN)
    with pytest.raises(ValueError, match="statistics=PATH"):
        agents.make("mcts:model=m.zip", env)
    assert agents.make("mcts:model=m.zip,statistics=other.pkl", env).act(env) == 2


@pytest.mark.parametrize(("gamma", "each_move"), [(0.81, 0.9), (-0.81, 0.81)])
def test_a_rounds_discount_is_spread_over_its_moves(gamma, each_move):
    env = started("TicTacToe-v0", start={"moves": [0, 1, 4, 8]})  # A fork wins in three moves.
    agent = agents.make("mcts", env, model=blank_model("TicTacToe-v0", gamma))
    search, only = agent._search(env.engine), np.zeros(1, np.int64)
    found = search.run(env.engine.positions(only, search.dynamics.rulebook), np.zeros(1, np.uint64))
    assert found.values == pytest.approx(each_move**2)


@pytest.mark.slow
def test_searching_improves_on_td_weights(tmp_path):
    network, options = Network(3), {"size": 3}
    Learner(network, "Grid2048-v0", 0, 1, **options).learn(60_000, 1.0, 0.5, coherence=True)
    network.save(tmp_path / "weights.npz")
    plain, searched = (
        evaluate("Grid2048-v0", agent, 60, options=options, optimum=False)["mean_score"]
        for agent in (tmp_path / "weights.npz", "mcts:model=weights.npz,simulations=40")
    )
    assert searched > 1.15 * plain


def test_it_takes_a_winning_merge_and_never_undoes():
    options = {"size": 2, "target": 8, "undo": True, "mask_in_observation": True}
    model = DQN("MultiInputPolicy", gym.make("Grid2048-v0", **options), buffer_size=1, seed=0)
    env = started("Grid2048-v0", start={"board": [[4, 4], [0, 0]]}, **options)
    for reward in ({"win": 100}, {"score": 100}):
        agent = agents.make("mcts", env, model=model, reward=reward, discount=0.5)
        assert agent.act(env) in (1, 3)


def test_a_target_that_gives_no_reward_is_not_dodged():
    model = blank_model("Grid2048-v0", size=2, reward="survival")
    torch.nn.init.constant_(model.policy.value_net.bias, 100)
    env = started("Grid2048-v0", start={"board": [[4, 4], [2, 0]]}, size=2, target=8)
    assert agents.make("mcts", env, model=model, simulations=50).act(env) in (1, 3)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mcts:statistics=other.pkl", "without a model"),
        ("mcts:model=nowhere", "nowhere is missing"),
        ("mcts:model=..", "not a run folder"),
        ("mcts:model=blank.zip,simulations=0", "simulations"),
        ("mcts:model=blank.zip,depth=2", "no setting 'depth'"),
        ("mcts:model=blank.zip", "doesn't fit"),
        ("mcts:model=weights.npz", "weights.npz"),
        ("mcts:c_scale=-1", "c_scale"),
    ],
)
def test_mistakes_are_named(name, words, tictactoe_file):
    Network(2).save("weights.npz")
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match=words):
        agents.make(name, started("Gomoku-v0"))


def test_a_run_folder_cannot_name_it_as_an_opponent():
    with pytest.raises(ValueError, match="built-in"):
        checked_game("TicTacToe-v0", {"opponent": "mcts:model=other.zip"})


def boards_to_the_end(env):
    boards, is_over = [], False
    while not is_over:
        is_over = env.step(env.action_masks().argmax())[2]
        boards.append(env.board.tolist())
    return boards


@pytest.mark.parametrize("is_object", [False, True])
def test_copies_and_states_of_an_env_carry_its_opponents_tree(is_object):
    opponent = agents.MCTS(None, 60, reuse=True) if is_object else "mcts:simulations=60,reuse=true"
    env = started("Othello-v0", opponent=opponent)
    for _ in range(2):
        env.step(env.action_masks().argmax())
    twins, state = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))], env.get_state()
    expected = boards_to_the_end(env)
    env.set_state(state)
    assert [boards_to_the_end(each) for each in (*twins, env)] == [expected] * 3


def test_a_seeded_episode_does_not_reuse_the_tree_of_the_one_before():
    options = {"opponent": "mcts:simulations=300,reuse=true", "seat": 0}
    env = started("Othello-v0", **options)
    for _ in range(2):
        env.step(env.action_masks().argmax())
    moves = env.moves
    env.reset(seed=0, options={"moves": moves})
    assert env.get_state().memories == {1: None}


def test_the_search_constants_reach_the_search_and_survive_a_pickle():
    constants = {"width": 3, "curiosity": 1.5, "caution": 0.4}
    constants |= {"c_visit": 7.0, "c_scale": 0.3, "logit_gap": 2.0}
    env = started("TicTacToe-v0")
    agent = pickle.loads(pickle.dumps(agents.make("mcts", env, **constants)))
    settings = agent._search(env.engine).settings
    assert {name: getattr(settings, name) for name in constants} == constants


def test_only_a_given_number_of_simulations_limits_a_timed_search():
    engine = started("TicTacToe-v0").engine
    timed, limited = (
        pickle.loads(pickle.dumps(agents.MCTS(seconds=1, **given)))
        for given in ({}, {"simulations": 200})
    )
    assert timed._search(engine).simulations > limited._search(engine).simulations == 200
    assert agents.MCTS().follows_clock() and not agents.MCTS(simulations=200).follows_clock()
