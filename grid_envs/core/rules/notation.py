"""Reading and writing lists of moves as text, in a game's own names for its actions.

People paste move lists from books, web pages, spreadsheets and solvers. So the reader takes all of
these, and refuses a text that could mean two lists:

    H8 I9, J10;                   names, with any punctuation between them
    4453                          moves of one digit, run together
    1. f5 d6 2. c3  # a comment   move numbers, comments, code fences and titles such as [Round 3]
"""

import contextlib
import dataclasses
import functools
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

import gymnasium as gym

from grid_envs import registry
from grid_envs.core.rules.game import Game, defines, field_names
from grid_envs.support import checks

MAX_MOVES = 1_000_000  # In a game that doesn't define `longest`.

_LEFT_BRACKETS = "(["
_RIGHT_BRACKETS = ")]"
_DASHES = "-–—"  # noqa: RUF001
_SEPARATORS = " \n,;、|\"'“”‘’" + _LEFT_BRACKETS + _RIGHT_BRACKETS + _DASHES  # noqa: RUF001
_STOPS = ".。"
_PUNCTUATION = _SEPARATORS + _STOPS

_LINE_BREAK = re.compile(r"\r\n?")
_SPACES = re.compile(r"(?:[^\S\n]|[\u200b\ufeff])+")
# A spreadsheet's error begins with #, but must not pass for a comment.
_ERROR_CELL = r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)"
_CODE_FENCE = r"^ ?```\w* ?$"
_COMMENT = re.compile(rf"(?!{_ERROR_CELL})#.*|(?<!\S)//.*|{_CODE_FENCE}", re.MULTILINE)
_COMMENT_APART = re.compile(r"(?<!\S)(?:#|//)(?!\S).*")  # For a game with # or // in a name.
# A line such as [Round 3].
_TITLE = re.compile(r"""\s*+\[ ?(?P<words>[^\W\d_]{3}[^\]"\n]*+)\] ?(?:\n|\Z)""")
_LETTERS = re.compile(r"[^\W\d_]+")
_WORD = re.compile(f"[^{re.escape(_PUNCTUATION)}]+")
_SHOWN_WORD = re.compile(r"[^ \n,;]{1,40}")  # What an error message quotes.
_MOVE_NUMBER = re.compile(r"(?<![0-9])(?P<number>[0-9]{1,3})(?P<mark>\.+|[):])")
_SIGNED_NUMBER = re.compile(rf"(?<!\w)[{_DASHES}][0-9]")
# Moves run together and then a short number, as in a solver's test position with its score.
_SCORED = re.compile(r"\W*+(?:[0-9]{3,}+\W++[0-9]{1,2}|[0-9]{2}\W++[0-9])\W*+\Z")
# Moves and then a result, as in 4 4 1-0.
_RESULT = re.compile(rf"[^{_DASHES}]* (?P<last>[0-9]++[{_DASHES}][0-9]++)\W*+\Z")
_MAX_SPELLING_LENGTH = 40  # The most characters that are offered to `parse_action` as one move.
_MAX_PASSES = 100  # So many passes in a row may be left out.


class UnreadableMoveError(ValueError):
    """Text that is no move. `moves_read` says how many were read before it."""

    def __init__(self, message: str, moves_read: int = 0) -> None:
        super().__init__(message)
        self.moves_read = moves_read


class _Match(NamedTuple):
    """A move that was found in a text."""

    action: int
    end: int  # The index in the text after the move.


@dataclasses.dataclass
class _Cursor:
    """How far a text has been read."""

    text: str
    index: int
    end: int  # Only punctuation follows this index.
    moves: list[int] = dataclasses.field(default_factory=list)
    open_brackets: int = 0
    in_brackets: bool | None = None  # Whether the moves stand in brackets, once one is read.
    number: int | None = None  # The latest move number.
    moves_before_number: int = 0  # How many moves had been read before that number.

    def skip_to(self, index: int) -> None:
        """Move on to an index, and keep count of the brackets on the way."""
        skipped = self.text[self.index : index]
        opened = sum(map(skipped.count, _LEFT_BRACKETS)) - sum(map(skipped.count, _RIGHT_BRACKETS))
        self.open_brackets = max(self.open_brackets + opened, 0)
        self.index = index

    def refusal(self, reason: str) -> UnreadableMoveError:
        """The error for the word at the cursor."""
        word = _SHOWN_WORD.match(self.text, self.index)
        quoted = checks.brief(word[0] if word else "")
        count = len(self.moves)
        return UnreadableMoveError(f"move {count + 1} is {quoted}, {reason}", count)


