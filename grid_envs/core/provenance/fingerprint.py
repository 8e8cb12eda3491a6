"""What models and runs store of a game's rules, so that they notice when the rules have changed."""

import functools
import hashlib
from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.position import ENDED, PHASE, TO_RESOLVE, TURN
from grid_envs.core.validation.assumptions import require_repeatable
from grid_envs.core.validation.random_games import (
    FrozenRules,
    frozen_rules_of,
    is_built_in,
    random_plies,
)
from grid_envs.errors import RulesError
from grid_envs.support import checks
from grid_envs.support.arrays import Array
from grid_envs.support.plain import plain

RULES = "rules"
"""In `may_differ`, this allows any other value of a rule, and another fingerprint."""

# Stored fingerprints depend on these numbers, and on every step of `_digest`.
_MAX_GAMES = 128
_MAX_MOVES = 500
_CHOICES_PER_PLY = 2**15  # With many actions or chance outcomes, fewer games are played.
_ENTRIES_PER_PLY = 2**12  # With large observations, fewer of the games are observed.


class KeptRules(TypedDict):
    """A game's rules, as plain JSON.

    `values` has every rule, defaults included. `fingerprint` is None for a built-in game, whose
    play never changes. It covers the kind of observation that `observation` names.
    """

    values: dict[str, object]
    observation: str
    fingerprint: str | None


def kept_rules(options: Options[Game]) -> KeptRules:
    """Return what a model or a run stores of the game that it learns."""
    return {
        "values": {name: storable(value) for name, value in options.rules().items()},
        "observation": options.observation,
        "fingerprint": fingerprint(options.game),
    }


def require_same_play(stored: KeptRules, options: Options[Game], who: str) -> None:
    """Raise `ValueError` unless the game's class, given the stored values, plays as it did.

    :param who: What stored the rules, such as `"the run in runs/chomp"`.
    """
    if not _is_well_formed(stored):
        raise ValueError(f"the rules that {who} stored are damaged: {checks.brief(stored)}")
    if _has_stored_fingerprint(stored, options):
        return
    require_repeatable(options.game)  # If the rules are random, no two fingerprints ever agree.
    raise ValueError(
        f"{who} learnt other rules: {type(options.game).__name__} now has other legal moves, "
        "odds, rewards or observations in the same seeded games. Undo the edit or train anew. "
        f"To go on all the same, give may_differ={[RULES]} or --may-differ {RULES}"
    )


def fingerprint(game: Game) -> str | None:
    """Return a digest of how a user's game plays, whatever its code looks like."""
    return None if is_built_in(game) else _digest(frozen_rules_of(game))


def storable(value: object) -> object:
    """Return a value as JSON gives it back. A function or another object leaves only its name."""
    return plain(value, lambda other: f"<{getattr(other, '__name__', type(other).__name__)}>")


def _is_well_formed(stored: object) -> bool:
    return (
        isinstance(stored, Mapping)
        and stored.keys() >= KeptRules.__required_keys__
        and isinstance(stored["values"], Mapping)
    )


def _has_stored_fingerprint(stored: KeptRules, options: Options[Game]) -> bool:
    """Fingerprint the class under the stored values. If that can't be done safely, assume so."""
    if stored["fingerprint"] is None:
        return True
    rules = options.rules()
    changes = {
        name: value
        for name, value in stored["values"].items()
        if name in rules and value != storable(rules[name])
    }
    if any(_holds_text(value) for value in changes.values()):
        return True  # A file's text is never given to the class, which might open it as a path.
    if changes or stored["observation"] != options.observation:
        as_trained = rules | changes | {"observation": stored["observation"], "opponent": None}
        try:
            options = options.parse(options.family, as_trained)
        except (TypeError, ValueError):  # The class no longer takes the stored values.
            return False
    return fingerprint(options.game) == stored["fingerprint"]


def _holds_text(value: object) -> bool:
    """Return whether a JSON value holds a string, be it as the key of a dict."""
    if isinstance(value, list):
        return any(_holds_text(item) for item in value)
    return isinstance(value, str | dict)


@functools.lru_cache(maxsize=64)
def _digest(frozen_rules: FrozenRules) -> str:
    """Hash what a learner meets in seeded random games, but not how the board encodes it."""
    rulebook = frozen_rules.rulebook
    observation_shape = [int(side) for side in rulebook.box.shape]
    digest = hashlib.sha256(repr(observation_shape).encode())
    games = min(_MAX_GAMES, _CHOICES_PER_PLY // max(rulebook.actions, rulebook.outcomes))
    observed_games = max(1, _ENTRIES_PER_PLY // rulebook.box.low.size)
    try:
        for ply in random_plies(rulebook, games, _MAX_MOVES):
            phases = ply.after[:, PHASE]
            turns = ply.after[:, TURN]
            for numbers in (ply.weights, ply.rewards, turns, phases == ENDED):
                digest.update(_rounded(numbers))
            if ply.start_chances_left:
                continue
            observed = ply.after[phases != TO_RESOLVE][:observed_games]
            for seat in range(rulebook.game.players):
                digest.update(_rounded(rulebook.observe(observed, np.full(len(observed), seat))))
    except RulesError:  # An env reports the fault when a game meets it. A save must not fail.
        digest.update(b"a fault")
    return digest.hexdigest()[:16]


def _rounded(numbers: Array) -> bytes:
    """Return bytes that depend on neither the dtype nor the last digits, which rounding shifts."""
    with np.errstate(over="ignore"):
        single_precision = numbers.astype(np.float32).astype(np.float64)
        rounded: Array = np.round(single_precision, 9) + 0.0  # Adding 0 turns -0 into 0.
    return rounded.astype("<f8").tobytes()
