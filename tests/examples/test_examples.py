import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from grid_envs import agents, ui
from grid_envs.evaluation import evaluate
from grid_envs.runs import curve
from tests.driving import ROOT, python, quick_or_slow, script, started, unix_only

EXAMPLES = ROOT / "examples"
SMALL_PPO = ("--set", "n_envs=8", "--set", "n_steps=4", "--set", "batch_size=32")
SAVE_PICTURE = curve.save_picture


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr(curve, "save_picture", lambda *_: None)


def refusal(capsys, name, *flags):
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        script(name, *flags)
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2 and line.startswith("error: ")
    return line


def run_file(folder):
    return json.loads(Path(folder, "run.json").read_text())


def first_and_last(folder):
    """The curve's points for the untrained model and the trained one, on the same games."""
    first, *_, last = run_file(folder)["evaluations"]
    assert first["steps"] == 0
    return first["value"], last["value"]


def test_small_examples():
    assert "Game over" in script("quickstart")
    assert script("pettingzoo_game").count("gets") == 3


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
@pytest.mark.slow
def test_plain_algorithms_learn_from_the_features(algorithm):
    def briefly(*arguments, **settings):
        return evaluate(*arguments, **settings | {"episodes": 30})

    with mock.patch("grid_envs.evaluation.evaluate", briefly):
        shown = script("stock_ppo", 60_000, "--algorithm", algorithm, "--out", "run")
    mean = re.search(r"mean score \(95%\) +([\d,]+)", shown)[1]
    assert int(mean.replace(",", "")) > 5000
    untrained, trained = first_and_last("run")
    assert untrained < 2500 and trained > 5000
    assert run_file("run")["settings"] == {"algorithm": algorithm.upper()}


@pytest.mark.slow
def test_the_stock_network_learns_2048():
    script("train_2048", "--policy", "mlp", "--steps", 100_000, "--episodes", 30, "--out", "run")
    assert run_file("run")["evaluation"]["mean_score"] > 8000
    untrained, trained = first_and_last("run")
    assert untrained < 4000 and trained > 8000


def test_2048_ppo_learns_and_fills_its_run_folder(monkeypatch):
    monkeypatch.setattr(curve, "save_picture", SAVE_PICTURE)
    flags = ("--steps", 250_000, "--evaluate-every", 10**6, "--episodes", 30, "--tensorboard")
    shown = script("train_2048", *flags)
    run = run_file("runs/2048")
    assert run["evaluation"]["mean_score"] > 5000
    untrained, trained = first_and_last("runs/2048")
    assert untrained < 4000 and trained > 5000
    assert "Game over" in shown and run["format"] == 1 and "torch" in run["versions"]
    assert Path("runs/2048/curve.png").read_bytes().startswith(b"\x89PNG")
    assert list(Path("runs/2048/tensorboard").glob("events*"))
    observation, info = gym.make(run["env_id"], **run["env_options"]).reset(seed=0)
    model = MaskablePPO.load("runs/2048/model.zip")
    assert info["action_mask"][model.predict(observation, action_masks=info["action_mask"])[0]]
    again = evaluate(run["env_id"], "runs/2048", 30, run["evaluation"]["seed"])
    assert again["mean_score"] == run["evaluation"]["mean_score"]
    assert f"Score: {again.typical_game()['score']} " in shown


QUICK_VARIANTS = [
    ("train_2048", "--policy mlp --option mask_in_observation=true"),
    ("train_2048", "--env Grid2048Cascade-v0 --policy net"),  # This game has a target.
    ("train_2048_td", "--option size=2 --set trace=0 --set optimism=10"),
    ("train_gomoku", "--env TicTacToe-v0 --option opening=0 --set pool={random:1}"),
    ("train_self_play", "--option mask_in_observation=true --option opponent=greedy"),
    ("train_one_player", "--option mask_in_observation=true"),
]
SLOW_VARIANTS = [
    ("train_2048", "--policy cnn --env Grid2048Hard-v0 --option size=2x5 --option undo=true"),
    ("train_2048", "--option size=2 --option reward={survival:1,loss:-5}"),
    ("train_2048_td", "--env Grid2048Cascade-v0 --option size=3x4"),
    ("train_tictactoe", "--env MultiTicTacToe-v0 --option players=4"),
    ("train_gomoku", "--env Renju-v0"),
]


@pytest.mark.parametrize(
    ("name", "flags"), quick_or_slow(QUICK_VARIANTS, QUICK_VARIANTS + SLOW_VARIANTS)
)
def test_other_games_train_and_resume(name, flags):
    common = ("--out", "run", "--steps", 96, "--episodes", 4, "--evaluate-every", 1000)
    small = () if name == "train_2048_td" else SMALL_PPO
    script(name, *common, *small, *flags.split())
    script(name, *common, "--resume")
    assert run_file("run")["steps"] == 2 * 96
    assert run_file("run")["evaluation"]["episodes"] == 4


