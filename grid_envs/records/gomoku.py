"""What `.psq`, SGF and move lists share: they hold five-in-a-row games under a named rule."""

import re
import warnings
from typing import NamedTuple

from grid_envs.core.making import make_options
from grid_envs.core.recording import DRAW
from grid_envs.inarow.gomocup.protocol import rule_of_bits
from grid_envs.inarow.options import MAX_SIDE, MIN_SIDE
from grid_envs.records.record import Record, outcome
from grid_envs.support import checks

BLACK, WHITE = range(2)
RULE_NAMES = {"freestyle": "Freestyle", "exact": "Standard", "renju": "Renju"}

_RESULTS = {BLACK: "a win for Black", WHITE: "a win for White", DRAW: "a draw"}
_RULE_WORDS = {  # The first that matches counts, so "Renju standard" is Renju.
    "renju": r"renju|\brif\b|yamaguchi|soosyrv|taraguchi",
    "freestyle": r"free|fastgame|^gomoku$|^$",
    "exact": r"standard|exact",
}
_OVERRIDE = "give --rule freestyle, exact or renju to read it under one of those"

Size = tuple[int, int]
Point = tuple[int, int]  # Row and column, from 0.


class Export(NamedTuple):
    """What a `.psq` or SGF file says of a game."""

    size: Size
    rule_name: str
    points: list[Point]
    winner: int | None
    shown_by_points: bool  # Whether replaying the points leads to that winner.


def rule_named(text: str) -> str:
    """The rule that a file's words, or its Gomocup rule number, stand for."""
    words = text.strip().lower()
    by_number = re.fullmatch("[0-9]{1,3}", words) is not None
    if by_number and (rule := rule_of_bits(int(words))):
        return rule
    if by_number or "caro" in words:
        raise ValueError(f"its rule, {checks.brief(text.strip())}, is not supported: {_OVERRIDE}")
    for rule, pattern in _RULE_WORDS.items():
        if re.search(pattern, words):
            return rule
    warnings.warn(
        f"the rule {checks.brief(text.strip())} is unknown, so the game is read as freestyle",
        stacklevel=1,
    )
    return "freestyle"


def five_in_a_row(size: Size, rule: str, points: list[Point], winner: int | None = None) -> Record:
    """The record of a game, as yet without a result.

    Tournaments let a player lose by an illegal move. So the last point may be one if the `winner`
    that the file states is the other player.
    """
    rows, cols = checks.board_size(size, MIN_SIDE, MAX_SIDE)
    last_mover_lost = winner == len(points) % 2
    actions = []
    for number, (row, col) in enumerate(points, 1):
        if 0 <= row < rows and 0 <= col < cols:
            actions.append(row * cols + col)
        elif not (last_mover_lost and number == len(points)):  # No action stands for such a move.
            raise ValueError(f"move {number} is illegal: it is off the {cols}x{rows} board")
    return Record(
        "Renju-v0" if rule == "renju" else "Gomoku-v0",
        {"size": (rows, cols), "k": 5, "players": 2, "rule": rule},
        actions,
        forfeit=last_mover_lost and len(actions) == len(points),
    )


def agreed_winner(record: Record, stated: int | None) -> int | None:
    """The result that the moves lead to or, if they leave it open, the stated one."""
    played = outcome(record).winner
    if played is None:
        return stated
    if stated not in (None, played):
        warnings.warn(
            f"the file states {_RESULTS[stated]}, but its moves lead to {_RESULTS[played]} under "
            f"the rule {record.options['rule']!r}, which is the result that is kept",
            stacklevel=1,
        )
    return played


def exported(record: Record, form: str) -> Export:
    game = make_options(record.env_id, **record.options).game()
    if (game.get("players"), game.get("k")) != (2, 5):
        raise ValueError(f"{form} holds only five in a row for two players: save this as .json")
    played = outcome(record).winner
    # Other programs can't show a stone on top of another, so such a forfeit keeps only its result.
    cells = list(dict.fromkeys(record.actions))
    winner = record.winner if played is None else played
    return Export(
        size=game["size"],
        rule_name=RULE_NAMES[game["rule"]],
        points=[divmod(cell, game["size"][1]) for cell in cells],
        winner=winner,
        shown_by_points=winner == played and len(cells) == len(record.actions),
    )
