"""Piskvork's `.psq` format, in which Gomocup publishes its games.

    Piskvorky 15x15, 11:11, 0    Width and height, the players' levels, and which of them began.
    8,8,0                        A move: x and y from 1, and the milliseconds that it took.
    A.zip                        The two names, in a tournament game.
    B.zip
    -1                           The closing line.
    2,Renju                      Gomocup adds the winner's place among the names, or 0 for a draw,
                                 and the name of the tournament, which tells the rule.

A Gomocup game begins with a prescribed opening, whose moves took no time. The first name is that
of the player who moved first after the opening, who may be White.
"""

import itertools
import re
import warnings
from typing import NamedTuple

from grid_envs.core.family_components.recording import NO_WINNER
from grid_envs.inarow.kernels.rules import MAX_SIDE
from grid_envs.records.game_hint import NamedGame
from grid_envs.records.gomoku import games
from grid_envs.records.gomoku.games import BLACK, WHITE, Point, Size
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
_NOBODYS_PLACE = 0  # The winner's place among the names, if nobody won.
_MAX_MOVES = MAX_SIDE**2
_MAX_CHARACTERS = 1 << 20


class _Footer(NamedTuple):
    """The lines after the moves."""

    names: list[str]
    closing: str
    place: int | None = None  # The winner's place among the names, from 1.
    tournament: str = ""


def loads(text: str, named: NamedGame) -> Record:
    header, moves, footer = _split(text)
    size = (int(header["rows"]), int(header["cols"]))
    points: list[Point] = [(int(move["y"]) - 1, int(move["x"]) - 1) for move in moves]
    rule = named.rule or _rule(footer.tournament) or games.default_rule(named)

    # Who wrote the file decides whether its first name is Black's or White's.
    opening = len(list(itertools.takewhile(_took_no_time, moves)))
    by_this_package = opening == len(moves) and _could_be_from_dumps(footer, size, rule, points)
    by_gomocup = footer.closing == _GOMOCUP_CLOSING and bool(footer.names) and not by_this_package
    white_is_first = header["began"] == "1" or (by_gomocup and opening % 2 == WHITE)
    stated = _stated_winner(footer.place, white_is_first, by_this_package)

    record = games.five_in_a_row(size, rule, points, stated)
    if footer.names and rule == "renju" and len(set(points)) == len(points):
        record.forfeit = True  # Piskvork states no winner, and also lets Black lose by a foul.

    played = outcome(record)
    won_by_five = played.winner in (BLACK, WHITE) and not played.forfeit
    states_the_loser = won_by_five and stated in (BLACK, WHITE) and stated != played.winner
    if rule and by_gomocup and states_the_loser:
        # A reply took under a millisecond, and so passed for part of the opening.
        white_is_first = not white_is_first
        stated = played.winner
    if len(footer.names) == 2:
        record.players = footer.names[::-1] if white_is_first else footer.names
    record.winner = games.agreed_winner(record, stated, rule)
    return record


def dumps(record: Record) -> str:
    game = games.exported(record, ".psq")
    rows, cols = game.size
    # If no move took any time, `loads` lets only the moves tell the result.
    milliseconds = 0 if game.shown_by_points else 1
    place = game.winner + 1 if game.winner in (BLACK, WHITE) else _NOBODYS_PLACE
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


def _split(text: str) -> tuple[re.Match[str], list[re.Match[str]], _Footer]:
    """A file's first line, its moves and its footer."""
    lines = [" ".join(line.split()) for line in text[:_MAX_CHARACTERS].splitlines()]
    first_line, *lines = filter(None, lines)
    header = _HEADER.fullmatch(first_line)
    if header is None:
        raise ValueError("the first line must look like 'Piskvorky 20x20, 11:11, 0'")
    moves = []
    for line in lines:
        move = _MOVE.fullmatch(line)
        if move is None:
            break
        moves.append(move)
    ends_a_line = text.rstrip(" \t").endswith(("\n", "\r"))
    return header, moves, _read_footer(len(moves), lines[len(moves) :], ends_a_line)