class Notation:
    """Reads and writes the moves of one game. Reading takes time in proportion to the text.

    A move is a name from `action_name` or, unless `names_only`, anything else that `parse_action`
    takes. Between moves there may be punctuation, move numbers, comments or nothing at all.
    """

    def __init__(self, game: Game, names_only: bool = False) -> None:
        self._game = game
        self._has_own_parser = defines(game, "parse_action") and not names_only
        self._names = [game.action_name(action) for action in range(game.action_count())]
        self._most_moves = game.longest() or MAX_MOVES
        # East Asian keyboards type wide characters. They are folded unless names would then clash.
        folded = {unicodedata.normalize("NFKC", name) for name in self._names}
        self._folds_width = len(folded) == len(set(self._names))

        names = [self._normalized(name).strip() for name in self._names]
        self._actions = _by_spelling(names)
        self._lengths = sorted({len(name) for name in self._actions}, reverse=True)
        self._pass = self._actions.get("pass")
        self._has_numbers = any(name.isdecimal() for name in names)
        has_long_numbers = any(name.isdecimal() and len(name) > 1 for name in names)
        # Moves of one digit need nothing between them, as in 4453.
        self._numbers_may_touch = self._has_numbers and not has_long_numbers
        clashes = any("#" in name or "//" in name for name in names)
        self._comment = _COMMENT_APART if clashes else _COMMENT
        # Punctuation that begins a name can only be skipped where no name is found.
        initials = {name[0] for name in self._actions}
        self._trailing_marks = "".join(sorted(set(_PUNCTUATION) - initials))
        skipped = re.escape("".join(set(_SEPARATORS) - set(_DASHES) - initials))
        self._separators = re.compile(f"[{skipped}]+")

    def read(self, text: str) -> list[int]:
        """The actions that a text names, legal or not."""
        text = self._comment.sub("", self._normalized(text))
        start = self._after_titles(text)
        cursor = _Cursor(text, start, len(text.rstrip(self._trailing_marks)))
        while cursor.index < cursor.end:
            if separators := self._separators.match(text, cursor.index):
                cursor.skip_to(separators.end())
            else:
                self._read_part(cursor)
        if self._may_end_in_a_score(cursor, start):
            raise UnreadableMoveError(
                "its end may be a score or moves: put # before a score, and space all moves alike",
                len(cursor.moves),
            )
        return cursor.moves

    def with_passes(self, moves: list[int]) -> list[int]:
        """Moves from the game's start, with any `pass` put in where nothing else is legal.

        From the first illegal move on, the moves are returned as they were given.
        """
        if self._pass is None or self._game.chance_count() or not moves:
            return moves
        _, info = self._env.reset(seed=0)
        waiting = deque(moves)
        played: list[int] = []
        passes_in_a_row = 0
        terminated = False
        while waiting and not terminated:
            mask = info["action_mask"]
            if mask[waiting[0]]:
                played.append(waiting.popleft())
                passes_in_a_row = 0
            elif mask[self._pass] and mask.sum() == 1 and passes_in_a_row < _MAX_PASSES:
                played.append(self._pass)
                passes_in_a_row += 1
            else:
                break
            _, _, terminated, _, info = self._env.step(played[-1])
        return [*played, *waiting]

    def write(self, moves: Iterable[int]) -> str:
        """One line of text that `read` turns back into these moves, or else a `ValueError`."""
        separator = ", " if any(" " in name for name in self._names) else " "
        for action, name in enumerate(self._names):
            if not (name.isprintable() and self._reads_as(name, [action])):
                raise ValueError(
                    f"{checks.brief(name)}, the name of action {action}, can't be told apart in a "
                    "move list: save this as .json"
                )
        actions = list(moves)
        text = separator.join(self._names[action] for action in actions)
        if not self._reads_as(text, actions):
            raise ValueError("the names of these moves run into each other: save this as .json")
        return text

    def _reads_as(self, text: str, actions: list[int]) -> bool:
        with contextlib.suppress(ValueError):
            return self.read(text) == actions
        return False

    @functools.cached_property
    def _env(self) -> gym.Env[object, int]:
        """An env in which the caller plays every seat from the game's own start."""
        game = self._game
        rules = {name: getattr(game, name) for name in field_names(type(game))}
        family = registry.family_of(type(game))
        make = family.load("env")
        env: gym.Env[object, int] = make(
            family=family, **rules, opponent=None, opening=0, starts=None
        )
        return env

    def _normalized(self, text: str) -> str:
        if self._folds_width:
            text = unicodedata.normalize("NFKC", text)
        return _SPACES.sub(" ", _LINE_BREAK.sub("\n", text))

    def _after_titles(self, text: str) -> int:
        """The index after any first lines such as `[Round 3]`, in which no word is a move."""
        index = 0
        while title := _TITLE.match(text, index):
            words = _LETTERS.findall(title["words"])
            if self._names_at(title["words"], 0) or any(self._is_move(word) for word in words):
                break
            index = title.end()
        return index

    def _may_end_in_a_score(self, cursor: _Cursor, start: int) -> bool:
        """Whether, in a game whose moves are numbers, the last numbers may be a score instead."""
        if not self._has_numbers:
            return False
        text = cursor.text[start:].replace("\n", " ").lstrip()
        if self._numbers_may_touch and cursor.number is None and _SCORED.match(text):
            return True
        result = _RESULT.match(text)
        return result is not None and not self._is_move(result["last"])

    def _is_move(self, word: str) -> bool:
        return word.lower() in self._actions or self._parsed(word) is not None

    def _read_part(self, cursor: _Cursor) -> None:
        """Read one move number, one move or one punctuation mark."""
        text = cursor.text
        index = cursor.index
        names = self._names_at(text, index)

        if self._skip_move_number(cursor, names):
            return

        move = self._named_move(cursor, names) or self._parsed_move(text, index)
        if move:
            self._add(cursor, move)
        elif self._is_punctuation(text, index):
            cursor.skip_to(index + 1)
        else:
            if names:  # The fault lies in what follows the name.
                self._add(cursor, names[0])
            first = checks.brief(self._names[0])
            last = checks.brief(self._names[-1])
            raise cursor.refusal(f"and the moves of this game go from {first} to {last}")

    def _skip_move_number(self, cursor: _Cursor, names: list[_Match]) -> bool:
        """Skip a move number such as `2.`, and return whether there was one at the cursor."""
        number = _MOVE_NUMBER.match(cursor.text, cursor.index)
        if number is None:
            return False
        begins_a_name = bool(names) and names[0].end > number.end("number")  # Such as 1:2.
        if begins_a_name or not self._is_move_number(cursor, number):
            return False
        cursor.number = int(number["number"])
        cursor.moves_before_number = len(cursor.moves)
        cursor.skip_to(number.end())
        return True

    def _names_at(self, text: str, index: int) -> list[_Match]:
        """The names that begin at an index, the longest first. None ends inside a longer number."""
        matches = []
        for length in self._lengths:
            end = index + length
            name = text[index:end]
            action = self._actions.get(name, self._actions.get(name.lower()))
            if action is None or end > len(text):
                continue
            splits_digits = name[-1].isdecimal() and text[end : end + 1].isdecimal()
            if not splits_digits or (name.isdecimal() and self._numbers_may_touch):
                matches.append(_Match(action, end))
        return matches

    def _named_move(self, cursor: _Cursor, names: list[_Match]) -> _Match | None:
        """The longest of `names`, if punctuation or another move follows it."""
        if not names:
            return None
        text = cursor.text
        longest, *shorter = names
        ends_word = _is_boundary(text, longest.end)
        is_whole_word = ends_word and _is_boundary(text, cursor.index - 1)
        if not is_whole_word and any(self._names_at(text, name.end) for name in shorter):
            raise cursor.refusal("which can be read in two ways: put spaces between the moves")
        return longest if ends_word or self._names_at(text, longest.end) else None

    def _parsed_move(self, text: str, index: int) -> _Match | None:
        """The fewest words from an index on that `parse_action` takes, as in `8h` or `8, 8`."""
        if text[index] in _PUNCTUATION or not _is_boundary(text, index - 1):
            return None
        line = text[index : index + _MAX_SPELLING_LENGTH].partition("\n")[0]
        for word in _WORD.finditer(line):
            end = index + word.end()
            if _is_boundary(text, end):
                action = self._parsed(text[index:end])
                if action is not None:
                    return _Match(action, end)
        return None

    def _parsed(self, words: str) -> int | None:
        """The action that the game's own `parse_action` reads in some words, if there is one."""
        if not self._has_own_parser:
            return None
        try:
            action = self._game.parse_action(words)
        except Exception:  # A simple parser may fail in any way on text that is no move.
            return None
        return int(action) if checks.is_integer(action) and 0 <= action < len(self._names) else None

    def _is_move_number(self, cursor: _Cursor, number: re.Match[str]) -> bool:
        """Whether a number such as `2.` or `2)` counts the moves, and is not itself a move.

        Where moves are numbers too, the count must begin before the first move and go up in order.
        """
        may_be_a_move = self._has_numbers or self._parsed(number["number"]) is not None
        if not may_be_a_move:
            return True
        closes_a_bracket = number["mark"] == ")" and cursor.open_brackets > 0
        if closes_a_bracket:
            return False
        value = int(number["number"])
        is_followed = number.end() < cursor.end
        if cursor.number is None:  # This would be the list's first move number.
            if cursor.moves or not is_followed:
                return False
            # 1.4 is the first move, 4. Another number before a digit, as in 2.5, is a fraction.
            is_before_digit = cursor.text[number.end() : number.end() + 1].isdecimal()
            return value == 1 or not is_before_digit
        moves_since = len(cursor.moves) - cursor.moves_before_number
        # A list numbers either each round of moves, or each move.
        is_next = moves_since > 0 and value - cursor.number in (1, moves_since)
        if is_next and not is_followed:
            raise cursor.refusal("which may be a move or a move's number: leave out its end")
        return is_next

    def _is_punctuation(self, text: str, index: int) -> bool:
        """Whether a mark can be skipped. Among numbers, a point or a sign would change one."""
        if not self._has_numbers:
            return text[index] in _PUNCTUATION
        return text[index] in _SEPARATORS and not _SIGNED_NUMBER.match(text, index)

    def _add(self, cursor: _Cursor, match: _Match) -> None:
        if len(cursor.moves) == self._most_moves:
            problem = f"it has more moves than a game can: over {self._most_moves:,}"
            raise UnreadableMoveError(problem, len(cursor.moves))
        in_brackets = cursor.open_brackets > 0
        if match.action != self._pass:
            # If only some moves are in brackets, those may be variations or labels.
            if cursor.in_brackets not in (None, in_brackets):
                raise cursor.refusal("and only some moves are in brackets: take the brackets out")
            cursor.in_brackets = in_brackets
        cursor.moves.append(match.action)
        cursor.index = match.end


def _by_spelling(names: list[str]) -> dict[str, int]:
    """Each action under its name, and under the name in lower case unless another shares that."""
    counts = Counter(name.lower() for name in names)
    actions: dict[str, int] = {}
    for action, name in enumerate(names):
        actions.setdefault(name, action)
        if counts[name.lower()] == 1:
            actions[name.lower()] = action
    actions.pop("", None)
    return actions


def _is_boundary(text: str, index: int) -> bool:
    """Whether an index is outside the text, or holds punctuation."""
    return index < 0 or index >= len(text) or text[index] in _PUNCTUATION
