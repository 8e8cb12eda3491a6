"""Detecting hidden information in a game, and refusing the tools that would read it."""

import functools

import numpy as np

from grid_envs.core.rules.game import Game, defines
from grid_envs.core.rules.position import ENDED, PHASE, TO_RESOLVE
from grid_envs.core.rules.prng import random_bits_many, seeded_rng_states
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.random_games import (
    FrozenRules,
    Ply,
    apply_choices,
    choice_weights,
    frozen_rules_of,
    is_built_in,
    random_plies,
    sample_choices,
)
from grid_envs.errors import RulesError
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Bytes, Ints

_GAMES = 32
_MAX_MOVES = 300
# Limits on the positions that one ply branches into, over all the games. Siblings are positions
# that follow from the same parent by different moves or outcomes.
_MAX_SIBLINGS = 512
_MAX_BYTES = 2**21


def is_hidden(game: Game) -> bool:
    """Whether a seat's observation leaves out something that decides the game."""
    return why_hidden(game) is not None


def refuse_if_hidden(game: Game, what: str) -> None:
    """Raise `ValueError` in a hidden game. `what` names a tool that looks at the whole board."""
    reason = why_hidden(game)
    if reason is None:
        return
    cure = "Use random, or a model that plays from its observations, such as PPO's"
    if game.HIDDEN is None:
        cure += ". If what observe leaves out decides nothing, set HIDDEN = False in the class"
    raise ValueError(
        f"{what} looks at the whole board, so it would cheat: {type(game).__name__} has hidden "
        f"information, since {reason}. {cure}"
    )


def why_hidden(game: Game) -> str | None:
    """The evidence that a game is hidden, or None if it is not."""
    if game.HIDDEN is not None:
        declared = checks.flag(f"{type(game).__name__}.HIDDEN", game.HIDDEN)
        return "it sets HIDDEN = True" if declared else None
    if is_built_in(game) or not defines(game, "observe"):
        return None
    # A subclass of a built-in game is tested on its default observation. The other kinds may leave
    # things out, but they are summaries and not secrets.
    is_inherited = type(game).observe.__module__.startswith("grid_envs.")
    observation = game.OBSERVATIONS[0] if is_inherited else game.use.observation
    return find_evidence(frozen_rules_of(game, observation))


@functools.lru_cache(maxsize=64)
def find_evidence(frozen_rules: FrozenRules) -> str | None:
    """Look for two moves or outcomes that give different boards which a seat observes alike."""
    rulebook = frozen_rules.rulebook
    rng = np.random.default_rng(0)
    for ply in random_plies(rulebook, _GAMES, _MAX_MOVES):
        parents, choices = _branches(rulebook, ply, rng)
        siblings = apply_choices(rulebook, ply.before[parents], choices, ply.is_chance)[0]
        for seat in range(rulebook.game.players):
            pairs = _lookalikes(rulebook, siblings, parents, seat, ply.start_chances_left)
            pairs = pairs[_stay_alike(rulebook, siblings[pairs], seat, ply.start_chances_left)]
            if len(pairs):
                return _evidence(rulebook.game, sorted(choices[pairs[0]].tolist()), ply, seat)
    return None


