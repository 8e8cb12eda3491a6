"""Whether a game hides something from its seats, and the refusal of tools that would read it."""

import functools

import numpy as np

from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import Game, defines
from grid_envs.core.rules.prng import random_bits_many, seeded_rng_states
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.random_games import (
    Ply,
    Specimen,
    advanced,
    drawn,
    is_built_in,
    random_plies,
    specimen_of,
    weights_of,
)
from grid_envs.errors import RulesError
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Bytes, Ints

_GAMES = 32
_MOST_MOVES = 300
# What one ply may branch into, over all the games.
_MOST_SIBLINGS = 512
_MOST_BYTES = 2**21


def is_hidden(game: Game) -> bool:
    """Whether a seat's observation leaves out something that decides the game."""
    return why_hidden(game) is not None


def refuse_if_hidden(game: Game, what: str) -> None:
    """Raise `ValueError` in a hidden game. `what` names a tool that looks at the whole board."""
    if (reason := why_hidden(game)) is None:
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
    # The other observations of a built-in game sum up its first, and keep no secret by that.
    is_inherited = type(game).observe.__module__.startswith("grid_envs.")
    return trial(specimen_of(game, game.OBSERVATIONS[0] if is_inherited else ""))


@functools.lru_cache(maxsize=64)
def trial(specimen: Specimen) -> str | None:
    """Look for two moves or outcomes that give different boards which a seat observes alike."""
    rulebook = specimen.rulebook
    rng = np.random.default_rng(0)
    for ply in random_plies(rulebook, _GAMES, _MOST_MOVES):
        parents, choices = _branches(rulebook, ply, rng)
        siblings = advanced(rulebook, ply.before[parents], choices, ply.is_chance)[0]
        for seat in range(rulebook.game.players):
            pairs = _lookalikes(rulebook, siblings, parents, seat, ply.start_chances_left)
            pairs = pairs[_stay_alike(rulebook, siblings[pairs], seat, ply.start_chances_left)]
            if len(pairs):
                return _evidence(rulebook.game, sorted(choices[pairs[0]].tolist()), ply, seat)
    return None


def _branches(rulebook: Rulebook[Game], ply: Ply, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Every possible choice in as many of a ply's positions as there is room for."""
    each = rulebook.width + rulebook.box.low.nbytes
    room = max(2, min(_MOST_SIBLINGS, _MOST_BYTES // each))
    parents, choices = np.nonzero(ply.weights)
    game_order = rng.permutation(len(ply.before))
    taken = np.lexsort((rng.random(len(parents)), game_order[parents]))[:room]
    return parents[taken], choices[taken]


def _lookalikes(
    rulebook: Rulebook[Game], siblings: Bytes, parents: Ints, seat: int, start_chances_left: int
) -> Ints:
    """Pairs `(n, 2)` of siblings that have the same parent and observation, but other boards."""
    phases = siblings[:, at.PHASE]
    going = np.flatnonzero(phases != at.ENDED)  # In a game that is over, nothing is left to decide.
    try:
        seen = _observed(rulebook, siblings[going], seat)
    except RulesError:
        if not (start_chances_left or (phases == at.TO_RESOLVE).any()):
            raise
        # No env observes a board that waits for chance, so `observe` need not be able to.
        seen = np.zeros((len(going), 0))
    first_alike: dict[tuple[int, bytes], int] = {}
    firsts = [
        first_alike.setdefault((parent, row.tobytes()), sibling)
        for sibling, parent, row in zip(going.tolist(), parents[going].tolist(), seen, strict=True)
    ]
    pairs = np.stack([np.array(firsts, np.int64), going], 1)
    return pairs[_boards_differ(rulebook, siblings[pairs])]


def _stay_alike(
    rulebook: Rulebook[Game], pairs: Bytes, seat: int, start_chances_left: int
) -> Bools:
    """Which pairs `(n, 2, width)` still differ unseen once chance has moved and a seat is due."""
    phases = pairs[:, :, at.PHASE]
    for deal in range(start_chances_left):
        _resolve_alike(rulebook, pairs, phases != at.ENDED, deal)
    _resolve_alike(rulebook, pairs, phases == at.TO_RESOLVE, start_chances_left)
    going: Bools = (phases != at.ENDED).all(1) & _boards_differ(rulebook, pairs)
    firsts, seconds = (_observed(rulebook, pairs[going, side], seat) for side in (0, 1))
    going[going] = (firsts == seconds).all(1)
    return going


def _resolve_alike(rulebook: Rulebook[Game], pairs: Bytes, due: Bools, seed: int) -> None:
    """Let chance move where it is `due`, with one outcome for both of a pair if one suits both."""
    if not due.any():
        return
    odds = np.ones((*due.shape, rulebook.outcomes))
    odds[due] = weights_of(rulebook, pairs[due], is_chance=True)
    shared = odds.min(1, keepdims=True)
    odds = np.where(shared.any(2, keepdims=True), shared, odds)
    words = random_bits_many(seeded_rng_states([seed]), len(pairs))[0]
    outcomes = drawn(odds[due], words[np.nonzero(due)[0]])
    pairs[due] = advanced(rulebook, pairs[due], outcomes, is_chance=True)[0]


def _observed(rulebook: Rulebook[Game], positions: Bytes, seat: int) -> Array:
    seen = rulebook.observe(np.ascontiguousarray(positions), np.full(len(positions), seat))
    return seen.reshape(len(positions), rulebook.box.low.size)


def _boards_differ(rulebook: Rulebook[Game], pairs: Bytes) -> Bools:
    firsts, seconds = (rulebook.fields(pairs[:, side].copy())["board"] for side in (0, 1))
    differ: Bools = (firsts != seconds).any(tuple(range(1, firsts.ndim)))
    return differ


def _evidence(game: Game, choices: list[int], ply: Ply, seat: int) -> str:
    if ply.is_chance:
        both = f"the outcomes {choices[0]} and {choices[1]} of chance"
    else:
        both = f"the moves {game.action_name(choices[0])!r} and {game.action_name(choices[1])!r}"
    return f"{both} can give different boards that seat {seat} observes alike"
