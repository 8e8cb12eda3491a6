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
from grid_envs.core.rules.game import BITS, Game, Use, field_names
from grid_envs.core.rules.probing import has_default_observation, has_wide_cells
from grid_envs.core.rules.reward_terms import (
    Reward,
    Shaping,
    Terms,
    checked_reward,
    checked_shaping,
)
from grid_envs.core.rules.start_list import StartList, checked_starts
from grid_envs.pickling import Stored
from grid_envs.registry import Family
from grid_envs.support import checks
from grid_envs.support.model_kinds import is_sb3_model

GameT = TypeVar("GameT", bound=Game, covariant=True)

MAX_PLAYERS = 10
MAX_OPENING = 1000
ILLEGAL_MODES = ("ignore", "end", "raise")

_DEFAULTS = {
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
_ONE_PLAYER_DEFAULTS = {"opponent": None, "illegal": "ignore", "illegal_reward": 0.0}
_MULTIPLAYER_DEFAULTS = {"opponent": "random", "illegal": "end", "illegal_reward": -1.0}
COMMON_OPTIONS = ("observation", *_DEFAULTS, *_ONE_PLAYER_DEFAULTS)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Options(Stored, Generic[GameT]):
    """Checked options, as plain values. `GridEnv` says what each of the common options means."""

    family: Family
    fields: Mapping[str, object]  # The game's own options.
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
    def parse(cls, family: Family, given: Mapping[str, object], may_play: bool = True) -> Self:
        """Check a user's keyword arguments and fill in the defaults.

        :param may_play: Whether the game's methods may be run. If not, a game without its own
            `observe` is assumed to offer the observation of bits.
        """
        game_class = family.load("game")
        names = field_names(game_class)
        _refuse_unknown(given, [*names, *COMMON_OPTIONS])
        game = game_class(**{name: _plain(given[name]) for name in names if name in given})
        players = checks.integer("players", game.players, 1, MAX_PLAYERS)
        defaults = _DEFAULTS | (_ONE_PLAYER_DEFAULTS if players == 1 else _MULTIPLAYER_DEFAULTS)
        kinds = _observation_kinds(game, may_play)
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
        # Build the game now, so that its `__post_init__` can refuse these options.
        options.game  # noqa: B018
        return options

    def changed(self, **changes: object) -> Self:
        """Return these options with some changes, which are checked."""
        return self.parse(self.family, self.as_dict() | changes)

    @functools.cached_property
    def game(self) -> GameT:
        """The rules, set up for what these options ask of them."""
        entries = self.opponent if isinstance(self.opponent, tuple) else (self.opponent,)
        named = tuple(entry for entry in entries if isinstance(entry, str))
        reward = self.reward_terms.named
        shaping = self.shaping_terms.named
        use = Use(self.observation, reward, shaping, named, self.opening)
        game_class = self.family.load("game")
        # The game's `__post_init__` reads `use`, so that is set before `__init__` runs.
        game: GameT = object.__new__(game_class)
        object.__setattr__(game, "use", use)
        if BITS in self.observations:
            object.__setattr__(game, "OBSERVATIONS", self.observations)
        game_class.__init__(game, **self.fields)
        return game

    @property
    def players(self) -> int:
        return self.game.players

    @property
    def opponents(self) -> tuple[object, ...]:
        """Who plays each other seat, in turn order after the caller. None means the caller."""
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
        """Return every option by name, as keywords from which `gym.make` builds the same game."""
        return self.rules() | {name: getattr(self, name) for name in COMMON_OPTIONS}

    def rules(self) -> dict[str, Any]:
        """Return the options that decide the moves, as opposed to observations and rewards."""
        return dict(self.fields)

    def to_stored(self) -> dict[str, object]:
        return {"family": self.family, "options": self.as_dict()}

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        parsed = self.parse(fields["family"], fields["options"])
        for name, value in vars(parsed).items():
            object.__setattr__(self, name, value)

    def attributes_not_pickled(self) -> set[str]:
        """Return all of them, since `from_stored` parses the options again."""
        return set(vars(self))


def reward_names(game: Game) -> tuple[str, ...]:
    """Return the terms that `reward` can name. `"score"` is the reward of the game's own rules."""
    outcomes = ("outcome", "win", "loss", "draw") if game.players > 1 else ()
    return game.REWARDS or (*outcomes, "survival", "score")


def _observation_kinds(game: Game, may_play: bool) -> tuple[str, ...]:
    """Return the kinds of observation that a game offers, the default first."""
    if not has_default_observation(game):
        return game.OBSERVATIONS
    if may_play and not has_wide_cells(game):
        return game.OBSERVATIONS
    return (BITS, *game.OBSERVATIONS)


def _plain(value: object) -> object:
    """Return a field's value as numbers and tuples, the same after a trip through JSON or NumPy."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if type(value) is list or type(value) is tuple:
        return tuple(map(_plain, value))
    return value


def _refuse_unknown(given: Mapping[str, object], known: list[str]) -> None:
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
    if callable(player) or hasattr(player, "choose") or is_sb3_model(player):
        return player
    names = registry.agent_entry_points(family)
    problem = (
        f"opponent must be one of {checks.listing(names)}, the path of a run folder or model, "
        f"a model, an agent, a function, a list of those or None, not {checks.brief(player)}"
    )
    if not isinstance(player, str | os.PathLike):
        raise TypeError(problem)
    if isinstance(player, str) and player.partition(":")[0] in names:
        return player
    if str(player) and Path(player).expanduser().exists():
        return player
    raise ValueError(problem)
