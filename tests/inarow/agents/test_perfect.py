import functools
import signal
import threading

import numpy as np
import pytest

from grid_envs.core.envs.factory import solve_game
from grid_envs.inarow.agents import solver
from grid_envs.inarow.agents.perfect import move_values
from grid_envs.inarow.game import InARow
from tests.driving import episode, started
from tests.inarow import reference

ONLY_GAME = np.zeros(1, np.int64)


@pytest.mark.parametrize(("size", "k", "value"), [(3, 3, 0), (4, 4, 0), ((4, 3), 3, 1)])
def test_known_values(size, k, value):
    assert solve_game("TicTacToe-v0", size=size, k=k)["value"] == value


@pytest.mark.parametrize(
    ("size", "rule", "opening"), [((3, 3), "freestyle", 1), ((3, 4), "exact", 5)]
)
def test_every_moves_value_matches_plain_minimax(size, rule, opening):
    (rows, cols), lines = size, list(reference.lines(*size))

    @functools.cache
    def value_of(cell, flat):
        mark = 1 + sum(map(bool, flat)) % 2
        after = (*flat[:cell], mark, *flat[cell + 1 :])
        board = [after[row * cols : (row + 1) * cols] for row in range(rows)]
        if reference.winner(board, 3, rule, lines) >= 0:
            return 1
        return -max((value_of(c, after) for c in range(len(after)) if not after[c]), default=0)

    for seed in range(6):
        env = started("TicTacToe-v0", seed, size=size, rule=rule, opening=opening, opponent=None)
        for _, (_, _, terminated, _, _) in episode(env, seed):
            flat = tuple(env.board.ravel().tolist())
            if not terminated:
                expected = [-2 if flat[c] else value_of(c, flat) for c in range(len(flat))]
                assert move_values(env.engine, ONLY_GAME)[0].tolist() == expected


@pytest.mark.parametrize(
    ("size", "k", "rule"), [((3, 3), 3, "freestyle"), ((3, 4), 3, "exact"), ((4, 3), 4, "exact")]
)
def test_the_table_of_wins_matches_the_reference(size, k, rule):
    table = solver.tables_for(InARow(size, k, rule=rule)).winning
    cells, lines = size[0] * size[1], list(reference.lines(*size))
    boards = (np.arange(2**cells)[:, None] >> np.arange(cells) & 1).reshape(-1, *size).tolist()
    assert table.tolist() == [reference.winner(board, k, rule, lines) == 0 for board in boards]


def test_ctrl_c_stops_the_solver_and_what_it_remembers_stays_right():
    solve_game("TicTacToe-v0")  # Compiles.
    env = started("TicTacToe-v0", size=4, k=4, opponent=None)
    solver.tables_for.cache_clear()
    known = solver.tables_for(env.engine.game).transpositions

    def interrupt_once_it_has_begun():
        while not known[: 3**9].any():
            pass
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_it_has_begun).start()
    with pytest.raises(KeyboardInterrupt):
        move_values(env.engine, ONLY_GAME)
    known_then = np.count_nonzero(known)
    assert move_values(env.engine, ONLY_GAME).tolist() == [[solver.DRAW] * 16]
    assert np.count_nonzero(known) > known_then
