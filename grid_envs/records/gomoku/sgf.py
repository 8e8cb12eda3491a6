"""Gomoku and Renju in the Smart Game Format, `GM[4]`. Only the first game's main line is read."""

import contextlib
import re
import warnings
from string import ascii_lowercase
from types import SimpleNamespace

import webencodings

from grid_envs.core.family_components.recording import NO_WINNER
from grid_envs.records.game_hint import NAME_THE_GAME, NamedGame
from grid_envs.records.gomoku import games
from grid_envs.records.gomoku.games import Point, Size
from grid_envs.records.record import Record
from grid_envs.support.checks import brief
from grid_envs.support.console import printable

with warnings.catch_warnings():  # Python 3.12 warns about an escape in a docstring of sgfmill.
    warnings.simplefilter("ignore", SyntaxWarning)
    from sgfmill import sgf_grammar, sgf_properties

_START = r"\(\s*+;\s*+(?:[A-Za-z0-9]++\s*+\[|[;()]|[A-Za-z]{0,2}\Z)"
START = re.compile(_START)

_GOMOKU = "4"
_GOMOKU_SIZE = "15"  # No other game that SGF holds is usually played on it.
_GO_PROPERTIES = ("KM", "HA", "TB", "TW")  # Komi, handicap and territories.
_BORROWED_GAMES = ("1", "5")  # Go and Nine Men's Morris, as which some Renju programs save.
_COLOURS = "BW"  # By seat.
_MAX_PARTS = 200_000  # Nodes, values and variations. A game tree takes seconds to parse past this.
_LETTERED = SimpleNamespace(size=len(ascii_lowercase))  # The board on which sgfmill reads points.
# Names that programs write in CA, and that the Encoding Standard spells in another way.
_ENCODINGS = {"cp932": "sjis", "cp936": "gbk", "cp949": "euc-kr", "cp950": "big5", "latin-1": "l1"}

_START_OF_BYTES = re.compile(_START.encode())
_CHARSET = re.compile(rb"(?is)\(\s*;(?:.*?\])??\s*CA\s*\[\s*([\w.:-]+)\s*\]")
_JSON_START = re.compile(rb'\{\s*"')  # A player's name in a JSON record may look like SGF.
_CHARSET_REACH = 4096  # `CA` is looked for in this many bytes from the game's start.
_SIZE = re.compile(r"(?P<cols>[0-9]{1,9})(?:\s*:\s*(?P<rows>[0-9]{1,9}))?")
_WIN = re.compile(r"(?P<colour>B|W|BLACK|WHITE)\s*(?:\+.*|WINS.*|WON.*)?")
_VALUE_OR_NAME = re.compile(r"\[(?:[^\\\]]++|\\.)*+(?:\]|\\?\Z)|(?P<name>[A-Za-z0-9]+)", re.DOTALL)

Node = dict[str, list[str]]


def loads(text: str, named: NamedGame) -> Record:
    nodes = _main_line(text)
    _check_game(nodes, named)
    size = _size(_first(nodes, "SZ") or _GOMOKU_SIZE)
    points = _moves(nodes)
    stated = _winner(_first(nodes, "RE"))
    rule = named.rule or games.rule_named(_first(nodes, "RU")) or games.default_rule(named)
    record = games.five_in_a_row(size, rule, points, stated)
    names = [_first(nodes, "PB"), _first(nodes, "PW")]
    record.players = names if any(names) else []
    record.winner = games.agreed_winner(record, stated, rule)
    return record


def dumps(record: Record) -> str:
    game = games.exported(record, "SGF")
    rows, cols = game.size
    root = {"FF": "4", "GM": _GOMOKU, "CA": "UTF-8", "RU": game.rule_name}
    root["SZ"] = str(cols) if rows == cols else f"{cols}:{rows}"
    root |= dict(zip(("PB", "PW"), game.names, strict=False))
    if game.winner == NO_WINNER:
        root["RE"] = "0"
    elif game.winner is not None:
        root["RE"] = _COLOURS[game.winner] + ("+F" if record.forfeit else "+")
    moves = [
        {_COLOURS[number % 2]: ascii_lowercase[col] + ascii_lowercase[row]}
        for number, (row, col) in enumerate(game.points)
    ]
    tree = sgf_grammar.Coarse_game_tree()
    tree.sequence = [
        {name: [sgf_grammar.escape_text(value.encode())] for name, value in node.items()}
        for node in (root, *moves)
    ]
    return str(sgf_grammar.serialise_game_tree(tree).decode())


def declared_encoding(data: bytes) -> str:
    """The encoding that a file names in SGF's `CA` property, or else UTF-8."""
    found = _START_OF_BYTES.search(data)
    if found is None or _JSON_START.search(data, 0, found.start()):
        return "utf-8"
    declared = _CHARSET.match(data[found.start() : found.start() + _CHARSET_REACH])
    if declared is None:
        return "utf-8"
    label = declared[1].decode().lower()
    encoding = _ENCODINGS.get(label, label)
    if webencodings.lookup(encoding) is None:
        raise ValueError(f"its encoding {brief(label)} is unknown: save it as CA[UTF-8]")
    return encoding


def _first(nodes: list[Node], name: str) -> str:
    """A property's value in the first node that has it. Game information may stand in any."""
    return next((node[name][0].strip() for node in nodes if name in node), "")


