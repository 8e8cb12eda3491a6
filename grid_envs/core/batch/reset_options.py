"""Reading the position that `reset(options=...)` is asked to start from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from grid_envs.core.rules.options import MAX_PLAYERS
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints

AUTOSEED = "minari_autoseed"  # Minari's collector reads this option, and passes it on all the same.
_MOST_MOVES = 1_000_000


class Start(NamedTuple):
    """A position under its option's name. If `each`, it lists one for every game of the batch."""

    option: str
    position: Any
    each: bool
    turn: int | tuple[int, ...] | None = None  # The seat to move on a board, or on each.

    def of(self, game: int) -> object:
        return self.position[game] if self.each else self.position

    def turn_of(self, game: int) -> int | None:
        return self.turn[game] if isinstance(self.turn, tuple) else self.turn

    @contextmanager
    def naming(self, game: int) -> Iterator[None]:
        """Say which game a refusal is about, if each has a start of its own."""
        try:
            yield
        except (TypeError, ValueError) as error:
            error.args = (f"game {game}: {error}",) if self.each else error.args
            raise


def read_start(
    options: object, depths: Mapping[str, int], games: int | None, players: int = MAX_PLAYERS
) -> Start | None:
    """Find the start among reset options, if there is one. The engine checks the position.

    `depths` says how deeply one position of each option is nested. If `games` is given, a value
    that is one level deeper lists a position for each of so many games.
    """
    if options is None:
        return None
    if not isinstance(options, Mapping) or options.keys() - {AUTOSEED, "turn", *depths}:
        raise ValueError(
            f"reset options must be a dict whose only key is {' or '.join(map(repr, depths))}, "
            f"and perhaps 'turn' beside a board, not {checks.brief(options)}"
        )
    given = [option for option in depths if options.get(option) is not None]
    turn = options.get("turn")
    if turn is not None and "board" not in given:
        raise ValueError("turn names the seat to move on a board, so give a 'board' with it")
    if not given:
        return None
    if len(given) > 1:
        raise ValueError(f"reset options must give one start, not {checks.listing(given)} together")
    option, position = given[0], options[given[0]]
    each = games is not None and _is_deeper(position, depths[option])
    if each and len(position) != games:
        raise ValueError(
            f"{option} must be one start, or one for each of the {games} games, not {len(position)}"
        )
    if turn is None:
        return Start(option, position, each)
    if not (each and _is_deeper(turn, 0)):
        return Start(option, position, each, checks.integer("turn", turn, 0, players - 1))
    if len(turn) != games:
        raise ValueError(
            f"turn must be one seat, or one for each of the {games} games, not {len(turn)}"
        )
    turns = tuple(checks.integer("each turn", seat, 0, players - 1) for seat in turn)
    return Start(option, position, each, turns)


def checked_moves(moves: object, actions: int, longest: int | None) -> Ints:
    """A user's list of actions as an array. Whether they can be played is not yet known."""
    listed = moves.tolist() if isinstance(moves, np.ndarray) else moves
    if not isinstance(listed, list | tuple | range) or len(listed) > (longest or _MOST_MOVES):
        raise ValueError(
            f"moves must list at most {longest or _MOST_MOVES:,} actions, not {checks.brief(moves)}"
        )
    for number, move in enumerate(listed, 1):
        if type(move) is not int or not 0 <= move < actions:  # Saves a call for nearly every move.
            checks.integer(f"moves: move {number}", move, 0, actions - 1)
    return np.array(listed, np.int64)


def checked_board(board: object, shape: tuple[int, ...]) -> Array:
    """A user's board as an array of integers. Whether the game can take it is not yet known."""
    given = as_array(board)
    if given.shape != shape or given.dtype.kind not in "iu":
        raise ValueError(f"board must be integers of shape {shape}, not {checks.brief(board)}")
    return given


def as_array(nested: object) -> Array:
    """Ragged nesting gives an empty array, which no check of a shape passes."""
    try:
        array = np.asarray(nested)
    except ValueError:
        return np.empty(0)
    if array.dtype.kind == "f":  # NumPy makes floats of integers on both sides of 2**63.
        numbers = np.array(nested, object)
        if all(checks.is_integer(number) and number >= 0 for number in numbers.flat):
            return numbers.astype(np.uint64)
    return array


def _is_deeper(value: object, depth: int) -> bool:
    """Whether sequences are nested more than `depth` deep, judging by their first items."""
    if isinstance(value, list | tuple | range):
        return depth == 0 or (len(value) > 0 and _is_deeper(value[0], depth - 1))
    array = np.asarray(value)
    if array.dtype == object and array.ndim > 0:  # Starts of unequal lengths.
        return _is_deeper(array.tolist(), depth)
    return array.ndim > depth
