"""Every tool serves games that the package knows nothing of: extra turns, dice, and one player."""

import json
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import SubprocVecEnv

import tests.games.hiding
import tests.games.samples  # noqa: F401 (registers them)
from grid_envs import agents, records, runs
from grid_envs.evaluation import evaluate, tournament
from grid_envs.sb3 import RunCallback, SelfPlay, make_vec_env
from grid_envs.ui import watch
from tests import driving
from tests.cli.in_process import command, output, played
from tests.core.provenance.notebook_game import MISERE, run_cell
from tests.driving import assert_refused

pytestmark = pytest.mark.filterwarnings("ignore:only .* distinct")
every_kind = pytest.mark.parametrize("env_id", ["Kalah-v0", "Pig-v0", "Catch-v0"])


def by_hand(env_id, seed, **options):
    """The env at the end of a user's own loop with the random agent, and its return."""
    env = gym.make(env_id, **options)
    total_reward = 0
    over = False
    agent = agents.make("random", env, seed)
    env.reset(seed=seed)
    while not over:
        _, reward, over, _, info = env.step(agent.act(env))
        total_reward += reward
    return env.unwrapped, total_reward, info


def last_board(record):
    return [env.board for env in record.replay()][-1]


@every_kind
def test_an_evaluation_its_records_and_watch_show_the_games_of_a_users_loop(env_id, capsys):
    result = evaluate(env_id, "random", 6, 3, record="games")
    for number, game in enumerate(result.games):
        env, total_reward, info = by_hand(env_id, game["seed"], seat=game.get("seat", 0))
        assert (
            game["score"] == total_reward if "score" in game else game["winner"] == info["winner"]
        )
        record = records.load(f"games/episode-{number:06d}.json")
        assert record.actions == env.moves and record.winner == game.get("winner")
        np.testing.assert_array_equal(last_board(record), env.board)
    watched = watch(env_id, "random", game["seed"], seat=game.get("seat"), gif="g.gif")
    assert watched == record and Path("g.gif").read_bytes().startswith(b"GIF")
    assert capsys.readouterr().out.strip().endswith(env.engine.scene(0).text(False).strip())


@every_kind
def test_a_search_outranks_random_play(env_id):
    result = tournament(env_id, {"random": "random", "mcts": "mcts:simulations=100"}, 60)
    assert result["elo_interval"]["mcts"][0] > 0 and not any(result["forfeits"].values())


@pytest.mark.parametrize(
    ("env_id", "board"), [("Pig-v0", [3, 0, 9, 0, 0]), ("Kalah-v0", [2, 0, 0, 1, 0, 3, 2] * 2)]
)
def test_an_unseeded_game_from_a_board_replays_exactly(env_id, board):
    env = records.RecordEpisodes(gym.make(env_id, opening=1), "games")
    env.reset(options={"board": board})
    list(driving.episode(env))
    record = records.load(env.last_path)
    assert record.board == board
    np.testing.assert_array_equal(last_board(record), env.unwrapped.board)


def test_a_records_start_names_the_seat_that_its_board_does_not_tell():
    record = records.Record("Pig-v0", {}, [1], stream=0)
    assert record.start(0) == {"board": [0] * 5}
    assert record.start(1) == {"board": [0] * 5, "turn": 1}


@pytest.mark.parametrize(
    ("env_id", "measure"),
    [("Kalah-v0", "mean return"), ("Pig-v0", "mean return"), ("Catch-v0", "score")],
)
def test_it_trains_into_a_run_folder_that_the_commands_take(env_id, measure, capsys):
    model = MaskablePPO("MlpPolicy", make_vec_env(env_id, 16), n_steps=16, n_epochs=1, seed=0)
    self_play = [] if env_id == "Catch-v0" else [SelfPlay()]
    model.learn(256, [RunCallback("run", evaluate_every=256), *self_play])
    assert measure in runs.read_run("run").measure and measure in capsys.readouterr().err
    (stored,) = json.loads(output("evaluate", "run", "--episodes", 9, "--json", "--plot", "p.png"))
    assert stored["mean_steps"] == evaluate(env_id, model, 9)["mean_steps"]
    output("watch", "run", "--record", "w.json")
    assert output("replay", "w.json").startswith(env_id)
    move = gym.make(env_id).unwrapped.action_name(1)
    assert played("run", "--seed", 0, stdin=move)[1].actions[0] == 1


