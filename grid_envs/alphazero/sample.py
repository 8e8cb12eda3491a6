"""Positions from random play: a sample that tells what a game is like, and games' openings."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from grid_envs.core.envs.factory import make_engine
from grid_envs.core.rules.game import defines
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.position import ENDED, PHASE
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support import memory_limit
from grid_envs.support.arrays import Array, Bytes, Ints

_GAMES = 128
_LONGEST_GAME = 1000
_MOST_POSITIONS = 4096  # In the sample, and among the openings of each length.
_FEWEST_POSITIONS = 16
_BYTES = 2**25  # For the sample, and for the openings. Large boards get fewer positions.


class Sample(NamedTuple):
    """Figures of some random games, which are the same ones every time."""

    observations: Array
    mean_length: float
    largest_return: float

    @classmethod
    def of(cls, dynamics: Dynamics[Any]) -> "Sample":
        """The games are played twice, so that only the chosen positions are ever kept."""
        rulebook = dynamics.rulebook
        position_bytes = (
            rulebook.width + 4 * rulebook.box.low.size
        )  # A network reads it as float32.
        count = _fitting(position_bytes)
        needed = 4 * (count * position_bytes + _GAMES * rulebook.width)
        memory_limit.require(needed, "the positions of some random games", "the size of the board")

        rng = np.random.default_rng(0)
        total = 0
        largest_return = 0.0
        for positions, returns in _random_turns(dynamics, rng):
            total += len(positions)
            largest_return = max(largest_return, float(np.abs(returns).max()))

        rows = rng.integers(total, size=count)
        chosen = np.empty((count, rulebook.width), np.int8)
        for positions, _ in _random_turns(dynamics, np.random.default_rng(0)):
            is_here = (rows >= 0) & (rows < len(positions))
            chosen[is_here] = positions[rows[is_here]]
            rows -= len(positions)
        observations = dynamics.observe(chosen)
        _refuse_lost_bits(observations)
        return cls(observations, total / _GAMES, largest_return)


def allowed_opening(options: Options[Any], wanted: int) -> int:
    """The length nearest to `wanted` that the game takes as its `opening`."""
    for length in range(wanted, 0, -1):
        with suppress(ValueError):
            return options.changed(opening=length).opening
    return 0


def openings(dynamics: Dynamics[Any], longest: int, rng: np.random.Generator) -> Bytes:
    """Positions to begin games from: the game's own starts, after up to so many random moves.

    The moves are made here, since an engine would compile a kernel for each length of `opening`.
    """
    dynamics.options.changed(opening=longest)  # This refuses one that is too long for the game.
    count = _fitting((longest + 1) * dynamics.rulebook.width)
    own_opening = 0 if longest else dynamics.options.opening
    positions = _new_games(dynamics, own_opening, (longest + 1) * count, int(rng.integers(2**32)))
    for length in range(1, longest + 1):
        due = length * count + np.flatnonzero(positions[length * count :, PHASE] != ENDED)
        before = positions[due]
        positions[due] = dynamics.sample(
            dynamics.step(before, _opening_moves(dynamics, before, rng))[0], rng
        )
    return positions.compress(positions[:, PHASE] != ENDED, 0)


def _opening_moves(dynamics: Dynamics[Any], positions: Bytes, rng: np.random.Generator) -> Ints:
    if not defines(dynamics.rulebook.game, "opening_move"):
        return _random_moves(dynamics, positions, rng)
    rng_states = rng.integers(2**64, size=len(positions), dtype=np.uint64)
    return dynamics.rulebook.suggestions("opening_move", positions, rng_states)


def _random_moves(dynamics: Dynamics[Any], positions: Bytes, rng: np.random.Generator) -> Ints:
    masks = dynamics.masks(positions)
    moves: Ints = (masks * (1 + rng.random(masks.shape))).argmax(1)
    return moves


def _refuse_lost_bits(observations: Array) -> None:
    """Refuse integers so wide that a network would take different observations for the same."""
    if observations.dtype.kind == "f" or observations.dtype.itemsize <= 2:
        return
    distinct = {each.tobytes() for each in observations}
    if len({each.tobytes() for each in observations.astype(np.float32)}) < len(distinct):
        raise ValueError(
            "a network reads float32, which keeps only 24 bits of an integer, and so can't tell "
            "this game's observations apart: have observe write each bit as an entry of its own"
        )


def _fitting(bytes_each: int) -> int:
    return int(np.clip(_BYTES // bytes_each, _FEWEST_POSITIONS, _MOST_POSITIONS))


def _new_games(dynamics: Dynamics[Any], opening: int, count: int, seed: int) -> Bytes:
    engine = make_engine(dynamics.options.changed(opening=opening), count)
    engine.reset(engine.new_report(), engine.every_game, range(seed, seed + count))
    return engine.positions(engine.every_game, dynamics.rulebook)


def _random_turns(
    dynamics: Dynamics[Any], rng: np.random.Generator
) -> Iterator[tuple[Bytes, Array]]:
    """Turn by turn: the positions of the games that go on, and their returns after the move."""
    positions = _new_games(dynamics, dynamics.options.opening, _GAMES, seed=0)
    returns = np.zeros((_GAMES, dynamics.options.players))
    for _ in range(_LONGEST_GAME):
        after, rewards = dynamics.step(positions, _random_moves(dynamics, positions, rng))
        after = dynamics.sample(after, rng)
        returns = returns + rewards
        yield positions, returns
        is_going = after[:, PHASE] != ENDED
        if not is_going.any():
            return
        positions = after[is_going]
        returns = returns[is_going]
