"""Lists of moves as text, read and written by a game's own names for them."""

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
from grid_envs.core.rules.game import Game, defines
from grid_envs.support import checks

MAX_MOVES = 1_000_000  # In one game, if it names no `longest`.

_OPENING = "(["
_CLOSING = ")]"
_DASHES = "-–—"  # noqa: RUF001
_SEPARATORS = " \n,;、|\"'“”‘’" + _OPENING + _CLOSING + _DASHES  # noqa: RUF001
_STOPS = ".。"
_PUNCTUATION = _SEPARATORS + _STOPS

_LINE_BREAK = re.compile(r"\r\n?")
_SPACES = re.compile(r"(?:[^\S\n]|[\u200b\ufeff])+")
_ERROR_CELL = r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)"  # A spreadsheet's. It is no comment.
_CODE_FENCE = r"^ ?```\w* ?$"
_COMMENT = re.compile(rf"(?!{_ERROR_CELL})#.*|(?<!\S)//.*|{_CODE_FENCE}", re.MULTILINE)
_COMMENT_APART = re.compile(r"(?<!\S)(?:#|//)(?!\S).*")  # For a game with # or // in a name.
_TITLE = re.compile(r"""\s*+\[ ?(?P<words>[^\W\d_]{3}[^\]"\n]*+)\] ?(?:\n|\Z)""")
_LETTERS = re.compile(r"[^\W\d_]+")
_WORD = re.compile(f"[^{re.escape(_PUNCTUATION)}]+")
_SHOWN_WORD = re.compile(r"[^ \n,;]{1,40}")
_MOVE_NUMBER = re.compile(r"(?<![0-9])(?P<number>[0-9]{1,3})(?P<mark>\.+|[):])")
_SIGNED_NUMBER = re.compile(rf"(?<!\w)[{_DASHES}][0-9]")
# Moves run together, then a short number: the form of solvers' test positions, with their scores.
_SCORED = re.compile(r"\W*+(?:[0-9]{3,}+\W++[0-9]{1,2}|[0-9]{2}\W++[0-9])\W*+\Z")
_RESULT = re.compile(rf"[^{_DASHES}]* (?P<last>[0-9]++[{_DASHES}][0-9]++)\W*+\Z")  # 4 4 1-0
_LONGEST_SPELLING = 40  # Of what is offered to `parse_action`.
_MOST_PASSES = 100  # That may be left out in a row.


class UnreadableMoveError(ValueError):
    """Text that is no move. `moves_read` says how many were read before it."""

    def __init__(self, message: str, moves_read: int = 0) -> None:
        super().__init__(message)
        self.moves_read = moves_read


class _Found(NamedTuple):
    action: int
    end: int  # The place in the text after it.


