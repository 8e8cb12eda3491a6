"""A user's games, which differ in kind, follow OpenSpiel's and get every tool of the package."""

import json
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pyspiel
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image
from sb3_contrib import MaskablePPO
from typer.testing import CliRunner

import grid_envs
from grid_envs import agents, multiagent, records
from grid_envs.cli.app import app
from grid_envs.core.envs.factory import make_options
from grid_envs.evaluation import evaluate, tournament
from grid_envs.planning import Simulator
from grid_envs.sb3 import make_vec_env
from grid_envs.ui import watch
from tests.driving import assert_same, episode, legal_actions, started
from tests.games.samples import SAMPLE_IDS

pytestmark = pytest.mark.filterwarnings("ignore:only .* distinct")
every_sample = pytest.mark.parametrize("env_id", SAMPLE_IDS)


def legal(env):
    return np.flatnonzero(env.action_masks()).tolist()


def test_a_seat_that_moves_twice_follows_open_spiel():
    env, twice = started("Kalah-v0", opponent=None), 0
    for seed in range(50):
        env.reset()
        state = pyspiel.load_game("mancala").new_initial_state()
        for action, (_, _, terminated, _, info) in episode(env, seed):
            mover = state.current_player()
            state.apply_action(action)
            assert env.board.tolist() == state.observation_tensor(0)[:14]
            assert terminated == state.is_terminal()
            if not terminated:
                assert (info["seat"], legal(env)) == (state.current_player(), state.legal_actions())
                twice += info["seat"] == mover
        assert info["winner"] == (state.returns().index(1) if any(state.returns()) else -1)
    assert twice > 50


def test_dice_for_three_follow_open_spiel():
    env, rolls = started("Pig-v0", opponent=None), []
    for seed in range(200):
        env.reset()
        state = pyspiel.load_game("pig(players=3,winscore=12)").new_initial_state()
        for action, (_, reward, terminated, _, info) in episode(env, seed):
            mover = state.current_player()
            state.apply_action(action)
            if state.is_chance_node():
                rolls.append(env.board[-1] - 1)
                state.apply_action(rolls[-1])
            assert (terminated, reward) == (state.is_terminal(), state.returns()[mover])
            if not terminated:
                assert (info["seat"], legal(env)) == (state.current_player(), state.legal_actions())
        assert info["winner"] == state.returns().index(1)
    assert np.bincount(rolls) / len(rolls) == pytest.approx([1 / 6] * 6, abs=0.025)


def test_one_player_with_a_random_start_follows_open_spiel():
    env, columns = started("Catch-v0"), set()
    for seed in range(50):
        column = int(env.reset()[0].argmax())
        columns.add(column)
        state = pyspiel.load_game("catch").new_initial_state().child(column)
        for action, (seen, reward, terminated, _, info) in episode(env, seed):
            state.apply_action(action)
            assert seen.ravel().tolist() == state.observation_tensor(0)
            assert (terminated, reward) == (state.is_terminal(), state.rewards()[0])
            assert info["score"] == state.returns()[0]
    assert columns == set(range(5))


@every_sample
def test_both_checkers_pass_it(env_id):
    grid_envs.check(env_id, 3)
    check_env(gym.make(env_id).unwrapped)


@every_sample
def test_a_batch_plays_like_single_envs(env_id):
    ours, rng = gym.make_vec(env_id, 3), np.random.default_rng(0)
    plain = gym.make_vec(env_id, 3, vectorization_mode="sync")
    found = ours.reset(seed=5)
    assert_same(found[0], plain.reset(seed=5)[0])
    for _ in range(60):
        actions = legal_actions(found[-1]["action_mask"], rng)
        found = ours.step(actions)
        for mine, theirs in zip(found[:4], plain.step(actions), strict=False):
            assert (mine == theirs).all()


