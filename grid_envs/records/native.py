"""The JSON form of a record."""

from typing import Any

from grid_envs.records.record import MAX_ACTIONS, Record
from grid_envs.support import checks, files

RECORD_FORMAT = 1
_ACTION_LETTERS = "URDL<"  # 2048 games are long, so each action is one character; < is undo.


def dumps(record: Record) -> str:
    content: dict[str, Any] = {
        "format": RECORD_FORMAT,
        "env_id": record.env_id,
        "options": record.options,
        "players": record.players,
        "forfeit": record.forfeit,
        "actions": record.actions,
    }
    if not record.in_a_row:
        content |= {
            "actions": "".join(_ACTION_LETTERS[action] for action in record.actions),
            "board": record.board,
            "stream": f"{record.stream:016x}",  # As text: JavaScript would round a number.
            "score": record.score,
        }
    return files.json_lines(content)


def loads(text: str) -> Record:
    content = files.parse_json(text, "episode record", RECORD_FORMAT)
    for key in ("env_id", "options", "actions"):
        if key not in content:
            raise ValueError(f"this is no episode record: it lacks {key!r}")
    players, actions = content.get("players", []), content["actions"]
    if not isinstance(players, list) or not all(isinstance(name, str) for name in players):
        raise ValueError(f"players must be a list of names, not {checks.brief(players)}")
    if not isinstance(actions, list | str) or len(actions) > MAX_ACTIONS:
        raise ValueError(f"actions must list at most {MAX_ACTIONS:,} moves")
    if isinstance(actions, str):
        numbers = {letter: action for action, letter in enumerate(_ACTION_LETTERS)}
        actions = [numbers.get(letter, letter) for letter in actions.upper()]
    options = checks.mapping("options", content["options"])
    record = Record(
        env_id=content["env_id"],
        options={k: v.lower() if isinstance(v, str) else v for k, v in options.items()},
        actions=actions,
        forfeit=checks.flag("forfeit", content.get("forfeit", False)),
        players=players,
    )
    if not record.in_a_row:
        record.board = content.get("board")
        record.score = checks.integer("score", content.get("score"), 0)
        try:
            record.stream = int(content.get("stream", ""), 16)
        except (TypeError, ValueError):
            raise ValueError("stream must be 16 hexadecimal digits") from None
    return record
