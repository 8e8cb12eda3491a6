"""What a model was trained on, and the check of that against the game that it is to play."""

import dataclasses
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, Self

from gymnasium import spaces

from grid_envs.core.provenance import permissions
from grid_envs.core.provenance.fingerprint import (
    RULES,
    KeptRules,
    kept_rules,
    require_same_play,
    storable,
)
from grid_envs.core.provenance.permissions import BULKY_OPTIONS
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.validation.random_games import frozen_rules_of, is_built_in
from grid_envs.migrations.provenance import upgrade_note
from grid_envs.pickling import Stored
from grid_envs.registry import PRESETS
from grid_envs.support import checks

PROVENANCE_ATTRIBUTE = "learnt_from"
"""The attribute of a space or model, and the key in an ONNX file, that holds a provenance."""

PROVENANCE_KEY = "origin"
"""The key of the provenance, where that attribute is a dict. Model files hold this key."""


@dataclasses.dataclass(frozen=True)
class Discount:
    """The discount factor of a model's values, and how often the factor applies.

    A learner that takes every seat's turn, such as AlphaZero, discounts once per `"move"`. A
    learner in an env with opponents steps once per `"round"` of all seats' moves.
    """

    factor: float
    per: Literal["move", "round"]

    def __post_init__(self) -> None:
        checks.number("a discount's factor", self.factor, 0)
        checks.choice("a discount's unit", self.per, ("move", "round"))

    @classmethod
    def from_signed(cls, discount: float) -> Self:
        """Read SB3's `gamma` or the `discount` of `MCTS`. A negative number applies per move."""
        return cls(abs(discount), "move" if discount < 0 else "round")

    def moves(self, players: int) -> int:
        """Return the number of moves over which the factor applies once."""
        return 1 if self.per == "move" else players

    def per_move(self, players: int) -> float:
        """Return the factor for one move of any seat."""
        return float(self.factor ** (1 / self.moves(players)))


