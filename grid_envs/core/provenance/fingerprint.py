"""What models and runs keep of a game's rules, so that they notice when those have changed."""

import functools
import hashlib
from collections.abc import Collection, Mapping
from typing import TypedDict

import numpy as np

from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.validation.assumptions import require_repeatable
from grid_envs.core.validation.random_games import Specimen, is_built_in, random_plies, specimen_of
from grid_envs.errors import RulesError
from grid_envs.support import checks
from grid_envs.support.arrays import Array
from grid_envs.support.plain import plain

RULES = "rules"
"""In `may_differ`, this allows any other value of a rule, and another fingerprint."""

# Stored fingerprints depend on these, as on all of `_digest`.
_MOST_GAMES = 128
_MOST_MOVES = 500
_CHOICES_PER_PLY = 2**15  # With many actions or outcomes, fewer games are played.
_ENTRIES_PER_PLY = 2**12  # With large observations, those of fewer games count.


class KeptRules(TypedDict):
    """A game's rules, as plain JSON.

    `values` has every rule, defaults included. `fingerprint` is None for a built-in game, whose
    play never changes, and covers the kind of `observation` that is named.
    """

    values: dict[str, object]
    observation: str
    fingerprint: str | None


def kept_rules(options: Options[Game]) -> KeptRules:
    """What a model or run stores of the game that it learns."""
    return {
        "values": {name: storable(value) for name, value in options.rules().items()},
        "observation": options.observation,
        "fingerprint": fingerprint(options.game),
    }


def require_same_rules(
    kept: KeptRules | None, options: Options[Game], may_differ: Collection[str], who: str
) -> None:
    """Raise `ValueError` at any difference from stored rules that `may_differ` doesn't name.

    :param kept: None stands for a file that was stored without its rules, and passes.
    :param who: What stored them, such as `"the run in runs/chomp"`.
    """
    if kept is None or RULES in may_differ:
        return
    _check_form(kept, who)
    for name, value in options.rules().items():
        learnt = kept["values"].get(name, storable(value))
        if learnt != storable(value) and name not in may_differ:
            raise ValueError(
                f"{who} learnt with {name}={checks.brief(learnt)}, and this game has "
                f"{name}={checks.brief(value)}. Give that option, or allow the difference with "
                f"may_differ={[name]} or --may-differ {name}"
            )
    require_same_play(kept, options, who)


def require_same_play(kept: KeptRules, options: Options[Game], who: str) -> None:
    """Raise `ValueError` unless the game's class, given the stored values, plays as it did."""
    _check_form(kept, who)
    if not _plays_as_kept(kept, options):
        require_repeatable(options.game)  # Else no two fingerprints would ever agree.
        raise ValueError(
            f"{who} learnt other rules: {type(options.game).__name__} now has other legal moves, "
            "odds, rewards or observations in the same seeded games. Undo the edit or train anew. "
            f"To go on all the same, give may_differ={[RULES]} or --may-differ {RULES}"
        )


def fingerprint(game: Game) -> str | None:
    """A digest of how a user's game plays, whatever its code looks like."""
    return None if is_built_in(game) else _digest(specimen_of(game))


def storable(value: object) -> object:
    """A value as JSON gives it back. A function or another object leaves only its name."""
    return plain(value, lambda other: f"<{getattr(other, '__name__', type(other).__name__)}>")


def _check_form(kept: object, who: str) -> None:
    is_whole = isinstance(kept, Mapping) and kept.keys() >= KeptRules.__required_keys__
    if not (is_whole and isinstance(kept["values"], Mapping)):  # type: ignore[index]
        raise ValueError(f"the rules that {who} stored are damaged: {checks.brief(kept)}")


def _plays_as_kept(kept: KeptRules, options: Options[Game]) -> bool:
    """Whether the class has the stored fingerprint under the stored values, as far as is known."""
    if kept["fingerprint"] is None:
        return True
    now = options.rules()
    changes = {
        name: value
        for name, value in kept["values"].items()
        if name in now and value != storable(now[name])
    }
    if not all(map(_holds_no_text, changes.values())):
        return True  # A file's text is never given to the class, which might open it as a path.
    if changes or kept["observation"] != options.observation:
        as_learnt = now | changes | {"observation": kept["observation"], "opponent": None}
        try:
            options = options.parse(options.family, as_learnt)
        except (TypeError, ValueError):  # The class no longer takes those values.
            return False
    return fingerprint(options.game) == kept["fingerprint"]


def _holds_no_text(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_holds_no_text, value))
    return value is None or isinstance(value, int | float)


@functools.lru_cache(maxsize=64)
def _digest(specimen: Specimen) -> str:
    """Covers what a learner meets in seeded games. How the board holds it is left out."""
    rulebook = specimen.rulebook
    digest = hashlib.sha256(repr([int(side) for side in rulebook.box.shape]).encode())
    games = min(_MOST_GAMES, _CHOICES_PER_PLY // max(rulebook.actions, rulebook.outcomes))
    observed_games = max(1, _ENTRIES_PER_PLY // rulebook.box.low.size)
    try:
        for ply in random_plies(rulebook, games, _MOST_MOVES):
            phases = ply.after[:, at.PHASE]
            for facts in (ply.weights, ply.rewards, ply.after[:, at.TURN], phases == at.ENDED):
                digest.update(_rounded(facts))
            if not ply.start_chances_left:
                shown = ply.after[phases != at.TO_RESOLVE][:observed_games]
                for seat in range(rulebook.game.players):
                    digest.update(_rounded(rulebook.observe(shown, np.full(len(shown), seat))))
    except RulesError:  # An env reports it in the game that meets it. A save must not fail for it.
        digest.update(b"a fault")
    return digest.hexdigest()[:16]


def _rounded(numbers: Array) -> bytes:
    """Bytes that depend on neither the dtype nor the last digits, which arithmetic may shift."""
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32).astype(np.float64)
        steps: Array = np.round(single, 9) + 0.0  # Adding 0 turns -0 into 0.
    return steps.astype("<f8").tobytes()
