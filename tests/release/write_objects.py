"""Pickle the rarer objects of a release, which the other scripts here leave out.

Run it in an empty folder of `tests/stored/`, with that release's `grid_envs` and this checkout's
`tests` on `PYTHONPATH`:
 `python -m tests.release.write_objects NUMBER`, where NUMBER is 1, 2 or 3.
"""

import gzip
import importlib
import json
import pickle
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

TTT = "TicTacToe-v0"
TILES = "Grid2048-v0"
SMALL = {"size": [2, 3]}


def store(name, thing):
    Path(f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(thing), mtime=0))


def stored(name):
    return pickle.loads(gzip.decompress(Path(f"{name}.pickle.gz").read_bytes()))


def write_2048_agents(package, greedy, perfect):
    """Each release kept these agents in other modules."""

    def member(module, name):
        return getattr(importlib.import_module(f"grid_envs.{package}.{module}"), name)

    network = member("network", "Network")((2, 3), [[0, 1, 2]], 10.0)
    network.weights[:50, 0] = np.arange(50)
    searcher = member("expectimax", "ExpectimaxAgent")(depth=1)
    searcher.network = network
    store("expectimax", searcher)
    store("greedy", member(greedy, "Greedy2048Agent")())
    store("perfect", member(perfect, "Perfect2048Agent")())


def write_ntuple_policy():
    from grid_envs.sb3 import NTuplePolicy

    boards = gym.spaces.Box(-1, 7, (5, 2, 3), np.int8)
    store("ntuple-policy", NTuplePolicy(boards, gym.spaces.Discrete(4), lambda _: 0.1, [[0, 1, 2]]))


def write_envs():
    from sb3_contrib import MaskablePPO

    from grid_envs.sb3 import SelfPlay, make_vec_env
    from tests.release.learners import QUICK, TINY
    from tests.release.subclasses import Counting, Cycling, Scaling
    from tests.release.tracing import trace

    listing = gym.make_vec(TTT, 3, render_mode="ansi_list")
    listing.reset(seed=[5, None, 7])
    listing.set_attr("label", ["a", "b", "c"])
    changed = gym.make_vec(TILES, 3, **SMALL)
    changed.reset(seed=0)
    own = Scaling(Counting(size=3, k=3, opponent=Cycling(2)), 0.5)
    own.reset(seed=0)
    pooled = make_vec_env(TTT, 4, seed=0)
    callback = SelfPlay({"self": 1, "random": 1})
    MaskablePPO("MlpPolicy", pooled, policy_kwargs=TINY, **QUICK).learn(32, callback)
    store("self-play", SelfPlay({"self": 1, "random": 1}, every=7))

    envs = {"listing": listing, "changed": changed, "own": own, "pooled": pooled}
    for env in envs.values():
        trace(env, 2)
    changed.configure(four_probability=0.5)  # The next step truncates the games.
    for name, env in envs.items():
        store(name, env)
    store("sub-env", listing.envs[1])
    store("symmetries", listing.symmetries)
    return {name: trace(stored(name)) for name in envs}


def write_agents():
    from sb3_contrib import MaskablePPO

    from grid_envs import agents
    from grid_envs.sb3 import AfterstatePolicy, LinePolicy, NTuplePolicy, make_vec_env
    from tests.release.learners import LINES, QUICK, OneLayer
    from tests.release.seeded import by_the_view
    from tests.release.subclasses import Cycling
    from tests.release.tracing import moves_of

    def untrained(policy, env_id, options, **settings):
        env = make_vec_env(env_id, 4, **options)
        return MaskablePPO(policy, env, policy_kwargs=settings, **QUICK)

    slides = SMALL | {"observation": "afterstates"}
    players = {
        "afterstate": (
            untrained(AfterstatePolicy, TILES, slides, traits=2, widths=[4]),
            TILES,
            slides,
        ),
        "ntuple": (untrained(NTuplePolicy, TILES, slides, tuples=[[0, 1, 2]]), TILES, slides),
        "lines": (untrained(LinePolicy, TTT, {}, **LINES), TTT, {}),
        "other-rules": (untrained(LinePolicy, TTT, {"rule": "exact"}, **LINES), TTT, {}),
        "module": (OneLayer(27, 10), TTT, {}),
        "function": (by_the_view, TTT, {}),
        "cycling": (Cycling(3), TTT, {}),
        "solved": ("perfect", TILES, SMALL),
    }
    expected = {}
    for name, (source, env_id, options) in players.items():
        may_differ = ["rule"] if name == "other-rules" else []
        agent = agents.make(source, gym.make(env_id, **options), may_differ=may_differ)
        moves_of(agent, env_id, options, steps=2)  # This fills its caches.
        store(name, agent)
        expected[name] = {
            "id": env_id,
            "options": options,
            "moves": moves_of(stored(name), env_id, options),
        }
    store(
        "mcts", agents.MCTS(players["lines"][0].policy, seconds=0.01, curiosity=1.5, discount=-0.9)
    )
    return expected


def write_results():
    from grid_envs import runs
    from grid_envs.evaluation import evaluate, tournament
    from grid_envs.planning import SearchResult, analyse
    from grid_envs.sampling import LegalSampler
    from tests.release.seeded import by_the_view

    env = gym.make(TTT)
    env.reset(seed=0)
    sampler = LegalSampler(seed=0)
    sampler(np.ones((5, 9)))
    store("sampler", sampler)
    store("run-info", runs.RunInfo(TTT, {}, 4, steps=9))
    store("search-result", SearchResult(np.zeros(1, int), np.ones((1, 9)) / 9, np.zeros(1)))
    store("evaluation", evaluate(TTT, "random", 4, optimum=False))
    store("tournament", tournament(TTT, ["random", by_the_view], 4))
    store("analysis", analyse(env, "random", seed=0))
    return {
        "sampler": stored("sampler")(np.ones((5, 9))).tolist(),
        "evaluation": stored("evaluation").games,
        "typical": stored("evaluation").typical_game(),
        "tournament": len(stored("tournament").games),
        "analysis": stored("analysis").table(),
    }


if __name__ == "__main__":
    if sys.argv[1] == "1":
        write_2048_agents("agents", "greedy2048", "perfect2048")
    else:
        write_2048_agents("game2048.agents", "greedy", "perfect")
    write_ntuple_policy()
    if sys.argv[1] == "2":
        from grid_envs.agents.mcts import MctsAgent

        store("mcts", MctsAgent(model=stored("ntuple-policy"), simulations=4, discount=0.9))
    if sys.argv[1] == "3":
        expected = {"envs": write_envs(), "agents": write_agents(), "results": write_results()}
        Path("expected.json").write_text(json.dumps(expected) + "\n")
