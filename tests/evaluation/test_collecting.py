import gymnasium as gym
import numpy as np
import pytest

from grid_envs import agents, records
from grid_envs.evaluation import collect, evaluate
from tests.driving import assert_same

NAMES = [
    "observations",
    "masks",
    "actions",
    "rewards",
    "seats",
    "terminated",
    "truncated",
    "episodes",
]


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Grid2048-v0", {"size": 3, "observation": "features", "shaping": {"empty": 1}}),
        ("ConnectFour-v0", {"opponent": "greedy", "opening": 2}),
        ("MultiTicTacToe-v0", {"opponent": None}),
        ("Pig-v0", {"opponent": "random"}),
    ],
)
def test_the_rows_are_those_of_a_users_own_loop(env_id, options, monkeypatch):
    monkeypatch.setattr("grid_envs.evaluation.batch_runner.BATCH", 2)
    rows, players = [], gym.make(env_id).unwrapped.engine.options.players
    for game in range(7):
        env = gym.make(
            env_id, **options, **({"seat": game % players} if options.get("opponent") else {})
        )
        (seen, info), over = env.reset(seed=10**7 + game), False
        agent = agents.make("greedy", env, 10**7 + game)
        while not over:
            before = seen, info["action_mask"] == 1, (action := agent.act(env))
            seat = info.get("seat", 0)
            seen, reward, over, truncated, info = env.step(action)
            rows.append((*before, reward, seat, over, truncated, game))
    expected = dict(zip(NAMES, map(np.array, zip(*rows, strict=True)), strict=True))
    assert_same(collect(env_id, "greedy", 7, 1, options=options), expected)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [("Grid2048-v0", {"reward": "log_score"}), ("Othello-v0", {"observation": "board"})],
)
def test_a_record_gives_the_same_rows(env_id, options):
    rows = collect(env_id, "greedy", 1, options=options, opponent=None)
    if env_id == "Othello-v0":
        record = records.Record(env_id, {}, rows["actions"].tolist())
    else:
        evaluate(env_id, "greedy", 1, record="games")
        record = records.load("games/episode-000000.json")
    assert_same(record.arrays(**options), rows)
    with pytest.raises(ValueError, match="leave out opponent"):
        record.arrays(opponent="gomocup:program")


def test_the_finals_are_where_each_game_ended(monkeypatch):
    monkeypatch.setattr("grid_envs.evaluation.batch_runner.BATCH", 2)
    rows = collect("TicTacToe-v0", "random", 5, opponent=None, finals=True)
    env = gym.make("TicTacToe-v0", opponent=None)
    for game in range(5):
        seen, info = env.reset(options={"moves": rows["actions"][rows["episodes"] == game][:-1]})
        seen, *_, info = env.step(rows["actions"][rows["episodes"] == game][-1])
        assert_same(rows["final_observations"][game], seen)
        assert_same(rows["final_masks"][game], info["action_mask"] == 1)


def test_a_stopped_game_is_truncated_and_a_size_that_cannot_fit_is_refused(monkeypatch):
    rows = collect("Grid2048-v0", "random", 2, max_steps=3)
    assert rows["truncated"].tolist() == [False, False, True] * 2
    monkeypatch.setattr("grid_envs.support.memory_limit.available", lambda: 2**30)
    with pytest.raises(MemoryError, match="lower episodes"):
        collect("Gomoku-v0", "random", 10**7)
