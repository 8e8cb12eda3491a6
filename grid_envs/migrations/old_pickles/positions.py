"""Migrations of the positions that releases 0.1 and 0.2 stored, in states and for simulators."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from grid_envs.core.batch.state import checksum_of, game_count, identity
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.turn_machine.turn_batch import PROGRESS
from grid_envs.game2048.family import GAME_2048
from grid_envs.game2048.game import Game2048
from grid_envs.inarow.family import IN_A_ROW
from grid_envs.inarow.game import InARow
from grid_envs.inarow.kernels.moves import STONES, WINNER
from grid_envs.support.arrays import Bytes, Ints

# An in-a-row state of format 1 has these arrays. The first five are those of `Episodes`.
_FORMAT_1 = (
    *("rewards", "stalls", "terminated", "truncated", "illegal", "rng_states", "boards", "masks"),
    *("actions", "moves", "turn", "seat", "winner", "start", "attempts", "waiting", "lengths"),
)


def in_a_row_state(old: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a state of format 2, from those of an in-a-row state of format 1."""
    if checksum_of(old["data"]) != old["checksum"]:
        return old  # `set_state` will refuse the state as damaged.
    count = game_count(old["data"])
    parts = dict(zip(_FORMAT_1, old["data"], strict=True))
    options = Options[InARow].parse(IN_A_ROW, old["rules"])

    progress = np.zeros(count, PROGRESS)
    for name in ("moves", "start", "seat", "winner"):
        progress[name] = np.frombuffer(parts[name], np.int64)
    progress["attempts"] = np.frombuffer(parts["attempts"], np.int64)
    boards = np.frombuffer(parts["boards"], np.int8).reshape(count, -1)
    positions = _in_a_row_positions(options, boards, np.frombuffer(parts["turn"], np.int64))
    # Each game had a slot for every cell, and earlier games left their moves in the unused ones.
    actions = np.frombuffer(parts["actions"], np.int16).reshape(count, -1)
    is_played = np.arange(options.game.cells) < progress["moves"][:, None]

    data = (
        *(parts[name] for name in _FORMAT_1[:5]),
        parts["rng_states"],
        parts["lengths"],
        np.zeros(count, np.uint64).tobytes(),  # The RNG states for chance, which has no part here.
        progress.tobytes(),
        b"",  # The initial positions, which an in-a-row game doesn't need.
        positions.tobytes(),
        actions[is_played].tobytes(),
    )
    return {"format": 2, "rules": identity(2, options), "data": data, "checksum": checksum_of(data)}


def simulator_positions(rules: Mapping[str, object], rows: Bytes) -> tuple[dict[str, Any], Bytes]:
    """Return today's rules and positions for those of 0.2's `States`."""
    given = {name: value for name, value in rules.items() if name != "family"}
    if rules["family"] == GAME_2048.name:  # A row was only the board.
        tiles = Options[Game2048].parse(GAME_2048, given)
        positions = Rulebook(tiles).positions(rows, np.zeros(len(rows), np.int64))
        return {"family": GAME_2048.name, **tiles.rules()}, positions
    # A row held the turn, the winner, whether the game had ended, and then the cells.
    stones = Options[InARow].parse(IN_A_ROW, given)
    positions = _in_a_row_positions(stones, rows[:, 3:], rows[:, 0].astype(np.int64))
    return {"family": IN_A_ROW.name, **stones.rules()}, positions


def _in_a_row_positions(options: Options[InARow], boards: Bytes, turns: Ints) -> Bytes:
    game = options.game
    rulebook = Rulebook(options)
    positions = rulebook.from_shown(boards[:, : game.cells].reshape(-1, *game.size), turns)
    fields = rulebook.fields(positions)
    fields["winner"] = fields["board"][:, STONES, WINNER] - 1
    won = np.flatnonzero(fields["winner"] >= 0)
    fields["scores"][won] = -1 / (game.players - 1)
    fields["scores"][won, fields["winner"][won]] = 1
    return positions
