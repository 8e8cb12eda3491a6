"""`starts`, a list of `blockers`, changing options, and every seat's reward."""

import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from grid_envs import records
from grid_envs.evaluation import evaluate, tournament
from grid_envs.planning import Simulator
from grid_envs.sb3 import LateStarts, make_vec_env
from grid_envs.ui import watch
from tests.driving import assert_same, legal_actions, started

C4 = "ConnectFour-v0"
OPENINGS = [{"moves": [3, 3]}, {"moves": [0]}, {"moves": [6, 5, 4]}]
TILES = [{"board": [[2, 0], [0, 4]]}, {"board": [[8, 8], [0, 2]]}]
BOARDS = [{"board": [0, 2, 1]}, {"board": [5, 0, 5]}]
CASES = [
    (C4, {"opponent": None}, OPENINGS),
    (
        "Gomoku-v0",
        {"opponent": "greedy", "size": 7},
        [{"moves": [24, 25]}, {"board": np.eye(7, k=6, dtype=int)}],
    ),
    ("Grid2048-v0", {"size": 2}, TILES),
    ("Nim-v0", {"opponent": None}, BOARDS),
    ("Pig-v0", {"opponent": None}, [{"moves": [1]}, {"board": [3, 4, 5, 0, 0]}]),
]


@pytest.mark.parametrize(("env_id", "options", "starts"), CASES)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_every_reset_samples_a_start_as_if_it_had_been_named(env_id, options, starts, mode):
    def first(env):
        return env.board.tobytes(), env.action_masks().tobytes()

    expected = {first(started(env_id, start=start, **options)) for start in starts}
    envs = gym.make_vec(env_id, 8, starts=starts, autoreset_mode=mode, **options)
    rng = np.random.default_rng(0)
    envs.reset(seed=0)
    fresh = np.ones(8, bool)
    ended = np.zeros(8, bool)
    seen = []
    for _ in range(60):
        seen += [first(envs.envs[game]) for game in np.flatnonzero(fresh)]
        _, _, terminated, truncated, _ = envs.step(legal_actions(envs.action_masks(), rng))
        fresh = terminated | truncated if mode == "SameStep" else ended
        ended = terminated | truncated
    assert set(seen) == expected and len(seen) > 8


@pytest.mark.parametrize(("env_id", "options", "starts"), CASES)
def test_such_episodes_are_recorded_and_pickled(env_id, options, starts):
    env = records.RecordEpisodes(gym.make(env_id, starts=starts, **options), "games")
    for seed in range(4):
        info = env.reset(seed=seed)[1]
        over = False
        twin = pickle.loads(pickle.dumps(env.unwrapped))
        while not over:
            action = info["action_mask"].argmax()
            *_, over, _, info = result = env.step(action)
            assert_same(twin.step(action), result)
        *_, end = records.load(f"games/episode-{seed:06d}.json").replay()
        assert_same(end.board, env.unwrapped.board)
        assert_same(twin.reset(), env.unwrapped.reset())


def test_a_named_start_wins_and_an_empty_one_is_an_ordinary_reset():
    assert started(C4, start={"moves": [1]}, starts=OPENINGS).moves == [1]
    lengths = {
        len(started(C4, seed, starts=[{}, {"moves": [3]}], opening=4, opponent=None).moves)
        for seed in range(20)
    }
    assert lengths == {1, 4}
    sums = {
        started("Grid2048-v0", seed, size=2, starts=[{}, TILES[1]]).board.sum()
        for seed in range(20)
    }
    assert 18 in sums and 4 in sums


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_openings_is_read_as_people_type_it(encoding):
    text = "# Mine\r\n\r\nH8, i9 j10  # diagonal\r\n1. h8 2.I9\r\n  h8i9j10\r\na1;A10\t\r\n"
    Path("book.txt").write_bytes(text.encode(encoding))
    starts = gym.make("Gomoku-v0", starts="book.txt").unwrapped.starts
    assert [start["moves"] for start in starts] == [
        [112, 128, 144],
        [112, 128],
        [112, 128, 144],
        [0, 135],
    ]


@pytest.mark.parametrize(
    ("env_id", "text", "words"),
    [
        (C4, "4453\n\n# a comment\n4 4 4 4 4 4 4", "line 4: .*column 4 is full"),
        (C4, "4 8", "line 1: move 2 is '8'"),
        ("Gomoku-v0", "h8\nh8 h16", "line 2: move 2 is 'h16'"),
        ("TicTacToe-v0", "a1 b1 a2 b2 a3", "line 1: .*already decided"),
        ("Nim-v0", "1 115", "line 1: move 2 is '115'"),
        ("Grid2048-v0", "up", "line 1: .*'board'"),
        (C4, "# nothing", "1 to 1,000,000 starts"),
    ],
)
def test_a_bad_opening_is_named_by_its_line(env_id, text, words):
    Path("book.txt").write_text(text)
    with pytest.raises(ValueError, match=words):
        gym.make(env_id, starts="book.txt")


