"""Every tool works on Nim, a family that the package knows nothing of.

It also takes the contract tests of `tests/core/`, like the package's own IDs.
"""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from grid_envs import ENV_IDS, agents, multiagent, records, registry
from grid_envs.core.making import solve_game
from grid_envs.evaluation import evaluate, tournament
from grid_envs.planning import Simulator, search
from grid_envs.sb3 import make_vec_env
from grid_envs.ui import watch
from tests.driving import ROOT, assert_refused, command, started
from tests.nim import NIM

pytestmark = pytest.mark.filterwarnings("ignore:only .* distinct")


def test_it_is_judged_by_its_own_rules():
    """Heaps of 3, 4 and 5 are a win for the first seat, and heaps of 1, 2 and 3 for the second."""
    assert "Nim-v0" not in ENV_IDS
    for size, winner in (((3, 5), 0), ((3, 3), 1)):
        result = evaluate("Nim-v0", "perfect", 10, opponent="perfect", options={"size": size})
        assert [seat["win_rate"] for seat in result["seats"]] == [winner == 0, winner == 1]
        assert {game["winner"] for game in result.games} == {winner}
    result = evaluate("Nim-v0", "random", 400)
    assert result["draws"] == 0 and 0.4 < result["win_rate"] < 0.6


def test_it_is_watched_and_recorded(capsys):
    game = evaluate("Nim-v0", "perfect", 2, 5, record="games").games[1]
    watched = watch("Nim-v0", "perfect", game["seed"], seat=game["seat"], gif="nim.gif")
    recorded = records.load("games/episode-000001.json")
    assert (recorded.actions, recorded.winner) == (watched.actions, game["winner"])
    assert recorded.players == ["random", "perfect"] and Path("nim.gif").exists()
    frames = capsys.readouterr().out.strip().split("\n\n")
    assert frames[0] == "|||..\n||||.\n|||||\nSeat 0 to move"
    assert len(frames) == len(recorded.actions) + 1
    assert frames[-1] == f".....\n.....\n.....\nSeat {game['winner']} wins"


def test_it_trains_through_make_vec_env():
    env = make_vec_env("Nim-v0", 64, seed=0, size=3)
    settings = {"n_steps": 8, "batch_size": 128, "n_epochs": 4, "learning_rate": 3e-3}
    model = MaskablePPO("MlpPolicy", env, seed=0, **settings).learn(12_000)
    assert evaluate("Nim-v0", model, 400, options={"size": 3})["win_rate"] > 0.8


def test_it_has_a_pettingzoo_form():
    env, rewards = multiagent.env("Nim-v0", size=2), {}
    env.reset(seed=0)
    for agent in env.agent_iter():
        observation, rewards[agent], terminated, _, _ = env.last()
        env.step(None if terminated else observation["action_mask"].argmax())
    assert rewards == {"player_0": -1, "player_1": 1}


def test_its_agents_meet_in_a_tournament():
    assert tournament("Nim-v0", ["random", "perfect"], 50)["elo"]["perfect"] > 300


def test_tree_search_finds_its_winning_move():
    sim, env = Simulator("Nim-v0", size=(2, 4)), started("Nim-v0", size=(2, 4), opponent=None)

    def knows_nothing(observations, masks):
        return np.zeros(masks.shape), np.zeros(len(masks))

    found = search(sim, sim.from_env(env), knows_nothing, 2000, seed=0)
    assert found.actions.tolist() == [agents.make("perfect", env).act(env)] == [7]


def test_the_command_serves_it():
    def run(*arguments, **settings):
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        return command("--import", "tests.nim", *arguments, env=environment, **settings)

    assert "Nim-v0" in [game["id"] for game in json.loads(run("list", "--json").stdout)]
    played = run("play", "Nim-v0", "--option", "size=2", "--record", "g.json", stdin="3\n0\n2\n")
    assert "Seat 0 wins" in played.stdout and records.load("g.json").winner == 0
    assert_refused(run("solve", "Nim-v0"), "solving is not offered for Nim")


def test_what_a_family_does_not_offer_is_refused(monkeypatch):
    bare = dataclasses.replace(NIM, judge=None, recording=None, simulator=None)
    monkeypatch.setitem(registry.PRESETS, "Nim-v0", registry.preset("Nim-v0")._replace(family=bare))
    monkeypatch.setitem(registry.FAMILIES, "Nim", bare)
    for part, use in {
        "judge": lambda: evaluate("Nim-v0", "random"),
        "recording": lambda: watch("Nim-v0", "random"),
        "simulator": lambda: Simulator("Nim-v0"),
        "solver": lambda: solve_game("Nim-v0"),
    }.items():
        with pytest.raises(ValueError, match=f"not offered for Nim: it declares no {part}"):
            use()
    with pytest.raises(ValueError, match="unknown agent 'greedy'"):
        agents.make("greedy", started("Nim-v0"))


def test_an_id_or_a_family_name_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="already registered"):
        registry.register("Nim-v0", NIM, "Again")
    with pytest.raises(ValueError, match="another family is already called 'Nim'"):
        registry.register("Nim-v1", dataclasses.replace(NIM, fps=9), "Again")
