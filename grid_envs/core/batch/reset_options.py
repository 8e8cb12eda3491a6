"""Reading the position that `reset(options=...)` is asked to start from.

Only this module knows which reset options there are. An env that filters or regroups them calls
`known_options` or `grouped_by_start`, so that it can't drop an option that is added later.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, cast

import numpy as np

from grid_envs.core.rules.notation import MAX_MOVES
from grid_envs.errors import prefixed
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints

AUTOSEED = "minari_autoseed"  # Minari's collector reads this option, and passes it on all the same.

ResetOptions = Mapping[str, object]


class RequestedStart(NamedTuple):
    """The unchecked position that reset options give, or one for each game of the batch."""

    option: str  # The key that gave the position, such as "moves".
    position: object
    each: bool  # Whether `position` lists one for every game.
    turn: int | tuple[int, ...] | None = None  # The seat to move on the board, or on each board.

    def of(self, game: int) -> object:
        return cast(Sequence[object], self.position)[game] if self.each else self.position

    def turn_of(self, game: int) -> int | None:
        return self.turn[game] if isinstance(self.turn, tuple) else self.turn

    def naming(self, game: int) -> AbstractContextManager[None]:
        """Say which game a refusal is about, if each game has a start of its own."""
        return prefixed(f"game {game}") if self.each else nullcontext()


def known_options(options: ResetOptions, depths: Mapping[str, int]) -> dict[str, object]:
    """Return the options that a reset takes. `depths` is as for `read_start`."""
    return {name: value for name, value in options.items() if name in (AUTOSEED, "turn", *depths)}


def grouped_by_start(
    options_of_games: Sequence[ResetOptions], depths: Mapping[str, int], players: int
) -> list[tuple[Ints, ResetOptions | None]]:
    """Turn each game's reset options into as few resets of the whole batch as can serve them.

    Games share a reset if their options differ only in the position. Return the games of each
    reset, and its options.
    """
    positions_by_kind: dict[RequestedStart | None, dict[int, object]] = defaultdict(dict)
    for game, options in enumerate(options_of_games):
        start = read_start(options or None, depths, None, players)
        if start is None:
            positions_by_kind[None][game] = None
        else:
            positions_by_kind[start._replace(position=None)][game] = start.position

    groups: list[tuple[Ints, ResetOptions | None]] = []
    for kind, positions in positions_by_kind.items():
        games = np.fromiter(positions, np.int64)
        if kind is None:
            groups.append((games, None))
            continue
        # A reset takes a position for every game, and ignores those outside the group.
        first = next(iter(positions))
        listed = [positions.get(game, positions[first]) for game in range(len(options_of_games))]
        groups.append((games, {**options_of_games[first], kind.option: listed}))
    return groups


def read_start(
    options: object, depths: Mapping[str, int], games: int | None, players: int
) -> RequestedStart | None:
    """Find the start among reset options, if there is one. The engine checks the position.

    `depths` says how deeply one position of each option is nested. If `games` is given, a value
    that is one level deeper lists a position for each of so many games.
    """
    if options is None:
        return None
    if not isinstance(options, Mapping) or len(known_options(options, depths)) < len(options):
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
    option = given[0]
    position = options[option]
    each = games is not None and _is_deeper(position, depths[option])
    if each and len(position) != games:
        raise ValueError(
            f"{option} must be one start, or one for each of the {games} games, not {len(position)}"
        )
    return RequestedStart(
        option, position, each, _checked_turn(turn, games if each else None, players)
    )


def _checked_turn(turn: object, boards: int | None, players: int) -> int | tuple[int, ...] | None:
    """Check the seat to move. If there is a list of so many `boards`, each may have its own."""
    if turn is None:
        return None
    if boards is None or not _is_deeper(turn, 0):
        return checks.integer("turn", turn, 0, players - 1)
    seats = cast(Sequence[object], turn)
    if len(seats) != boards:
        raise ValueError(
            f"turn must be one seat, or one for each of the {boards} games, not {len(seats)}"
        )
    return tuple(checks.integer("each turn", seat, 0, players - 1) for seat in seats)


def checked_moves(moves: object, actions: int, longest: int | None) -> Ints:
    """Return a user's list of actions as an array. The engine checks that they are legal."""
    listed = moves.tolist() if isinstance(moves, np.ndarray) else moves
    most = longest or MAX_MOVES
    if not isinstance(listed, list | tuple | range) or len(listed) > most:
        raise ValueError(f"moves must list at most {most:,} actions, not {checks.brief(moves)}")
    for number, move in enumerate(listed, 1):
        if type(move) is not int or not 0 <= move < actions:  # Saves a call for nearly every move.
            checks.integer(f"moves: move {number}", move, 0, actions - 1)
    return np.array(listed, np.int64)


def checked_board(board: object, shape: tuple[int, ...]) -> Array:
    """Return a user's board as an array of integers. The game checks its contents."""
    given = as_array(board)
    if given.shape != shape or given.dtype.kind not in "iu":
        raise ValueError(f"board must be integers of shape {shape}, not {checks.brief(board)}")
    return given


def as_array(nested: object) -> Array:
    """Convert nested lists. Ragged lists give an empty array, which fails any check of a shape."""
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
    """Whether sequences are nested more than `depth` deep, going by their first items."""
    if isinstance(value, list | tuple | range):
        return depth == 0 or (len(value) > 0 and _is_deeper(value[0], depth - 1))
    array = np.asarray(value)
    if array.dtype == object and array.ndim > 0:  # The starts have unequal lengths.
        return _is_deeper(array.tolist(), depth)
    return array.ndim > depth
