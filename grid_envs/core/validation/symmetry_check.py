"""The test of a user's symmetries: random games are played beside their turned twins."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol, Self

import numpy as np

from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import Game, defines
from grid_envs.core.rules.prng import random_bits_each, seeded_rng_states
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.random_games import advanced, drawn, random_plies, weights_of
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Array, Bytes, Ints, Words

_FEWEST_GAMES = 16  # With many outcomes of chance, fewer games are played at once.
_MOST_GAMES = 128
_MOST_MOVES = 300
_ENOUGH_BOARDS = 8000  # For one symmetry, every outcome of chance included.
_BOARDS_PER_GAME = 100
_MOST_ENTRIES = 2**22  # Of the observations that are compared for one symmetry.


class Turn(Protocol):
    """What is known of a `Symmetry` before its test."""

    @property
    def cell_order(self) -> Ints: ...
    def boards(self, boards: Array) -> Array: ...
    def masks(self, masks: Array) -> Array: ...
    def actions(self, actions: Ints) -> Ints: ...


class _Twins(NamedTuple):
    """Positions, and what a symmetry should turn each into."""

    positions: Bytes
    turned: Bytes


class FalseSymmetryError(Exception):
    """It says what a turned position does otherwise."""


def observation_order(rulebook: Rulebook[Game], turn: Turn) -> Ints | None:
    """Test a symmetry, and find the old entry that each entry of a turned observation shows.

    None means that the rules keep the symmetry, but the observations follow no such order.

    :raises FalseSymmetryError: If the rules don't keep it.
    """
    return _order_of_entries(rulebook, turn, list(_played_beside(rulebook, turn)))


# The rules.


def _played_beside(rulebook: Rulebook[Game], turn: Turn) -> Iterator[_Twins]:
    """The positions of random games. Each move is also made, turned, in the game's twin."""
    first = _first_twins(rulebook, turn)
    rng_states = seeded_rng_states(list(range(len(first.positions))))
    boards = 0
    while boards < _ENOUGH_BOARDS:
        twins = first
        for _ in range(_MOST_MOVES):
            yield twins
            games = np.arange(len(twins.positions))
            twins = _after_move(rulebook, turn, twins, random_bits_each(rng_states, games))
            boards += len(games)
            for game in games[twins.positions[:, at.PHASE] == at.TO_RESOLVE]:
                pair = _Twins(twins.positions[game : game + 1], twins.turned[game : game + 1])
                boards += _resolve_both(
                    rulebook, turn, pair, random_bits_each(rng_states, np.array([game]))
                )
            going = np.flatnonzero(twins.positions[:, at.PHASE] != at.ENDED)
            # As the budget runs out, ever fewer games go on, so that some reach their ends.
            going = going[: max((_ENOUGH_BOARDS - boards) // _BOARDS_PER_GAME, 1)]
            twins = _Twins(twins.positions[going], twins.turned[going])
            if not len(going) or boards > 2 * _ENOUGH_BOARDS:
                break


def _first_twins(rulebook: Rulebook[Game], turn: Turn) -> _Twins:
    """Starts with their turned boards: from `load`, or else found among the other starts."""
    name = type(rulebook.game).__name__
    games = min(max(_ENOUGH_BOARDS // (16 * rulebook.outcomes + 1), _FEWEST_GAMES), _MOST_GAMES)
    starts = rulebook.first[None].repeat(games, 0)
    for ply in random_plies(rulebook, games, most_moves=0):
        starts = ply.after
    starts = starts[starts[:, at.PHASE] != at.ENDED]
    if not len(starts):
        raise RulesError(f"{name}.resolve ends every game before its first move")
    shown = rulebook.shown(starts)
    seats = starts[:, at.TURN]
    turned = turn.boards(shown)
    if defines(rulebook.game, "load") or not defines(rulebook.game, "shown"):
        positions = rulebook.from_shown(as_typed(shown), seats)
        try:
            return _Twins(positions, rulebook.from_shown(as_typed(turned), seats))
        except ValueError as error:
            raise FalseSymmetryError(f"load refuses the turned first board: {error}") from None
    places = {(board.tobytes(), seats[place]): place for place, board in enumerate(shown)}
    matches = [places.get((board.tobytes(), seats[place])) for place, board in enumerate(turned)]
    if not (matched := [place for place, match in enumerate(matches) if match is not None]):
        raise RulesError(
            f"{name}.symmetries can't be tested, since no game was seen to begin with a turned "
            "first board: define load, the opposite of shown"
        )
    return _Twins(starts[matched], starts[[match for match in matches if match is not None]])


def as_typed(shown: Array) -> Array:
    """Boards in the dtype in which `load` gets those that a user types."""
    return shown if shown.dtype == np.uint64 else shown.astype(np.int64)


def _after_move(rulebook: Rulebook[Game], turn: Turn, twins: _Twins, words: Words) -> _Twins:
    masks = weights_of(rulebook, twins.positions, is_chance=False)
    if not np.array_equal(weights_of(rulebook, twins.turned, is_chance=False), turn.masks(masks)):
        raise FalseSymmetryError("a turned board has other legal moves")
    actions = drawn(masks, words)
    positions, rewards = advanced(rulebook, twins.positions, actions, is_chance=False)
    turned, turned_rewards = advanced(
        rulebook, twins.turned, turn.actions(actions), is_chance=False
    )
    header = [at.TURN, at.PHASE]
    if not np.array_equal(positions[:, header], turned[:, header]):
        raise FalseSymmetryError("after a turned move, another seat is due or only one game ends")
    if not np.allclose(rewards, turned_rewards):
        raise FalseSymmetryError("a turned move pays other rewards")
    # A board that waits for chance may hold a note of the move. No seat ever sees such a board.
    settled = positions[:, at.PHASE] != at.TO_RESOLVE
    if not np.array_equal(
        turn.boards(rulebook.shown(positions[settled])), rulebook.shown(turned[settled])
    ):
        raise FalseSymmetryError("a turned move does not lead to the turned board")
    return _Twins(positions, turned)


def _resolve_both(rulebook: Rulebook[Game], turn: Turn, pair: _Twins, word: Words) -> int:
    """Let chance do the same to one position and its twin, in place. Return the outcomes' count."""
    ours = _Outcomes(rulebook, pair.positions, turn)
    theirs = _Outcomes(rulebook, pair.turned, None)
    if not ours.agrees_with(theirs):
        raise FalseSymmetryError("on a turned board, chance has other results or other odds")
    chosen = int(drawn(ours.odds[None], word)[0])
    # Outcomes that look alike are paired off in their order.
    result = ours.results[chosen]
    alike = [place for place, each in enumerate(theirs.results) if each == result]
    twin = alike[ours.results[:chosen].count(result) % len(alike)]
    pair.positions[0] = ours.positions[chosen]
    pair.turned[0] = theirs.positions[twin]
    return len(ours.results)


class _Outcomes:
    """All that chance may do in one position. A result is what can be seen of an outcome."""

    def __init__(self, rulebook: Rulebook[Game], position: Bytes, turn: Turn | None) -> None:
        odds = weights_of(rulebook, position, is_chance=True)[0]
        possible = np.flatnonzero(odds)
        self.odds = odds[possible]
        before = position.repeat(len(possible), 0)
        self.positions, rewards = advanced(rulebook, before, possible, is_chance=True)
        shown = rulebook.shown(self.positions)
        parts = (
            shown if turn is None else turn.boards(shown),
            self.positions[:, [at.TURN, at.PHASE]],
            rewards.round(6) + 0.0,
        )
        self.results = [b"".join(map(np.ndarray.tobytes, row)) for row in zip(*parts, strict=True)]

    def agrees_with(self, other: Self) -> bool:
        """Whether both have the same results, with the same probabilities."""
        ours = self._totals()
        theirs = other._totals()
        return ours.keys() == theirs.keys() and all(
            math.isclose(ours[result], theirs[result], rel_tol=1e-6) for result in ours
        )

    def _totals(self) -> dict[bytes, float]:
        """The probability of each result."""
        totals = dict.fromkeys(self.results, 0.0)
        for result, odds in zip(self.results, self.odds.tolist(), strict=True):
            totals[result] += odds
        return totals


# The observations.


def _order_of_entries(rulebook: Rulebook[Game], turn: Turn, twins: list[_Twins]) -> Ints | None:
    """The old entry that each entry of a turned observation shows, if there is such an order."""
    before, after, varies = _entry_histories(rulebook, twins)
    for order in _usual_orders(turn.cell_order.ravel(), len(before)):
        if np.array_equal(before[order], after):
            return order.reshape(rulebook.box.shape)
    # Any other layout is read off the games, unless they have left some entries indistinguishable.
    constant = before[~varies]
    if sorted(before) != sorted(after) or len(constant) > len(set(constant)):
        return None
    order = np.empty_like(before)
    order[np.argsort(after, kind="stable")] = np.argsort(before, kind="stable")
    return order.reshape(rulebook.box.shape)


def _entry_histories(rulebook: Rulebook[Game], twins: list[_Twins]) -> tuple[Ints, Ints, Array]:
    """A number for each entry, plain and turned, which entries share if they were always equal.

    The third array says which of the plain entries ever changed.
    """
    players = rulebook.game.players
    size = rulebook.box.low.size
    sides = [np.concatenate(side) for side in zip(*twins, strict=True)]
    count = min(len(sides[0]), max(_MOST_ENTRIES // (size * players), 64))
    taken = np.random.default_rng(0).permutation(len(sides[0]))[:count].repeat(players)
    seats = np.tile(np.arange(players), count)
    before, after = (rulebook.observe(side[taken], seats).reshape(-1, size).T for side in sides)
    if rulebook.box.dtype.kind == "f":
        before, after = (each.astype(np.float32).round(5) + 0 for each in (before, after))
    numbers: dict[bytes, int] = {}
    plain, turned = (
        np.array([numbers.setdefault(entry.tobytes(), len(numbers)) for entry in side], np.int64)
        for side in (before, after)
    )
    return plain, turned, (before != before[:, :1]).any(1)


def _usual_orders(cells: Ints, size: int) -> Iterator[Ints]:
    """How planes of the board turn: channels first or last, with other entries after or before."""
    for planes in range(size // len(cells), 0, -1):
        length = planes * len(cells)
        for channels_last in (count for count in range(1, planes + 1) if planes % count == 0):
            block = np.arange(length).reshape(-1, len(cells), channels_last)[:, cells].ravel()
            for offset in {0, size - length}:
                order = np.arange(size)
                order[offset : offset + length] = offset + block
                yield order
