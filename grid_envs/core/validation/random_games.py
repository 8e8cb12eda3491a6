"""Seeded random games under a game's compiled rules, which show how the game plays.

The tests for hidden information and of symmetries, and a model's fingerprint of the rules, are
built on these games. Stored fingerprints depend on every random number that is used here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from grid_envs import registry
from grid_envs.compiled.jit import kernel
from grid_envs.core.rules.game import Game, field_names
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.position import (
    ENDED,
    PHASE,
    TO_MOVE,
    TO_RESOLVE,
    fill_odds,
    play,
    resolve,
)
from grid_envs.core.rules.prng import random_bits_each, seeded_rng_states
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.support.arrays import Bools, Bytes, Floats, Ints, Struct, Words

_CACHE_ATTRIBUTE = "_grid_envs_frozen_rules"  # Where a game caches its frozen rules.


@dataclass(frozen=True)
class FrozenRules:
    """A game's compiled rules and observation, as its code stood when they were first needed.

    Two of them are equal only if they play alike, so one can be the key of a cache.
    """

    rulebook: Rulebook[Game] = field(compare=False)
    key: object


def frozen_rules_of(game: Game, observation: str = "") -> FrozenRules:
    """The frozen rules of a game. The env's other options, such as rewards, are left out.

    :param observation: One of the game's `OBSERVATIONS`, in place of the one that the env uses.
    """
    cache: dict[str, FrozenRules] = vars(game).setdefault(_CACHE_ATTRIBUTE, {})
    observation = observation or game.use.observation or game.OBSERVATIONS[0]
    if observation not in cache:
        given = {name: getattr(game, name) for name in field_names(type(game))}
        given["observation"] = observation
        unused = {"opponent": None, "starts": None, "shaping": None}
        rulebook = Rulebook(Options[Game].parse(registry.family_of(type(game)), given | unused))
        cache[observation] = FrozenRules(rulebook, (type(game), repr(given), rulebook.key))
    return cache[observation]


def is_built_in(game: Game) -> bool:
    """Whether the game comes with the package, whose own tests cover it."""
    return registry.family_of(type(game)).is_built_in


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
    """Play a batch of random games, each until it ends or has had `most_moves`."""
    positions = rulebook.first[None].repeat(games, 0)
    rng_states = seeded_rng_states(list(range(games)))

    def advance(selected: Bools, is_chance: bool, start_chances_left: int = 0) -> Iterator[Ply]:
        """Make one ply in the selected games, if there are any."""
        if selected.any():
            before = positions[selected]
            weights = choice_weights(rulebook, before, is_chance)
            choices = sample_choices(
                weights, random_bits_each(rng_states, np.flatnonzero(selected))
            )
            after, rewards = apply_choices(rulebook, before, choices, is_chance)
            positions[selected] = after
            yield Ply(is_chance, start_chances_left, before, weights, choices, after, rewards)

    phases = positions[:, PHASE]  # A view, which follows the games.
    for left in reversed(range(rulebook.game.START_CHANCES)):
        yield from advance(phases != ENDED, is_chance=True, start_chances_left=left)
    for _ in range(most_moves):
        if (phases == ENDED).all():
            return
        yield from advance(phases == TO_MOVE, is_chance=False)
        yield from advance(phases == TO_RESOLVE, is_chance=True)


def choice_weights(rulebook: Rulebook[Game], positions: Bytes, is_chance: bool) -> Floats:
    """How likely each outcome is in each position, or else a 1 for each legal action."""
    if not is_chance:
        return np.array(rulebook.fields(positions)["legal"], np.float64)
    odds = np.zeros((len(positions), rulebook.outcomes))
    with rulebook.naming_faults():
        _fill_odds(rulebook.rules, positions, odds)
    return odds


def sample_choices(weights: Floats, bits: Words) -> Ints:
    """Sample a column of each row in proportion to its weight, from 64 random bits a row."""
    cumulative = weights.cumsum(1)
    fractions = ((bits >> np.uint64(11)) + np.uint64(1)) / 2**53  # Above 0, and up to 1.
    choices: Ints = (cumulative < fractions[:, None] * cumulative[:, -1:]).sum(1, dtype=np.int64)
    return choices


def apply_choices(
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
        fill_odds(rules, positions[i], odds[i])


@kernel
def _play_each(rules: Struct, positions: Bytes, actions: Ints, rewards: Floats) -> None:
    for i in range(len(positions)):
        play(rules, positions[i], actions[i], rewards[i])


@kernel
def _resolve_each(rules: Struct, positions: Bytes, outcomes: Ints, rewards: Floats) -> None:
    for i in range(len(positions)):
        resolve(rules, positions[i], outcomes[i], rewards[i])
