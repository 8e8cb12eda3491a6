"""Store one of each thing that users of the first release keep, with what it does next.

Run it in an empty folder of `tests/stored/`, with that release and this folder on `PYTHONPATH`.
"""

import json
import pickle
import shutil
from pathlib import Path

import gymnasium as gym
from behaviour import continuation, outputs, step
from grid_envs.agents.td import Learner, Network
from sb3_contrib import MaskablePPO

from grid_envs import agents, multiagent, records, runs
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import BoardCNN, NTuplePolicy, PerCellPolicy, SelfPlay, make_vec_env, train

PPO = {"n_envs": 8, "n_steps": 8, "batch_size": 64, "learning_rate": (1e-2, 1e-3)}
CNN = {
    "features_extractor_class": BoardCNN,
    "features_extractor_kwargs": {"features_dim": 8, "channels": 2},
    "net_arch": [],
}
RUNS = {  # The script that resumes it, its ID, options, settings, policy and policy_kwargs.
    "ntuple": (
        "train_2048",
        "Grid2048-v0",
        {"size": [2, 3], "observation": "afterstates", "reward": "survival"},
        {"policy": "ntuple"},
        NTuplePolicy,
        {"tuples": [[0, 1, 2], [0, 1, 3, 4]]},
    ),
    "mlp": (
        "train_2048",
        "Grid2048-v0",
        {"size": 2, "observation": "planes", "reward": "log_score"},
        {"policy": "mlp"},
        "MlpPolicy",
        {"net_arch": [8]},
    ),
    "cnn": (
        "train_2048",
        "Grid2048-v0",
        {"size": 2, "observation": "planes", "reward": "log_score"},
        {"policy": "cnn"},
        "MlpPolicy",
        CNN,
    ),
    "cells": (
        "train_tictactoe",
        "TicTacToe-v0",
        {"observation": "threats"},
        {},
        PerCellPolicy,
        {"width": 8},
    ),
}


def start(name, env_id, options, settings):
    parser = runs.argument_parser(None, name=name, env=env_id, minutes=1)
    family = runs.GAME_2048 if "2048" in env_id else runs.IN_A_ROW
    args = parser.parse_args(["--out", name, "--steps", "512"])
    return runs.Run.start(args, family, lambda _: options, **settings)


def result(folder, env_id, options):
    figures = evaluate(env_id, folder, 20, options=options, optimum=False)
    return {key: figures[key] for key in ("mean_score", "wins", "mean_steps") if key in figures}


def write_runs():
    expected = {}
    for name, (script, env_id, options, settings, policy, kwargs) in RUNS.items():
        model = train(start(name, env_id, options, settings), policy, policy_kwargs=kwargs, **PPO)
        expected[name] = {"script": script, "outputs": outputs(model, env_id, options)}
    run = start("td", "Grid2048-v0", {"size": [2, 3]}, {"method": "td", "optimism": 10.0})
    network = Network((2, 3), [[0, 1, 2], [0, 1, 3, 4]], 10.0)
    with run.training("mean score", lambda: network.save("td/weights.npz")) as go_on:
        Learner(network, "Grid2048-v0", size=(2, 3)).learn(2000, 1.0, 0.5, coherence=True)
        go_on(2000)
    expected["td"] = {"script": "train_2048_td"}
    for name, each in expected.items():
        info = runs.read_run(name)
        each["result"] = result(name, info.env_id, info.env_options)
        for unwanted in ("curve.png", ".lock"):
            Path(name, unwanted).unlink(missing_ok=True)
    return expected


def envs_to_pickle():
    shaped = {"undo": True, "shaping": {"empty": 1, "smooth": 2}, "reward": "log_score"}
    small = {"size": 7, "shaping": {"threats": 1, "center": 1}, "observation": "threats"}
    board = gym.make("TicTacToe-v0", observation="threats")
    rivals = [agents.make("greedy", board), agents.make("search:nodes=50", board)]
    model = MaskablePPO.load("cells/model.zip")
    pooled = make_vec_env("TicTacToe-v0", 2, seed=0, observation="threats")
    pooled.set_opponent(SelfPlay({"greedy": 1, "perfect": 1, "random": 1}).pool)
    return {
        "2048-env": gym.make("Grid2048Hard-v0", render_mode="ansi", **shaped),
        "2048-vector": gym.make_vec("Grid2048-v0", 3, size=3, max_episode_steps=20),
        "2048-same-step": gym.make_vec("Grid2048-v0", 3, size=2, autoreset_mode="SameStep"),
        "2048-sb3": make_vec_env("Grid2048-v0", 2, seed=0, size=2),
        "2048-recorded": records.RecordEpisodes(gym.make("Grid2048-v0", size=2), "games"),
        "inarow-env": gym.make("Renju-v0", opponent="greedy", opening=2, **small),
        "inarow-vector": gym.make_vec("MultiTicTacToe-v0", 3, opponent=rivals),
        "inarow-model": gym.make("TicTacToe-v0", opponent=agents.make(model.policy, board)),
        "inarow-pool": pooled,
        "inarow-pettingzoo": multiagent.env("MultiTicTacToe-v0"),
        "inarow-recorded": records.RecordEpisodes(gym.make("TicTacToe-v0"), "games"),
    }


def write_pickles():
    expected = {}
    for name, env in envs_to_pickle().items():
        env.reset() if hasattr(env, "env_method") else env.reset(seed=7)
        step(env)
        Path(f"{name}.pickle").write_bytes(pickle.dumps(env))
        if name in ("2048-env", "2048-vector", "inarow-env", "inarow-vector"):
            Path(f"{name}.state").write_bytes(pickle.dumps(env.unwrapped.get_state()))
        expected[name] = continuation(pickle.loads(Path(f"{name}.pickle").read_bytes()))
    shutil.rmtree("games")
    return expected


if __name__ == "__main__":
    behaviour = {"runs": write_runs(), "pickles": write_pickles()}
    Path("behaviour.json").write_text(json.dumps(behaviour) + "\n")