def test_learning_from_both_seats_is_refused_where_a_seat_can_move_twice():
    model = MaskablePPO("MlpPolicy", make_vec_env("Kalah-v0", opponent=None), gamma=-0.9)
    with pytest.raises(ValueError, match="can move twice"):
        model.learn(8)


def test_worker_processes_need_not_import_it():
    workers = gym.make_vec("Catch-v0", 1, "async", {"context": "spawn"})
    with closing(workers):
        expected, _ = gym.make("Catch-v0").reset(seed=0)
        np.testing.assert_array_equal(workers.reset(seed=0)[0][0], expected)


@pytest.mark.slow
def test_sb3s_worker_processes_need_not_import_it():
    spawned = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "spawn"}}
    with closing(make_vec_env("Catch-v0", 1, seed=0, **spawned)) as env:
        np.testing.assert_array_equal(env.reset(), make_vec_env("Catch-v0", 1, seed=0).reset())


def test_a_run_may_name_an_opponent_that_opens_no_file():
    def train(opponent):
        env = make_vec_env("Kalah-v0", 2, opponent=opponent)
        model = MaskablePPO("MlpPolicy", env, n_steps=4, batch_size=8, n_epochs=1)
        model.learn(8, RunCallback("run"))

    train("mcts:simulations=5")
    assert "against mcts" in output("evaluate", "run", "--episodes", 2)
    file = Path("run/run.json")
    file.write_text(file.read_text().replace("simulations=5", "model=run"))
    assert_refused(command("evaluate", "run"), "must be a built-in one")


def test_play_and_watch_need_no_flags():
    assert played("Pig-v0", "--seed", 0, stdin="hold")[1].players == ["human", "mcts", "mcts"]
    assert played("Pig-v0", "--seats", "human,human", stdin="hold")[1].options["players"] == 2
    assert_refused(command("play", "Kalah-v0", "--seats", "human"), "must name 2 players")
    assert "wins" in output("watch", "Kalah-v0", "--seed", 0)


def test_a_file_can_be_imported_and_timed_in_a_new_process():
    samples = driving.ROOT / "tests/games/samples.py"
    assert_refused(command("watch", "NotImported-v0"), "--import")
    flags = ("--envs", 2, "--seconds", 0.01, "--json")
    result = driving.command("--import", samples, "bench", "Catch-v0", *flags)
    assert [row["envs"] for row in json.loads(result.stdout)["results"]] == [2]


def test_a_hidden_game_trains_by_self_play_and_only_fair_agents_are_evaluated():
    envs = make_vec_env("Secretive-v0", 8, seed=0, unseen="card 0", deals=2)
    model = MaskablePPO("MlpPolicy", envs, n_steps=8, n_epochs=1, seed=0)
    model.learn(64, [RunCallback("run"), SelfPlay()])
    (figures,) = json.loads(output("evaluate", "run", "--episodes", 4, "--json"))
    assert figures["episodes"] == 4
    assert_refused(command("evaluate", "run", "--opponent", "greedy"), "hidden information")


def test_the_commands_open_a_model_of_edited_rules_only_if_those_may_differ():
    run_cell()
    envs = make_vec_env("Take-v0", 8, seed=0)
    MaskablePPO("MlpPolicy", envs, n_steps=8, n_epochs=1).learn(64, RunCallback("run"))
    run_cell(*MISERE)
    assert_refused(command("evaluate", "run"), "--may-differ rules")
    assert "Take-v0" in output("evaluate", "run", "--episodes", 4, "--may-differ", "rules")
