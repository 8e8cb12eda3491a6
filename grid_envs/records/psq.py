"""Piskvork's `.psq` form, in which Gomocup publishes its games.

    Piskvorky 15x15, 11:11, 0    Width and height, the players' levels, and which of them began.
    8,8,0                        A move: x and y from 1, and the milliseconds that it took.
    A.zip                        The two names, in a tournament game.
    B.zip
    -1                           The closing line.
    2,Renju                      Gomocup adds the winner's place among the names, or 0 for a draw,
                                 and the name of the tournament, which tells the rule.

Gomocup names first whoever moved first after the opening, whose moves took no time.
"""

import itertools
import re
import warnings
from typing import NamedTuple

from grid_envs.core.defaults.recording import NO_WINNER
from grid_envs.inarow.kernels.rules import MAX_SIDE
from grid_envs.records import gomoku
from grid_envs.records.game_hint import NamedGame
from grid_envs.records.gomoku import BLACK, WHITE, Point, Size
from grid_envs.records.record import Record, outcome
from grid_envs.support.checks import brief

START = re.compile(r"(?<![^\r\n])[ \t]*+piskvorky\s+[0-9]+\s*(?:x|\Z)", re.IGNORECASE)

_HEADER = re.compile(
    r"piskvorky (?P<cols>[0-9]{1,9}) ?x ?(?P<rows>[0-9]{1,9})"
    r" ?, ?[0-9]+ ?: ?[0-9]+ ?, ?(?P<began>[01])",
    re.IGNORECASE,
)
_MOVE = re.compile(r"(?P<x>-?[0-9]{1,9}) ?, ?(?P<y>-?[0-9]{1,9})(?: ?, ?(?P<time>-?[0-9]+))?")
_PART_OF_MOVE = re.compile(r"-?[0-9]+[ ,;:.][-0-9 ,;:.]*")
_CLOSING = re.compile(r"-?[0-9]+")
_RESULT = re.compile(r"(?P<place>-?[0-9]{1,9}) ?, ?(?P<tournament>.*)")
_TOURNAMENT = re.compile(r"\S*(?: [0-9x]+| draw)*", re.IGNORECASE)  # More words may be a note.

_GOMOCUP_CLOSING = "-1"  # Piskvork itself closes a game with the code of how it ended.
_NO_WINNER = 0  # In place of the winner's place.
_MOST_MOVES = MAX_SIDE**2
_MOST_CHARACTERS = 1 << 20


class _Footer(NamedTuple):
    names: list[str]
    closing: str
    place: int | None = None
    tournament: str = ""


def loads(text: str, named: NamedGame) -> Record:
    lines = [
        " ".join(line.split()) for line in text[:_MOST_CHARACTERS].splitlines() if line.strip()
    ]
    header = _HEADER.fullmatch(lines[0])
    if header is None:
        raise ValueError("the first line must look like 'Piskvorky 20x20, 11:11, 0'")
    moves = [move for move in itertools.takewhile(bool, map(_MOVE.fullmatch, lines[1:])) if move]
    rest = lines[1 + len(moves) :]
    footer = _read_footer(len(moves), rest, text.rstrip(" \t").endswith(("\n", "\r")))

    points: list[Point] = [(int(move["y"]) - 1, int(move["x"]) - 1) for move in moves]
    opening = len(list(itertools.takewhile(_took_no_time, moves)))
    size = int(header["rows"]), int(header["cols"])
    rule = named.rule or _rule(footer.tournament) or gomoku.default_rule(named)
    ours = opening == len(moves) and _could_be_ours(footer, size, rule, points)
    by_gomocup = footer.closing == _GOMOCUP_CLOSING and bool(footer.names) and not ours
    white_is_first = header["began"] == "1" or (by_gomocup and opening % 2 == WHITE)
    stated = _stated_winner(footer.place, white_is_first, ours)

    record = gomoku.five_in_a_row(size, rule, points, stated)
    if footer.names and rule == "renju" and len(set(points)) == len(points):
        record.forfeit = True  # Piskvork states no winner, and also lets Black lose by a foul.

    played = outcome(record)
    won_by_five = played.winner in (BLACK, WHITE) and not played.forfeit
    if rule and by_gomocup and won_by_five and stated in (BLACK, WHITE) and stated != played.winner:
        # A reply took under a millisecond, and so passed for part of the opening.
        white_is_first, stated = not white_is_first, played.winner
    if len(footer.names) == 2:
        record.players = footer.names[::-1] if white_is_first else footer.names
    record.winner = gomoku.agreed_winner(record, stated, rule)
    return record


