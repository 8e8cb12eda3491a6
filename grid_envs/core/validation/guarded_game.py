"""Calling a user's methods as plain Python, so that each mistake gets an error that names them."""

from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces

from grid_envs.compiled import digest
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.probing import functions_reached
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Array

_MAX_QUOTED_MOVES = 200


def rules_error(game: Game, method: str, fault: str, moves: list[int]) -> RulesError:
    """The error for a fault in a method, with the actions that led to it unless they are many."""
    when = f" (actions so far: {moves})" if 0 < len(moves) <= _MAX_QUOTED_MOVES else ""
    return RulesError(f"{type(game).__name__}.{method} {fault}{when}")


class GuardedGame:
    """Calls a game's methods by name, and raises `RulesError` if one misbehaves."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.moves: list[int] = []  # The episode's actions so far, which errors quote.
        # The package's kernels read a board's bytes by address, so they must never get a wider one.
        self._may_widen = not any(map(digest.is_internal, functions_reached(game)))

    def error(self, method: str, fault: str) -> RulesError:
        return rules_error(self.game, method, fault, self.moves)

    def require(self, holds: object, method: str, fault: str) -> None:
        """Blame a method for `fault` unless a condition holds."""
        if not holds:
            raise self.error(method, fault)

    def require_within(self, method: str, array: Array, box: spaces.Box, space: str) -> None:
        """Require what `method` gave to lie in `box`, which the method `space` gave."""
        fault = f"gives the shape {array.shape}, and {space} has {box.shape}"
        self.require(array.shape == box.shape, method, fault)
        is_inside = (box.low <= array) & (array <= box.high)
        if not is_inside.all():
            index = tuple(np.argwhere(~is_inside)[0].tolist())
            raise self.error(
                method,
                f"leaves {space}: entry {list(index)} is {array[index]}, and may be from "
                f"{box.low[index]} to {box.high[index]}",
            )

    def call(self, method: str, *arguments: object) -> Any:
        """Call a method. It may return anything, which the caller has to check."""
        try:
            return getattr(self.game, method)(*arguments)
        except Exception as error:
            fault = f"raised {type(error).__name__}: {error}"
            # With the error's own traceback, a post-mortem debugger starts at the faulty line.
            raise self.error(method, fault).with_traceback(error.__traceback__) from None

    def query(self, method: str, board: Array, *arguments: object) -> Any:
        """Like `call`, for a method that must leave the board as it was."""
        copy = board.copy()
        answer = self.call(method, copy, *arguments)
        fault = "writes to the board, which only play and resolve may change"
        self.require(np.array_equal(copy, board), method, fault)
        return answer

    def fill(self, method: str, board: Array, seat: int, out: Array) -> Array:
        """Have a method such as `legal` fill `out`, and return that array."""
        if out.dtype.kind in "iu":
            self.refuse_overflow(method, board, (seat,), out)
        self.query(method, board, seat, out)
        return out

    def refuse_overflow(
        self, method: str, board: Array, arguments: tuple[int, ...], out: Array
    ) -> None:
        """Call a method on int64 copies of its arrays, and refuse a number that overflows theirs.

        NumPy notices no overflow in arithmetic on whole arrays, and compiled code none at all.
        """
        could_overflow = _is_narrow(board) or _is_narrow(out)
        if not (could_overflow and self._may_widen):
            return
        wide_board = _widened(board)
        wide_out = _widened(out)
        try:
            with np.errstate(over="ignore"):
                getattr(self.game, method)(wide_board, *arguments, wide_out)
        except Exception:  # The real call reports the error, unless the widening caused it.
            return
        for name, array, wide in (("board", board, wide_board), ("observation", out, wide_out)):
            if not _is_narrow(array):
                continue
            numbers = np.asarray(wide)
            wrapped = numbers[numbers.astype(array.dtype) != numbers]
            if len(wrapped):
                raise self.error(
                    method,
                    f"puts {wrapped[0]} in the {name}, which overflows its {array.dtype} and wraps "
                    "around: use a wider dtype, or mask the bits with & if that is meant",
                )


def _is_narrow(array: Array) -> bool:
    return array.dtype.kind in "iu" and array.itemsize < 8


class _Widened(np.ndarray):
    """An int64 stand-in for a narrower array. Rules that read its bytes can't be tested on it."""

    def view(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("its bytes are not those of the game's own array")


def _widened(array: Array) -> Array:
    return array.astype(np.int64).view(_Widened) if _is_narrow(array) else array.copy()