def _read_footer(moves: int, lines: list[str], ends_a_line: bool) -> _Footer:
    """Read the `lines` that follow a number of `moves`. Refuse them if moves seem to be missing."""
    if moves > _MAX_MOVES:
        raise ValueError("it has more moves than a game can")
    name_count = _count_names(lines)
    names = lines[:name_count]
    closing, *after = lines[name_count:] or [""]
    a_name_is_a_move = any(map(_PART_OF_MOVE.fullmatch, names))
    a_move_follows = any(move and move["time"] for move in map(_MOVE.fullmatch, after))
    if name_count > 2 or a_name_is_a_move or a_move_follows:
        raise ValueError(f"move {moves + 1} is damaged or cut short: {brief(lines[0])}")
    if not ends_a_line and len(lines) < 2 and closing not in ("-1", "0"):
        raise ValueError(f"it is cut short at move {moves + len(lines)}: no closing line")
    if not closing:
        warnings.warn("the game has no closing line: it may be cut short", stacklevel=1)
    results = list(filter(None, map(_RESULT.fullmatch, after)))  # Any other line is a note.
    if not results:
        return _Footer(names, closing)
    # A note may begin with a number too, but it doesn't go on with a tournament's name.
    with_tournament = (line for line in results if _TOURNAMENT.fullmatch(line["tournament"]))
    result = next(with_tournament, results[0])
    place = int(result["place"]) if result["place"] in ("0", "1", "2") else None
    return _Footer(names, closing, place, result["tournament"])


def _count_names(lines: list[str]) -> int:
    """How many of the lines after the moves come before the closing line.

    Names and notes may be numbers too, so several lines may look like the closing line. Gomocup's
    closing line, with a result after it, is preferred. Then the likeliest count of names wins.
    """
    likeliest_first = (2, 3, 1, 0)
    counts = [n for n in likeliest_first if n < len(lines) and _CLOSING.fullmatch(lines[n])]
    for count in counts:
        result_follows = count + 1 < len(lines) and _RESULT.fullmatch(lines[count + 1])
        if lines[count] == _GOMOCUP_CLOSING and result_follows:
            return count
    return counts[0] if counts else len(lines)


def _rule(tournament: str) -> str | None:
    rule = games.rule_named(tournament)
    if not _TOURNAMENT.fullmatch(tournament):
        raise ValueError(
            f"{brief(tournament)} may be a note or the name of a tournament with its rule: put a # "
            f"before that line, or {games.CURE}"
        )
    return rule


def _took_no_time(move: re.Match[str]) -> bool:
    """Whether a move's time is left out or is all zeros."""
    return (move["time"] or "").strip("0") == ""


def _could_be_from_dumps(
    footer: _Footer, size: Size, rule: str | None, points: list[Point]
) -> bool:
    """Whether `dumps` can have written a file in which no move took any time.

    The files of `dumps` name Black first, and their place 0 only says that nobody won. Gomocup also
    writes games in which no move took any time, when a brain fails straight after the opening.
    """
    if footer.place is None:
        return True
    if footer.tournament.capitalize() not in games.RULE_NAMES.values():
        return False
    if footer.place == WHITE + 1 and len(points) % 2 == WHITE:
        # In a file of `dumps`, White can win after Black's move only if that move was a foul.
        return outcome(games.five_in_a_row(size, rule, points, WHITE)).winner is not None
    return True


def _stated_winner(place: int | None, white_is_first: bool, by_this_package: bool) -> int | None:
    if place is None:
        return None
    if place == _NOBODYS_PLACE:
        return None if by_this_package else NO_WINNER
    seats = (WHITE, BLACK) if white_is_first else (BLACK, WHITE)
    return seats[place - 1]


def _written_names(names: list[str], forfeit: bool) -> list[str]:
    if len(names) != 2:
        return ["black", "white"] if forfeit else []
    # An empty name would be skipped, and one like "3,4" would be read as a move.
    return [f"_{name}" if not name or _PART_OF_MOVE.fullmatch(name) else name for name in names]
