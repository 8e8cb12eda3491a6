"""Store one of each thing that the third release added, with what it does next.

Run it in an empty folder of `tests/stored/`, with that release and then this checkout on
`PYTHONPATH`: `python -m tests.release.write_release_3`.
"""

import functools
import pickle
from pathlib import Path
from unittest import mock

import gymnasium as gym

import tests.games.samples  # noqa: F401 (registers their IDs)
from grid_envs import agents, multiagent, records, runs
from grid_envs.alphazero import networks
from grid_envs.sb3 import RunCallback, make_vec_env
from tests.release import seeded_3, writing
from tests.release.learners import ALPHAZEROS, LEARNERS_3, LINES
from tests.release.seeded import ENDINGS, GOMOKU, TTT
from tests.release.seeded_3 import CATCH, FOUR, KALAH, NIM, OTHELLO, PIG
from tests.release.tracing import moves_of

SIMULATORS = {
    "four": (FOUR, {"shaping": {"threats": 1}}),
    "othello": (OTHELLO, {}),
    "pig": (PIG, {}),
    "tictactoe": (TTT, {}),
}


def write_runs():
    for name, learner in LEARNERS_3.items():
        learner().learn(256, callback=RunCallback(name, evaluate_every=128, keep=2))
    for name, learner in ALPHAZEROS.items():
        sizes = LINES if "lines" in name else {"width": 4, "blocks": 1}
        small = functools.partial(networks.default_network, **sizes)  # To keep the files tiny.
        with mock.patch("grid_envs.alphazero.learner.default_network", small):
            learner().learn(256, run=name, opponent="random", evaluate_every=128, keep=1)
    expected = {}
    for name in (*LEARNERS_3, *ALPHAZEROS):
        info = runs.read_run(name)
        moves = moves_of(name, info.env_id, info.env_options)
        expected[name] = {"moves": moves, "measure": info.measure, "curve": info.evaluations}
        for unwanted in (*Path(name).rglob("curve.png"), *Path(name).rglob(".lock")):
            unwanted.unlink()
    return expected


def envs_to_pickle():
    """Each env with the options of its first reset."""
    same = {"autoreset_mode": "SameStep"}
    plain = {
        "four-env": gym.make(FOUR, shaping={"threats": 1, "center": 0.5}, reward=ENDINGS),
        "four-starts": gym.make_vec(FOUR, 4, starts=seeded_3.FOUR_STARTS),
        "four-sb3": make_vec_env(FOUR, 2, seed=0, opponent=None),
        "four-recorded": records.RecordEpisodes(gym.make(FOUR), "games"),
        "othello-vector": gym.make_vec(OTHELLO, 3, opponent="greedy", opening=3),
        "othello-pettingzoo": multiagent.env(OTHELLO),
        "tictactoe-vector": gym.make_vec(TTT, 8, opponent=None),
        "tictactoe-model": gym.make(TTT, opponent="alphazero-lines"),
        "gomoku-env": gym.make(GOMOKU, opponent="greedy"),
        "nim-env": gym.make(NIM, shaping={"left": 1}),
        "kalah-same-step": gym.make_vec(KALAH, 3, max_episode_steps=9, **same),
        "pig-vector": gym.make_vec(PIG, 4, starts=seeded_3.PIG_STARTS),
        "catch-env": gym.make(CATCH),
    }
    return {name: (env, None) for name, env in plain.items()} | {
        "four-board": (gym.make(FOUR), seeded_3.FOUR_STARTS[2]),
        "pig-board": (gym.make(PIG), {"board": [3, 3, 0, 0, 0]}),
    }


def games_to_record():
    return {
        "four": (gym.make(FOUR), seeded_3.FOUR_STARTS[2], 0),
        "othello": (gym.make(OTHELLO, opponent="greedy", opening=3), None, 0),
        "othello-forfeit": (gym.make(OTHELLO), None, 0.3),
        "pig": (gym.make(PIG), None, 0),
        "catch": (gym.make(CATCH), None, 0),
    }


def write_agents():
    """`mcts` may get stronger, so its moves are not kept."""
    kinds = {FOUR: ("greedy", "mcts:simulations=8", "alphazero-four"), NIM: ("greedy",)}
    expected = {}
    for env_id, names in kinds.items():
        for name in names:
            path = Path(f"{env_id.removesuffix('-v0').lower()}-{name.partition(':')[0]}.agent")
            path.write_bytes(pickle.dumps(agents.make(name, gym.make(env_id), seed=0)))
            moves = moves_of(pickle.loads(path.read_bytes()), env_id, {})
            expected[path.name] = {"id": env_id, "moves": None if "mcts" in name else moves}
    return expected


if __name__ == "__main__":
    writing.write_json("runs.json", write_runs())
    writing.write_pickles(envs_to_pickle(), vector_steps=6)
    writing.write_simulators(SIMULATORS)
    writing.write_records(games_to_record(), steps=100)
    writing.write_json("agents.json", write_agents())
    writing.write_episodes(seeded_3.CASES)