def test_evaluations_and_tournaments_go_through_them_from_every_seat():
    options = {"starts": OPENINGS}
    games = evaluate(C4, "greedy", 8, options=options, record="one").games
    assert [(game["start"], game["seat"]) for game in games] == [
        (j // 2 % 3, j % 2) for j in range(8)
    ]
    standings = tournament(
        C4, ["random", "greedy", "mcts:simulations=2"], 4, options=options, record="all"
    )
    assert [game["start"] for game in standings.games] == [0, 0, 1, 1] * 3
    for folder, listed in (("one", games), ("all", standings.games)):
        for number, game in enumerate(listed):
            moves = OPENINGS[game["start"]]["moves"]
            assert (
                records.load(f"{folder}/episode-{number:06d}.json").actions[: len(moves)] == moves
            )
    again = watch(C4, "greedy", games[5]["seed"], seat=1, options=options, every_frame=False)
    assert again.actions == records.load("one/episode-000005.json").actions


def test_a_start_that_the_opponent_wins_at_once_is_a_loss():
    options = {"starts": [{"moves": [0, 3, 1, 4]}]}
    games = evaluate("TicTacToe-v0", "greedy", 2, options=options, opponent="perfect").games
    assert [(game["steps"], game["winner"]) for game in games] == [(1, 0), (0, 0)]


def blockers(boards):
    return (np.asarray(boards) == -1).sum((1, 2))


def test_a_list_of_blockers_is_drawn_from_and_has_one_space():
    envs = gym.make_vec("Grid2048-v0", 600, blockers=[0, 1, 4, 4])
    envs.reset(seed=0)
    assert np.bincount(blockers(envs.board)) / 600 == pytest.approx(
        [0.25, 0.25, 0, 0, 0.5], abs=0.06
    )
    spaces = [gym.make("Grid2048-v0", blockers=each).observation_space for each in ([0], 1, 0)]
    assert envs.single_observation_space == spaces[0] == spaces[1] != spaces[2]
    sim = Simulator("Grid2048-v0", blockers=[0, 1, 4, 4])
    states = sim.from_env(envs)
    after = sim.sample(sim.step(states, sim.masks(states).argmax(1))[0], np.random.default_rng(0))
    assert_same(blockers(sim.boards(after)), blockers(envs.board))


@pytest.mark.parametrize("wrap", [lambda env: env, LateStarts])
def test_changed_blockers_hold_from_each_games_next_episode(wrap):
    env = wrap(make_vec_env("Grid2048-v0", 16, seed=0, size=3, blockers=[0]))
    rng = np.random.default_rng(0)
    env.reset()
    env.set_attr("blockers", [2])
    renewed = np.zeros(16, bool)
    for _ in range(200):
        renewed |= env.step(legal_actions(np.array(env.env_method("action_masks")), rng))[2]
        assert_same(blockers(env.get_attr("board")), 2 * renewed)
    assert renewed.all()
    with pytest.raises(ValueError, match="spaces would"):
        env.set_attr("blockers", 0)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_other_rules_truncate_the_games_under_way(mode):
    envs = gym.make_vec("Gomoku-v0", 4, size=6, opponent=None, autoreset_mode=mode)
    envs.reset(seed=0)
    envs.step([0] * 4)
    envs.set_attr("k", 3)
    assert envs.get_attr("k") == (3,) * 4
    _, rewards, terminated, truncated, _ = envs.step([1] * 4)
    assert truncated.all() and not (terminated.any() or rewards.any())
    moves = [0] * (mode == "NextStep") + [0, 6, 1, 7, 2]
    assert [envs.step([move] * 4)[2].all() for move in moves] == [False] * (len(moves) - 1) + [True]


@pytest.mark.parametrize("copy", [True, False])
def test_a_game_that_other_rules_truncate_ends_on_its_own_observation_and_info(copy):
    envs = gym.make_vec("Grid2048-v0", 2, autoreset_mode="SameStep", copy=copy)
    envs.reset(seed=0, options={"board": [[4, 4, 0, 0]] * 4})
    observations, rewards, _, _, info = pickle.loads(pickle.dumps(envs.step([3, 1])))
    assert rewards.all()
    envs.set_attr("four_probability", 0.5)
    envs.set_attr("four_probability", 0.25)
    for twin in (pickle.loads(pickle.dumps(envs)), envs):
        _, rewards, terminated, truncated, last = twin.step([0, 0])
        assert truncated.all() and not (terminated.any() or rewards.any())
        assert_same(np.stack(last["final_obs"]), observations)
        assert last["final_info"]["score"].tolist() == info["score"].tolist() == [32, 32]
        assert not last["score"].any()


def test_every_seat_is_rewarded_in_every_form():
    options = {"players": 4, "size": 5, "opponent": None}
    moves = [0, 5, 10, 15, 1, 6, 11, 16]
    rewards = [1, -1 / 3, -1 / 3, -1 / 3]
    env = started("MultiTicTacToe-v0", start={"moves": moves}, **options)
    assert env.step(2)[4]["rewards"] == pytest.approx(rewards)
    assert env.reset()[1]["rewards"].tolist() == [0] * 4
    envs = gym.make_vec("MultiTicTacToe-v0", 2, autoreset_mode="SameStep", **options)
    envs.reset(options={"moves": moves})
    assert envs.step([2, 24])[4]["final_info"]["rewards"] == pytest.approx(
        np.array([rewards, [0] * 4])
    )
    bonus = {"outcome": 1, lambda before, actions, after, info: 0.0 + actions: 1}
    sb3 = make_vec_env("MultiTicTacToe-v0", 2, reward=bonus, **options)
    sb3.set_options({"moves": moves})
    sb3.reset()
    won, going = sb3.step(np.array([2, 24]))[3]
    assert won["rewards"] == pytest.approx([3, *rewards[1:]]) and going["rewards"].tolist() == [
        24,
        0,
        0,
        0,
    ]
    assert "rewards" not in gym.make("TicTacToe-v0").reset()[1]
