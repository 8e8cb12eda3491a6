"""Finding out what a game offers, such as its kinds of observation, before it is compiled."""

import contextlib
import inspect
import random
import warnings
from collections.abc import Callable, Iterator

import numpy as np

from grid_envs.core.rules.game import CHANCE, OVER, Game, defines
from grid_envs.support.arrays import Array

_GAMES = 10
_MAX_PLIES = 100  # Of each game.
_HAS_WIDE_CELLS: dict[tuple[type, str], bool] = {}  # By the game's class and fields.


def has_default_observation(game: Game) -> bool:
    """Whether a game leaves its observation to `Game`."""
    return not any(defines(game, name) for name in ("observe", "observation_space", "OBSERVATIONS"))


def has_wide_cells(game: Game) -> bool:
    """Whether the board is of uint64, or some random games put numbers on it that float32 rounds.

    The dtype alone can't tell, since NumPy's default for a board of small numbers is int64.
    """
    key = (type(game), repr(vars(game)))
    if key not in _HAS_WIDE_CELLS:
        _HAS_WIDE_CELLS[key] = _shows_wide_cells(game)
    return _HAS_WIDE_CELLS[key]


def _shows_wide_cells(game: Game) -> bool:
    first = game.start()
    if not isinstance(first, np.ndarray) or first.dtype.kind not in "iu" or first.itemsize < 4:
        return False
    if first.dtype == np.uint64:
        return True
    rng = random.Random(0)
    with helpers_uncompiled(game), warnings.catch_warnings(action="ignore"):
        for _ in range(_GAMES):
            with contextlib.suppress(Exception):  # The env and `check` report faults in the rules.
                if any(map(_is_rounded, _boards(game, first.copy(), rng))):
                    return True
    return False


def _is_rounded(board: Array) -> bool:
    return bool((board.astype(np.float32).astype(np.int64) != board).any())


def _boards(game: Game, board: Array, rng: random.Random) -> Iterator[Array]:
    """The board in each position of one random game."""
    seat = 0
    chances_left = game.START_CHANCES  # How many times chance moves before a seat does.
    yield board
    for _ in range(_MAX_PLIES):
        weights: Array
        if chances_left:
            weights = np.zeros(game.chance_count())
            game.odds(board, seat, weights)
        else:
            weights = np.zeros(game.action_count(), np.bool_)
            game.legal(board, seat, weights)
        choice = rng.choices(range(len(weights)), weights.tolist())[0]
        move = game.resolve if chances_left else game.play
        next_turn = move(board, seat, choice, np.zeros(game.players))
        yield board
        if next_turn == OVER:
            return
        if next_turn == CHANCE:
            chances_left = 1
        else:
            chances_left = max(chances_left - 1, 0)
            seat = next_turn


def functions_reached(game: Game) -> list[Callable[..., object]]:
    """A game's methods, and the functions that they call at any depth."""
    from grid_envs.compiled import digest  # Importing the package must not load Numba.

    members = [member for _, member in inspect.getmembers(type(game))]
    return list(digest.reach(*filter(digest.python_function, members)))


@contextlib.contextmanager
def helpers_uncompiled(game: Game) -> Iterator[None]:
    """Replace a game's `numba.njit` helpers with their Python functions, which check indices."""
    from grid_envs.compiled import digest  # Importing the package must not load Numba.

    with contextlib.ExitStack() as patches:
        for plain in map(inspect.unwrap, functions_reached(game)):
            for name, value in digest.globals_of(plain).items():
                if callable(value) and hasattr(value, "py_func") and not digest.is_internal(value):
                    patches.callback(plain.__globals__.update, {name: value})
                    plain.__globals__[name] = value.py_func
        yield
