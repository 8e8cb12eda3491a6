"""Games of five in a row as `.psq` and SGF both hold them: a rule, points and a result."""

import dataclasses
import re
import warnings
from typing import NamedTuple

from grid_envs.core.family_components.recording import NO_WINNER
from grid_envs.core.rules.game import Game
from grid_envs.inarow.game import InARow
from grid_envs.inarow.gomocup.protocol import rule_of_bits
from grid_envs.inarow.kernels.rules import MAX_SIDE, MIN_SIDE
from grid_envs.records.game_hint import NamedGame, game_of
from grid_envs.records.record import Record, outcome
from grid_envs.support import checks
from grid_envs.support.console import printable

BLACK, WHITE = range(2)
ENV_IDS = ("Gomoku-v0", "Renju-v0")
RULE_NAMES = {"freestyle": "Freestyle", "exact": "Standard", "renju": "Renju"}

_RESULTS = {BLACK: "a win for Black", WHITE: "a win for White", NO_WINNER: "a draw"}
_RULE_WORDS = {  # The first that matches counts, so "Renju standard" is Renju.
    "renju": r"\b(renju|rif\b|sakata|yamaguchi|tarannikov|soos[yõ]rv|taraguchi)",
    "freestyle": r"\b(free|fastgame)",
    "exact": r"\b(standard|exact)",
}
_OTHER_GAMES = r"caro|pente|ninuki|connect ?6|\b(no|non|not)\b"  # Such as "Freestyle Caro".
CURE = "give --rule freestyle, exact or renju to read it under one of those"

Size = tuple[int, int]
Point = tuple[int, int]  # The row and the column, from 0.


class Export(NamedTuple):
    """What a `.psq` or SGF file says about a game."""

    size: Size
    rule_name: str
    names: list[str]  # As plain text on one line.
    points: list[Point]
    winner: int | None
    shown_by_points: bool  # Whether replaying the points leads to `winner`.


def env_id_of(rule: str | None) -> str:
    return "Renju-v0" if rule == "renju" else "Gomoku-v0"


def rule_of(game: Game) -> str | None:
    """The rule of a game of five in a row for two players, or None for any other game."""
    return game.rule if isinstance(game, InARow) and game.is_five_in_a_row else None


def default_rule(named: NamedGame) -> str | None:
    """The rule of the ID that the caller named, if that is five in a row."""
    return None if named.env_id is None else rule_of(game_of(named.env_id, named.options))


def under_named_id(record: Record, named: NamedGame) -> Record:
    """Give a file's record the caller's ID, unless the file's own rule belongs to another ID."""
    rule = default_rule(named)
    if named.env_id is None or rule is None:
        return record
    if named.rule or env_id_of(rule) == record.env_id:
        return dataclasses.replace(record, env_id=named.env_id)
    return record


def rule_named(text: str) -> str | None:
    """The rule that a file's words or Gomocup rule number stand for, or None if they name none."""
    words = text.strip().lower()
    if words in ("", "gomoku"):
        return None
    if re.fullmatch("[0-9]{1,3}", words):
        numbered = rule_of_bits(int(words))
        if numbered is not None:
            return numbered
    if not re.search(_OTHER_GAMES, words):
        for rule, pattern in _RULE_WORDS.items():
            if re.search(pattern, words):
                return rule
    raise ValueError(f"its rule, {checks.brief(text.strip())}, is not supported: {CURE}")


def five_in_a_row(
    size: Size, rule: str | None, points: list[Point], winner: int | None = None
) -> Record:
    """The record of a game, as yet without a result. With no `rule`, it is freestyle.

    Tournaments let a player lose by an illegal move. So the last point may be one if the `winner`
    that the file states is the other player.
    """
    rows, cols = checks.board_size(size, MIN_SIDE, MAX_SIDE)
    seat_to_move = len(points) % 2
    last_mover_lost = winner == seat_to_move
    actions = []
    for number, (row, col) in enumerate(points, 1):
        if 0 <= row < rows and 0 <= col < cols:
            actions.append(row * cols + col)
        elif last_mover_lost and number == len(points):
            break  # This move lost the game, but no action stands for a point off the board.
        else:
            raise ValueError(f"move {number} is illegal: it is off the {cols}x{rows} board")
    return Record(
        env_id_of(rule),
        {"size": (rows, cols), "k": 5, "players": 2, "rule": rule or "freestyle"},
        actions,
        forfeit=last_mover_lost and len(actions) == len(points),
    )


def agreed_winner(record: Record, stated: int | None, rule: str | None) -> int | None:
    """The result that the moves lead to or, if they leave it open, the stated one.

    The moves outrank a stated result only under a `rule` that the file or the caller named.
    """
    played = outcome(record).winner
    if played is None:
        return stated
    if stated is None or stated == played:
        return played
    conflict = f"the file states {_RESULTS[stated]}, but its moves lead to {_RESULTS[played]}"
    if rule is None:
        raise ValueError(f"{conflict} in freestyle, and it names no rule: {CURE}")
    warnings.warn(f"{conflict} under the rule {rule!r}, which is the result kept", stacklevel=1)
    return played


def exported(record: Record, form: str) -> Export:
    """What to write of a record. `form` is the format's name, for errors."""
    game = game_of(record.env_id, record.options)
    if not isinstance(game, InARow) or not game.is_five_in_a_row:
        raise ValueError(f"{form} holds only five in a row for two players: save this as .json")
    if record.board is not None:
        raise ValueError(f"{form} can't hold a start from a board: save this as .json")
    played = outcome(record).winner
    # Other programs can't show a stone on top of another, so such a forfeit keeps only its result.
    cells = list(dict.fromkeys(record.actions))
    winner = record.winner if played is None else played
    return Export(
        size=game.size,
        rule_name=RULE_NAMES[game.rule],
        names=[printable(name) for name in record.players],
        points=[divmod(cell, game.size[1]) for cell in cells],
        winner=winner,
        shown_by_points=winner == played and len(cells) == len(record.actions),
    )