@dataclasses.dataclass
class Provenance(Stored):
    """The games that a model was trained on, and the wrappers between the model and those games.

    :param family: The name of the games' family.
    :param env_id: The games' ID, if it is known.
    :param variants: The options of each distinct game in the batch, without opponent and starts.
    :param wrappers: The wrappers that may have changed the model's observations or actions.
    :param reward_wrappers: The wrappers that may have changed only its rewards.
    :param complete: Whether the whole env was inspected. If not, it may have had more wrappers.
    :param discount: The discount of the model's values, if the model doesn't hold that itself.
    :param value_unit: The return that the model's value of 1 stands for.
    :param rules: The rules and fingerprint of each distinct game, if the game is a user's own.
    """

    family: str | None
    env_id: str | None
    variants: list[dict[str, Any]]  # Keyword arguments of an env.
    wrappers: list[str] = dataclasses.field(default_factory=list)
    reward_wrappers: list[str] = dataclasses.field(default_factory=list)
    complete: bool = True
    discount: Discount | None = None
    value_unit: float = 1.0
    rules: tuple[KeptRules, ...] = ()

    def __post_init__(self) -> None:
        distinct_variants = {repr(storable(variant)): variant for variant in self.variants}
        self.variants = list(distinct_variants.values())
        distinct_rules = {repr(rules): rules for rules in self.rules}
        self.rules = tuple(distinct_rules.values())

    @classmethod
    def of(cls, env_id: str | None, trained: Iterable[Options[Game]]) -> Self:
        """Return the provenance of a model that learns under these options, with no wrappers."""
        trained = list(trained)
        variants = [
            {name: value for name, value in options.as_dict().items() if name not in BULKY_OPTIONS}
            for options in trained
        ]
        rules = tuple(kept_rules(options) for options in trained if not is_built_in(options.game))
        return cls(trained[0].family.name, env_id, variants, rules=rules)

    # The check.

    def check(self, options: Options[Game], irrelevant_rules: Collection[str] = ()) -> None:
        """Raise `ValueError` if the game differs from the training in a way that nobody asked for.

        A rule may have another value than in training if the caller passed it as an option, chose
        it with another ID, or listed it in `may_differ`. So the mistake that is caught is a
        forgotten option: a model that learnt `k=4` meets the default `k=3`. Another game, a missing
        wrapper or an edited class passes only by `may_differ`.

        :param irrelevant_rules: The rules that the model doesn't depend on, such as the size.
        """
        allowed = permissions.current()
        is_same_family = self.family in (None, options.family.name)
        if not is_same_family and "game" not in allowed.may_differ:
            raise ValueError(
                f"the model learnt {checks.brief(self.family)}, and this game is "
                f"{options.family.name}. To play it all the same, give agents.make "
                "may_differ=['game']"
            )
        self._refuse_missing_wrappers(allowed.may_differ)
        if RULES in allowed.may_differ:
            return

        chosen = allowed.may_differ | allowed.passed_options
        for name in self.differing_rules(options):
            if name in chosen or name in irrelevant_rules:
                continue
            if _is_at_default(name, options, self.env_id):
                raise self._forgotten_option(name, options.rules()[name])
        if is_same_family:
            for trained_rules in self.rules:
                require_same_play(trained_rules, options, "the model")

    def differing_rules(self, options: Options[Game]) -> list[str]:
        """Return the names of the game's rules that had other values in training.

        A goal that was switched off in training, such as 2048's `target`, is no difference: a
        model that played on past the goal has learnt to reach it.
        """
        off_values = options.family.load("dynamics").goals_switched_off(options)
        off_in_training = [name for name, off in off_values.items() if not self.differs(name, off)]
        return [
            name
            for name, value in options.rules().items()
            if self.differs(name, value) and name not in off_in_training
        ]

    def _refuse_missing_wrappers(self, may_differ: Collection[str]) -> None:
        missing = [name for name in self.wrappers if name not in may_differ]
        if missing:
            raise ValueError(
                f"the model learnt behind the wrapper {checks.listing(missing)}, and would be "
                "played without it. It can play as a function that prepares its observations and "
                f"actions. If the wrapper changes neither, give agents.make may_differ={missing}"
                ", or set changes_play = False on its class before training"
            )

    def _forgotten_option(self, name: str, default: object) -> ValueError:
        learnt = f"{name}={checks.brief(self.values(name)[0])}"
        return ValueError(
            f"the model learnt with {learnt}, and this game has the default {name}={default}. "
            f"Give the option {learnt}. To play it on other rules, name {name} among the options "
            f"of evaluate or the command, or give agents.make may_differ={[name]}"
        )

    # The options of the training.

    def values(self, name: str) -> list[object]:
        """Return an option's value in each variant that has it, as JSON would give it back."""
        return [storable(variant[name]) for variant in self.variants if name in variant]

    def differs(self, name: str, value: object) -> bool:
        """Return whether the training is known never to have had this value of an option.

        A list, such as `blockers=[0, 1]`, also stands for each of the values that it samples from.
        """
        trained = self.values(name)
        if not trained:
            return False
        sampled = [choice for option in trained if isinstance(option, list) for choice in option]
        return storable(value) not in trained + sampled

    def mixed(self) -> list[str]:
        """Return the names of the options that differ among the variants."""
        return [name for name in self.variants[0] if len(set(map(repr, self.values(name)))) > 1]

    # The stored form, which models and their files hold.

    def text(self) -> str:
        """Return the provenance as JSON, in which a function has only its name."""
        return json.dumps(self.to_stored())

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what `text` wrote."""
        try:
            return cls.from_note(json.loads(text))
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(
                f"the note of what the model learnt from is damaged: {error}"
            ) from None

    @classmethod
    def from_note(cls, note: Mapping[str, object]) -> Self:
        """Build a provenance from its fields as plain data, of this release or an earlier one."""
        provenance = cls.__new__(cls)
        provenance.from_stored(note)
        return provenance

    def to_stored(self) -> dict[str, object]:
        note = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if isinstance(self.discount, Discount):
            note["discount"] = dataclasses.asdict(self.discount)
        if not self.rules:
            del note["rules"]
        return {name: storable(value) for name, value in note.items()}

    def from_stored(self, fields: Mapping[str, object]) -> None:
        arguments: dict[str, Any] = upgrade_note(fields)
        if arguments.get("discount") is not None:
            arguments["discount"] = Discount(**arguments["discount"])
        Provenance.__init__(self, **arguments)

    def attributes_not_pickled(self) -> set[str]:
        """Return all of them, since `to_stored` gives each as plain data."""
        return set(vars(self))

    def mark(self, actions: spaces.Space[object]) -> None:
        """Put the provenance on an env's action space, which SB3 stores with every model.

        The env may be wrapped again later, so the provenance is marked as not complete.
        """
        setattr(actions, PROVENANCE_ATTRIBUTE, dataclasses.replace(self, complete=False).text())

    @classmethod
    def marked_on(cls, owner: object) -> Self | None:
        """Return the provenance on an action space or a network, if there is one."""
        mark = getattr(owner, PROVENANCE_ATTRIBUTE, None)
        if mark is None:
            return None
        if isinstance(mark, _LazyMark):
            mark = mark.as_dict()
        if isinstance(mark, dict):
            mark = mark.get(PROVENANCE_KEY, "")
        return cls.parse(mark)


def _is_at_default(name: str, options: Options[Game], trained_id: str | None) -> bool:
    """Return whether a rule has a value that it would also have if nobody had chosen one.

    That is the default of the game's class, or the value under the ID that the model was trained
    on. If that ID is unknown, it may have been any ID of the family.
    """
    defaults = [getattr(type(options.game), name, None)]
    presets = [PRESETS[trained_id]] if trained_id in PRESETS else list(PRESETS.values())
    for preset in presets:
        if preset.family is options.family:
            defaults.append(Options.parse(options.family, preset.options).rules()[name])
    return options.rules()[name] in defaults


def mark_env(actions: spaces.Space[object], options: Options[Game]) -> None:
    """Do as `Provenance.mark` for a new env. A user's game is fingerprinted only on demand."""
    if is_built_in(options.game):
        Provenance.of(None, [options]).mark(actions)
    else:
        setattr(actions, PROVENANCE_ATTRIBUTE, _LazyMark(options))


class _LazyMark:
    """A mark whose fingerprint is taken when it is read or pickled.

    It pickles as a dict, so a model's file still opens where this package isn't installed.
    """

    def __init__(self, options: Options[Game]) -> None:
        self._options = options
        # This keeps the env's code, even if a notebook then edits a helper.
        frozen_rules_of(options.game)

    def as_dict(self) -> dict[str, str]:
        provenance = dataclasses.replace(Provenance.of(None, [self._options]), complete=False)
        return {PROVENANCE_KEY: provenance.text()}

    def __reduce__(self) -> tuple[type, tuple[dict[str, str]]]:
        return dict, (self.as_dict(),)

    def __deepcopy__(self, memo: object) -> Self:
        return self