def _check_game(nodes: list[Node], named: NamedGame) -> None:
    """Refuse a file that is not, or may not be, a game of five in a row."""
    game = _first(nodes, "GM")
    if game == _GOMOKU:
        return
    if named.rule is not None and game in ("", *_BORROWED_GAMES):
        return
    if game:
        borrowed = game in _BORROWED_GAMES
        cure = ". If it is five in a row all the same, give --rule" if borrowed else ""
        raise ValueError(f"it holds another game, GM[{printable(game[:9])}]: Gomoku is GM[4]{cure}")
    if games.default_rule(named) is None and not _shows_five_in_a_row(nodes):
        raise ValueError(
            "it doesn't say which game it is, and SGF with no GM means Go. Only five in a row is "
            f"read from SGF: if it is that, {NAME_THE_GAME}"
        )


def _shows_five_in_a_row(nodes: list[Node]) -> bool:
    """Whether the rule or the board of a file with no GM leaves no doubt."""
    rule = _first(nodes, "RU").lower()
    if rule == "gomoku":
        return True
    with contextlib.suppress(ValueError):  # The rule may be another game's, like Go's "Japanese".
        if games.rule_named(rule) and not rule.isdecimal():
            return True
    # A value of zero, such as KM[0.0], is no sign of Go.
    has_signs_of_go = any(_first(nodes, name).strip("0.") for name in _GO_PROPERTIES)
    return _first(nodes, "SZ") == _GOMOKU_SIZE and not has_signs_of_go


def _size(text: str) -> Size:
    sides = _SIZE.fullmatch(text)
    if sides is None:
        raise ValueError(f"SZ must be a size such as 15 or 15:20, not {brief(text)}")
    return int(sides["rows"] or sides["cols"]), int(sides["cols"])


def _winner(result: str) -> int | None:
    win = _WIN.fullmatch(result.upper())
    if win:
        return _COLOURS.index(win["colour"][0])
    if result.lower() in ("0", "draw", "jigo"):
        return NO_WINNER
    if result.lower() not in ("", "?", "void"):
        warnings.warn(f"the result {brief(result)} can't be read, so it is left out", stacklevel=1)
    return None


def _unescaped(value: bytes) -> str:
    return str(sgf_grammar.simpletext_value(value).decode(errors="replace"))


def _standard_name(part: re.Match[str]) -> str:
    """Spell a property's name so that the parser takes it. Values stay as they are."""
    name = part["name"]
    if name is None:
        return part[0]
    if not name.isalpha():  # A program's own, such as 5A for the fifth moves on offer in Renju.
        return "PRIVATE"
    # Old files pad names with lower case, as in AddBlack, which the parser drops.
    return name.upper() if len(name) <= 2 or name.islower() else name


def _main_line(text: str) -> list[Node]:
    if sum(map(text.count, ";[(")) > _MAX_PARTS:
        raise ValueError(f"it is too large or nested too deeply: over {_MAX_PARTS:,} parts")
    standard = _VALUE_OR_NAME.sub(_standard_name, text)
    try:
        tree = sgf_grammar.parse_sgf_game(standard.encode(errors="replace"))
    except ValueError as error:
        raise ValueError(f"the SGF is damaged or cut short: {error}") from None
    nodes = sgf_grammar.main_sequence_iter(tree)
    return [{name: list(map(_unescaped, node[name])) for name in node} for node in nodes]


def _moves(nodes: list[Node]) -> list[Point]:
    """Every point in turn. Stones that are set up before the first move count as an opening."""
    moves: list[Point] = []
    for node in nodes:
        moves += _set_up_stones(node, is_first=not moves)
        waiting = _COLOURS[1 - len(moves) % 2]
        if _first([node], "PL").upper() == waiting:
            raise ValueError(f"its PL gives move {len(moves) + 1} to the wrong player")
        for colour in _COLOURS:
            for point in _points(node, colour):
                if colour != _COLOURS[len(moves) % 2]:
                    raise ValueError(f"move {len(moves) + 1} is illegal: it is not {colour}'s turn")
                moves.append(point)
    return moves


def _set_up_stones(node: Node, is_first: bool) -> list[Point]:
    """A node's set-up stones, as moves in turn. `is_first` says that the board is still empty."""
    black = _points(node, "AB")
    white = _points(node, "AW")
    comes_too_late = bool(black or white) and not is_first
    fits_turns = len(black) - len(white) in (0, 1)
    if "AE" in node or comes_too_late or not fits_turns:
        raise ValueError("its set-up stones (AB, AW, AE) are no position that turns lead to")
    stones = black + white
    stones[::2] = black
    stones[1::2] = white
    return stones


def _points(node: Node, name: str) -> list[Point]:
    """A property's points in the order written, where a value such as `aa:bc` is a rectangle."""
    points: list[Point] = []
    for value in node.get(name, []):
        try:
            found = sgf_properties.interpret_point_list([value.strip().lower().encode()], _LETTERED)
        except ValueError:
            raise ValueError(f"{name} holds {brief(value)}, which is a pass or no point") from None
        # sgfmill counts rows from the bottom.
        points += sorted((_LETTERED.size - 1 - up, col) for up, col in found)
        if len(points) > _LETTERED.size**2:
            raise ValueError(f"{name} holds more stones than a board can")
    return points
