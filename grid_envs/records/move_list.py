"""A game with no chance as a list of its moves, such as `h8i9j10`, `f5d6c3` or `4453`.

A list from another program doesn't name its game. A list that this package writes has a heading: a
comment above the moves that holds all the keys of a JSON record except the actions.
"""

import contextlib
import dataclasses
import json
import re

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.notation import Notation, UnreadableMoveError
from grid_envs.records import native
from grid_envs.records.game_hint import NAME_THE_GAME, NamedGame, game_of
from grid_envs.records.gomoku import move_lists as gomoku_lists
from grid_envs.records.record import Record, outcome
from grid_envs.registry import PRESETS

_HEADING_MARK = "# grid_envs "
HEADING = re.compile(rf"(?<![^\r\n])[ \t]*+{_HEADING_MARK}(?P<content>\{{[^\r\n]*)")


def loads(text: str, named: NamedGame) -> Record:
    headings = HEADING.findall(text)
    if headings:
        return _under_headings(text, headings)
    env_id = named.env_id or gomoku_lists.id_for_named_rule(named)
    record = _only_reading(text) if env_id is None else _read_as(text, env_id, named)
    gomoku_lists.warn_of_a_larger_board(record, named)
    return record


def dumps(record: Record) -> str:
    game = game_of(record.env_id, record.options)
    if game.chance_count():
        raise ValueError(f"{_has_chance(record.env_id)}: save this as .json")
    if record.board is not None:
        raise ValueError("a move list can't hold a start from a board: save this as .json")
    # A result that the moves show is left to them, so that moves can be taken off the end.
    winner = record.winner if outcome(record).winner is None else None
    content = native.content_of(dataclasses.replace(record, winner=winner))
    del content["actions"]
    return f"{_HEADING_MARK}{json.dumps(content)}\n{Notation(game).write(record.actions)}\n"


def _under_headings(text: str, headings: list[str]) -> Record:
    if len(headings) > 1:
        raise ValueError(f"it holds {len(headings)} games: keep one in each file")
    content = native.parsed(headings[0])
    content["actions"] = []
    record = native.record_of(content)
    outcome(record)  # This checks the options, before they are used.
    notation = Notation(game_of(record.env_id, record.options))
    written = notation.read(text)
    # A forfeit may be a move that was made in place of a pass, so no pass is filled in before it.
    record.actions = written if record.forfeit else notation.with_passes(written)
    return record


def _only_reading(text: str) -> Record:
    """The record of the one game in which these moves are legal, of all that are registered."""
    legal: list[Record] = []
    illegal: list[str] = []
    unreadable: list[UnreadableMoveError] = []
    for env_id in _candidates():
        try:
            # Only the actions' own names count. A game that also reads "row col", for example,
            # would take any even count of numbers.
            record = _read_as(text, env_id, NamedGame(), names_only=True)
            outcome(record)
        except UnreadableMoveError as error:
            problem = f"{error} (it reads furthest as {env_id})"
            unreadable.append(UnreadableMoveError(problem, error.moves_read))
        except ValueError as error:
            illegal.append(f"as {env_id}, {error}")
        else:
            legal.append(record)
    if len(legal) > 1:
        games = " and ".join(record.env_id for record in legal)
        raise ValueError(f"these moves are legal in {games}: {NAME_THE_GAME}")
    if legal:
        return legal[0]
    if illegal:
        raise ValueError("; ".join(illegal))
    furthest = max(unreadable, key=lambda error: error.moves_read)
    if furthest.moves_read:
        raise furthest
    raise UnreadableMoveError(
        "this is no episode record, .psq file, SGF file or move list such as h8i9j10: it begins "
        f"with {text[:20]!r}. A title or note in a move list needs a # before it"
    )


def _candidates() -> list[str]:
    """The IDs that a list could be a game of: those with no chance."""
    games = {env_id: game_of(env_id, {}) for env_id in PRESETS}
    without_chance = {env_id: game for env_id, game in games.items() if not game.chance_count()}
    return gomoku_lists.merge_ids(without_chance)


def _read_as(text: str, env_id: str, named: NamedGame, names_only: bool = False) -> Record:
    """The record of a list in one game. Whether its moves are legal is not yet known."""
    *first_choices, last_choice = gomoku_lists.options_to_try(env_id, named)
    for options in first_choices:
        with contextlib.suppress(UnreadableMoveError):
            return _read_under(text, env_id, options, names_only)
    return _read_under(text, env_id, last_choice, names_only)


def _read_under(text: str, env_id: str, options: dict[str, object], names_only: bool) -> Record:
    checked = make_options(env_id, **options | {"opponent": None, "starts": None})
    if checked.game.chance_count():
        raise ValueError(f"{_has_chance(env_id)}: give a .json record")
    notation = Notation(checked.game, names_only)
    moves = notation.read(text)
    if not moves:
        raise UnreadableMoveError("it holds no move")
    return Record(env_id, checked.rules(), notation.with_passes(moves))


def _has_chance(env_id: str) -> str:
    return f"{env_id} has chance, whose outcomes a move list can't hold"
