"""Reading and writing record files of any form."""

import os
import re
from pathlib import Path

from grid_envs.inarow.rules import RULES
from grid_envs.records import move_list, native, psq, sgf
from grid_envs.records.record import Record, outcome
from grid_envs.support import checks, files
from grid_envs.support.console import printable

_WRITERS = {".json": native.dumps, ".psq": psq.dumps, ".sgf": sgf.dumps}


def load(path: str | os.PathLike[str], rule: str | None = None) -> Record:
    """Read a JSON record, `.psq` file, SGF file or move list, and check every move.

    The form is told from the content. A file that can't be a true game raises `ValueError`.

    :param rule: `"freestyle"`, `"exact"` or `"renju"`, in place of what a five-in-a-row file
        says. One that says nothing is read as freestyle. A JSON record always keeps its own.
    """
    data = files.read_bytes(path)
    try:
        return parse(files.decode(data, sgf.declared_encoding(data)), rule)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{printable(str(path))}: {error}") from None


def parse(text: str, rule: str | None = None) -> Record:
    """`load`, for a file's text."""
    if rule is not None:
        checks.choice("rule", rule, RULES)
    record = _read(text.lstrip(), rule)
    played = outcome(record)
    record.forfeit = played.forfeit
    if record.winner is None:
        record.winner = played.winner
    return record


def save(record: Record, path: str | os.PathLike[str]) -> None:
    """Write a record in the form that the name's ending says: `.json`, `.psq` or `.sgf`.

    The last two hold only five in a row for two players. No half-written file is ever left.
    """
    text = _dumps(record, path)
    with files.replacing(path) as file:
        file.write(text.encode())


def check_saving(record: Record, path: str | os.PathLike[str], *inputs: object) -> None:
    """Refuse, before a game is played, a file that it can't be saved in or that is an input."""
    files.check_output(path, *inputs, endings=list(_WRITERS))
    _dumps(record, path)


def _dumps(record: Record, path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise ValueError(f"a record's name must end in .json, .psq or .sgf: {path}")
    return _WRITERS[suffix](record)


def _read(text: str, rule: str | None) -> Record:
    if text.startswith(("{", "[")) and not move_list.begins(text):
        return native.loads(text)
    if text[:9].lower() == "piskvorky":
        return psq.loads(text, rule)
    # SGF allows other text before the game, such as the headers of an email.
    if re.search(r"\(\s*;", text[:4096]):
        return sgf.loads(text, rule)
    if move_list.begins(text):
        return move_list.loads(text, rule)
    raise ValueError(
        "this is no episode record, .psq file, SGF file or move list such as h8i9j10: "
        f"it begins with {checks.brief(text[:20])}"
    )
