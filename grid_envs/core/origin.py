"""What a model learnt from, and the one check of that against the game that it is to play."""

import dataclasses
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from gymnasium import spaces

from grid_envs.core import consent
from grid_envs.core.options import Options
from grid_envs.registry import PRESETS
from grid_envs.support import checks
from grid_envs.support.plain import plain

MARK = "learnt_from"  # The attribute of a space or model that holds an origin.
_UNSTORED = ("opponent", "starts")


@dataclasses.dataclass
class Origin:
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
    """

    family: str | None
    env_id: str | None
    variants: list[dict[str, Any]]
    wrappers: list[str] = dataclasses.field(default_factory=list)
    reward_wrappers: list[str] = dataclasses.field(default_factory=list)
    complete: bool = True
    discount: float | None = None
    value_unit: float = 1.0

    def __post_init__(self) -> None:
        self.variants = list({repr(_plain(each)): each for each in self.variants}.values())
        self._named = consent.current().named

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"variants": _plain(self.variants)}  # A lambda can't be pickled.

    @classmethod
    def of(cls, env_id: str | None, games: Iterable[Options[Any]]) -> Self:
        """The origin of a model that learns from these games as they are."""
        games = list(games)
        variants = [
            {k: v for k, v in game.as_dict().items() if k not in _UNSTORED} for game in games
        ]
        return cls(games[0].family.name, env_id, variants)

    def text(self) -> str:
        """As JSON, in which a function has only its name."""
        return json.dumps(_plain({f.name: getattr(self, f.name) for f in dataclasses.fields(self)}))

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
        return cls.parse(getattr(owner, MARK)) if hasattr(owner, MARK) else None

    def values(self, name: str) -> list[object]:
        """An option's value in each variant that has it, in plain form."""
        return [_plain(variant[name]) for variant in self.variants if name in variant]

    def differs(self, name: str, value: object) -> bool:
        """Whether an option is known to have had only other values, or lists to draw them from."""
        had = self.values(name)
        drawn = [each for choices in had if isinstance(choices, list) for each in choices]
        return bool(had) and _plain(value) not in had + drawn

    def mixed(self) -> list[str]:
        """The options that differ among the variants."""
        return [name for name in self.variants[0] if len({*map(repr, self.values(name))}) > 1]

    def check(self, game: Options[Any], free: Collection[str] = ()) -> None:
        """Refuse a game that differs from the training in a way that the caller hasn't named.

        A value that is no default was named by whoever made the env, as an option or by its ID.
        A difference that has been accepted once needs no naming again.

        :param free: The options that this model doesn't depend on.
        """
        named = self._named | consent.current().named
        if self.family not in (None, game.family.name) and "game" not in named:
            raise ValueError(
                f"the model learnt {checks.brief(self.family)}, and this game is "
                f"{game.family.name}. To play it all the same, give agents.make may_differ=['game']"
            )
        if wrappers := [name for name in self.wrappers if name not in named]:
            raise ValueError(
                f"the model learnt behind the wrapper {checks.listing(wrappers)}, and would be "
                "played without it. It can play as a function that prepares its observations and "
                f"actions. If the wrapper changes neither, give agents.make may_differ={wrappers}"
                ", or set changes_play = False on its class before training"
            )
        # A model that learnt to play on past a game's goal has learnt the way there too.
        endless = game.family.load("steps").for_playing(game)
        free = [*free, *(name for name, value in endless.items() if not self.differs(name, value))]
        for name, value in game.rules().items():
            at_default = self.differs(name, value) and value in self._defaults(game, name)
            if at_default and name not in {*named, *free}:
                learnt = f"{name}={checks.brief(self.values(name)[0])}"
                raise ValueError(
                    f"the model learnt with {learnt}, and this game has the default {name}={value}"
                    f". Give the option {learnt}. To play it on other rules, name {name} among the "
                    f"options of evaluate or the command, or give agents.make may_differ={[name]}"
                )
            if at_default:
                self._named |= {name}
        self._named |= named & {"game", *self.wrappers}

    def _defaults(self, game: Options[Any], name: str) -> list[object]:
        """What an option is if nobody names it: under the model's own ID, or else under any."""
        ids = [self.env_id] if self.env_id in PRESETS else PRESETS
        presets = [PRESETS[each].options for each in ids if PRESETS[each].family is game.family]
        under_ids = [game.parse(game.family, preset).fields[name] for preset in presets]
        return [getattr(type(game.game), name, None), *under_ids]


def named_in(given: Mapping[str, Any]) -> list[str]:
    """The options that an env's maker surely named. Gymnasium mixes the ID's own into `given`."""
    preset = {repr(option) for each in PRESETS.values() for option in each.options.items()}
    options = (option for option in given.items() if option[0] not in _UNSTORED)
    return [option[0] for option in options if repr(option) not in preset]


def _plain(value: object) -> object:
    return plain(value, lambda other: f"<{getattr(other, '__name__', type(other).__name__)}>")
