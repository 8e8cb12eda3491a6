"""Store one of each thing that users of the second release keep, with what it does next.

Run it in an empty folder of `tests/stored/`, with that release and then this checkout on
`PYTHONPATH`: `python -m tests.release.write_release_2`.
"""

import functools
import pickle
from pathlib import Path

import gymnasium as gym
from sb3_contrib import MaskablePPO

from grid_envs import agents, multiagent, records, runs
from grid_envs.game2048.agents.td import Learner, Network
from grid_envs.sb3 import RunCallback, SelfPlay, make_vec_env
from tests.release import seeded, writing
from tests.release.learners import LEARNERS, LINES
from tests.release.seeded import BOTH, ENDINGS, FORKED, GOMOKU, MULTI, RENJU, TILES, TTT
from tests.release.tracing import moves_of

SIMULATORS = {
    "2048": (TILES, {"reward": {"score": 0.1, "loss": -3}, "shaping": {"empty": 1}}),
    "2048-hard": ("Grid2048Hard-v0", {"size": [2, 3], "observation": "features"}),
    "tictactoe": (TTT, {}),
    "three": (MULTI, {"reward": ENDINGS, "shaping": BOTH, "observation": "board"}),
    "gomoku": (GOMOKU, {"opening": 5}),
    "renju": (RENJU, {"size": 7, "opening": 20, "observation": "threats"}),
}
CHANGEABLE = ("three-search", "mcts")  # These opponents may get stronger.


def start(name, env_id, family, options, **settings):
    parser = runs.argument_parser(None, name=name, env=env_id, minutes=1)
    args = parser.parse_args(["--out", name, "--steps", "512"])
    return runs.Run.start(args, family, lambda _: options, **settings)


def write_runs():
    from examples import train_alphazero  # That release's own.

    for name, learner in LEARNERS.items():
        learner().learn(256, callback=RunCallback(name))
    train_alphazero.GAMES = 32
    train_alphazero.MaskablePPO = functools.partial(MaskablePPO, policy_kwargs=LINES)
    train_alphazero.train(start("alphazero", TTT, runs.IN_A_ROW, {}))
    run = start("td", TILES, runs.GAME_2048, {"size": [2, 3]}, method="td", optimism=10.0)
    network = Network((2, 3), [[0, 1, 2], [0, 1, 3, 4]], 10.0)
    with run.training("mean score", lambda: network.save("td/weights.npz")) as go_on:
        Learner(network, TILES, size=(2, 3)).learn(2000, 1.0, 0.5, coherence=True, late_starts=0.5)
        go_on(2000)
    expected = {}
    for name in (*LEARNERS, "alphazero", "td"):
        info = runs.read_run(name)
        expected[name] = moves_of(name, info.env_id, info.env_options)
        for unwanted in ("curve.png", ".lock"):
            Path(name, unwanted).unlink(missing_ok=True)
    return expected


def envs_to_pickle():
    """Each env with the options of its first reset."""
    tiles = {"reward": {"score": 0.1, "loss": -5}, "shaping": {"corner": 1, "monotonic": 2}}
    paid = {"reward": ENDINGS, "shaping": BOTH, "gamma": 0.9}
    own = {"reward": {seeded.change: 2, "survival": 1}, "shaping": seeded.first_row}
    same = {"autoreset_mode": "SameStep"}
    pooled = make_vec_env(TTT, 3, seed=0)
    pooled.set_opponent(SelfPlay({"greedy": 1, "perfect": 1, "random": 1}, (0, 0.3)).pool)
    listed = ["greedy", seeded.by_the_view]
    plain = {
        "2048-env": gym.make(TILES, observation="features", undo=True, **tiles),
        "2048-functions": gym.make("Grid2048Hard-v0", size=3, **own),
        "2048-vector": gym.make_vec(TILES, 3, size=3, max_episode_steps=20, **tiles),
        "2048-same-step": gym.make_vec(TILES, 3, observation="exponents", threads=2, **same),
        "2048-sb3": make_vec_env(TILES, 2, seed=0, size=[2, 3], **tiles),
        "2048-pettingzoo": multiagent.env(TILES, size=2),
        "2048-recorded": records.RecordEpisodes(gym.make(TILES, size=2), "games"),
        "tictactoe-env": gym.make(TTT, render_mode="ansi"),
        "tictactoe-vector": gym.make_vec(TTT, 8, opponent="perfect", opening=2),
        "tictactoe-same-step": gym.make_vec(TTT, 3, opponent=None, **same),
        "tictactoe-pool": pooled,
        "tictactoe-model": gym.make(TTT, opponent="alphazero"),
        "three-env": gym.make(MULTI, opponent=listed, seat=2, opening=3, **paid),
        "three-vector": gym.make_vec(MULTI, 8, mask_in_observation=True, **own),
        "three-pettingzoo": multiagent.env(MULTI, **paid),
        "three-recorded": records.RecordEpisodes(gym.make(MULTI), "games"),
        "gomoku-env": gym.make(GOMOKU, opponent="search:nodes=40", size=7, rule="exact"),
        "gomoku-same-step": gym.make_vec(GOMOKU, 2, max_episode_steps=9, **same, **paid),
        "gomoku-sb3": make_vec_env(GOMOKU, 2, seed=0, size=[6, 9], opponent="greedy", **paid),
        "renju-vector": gym.make_vec(RENJU, 3, size=7, opening=12, observation="threats"),
        "renju-pettingzoo": multiagent.env(RENJU, size=7, opponent="greedy", opening=2),
        "three-search": gym.make(MULTI, opponent="search:nodes=20"),
        "mcts": gym.make(TTT, opponent="mcts:model=alphazero,simulations=4"),
    }
    return {name: (env, None) for name, env in plain.items()} | {
        "2048-board": (gym.make(TILES), {"board": seeded.CORNERED}),
        "renju-board": (gym.make(RENJU, size=9, **paid), {"board": FORKED}),
        "gomoku-moves": (gym.make_vec(GOMOKU, 2, size=7), {"moves": [[], [24, 25, 3]]}),
    }


def games_to_record():
    return {
        "2048": (gym.make("Grid2048Hard-v0", size=3, undo=True), None, 0),
        "three": (gym.make(MULTI, opening=2), None, 0),
        "renju": (gym.make(RENJU, size=9, opponent="greedy"), {"board": FORKED}, 0),
        "forfeit": (gym.make(GOMOKU, size=7, rule="exact"), None, 1),
    }


def write_agents():
    kinds = {
        "2048": (TILES, {"size": [2, 3]}, ("random", "greedy")),
        "tictactoe": (TTT, {}, ("random", "greedy", "perfect", "search:nodes=40", "alphazero")),
    }
    expected = {}
    for game, (env_id, options, names) in kinds.items():
        for name in names:
            path = Path(f"{game}-{name.partition(':')[0]}.agent")
            path.write_bytes(pickle.dumps(agents.make(name, gym.make(env_id, **options), seed=0)))
            moves = moves_of(pickle.loads(path.read_bytes()), env_id, options)
            expected[path.name] = {"id": env_id, "options": options, "moves": moves}
    return expected


if __name__ == "__main__":
    writing.write_json("runs.json", write_runs())
    writing.write_pickles(envs_to_pickle(), vector_steps=3, changeable=CHANGEABLE)
    writing.write_simulators(SIMULATORS)
    writing.write_records(games_to_record(), steps=300, five_in_a_row=("renju", "forfeit"))
    writing.write_json("agents.json", write_agents())
    writing.write_episodes(seeded.CASES)