def test_self_play_learns_a_users_game_and_prints_a_command_that_imports_it(capsys):
    flags = ("--import", "tests.games.samples", "--episodes", 2, "--evaluate-every", 10**6)
    shown = script("train_self_play", *flags, "--env", "Kalah-v0", "--steps", 60_000)
    assert "grid-envs --import tests.games.samples play" in shown
    untrained, *_, trained = run_file("runs/self-play")["evaluations"]
    assert untrained["steps"] == 0 and untrained["interval"][1] < trained["interval"][0]
    assert evaluate("Kalah-v0", "runs/self-play", 400)["win_rate"] > 0.7
    assert "one player" in refusal(capsys, "train_self_play", *flags, "--env", "Catch-v0")
    assert "several players" in refusal(capsys, "train_one_player", *flags, "--env", "Kalah-v0")


def test_a_script_shapes_with_its_own_discount_and_resumes_no_other_scripts_run(capsys):
    flags = ("--out", "run", "--steps", 1, "--episodes", 1)
    script("train_tictactoe", *flags, "--option", "shaping={center:1}")
    assert run_file("run")["env_options"]["gamma"] == 1
    assert "another script" in refusal(capsys, "train_gomoku", *flags, "--resume")
    assert "gamma=0.5" in refusal(
        capsys, "train_tictactoe", *flags, "--resume", "--option", "gamma=0.5"
    )


@pytest.mark.parametrize(
    ("name", "size"),
    quick_or_slow(
        [("train_2048", 2), ("train_tictactoe", 3)],
        [("train_2048", 2), ("train_tictactoe", 3), ("train_gomoku", 7)],
    ),
)
def test_an_interrupted_evaluation_resumes_without_training(name, size):
    flags = ("--out", "run", "--episodes", 5, "--option", f"size={size}", *SMALL_PPO)

    torch.set_num_threads(2)
    with (
        mock.patch("grid_envs.evaluation.evaluate", side_effect=KeyboardInterrupt),
        pytest.raises(SystemExit, match="130"),
    ):
        script(name, *flags, "--steps", 64)
    assert torch.get_num_threads() == 1
    before = run_file("run")
    model = Path("run/model.zip").read_bytes()
    with mock.patch.object(ui, "watch", wraps=ui.watch) as watch:
        script(name, *flags, "--resume")
    after = run_file("run")
    assert after["steps"] == before["steps"] and Path("run/model.zip").read_bytes() == model

    opponent = {key: value for key, value in after["evaluation"].items() if key == "opponent"}
    seed = after["evaluation"]["seed"]
    options = after["env_options"]
    game = evaluate(
        after["env_id"], "run", 5, seed, options=options, optimum=False, **opponent
    ).typical_game()
    assert (watch.call_args.args[2], watch.call_args.kwargs.get("seat")) == (
        game["seed"],
        game.get("seat"),
    )


@pytest.mark.slow
def test_tic_tac_toe_agent_cannot_lose():
    script("train_tictactoe", "--steps", 1_000_000, "--out", "run")
    assert run_file("run")["evaluation"]["win_rate"] >= 0.9
    assert lines_lost("run") == 0
    # With one step, the training stops before its first update.
    script("train_tictactoe", "--out", "untrained", "--steps", 1, "--episodes", 1)
    assert lines_lost("untrained") > 0


def lines_lost(folder):
    """Walk every line that an opponent could play, from both seats."""
    env = started("TicTacToe-v0", opponent=None)
    agent = agents.make(folder, env)

    def walk(seat):
        mine = len(env.moves) % 2 == seat
        lost = 0
        for action in [agent.act(env)] if mine else np.flatnonzero(env.action_masks()):
            _, _, terminated, _, info = env.step(action)
            lost += info["winner"] == 1 - seat if terminated else walk(seat)
            env.undo()
        return lost

    return walk(0) + walk(1)


@unix_only
def test_ctrl_c_and_a_scheduler_save_the_run_and_the_printed_flags_resume_it():
    command = [sys.executable, "-m", "grid_envs", "train", "Grid2048-v0", "--method", "td"]
    flags = ["--steps", str(10**12), "--option", "size=2", "--threads", "1"]
    training = subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True)
    assert any("%" in line for line in training.stderr)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGTERM):
        training.send_signal(number)
    printed_flags = training.communicate(timeout=120)[1].partition("To go on, add:")[2].split()
    stopped = run_file("runs/2048-td")
    assert training.returncode == 130 and stopped["left"]["steps"] == 10**12 - stopped["steps"]
    script("train_2048_td", *printed_flags, "--steps", 100, "--episodes", 2)
    assert run_file("runs/2048-td")["steps"] == stopped["steps"] + 100


