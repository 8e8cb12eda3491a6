"""What one seat of a game with hidden information may see of it."""

import dataclasses
import math
import sys

import numpy as np

from grid_envs.core.rules.game import Game, defines
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.display.grid import GridScene, Look
from grid_envs.display.scene import Scene, Snapshot
from grid_envs.errors import RulesError
from grid_envs.support import checks
from grid_envs.support.arrays import Array

_LINE_WIDTH = 80


class SeatView:
    """An engine's first game, as one seat may see it. No rendering method gets the whole board."""

    def __init__(self, engine: TurnEngine[Game], seat: int) -> None:
        self._engine = engine
        self._game = engine.game
        self.seat = seat

    def scene(self, made_last_move: bool) -> Scene:
        """The game's `visible` board, or else the seat's observation."""
        snapshot = self._snapshot(made_last_move)
        if defines(self._game, "visible"):
            board = self._visible_board()
            shown = np.array(self._game.shown(board))
            return self._game.scene(board, dataclasses.replace(snapshot, board=shown))
        observation = self._engine.view(self._engine.every_game, np.full(1, self.seat))[0]
        text = np.array2string(observation, _LINE_WIDTH, threshold=sys.maxsize)
        heading = f"{seat_name(self._game, self.seat)} observes:"
        look = Look(seats=_seat_names(self._game))
        # A flat board is not rendered as a grid of pieces.
        snapshot = dataclasses.replace(snapshot, board=observation.ravel())
        return GridScene(snapshot, look, f"{heading}\n{text}")

    def why_illegal(self, action: int) -> str:
        """Explain a masked-out action, without giving away what the seat may not see."""
        if defines(self._game, "visible"):
            return self._game.why_illegal(self._visible_board(), self.seat, action)
        return Game.why_illegal(self._game, self._game.start(), self.seat, action)

    def _snapshot(self, made_last_move: bool) -> Snapshot:
        """The snapshot without other seats' moves, masks and scores, but still with the board."""
        whole = self._engine.snapshot(0)
        scores = tuple(
            score if seat == self.seat else math.nan for seat, score in enumerate(whole.scores)
        )
        return dataclasses.replace(
            whole,
            legal=whole.legal & (whole.turn == self.seat),
            last=whole.last if made_last_move else None,
            last_name=whole.last_name if made_last_move else None,
            scores=scores,
        )

    def _visible_board(self) -> Array:
        whole = self._engine.board(0)
        board = self._game.visible(whole, self.seat)
        if not (isinstance(board, np.ndarray) and board.shape == whole.shape):
            raise RulesError(
                f"{type(self._game).__name__}.visible must return a board of the shape "
                f"{whole.shape}, not {checks.brief(board)}"
            )
        return board


def seat_name(game: Game, seat: int) -> str:
    """What a game calls a seat, such as "Black"."""
    return _seat_names(game)[seat]


def _seat_names(game: Game) -> list[str]:
    """The seats' names. They are read from the first board, which holds no secret yet."""
    look = game.look(game.start()) or Look()
    return list(look.seats) or [f"Seat {seat}" for seat in range(game.players)]
