"""Reading and writing record files of any form."""

import os
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from grid_envs.inarow.options import RULES
from grid_envs.records import native, psq, sgf
from grid_envs.records.record import Record
from grid_envs.support import checks, files

_WRITERS = {".json": native.dumps, ".psq": psq.dumps, ".sgf": sgf.dumps}


def load(path: str | os.PathLike[str], rule: str | None = None) -> Record:
    """Read a JSON, `.psq` or SGF record, told apart by content, and check every move.

    `rule` overrides what a `.psq` or SGF file says. One that says nothing is read as freestyle.
    """
    if rule is not None:
        checks.choice("rule", rule, RULES)
    data = files.read_bytes(path)
    text = files.decode(data, sgf.declared_encoding(data)).lstrip()
    try:
        if text.startswith(("{", "[")):
            record = native.loads(text)
        elif text[:9].lower() == "piskvorky":
            record = psq.loads(text, rule)
        elif re.search(r"\(\s*;", text[:4096]) or text.startswith("("):
            record = sgf.loads(text, rule)
        else:
            raise ValueError("this is no episode record, .psq file or SGF file")
        (last,) = deque(record.replay(), maxlen=1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None
    record.forfeit = bool(last.engine.episodes.illegal[0])
    return record


def save(record: Record, path: str | os.PathLike[str]) -> None:
    """Write a record in the form that the name's ending says: `.json`, `.psq` or `.sgf`."""
    text = writer(path)(record)
    with files.replacing(path) as file:
        file.write(text.encode())


def writer(path: str | os.PathLike[str]) -> Callable[[Record], str]:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise ValueError(f"a record's name must end in .json, .psq or .sgf: {path}")
    return _WRITERS[suffix]
