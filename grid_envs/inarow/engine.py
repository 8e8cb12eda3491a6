"""A batch of in-a-row games, and the opponents that move inside its steps."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from grid_envs.core.episode import COMMON_FLAGS, ILLEGAL
from grid_envs.core.symmetry import Symmetry, cell_orders
from grid_envs.core.turns import NOBODY, TurnEngine
from grid_envs.errors import IllegalMoveError
from grid_envs.inarow import observations, position, renju, rewards, starts, step
from grid_envs.inarow.notation import cell_name, read_cell
from grid_envs.inarow.options import InARowOptions
from grid_envs.inarow.rules import EMPTY, Lines, compile_rules, line_table, winning_row
from grid_envs.inarow.scene import Scene
from grid_envs.inarow.step import GREEDY, RANDOM, SEAT, WINNER
from grid_envs.inarow.threats import plane_count
from grid_envs.support.arrays import Bytes, Floats, Ints


class InARowEngine(TurnEngine[InARowOptions]):
    OPTIONS = InARowOptions
    START_OPTION = "moves"
    STARTS: ClassVar = {"moves": 1, "board": 2}
    ENDED_START = "the game is already decided before the caller's first turn"
    KERNEL = step.run
    FLAGS = COMMON_FLAGS
    COUNTS = 2
    SAVED = position.SAVED
    SHAPES_IN_KERNEL = True
    IN_KERNEL: ClassVar = {"random": RANDOM, "greedy": GREEDY}

    table: Lines
    batch: position.Batch

    def __init__(self, options: InARowOptions, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.action_count = options.cells
        self.table = line_table(*options.size, options.k)
        self.rules = compile_rules(options)
        self.batch = position.new_batch(self.rules, self.table, self.streams)
        if options.reads_threats:
            self._add_threats()
        self._seat_opponents(options)

    def track_threats(self) -> None:
        """Keep threat counts from now on. They cost time, so only what reads them asks."""
        if self.batch.threats is None:
            self._add_threats()
            self._bind()
            self._restored()

    def moves(self, game: int) -> list[int]:
        """Every cell played so far, in order, opening and opponents included."""
        moves: list[int] = self.batch.moves[game, : self.batch.counts[game]].tolist()
        return moves

    def undo(self, game: int) -> None:
        """Take back the caller's last move and the replies to it, or a forfeit."""
        batch, episodes, moves = self.batch, self.episodes, self.moves(game)
        start, number = batch.starts[game], episodes.numbers[game]
        forfeited = episodes.terminated[game] and episodes.illegal[game]
        kept = len(moves) if forfeited else self._moves_before_last_step(game)
        if kept < start:
            raise IllegalMoveError("there is no move to undo: this is the start of the game")
        self._replay(game, np.array(moves[:kept], np.int64))
        batch.starts[game], episodes.numbers[game] = start, number  # It is still the same game.
        batch.seats[game] = batch.turns[game]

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
        masks = self.batch.legal.take(games, 0)
        masks[self.episodes.terminated.take(games)] = 1
        return masks

    def box(self, observation: str) -> spaces.Box:
        return observations.box(self.options, observation)

    def board_box(self) -> spaces.Box:
        return self.box("board")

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

    def action_name(self, action: int) -> str:
        return cell_name(action, self.options.size[1])

    def parse_action(self, text: str) -> int:
        return read_cell(text, *self.options.size)

    def why_illegal(self, game: int, action: int) -> str:
        name, board = self.action_name(action), self.batch.boards[game]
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

    def _moves_before_last_step(self, game: int) -> int:
        """How many moves came before the caller's last one. It is negative if there was none."""
        last = int(self.batch.counts[game]) - 1
        if self.options.opponent is None:
            return last
        replies = (last - int(self.batch.seats[game])) % self.options.players
        return last - replies

    def _add_threats(self) -> None:
        options = self.options
        shape = (self.count, plane_count(options.players, options.k), options.cells)
        shapes = renju.shape_table() if options.rule == "renju" else None
        self.batch = self.batch._replace(threats=np.zeros(shape, np.int8), shapes=shapes)

    def _seat_opponents(self, options: InARowOptions) -> None:
        if options.reads_threats:
            self.track_threats()
        super()._seat_opponents(options)

    def _load_start(self, option: str, games: Ints, position: object) -> None:
        if option == "board":
            shapes = self.batch.shapes
            moves = starts.moves_to(position, self.options, self.rules, self.table, shapes)
        else:
            moves = starts.checked_moves(position, self.options.cells)
        for game in games.tolist():
            made = self._replay(game, moves)
            if self.episodes.terminated[game]:
                when = ": no move is left" if option == "board" else f" after move {made}"
                raise ValueError(f"{option}: the game is already decided{when}")
            if made < len(moves):
                reason = self.why_illegal(game, int(moves[made]))
                raise IllegalMoveError(f"moves: move {made + 1} is illegal: {reason}")

    def _replay(self, game: int, moves: Ints) -> int:
        return position.replay(self.rules, self.table, self.episodes, self.batch, game, moves)

    def _restored(self) -> None:
        if self.batch.threats is not None:
            position.recount(self.rules, self.table, self.batch)

    def _shaping_boards(self, seats: Ints) -> Bytes:
        boards = np.empty((self.count, self.options.cells), np.int8)
        observations.relative_boards(self.rules, self.batch.boards, seats, boards)
        return boards.reshape(self.count, *self.options.size)

    def _named_potentials(self, seats: Ints) -> Floats:
        found = np.empty(self.count, np.float64)
        rewards.potentials(self.rules, self.batch.boards, self.batch.threats, seats, found)
        return found
