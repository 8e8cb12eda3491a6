"""Seeded random games under a game's compiled rules, which show how it plays.

The trial for hidden information, the fingerprint and the test of symmetries are built on them.
Stored fingerprints depend on every draw that is made here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from grid_envs import registry
from grid_envs.compiled.jit import kernel
from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options, field_names
from grid_envs.core.rules.prng import random_bits_each, seeded_rng_states
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.support.arrays import Bools, Bytes, Floats, Ints, Struct, Words

_SPECIMENS = "_grid_envs_specimens"  # The attribute in which a game keeps its own.


@dataclass(frozen=True)
class Specimen:
    """A game's rules and observation, as its code stood when this was first asked for.

    Two are equal if they surely play alike, so one serves as the key of a cache.
    """

    rulebook: Rulebook[Game] = field(compare=False)
    key: object


def specimen_of(game: Game, observation: str = "") -> Specimen:
    """The specimen of a game. What else an env asks of the game, such as rewards, is left out.

    :param observation: One of the game's `OBSERVATIONS`, in place of the one that the env uses.
    """
    kept: dict[str, Specimen] = vars(game).setdefault(_SPECIMENS, {})
    observation = observation or game.use.observation or game.OBSERVATIONS[0]
    if observation not in kept:
        given = {name: getattr(game, name) for name in field_names(type(game))}
        given["observation"] = observation
        unused = {"opponent": None, "starts": None, "shaping": None}
        rulebook = Rulebook(Options[Game].parse(registry.family_of(type(game)), given | unused))
        kept[observation] = Specimen(rulebook, (type(game), repr(given), rulebook.key))
    return kept[observation]


def is_built_in(game: Game) -> bool:
    """Whether the game comes with the package, whose own tests have tried it."""
    return isinstance(registry.family_of(type(game)).game, str)


class Ply(NamedTuple):
    """One move, or one outcome of chance, in each of a batch of games."""

    is_chance: bool
    start_chances_left: int  # How many of the game's `START_CHANCES` follow this ply.
    before: Bytes
    weights: Floats  # The mask of the actions, or the probabilities of the outcomes.
    choices: Ints
    after: Bytes
    rewards: Floats


def random_plies(rulebook: Rulebook[Game], games: int, most_moves: int) -> Iterator[Ply]:
    """Play so many games side by side, each until it ends or has had `most_moves`."""
    positions = rulebook.first[None].repeat(games, 0)
    rng_states = seeded_rng_states(list(range(games)))

    def plies(due: Bools, is_chance: bool, start_chances_left: int = 0) -> Iterator[Ply]:
        if due.any():
            before = positions[due]
            weights = weights_of(rulebook, before, is_chance)
            choices = drawn(weights, random_bits_each(rng_states, np.flatnonzero(due)))
            after, rewards = advanced(rulebook, before, choices, is_chance)
            positions[due] = after
            yield Ply(is_chance, start_chances_left, before, weights, choices, after, rewards)

    phases = positions[:, at.PHASE]
    for start_chances_left in reversed(range(rulebook.game.START_CHANCES)):
        yield from plies(phases != at.ENDED, True, start_chances_left)
    for _ in range(most_moves):
        if (phases == at.ENDED).all():
            return
        yield from plies(phases == at.TO_MOVE, False)
        yield from plies(phases == at.TO_RESOLVE, True)


def weights_of(rulebook: Rulebook[Game], positions: Bytes, is_chance: bool) -> Floats:
    """How likely each outcome is in each position, or else a 1 for each legal action."""
    if not is_chance:
        return np.array(rulebook.fields(positions)["legal"], np.float64)
    odds = np.zeros((len(positions), rulebook.outcomes))
    with rulebook.naming_faults():
        _fill_odds(rulebook.rules, positions, odds)
    return odds


def drawn(weights: Floats, words: Words) -> Ints:
    """A column of each row, drawn by its weight with one random word."""
    running = weights.cumsum(1)
    fractions = ((words >> np.uint64(11)) + np.uint64(1)) / 2**53  # Above 0, and up to 1.
    choices: Ints = (running < fractions[:, None] * running[:, -1:]).sum(1, dtype=np.int64)
    return choices


def advanced(
    rulebook: Rulebook[Game], before: Bytes, choices: Ints, is_chance: bool
) -> tuple[Bytes, Floats]:
    """The positions after a legal move or a possible outcome in each, and every seat's rewards."""
    after = before.copy()
    rewards = np.zeros((len(before), rulebook.game.players))
    advance = _resolve_each if is_chance else _play_each
    with rulebook.naming_faults():
        advance(rulebook.rules, after, np.array(choices, np.int64), rewards)
    return after, rewards


@kernel
def _fill_odds(rules: Struct, positions: Bytes, odds: Floats) -> None:
    for i in range(len(positions)):
        at.fill_odds(rules, positions[i], odds[i])


@kernel
def _play_each(rules: Struct, positions: Bytes, actions: Ints, rewards: Floats) -> None:
    for i in range(len(positions)):
        at.play(rules, positions[i], actions[i], rewards[i])


@kernel
def _resolve_each(rules: Struct, positions: Bytes, outcomes: Ints, rewards: Floats) -> None:
    for i in range(len(positions)):
        at.resolve(rules, positions[i], outcomes[i], rewards[i])
