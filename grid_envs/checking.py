"""`check`: random games through a game's rules as plain Python, and the same games compiled."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
from gymnasium import spaces

from grid_envs.compiled import digest
from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules import position as at
from grid_envs.core.rules.dry_run import functions_reached, helpers_uncompiled
from grid_envs.core.rules.game import BITS, CHANCE, NO_MOVE, OVER, Game, defines
from grid_envs.core.rules.rulebook import Rulebook, action_counts, first_board, observation_box
from grid_envs.core.rules.symmetry import declared_symmetries
from grid_envs.core.validation.assumptions import forced_move_fault, require_repeatable
from grid_envs.core.validation.hidden import why_hidden
from grid_envs.core.validation.random_games import apply_choices, choice_weights
from grid_envs.core.validation.symmetry_check import as_typed, symmetries_of
from grid_envs.errors import RulesError
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Floats

_MOST_MOVES = 10_000  # In a game that doesn't say how long it can be.
_LONGEST_ROUTE = 6  # Testing `moves_to` takes a replay for each position.


class _Step(NamedTuple):
    """A call of `play` or `resolve`, and what the methods gave around it, by their names."""

    method: str
    choice: int
    before: dict[str, Any]
    after: Floats  # The rewards, then the next seat.
    board: Array


def check(id: str, episodes: int = 20, /, **options: object) -> None:
    """Play random games, and raise `RulesError` at the first thing that is wrong with the rules.

    The games run as plain Python first, `numba.njit` helpers included, so `print`, a debugger and
    tracebacks work. The compiled rules then have to play them alike. If all is well, it prints
    whether the game has hidden information.
    """
    count = checks.integer("episodes", episodes, 1)
    chosen = make_options(id, **options)
    chosen = chosen.changed(shaping=dict.fromkeys(chosen.game.SHAPING, 1.0) or None)
    game = chosen.game
    with helpers_uncompiled(game):
        trial = _Trial(game)
        played = [list(trial.episode(np.random.default_rng(seed))) for seed in range(count)]
    with _failing_only_compiled():
        rulebook = Rulebook(chosen)
        for steps in played:
            trial.compare(rulebook, steps)
        findings = _findings(game)
    worst = min(step.after[:-1].min() for steps in played for step in steps)
    if (chosen.illegal, chosen.reward) == ("end", "score") and worst < chosen.illegal_reward:
        warnings.warn(
            f"the rules can pay {worst:g}, so a learner would rather forfeit by an illegal move, "
            f"which pays {chosen.illegal_reward:g}: give illegal_reward a lower value in DEFAULTS",
            stacklevel=2,
        )
    print(f"{id}: random play shows no mistake.", *findings)


def _findings(game: Game) -> list[str]:
    """Run the tests that tools run before they rely on a game, and say what the tools will do."""
    require_repeatable(game)
    if defines(game, "forced_move") and (fault := forced_move_fault(game)):
        raise RulesError(f"{type(game).__name__}.forced_move {fault}")
    if (evidence := why_hidden(game)) is not None:
        findings = [
            f"It has hidden information, since {evidence}, so greedy, mcts, search, analyse and "
            "AlphaZero refuse it."
        ]
    elif defines(game, "visible") and game.HIDDEN is None:
        raise RulesError(
            f"{type(game).__name__}.visible would go unused, since no seat's observation was seen "
            "to leave anything out: hide the same in observe, and set HIDDEN = True"
        )
    else:
        findings = ["Every seat observes all that decides the game."]
    if refusal := next((each.refusal for each in symmetries_of(game) if each.refusal), None):
        findings.append(f"AlphaZero learns from no turned observations where {refusal}.")
    if game.use.observation == BITS:
        findings.append("Its default observation gives each bit of the board.")
    return findings


@contextlib.contextmanager
def _failing_only_compiled() -> Iterator[None]:
    """Reword the error that advises `check`, for rules that have just passed as plain Python."""
    try:
        yield
    except RulesError as error:
        if "grid_envs.check" not in str(error) or (cause := error.__cause__) is None:
            raise
        method = str(error).partition(" ")[0]
        if isinstance(cause, TypeError):
            advice = "A helper may give None in place of a number: return a number such as -1"
        else:
            advice = "If the fault is rare, more episodes may meet it as plain Python"
        raise RulesError(
            f"{method} raised {type(cause).__name__}: {cause}, but only when compiled. {advice}"
        ) from None


class _Trial:
    """Asks a game's methods, and checks each answer."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.moves: list[int] = []
        self.first = first_board(game)
        self.box = observation_box(game)
        self.actions, self.outcomes = action_counts(game)
        declared_symmetries(game)
        if (longest := game.longest()) is not None:
            is_count = checks.is_integer(longest) and longest > 0
            self.require(is_count, "longest", f"must give None or a count, not {longest!r}")
        # Our kernels read a board's bytes by address, so they must never get a wider one.
        self.calls_kernels = any(map(digest.is_internal, functions_reached(game)))
        self.loads = defines(game, "load") or not defines(game, "shown")
        is_fixed = all(np.array_equal(game.start(), self.first) for _ in range(20))
        self.require(is_fixed, "start", "gives different boards: use START_CHANCES for that")
        for action in range(self.actions):
            name = self.call("action_name", action)
            is_read = self.call("parse_action", name) == action
            self.require(is_read, "action_name", f"gives {name!r} for {action}, read as another")

    def require(self, holds: object, method: str, fault: str) -> None:
        if not holds:
            raise self.error(method, fault)

    def error(self, method: str, fault: str) -> RulesError:
        when = f" (actions so far: {self.moves})" if 0 < len(self.moves) <= 200 else ""
        return RulesError(f"{type(self.game).__name__}.{method} {fault}{when}")

    def call(self, method: str, *arguments: object) -> Any:
        try:
            return getattr(self.game, method)(*arguments)
        except Exception as error:
            fault = f"raised {type(error).__name__}: {error}"
            # With the error's own traceback, a post-mortem debugger starts at the faulty line.
            raise self.error(method, fault).with_traceback(error.__traceback__) from None

    def ask(self, method: str, board: Array, *arguments: object) -> Any:
        """Call a method that must leave the board as it was."""
        answer = self.call(method, given := board.copy(), *arguments)
        is_kept = np.array_equal(given, board)
        self.require(is_kept, method, "writes to the board, which only play and resolve may change")
        return answer

    def filled(self, method: str, board: Array, seat: int, out: Array) -> Array:
        if out.dtype.kind in "iu":
            self.require_room(method, board, (seat,), out)
        self.ask(method, board, seat, out)
        return out

    def require_room(self, method: str, board: Array, given: tuple[int, ...], out: Array) -> None:
        """Call a method on arrays of int64 too, and refuse a number that its own arrays wrap.

        NumPy notices no overflow in arithmetic on whole arrays, and compiled code none at all.
        """
        if self.calls_kernels or not (_is_narrow(board) or _is_narrow(out)):
            return
        wide_board = _widened(board)
        wide_out = _widened(out)
        try:
            with np.errstate(over="ignore"):
                getattr(self.game, method)(wide_board, *given, wide_out)
        except Exception:  # The call that follows reports it, unless it is due to the widening.
            return
        for name, own, wide in (("board", board, wide_board), ("observation", out, wide_out)):
            numbers = np.asarray(wide)
            if _is_narrow(own) and len(lost := numbers[numbers.astype(own.dtype) != numbers]):
                raise self.error(
                    method,
                    f"puts {lost[0]} in the {name}, which overflows its {own.dtype} and wraps "
                    "around: use a wider dtype, or mask the bits with & if that is meant",
                )

    def episode(self, rng: np.random.Generator) -> Iterator[_Step]:
        board = self.first
        seat = 0
        chances = self.game.START_CHANCES
        self.moves = []
        while seat != OVER:
            if chances:
                odds = self.filled("odds", board, seat, np.zeros(self.outcomes))
                is_sound = odds.min() >= 0 and 0 < odds.sum() < np.inf
                self.require(is_sound, "odds", "must be finite, none below 0 and one above")
                method = "resolve"
                before = {"odds": odds / odds.sum()}
                choice = int(rng.choice(self.outcomes, p=before["odds"]))
            else:
                method = "play"
                before = self.position(board, seat)
                choice = int(rng.choice(np.flatnonzero(before["legal"])))
                self.moves.append(choice)
                self.loading(board, seat, choice, before["legal"])
                self.route(board)
            board, after = self.moved(method, board, seat, choice)
            yield _Step(method, choice, before, after, board)
            chances = 1 if after[-1] == CHANCE else max(chances - 1, 0)
            seat = seat if after[-1] == CHANCE else int(after[-1])
            most = self.game.longest() or _MOST_MOVES
            fault = (
                f"has not ended a game in {most:,} moves: if one can be longer, say so in longest"
            )
            self.require(seat == OVER or len(self.moves) < most + chances, "play", fault)
        self.views(board)

    def moved(self, method: str, board: Array, seat: int, choice: int) -> tuple[Array, Floats]:
        rewards = np.zeros(self.game.players)
        self.require_room(method, board, (seat, choice), rewards)
        board = board.copy()
        after = self.call(method, board, seat, choice, rewards)
        if after not in (*range(self.game.players), OVER):
            self.require_chance(method, after)
        self.require(np.isfinite(rewards).all(), method, f"pays {rewards}, which is not finite")
        return board, np.append(rewards, after)

    def require_chance(self, method: str, after: object) -> None:
        """What is neither a seat nor `OVER` must be a `CHANCE` that may follow."""
        seats = f"a seat from 0 to {self.game.players - 1}"
        if after != CHANCE:
            shown = after.item() if isinstance(after, np.generic) else after
            raise self.error(method, f"returned {shown!r}: give {seats}, OVER or CHANCE")
        if method == "resolve":
            raise self.error(
                method,
                f"returned CHANCE, which only play may: give {seats} or OVER. Let one outcome "
                "stand for several draws, or count those before the first move in START_CHANCES",
            )
        self.require(self.outcomes, method, "returned CHANCE, but chance_count gives no outcomes")

    def position(self, board: Array, seat: int) -> dict[str, Any]:
        mask = self.filled("legal", board, seat, np.zeros(self.actions, np.bool_))
        self.require(mask.any(), "legal", "sets no action, though the game is not OVER")
        for name in (*{*self.game.OPPONENTS} & {*self.game.use.opponents}, "forced_move"):
            action = self.ask(name, board, seat, np.uint64(len(self.moves)), mask.copy())
            self.require(action in (NO_MOVE, *np.flatnonzero(mask)), name, "gives an illegal move")
        return {"legal": mask} | self.views(board)

    def views(self, board: Array) -> dict[str, Any]:
        """Every seat's observation and potentials."""
        seats = range(self.game.players)
        blank = np.zeros(self.box.shape, self.box.dtype)
        views = {"observe": [self.filled("observe", board, seat, blank.copy()) for seat in seats]}
        for seen in views["observe"]:
            self.require_within("observe", seen, self.box, "observation_space")
        for name in self.game.SHAPING:
            views[name] = [self.ask(name, board, seat) for seat in seats]
            self.require(np.isfinite(np.array(views[name], float)).all(), name, "is not finite")
        self.ask("text", board)
        self.ask("look", board)
        for seat in seats if defines(self.game, "visible") else ():
            blanked = self.call("visible", board.copy(), seat)
            is_board = isinstance(blanked, np.ndarray) and blanked.shape == board.shape
            self.require(is_board, "visible", f"must return a board of the shape {board.shape}")
            for drawing in ("shown", "text", "look"):
                self.ask(drawing, blanked)
        return views

    def require_within(self, method: str, array: Array, box: spaces.Box, space: str) -> None:
        fault = f"gives the shape {array.shape}, and {space} has {box.shape}"
        self.require(array.shape == box.shape, method, fault)
        if len(outside := np.argwhere(~((box.low <= array) & (array <= box.high)))):
            place = tuple(outside[0].tolist())
            raise self.error(
                method,
                f"leaves {space}: entry {list(place)} is {array[place]}, and may be from "
                f"{box.low[place]} to {box.high[place]}",
            )

    def loading(self, board: Array, seat: int, action: int, mask: Bools) -> None:
        """A board from `load` must play like the one that was shown, alone or in a batch."""
        shown = np.asarray(self.ask("shown", board))
        self.require_within("shown", shown, self.game.shown_space(), "shown_space")
        is_alike = np.array_equal(self.call("shown_each", board[None].copy()), shown[None])
        self.require(is_alike, "shown_each", "gives other boards than shown")
        if not self.loads:
            return
        twin = self.call("load", as_typed(shown))
        is_board = isinstance(twin, np.ndarray) and twin.shape == board.shape
        self.require(is_board, "load", f"must return a board of the shape {board.shape}")
        is_alike = np.array_equal(self.call("load_each", as_typed(shown)[None]), twin[None])
        self.require(is_alike, "load_each", "gives other boards than load")
        twin = twin.astype(board.dtype)
        fault = "is not the opposite of shown: the board plays differently"
        legal = self.filled("legal", twin, seat, np.zeros_like(mask))
        self.require(np.array_equal(legal, mask), "load", fault)
        moved, after = self.moved("play", board, seat, action)
        twin, twin_after = self.moved("play", twin, seat, action)
        is_alike = np.array_equal(self.game.shown(twin), self.game.shown(moved))
        self.require(is_alike and np.allclose(twin_after, after), "load", fault)

    def route(self, board: Array) -> None:
        """The moves that `moves_to` gives for an early board must lead to that board."""
        if self.outcomes or len(self.moves) > _LONGEST_ROUTE:
            return
        shown = np.asarray(self.game.shown(board))
        if (moves := self.call("moves_to", as_typed(shown))) is None:
            return
        reached = self.first
        seat = 0
        fault = f"gives {list(moves)}, which doesn't lead to its board by legal moves"
        for action in moves:
            self.require(seat != OVER, "moves_to", fault)
            mask = self.filled("legal", reached, seat, np.zeros(self.actions, np.bool_))
            self.require(action in np.flatnonzero(mask), "moves_to", fault)
            reached, after = self.moved("play", reached, seat, action)
            seat = int(after[-1])
        self.require(np.array_equal(self.game.shown(reached), shown), "moves_to", fault)

    def compare(self, rulebook: Rulebook[Game], steps: list[_Step]) -> None:
        """Play an episode again with the compiled rules."""
        players = self.game.players
        position = rulebook.first[None]
        self.moves = []
        for step in steps:
            is_chance = step.method == "resolve"
            weights = choice_weights(rulebook, position, is_chance)[0]
            if is_chance:
                self.require_alike("odds", weights, step.before["odds"])
            else:
                self.require_alike("legal", weights, step.before["legal"])
                seen = rulebook.observe(position.repeat(players, 0), np.arange(players))
                self.require_alike("observe", seen, step.before["observe"])
                terms = sum(np.array(step.before[name]) for name in self.game.SHAPING)
                self.require_alike("SHAPING", rulebook.potentials(position), terms)
                self.moves.append(step.choice)
            position, rewards = apply_choices(
                rulebook, position, np.array([step.choice]), is_chance
            )
            fields = rulebook.fields(position)[0]
            turn = {at.ENDED: OVER, at.TO_RESOLVE: CHANCE}.get(fields["phase"], fields["turn"])
            self.require_alike(step.method, fields["board"], step.board)
            self.require_alike(step.method, np.append(rewards, turn), step.after)

    def require_alike(self, method: str, compiled: Array, plain: Any) -> None:
        is_exact = compiled.dtype.kind != "f"
        self.require(
            np.array_equal(compiled, plain)
            if is_exact
            else np.allclose(compiled, plain, atol=1e-6),
            method,
            "gives another answer when compiled. Either it depends on more than its arguments, "
            "such as random numbers, or a sum overflows: NumPy keeps int8 narrow, unlike Numba",
        )


def _is_narrow(array: Array) -> bool:
    return array.dtype.kind in "iu" and array.itemsize < 8


class _Widened(np.ndarray):
    """It stands in for a narrower array. Rules that read its bytes can't be tried on it."""

    def view(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("its bytes are not those of the game's own array")


def _widened(array: Array) -> Array:
    return array.astype(np.int64).view(_Widened) if _is_narrow(array) else array.copy()
