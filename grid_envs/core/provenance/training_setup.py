"""What a model learnt from, and the one check of that against the game that it is to play."""

import dataclasses
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from gymnasium import spaces

from grid_envs.core.provenance import permissions
from grid_envs.core.provenance.fingerprint import (
    RULES,
    KeptRules,
    kept_rules,
    require_same_play,
    storable,
)
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.validation.random_games import is_built_in, specimen_of
from grid_envs.registry import PRESETS
from grid_envs.support import checks

MARK = "learnt_from"  # The attribute of a space or model that holds an origin.
_UNSTORED = ("opponent", "starts")


@dataclasses.dataclass
class Provenance:
    """The games that a model was trained on, and what stood between it and them.

    :param family: The name of the games' family.
    :param env_id: Their ID, if it is known.
    :param variants: The options, but for opponent and starts, of each distinct game of the batch.
    :param wrappers: The wrappers that may have changed its observations or actions.
    :param reward_wrappers: Those that may have changed its rewards.
    :param complete: Whether all of the env was seen. Else it may have had further wrappers.
    :param discount: What its values discount by, if the model doesn't hold that itself. A negative
        one counts for each move, and a positive one for a round of all seats' moves.
    :param value_unit: The reward that its value of 1 stands for.
    :param rules: The rules and fingerprint of each distinct game, if that is a user's own.
    """

    family: str | None
    env_id: str | None
    variants: list[dict[str, Any]]
    wrappers: list[str] = dataclasses.field(default_factory=list)
    reward_wrappers: list[str] = dataclasses.field(default_factory=list)
    complete: bool = True
    discount: float | None = None
    value_unit: float = 1.0
    rules: tuple[KeptRules, ...] = ()

    def __post_init__(self) -> None:
        self.variants = list({repr(storable(each)): each for each in self.variants}.values())
        self.rules = tuple({repr(each): each for each in self.rules}.values())
        # What the caller allowed when the model was opened holds for as long as it is open.
        self._named = permissions.current().named

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"variants": storable(self.variants)}  # A lambda can't be pickled.

    @classmethod
    def of(cls, env_id: str | None, games: Iterable[Options[Game]]) -> Self:
        """The origin of a model that learns from these games as they are."""
        games = list(games)
        variants = [
            {name: value for name, value in game.as_dict().items() if name not in _UNSTORED}
            for game in games
        ]
        rules = tuple(kept_rules(game) for game in games if not is_built_in(game.game))
        return cls(games[0].family.name, env_id, variants, rules=rules)

    def text(self) -> str:
        """As JSON, in which a function has only its name."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if not self.rules:
            del fields["rules"]
        return json.dumps(storable(fields))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what `text` wrote."""
        try:
            return cls(**json.loads(text))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"the note of what the model learnt from is damaged: {error}"
            ) from None

    def mark(self, actions: spaces.Space[Any]) -> None:
        """Note it on an env's action space, which SB3 stores in every policy and model file."""
        setattr(actions, MARK, dataclasses.replace(self, complete=False).text())

    @classmethod
    def marked_on(cls, owner: object) -> Self | None:
        """The origin on an action space or a network, if there is one."""
        mark = getattr(owner, MARK, None)
        if isinstance(mark, _PendingMark):
            mark = mark.stored()
        if isinstance(mark, dict):
            mark = mark.get("origin", "")
        return None if mark is None else cls.parse(mark)

    def values(self, name: str) -> list[object]:
        """An option's value in each variant that has it, in plain form."""
        return [storable(variant[name]) for variant in self.variants if name in variant]

    def differs(self, name: str, value: object) -> bool:
        """Whether an option is known to have had only other values, or lists to draw them from."""
        had = self.values(name)
        drawn = [each for choices in had if isinstance(choices, list) for each in choices]
        return bool(had) and storable(value) not in had + drawn

    def mixed(self) -> list[str]:
        """The options that differ among the variants."""
        return [name for name in self.variants[0] if len({*map(repr, self.values(name))}) > 1]

    def check(self, game: Options[Game], free: Collection[str] = ()) -> None:
        """Refuse a game that differs from the training in a way that the caller hasn't allowed.

        :param free: The options that this model doesn't depend on.
        """
        may_differ = self._named | permissions.current().named
        is_same_game = self.family in (None, game.family.name)
        if not is_same_game and "game" not in may_differ:
            raise ValueError(
                f"the model learnt {checks.brief(self.family)}, and this game is "
                f"{game.family.name}. To play it all the same, give agents.make may_differ=['game']"
            )
        if wrappers := [name for name in self.wrappers if name not in may_differ]:
            raise ValueError(
                f"the model learnt behind the wrapper {checks.listing(wrappers)}, and would be "
                "played without it. It can play as a function that prepares its observations and "
                f"actions. If the wrapper changes neither, give agents.make may_differ={wrappers}"
                ", or set changes_play = False on its class before training"
            )
        if RULES in may_differ:
            return
        self._check_values(game, {*may_differ, *free, *self._played_past(game)})
        if is_same_game:
            for kept in self.rules:
                require_same_play(kept, game, "the model")

    def _check_values(self, game: Options[Game], may_differ: Collection[str]) -> None:
        """Refuse a rule that the model learnt otherwise, and that was merely left at its default.

        Any other value is one that the env's maker asked for, by an option or by the ID.
        """
        for name, value in game.rules().items():
            if name in may_differ or not self.differs(name, value):
                continue
            if value in self._defaults(game, name):
                learnt = f"{name}={checks.brief(self.values(name)[0])}"
                raise ValueError(
                    f"the model learnt with {learnt}, and this game has the default {name}={value}"
                    f". Give the option {learnt}. To play it on other rules, name {name} among the "
                    f"options of evaluate or the command, or give agents.make may_differ={[name]}"
                )

    def _played_past(self, game: Options[Game]) -> list[str]:
        """The goals that were off in training. A model that played past one learnt to reach it."""
        endless = game.family.load("dynamics").for_playing(game)
        return [name for name, value in endless.items() if not self.differs(name, value)]

    def _defaults(self, game: Options[Game], name: str) -> list[object]:
        """A rule's default in the class, and under the model's own ID, or else under any."""
        presets = [PRESETS[self.env_id]] if self.env_id in PRESETS else PRESETS.values()
        under_ids = [
            game.parse(game.family, preset.options).fields[name]
            for preset in presets
            if preset.family is game.family
        ]
        return [getattr(type(game.game), name, None), *under_ids]


def mark_env(actions: spaces.Space[Any], game: Options[Game]) -> None:
    """Like `Origin.mark`, for any new env. A fingerprint is only taken when the mark is read."""
    if is_built_in(game.game):
        Provenance.of(None, [game]).mark(actions)
    else:
        setattr(actions, MARK, _PendingMark(game))


class _PendingMark:
    """It pickles as a dict, so a model's file still opens where this package isn't installed."""

    def __init__(self, game: Options[Game]) -> None:
        self._game = game
        specimen_of(game.game)  # This holds the env's code, even if a notebook then edits a helper.

    def stored(self) -> dict[str, str]:
        provenance = dataclasses.replace(Provenance.of(None, [self._game]), complete=False)
        return {"origin": provenance.text()}

    def __reduce__(self) -> tuple[type, tuple[dict[str, str]]]:
        return dict, (self.stored(),)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def named_in(given: Mapping[str, Any]) -> list[str]:
    """The options that an env's maker surely named. Gymnasium mixes the ID's own into `given`."""
    of_ids = {repr(option) for each in PRESETS.values() for option in each.options.items()}
    return [
        name
        for name, value in given.items()
        if name not in _UNSTORED and repr((name, value)) not in of_ids
    ]
