"""Reading and writing record files of any format."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.notation import UnreadableMoveError
from grid_envs.records import move_list, native
from grid_envs.records.game_hint import NAME_THE_GAME, NamedGame
from grid_envs.records.gomoku import formats as gomoku_formats
from grid_envs.records.record import Record, outcome
from grid_envs.support import checks, files
from grid_envs.support.console import printable

_WRITERS = {".json": native.dumps, **gomoku_formats.WRITERS, ".txt": move_list.dumps}
_JSON_OBJECT = re.compile(r'\{\s*(?:["}]|\Z)')
_FILE_NAME = re.compile(r"[/\\]|\.[a-z]{2}", re.IGNORECASE)


def load(
    source: str | os.PathLike[str],
    rule: str | None = None,
    *,
    env_id: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Record:
    """Read a JSON record, `.psq` file, SGF file or move list, and check every move.

    The format is told from the content. A file that holds an impossible game raises `ValueError`,
    and so does a file that doesn't name its game and could be of several games.

    :param source: A file's path, or moves such as `"f5d6c3"`.
    :param rule: `"freestyle"`, `"exact"` or `"renju"`, in place of what a five-in-a-row file
        says. A file that names no rule is read as freestyle. A JSON record keeps its own rule.
    :param env_id: The game of a file that doesn't name it. A file of another game is refused.
    :param options: The rules of that game, such as `{"size": 6}`. A file that states other values
        is refused.
    """
    given = checks.mapping("options", {} if options is None else options)
    if given and env_id is None:
        raise ValueError(f"options are those of one game: {NAME_THE_GAME}")
    record = read_strictly(source, NamedGame(env_id, rule, given))
    if given:
        _require_rules(record, given, printable(str(source)))
    return record


def read_strictly(source: str | os.PathLike[str], named: NamedGame) -> Record:
    """Like `read`, but refuse a file of another game than the named one."""
    record = read(source, named)
    if named.env_id not in (None, record.env_id):
        games = f"{record.env_id}, not of {named.env_id}"
        raise ValueError(f"{printable(str(source))} holds a game of {games}")
    return record


def read(source: str | os.PathLike[str], named: NamedGame) -> Record:
    """Read a file or pasted moves. `named` supplies what they don't say about their game."""
    # Unlike `Path.exists`, `os.path.exists` doesn't raise for text that is too long for a name.
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110
        try:
            return parse(source, named)
        except (TypeError, ValueError) as error:
            if not _was_meant_as_a_file(source, named, error):
                problem = f"{checks.brief(source)} is not a file, so it was read as a game: {error}"
                raise ValueError(problem) from None
    data = files.read_bytes(source)
    try:
        return parse(files.decode(data, gomoku_formats.declared_encoding(data)), named)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{printable(str(source))}: {error}") from None


def parse(text: str, named: NamedGame) -> Record:
    """Like `read`, for a file's text."""
    gomoku_formats.check_rule(named)
    record = _read_any_format(text.lstrip(), named)
    played = outcome(record)
    winner = played.winner if record.winner is None else record.winner
    return dataclasses.replace(record, forfeit=played.forfeit, winner=winner)


def save(record: Record, path: str | os.PathLike[str]) -> None:
    """Write a record in the format that the name's ending says. No half-written file is left.

    `.json` holds any game, `.txt` the move list of a game with no chance, and `.psq` and `.sgf`
    five in a row for two players.
    """
    text = _dumps(record, path)
    with files.replacing(path) as file:
        file.write(text.encode())


def check_saving(record: Record, path: str | os.PathLike[str], *inputs: object) -> None:
    """Refuse, before a game is played, a file that it can't be saved in or that is an input."""
    files.check_output(path, *inputs, endings=list(_WRITERS))
    _dumps(record, path)


def _require_rules(record: Record, given: Mapping[str, object], source: str) -> None:
    """Refuse a record whose rules differ from the `given` ones."""
    recorded = make_options(record.env_id, **record.options).rules()
    for name in given:
        if name not in recorded:
            raise ValueError(f"{name} is no rule of {record.env_id}, so it has no bearing here")
    wanted = make_options(record.env_id, **{**record.options, **given}).rules()
    for name in given:
        if wanted[name] != recorded[name]:
            raise ValueError(
                f"{source} holds a game with {name}={checks.brief(recorded[name])}, "
                f"not {checks.brief(given[name])}"
            )


def _dumps(record: Record, path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise ValueError(f"a record's name must end in {' or '.join(_WRITERS)}: {path}")
    return _WRITERS[suffix](record)


def _was_meant_as_a_file(source: str, named: NamedGame, error: Exception) -> bool:
    """Whether text that is not a file and fails as a game is better reported as a missing file."""
    looks_like_a_file = _FILE_NAME.search(source) is not None
    if isinstance(error, UnreadableMoveError):
        begins_with_no_move = error.moves_read == 0 and named.env_id is None
        return begins_with_no_move or looks_like_a_file
    return looks_like_a_file and named.env_id is not None


def _read_any_format(text: str, named: NamedGame) -> Record:
    if _JSON_OBJECT.match(text):
        return native.loads(text)
    if move_list.HEADING.search(text):
        return move_list.loads(text, named)
    return gomoku_formats.find_game(text, named) or move_list.loads(text, named)
