"""Wins by continuous fours in a search with a model, and the openings of self-play."""

import numpy as np
import pytest
from renju.check_forbid import get_foul_type

from grid_envs.agents import MCTS
from grid_envs.alphazero.random_games import openings
from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.position import TURN
from grid_envs.inarow.dynamics import InARowDynamics
from tests.driving import started
from tests.inarow import reference

SIDE = 15
WINDOWS = reference.windows(SIDE, SIDE, 5)
LINES = list(reference.lines(SIDE, SIDE))


def knows_nothing(observations, masks):
    return np.zeros(masks.shape), np.zeros(len(masks))


def winning_cells(board, seat, rule):
    found = set()
    for window in WINDOWS:
        marks = [board[row][col] for row, col in window]
        if marks.count(seat + 1) == 4 and 0 in marks:
            row, col = window[marks.index(0)]
            board[row][col] = seat + 1
            if reference.winner(board, 5, rule, LINES) == seat:
                found.add((row, col))
            board[row][col] = 0
    return found


def is_foul(board, seat, rule, row, col):
    return rule == "renju" and seat == 0 and get_foul_type(board, row, col) != 0


def fours_to_win(board, seat, rule, next_move):
    """Play an attack out by the reference rules, and fail if the defender ever has a way out."""
    fours = 0
    while not winning_cells(board, seat, rule):
        row, col = divmod(next_move(board, seat), SIDE)
        assert board[row][col] == 0 and not is_foul(board, seat, rule, row, col)
        board[row][col] = seat + 1
        fours += 1
        threats = winning_cells(board, seat, rule)
        assert threats and not winning_cells(board, 1 - seat, rule)
        row, col = min(threats)
        if not is_foul(board, 1 - seat, rule, row, col):
            board[row][col] = 2 - seat
    return fours


@pytest.mark.parametrize(
    "rule", ["freestyle", "renju", pytest.param("exact", marks=pytest.mark.slow)]
)
def test_every_win_that_is_claimed_is_real(rule):
    dynamics = InARowDynamics(make_options("Gomoku-v0", rule=rule))
    rulebook = dynamics.rulebook
    rng = np.random.default_rng(0)

    def choices(method, positions):
        """A method's moves. -1 stands for the random moves that take the place of `NO_MOVE`."""
        seeds = rng.integers(2**64, size=(4, len(positions)), dtype=np.uint64)
        moves = np.array([rulebook.suggestions(method, positions, each) for each in seeds])
        return np.where((moves == moves[0]).all(axis=0), moves[0], -1)

    def next_move(board, seat):
        position = rulebook.from_shown(np.array([board]), np.array([seat]))
        (move,) = choices("decided_move", position).tolist()
        assert move >= 0
        return move

    boards = np.zeros((3000, SIDE, SIDE), np.int8)
    boards[:, :9, 3:12] = rng.choice(3, (3000, 9, 9), p=[0.72, 0.14, 0.14])
    positions = rulebook.from_shown(boards, rng.integers(2, size=len(boards)))
    positions = positions[rulebook.fields(positions)["legal"].any(axis=1)]
    positions = positions[choices("forced_move", positions) < 0]
    claimed = positions[choices("decided_move", positions) >= 0][:150]

    starts = zip(rulebook.shown(claimed).tolist(), claimed[:, TURN].tolist(), strict=True)
    lengths = [fours_to_win(board, seat, rule, next_move) for board, seat in starts]
    assert len(lengths) == 150 and {1, 2, 3, 4} <= set(lengths)


def cells(names):
    return [(int(name[1:]) - 1) * SIDE + ord(name[0]) - ord("a") for name in names.split()]


def position(env_id, black, white):
    board = np.zeros((SIDE, SIDE), np.int8)
    board.flat[cells(black)] = 1
    board.flat[cells(white)] = 2
    return started(env_id, start={"board": board}, opponent=None)


def test_one_simulation_finds_a_four_that_also_makes_an_open_three():
    env = position("Gomoku-v0", black="e8 f8 g8 h9 h10", white="d8 a1 c1 o1 o15")
    agent = MCTS(knows_nothing, simulations=1)
    assert [agent.act(env)] == cells("h8")
    for _ in range(5):
        *_, info = env.step(agent.act(env))
    assert info["winner"] == 0


def test_a_four_is_not_forced_if_its_block_makes_a_four_too():
    env = position("Gomoku-v0", black="e8 f8 g8 h9 h10 i4", white="d8 i5 i6 i7 o1 o15")
    moves = {MCTS(knows_nothing, simulations=1, seed=seed).act(env) for seed in range(5)}
    assert len(moves) > 1


@pytest.mark.parametrize(("env_id", "wins"), [("Renju-v0", True), ("Gomoku-v0", False)])
def test_white_wins_by_a_four_whose_block_is_forbidden(env_id, wins):
    env = position(env_id, black="f8 g8 h9 h10 c3", white="d4 e5 f6 o1")
    moves = {MCTS(knows_nothing, simulations=1, seed=seed).act(env) for seed in range(5)}
    assert (moves == set(cells("g7"))) == wins


def test_self_play_meets_the_edges_in_five_in_a_row():
    dynamics = InARowDynamics(make_options("Gomoku-v0"))
    positions = openings(dynamics, 3, np.random.default_rng(0))
    boards = dynamics.rulebook.shown(positions)
    counts = np.count_nonzero(boards, axis=(1, 2))
    is_central = np.count_nonzero(boards[:, 5:10, 5:10], axis=(1, 2)) == counts
    assert boards.any(axis=0).all() and 0.5 < is_central[counts == 3].mean() < 0.6
    assert np.array_equal(positions[:, TURN], counts % 2)
    assert np.bincount(counts).tolist() == [len(boards) // 4] * 4


def test_a_users_own_starts_stay_where_they_are():
    dynamics = InARowDynamics(make_options("Gomoku-v0", starts=[{"moves": [0]}]))
    boards = dynamics.rulebook.shown(openings(dynamics, 1, np.random.default_rng(0)))
    assert (boards[:, 0, 0] == 1).all()
