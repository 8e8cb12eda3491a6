"""The env options that a run folder holds: what JSON can store, and what needs trust to be used."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from grid_envs import pretrained
from grid_envs.core.envs.factory import make_options
from grid_envs.core.players.agent import agent_class
from grid_envs.core.provenance import permissions
from grid_envs.core.rules.game import Game, field_names
from grid_envs.core.rules.options import Options
from grid_envs.registry import agent_entry_points, preset
from grid_envs.support import checks
from grid_envs.support.key_values import parse_key_values, split_at_commas
from grid_envs.support.plain import plain

MAX_OPTIONS_BYTES = 64 << 20
_FILE_SETTINGS = {"model", "statistics", "weights"}
_CURE = "pass trust=True or --trust if you trust it"


def check_stored(
    env_id: str, options: Mapping[str, object], callers_options: Mapping[str, object] | None = None
) -> None:
    """Refuse options from a `run.json` that would have another file opened, unless trusted.

    :param callers_options: A stored option that equals one of these needs no trust.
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
        if not names_a_file:
            continue
        harmless = [defaults.get(name), (callers_options or {}).get(name)]
        if value not in plain(harmless, str):
            raise ValueError(f"its option {name} names a file, {checks.brief(value)}: {_CURE}")


def checked_game(env_id: str, options: Mapping[str, object]) -> Options[Game]:
    """Check a run's options. Opening a folder starts no program that it names, unless trusted."""
    checked = make_options(env_id, **options)
    for opponent in checked.opponents:
        is_trusted = isinstance(opponent, str) and permissions.current().trust
        if not (is_trusted or _is_built_in(opponent, checked)):
            raise ValueError(
                f"a run's opponent must be a built-in one, not {checks.brief(opponent)}: {_CURE}"
            )
    return checked


def storable_options(env_id: str, options: Mapping[str, object]) -> dict[str, object]:
    """Check the options, and return them as `run.json` will give them back."""
    given = dict(options)
    starts_file = given.get("starts")
    if isinstance(starts_file, os.PathLike):
        given["starts"] = os.fspath(starts_file)
    stored = plain_options(given)
    starts = checked_game(env_id, stored).starts
    if starts is not None:
        stored["starts"] = list(starts)  # A file of starts may move or change.
    if len(json.dumps(stored)) > MAX_OPTIONS_BYTES:
        raise ValueError(
            f"a run folder holds at most {MAX_OPTIONS_BYTES >> 20} MB of options: give fewer starts"
        )
    return stored


def plain_options(options: Mapping[str, object]) -> dict[str, object]:
    """Return the options as JSON holds them. An option that it can't hold raises `TypeError`."""
    return {name: plain(value, partial(_refuse, name)) for name, value in options.items()}


def may_change(opponent: object) -> bool:
    """Whether a built-in opponent uses a pretrained agent, which a later release may replace."""
    seats = opponent if isinstance(opponent, list | tuple) else [opponent]
    return any(pretrained.NAME in str(seat) for seat in seats)


def _is_built_in(opponent: object, options: Options[Game]) -> bool:
    """Whether an opponent is an agent of the package that opens no file of anyone else's."""
    if not isinstance(opponent, str):
        return False
    name, _, settings = opponent.partition(":")
    if name not in agent_entry_points(options.family):
        return False
    agent = agent_class(options, name)
    if agent.TEXT_SETTING is not None:
        return not agent.RUNS_CODE
    values = parse_key_values(split_at_commas(settings))
    return all(values[name] == pretrained.NAME for name in _FILE_SETTINGS & values.keys())


def _texts(value: object) -> Iterator[str]:
    """Yield every string within a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)


def _is_path(text: str) -> bool:
    """Whether a text names something on the disk."""
    with suppress(OSError, RuntimeError):  # The text is too long for a path, or names no home.
        path = Path(text).expanduser()
        # A mere word, or the dots of a map, may happen to be the name of some folder.
        is_word = text.isidentifier() or not text.strip(".")
        is_coincidence = is_word and path.is_dir()
        return path.exists() and not is_coincidence
    return False


def _refuse(option: str, value: object) -> NoReturn:
    kind = "function" if callable(value) else "object"
    name = getattr(value, "__name__", type(value).__name__)
    raise TypeError(
        f"a run folder stores names and numbers, so {option} can't hold the {kind} {name}: "
        "give it to the training env alone, and leave it out of the run's env_options"
    )
