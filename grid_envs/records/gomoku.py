"""What the `.psq` and SGF forms share: they hold five-in-a-row games under a named rule."""

import re

from grid_envs.core.making import make_options
from grid_envs.inarow.options import MAX_SIDE, MIN_SIDE
from grid_envs.records.record import Record
from grid_envs.support import checks

RULE_NAMES = {"freestyle": "Freestyle", "exact": "Standard", "renju": "Renju"}


def rule_named(text: str) -> str | None:
    """The rule that a file's words or Gomocup rule number stand for."""
    text = text.strip().lower()
    if text == "4" or re.search(r"renju|\brif\b|yamaguchi|soosyrv|taraguchi", text):
        return "renju"
    if text == "0" or re.search("free|fastgame", text):
        return "freestyle"
    return "exact" if text == "1" or re.search("standard|exact", text) else None


def five_in_a_row(
    size: tuple[int, int], rule: str | None, points: list[tuple[int, int]], players: list[str]
) -> Record:
    """A record from `(row, col)` points that count from 0."""
    rows, cols = checks.board_size(size, MIN_SIDE, MAX_SIDE)
    for number, (row, col) in enumerate(points, 1):
        if not (0 <= row < rows and 0 <= col < cols):
            raise ValueError(f"move {number} is illegal: it is off the {cols}x{rows} board")
    options = {"size": (rows, cols), "k": 5, "players": 2, "rule": rule or "freestyle"}
    env_id = "Renju-v0" if rule == "renju" else "Gomoku-v0"
    return Record(env_id, options, [row * cols + col for row, col in points], players=players)


def allow_final_foul(record: Record) -> None:
    """Tournaments let Black play a forbidden point, and lose by it."""
    new_point = record.actions and record.actions[-1] not in record.actions[:-1]
    record.forfeit = record.options["rule"] == "renju" and bool(new_point)


def exportable(record: Record, form: str) -> tuple[tuple[int, int], str, list[tuple[int, int]]]:
    """The size, rule name and points of a five-in-a-row record."""
    game = make_options(record.env_id, **record.options).game()
    if (game.get("players"), game.get("k")) != (2, 5):
        raise ValueError(f"{form} holds only five in a row for two players: save this as .json")
    # Neither form can hold a stone played on top of another.
    moves = list(dict.fromkeys(record.actions))
    return game["size"], RULE_NAMES[game["rule"]], [divmod(m, game["size"][1]) for m in moves]
