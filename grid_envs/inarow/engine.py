"""A batch of in-a-row games, and the opponents that move inside its steps."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from grid_envs.core.engine import rule_record
from grid_envs.core.episode import COMMON_FLAGS, ILLEGAL
from grid_envs.core.symmetry import Symmetry, cell_orders
from grid_envs.core.turns import NOBODY, TURN_FIELDS, TurnEngine
from grid_envs.errors import IllegalMoveError
from grid_envs.inarow import observations, position, renju, rewards, step
from grid_envs.inarow.notation import cell_name
from grid_envs.inarow.options import RULES, InARowOptions
from grid_envs.inarow.rules import EMPTY, line_table, winning_row
from grid_envs.inarow.scene import Scene
from grid_envs.inarow.step import GREEDY, RANDOM, SEAT, WINNER
from grid_envs.inarow.threats import empty_windows, plane_count
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Ints

_RULE_FIELDS = [*((name, "i8") for name in ("k", "rule", "opening", "opening_reach")), *TURN_FIELDS]


class InARowEngine(TurnEngine[InARowOptions]):
    OPTIONS = InARowOptions
    START_OPTION = "moves"
    ENDED_START = "the game is already decided before the caller's first turn"
    KERNEL = step.run
    FLAGS = COMMON_FLAGS
    COUNTS = 2
    IN_KERNEL: ClassVar = {"random": RANDOM, "greedy": GREEDY}

    batch: position.Batch

    def __init__(self, options: InARowOptions, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.action_count = options.cells
        self.table = line_table(*options.size, options.k)
        self.rules = rule_record(
            options,
            _RULE_FIELDS,
            **options.turn_rules(),
            k=options.k,
            rule=RULES.index(options.rule),
            opening=options.opening,
            # Openings fall in a central square: at least 5×5, with room for twice their stones.
            opening_reach=max(2, math.ceil((math.sqrt(2 * options.opening) - 1) / 2)),
        )
        self.batch = position.new_batch(self.streams, empty_windows(self.table))
        shaped = isinstance(options.shaping, dict) and "threats" in options.shaping
        if shaped or options.observation == "threats" or options.rule == "renju":
            self.track_threats()
        self._seat_opponents(options)

    def track_threats(self) -> None:
        """Keep threat counts from now on. They cost time, so only what reads them asks."""
        if self.batch.threats is None:
            shape = (self.count, plane_count(self.options.players, self.options.k), len(self.table))
            threats = np.zeros(shape, np.int8)
            shapes = renju.shape_table() if self.options.rule == "renju" else None
            self.batch = self.batch._replace(threats=threats, shapes=shapes)
            self._bind()
            self._restored()

    def moves(self, game: int) -> list[int]:
        """Every cell played so far, in order, opening and opponents included."""
        moves: list[int] = self.batch.moves[game, : self.batch.counts[game]].tolist()
        return moves

    def undo(self, game: int) -> None:
        """Take back the caller's last move and the replies to it, or a forfeit."""
        batch, moves = self.batch, self.moves(game)
        start, seat = int(batch.starts[game]), int(batch.seats[game])
        if not (self.episodes.terminated[game] and self.episodes.illegal[game]):
            turns = 1 if self.options.opponent is None else self.options.players
            kept = len(moves) - 1 - (len(moves) - 1 - seat) % turns
            if kept < start:
                raise IllegalMoveError("there is no move to undo: this is the start of the game")
            moves = moves[:kept]
        self._replay(game, np.array(moves, np.int64))
        batch.starts[game], batch.seats[game] = start, batch.turns[game]

    def observe(self, games: Ints, observation: str | None = None) -> tuple[Bytes, Bytes]:
        if observation == "threats":
            self.track_threats()
        return super().observe(games, observation)

    def view(self, game: int, seat: int) -> Bytes:
        """One game's observation as any seat sees it."""
        out = np.empty(self.observation_shape, np.int8)
        board, threats = self.batch.boards[game], self.batch.threats
        observations.view(self.rules, board, threats, game, seat, out.reshape(-1))
        return out

    def masks(self, games: Ints) -> Bytes:
        masks: Bytes = self.batch.legal[games] | self.episodes.terminated[games, None]
        return masks

    def box(self, observation: str) -> spaces.Box:
        return observations.box(self.options, observation)

    @staticmethod
    def info(mask: Bytes, flags: Any, counts: Any) -> dict[str, Any]:
        return {
            "action_mask": mask,
            "seat": counts[SEAT],
            "winner": counts[WINNER],
            "illegal": flags[ILLEGAL],
        }

    def boards(self) -> Bytes:
        return self.batch.boards[:, :-1].copy().reshape(self.count, *self.options.size)

    def symmetries(self) -> list[Symmetry]:
        return [Symmetry(cells, cells.ravel()) for cells in cell_orders(*self.options.size)]

    def why_illegal(self, game: int, action: int) -> str:
        name, board = cell_name(action, self.options.size[1]), self.batch.boards[game]
        if board[action] != EMPTY:
            return f"{name} is occupied"
        foul = renju.foul(self.table, self.batch.shapes, board, action)
        return f"{name} is forbidden to Black: it makes {renju.FOUL_NAMES[foul]}"

    def scene(self, game: int) -> Scene:
        batch, episodes = self.batch, self.episodes
        board, moves, winner = batch.boards[game], self.moves(game), int(batch.winners[game])
        terminated, illegal = bool(episodes.terminated[game]), bool(episodes.illegal[game])
        line = np.empty(2 * self.options.k + 1, np.int64)
        won = winner != NOBODY and not illegal
        length = winning_row(self.rules, self.table, board, moves[-1], line) if won else 0
        forbidden = np.flatnonzero((board[:-1] == EMPTY) & (batch.legal[game] == 0))
        return Scene(
            board=board[:-1].reshape(self.options.size).copy(),
            players=self.options.players,
            k=self.options.k,
            turn=int(batch.turns[game]),
            last=moves[-1] if moves else None,
            line=tuple(line[:length].tolist()),
            forbidden=() if terminated else tuple(forbidden.tolist()),
            winner=None if winner == NOBODY else winner,
            illegal=illegal,
            terminated=terminated,
            truncated=bool(episodes.truncated[game]),
        )

    def _seat_opponents(self, options: InARowOptions) -> None:
        super()._seat_opponents(options)
        if GREEDY in self.rules["players_after"][: options.players]:
            self.track_threats()

    def _load(self, games: Ints, position: Any) -> None:
        moves = self._checked_moves(position)
        for game in games.tolist():
            made = self._replay(game, moves)
            if self.episodes.terminated[game]:
                raise ValueError(f"moves: the game is already decided after move {made}")
            if made < len(moves):
                reason = self.why_illegal(game, int(moves[made]))
                raise IllegalMoveError(f"moves: move {made + 1} is illegal: {reason}")

    def _checked_moves(self, moves: Any) -> Ints:
        cells = self.options.cells
        listed = isinstance(moves, list | tuple | range) or np.ndim(moves) == 1
        if not listed or len(moves) > cells:
            raise ValueError(f"moves must list at most {cells} cells, not {checks.brief(moves)}")
        checked = (
            checks.integer(f"moves: move {number}", move, 0, cells - 1)
            for number, move in enumerate(moves, 1)
        )
        return np.fromiter(checked, np.int64)

    def _replay(self, game: int, moves: Ints) -> int:
        return position.replay(self.rules, self.table, self.episodes, self.batch, game, moves)

    def _saved(self) -> Sequence[Array]:
        return [*self.episodes, *self.batch[:-4]]

    def _restored(self) -> None:
        if self.batch.threats is not None:
            position.recount(self.rules, self.table, self.batch)

    def _shaping_boards(self, seats: Ints) -> Array:
        boards = self.boards()
        relative = (boards - 1 - seats[:, None, None]) % self.options.players + 1
        return np.where(boards == EMPTY, EMPTY, relative).astype(np.int8)

    def _shaping_term(self, name: str, seats: Ints) -> Array:
        players = self.options.players
        if name == "center":
            return rewards.advantage(rewards.central_worth(self.boards(), players), seats)
        worth = rewards.threat_worth(self.batch.threats, players, self.options.k)
        return rewards.advantage(worth, seats)
