"""Random play: a survey that tells what a game is like, and the openings of self-play."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from grid_envs.core.envs.factory import make_engine
from grid_envs.core.rules.game import Game, defines
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.position import ENDED, PHASE
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support import memory_limit
from grid_envs.support.arrays import Array, Bytes, Ints

_SURVEY_GAMES = 128
_LONGEST_GAME = 1000
_MOST_POSITIONS = 4096  # In the survey, and among the openings of each length.
_FEWEST_POSITIONS = 16
_MOST_BYTES = 2**25  # For the survey, and for the openings. Large boards get fewer positions.


class Survey(NamedTuple):
    """What some random games show. They are the same games every time."""

    observations: Array  # Of positions that were sampled evenly from the games.
    mean_length: float
    largest_return: float

    @classmethod
    def of(cls, dynamics: Dynamics[Game]) -> "Survey":
        """The games are played twice, so that only the sampled positions are ever in memory."""
        rulebook = dynamics.rulebook
        observation_bytes = 4 * rulebook.box.low.size  # A network reads float32.
        position_bytes = rulebook.width + observation_bytes
        count = _count_that_fits(position_bytes)
        needed = 4 * (count * position_bytes + _SURVEY_GAMES * rulebook.width)
        memory_limit.require(needed, "the positions of some random games", "the size of the board")

        rng = np.random.default_rng(0)
        moves = 0
        largest_return = 0.0
        for positions, returns in _random_turns(dynamics, rng):
            moves += len(positions)
            largest_return = max(largest_return, float(np.abs(returns).max()))

        rows = rng.integers(moves, size=count)
        sampled = np.empty((count, rulebook.width), np.int8)
        for positions, _ in _random_turns(dynamics, np.random.default_rng(0)):
            is_in_turn = (rows >= 0) & (rows < len(positions))
            sampled[is_in_turn] = positions[rows[is_in_turn]]
            rows -= len(positions)
        observations = dynamics.observe(sampled)
        _refuse_lost_bits(observations)
        return cls(observations, moves / _SURVEY_GAMES, largest_return)


def allowed_opening(options: Options[Game], wanted: int) -> int:
    """The greatest length up to `wanted` that the game takes as its `opening`."""
    for length in range(wanted, 0, -1):
        with suppress(ValueError):
            return options.changed(opening=length).opening
    return 0


def openings(dynamics: Dynamics[Game], longest: int, rng: np.random.Generator) -> Bytes:
    """Positions to begin games from: the game's own starts, after 0 to `longest` random moves.

    The moves are made here, since an engine would compile a kernel for each length of `opening`.
    """
    dynamics.options.changed(opening=longest)  # This refuses a length that the game doesn't allow.
    per_length = _count_that_fits((longest + 1) * dynamics.rulebook.width)
    env_opening = 0 if longest else dynamics.options.opening
    count = (longest + 1) * per_length
    positions = _new_games(dynamics, env_opening, count, seed=int(rng.integers(2**32)))
    for length in range(1, longest + 1):
        first = length * per_length  # The rows from here on get at least `length` moves.
        rows = first + np.flatnonzero(positions[first:, PHASE] != ENDED)
        before = positions[rows]
        afterstates, _ = dynamics.step(before, _opening_moves(dynamics, before, rng))
        positions[rows] = dynamics.sample(afterstates, rng)
    if longest:
        positions = dynamics.varied_openings(positions, rng)
    return positions.compress(positions[:, PHASE] != ENDED, 0)


def staggered(
    dynamics: Dynamics[Game], positions: Bytes, longest: int, rng: np.random.Generator
) -> Bytes:
    """The positions after 0 to `longest` random moves each. A game stops short of its last move."""
    positions = positions.copy()
    lengths = rng.integers(longest, size=len(positions), endpoint=True)
    for length in range(longest):
        rows = np.flatnonzero(lengths > length)
        before = positions[rows]
        afterstates, _ = dynamics.step(before, random_moves(dynamics, before, rng))
        after = dynamics.sample(afterstates, rng)
        goes_on = after[:, PHASE] != ENDED
        positions[rows[goes_on]] = after[goes_on]
        lengths[rows[~goes_on]] = 0
    return positions


def random_moves(dynamics: Dynamics[Game], positions: Bytes, rng: np.random.Generator) -> Ints:
    """A legal move in each position, sampled uniformly."""
    masks = dynamics.masks(positions)
    moves: Ints = np.where(masks, rng.random(masks.shape), -1).argmax(1)
    return moves


def _opening_moves(dynamics: Dynamics[Game], positions: Bytes, rng: np.random.Generator) -> Ints:
    if not defines(dynamics.rulebook.game, "opening_move"):
        return random_moves(dynamics, positions, rng)
    rng_states = rng.integers(2**64, size=len(positions), dtype=np.uint64)
    return dynamics.rulebook.suggestions("opening_move", positions, rng_states)


def _refuse_lost_bits(observations: Array) -> None:
    """Refuse integers so wide that a network would take different observations for the same."""
    if observations.dtype.kind == "f" or observations.dtype.itemsize <= 2:
        return
    distinct = {observation.tobytes() for observation in observations}
    as_read = {observation.tobytes() for observation in observations.astype(np.float32)}
    if len(as_read) < len(distinct):
        raise ValueError(
            "a network reads float32, which keeps only 24 bits of an integer, and so can't tell "
            "this game's observations apart: have observe write each bit as an entry of its own"
        )


def _count_that_fits(bytes_each: int) -> int:
    return int(np.clip(_MOST_BYTES // bytes_each, _FEWEST_POSITIONS, _MOST_POSITIONS))


def _new_games(dynamics: Dynamics[Game], opening: int, count: int, seed: int) -> Bytes:
    engine = make_engine(dynamics.options.changed(opening=opening), count)
    engine.reset(engine.new_report(), engine.every_game, range(seed, seed + count))
    return engine.positions(engine.every_game, dynamics.rulebook)


def _random_turns(
    dynamics: Dynamics[Game], rng: np.random.Generator
) -> Iterator[tuple[Bytes, Array]]:
    """Turn by turn: the positions of the games that go on, and their returns after the move."""
    positions = _new_games(dynamics, dynamics.options.opening, _SURVEY_GAMES, seed=0)
    returns = np.zeros((_SURVEY_GAMES, dynamics.options.players))
    for _ in range(_LONGEST_GAME):
        afterstates, rewards = dynamics.step(positions, random_moves(dynamics, positions, rng))
        next_positions = dynamics.sample(afterstates, rng)
        returns = returns + rewards
        yield positions, returns
        goes_on = next_positions[:, PHASE] != ENDED
        if not goes_on.any():
            return
        positions = next_positions[goes_on]
        returns = returns[goes_on]