def _branches(rulebook: Rulebook[Game], ply: Ply, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The parent and the choice of every branch, in as many of a ply's positions as fit."""
    bytes_per_sibling = rulebook.width + rulebook.box.low.nbytes
    room = max(2, min(_MAX_SIBLINGS, _MAX_BYTES // bytes_per_sibling))
    parents, choices = np.nonzero(ply.weights)
    # Shuffle the parents, and the choices within each, but keep siblings together.
    parent_ranks = rng.permutation(len(ply.before))
    taken = np.lexsort((rng.random(len(parents)), parent_ranks[parents]))[:room]
    return parents[taken], choices[taken]


def _lookalikes(
    rulebook: Rulebook[Game], siblings: Bytes, parents: Ints, seat: int, start_chances_left: int
) -> Ints:
    """Pairs `(n, 2)` of siblings whose boards differ, although a seat observes them alike."""
    phases = siblings[:, PHASE]
    ongoing = np.flatnonzero(phases != ENDED)  # After the end, nothing is left to decide.
    try:
        observations = _observed(rulebook, siblings[ongoing], seat)
    except RulesError:
        waits_for_chance = start_chances_left > 0 or (phases == TO_RESOLVE).any()
        if not waits_for_chance:
            raise
        # No env observes a board that waits for chance, so `observe` need not be able to.
        observations = np.zeros((len(ongoing), 0))

    # Pair each sibling with the first that has the same parent and observation.
    first_by_key: dict[tuple[int, bytes], int] = {}
    firsts = []
    for sibling, observation in zip(ongoing.tolist(), observations, strict=True):
        key = (int(parents[sibling]), observation.tobytes())
        firsts.append(first_by_key.setdefault(key, sibling))
    pairs = np.stack([np.array(firsts, np.int64), ongoing], 1)
    return pairs[_boards_differ(rulebook, siblings[pairs])]


def _stay_alike(
    rulebook: Rulebook[Game], pairs: Bytes, seat: int, start_chances_left: int
) -> Bools:
    """Which pairs of positions `(n, 2, width)` are still lookalikes once chance has moved."""
    phases = pairs[:, :, PHASE]  # A view, which follows the positions.
    for seed in range(start_chances_left):
        _resolve_alike(rulebook, pairs, phases != ENDED, seed)
    _resolve_alike(rulebook, pairs, phases == TO_RESOLVE, start_chances_left)
    candidates = (phases != ENDED).all(1) & _boards_differ(rulebook, pairs)
    firsts = _observed(rulebook, pairs[candidates, 0], seat)
    seconds = _observed(rulebook, pairs[candidates, 1], seat)
    stay_alike = np.zeros(len(pairs), np.bool_)
    stay_alike[candidates] = (firsts == seconds).all(1)
    return stay_alike


def _resolve_alike(rulebook: Rulebook[Game], pairs: Bytes, selected: Bools, seed: int) -> None:
    """Let chance move in the `selected` positions `(n, 2)`, alike in both of a pair if it can."""
    if not selected.any():
        return
    odds = np.ones((*selected.shape, rulebook.outcomes))
    odds[selected] = choice_weights(rulebook, pairs[selected], is_chance=True)
    shared_odds = odds.min(1, keepdims=True)  # Above 0 where an outcome is possible in both.
    odds = np.where(shared_odds.any(2, keepdims=True), shared_odds, odds)
    bits_of_pair = random_bits_many(seeded_rng_states([seed]), len(pairs))[0]
    pair_indices, _ = np.nonzero(selected)
    outcomes = sample_choices(odds[selected], bits_of_pair[pair_indices])
    pairs[selected] = apply_choices(rulebook, pairs[selected], outcomes, is_chance=True)[0]


def _observed(rulebook: Rulebook[Game], positions: Bytes, seat: int) -> Array:
    observations = rulebook.observe(np.ascontiguousarray(positions), np.full(len(positions), seat))
    return observations.reshape(len(positions), rulebook.box.low.size)


def _boards_differ(rulebook: Rulebook[Game], pairs: Bytes) -> Bools:
    firsts = rulebook.fields(pairs[:, 0].copy())["board"]
    seconds = rulebook.fields(pairs[:, 1].copy())["board"]
    differ: Bools = (firsts != seconds).any(tuple(range(1, firsts.ndim)))
    return differ


def _evidence(game: Game, choices: list[int], ply: Ply, seat: int) -> str:
    if ply.is_chance:
        both = f"the outcomes {choices[0]} and {choices[1]} of chance"
    else:
        both = f"the moves {game.action_name(choices[0])!r} and {game.action_name(choices[1])!r}"
    return f"{both} can give different boards that seat {seat} observes alike"
