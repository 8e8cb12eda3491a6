"""Piskvork's `.psq` form, in which Gomocup publishes its games.

A header gives width and height. Each move is `x,y,milliseconds`, counting from 1. Tournament
games then name both engines. A lone number closes the game, and Gomocup adds `number,rule`.
"""

import re
import warnings

from grid_envs.inarow.options import MAX_SIDE
from grid_envs.records import gomoku
from grid_envs.records.record import Record
from grid_envs.support.checks import brief
from grid_envs.support.console import printable

HEADER = re.compile(r"piskvorky[ \t]+([0-9]{1,9})[ \t]*x[ \t]*([0-9]{1,9})(.*)", re.IGNORECASE)
_MOVE = re.compile(r"(-?[0-9]{1,9}) ?, ?(-?[0-9]{1,9})( ?, ?-?[0-9]+)?")
_CLOSING = re.compile(r"-?[0-9]+")
_LONGEST_FOOTER = 16


def loads(text: str, rule: str | None = None) -> Record:
    lines = (" ".join(line.split()) for line in text[: 1 << 20].split("\n") if line.strip())
    header = HEADER.fullmatch(next(lines, ""))
    if header is None or not re.fullmatch(r" ?, ?[0-9]+ ?: ?[0-9]+ ?, ?[01]", header[3]):
        raise ValueError("the first line must look like 'Piskvorky 20x20, 11:11, 0'")
    points: list[tuple[int, int]] = []
    footer: list[str] = []
    for line in lines:
        if not footer and (move := _MOVE.fullmatch(line)):
            points.append((int(move[2]) - 1, int(move[1]) - 1))
        elif re.fullmatch(r"-?[0-9]+ ?,[-0-9, ]*", line) and not any(
            map(_CLOSING.fullmatch, footer)
        ):
            raise ValueError(
                f"move {len(points) + 1} is damaged or cut short: {brief((footer or [line])[0])}"
            )
        else:
            footer.append(line)
        if len(points) > MAX_SIDE**2 or len(footer) > _LONGEST_FOOTER:
            raise ValueError("it has more lines than a game can")
    ends_in_mid_line = not text.rstrip(" \t").endswith("\n")
    if ends_in_mid_line and len(footer) < 2 and footer not in (["-1"], ["0"]):
        raise ValueError(f"it is cut short at move {len(points) + len(footer)}: no closing line")
    if not footer:
        warnings.warn("the game has no closing line: it may be cut short", stacklevel=1)
    closing = next((j for j, line in enumerate(footer) if _CLOSING.fullmatch(line)), len(footer))
    names = footer[:2] if closing == 2 else []
    for line in footer[closing + 1 :]:
        rule = rule or gomoku.rule_named(line.partition(",")[2])
    # Names come in the order of Piskvork's two players; the header's last number says who began.
    players = names[::-1] if header[3].endswith("1") else names
    record = gomoku.five_in_a_row((int(header[2]), int(header[1])), rule, points, players)
    if names:
        gomoku.allow_final_foul(record)
    return record


def dumps(record: Record) -> str:
    (rows, cols), rule, points = gomoku.exportable(record, ".psq")
    # A name that starts like a number would be read as a move.
    names = [re.sub(r"^(?=[-0-9]|$)", "_", printable(name)) for name in record.players]
    if len(names) != 2:
        names = ["black", "white"] * record.forfeit
    lines = [f"Piskvorky {cols}x{rows}, 11:11, 0", *(f"{c + 1},{r + 1},0" for r, c in points)]
    *_, last = record.replay()
    winner = int(last.engine.batch.winners[0]) + 1
    return "\r\n".join([*lines, *names, "-1", f"{winner},{rule}", ""])
