"""The engine of any `Game`: the turn machine's arrays, its starts and undo, and its opponents."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from grid_envs.compiled.per_game.layouts import Scope
from grid_envs.core.batch.engine import Engine
from grid_envs.core.batch.episode import COMMON_FLAGS, ILLEGAL, Report
from grid_envs.core.batch.reset_options import RequestedStart, checked_board, checked_moves
from grid_envs.core.batch.state import State
from grid_envs.core.players.agent import Agent, as_opponent, checked_reply
from grid_envs.core.rules.game import defines
from grid_envs.core.rules.options import GameT, Options
from grid_envs.core.rules.position import ENDED, NOBODY, PHASE, TURN
from grid_envs.core.rules.prng import random_bits_each
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.turn_machine import turn_kernel
from grid_envs.core.turn_machine.move_log import MoveLog
from grid_envs.core.turn_machine.seats import plays_outside, seating_of
from grid_envs.core.turn_machine.turn_batch import PROGRESS, RESET_PLAN, START_ENTRY, Batch
from grid_envs.core.turn_machine.turn_kernel import (
    FIRST_REWARD_ROW,
    SCORE_ROW,
    SEAT_ROW,
    WINNER_ROW,
)
from grid_envs.display.grid import GridScene
from grid_envs.display.scene import Scene, Snapshot
from grid_envs.errors import IllegalMoveError
from grid_envs.support.arrays import Array, Bytes, Ints


class _CheckedStart(NamedTuple):
    """A user's start: some moves, from a given position or else from the game's own start."""

    position: Bytes | None
    moves: Ints


class TurnEngine(Engine[GameT]):
    """A batch of games on the turn machine."""

    KERNEL = turn_kernel.run
    FLAGS = COMMON_FLAGS
    FORMAT = 2
    START_OPTIONS = ("moves", "board")
    ENDED_START_REASON = "the game is already decided before the caller's first turn"

    def __init__(self, options: Options[GameT], count: int = 1, threads: int = 1) -> None:
        rulebook = Rulebook(options)
        self.rulebook = rulebook
        super().__init__(options, count, threads)
        self.info_row_count = FIRST_REWARD_ROW + options.players
        progress = np.zeros(count, PROGRESS)
        self._log = MoveLog(progress["moves"], self.game.longest())
        # A game that can tell which moves lead to a board always begins from its own start.
        initial_width = 0 if defines(self.game, "moves_to") else rulebook.width
        self.batch = Batch(
            rng_states=self.rng_states,
            chance_rng_states=np.zeros(count, np.uint64),
            progress=progress,
            reset_plans=np.zeros(count, RESET_PLAN),
            positions=np.zeros((count, rulebook.width), np.int8),
            potentials=np.zeros_like(self.seat_rewards),
            rewards=self.seat_rewards,
            score_gains=np.zeros_like(self.seat_rewards),
            odds=np.zeros((count, rulebook.outcomes)),
            initial_positions=np.zeros((count, initial_width), np.int8),
            log_entries=self._log.entries,
            log_sides=self._log.sides,
            first_position=rulebook.first,
            starts=np.zeros(0, START_ENTRY),
            start_positions=np.zeros((0, 0), np.int8),
            start_moves=np.zeros(0, np.int16),
        )
        self._single_rewards = self.seat_rewards[0]  # For the info of a single env.
        # The opponents that are Python agents, by how many seats after the caller they sit.
        self._outside_agents: dict[int, Agent] = {}
        self._own_agents: list[Agent] = []  # The agents that this engine made, and has to close.
        self._switch_rulebook(rulebook, opponents_differ=True)

    def info(self, mask: Bytes, flags: Array, numbers: Array) -> dict[str, Any]:
        """Name the rows of a report, which are one game's values or arrays for the batch."""
        info = {
            "action_mask": mask,
            "seat": numbers[SEAT_ROW],
            "winner": numbers[WINNER_ROW],
            "illegal": flags[ILLEGAL],
        }
        if self._reports_score:
            info["score"] = np.asarray(numbers)[SCORE_ROW].view(np.float64)
        elif self._reports_rewards:
            is_single_env = mask.ndim == 1
            if is_single_env:
                info["rewards"] = self._single_rewards.copy()
            else:
                info["rewards"] = numbers[FIRST_REWARD_ROW:].view(np.float64).T
        return info

    # Reading the games.

    def seats(self) -> Ints:
        return self.batch.progress["seat"].astype(np.int64)

    def turns(self) -> Ints:
        return self.batch.positions[:, TURN].astype(np.int64)

    def winners(self) -> Ints:
        """The seat that has won each game, or `NOBODY`."""
        return self.batch.progress["winner"].astype(np.int64)

    def scores(self) -> Array:
        """Each seat's score, the sum of its rewards from the rules, `(count, players)`."""
        return self._fields["scores"].copy()

    def masks(self, games: Ints) -> Bytes:
        masks: Bytes = self._fields["legal"][games].view(np.int8)
        masks[self.episodes.terminated.take(games)] = 1
        return masks

    def boards(self) -> Array:
        return self.rulebook.shown(self.batch.positions)

    def positions(self, games: Ints, rulebook: Rulebook[GameT]) -> Bytes:
        return rulebook.adopt(self.batch.positions.take(games, 0))

    def rulebook_for(self, **changes: object) -> Rulebook[GameT]:
        """The same rules under other options, such as another kind of observation."""
        key = repr(changes)
        if key not in self._rulebooks:
            self._rulebooks[key] = Rulebook(dataclasses.replace(self.options, **changes))  # type: ignore[arg-type]
        return self._rulebooks[key]

    def observe(self, games: Ints, observation: str | None = None) -> tuple[Array, Bytes]:
        return self.view(games, self.turns()[games], observation), self.masks(games)

    def view(self, games: Ints, seats: Ints, observation: str | None = None) -> Array:
        """The observation of each of `games`, as the matching entry of `seats` sees it."""
        is_own = observation in (None, self.options.observation)
        rulebook = self.rulebook if is_own else self.rulebook_for(observation=observation)
        return rulebook.observe(self.positions(games, rulebook), seats)

    def why_illegal(self, game: int, action: int) -> str:
        position = self._fields[game]
        return self.game.why_illegal(position["board"].copy(), int(position["turn"]), action)

    def scene(self, game: int) -> Scene:
        return self.game.scene(self.board(game), self.snapshot(game))

    def plain_scene(self, game: int) -> Scene:
        board = self.board(game)
        return GridScene(self.snapshot(game), self.game.look(board), self.game.text(board))

    def board(self, game: int) -> Array:
        """A copy of one game's whole board, as the game's own methods take it."""
        board: Array = self._fields[game]["board"].copy()
        return board

    def snapshot(self, game: int) -> Snapshot:
        """All that a renderer needs to know of one game."""
        position = self._fields[game]
        episodes = self.episodes
        winner = int(self.winners()[game])
        last = self._log.last(game)
        return Snapshot(
            board=self.rulebook.shown(self.batch.positions[game : game + 1])[0],
            legal=position["legal"].copy(),
            players=self.options.players,
            turn=int(position["turn"]),
            last=last,
            last_name=None if last is None else self.action_name(last),
            scores=tuple(position["scores"].tolist()),
            winner=None if winner == NOBODY else winner,
            illegal=bool(episodes.illegal[game]),
            terminated=bool(episodes.terminated[game]),
            truncated=bool(episodes.truncated[game]),
        )

    # The moves so far.

    def moves(self, game: int) -> list[int]:
        """Every seat's actions so far, the opening's and the opponents' included."""
        return self._log.moves(game)

    def move_table(self) -> Array:
        """A row of each game's logged moves, padded with `NO_MOVE`."""
        return self._log.table()

    def initial_position(self, game: int) -> Array | None:
        """The user's board that `moves` begin from, or None for the game's own start."""
        if not self.batch.progress[game]["from_board"]:
            return None
        board: Array = self.rulebook.shown(self.batch.initial_positions[game : game + 1])[0]
        return board

    def initial_turn(self, game: int) -> int | None:
        """The seat that was to move on the user's board, unless the game's `mover` agrees."""
        if not self.batch.progress[game]["from_board"]:
            return None
        initial = self.rulebook.fields(self.batch.initial_positions[game : game + 1])[0]
        turn = int(initial["turn"])
        return None if turn == self.game.mover(initial["board"].copy()) else turn

    def undo(self, game: int) -> None:
        """Take back the caller's last move and the replies to it, or a forfeit."""
        moves = self.moves(game)
        progress = self.batch.progress[game]
        start = int(progress["start"])
        is_forfeit = self.episodes.terminated[game] and self.episodes.illegal[game]
        with self.all_or_nothing():
            # The illegal action of a forfeit is not among the moves, so they all stay.
            remaining = len(moves) if is_forfeit else self._callers_last_ply(game, moves)
            if remaining is None or remaining < start:
                raise IllegalMoveError("there is no move to undo: this is the start of the game")
            self.rewind(game, moves[:remaining])
        progress["start"] = start

    def _callers_last_ply(self, game: int, moves: Sequence[int]) -> int | None:
        """The index of the caller's last move, if there is one. MoveStats it replays the game."""
        caller = int(self.batch.progress[game]["seat"])
        movers = self.rewind(game, moves)
        plays_all = self.options.opponent is None
        plies = np.flatnonzero(plays_all | (movers == caller))
        return int(plies[-1]) if len(plies) else None

    def rewind(self, game: int, moves: Sequence[int], chance: int | None = None) -> Ints:
        """Replay `moves` from a game's first position, and give the caller the seat then to move.

        Return the seat that made each move.

        :param chance: An RNG state, in place of the one that chance began the game with.
        """
        batch = self.batch
        progress = batch.progress[game]
        episode_number = self.episodes.numbers[game]
        movers = np.array(moves, np.int64)  # The replay overwrites each move with its seat.
        with self.all_or_nothing():
            if chance is not None:
                progress["chance"] = chance
            self._replay(game, movers)
            progress["start"] = len(moves)
            progress["winner"] = NOBODY
            progress["seat"] = batch.positions[game, TURN]
            batch.rewards[game] = 0
            batch.potentials[game] = self.rulebook.potentials(batch.positions[[game]])[0]
        self.episodes.numbers[game] = episode_number  # It is still the same episode.
        return movers

    def _replay(self, game: int, moves: Ints) -> int:
        """Call `turn_kernel.replay` on a game's first position."""
        batch = self.batch
        batch.log_sides[game] ^= 1  # Leave the old moves as they are, in case the replay fails.
        rules = self.rulebook.rules
        with self.rulebook.naming_faults():
            return turn_kernel.replay(
                rules, self.episodes, batch, game, self._first_position(game), moves
            )

    def _first_position(self, game: int) -> Bytes:
        """The position that a game's moves begin from."""
        if not self.batch.progress[game]["from_board"]:
            return self.batch.first_position
        position: Bytes = self.batch.initial_positions[game]
        return position

    # Starts.

    def load_start(self, start: RequestedStart, games: Ints) -> None:
        if self.rulebook.outcomes:
            self.batch.progress["chance"][games] = random_bits_each(self.rng_states, games)
        read = None
        for game in games.tolist():
            with start.naming(game):
                if read is None or start.each:  # A start that all games share is read once.
                    read = self._read(start.option, start.of(game), start.turn_of(game))
                self._start_from(start.option, game, read)
                self._require_turn(game, start.turn_of(game))

    def _read(self, option: str, given: object, turn: int | None) -> _CheckedStart:
        """Check the value of the reset option `"moves"` or `"board"`."""
        if option == "moves":
            return self._read_moves(given)
        shape = self.rulebook.shown(self.batch.first_position[None]).shape[1:]
        shown = checked_board(given, shape)
        moves = self.game.moves_to(shown)
        if moves is not None:
            return self._read_moves(moves)
        turns = None if turn is None else np.full(1, turn)
        position = self.rulebook.from_shown(shown[None], turns)[0]
        return _CheckedStart(position, np.zeros(0, np.int64))

    def _read_moves(self, moves: object) -> _CheckedStart:
        return _CheckedStart(None, checked_moves(moves, self.action_count, self.game.longest()))

    def _require_turn(self, game: int, turn: int | None) -> None:
        """Refuse a `"turn"` that disagrees with the moves that `moves_to` found for the board."""
        mover = self.batch.positions[game, TURN]
        if turn not in (None, mover):
            raise ValueError(f"turn can't be {turn}: on this board seat {mover} is to move")

    def _start_from(self, option: str, game: int, start: _CheckedStart) -> None:
        """Put a game in a user's start, and refuse one that is illegal or already decided."""
        self.batch.progress["from_board"][game] = start.position is not None
        if start.position is not None:
            self.batch.initial_positions[game] = start.position
        made = self._replay(game, start.moves.copy())
        if self.batch.positions[game, PHASE] == ENDED:
            when = ": no move is left" if option == "board" else f" after move {made}"
            raise ValueError(f"{option}: the game is already decided{when}")
        if made < len(start.moves):
            reason = self.why_illegal(game, int(start.moves[made]))
            raise IllegalMoveError(f"moves: move {made + 1} is illegal: {reason}")

    def _with_starts(self, batch: Batch, rulebook: Rulebook[GameT]) -> Batch:
        """The batch, with the `starts` of a rulebook's options checked and laid out in arrays."""
        starts = np.zeros(len(rulebook.options.starts or ()), START_ENTRY)
        positions = np.zeros((len(starts), rulebook.width), np.int8)
        all_moves: list[int] = []
        for index, probe in self.probe_starts(rulebook.options):
            moves = probe.moves(0)
            starts[index]["moves_offset"] = len(all_moves)
            starts[index]["length"] = len(moves)
            starts[index]["is_given"] = True
            starts[index]["from_board"] = probe.batch.progress["from_board"][0]
            all_moves += moves
            # With chance, each reset has to make the moves again. Without, their result is stored.
            if moves and not rulebook.outcomes:
                position = probe.batch.positions[0]
            else:
                position = probe._first_position(0)
            positions[index] = rulebook.adopt(position[None])[0]
        return batch._replace(
            starts=starts, start_positions=positions, start_moves=np.array(all_moves, np.int16)
        )

    # Options and opponents.

    def close(self) -> None:
        for agent in self._own_agents:
            agent.close()

    def apply_options(self, options: Options[GameT]) -> None:
        opponents_differ = options.opponent is not self.options.opponent
        self._switch_rulebook(Rulebook(options), opponents_differ)

    def _switch_rulebook(self, rulebook: Rulebook[GameT], opponents_differ: bool) -> None:
        """Play by a rulebook and its options from now on. On an error, nothing has changed."""
        options = rulebook.options

        # First comes all that can fail: a user's methods, the starts, compiling and the opponents.
        positions = rulebook.adopt(self.batch.positions)
        has_started = self.episodes.numbers.any()
        potentials = rulebook.potentials(positions) if has_started else 0
        batch = self.batch._replace(positions=positions, first_position=rulebook.first)
        batch = self._with_starts(batch, rulebook)
        arguments = (
            rulebook.scope(),
            seating_of(rulebook),
            Scope("episodes", self.episodes._asdict(), free_axes=1),
            Scope("batch", batch._asdict(), free_axes=1),
        )
        kernel = self.build_kernel(self.every_game, self.new_report(), arguments)
        if opponents_differ:
            self._seat_opponents(options)

        self.rulebook = rulebook
        self._rulebooks: dict[str, Rulebook[GameT]] = {}  # The cache of `rulebook_for`.
        self.batch = batch
        self.batch.potentials[:] = potentials
        self._fields = rulebook.fields(positions)
        self._reports_score = options.players == 1
        self._reports_rewards = options.players > 1 and options.opponent is None
        self.may_raise = bool(self._outside_agents) or rulebook.game.CHECKED
        self.install_kernel(options, kernel)

    def _seat_opponents(self, options: Options[GameT]) -> None:
        """Make the opponents that are Python agents, and only then close the old ones."""
        outside_agents = {}
        own_agents = []
        with contextlib.ExitStack() as close_on_failure:
            for seats_after, entry in enumerate(options.opponents, 1):
                if plays_outside(options, entry):
                    agent = as_opponent(entry, self)
                    outside_agents[seats_after] = agent
                    if agent is not entry:
                        own_agents.append(close_on_failure.enter_context(agent))
            close_on_failure.pop_all()
        self.close()
        self._outside_agents = outside_agents
        self._own_agents = own_agents

    # What `Engine` asks for.

    def get_state(self) -> State:
        memories = {
            seats_after: agent.memory(self) for seats_after, agent in self._outside_agents.items()
        }
        return dataclasses.replace(super().get_state(), memories=memories)

    def set_state(self, state: State) -> None:
        super().set_state(state)
        for seats_after, agent in self._outside_agents.items():
            agent.set_memory(self, (state.memories or {}).get(seats_after))

    def report_for_kernel(self, report: Report) -> Report:
        """The report with its observations as bytes, so that one kernel serves every dtype."""
        return Report(report.observations.view(np.int8), *report[1:])

    def run_kernel(self, commands: Ints, report: Report, games: Ints | None = None) -> None:
        try:
            super().run_kernel(commands, report, games)
            while self._outside_agents and self.batch.progress["waiting"].any():
                self._ask_opponents(report)
        except Exception as error:
            self.rulebook.name_fault(error)
            raise

    def run_with_custom_rewards(self, actions: Ints, report: Report) -> None:
        super().run_with_custom_rewards(actions, report)
        report.numbers[FIRST_REWARD_ROW:] = self.seat_rewards.T.view(np.int64)

    def _ask_opponents(self, report: Report) -> None:
        """Ask each Python agent for its moves in the games that wait for it, and play those."""
        for seats_after, agent in self._outside_agents.items():
            is_its_turn = (self.turns() - self.seats()) % self.options.players == seats_after
            games = np.flatnonzero(self.batch.progress["waiting"] & is_its_turn).astype(np.int64)
            if len(games):
                answer = agent.choose(self, games, random_bits_each(self.rng_states, games))
                replies = np.empty(self.count, np.int64)
                replies[games] = checked_reply("the opponent", answer, self, games)
                super().run_kernel(replies, report, games)

    def boards_seen_by(self, games: Ints, seats: Ints) -> Array:
        if "board" in self.game.OBSERVATIONS:
            return self.view(games, seats, "board")
        return self.rulebook.shown(self.batch.positions.take(games, 0))

    def state_arrays(self) -> list[Array]:
        return [
            self.episodes.rewards,
            self.episodes.stalls,
            self.episodes.terminated,
            self.episodes.truncated,
            self.episodes.illegal,
            self.rng_states,
            self.lengths,
            self.batch.chance_rng_states,
            self.batch.progress,
            self.batch.initial_positions,
            self.batch.positions,
        ]

    def derived_arrays(self) -> list[Array]:
        return [self.batch.log_sides, self.batch.potentials]

    def export_games(self, games: Ints) -> list[bytes]:
        return [*super().export_games(games), self._log.export(games)]

    def import_games(self, games: Ints, parts: Sequence[bytes]) -> None:
        *others, rows, log = parts
        stored = np.frombuffer(rows, np.int8).reshape(len(games), -1)
        positions = self.rulebook.adopt(stored.copy())
        super().import_games(games, [*others, positions.tobytes()])
        self._log.restore(games, log)
        self.batch.potentials[games] = self.rulebook.potentials(positions)
