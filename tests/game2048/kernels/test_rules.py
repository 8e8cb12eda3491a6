import itertools
from collections import Counter

import gymnasium as gym
import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.game2048.agents.greedy import afterstates
from grid_envs.game2048.boards import to_tiles
from grid_envs.game2048.game import BLOCKER_MODES, Game2048
from grid_envs.game2048.kernels import rules
from grid_envs.game2048.kernels.rules import MERGES
from tests.driving import IDS_2048, episode, quick_or_slow, started
from tests.game2048 import reference
from tests.game2048.variants import variants

UP, RIGHT, DOWN, LEFT, UNDO = range(5)
# By default, each merge and each blocker mode is tried, but not each pair of them.
every_rule = pytest.mark.parametrize(
    ("merge", "mode"),
    quick_or_slow(
        [("classic", "sliding"), ("cascade", "fixed"), ("far_first", "fixed")],
        itertools.product(MERGES, BLOCKER_MODES),
    ),
)


def tiles(text):
    return [{".": 0, "#": -1}.get(word) if word in ".#" else int(word) for word in text.split()]


def on_top_row(text, **options):
    row = tiles(text)
    board = [row, [0] * 4, [0] * 4, [0] * 4]
    return started("Grid2048-v0", start={"board": board}, blockers=row.count(-1), **options)


@pytest.mark.parametrize(
    ("line", "classic", "far_first", "cascade"),
    [
        ("2 2 2 2", ("4 4 . .", 8), ("4 4 . .", 8), ("8 . . .", 16)),
        ("2 2 4 8", ("4 4 8 .", 4), ("4 4 8 .", 4), ("16 . . .", 28)),
        (". 8 8 8", ("16 8 . .", 16), ("8 16 . .", 16), ("16 8 . .", 16)),
        ("2 . 2 2", ("4 2 . .", 4), ("2 4 . .", 4), ("2 4 . .", 4)),
        ("4 2 . 2", ("4 4 . .", 4), ("4 4 . .", 4), ("8 . . .", 12)),
    ],
)
def test_documented_merges(line, classic, far_first, cascade):
    expected = {"classic": classic, "far_first": far_first, "cascade": cascade}
    for merge, (row, score) in expected.items():
        board, gain = on_top_row(line, merge=merge).afterstate(LEFT)
        assert (board[0].tolist(), gain) == (tiles(row), score)


@pytest.mark.parametrize(
    ("line", "sliding", "fixed"),
    [
        (". # 2 2", "# 4 . .", ". # 4 ."),
        ("2 # . 2", "2 # 2 .", "2 # 2 ."),
        (". # # 4", "# # 4 .", ". # # 4"),
    ],
)
def test_documented_blockers(line, sliding, fixed):
    for mode, row in (("sliding", sliding), ("fixed", fixed)):
        assert on_top_row(line, blocker_mode=mode).afterstate(LEFT)[0][0].tolist() == tiles(row)


@every_rule
@pytest.mark.parametrize("length", [2, 3, 4, pytest.param(5, marks=pytest.mark.slow)])
def test_every_short_line_in_every_direction(merge, mode, length):
    """Five kinds of tile are enough for every pattern of equal and doubling neighbours."""
    lines = np.array(list(itertools.product(range(-1, 6), repeat=length)), np.int8)
    expected = [reference.move_line(line, merge, mode) for line in to_tiles(lines).tolist()]
    for action in range(4):
        vertical, order = action in (UP, DOWN), -1 if action in (RIGHT, DOWN) else 1
        size = (length, 2) if vertical else (2, length)
        record = Game2048(size=size, merge=merge, blocker_mode=mode).rules
        boards = np.repeat(lines[:, None, ::order], 2, 1)
        boards = np.ascontiguousarray(boards.swapaxes(1, 2) if vertical else boards)
        flat = boards.reshape(len(lines), -1)
        can_move = [bool(rules.shifts(record, board) >> action & 1) for board in flat]
        scores = [rules.slide(record, board, action) for board in flat]
        after = to_tiles(boards[:, ::order, 0] if vertical else boards[:, 0, ::order])
        assert after.tolist() == [line for line, _ in expected]
        assert scores == [2 * score for _, score in expected]
        assert can_move == (after != to_tiles(lines)).any(1).tolist()


