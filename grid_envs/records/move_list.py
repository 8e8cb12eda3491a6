"""A game with no chance as a list of its moves, such as `h8i9j10`, `f5d6c3` or `4453`.

A list from elsewhere doesn't say which game it is. Ours says so in a comment above the moves,
which holds the keys of a JSON record but for the actions.
"""

import dataclasses
import json
import re
import warnings

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.notation import Notation, UnreadableMoveError
from grid_envs.records import gomoku, native
from grid_envs.records.game_hint import NAME_THE_GAME, NamedGame, game_of
from grid_envs.records.record import Record, outcome
from grid_envs.registry import PRESETS

_HEADING_MARK = "# grid_envs "
HEADING = re.compile(rf"(?<![^\r\n])[ \t]*+{_HEADING_MARK}(?P<content>\{{[^\r\n]*)")

_LARGE_SIDE = 20  # Of the board for five in a row, if the usual one is too small.


def loads(text: str, named: NamedGame) -> Record:
    if headings := HEADING.findall(text):
        return _under_headings(text, headings)
    if named.env_id is not None:
        record = _read_as(text, named.env_id, named)
    elif named.rule is not None:
        record = _read_as(text, gomoku.env_id_of(named.rule), named)
    else:
        record = _only_reading(text)
    if _may_grow(record.env_id, named) and record.options["size"] != _usual_size(record.env_id):
        board = f"{_LARGE_SIDE}x{_LARGE_SIDE}"
        warnings.warn(f"the moves don't fit the usual board, so it is {board}", stacklevel=1)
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
    record = native.record_of(native.parsed(headings[0]) | {"actions": []})
    outcome(record)  # This checks the options, before they are used.
    notation = Notation(game_of(record.env_id, record.options))
    written = notation.read(text)
    # A forfeit may be any move that was made in place of a pass.
    record.actions = written if record.forfeit else notation.with_passes(written)
    return record


def _only_reading(text: str) -> Record:
    """The record of the one game in which these moves are legal, of all that are registered."""
    legal: list[Record] = []
    illegal: list[str] = []
    unreadable: list[UnreadableMoveError] = []
    for env_id in _candidates():
        try:
            # With its other spellings, five in a row would take any even count of numbers.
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
    """The IDs that a list could be a game of. One stands for all those of five in a row."""
    games = {env_id: game_of(env_id, {}) for env_id in PRESETS}
    others = [
        env_id
        for env_id, game in games.items()
        if not (game.chance_count() or gomoku.rule_of(game))
    ]
    return [gomoku.env_id_of("freestyle"), *others]


def _read_as(text: str, env_id: str, named: NamedGame, names_only: bool = False) -> Record:
    """The record of a list in one game. Whether its moves are legal is not yet known."""
    options = dict(named.options)
    if named.rule is not None:
        options["rule"] = named.rule
    try:
        return _read_under(text, env_id, options, names_only)
    except UnreadableMoveError:
        if not _may_grow(env_id, named):
            raise
    return _read_under(text, env_id, options | {"size": _LARGE_SIDE}, names_only)


def _read_under(text: str, env_id: str, options: dict[str, object], names_only: bool) -> Record:
    checked = make_options(env_id, **options | {"opponent": None, "starts": None})
    if checked.game.chance_count():
        raise ValueError(f"{_has_chance(env_id)}: give a .json record")
    notation = Notation(checked.game, names_only)
    moves = notation.read(text)
    if not moves:
        raise UnreadableMoveError("it holds no move")
    return Record(env_id, checked.rules(), notation.with_passes(moves))


def _may_grow(env_id: str, named: NamedGame) -> bool:
    """Whether the size of the board is for the moves to tell."""
    return env_id in gomoku.ENV_IDS and "size" not in named.options


def _usual_size(env_id: str) -> object:
    return make_options(env_id).rules()["size"]


def _has_chance(env_id: str) -> str:
    return f"{env_id} has chance, whose outcomes a move list can't hold"
