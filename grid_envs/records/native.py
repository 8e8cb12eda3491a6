"""The JSON form of a record."""

import contextlib
from typing import Any

from grid_envs.records.record import MAX_ACTIONS, Record, recording_class
from grid_envs.registry import preset
from grid_envs.support import checks, files

RECORD_FORMAT = 2
_FORMAT_WITHOUT_TURN = 1  # Earlier releases read it, and would misread a record that has a turn.


def dumps(record: Record) -> str:
    return files.json_lines(content_of(record))


def loads(text: str) -> Record:
    return record_of(parsed(text))


def content_of(record: Record) -> dict[str, object]:
    letters = recording_class(record.env_id).LETTERS
    content: dict[str, object] = {
        "format": _FORMAT_WITHOUT_TURN if record.turn is None else RECORD_FORMAT,
        "env_id": record.env_id,
        "options": record.options,
        "players": record.players,
        "forfeit": record.forfeit,
        "actions": "".join(letters[a] for a in record.actions) if letters else record.actions,
    }
    optional = {
        "winner": record.winner,
        "board": record.board,
        "turn": record.turn,
        # As text, because JavaScript would round a number of 64 bits.
        "stream": None if record.stream is None else f"{record.stream:016x}",
        "score": record.score,
    }
    return content | {key: value for key, value in optional.items() if value is not None}


def parsed(text: str) -> dict[str, Any]:
    content = files.parse_json(text, "episode record", RECORD_FORMAT, _number)
    return {key.lower(): value for key, value in content.items()}


def record_of(content: dict[str, Any]) -> Record:
    for key in ("env_id", "options", "actions"):
        if key not in content:
            raise ValueError(f"this is no episode record: it lacks {key!r}")
    options = checks.mapping("options", content["options"])
    if isinstance(preset(content["env_id"]).family.game, str):  # Ours use lower case only.
        options = {k: v.lower() if isinstance(v, str) else v for k, v in options.items()}
    score = content.get("score")
    return Record(
        env_id=content["env_id"],
        options=options,
        actions=_actions(content["actions"], recording_class(content["env_id"]).LETTERS),
        board=content.get("board"),
        stream=_stream(content.get("stream")),
        score=None if score is None else checks.integer("score", score, 0),
        forfeit=checks.flag("forfeit", content.get("forfeit", False)),
        players=_players(content.get("players", [])),
        winner=content.get("winner"),
        turn=content.get("turn"),
    )


def _number(text: str) -> float:
    """Read 1.0 as 1, since a tool that rewrites JSON may take them for the same."""
    value = float(text)
    return int(value) if value.is_integer() else value


def _actions(written: object, letters: str) -> list[Any]:
    """The actions as numbers. Replaying checks them, and names the move that is none."""
    if not isinstance(written, list | str) or len(written) > MAX_ACTIONS:
        raise ValueError(f"actions must list at most {MAX_ACTIONS:,} moves")
    if isinstance(written, list):
        return written
    numbers = {letter: action for action, letter in enumerate(letters.upper())}
    return [numbers.get(letter, letter) for letter in written.upper()]


def _stream(written: object) -> int | None:
    if written is None:
        return None
    if isinstance(written, str):
        with contextlib.suppress(ValueError):
            return int(written, 16)
    raise ValueError(f"stream must be 16 hexadecimal digits, not {checks.brief(written)}")


def _players(written: object) -> list[str]:
    if not isinstance(written, list) or not all(isinstance(name, str) for name in written):
        raise ValueError(f"players must be a list of names, not {checks.brief(written)}")
    return written