@every_rule
def test_packed_path_equals_the_general_rule_on_every_row(merge, mode):
    """Each row of blockers, gaps and tiles up to 131072 appears, across and down."""

    rows = np.array(list(itertools.product(range(-1, 18), repeat=4)), np.int8)
    rows = np.random.default_rng(0).permutation(np.vstack([rows, rows[:3]]))
    across = rows.reshape(-1, 4, 4)
    boards = np.concatenate([across, across.swapaxes(1, 2)]).reshape(-1, 16)
    engine = make_engine(
        make_options("Grid2048-v0", merge=merge, blocker_mode=mode, observation="exponents"),
        len(boards),
    )
    engine.batch.boards[:] = boards
    engine.look(engine.new_report())
    assert engine.batch.legal.tolist() == [
        rules.shifts(engine.game.rules, board) for board in boards
    ]
    after, gains = afterstates(engine, np.arange(len(boards)))
    for action in range(4):
        general = boards.copy()
        scores = np.array([rules.slide(engine.game.rules, board, action) for board in general])
        assert np.array_equal(after[:, action], general)
        assert np.array_equal(gains[:, action].clip(min=0), scores)


def test_the_largest_tile_can_be_made():
    board = [[65536, 65536, 4, 2], [0] * 4, [0] * 4, [0] * 4]
    env = started("Grid2048-v0", start={"board": board})
    observation, reward, _, _, info = env.step(LEFT)
    assert (reward, info["max_tile"], env.board[0, 0]) == (131072,) * 3
    assert observation[17, 0, 0] == 1
    assert env.observation_space.contains(observation)


def check_game(env, seed, limit=400):
    options, board, score = env.engine.game, env.board.tolist(), 0
    assert np.sum(env.board > 0) == options.start_tiles
    assert env.action_masks().tolist() == reference.legal(board, options)
    for action, step in itertools.islice(episode(env, seed), limit):
        observation, reward, terminated, truncated, info = step
        after, gain = reference.move(board, action, options.merge, options.blocker_mode)
        board, score = env.board.tolist(), score + gain
        spawned = env.board != after
        assert np.array(after)[spawned].tolist() == [0]
        assert env.board[spawned].item() in (2, 4)
        legal = reference.legal(board, options)
        assert (reward, terminated, truncated) == (gain, not any(legal), False)
        assert info["action_mask"].tolist() == ([1] * 4 if terminated else legal)
        assert (info["score"], info["max_tile"]) == (score, max(map(max, board)))
        assert np.sum(env.board == -1) == options.blockers
        assert env.observation_space.contains(observation)


@pytest.mark.parametrize("env_id", IDS_2048)
def test_whole_games_match_the_reference(env_id):
    for seed in range(5):
        check_game(started(env_id, seed), seed, limit=None)


@given(variants, st.sampled_from(Game2048.OBSERVATIONS), st.integers(0, 2**70))
def test_any_options_match_the_reference(variant, observation, seed):
    check_game(started("Grid2048-v0", seed, observation=observation, **variant), seed, limit=150)


def test_classic_rule_matches_open_spiel():
    rng, env, compared = np.random.default_rng(0), started("Grid2048-v0"), 0
    for _ in range(10):
        state = pyspiel.load_game("2048").new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(rng.choice(state.legal_actions()))
                continue
            env.reset(options={"board": np.array(state.observation_tensor(0), int).reshape(4, 4)})
            # OpenSpiel's `legal_actions` omits merging a tile that has just merged, though it
            # plays such moves correctly. So compare what each move does.
            for action in range(4):
                child, (board, gain) = state.child(action), env.afterstate(action)
                assert board.ravel().tolist() == child.observation_tensor(0)
                assert gain == child.returns()[0] - state.returns()[0]
                assert env.action_masks()[action] == (board != env.board).any()
            state.apply_action(rng.choice(state.legal_actions()))
            compared += 1
    assert compared > 500


@pytest.mark.parametrize("cols", [4, 5])
def test_one_tile_spawns_uniformly_after_merges_on_a_crowded_board(cols):

    board = [[2, 2, 4, 4, 32], [8, 16, 8, 16, 8], [32, 32, 64, 128, 2], [2, 4, 2, 4, 8]]
    board, games = [row[:cols] for row in board], 30_000
    envs = gym.make_vec("Grid2048-v0", games, size=(4, cols), four_probability=0.25)
    envs.reset(seed=0, options={"board": board})
    envs.step(np.full(games, LEFT))
    new = envs.board != reference.move(board, LEFT)[0]
    assert (new.sum((1, 2)) == 1).all()
    counts = Counter(zip(new.reshape(games, -1).argmax(1), envs.board[new], strict=True))
    assert len(counts) == 6
    for (_, tile), count in counts.items():
        expected = games / 3 * (0.25 if tile == 4 else 0.75)
        assert abs(count - expected) < 4 * expected**0.5


def test_walls_never_leave_a_new_game_without_a_move():
    env = started("Grid2048-v0", size=3, blockers=7, start_tiles=1, blocker_mode="fixed")
    for _ in range(200):
        env.reset()
        assert any(reference.legal(env.board.tolist(), env.engine.game))
