"""`positions.npz`: the file of a run folder with the replay buffer and the games in progress.

The file holds boards, seats and scores, and so doesn't depend on a position's layout in memory.
"""

from pathlib import Path

import numpy as np

from grid_envs.alphazero.replay_buffer import Experience, row_bytes
from grid_envs.core.rules.game import Game, defines
from grid_envs.core.rules.position import PHASE, TO_MOVE
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.migrations import learner_positions
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes
from grid_envs.support.files import MAX_ARRAY_BYTES, read_arrays, write_arrays

POSITIONS_FILE = "positions.npz"
POSITIONS_FORMAT = 2
_BOARDS_AT_ONCE = 4096  # Loading boards takes several times their size in memory.


def write_positions(folder: Path, rulebook: Rulebook[Game], experience: Experience) -> None:
    """If there are more positions than a file may hold, the oldest are left out."""
    most_rows = MAX_ARRAY_BYTES // 2 // row_bytes(rulebook)
    latest = slice(-most_rows, None)
    positions = np.concatenate([experience.positions[latest], experience.games])
    fields = rulebook.fields(positions)
    write_arrays(
        folder / POSITIONS_FILE,
        format=POSITIONS_FORMAT,
        seen=experience.seen,
        boards=_stored_boards(rulebook, positions),  # The games in progress come last.
        seats=fields["turn"],
        scores=fields["scores"],
        policies=experience.policies[latest],
        values=experience.values[latest],
        latest_values=experience.latest_values,
        latest_rewards=experience.latest_rewards,
        latest_ended=experience.latest_ended,
        latest_forked=experience.latest_forked,
        lengths=experience.lengths,
    )


def read_positions(folder: Path, rulebook: Rulebook[Game]) -> Experience | None:
    """What `write_positions` was given, or None if the folder has no such file."""
    path = folder / POSITIONS_FILE
    if not path.exists():
        return None
    arrays = read_arrays(path, "file of positions", POSITIONS_FORMAT)
    try:
        arrays = learner_positions.upgrade(arrays)
        _check_shapes(arrays, rulebook)
        positions = _positions(rulebook, arrays["boards"], arrays["seats"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged, or of another game ({error}). Delete it to go on without the "
            "stored positions"
        ) from None
    rulebook.fields(positions)["scores"] = arrays["scores"]
    count = len(arrays["policies"])
    return Experience(
        int(arrays["seen"]),
        positions[:count],
        arrays["policies"],
        arrays["values"],
        arrays["latest_values"],
        arrays["latest_rewards"],
        arrays["latest_ended"],
        arrays["latest_forked"],
        positions[count:].copy(),
        arrays["lengths"],
    )


def _stores_shown(game: Game) -> bool:
    """Whether the file holds the game's boards as they are shown, and not as they are played on.

    A game with no bounds checks can't trust a file for the rest of a board, such as its counts.
    """
    return not game.CHECKED and defines(game, "load_each")


def _stored_boards(rulebook: Rulebook[Game], positions: Bytes) -> Array:
    boards: Array = rulebook.fields(positions)["board"]
    return rulebook.shown(positions) if _stores_shown(rulebook.game) else boards


def _check_shapes(arrays: dict[str, Array], rulebook: Rulebook[Game]) -> None:
    count = len(arrays["policies"])
    games = len(arrays["lengths"])
    turns = len(arrays["latest_ended"])
    players = rulebook.game.players
    board = _stored_boards(rulebook, rulebook.first[None])[0]
    expected = {
        "boards": ((count + games, *board.shape), board.dtype),
        "seats": ((count + games,), np.int8),
        "scores": ((count + games, players), np.float64),
        "policies": ((count, rulebook.actions), np.float16),
        "values": ((count, players), np.float32),
        "latest_values": ((turns, games, players), np.float64),
        "latest_rewards": ((turns, games, players), np.float64),
        "latest_ended": ((turns, games), np.bool_),
        "latest_forked": ((turns, games), np.bool_),
        "lengths": ((games,), np.int64),
    }
    for name, (shape, dtype) in expected.items():
        array = arrays[name]
        if array.shape != shape or array.dtype != dtype or not np.isfinite(array).all():
            raise ValueError(f"{name} must be finite {np.dtype(dtype)} of the shape {shape}")
    checks.integer("seen", arrays["seen"].tolist(), count, 2**62)
    if not np.isin(arrays["seats"], range(players)).all():
        raise ValueError(f"seats must be from 0 to {players - 1}")


def _positions(rulebook: Rulebook[Game], boards: Array, seats: Array) -> Bytes:
    game = rulebook.game
    positions = np.empty((len(boards), rulebook.width), np.int8)
    for first in range(0, len(boards), _BOARDS_AT_ONCE):
        part = slice(first, first + _BOARDS_AT_ONCE)
        if _stores_shown(game):
            positions[part] = rulebook.from_shown(boards[part], seats[part])
            continue
        if not game.CHECKED:
            shown = game.shown_each(boards[part])
            space = game.shown_space()
            if (shown < space.low).any() or (shown > space.high).any():
                raise ValueError("a board has a value that the game doesn't use")
        positions[part] = rulebook.positions(boards[part], seats[part])
    if (positions[:, PHASE] != TO_MOVE).any():
        raise ValueError("a position has no legal move")
    return positions