def dumps(record: Record) -> str:
    game = gomoku.exported(record, ".psq")
    rows, cols = game.size
    # Moves that all took no time are read as ours, and then only they can tell the result.
    milliseconds = 0 if game.shown_by_points else 1
    place = game.winner + 1 if game.winner in (BLACK, WHITE) else _NO_WINNER
    tournament = game.rule_name
    if game.winner == NO_WINNER and not game.points:  # With no move to give a time to.
        tournament += " draw"
    lines = [
        f"Piskvorky {cols}x{rows}, 11:11, 0",
        *(f"{col + 1},{row + 1},{milliseconds}" for row, col in game.points),
        *_written_names(game.names, record.forfeit),
        _GOMOCUP_CLOSING,
        f"{place},{tournament}",
    ]
    return "".join(f"{line}\r\n" for line in lines)


def _read_footer(moves: int, lines: list[str], ends_a_line: bool) -> _Footer:
    """Read what follows that many moves, or refuse it if it shows that some are missing."""
    if moves > _MOST_MOVES:
        raise ValueError("it has more moves than a game can")
    count = _count_names(lines)
    names, (closing, *after) = lines[:count], lines[count:] or [""]
    if (
        count > 2
        or any(map(_PART_OF_MOVE.fullmatch, names))
        or any(move and move["time"] for move in map(_MOVE.fullmatch, after))
    ):
        raise ValueError(f"move {moves + 1} is damaged or cut short: {brief(lines[0])}")
    if not ends_a_line and len(lines) < 2 and closing not in ("-1", "0"):
        raise ValueError(f"it is cut short at move {moves + len(lines)}: no closing line")
    if not closing:
        warnings.warn("the game has no closing line: it may be cut short", stacklevel=1)
    results = list(filter(None, map(_RESULT.fullmatch, after)))  # Any other line is a note.
    if not results:
        return _Footer(names, closing)
    # A note may begin with a number too, but it doesn't go on with a tournament's name.
    result = next((r for r in results if _TOURNAMENT.fullmatch(r["tournament"])), results[0])
    place = int(result["place"]) if result["place"] in ("0", "1", "2") else None
    return _Footer(names, closing, place, result["tournament"])


def _count_names(lines: list[str]) -> int:
    """How many of the lines after the moves come before the closing line.

    Names and notes may be numbers too. So Gomocup's own closing line is looked for first, and any
    closing line first after two names.
    """
    places = [n for n in (2, 3, 1, 0) if n < len(lines) and _CLOSING.fullmatch(lines[n])]
    before_a_result = (
        n
        for n in places
        if lines[n] == _GOMOCUP_CLOSING and any(map(_RESULT.fullmatch, lines[n + 1 : n + 2]))
    )
    return next(itertools.chain(before_a_result, places), len(lines))


def _rule(tournament: str) -> str | None:
    rule = gomoku.rule_named(tournament)
    if not _TOURNAMENT.fullmatch(tournament):
        raise ValueError(
            f"{brief(tournament)} may be a note or the name of a tournament with its rule: put a # "
            f"before that line, or {gomoku.CURE}"
        )
    return rule


def _took_no_time(move: re.Match[str]) -> bool:
    return not (move["time"] or "").strip("0")


def _could_be_ours(footer: _Footer, size: Size, rule: str | None, points: list[Point]) -> bool:
    """Whether this package can have written a game in which no move took any time.

    Its files name Black first, and their 0 only says that nobody won. Gomocup writes such a game
    when a brain fails straight after the opening.
    """
    if footer.place is None:
        return True
    if footer.tournament.capitalize() not in gomoku.RULE_NAMES.values():
        return False
    if footer.place == WHITE + 1 and len(points) % 2 == WHITE:
        # In our files White can only win after Black's move if that move was a foul.
        return outcome(gomoku.five_in_a_row(size, rule, points, WHITE)).winner is not None
    return True


def _stated_winner(place: int | None, white_is_first: bool, ours: bool) -> int | None:
    if place is None:
        return None
    if place == _NO_WINNER:
        return None if ours else NO_WINNER
    seats = (WHITE, BLACK) if white_is_first else (BLACK, WHITE)
    return seats[place - 1]


def _written_names(names: list[str], forfeit: bool) -> list[str]:
    if len(names) != 2:
        return ["black", "white"] if forfeit else []
    # Such a name would be skipped, or read as a move.
    return [f"_{name}" if not name or _PART_OF_MOVE.fullmatch(name) else name for name in names]
