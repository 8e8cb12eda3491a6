"""Gomoku and Renju in the Smart Game Format, `GM[4]`. Only the first game's main line is read."""

import codecs
import itertools
import re
import warnings
from typing import Any

from grid_envs.records import gomoku
from grid_envs.records.record import Record
from grid_envs.support.checks import brief

with warnings.catch_warnings():  # A docstring of its has an escape that Python 3.12 warns about.
    warnings.simplefilter("ignore", SyntaxWarning)
    from sgfmill import sgf_grammar

_GOMOKU = "4"
_MOST_PARTS = 200_000  # Nodes, values and variations. A game tree takes seconds to parse past this.
_DEEPEST = 1000

Node = dict[str, list[str]]


def loads(text: str, rule: str | None = None) -> Record:
    nodes = _main_line(text)

    def setting(name: str, default: str = "") -> str:
        return nodes[0].get(name, [default])[0].strip()

    if setting("GM", _GOMOKU) != _GOMOKU:
        raise ValueError(f"it holds another game, GM[{setting('GM')[:9]}]: Gomoku is GM[4]")
    sides = re.fullmatch(r"([0-9]{1,9})(?:\s*:\s*([0-9]{1,9}))?", setting("SZ", "15"))
    if sides is None:
        raise ValueError(f"SZ must be a size such as 15 or 15:20, not {brief(setting('SZ'))}")
    size = int(sides[2] or sides[1]), int(sides[1])
    points = []
    for number, (colour, point) in enumerate(_moves(nodes), 1):
        if colour != "WB"[number % 2]:
            raise ValueError(f"move {number} is illegal: it is not {colour}'s turn")
        if not re.fullmatch("[a-z]{2}", point.strip().lower()):
            raise ValueError(f"move {number} is illegal: {brief(point)} is a pass or no point")
        col, row = (ord(letter) - ord("a") for letter in point.strip().lower())
        points.append((row, col))
    names = [setting("PB"), setting("PW")]
    rule = rule or gomoku.rule_named(setting("RU"))
    record = gomoku.five_in_a_row(size, rule, points, names if any(names) else [])
    if setting("RE").upper().startswith("W+"):
        gomoku.allow_final_foul(record)
    return record


def dumps(record: Record) -> str:
    (rows, cols), rule, points = gomoku.exportable(record, "SGF")
    root = {"FF": "4", "GM": _GOMOKU, "CA": "UTF-8", "RU": rule}
    root["SZ"] = str(cols) if rows == cols else f"{cols}:{rows}"
    root |= dict(zip(("PB", "PW"), record.players, strict=False))
    *_, last = record.replay()
    if last.engine.episodes.terminated[0]:
        winner = int(last.engine.batch.winners[0])
        root["RE"] = "0" if winner < 0 else "BW"[winner] + "+" + "F" * record.forfeit
    moves = [
        {"BW"[number % 2]: chr(ord("a") + col) + chr(ord("a") + row)}
        for number, (row, col) in enumerate(points)
    ]
    tree = sgf_grammar.Coarse_game_tree()
    tree.sequence = [
        {
            name: [sgf_grammar.escape_text(value.encode(errors="replace"))]
            for name, value in node.items()
        }
        for node in (root, *moves)
    ]
    return str(sgf_grammar.serialise_game_tree(tree).decode())


def declared_encoding(data: bytes) -> str | None:
    """The `CA` property. In Shift JIS or GBK a name's bytes can look like `]` or a backslash."""
    declared = re.search(rb"CA\[([\w-]{1,20})\]", data[:4096], re.IGNORECASE)
    name = declared[1].decode().lower().replace("-", "_") if declared else ""
    known = {"shift_jis": "cp932", "sjis": "cp932", "gb2312": "gbk", "gbk": "gbk", "big5": "big5"}
    return None if data.startswith(codecs.BOM_UTF8) else known.get(name)


def _main_line(text: str) -> list[Node]:
    if sum(map(text.count, ";[(")) > _MOST_PARTS:
        raise ValueError(f"it is too large or nested too deeply: over {_MOST_PARTS:,} parts")
    # Old files pad names with lower case (AddBlack), so only a name without capitals is raised.
    parts = re.sub(
        r"\[(?:[^\\\]]++|\\.)*+(?:\]|\\?\Z)|[A-Za-z]+",
        lambda part: part[0].upper() if part[0].isalpha() and part[0].islower() else part[0],
        text,
        flags=re.DOTALL,
    )
    try:
        tree: Any = sgf_grammar.parse_sgf_game(parts.encode(errors="replace"))
    except ValueError as error:
        raise ValueError(f"the SGF is damaged or cut short: {error}") from None
    nodes = list(tree.sequence)
    for depth in itertools.count():
        if not tree.children:
            break
        if depth == _DEEPEST:
            raise ValueError("it is nested too deeply")
        tree = tree.children[0]
        nodes += tree.sequence
    return [
        {
            name: [sgf_grammar.simpletext_value(v).decode(errors="replace") for v in values]
            for name, values in node.items()
        }
        for node in nodes
    ]


def _moves(nodes: list[Node]) -> list[tuple[str, str]]:
    """Colours and points. Stones set up before the first move count as an opening."""
    moves: list[tuple[str, str]] = []
    for node in nodes:
        black, white = node.get("AB", []), node.get("AW", [])
        if "AE" in node or ((black or white) and moves) or len(black) - len(white) not in (0, 1):
            raise ValueError("its set-up stones (AB, AW, AE) are no position that turns lead to")
        for pair in itertools.zip_longest(black, white):
            moves += [(c, point) for c, point in zip("BW", pair, strict=True) if point is not None]
        moves += [(colour, point) for colour in "BW" for point in node.get(colour, [])]
    return moves
