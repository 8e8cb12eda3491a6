"""The env options that a run folder holds: what JSON can store, and what needs trust to be used."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from grid_envs.core.envs.factory import make_options
from grid_envs.core.players.agent import agent_class
from grid_envs.core.provenance import permissions
from grid_envs.core.rules.options import Options, field_names
from grid_envs.registry import agent_entry_points, preset
from grid_envs.support import checks
from grid_envs.support.key_values import parse_key_values, split_at_commas
from grid_envs.support.plain import plain

MAX_OPTIONS_BYTES = 64 << 20
_FILE_SETTINGS = {"model", "statistics", "weights"}
_CURE = "pass trust=True or --trust if you trust it"


def check_stored(
    env_id: str, options: Mapping[str, Any], own: Mapping[str, Any] | None = None
) -> None:
    """Refuse options from a `run.json` that would have another file opened, unless trusted.

    :param own: The caller's options. A stored one that equals the caller's needs no trust.
    """
    if permissions.current().trust:
        return
    game_class = preset(env_id).family.load("game")
    fields = field_names(game_class)
    defaults = {name: getattr(game_class, name, None) for name in fields} | preset(env_id).options
    for name, value in options.items():
        if name == "starts":
            names_a_file = isinstance(value, str)
        else:  # A user's game may open whatever one of its fields names.
            names_a_file = name in fields and any(map(_is_path, _texts(value)))
        if names_a_file and value not in plain([defaults.get(name), (own or {}).get(name)], str):
            raise ValueError(f"its option {name} names a file, {checks.brief(value)}: {_CURE}")


def checked_game(env_id: str, options: Mapping[str, Any]) -> Options[Any]:
    """Check a run's options. Opening a folder starts no program that it names, unless trusted."""
    game = make_options(env_id, **options)
    for opponent in game.opponents:
        is_trusted = isinstance(opponent, str) and permissions.current().trust
        if not (is_trusted or _is_built_in(opponent, game)):
            raise ValueError(
                f"a run's opponent must be a built-in one, not {checks.brief(opponent)}: {_CURE}"
            )
    return game


def storable_options(env_id: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Checked options, as `run.json` will give them back."""
    given = dict(options)
    if isinstance(given.get("starts"), os.PathLike):
        given["starts"] = os.fspath(given["starts"])
    stored = plain_options(given)
    if (starts := checked_game(env_id, stored).starts) is not None:
        stored["starts"] = list(starts)  # A file of them may move or change.
    if len(json.dumps(stored)) > MAX_OPTIONS_BYTES:
        raise ValueError(
            f"a run folder holds at most {MAX_OPTIONS_BYTES >> 20} MB of options: give fewer starts"
        )
    return stored


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Raises `TypeError` for one that JSON can't hold."""
    return {name: plain(value, partial(_refuse, name)) for name, value in options.items()}


def _is_built_in(opponent: object, game: Options[Any]) -> bool:
    if not isinstance(opponent, str):
        return False
    name, _, settings = opponent.partition(":")
    if name not in agent_entry_points(game.family):
        return False
    agent = agent_class(game, name)
    if agent.TEXT_SETTING is not None:
        return not agent.RUNS_CODE
    return _FILE_SETTINGS.isdisjoint(parse_key_values(split_at_commas(settings)))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(each)


def _is_path(text: str) -> bool:
    """A mere word, or the dots of a map, may happen to be the name of some folder."""
    with suppress(OSError, RuntimeError):  # The text is too long for a path, or names no home.
        path = Path(text).expanduser()
        is_word = text.isidentifier() or not text.strip(".")
        return path.exists() and not (is_word and path.is_dir())
    return False


def _refuse(option: str, value: object) -> NoReturn:
    kind = "function" if callable(value) else "object"
    name = getattr(value, "__name__", type(value).__name__)
    raise TypeError(
        f"a run folder stores names and numbers, so {option} can't hold the {kind} {name}: "
        "give it to the training env alone, and leave it out of the run's env_options"
    )