@every_sample
def test_a_state_and_a_pickle_go_on_alike(env_id):
    env, restored = started(env_id, 3), started(env_id, 4)
    next(episode(env))
    restored.set_state(env.get_state())
    copied = pickle.loads(pickle.dumps(env))
    rest = list(episode(env))
    assert_same(rest, list(episode(restored)))
    assert_same(rest, list(episode(copied)))


@every_sample
def test_its_simulator_offers_what_the_env_does(env_id):
    sim, env = Simulator(env_id), started(env_id, opponent=None)
    states = sim.from_env(env)
    for action, (_, reward, terminated, _, _) in episode(env):
        mover = sim.seats(states)[0]
        after, rewards = sim.step(states, [action])
        possible, _, odds = sim.outcomes(after)
        states = sim.from_env(env)
        assert env.board.tolist() in sim.boards(possible).tolist()
        assert odds.sum() == pytest.approx(1)
        assert (rewards.ravel()[mover], sim.terminated(states)[0]) == (reward, terminated)


@every_sample
def test_pettingzoo_gives_each_seat_its_score(env_id):
    env, rng = multiagent.env(env_id), np.random.default_rng(0)
    env.reset(seed=0)
    totals = dict.fromkeys(env.possible_agents, 0)
    for agent in env.agent_iter():
        seen, reward, terminated, _, _ = env.last()
        totals[agent] += reward
        env.step(None if terminated else int(rng.choice(np.flatnonzero(seen["action_mask"]))))
    size = {"Nim-v0": 2, "Kalah-v0": 48, "Pig-v0": 2, "Catch-v0": 1}[env_id]
    assert sum(map(abs, totals.values())) == size


@pytest.mark.parametrize(
    ("env_id", "figure", "least"),
    [
        ("Nim-v0", "win_rate", 0.9),
        ("Kalah-v0", "win_rate", 0.9),
        ("Pig-v0", "win_rate", 0.6),
        ("Catch-v0", "mean_score", 0.9),
    ],
)
def test_mcts_plays_it_far_better_than_chance(env_id, figure, least):
    assert evaluate(env_id, "mcts:simulations=200", 30)[figure] > least
    assert evaluate(env_id, "random", 100)[figure] < least - 0.1


def test_greedy_takes_a_win_and_ranks_above_random():
    env = started("Nim-v0", start={"board": [0, 4, 0]}, opponent=None)
    assert agents.make("greedy", env).act(env) == 5
    assert tournament("Kalah-v0", ["random", "greedy"], 50)["elo"]["greedy"] > 100


@every_sample
def test_it_is_recorded_and_watched(env_id, capsys):
    game = evaluate(env_id, "greedy", 2, 5, record="games").games[1]
    seat = {"seat": game["seat"]} if make_options(env_id).players > 1 else {}
    watched = watch(env_id, "greedy", game["seed"], gif="game.gif", **seat)
    assert records.load("games/episode-000001.json").actions == watched.actions
    assert len(capsys.readouterr().out.strip().split("\n\n")) == len(watched.actions) + 1
    assert Image.open("game.gif").n_frames > 1


@every_sample
def test_sb3_trains_on_it(env_id):
    env = make_vec_env(env_id, 8, seed=0)
    model = MaskablePPO("MlpPolicy", env, n_steps=48, n_epochs=1, seed=0).learn(384)
    assert model.ep_info_buffer and len(evaluate(env_id, model, 2).games) == 2


def test_the_command_serves_it():
    def run(*arguments, stdin=None):
        result = CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    arguments = ["Pig-v0", "--option", "goal=1", "--seats", "human,random,random", "--seed", "1"]
    assert "Seat 0 wins" in run("play", *arguments, "--record", "g.json", stdin="roll\nhold\n")
    assert "Kalah-v0" in run("bench", "Kalah-v0", "--envs", "4", "--seconds", "0.01", "--json")
    assert json.loads(Path("g.json").read_text())["env_id"] == "Pig-v0"