@pytest.mark.slow
def test_ctrl_c_in_the_middle_of_learning_saves_the_run():
    flags = ["--steps", "100000", "--option", "size=2", "--out", "run", "--episodes", "10"]
    pressing = """if __name__ == "__main__":
        import runpy, signal, sys
        from sb3_contrib import MaskablePPO
        signal.signal(signal.SIGINT, signal.default_int_handler)
        MaskablePPO.train = lambda _: signal.raise_signal(signal.SIGINT)
        del sys.argv[0]
        runpy.run_path(sys.argv[0], run_name="__main__")
    """
    result = python("-c", pressing, EXAMPLES / "train_2048.py", *flags)
    assert result.returncode == 130 and "--resume" in result.stderr
    assert 0 < run_file("run")["steps"] < 100_000
    script("train_2048", "--resume", "--out", "run", "--episodes", 10)
    assert 100_000 <= run_file("run")["steps"] < 103_000


@pytest.mark.slow
def test_a_run_killed_while_saving_resumes():
    flags = ["--steps", "5000", "--option", "size=2", "--out", "run", "--episodes", "2"]
    script("train_2048_td", *flags)
    weights = Path("run/weights.npz").read_bytes()
    dying = (
        "import os, runpy, sys; os.fsync = lambda _: os._exit(9); "
        "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    assert python("-c", dying, EXAMPLES / "train_2048_td.py", *flags, "--resume").returncode == 9
    assert Path("run/weights.npz").read_bytes() == weights and list(Path("run").glob(".*partial"))
    script("train_2048_td", *flags, "--resume")
    assert run_file("run")["steps"] == 10_000 and not list(Path("run").glob(".*partial"))


def test_mistakes_get_one_line_and_spare_the_run(capsys):
    def td(*flags):
        return refusal(capsys, "train_2048_td", "--out", "run", *flags)

    assert "not a run folder" in td("--resume") and not Path("run").exists()
    assert "2048 games" in td("--env", "Gomoku-v0")
    assert "size must be" in td("--option", "size=1")
    assert "--minutes" in td("--minutes", "-1")
    assert "leave out reward" in td("--option", "shaping={empty:1}")
    assert "CPU only" in td("--device", "cuda")
    assert "is not available" in refusal(capsys, "train_tictactoe", "--device", "abacus")
    script("train_2048_td", "--out", "run", "--steps", 100, "--option", "size=2", "--episodes", 1)
    before = run_file("run")
    assert "already holds a run" in td()
    assert "can't resume with size" in td("--resume", "--option", "size=3")
    assert "another script" in refusal(capsys, "train_2048", "--out", "run", "--resume")
    assert run_file("run") == before


@pytest.mark.skipif(sys.platform == "win32", reason="its process never ends under Wine")
def test_compare_peers_times_whatever_is_installed():
    shown = python(EXAMPLES / "compare_peers.py", "tic-tac-toe", "--seconds", 0.01, "--json")
    results = json.loads(shown.stdout)["results"]
    assert results["tic-tac-toe, one env"]["OpenSpiel"] > 0
    assert all("tic-tac-toe" in name and row["grid_envs"] > 0 for name, row in results.items())


def test_our_search_plays_whole_games_against_open_spiel():
    assert sum(json.loads(script("compare_peers", "--duel", 2)).values()) == 4


def test_minari_records_twice_and_overwrites_nothing(tmp_path, monkeypatch, capsys):
    pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    for version, episodes in enumerate((3, 2)):
        shown = script("record_minari", "--env", "TicTacToe-v0", "--episodes", episodes)
        assert f"example-v{version}: {episodes} episodes" in shown
        assert re.search(r"masks have shape \([3-6], 9\)", shown)
    assert "exists" in refusal(capsys, "record_minari", "--name", "grid_envs/example-v1")
    assert "must look like" in refusal(capsys, "record_minari", "--name", "mine")


@pytest.mark.skipif("GRID_ENVS_RAY_PYTHON" not in os.environ, reason="opt-in: needs Ray, and root")
def test_rllib_learns_on_two_nodes():
    script = Path(__file__).with_name("two_node_ray.sh")
    arguments = [os.environ["GRID_ENVS_RAY_PYTHON"], EXAMPLES / "train_rllib.py"]
    result = subprocess.run(
        ["unshare", "--net", "bash", script, *arguments],
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert "2 env runners on 2 nodes" in result.stdout, result.stderr
    returns = [float(mean) for mean in re.findall(r"mean return (\S+)", result.stdout)]
    assert returns[-1] > returns[0] + 0.4
