"""An env's options: the game's own fields, and those that every game has."""

import dataclasses
import difflib
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from grid_envs import registry
from grid_envs.core.rules.dry_run import has_default_observation, has_wide_cells
from grid_envs.core.rules.game import BITS, Game, Use
from grid_envs.core.rules.opening_book import StartList, checked_starts
from grid_envs.core.rules.reward_terms import (
    Reward,
    Shaping,
    Terms,
    checked_reward,
    checked_shaping,
)
from grid_envs.registry import Family
from grid_envs.support import checks

GameT = TypeVar("GameT", bound=Game, covariant=True)

MAX_PLAYERS = 10
MAX_OPENING = 1000
ILLEGAL_MODES = ("ignore", "end", "raise")

_COMMON = {
    "mask_in_observation": False,
    "max_stall": 100,
    "shaping": None,
    "gamma": None,
    "color": True,
    "seat": "random",
    "opening": 0,
    "starts": None,
    "reward": "score",
}
_ALONE = {"opponent": None, "illegal": "ignore", "illegal_reward": 0.0}
_AGAINST = {"opponent": "random", "illegal": "end", "illegal_reward": -1.0}
COMMON_OPTIONS = ("observation", *_COMMON, *_ALONE)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Options(Generic[GameT]):
    """Checked options, in plain form. `GridEnv` says what each of the common ones means."""

    family: Family
    fields: Mapping[str, Any]  # The game's own.
    observation: str
    observations: tuple[str, ...]  # The kinds that the game offers, the default first.
    mask_in_observation: bool
    illegal: str
    illegal_reward: float
    max_stall: int
    reward: Reward
    shaping: Shaping
    gamma: float | None  # None unless the user names it. See `discount`.
    color: bool
    opponent: object
    seat: int | str
    opening: int
    starts: StartList | None = None

    @classmethod
    def parse(cls, family: Family, given: Mapping[str, Any], may_play: bool = True) -> Self:
        """Check a user's keyword arguments and fill in the defaults.

        :param may_play: False runs no rules, and takes any board to need its bits observed.
        """
        game_class = family.load("game")
        names = field_names(game_class)
        _refuse_unknown(given, [*names, *COMMON_OPTIONS])
        game = game_class(**{name: _plain(given[name]) for name in names if name in given})
        players = checks.integer("players", game.players, 1, MAX_PLAYERS)
        defaults = _COMMON | (_ALONE if players == 1 else _AGAINST)
        kinds = game.OBSERVATIONS
        if has_default_observation(game) and (not may_play or has_wide_cells(game)):
            kinds = (BITS, *kinds)
        values = {"observation": kinds[0], **defaults, **game.DEFAULTS, **given}
        gamma = values["gamma"]
        options = cls(
            family=family,
            fields={name: getattr(game, name) for name in names},
            observation=checks.choice("observation", values["observation"], kinds),
            observations=kinds,
            mask_in_observation=checks.flag("mask_in_observation", values["mask_in_observation"]),
            illegal=checks.choice("illegal", values["illegal"], ILLEGAL_MODES),
            illegal_reward=checks.number("illegal_reward", values["illegal_reward"]),
            max_stall=checks.integer("max_stall", values["max_stall"], 1, 2**31 - 1),
            reward=checked_reward(values["reward"], reward_names(game)),
            shaping=checked_shaping(values["shaping"], game.SHAPING),
            gamma=None if gamma is None else checks.number("gamma", gamma, 0, 1),
            color=checks.flag("color", values["color"]),
            opponent=_checked_opponent(values["opponent"], players, family),
            seat=_checked_seat(values["seat"], players),
            opening=checks.integer("opening", values["opening"], 0, MAX_OPENING),
            starts=checked_starts(values["starts"], game),
        )
        options.game  # noqa: B018 (the game may refuse this use)
        return options

    def changed(self, **changes: object) -> Self:
        """These options with some others, which are checked."""
        return self.parse(self.family, self.as_dict() | changes)

    @functools.cached_property
    def game(self) -> GameT:
        """The rules, set up for what these options ask of them."""
        entries = self.opponent if isinstance(self.opponent, tuple) else (self.opponent,)
        named = tuple(entry for entry in entries if isinstance(entry, str))
        weights = self.reward_terms.named, self.shaping_terms.named
        game_class = self.family.load("game")
        game: GameT = object.__new__(game_class)
        object.__setattr__(game, "use", Use(self.observation, *weights, named, self.opening))
        if BITS in self.observations:
            object.__setattr__(game, "OBSERVATIONS", self.observations)
        game_class.__init__(game, **self.fields)
        return game

    @property
    def players(self) -> int:
        return self.game.players

    @property
    def opponents(self) -> tuple[Any, ...]:
        """Who plays each other seat, in turn order after the caller. None is the caller too."""
        if isinstance(self.opponent, tuple):
            return self.opponent
        return (self.opponent,) * (self.players - 1)

    @functools.cached_property
    def reward_terms(self) -> Terms:
        return Terms.of(self.reward)

    @functools.cached_property
    def shaping_terms(self) -> Terms:
        return Terms.of(self.shaping)

    @property
    def discount(self) -> float:
        """The discount that shaping assumes."""
        return 0.99 if self.gamma is None else self.gamma

    def as_dict(self) -> dict[str, Any]:
        """Every option by name: `gym.make` builds the same game from it."""
        return self.rules() | {name: getattr(self, name) for name in COMMON_OPTIONS}

    def rules(self) -> dict[str, Any]:
        """The options that decide what is legal and what follows, not what is seen or paid."""
        return dict(self.fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.parse, (self.family, self.as_dict())


def field_names(game_class: type[Game]) -> list[str]:
    """The options that a game adds."""
    if not dataclasses.is_dataclass(game_class):
        return []
    return [field.name for field in dataclasses.fields(game_class) if field.init]


def reward_names(game: Game) -> tuple[str, ...]:
    """The terms that `reward` can name. `"score"` is what the rules pay."""
    of_endings = ("outcome", "win", "loss", "draw") if game.players > 1 else ()
    return game.REWARDS or (*of_endings, "survival", "score")


def is_model(source: object) -> bool:
    """Whether this is an SB3 model or policy, told without importing SB3."""
    return hasattr(source, "predict") and hasattr(source, "observation_space")


def is_network(source: object) -> bool:
    """Whether this is an SB3 model or any PyTorch module, told without importing either."""
    return is_model(source) or (hasattr(source, "forward") and hasattr(source, "state_dict"))


def _plain(value: object) -> object:
    """A field's value in a form that a trip through JSON or NumPy leaves equal."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_plain, value)) if type(value) in (list, tuple) else value  # type: ignore[call-overload]


def _refuse_unknown(given: Mapping[str, Any], known: list[str]) -> None:
    if unknown := given.keys() - known:
        name = min(unknown, key=str)
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
        # TorchRL tries keywords of its own, and drops one if it finds Python's words for this.
        refusal = f"got an unexpected keyword argument {checks.brief(name)}"
        raise TypeError(f"unknown option {checks.brief(name)}: {hint} ({refusal})")


def _checked_seat(seat: object, players: int) -> int | str:
    if isinstance(seat, str) and seat == "random":
        return seat
    return checks.integer("seat (if not 'random')", seat, 0, players - 1)


def _checked_opponent(opponent: object, players: int, family: Family) -> object:
    if opponent is None:
        return None
    if players == 1:
        raise TypeError(f"{family.name} has one player: leave out the opponent")
    if not isinstance(opponent, list | tuple):
        return _checked_player(opponent, family)
    if len(opponent) != players - 1:
        raise ValueError(
            f"an opponent list must have {players - 1} entries, one for each other seat, "
            f"not {len(opponent)}"
        )
    return tuple(_checked_player(player, family) for player in opponent)


def _checked_player(player: object, family: Family) -> object:
    if callable(player) or hasattr(player, "choose") or is_model(player):
        return player
    names = registry.agent_entry_points(family)
    problem = (
        f"opponent must be one of {checks.listing(names)}, the path of a run folder or model, "
        f"a model, an agent, a function, a list of those or None, not {checks.brief(player)}"
    )
    if not isinstance(player, str | os.PathLike):
        raise TypeError(problem)
    named = isinstance(player, str) and player.partition(":")[0] in names
    if not (named or (str(player) and Path(player).expanduser().exists())):
        raise ValueError(problem)
    return player
