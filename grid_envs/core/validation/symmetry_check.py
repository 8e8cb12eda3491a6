"""Testing the symmetries that a user's game declares, and finding how they act on observations.

Random games are played beside their twins: games that begin from the transformed board and get the
transformed moves. Under a true symmetry, each twin stays the transform of its game.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from grid_envs.core.rules.game import Game, defines
from grid_envs.core.rules.position import ENDED, PHASE, TO_RESOLVE, TURN
from grid_envs.core.rules.prng import random_bits_each, seeded_rng_states
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.rules.symmetry import Symmetry, declared_symmetries
from grid_envs.core.validation.random_games import (
    FrozenRules,
    apply_choices,
    choice_weights,
    frozen_rules_of,
    is_built_in,
    random_plies,
    sample_choices,
)
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Array, Bools, Bytes, Ints, Words

_FEWEST_GAMES = 16  # With many outcomes of chance, fewer games are played at once.
_MAX_GAMES = 128
_MAX_MOVES = 300
_ENOUGH_BOARDS = 8000  # The budget for one symmetry, every outcome of chance included.
_BOARDS_PER_GAME = 100
_MAX_ENTRIES = 2**22  # Of the observations that are compared for one symmetry.
_FEWEST_POSITIONS = 64  # So many are observed, however large an observation is.


class _Twins(NamedTuple):
    """Positions, and the position of each one's twin."""

    originals: Bytes
    transformed: Bytes


class _FalseSymmetryError(Exception):
    """Its message says how a twin behaved differently."""


def symmetries_of(game: Game) -> list[Symmetry]:
    """A game's symmetries. Those of a user's game are tested, and a false one is a `RulesError`."""
    declared = declared_symmetries(game)
    if is_built_in(game):
        return declared
    orders = tuple(
        symmetry.cell_order.tobytes() + symmetry.action_order.tobytes() for symmetry in declared
    )
    return list(verified_symmetries(frozen_rules_of(game), orders))


@functools.lru_cache(maxsize=32)
def verified_symmetries(frozen_rules: FrozenRules, orders: object = None) -> list[Symmetry]:
    """Test each symmetry, and give it the order in which it puts an observation's entries.

    :param orders: Only a part of the cache's key, so that edited symmetries are tested again.
    """
    rulebook = frozen_rules.rulebook
    identity, *others = declared_symmetries(rulebook.game)
    entries = np.arange(rulebook.box.low.size).reshape(rulebook.box.shape)
    verified = [dataclasses.replace(identity, feature_order=entries)]
    for number, symmetry in enumerate(others, 1):
        try:
            twins = list(_play_with_twins(rulebook, symmetry))
        except _FalseSymmetryError as fault:
            raise RulesError(
                f"{type(rulebook.game).__name__}.symmetries has a false pair, number {number} "
                f"counting from 0: {fault}"
            ) from None
        order = _observation_order(rulebook, symmetry, twins)
        if order is None:  # The rules keep the symmetry, but the observations don't follow it.
            refusal = f"no order of their entries was found to follow symmetry number {number}"
            verified.append(dataclasses.replace(symmetry, refusal=refusal))
        else:
            verified.append(dataclasses.replace(symmetry, feature_order=order))
    return verified


def as_typed(shown: Array) -> Array:
    """Boards in the dtype in which `load` gets the boards that a user types."""
    return shown if shown.dtype == np.uint64 else shown.astype(np.int64)


# The rules.


