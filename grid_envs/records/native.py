"""The JSON format of a record."""

import contextlib
from typing import TypedDict, cast

from grid_envs.core.family_components.recording import Board
from grid_envs.records.record import MAX_ACTIONS, Record, recording_class
from grid_envs.registry import preset
from grid_envs.support import checks, files

# Format 2 only adds the key "turn". A reader of format 1 would skip that key and misread the game,
# so a record is written in format 2 exactly when it has a turn.
RECORD_FORMAT = 2
_FORMAT_WITHOUT_TURN = 1


class Content(TypedDict, total=False):
    """A file's keys, with the types that its values should have. Nothing is checked yet."""

    env_id: str
    options: dict[str, object]
    players: list[str]
    forfeit: bool
    actions: list[int] | str
    winner: int
    board: Board
    turn: int
    stream: str
    score: int


def dumps(record: Record) -> str:
    return files.json_lines(content_of(record))


def loads(text: str) -> Record:
    return record_of(parsed(text))


def content_of(record: Record) -> dict[str, object]:
    """The keys and values that a record's file holds."""
    letters = recording_class(record.env_id).LETTERS
    actions = "".join(letters[action] for action in record.actions) if letters else record.actions
    content: dict[str, object] = {
        "format": _FORMAT_WITHOUT_TURN if record.turn is None else RECORD_FORMAT,
        "env_id": record.env_id,
        "options": record.options,
        "players": record.players,
        "forfeit": record.forfeit,
        "actions": actions,
    }
    optional = {
        "winner": record.winner,
        "board": record.board,
        "turn": record.turn,
        # The RNG state is text, because JavaScript would round a number of 64 bits.
        "stream": None if record.stream is None else f"{record.stream:016x}",
        "score": record.score,
    }
    return content | {key: value for key, value in optional.items() if value is not None}


def parsed(text: str) -> Content:
    content = files.parse_json(text, "episode record", RECORD_FORMAT, _number)
    return cast(Content, {key.lower(): value for key, value in content.items()})


def record_of(content: Content) -> Record:
    """The record in a file's content. Replaying checks its moves, board, turn and winner."""
    for key in ("env_id", "options", "actions"):
        if key not in content:
            raise ValueError(f"this is no episode record: it lacks {key!r}")
    env_id = content["env_id"]
    options = checks.mapping("options", content["options"])
    if preset(env_id).family.is_built_in:  # The built-in games' option values are in lower case.
        options = {name: _in_lower_case(value) for name, value in options.items()}
    score = content.get("score")
    return Record(
        env_id=env_id,
        options=options,
        actions=_actions(content["actions"], recording_class(env_id).LETTERS),
        board=content.get("board"),
        stream=_rng_state(content.get("stream")),
        score=None if score is None else checks.integer("score", score, 0),
        forfeit=checks.flag("forfeit", content.get("forfeit", False)),
        players=_players(content.get("players", [])),
        winner=content.get("winner"),
        turn=content.get("turn"),
    )


def _in_lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _number(text: str) -> float:
    """Read 1.0 as 1, since a tool that rewrites JSON may take the two for the same."""
    value = float(text)
    return int(value) if value.is_integer() else value


def _actions(written: object, letters: str) -> list[int]:
    """The actions as numbers. What is no action is left as it is, so that a replay can name it."""
    if not isinstance(written, list | str) or len(written) > MAX_ACTIONS:
        raise ValueError(f"actions must list at most {MAX_ACTIONS:,} moves")
    if isinstance(written, list):
        return written
    numbers = {letter: action for action, letter in enumerate(letters.upper())}
    return cast(list[int], [numbers.get(letter, letter) for letter in written.upper()])


def _rng_state(written: object) -> int | None:
    if written is None:
        return None
    if isinstance(written, str):
        with contextlib.suppress(ValueError):
            return int(written, 16)
    raise ValueError(f"stream must be 16 hexadecimal digits, not {checks.brief(written)}")


def _players(written: object) -> list[str]:
    if isinstance(written, list) and all(isinstance(name, str) for name in written):
        return written
    raise ValueError(f"players must be a list of names, not {checks.brief(written)}")