@dataclasses.dataclass
class _Reading:
    """How far a text has been read."""

    text: str
    place: int
    end: int  # Only punctuation follows.
    moves: list[int] = dataclasses.field(default_factory=list)
    open_brackets: int = 0
    in_brackets: bool | None = None  # Whether the moves stand in brackets, once one is read.
    number: int | None = None  # The latest move number,
    moves_before_number: int = 0  # and where it stood.

    def skip_to(self, place: int) -> None:
        skipped = self.text[self.place : place]
        opened = sum(map(skipped.count, _OPENING)) - sum(map(skipped.count, _CLOSING))
        self.open_brackets = max(self.open_brackets + opened, 0)
        self.place = place

    def refusal(self, reason: str) -> UnreadableMoveError:
        word = _SHOWN_WORD.match(self.text, self.place)
        found = checks.brief(word[0] if word else "")
        count = len(self.moves)
        return UnreadableMoveError(f"move {count + 1} is {found}, {reason}", count)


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

        names = [self._plain(name).strip() for name in self._names]
        self._actions = _by_spelling(names)
        self._lengths = sorted({len(name) for name in self._actions}, reverse=True)
        self._pass = self._actions.get("pass")
        self._has_numbers = any(name.isdecimal() for name in names)
        has_long_numbers = any(name.isdecimal() and len(name) > 1 for name in names)
        self._joins_numbers = self._has_numbers and not has_long_numbers  # As in 4453.
        clashes = any("#" in name or "//" in name for name in names)
        self._comment = _COMMENT_APART if clashes else _COMMENT
        # Punctuation that begins a name can only be skipped where no name is found.
        initials = {name[0] for name in self._actions}
        self._never_initial = "".join(sorted(set(_PUNCTUATION) - initials))
        skipped = re.escape("".join(set(_SEPARATORS) - set(_DASHES) - initials))
        self._separators = re.compile(f"[{skipped}]+")

    def read(self, text: str) -> list[int]:
        """The actions that a text names, legal or not."""
        text = self._comment.sub("", self._plain(text))
        start = self._after_titles(text)
        reading = _Reading(text, start, len(text.rstrip(self._never_initial)))
        while reading.place < reading.end:
            if separators := self._separators.match(text, reading.place):
                reading.skip_to(separators.end())
            else:
                self._read_part(reading)
        if self._may_end_in_a_score(reading, start):
            raise UnreadableMoveError(
                "its end may be a score or moves: put # before a score, and space all moves alike",
                len(reading.moves),
            )
        return reading.moves

    def with_passes(self, moves: list[int]) -> list[int]:
        """Moves from the game's start, with any `pass` put in where nothing else is legal.

        From the first illegal move on, they stay as they are.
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
            elif mask[self._pass] and mask.sum() == 1 and passes_in_a_row < _MOST_PASSES:
                played.append(self._pass)
                passes_in_a_row += 1
            else:
                break
            _, _, terminated, _, info = self._env.step(played[-1])
        return [*played, *waiting]

    def write(self, moves: Iterable[int]) -> str:
        """One line that `read` takes back. A game whose names don't allow that is refused."""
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
        rules: dict[str, object] = {}
        if dataclasses.is_dataclass(game):
            rules = {f.name: getattr(game, f.name) for f in dataclasses.fields(game) if f.init}
        family = registry.family_of(type(game))
        make = family.load("env")
        env: gym.Env[object, int] = make(
            family=family, **rules, opponent=None, opening=0, starts=None
        )
        return env

    def _plain(self, text: str) -> str:
        if self._folds_width:
            text = unicodedata.normalize("NFKC", text)
        return _SPACES.sub(" ", _LINE_BREAK.sub("\n", text))

    def _after_titles(self, text: str) -> int:
        """The place after any first lines such as `[Round 3]`, in which no word is a move."""
        place = 0
        while title := _TITLE.match(text, place):
            words = _LETTERS.findall(title["words"])
            if self._names_at(title["words"], 0) or any(self._is_move(word) for word in words):
                break
            place = title.end()
        return place

    def _may_end_in_a_score(self, reading: _Reading, start: int) -> bool:
        """Whether the last numbers are set apart from the others, where moves are numbers."""
        text = reading.text[start:].replace("\n", " ").lstrip()
        if self._joins_numbers and reading.number is None and _SCORED.match(text):
            return True
        if not (self._has_numbers and (result := _RESULT.match(text))):
            return False
        return not self._is_move(result["last"])

    def _is_move(self, word: str) -> bool:
        return word.lower() in self._actions or self._parsed(word) is not None

    def _read_part(self, reading: _Reading) -> None:
        """Read one move, one move number or one punctuation mark."""
        text = reading.text
        place = reading.place
        names = self._names_at(text, place)
        number = _MOVE_NUMBER.match(text, place)
        if number and names and names[0].end > number.end("number"):  # A name such as 1:2.
            number = None
        if number and self._is_move_number(reading, number):
            reading.number = int(number["number"])
            reading.moves_before_number = len(reading.moves)
            reading.skip_to(number.end())
        elif found := self._named_move(reading, names) or self._spelt_move(text, place):
            self._add(reading, found)
        elif self._is_punctuation(text, place):
            reading.skip_to(place + 1)
        else:
            if names:  # The fault lies in what follows the name.
                self._add(reading, names[0])
            first = checks.brief(self._names[0])
            last = checks.brief(self._names[-1])
            raise reading.refusal(f"and the moves of this game go from {first} to {last}")

    def _names_at(self, text: str, place: int) -> list[_Found]:
        """The names that begin at a place, the longest first. None ends inside a longer number."""
        found = []
        for length in self._lengths:
            end = place + length
            name = text[place:end]
            action = self._actions.get(name, self._actions.get(name.lower()))
            if action is None or end > len(text):
                continue
            splits_digits = name[-1].isdecimal() and text[end : end + 1].isdecimal()
            if not splits_digits or (name.isdecimal() and self._joins_numbers):
                found.append(_Found(action, end))
        return found

    def _named_move(self, reading: _Reading, names: list[_Found]) -> _Found | None:
        """The longest of `names`, if punctuation or another move follows it."""
        if not names:
            return None
        text = reading.text
        ends_word = _is_boundary(text, names[0].end)
        starts_word = _is_boundary(text, reading.place - 1)
        if len(names) > 1 and not (starts_word and ends_word):
            shorter_fits = any(self._names_at(text, name.end) for name in names[1:])
            if shorter_fits:
                raise reading.refusal("which can be read in two ways: put spaces between the moves")
        return names[0] if ends_word or self._names_at(text, names[0].end) else None

    def _spelt_move(self, text: str, place: int) -> _Found | None:
        """The fewest words from a place on that `parse_action` takes, as in `8h` or `8, 8`."""
        if text[place] in _PUNCTUATION or not _is_boundary(text, place - 1):
            return None
        line = text[place : place + _LONGEST_SPELLING].partition("\n")[0]
        for word in _WORD.finditer(line):
            end = place + word.end()
            if _is_boundary(text, end) and (action := self._parsed(text[place:end])) is not None:
                return _Found(action, end)
        return None

    def _parsed(self, words: str) -> int | None:
        if not self._has_own_parser:
            return None
        try:
            action = self._game.parse_action(words)
        except Exception:  # A simple parser may fail in any way on text that is no move.
            return None
        return int(action) if checks.is_integer(action) and 0 <= action < len(self._names) else None

    def _is_move_number(self, reading: _Reading, number: re.Match[str]) -> bool:
        """Whether this, as in `2.` or `2)`, counts the moves and is not one of them.

        Where moves are numbers too, the count must begin before the first move and go up in order.
        """
        if not self._has_numbers and self._parsed(number["number"]) is None:
            return True
        if number["mark"] == ")" and reading.open_brackets:
            return False
        value = int(number["number"])
        is_followed = number.end() < reading.end
        if reading.number is None:
            is_decimal = reading.text[number.end() : number.end() + 1].isdecimal()
            return is_followed and not reading.moves and (value == 1 or not is_decimal)
        moves_since = len(reading.moves) - reading.moves_before_number
        is_next = moves_since > 0 and value - reading.number in (1, moves_since)
        if is_next and not is_followed:
            raise reading.refusal("which may be a move or a move's number: leave out its end")
        return is_next

    def _is_punctuation(self, text: str, place: int) -> bool:
        """Whether a mark can be skipped. Among numbers, a point or a sign would change one."""
        if not self._has_numbers:
            return text[place] in _PUNCTUATION
        return text[place] in _SEPARATORS and not _SIGNED_NUMBER.match(text, place)

    def _add(self, reading: _Reading, found: _Found) -> None:
        if len(reading.moves) == self._most_moves:
            problem = f"it has more moves than a game can: over {self._most_moves:,}"
            raise UnreadableMoveError(problem, len(reading.moves))
        in_brackets = reading.open_brackets > 0
        if found.action != self._pass:
            if reading.in_brackets not in (None, in_brackets):  # Those may be variations or labels.
                raise reading.refusal("and only some moves are in brackets: take the brackets out")
            reading.in_brackets = in_brackets
        reading.moves.append(found.action)
        reading.place = found.end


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


def _is_boundary(text: str, place: int) -> bool:
    """Whether a place is outside the text, or holds punctuation."""
    return not 0 <= place < len(text) or text[place] in _PUNCTUATION