def _play_with_twins(rulebook: Rulebook[Game], symmetry: Symmetry) -> Iterator[_Twins]:
    """Yield the positions of random games and their twins, until the budget of boards is spent."""
    first = _first_twins(rulebook, symmetry)
    rng_states = seeded_rng_states(list(range(len(first.originals))))
    boards = 0
    while boards < _ENOUGH_BOARDS:
        twins = first
        for _ in range(_MAX_MOVES):
            yield twins
            games = np.arange(len(twins.originals))
            twins = _move_both(rulebook, symmetry, twins, random_bits_each(rng_states, games))
            boards += len(games)
            for game in games[twins.originals[:, PHASE] == TO_RESOLVE]:
                pair = _Twins(twins.originals[game : game + 1], twins.transformed[game : game + 1])
                bits = random_bits_each(rng_states, np.array([game]))
                boards += _resolve_both(rulebook, symmetry, pair, bits)
            # As the budget runs out, ever fewer games go on, so that some reach their ends.
            affordable = max((_ENOUGH_BOARDS - boards) // _BOARDS_PER_GAME, 1)
            ongoing = np.flatnonzero(twins.originals[:, PHASE] != ENDED)[:affordable]
            twins = _Twins(twins.originals[ongoing], twins.transformed[ongoing])
            if not len(ongoing) or boards > 2 * _ENOUGH_BOARDS:
                break


def _first_twins(rulebook: Rulebook[Game], symmetry: Symmetry) -> _Twins:
    """First positions and their twins, which come from `load` if the game can load a board."""
    starts = _first_positions(rulebook)
    can_load = defines(rulebook.game, "load") or not defines(rulebook.game, "shown")
    if not can_load:
        return _twins_among(rulebook, symmetry, starts)
    shown = rulebook.shown(starts)
    seats = starts[:, TURN].astype(np.int64)
    originals = rulebook.from_shown(as_typed(shown), seats)
    transformed_boards = as_typed(symmetry.boards(shown))
    try:
        return _Twins(originals, rulebook.from_shown(transformed_boards, seats))
    except ValueError as error:
        raise _FalseSymmetryError(f"load refuses the transformed first board: {error}") from None


def _first_positions(rulebook: Rulebook[Game]) -> Bytes:
    """A batch of positions in which the first move is to be made."""
    affordable = _ENOUGH_BOARDS // (16 * rulebook.outcomes + 1)
    games = min(max(affordable, _FEWEST_GAMES), _MAX_GAMES)
    starts = rulebook.first[None].repeat(games, 0)
    for ply in random_plies(rulebook, games, most_moves=0):  # Only the `START_CHANCES`.
        starts = ply.after
    ongoing: Bytes = starts[starts[:, PHASE] != ENDED]
    if not len(ongoing):
        name = type(rulebook.game).__name__
        raise RulesError(f"{name}.resolve ends every game before its first move")
    return ongoing


def _twins_among(rulebook: Rulebook[Game], symmetry: Symmetry, starts: Bytes) -> _Twins:
    """Pair first positions with others of the batch that happen to be their transforms."""
    shown = rulebook.shown(starts)
    seats = starts[:, TURN]
    index_of = {(board.tobytes(), seats[index]): index for index, board in enumerate(shown)}
    originals = []
    twins = []
    for index, board in enumerate(symmetry.boards(shown)):
        twin = index_of.get((board.tobytes(), seats[index]))
        if twin is not None:
            originals.append(index)
            twins.append(twin)
    if not originals:
        raise RulesError(
            f"{type(rulebook.game).__name__}.symmetries can't be tested, since no game was seen to "
            "begin with a transformed first board: define load, the opposite of shown"
        )
    return _Twins(starts[originals], starts[twins])


def _move_both(rulebook: Rulebook[Game], symmetry: Symmetry, twins: _Twins, bits: Words) -> _Twins:
    """Make a random move in each game and the transformed move in its twin, and compare them."""
    masks = choice_weights(rulebook, twins.originals, is_chance=False)
    twin_masks = choice_weights(rulebook, twins.transformed, is_chance=False)
    if not np.array_equal(twin_masks, symmetry.masks(masks)):
        raise _FalseSymmetryError("a transformed board has other legal moves")

    actions = sample_choices(masks, bits)
    twin_actions = symmetry.actions(actions)
    originals, rewards = apply_choices(rulebook, twins.originals, actions, is_chance=False)
    transformed, twin_rewards = apply_choices(
        rulebook, twins.transformed, twin_actions, is_chance=False
    )
    if not np.array_equal(originals[:, [TURN, PHASE]], transformed[:, [TURN, PHASE]]):
        raise _FalseSymmetryError(
            "after a transformed move, another seat moves or only one game ends"
        )
    if not np.allclose(rewards, twin_rewards):
        raise _FalseSymmetryError("a transformed move gives other rewards")

    # A board that waits for chance may hold a note of the move. No seat ever sees such a board.
    settled = originals[:, PHASE] != TO_RESOLVE
    expected = symmetry.boards(rulebook.shown(originals[settled]))
    if not np.array_equal(expected, rulebook.shown(transformed[settled])):
        raise _FalseSymmetryError("a transformed move does not lead to the transformed board")
    return _Twins(originals, transformed)


def _resolve_both(rulebook: Rulebook[Game], symmetry: Symmetry, pair: _Twins, bits: Words) -> int:
    """Let chance do the same to one position and its twin, in place, and count its outcomes."""
    original = _Outcomes(rulebook, pair.originals, symmetry)
    twin = _Outcomes(rulebook, pair.transformed, None)
    if not original.agrees_with(twin):
        raise _FalseSymmetryError("on a transformed board, chance has other results or other odds")
    chosen = int(sample_choices(original.odds[None], bits)[0])
    # Several outcomes may have the same result. They are paired off in their order.
    result = original.results[chosen]
    rank = original.results[:chosen].count(result)
    matches = [index for index, other in enumerate(twin.results) if other == result]
    pair.originals[0] = original.positions[chosen]
    pair.transformed[0] = twin.positions[matches[rank % len(matches)]]
    return len(original.results)


class _Outcomes:
    """All that chance may do in one position.

    An outcome's result is what can be seen of it: the shown board, the turn and the rewards.

    :param symmetry: If given, the boards of the results are transformed by it.
    """

    def __init__(
        self, rulebook: Rulebook[Game], position: Bytes, symmetry: Symmetry | None
    ) -> None:
        odds = choice_weights(rulebook, position, is_chance=True)[0]
        possible = np.flatnonzero(odds)
        self.odds = odds[possible]
        before = position.repeat(len(possible), 0)
        self.positions, rewards = apply_choices(rulebook, before, possible, is_chance=True)
        shown = rulebook.shown(self.positions)
        parts = (
            shown if symmetry is None else symmetry.boards(shown),
            self.positions[:, [TURN, PHASE]],
            _rounded(rewards, 6),
        )
        self.results = [b"".join(map(np.ndarray.tobytes, row)) for row in zip(*parts, strict=True)]

    def agrees_with(self, other: Self) -> bool:
        """Whether both have the same results, with the same probabilities."""
        totals = self._totals()
        other_totals = other._totals()
        return totals.keys() == other_totals.keys() and all(
            math.isclose(totals[result], other_totals[result], rel_tol=1e-6) for result in totals
        )

    def _totals(self) -> dict[bytes, float]:
        """The probability of each result."""
        totals = dict.fromkeys(self.results, 0.0)
        for result, odds in zip(self.results, self.odds.tolist(), strict=True):
            totals[result] += odds
        return totals


def _rounded(numbers: Array, decimals: int) -> Array:
    """Floats that can be compared by their bytes. Adding 0 turns -0.0 into 0.0."""
    return numbers.round(decimals) + 0


# The observations.


class _Labels(NamedTuple):
    """A label for each entry of an observation. Entries that were always equal share a label."""

    originals: Ints
    transformed: Ints
    is_constant: Bools  # Which entries of the original observations never changed.


def _observation_order(
    rulebook: Rulebook[Game], symmetry: Symmetry, twins: list[_Twins]
) -> Ints | None:
    """The original entry that each entry of a twin's observation shows, if there is such a map."""
    labels = _label_entries(rulebook, twins)
    for order in _usual_orders(symmetry.cell_order.ravel(), len(labels.originals)):
        if np.array_equal(labels.originals[order], labels.transformed):
            return order.reshape(rulebook.box.shape)

    # Any other layout is read off the labels, unless the games have left some entries ambiguous.
    constants = labels.originals[labels.is_constant]
    is_ambiguous = len(constants) > len(set(constants))
    if is_ambiguous or sorted(labels.originals) != sorted(labels.transformed):
        return None
    order = np.empty_like(labels.originals)
    sources = np.argsort(labels.originals, kind="stable")
    targets = np.argsort(labels.transformed, kind="stable")
    order[targets] = sources
    return order.reshape(rulebook.box.shape)


def _label_entries(rulebook: Rulebook[Game], twins: list[_Twins]) -> _Labels:
    """Label each entry by its history: its values in a sample of positions, for every seat."""
    players = rulebook.game.players
    size = rulebook.box.low.size
    originals = np.concatenate([batch.originals for batch in twins])
    transformed = np.concatenate([batch.transformed for batch in twins])
    count = min(len(originals), max(_MAX_ENTRIES // (size * players), _FEWEST_POSITIONS))
    sample = np.random.default_rng(0).permutation(len(originals))[:count].repeat(players)
    seats = np.tile(np.arange(players), count)
    label_of: dict[bytes, int] = {}

    def histories(positions: Bytes) -> Array:
        values = rulebook.observe(positions[sample], seats).reshape(-1, size).T
        return _rounded(values.astype(np.float32), 5) if values.dtype.kind == "f" else values

    def labels(rows: Array) -> Ints:
        found = [label_of.setdefault(row.tobytes(), len(label_of)) for row in rows]
        return np.array(found, np.int64)

    original_histories = histories(originals)
    return _Labels(
        originals=labels(original_histories),
        transformed=labels(histories(transformed)),
        is_constant=np.all(original_histories == original_histories[:, :1], axis=1),
    )


def _usual_orders(cells: Ints, size: int) -> Iterator[Ints]:
    """The orders of observations that hold planes of the board, and perhaps some other entries.

    The planes may have their channels first or last, and come before or after the other entries.
    """
    for planes in range(size // len(cells), 0, -1):
        length = planes * len(cells)
        divisors = [count for count in range(1, planes + 1) if planes % count == 0]
        for channels_last in divisors:
            block = np.arange(length).reshape(-1, len(cells), channels_last)[:, cells].ravel()
            for offset in {0, size - length}:
                order = np.arange(size)
                order[offset : offset + length] = offset + block
                yield order
