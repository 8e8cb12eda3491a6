"""A batch of in-a-row games, and the opponents that move inside its steps."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from grid_envs.core import checks
from grid_envs.core.agent import Agent, checked_reply
from grid_envs.core.arrays import Array, Bytes, Ints
from grid_envs.core.engine import Engine, rule_record
from grid_envs.core.episode import COMMON_FLAGS, IDLE, ILLEGAL, Report
from grid_envs.core.streams import draw_each
from grid_envs.core.symmetry import Symmetry, cell_orders
from grid_envs.errors import IllegalMoveError
from grid_envs.inarow import observations, position, renju, rewards, step
from grid_envs.inarow.notation import cell_name
from grid_envs.inarow.opponents import as_agent
from grid_envs.inarow.options import MAX_PLAYERS, RULES, InARowOptions
from grid_envs.inarow.position import NOBODY
from grid_envs.inarow.rules import EMPTY, line_table, winning_row
from grid_envs.inarow.scene import Scene
from grid_envs.inarow.step import CALLER, GREEDY, OUTSIDE, RANDOM, RANDOM_SEAT, SEAT, WINNER
from grid_envs.inarow.threats import empty_windows, plane_count

_RULE_FIELDS: list[Any] = [
    *((name, "i8") for name in ("players", "k", "rule", "seat", "opening", "opening_reach")),
    ("players_after", "i1", (MAX_PLAYERS,)),  # Who plays the seat so many turns after the caller.
]
_IN_KERNEL = {"random": RANDOM, "greedy": GREEDY}


class InARowEngine(Engine[InARowOptions]):
    OPTIONS = InARowOptions
    START_OPTION = "moves"
    ENDED_START = "the game is already decided before the caller's first turn"
    KERNEL = step.run
    FLAGS = COMMON_FLAGS
    COUNTS = 2

    batch: position.Batch

    def __init__(self, options: InARowOptions, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.action_count = options.cells
        self.table = line_table(*options.size, options.k)
        self.rules = rule_record(
            options,
            _RULE_FIELDS,
            players=options.players,
            k=options.k,
            rule=RULES.index(options.rule),
            seat=RANDOM_SEAT if options.seat == "random" else options.seat,
            opening=options.opening,
            # Openings fall in a central square: at least 5×5, with room for twice their stones.
            opening_reach=max(2, math.ceil((math.sqrt(2 * options.opening) - 1) / 2)),
            players_after=CALLER,
        )
        self.batch = position.new_batch(self.streams, empty_windows(self.table))
        self._outside: dict[int, Agent] = {}
        self._owned: list[Agent] = []
        shaped = isinstance(options.shaping, dict) and "threats" in options.shaping
        if shaped or options.observation == "threats" or options.rule == "renju":
            self.track_threats()
        self._seat_opponents(options.opponent)

    def set_opponent(self, opponent: Any) -> None:
        """Change who plays the other seats, from the next move on."""
        options = InARowOptions.parse(self.options.as_dict() | {"opponent": opponent})
        self._seat_opponents(options.opponent)
        self.options = options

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

    def seats(self) -> Ints:
        return self.batch.seats.copy()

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

    def close(self) -> None:
        super().close()
        for agent in self._owned:
            agent.close()

    def _seat_opponents(self, opponent: Any) -> None:
        players = self.options.players
        entries = opponent if isinstance(opponent, tuple) else (opponent,) * (players - 1)
        kinds, outside = [CALLER], {}
        for turns, entry in enumerate(entries, 1):
            built_in = _IN_KERNEL.get(entry, OUTSIDE) if isinstance(entry, str) else OUTSIDE
            kinds.append(CALLER if entry is None else built_in)
            if kinds[-1] == OUTSIDE:
                outside[turns] = as_agent(entry)
                outside[turns].check(self)
        if GREEDY in kinds:
            self.track_threats()
        for agent in self._owned:
            agent.close()
        self.rules["players_after"][:players] = kinds
        self._outside, self.calls_out = outside, bool(outside)
        self._owned = [agent for turns, agent in outside.items() if agent is not entries[turns - 1]]
        self._bind()

    def _run(self, commands: Ints, report: Report) -> None:
        waiting = self._call(self.rules, commands, report)
        while waiting:
            for turns, agent in self._outside.items():
                batch = self.batch
                due = batch.waiting & ((batch.turns - batch.seats) % self.options.players == turns)
                games = np.flatnonzero(due)
                if len(games):
                    answer = agent.choose(self, games, draw_each(self.streams, games))
                    replies = np.full(self.count, IDLE)
                    replies[games] = checked_reply("the opponent", answer, self, games)
                    waiting = self._call(self.rules, replies, report)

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
