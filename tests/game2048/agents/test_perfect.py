import functools
import itertools

import pytest

from grid_envs import agents
from grid_envs.core.envs.factory import make_options
from grid_envs.core.envs.factory import solve_game as solve
from grid_envs.evaluation import evaluate
from grid_envs.game2048.agents import perfect
from tests.driving import started
from tests.game2048 import reference


@pytest.mark.parametrize(
    ("target", "value"), [(None, 66.964149), (16, 0.962511), (32, 0.082887289)]
)
def test_known_values_of_2x2(target, value):
    assert solve("Grid2048-v0", size=2, target=target)["value"] == pytest.approx(value, abs=1e-6)


def plain_values(options):
    """Memoised expectimax on the reference rules: a new game's value, and a function for moves'."""
    rows, cols = options.size
    spawns = [
        (t, p) for t, p in ((2, 1 - options.four_probability), (4, options.four_probability)) if p
    ]

    def grid(flat):
        return [list(flat[row * cols : (row + 1) * cols]) for row in range(rows)]

    def spawned(flat):
        empty = [cell for cell, tile in enumerate(flat) if not tile]
        return [((*flat[:c], t, *flat[c + 1 :]), p / len(empty)) for c in empty for t, p in spawns]

    @functools.cache
    def move_values(flat):
        values = {}
        for action in itertools.compress(range(4), reference.legal(grid(flat), options)):
            after, gain = reference.move(grid(flat), action, options.merge, options.blocker_mode)
            future = sum(p * value(child) for child, p in spawned(sum(map(tuple, after), ())))
            values[action] = future + (0 if options.target else gain)
        return values

    def value(flat):
        return max([float(max(flat) >= (options.target or 2**99)), *move_values(flat).values()])

    walls = itertools.combinations(range(rows * cols), options.blockers)
    starts = [s for w in walls for s in spawned([-(c in w) for c in range(rows * cols)])]
    starts = [(flat, p) for flat, p in starts if any(reference.legal(grid(flat), options))]
    return sum(p * value(flat) for flat, p in starts) / sum(p for _, p in starts), move_values


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Grid2048Hard-v0", {"size": (2, 3), "merge": "far_first", "target": 32}),
        ("Grid2048Hard-v0", {"size": (3, 2), "blockers": 2, "blocker_mode": "fixed"}),
        ("Grid2048Cascade-v0", {"size": (2, 3), "target": 32}),
        ("Grid2048Twos-v0", {"size": 2}),
    ],
)
def test_variants_match_a_plain_solver(env_id, options):
    expected, _ = plain_values(make_options(env_id, **options).game)
    assert solve(env_id, **options)["value"] == pytest.approx(expected, rel=1e-9)


def test_the_perfect_agent_scores_the_optimum_in_the_env():
    result = evaluate("Grid2048-v0", "perfect", 3000, options={"size": (2, 3)})
    low, high = result["mean_score_interval"]
    assert low < result["optimum"] < high and result["share_of_moves_losing_value"] == 0


@pytest.mark.parametrize("board", [[[16, 0, 2], [16, 2, 32]], [[0, 8, 32], [16, 8, 0]]])
def test_the_perfect_agent_plays_best_on_a_board_that_no_game_reaches(board):
    env = started("Grid2048-v0", start={"board": board}, size=(2, 3), four_probability=0)
    values = plain_values(env.engine.game)[1](sum(map(tuple, board), ()))
    assert min(values.values()) < max(values.values())
    agent = agents.make("perfect", env, seed=0)
    assert [values[agent.act(env)] for _ in range(9)] == pytest.approx([max(values.values())] * 9)
    assert len(agent._solutions) == 2  # It had to solve from this board.


def test_a_damaged_cache_is_rebuilt(tmp_path):
    perfect._latest.clear()
    value = solve("Grid2048-v0", size=2)["value"]
    (path,) = (tmp_path / "cache").iterdir()
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[: size // 2])
    perfect._latest.clear()
    with pytest.warns(UserWarning, match="solving again"):
        assert solve("Grid2048-v0", size=2)["value"] == value
    assert path.stat().st_size == size


@pytest.mark.parametrize(
    ("env_id", "options", "words"),
    [
        ("Grid2048-v0", {}, "at most 9 cells"),
        ("Grid2048-v0", {"size": 3, "undo": True}, "undo=False"),
        ("MultiTicTacToe-v0", {}, "2 players"),
    ],
)
def test_what_cannot_be_solved_is_refused(env_id, options, words):
    with pytest.raises(ValueError, match=words):
        solve(env_id, **options)
