"""The engine of any `Game`: the turn machine's arrays, its starts and undo, and its opponents."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from grid_envs.compiled.per_game.layouts import Scope
from grid_envs.core.batch.engine import Engine
from grid_envs.core.batch.episode import COMMON_FLAGS, ILLEGAL, Report
from grid_envs.core.batch.reset_options import Start, checked_board, checked_moves
from grid_envs.core.batch.state import State
from grid_envs.core.players.agent import Agent, as_opponent, checked_reply
from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import defines
from grid_envs.core.rules.options import GameT, Options
from grid_envs.core.rules.prng import random_bits_each
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.turn_machine import turn_kernel
from grid_envs.core.turn_machine.move_log import MoveLog
from grid_envs.core.turn_machine.seats import plays_outside, seating_of
from grid_envs.core.turn_machine.turn_batch import PROGRESS, RESET, START, Batch
from grid_envs.core.turn_machine.turn_kernel import REWARDS, SCORE, SEAT, WINNER
from grid_envs.display.grid import GridScene
from grid_envs.display.scene import Scene, Snapshot
from grid_envs.errors import IllegalMoveError
from grid_envs.support.arrays import Array, Bytes, Ints

_NO_STARTS: dict[str, Array] = {
    "starts": np.zeros(0, START),
    "start_positions": np.zeros((0, 0), np.int8),
    "start_moves": np.zeros(0, np.int16),
}


class TurnEngine(Engine[GameT]):
    """A batch of games on the turn machine."""

    KERNEL = turn_kernel.run
    FLAGS = COMMON_FLAGS
    FORMAT = 2
    STARTS = ("moves", "board")
    ENDED_START = "the game is already decided before the caller's first turn"

    def __init__(self, options: Options[GameT], count: int = 1, threads: int = 1) -> None:
        self.rulebook = rulebook = Rulebook(options)
        super().__init__(options, count, threads)
        self.NUMBERS = REWARDS + options.players
        progress = np.zeros(count, PROGRESS)
        self._log = MoveLog(progress["moves"], self.game.longest())
        self.batch = Batch(
            rng_states=self.rng_states,
            chances=np.zeros(count, np.uint64),
            progress=progress,
            resets=np.zeros(count, RESET),
            positions=np.zeros((count, rulebook.width), np.int8),
            log=self._log.entries,
            sides=self._log.sides,
            potentials=np.zeros_like(self.paid),
            paid=self.paid,
            earned=np.zeros_like(self.paid),
            odds=np.zeros((count, rulebook.outcomes)),
            # A game that can tell which moves lead to a board needs none.
            initial_positions=np.zeros(
                (count, 0 if defines(self.game, "moves_to") else rulebook.width), np.int8
            ),
            first=rulebook.first,
            **_NO_STARTS,
        )
        self._outside: dict[int, Agent] = {}  # By how many turns after the caller they move.
        self._owned: list[Agent] = []
        self._take_on(rulebook, opponents_differ=True)

    @staticmethod
    def info(mask: Bytes, flags: Any, numbers: Any) -> dict[str, Any]:
        return {
            "action_mask": mask,
            "seat": numbers[SEAT],
            "winner": numbers[WINNER],
            "illegal": flags[ILLEGAL],
        }

    def _info_with_rewards(self, mask: Bytes, flags: Any, numbers: Any) -> dict[str, Any]:
        rewards = self._own_paid.copy() if mask.ndim == 1 else numbers[REWARDS:].view(np.float64).T
        return {
            "action_mask": mask,
            "seat": numbers[SEAT],
            "winner": numbers[WINNER],
            "illegal": flags[ILLEGAL],
            "rewards": rewards,
        }

    # Reading the games.

    def seats(self) -> Ints:
        return self.batch.progress["seat"].astype(np.int64)

    def turns(self) -> Ints:
        return self.batch.positions[:, at.TURN].astype(np.int64)

    def winners(self) -> Ints:
        """The seat that has won each game, or `NOBODY`."""
        return self.batch.progress["winner"].astype(np.int64)

    def scores(self) -> Array:
        """What the rules have paid each seat, `(count, players)`."""
        return self._fields["scores"].copy()

    def masks(self, games: Ints) -> Bytes:
        masks: Bytes = self._fields["legal"][games].view(np.int8)
        masks[self.episodes.terminated.take(games)] = 1
        return masks

    def boards(self) -> Array:
        return self.rulebook.shown(self.batch.positions)

    def positions(self, games: Ints, rulebook: Rulebook[GameT]) -> Bytes:
        return rulebook.adopt(self.batch.positions.take(games, 0))

    def rulebook_for(self, **changes: Any) -> Rulebook[GameT]:
        """The same rules under another use, such as another observation."""
        key = repr(changes)
        if key not in self._rulebooks:
            self._rulebooks[key] = Rulebook(dataclasses.replace(self.options, **changes))
        return self._rulebooks[key]

    def observe(self, games: Ints, observation: str | None = None) -> tuple[Array, Bytes]:
        return self.view(games, self.turns()[games], observation), self.masks(games)

    def view(self, games: Ints, seats: Ints, observation: str | None = None) -> Array:
        """Observations of `games`, as any seats see them."""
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
        """The facts that a scene of one game is drawn from."""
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
            winner=None if winner == at.NOBODY else winner,
            illegal=bool(episodes.illegal[game]),
            terminated=bool(episodes.terminated[game]),
            truncated=bool(episodes.truncated[game]),
        )

    # The moves so far.

    def moves(self, game: int) -> list[int]:
        """Every seat's actions so far, the opening's and the opponents' included."""
        return self._log.moves(game)

    def move_table(self) -> Array:
        """A row of each game's kept moves, filled up with `NO_MOVE`."""
        return self._log.table()

    def initial_position(self, game: int) -> Array | None:
        """The user's board that `moves` begin from, or None for the game's own start."""
        if not self.batch.progress[game]["from_board"]:
            return None
        board: Array = self.rulebook.shown(self.batch.initial_positions[game : game + 1])[0]
        return board

    def initial_turn(self, game: int) -> int | None:
        """The seat that was to move on the `origin`, unless the game's `mover` says the same."""
        if not self.batch.progress[game]["from_board"]:
            return None
        initial_position = self.rulebook.fields(self.batch.initial_positions[game : game + 1])[0]
        turn = int(initial_position["turn"])
        return None if turn == self.game.mover(initial_position["board"].copy()) else turn

    def undo(self, game: int) -> None:
        """Take back the caller's last move and the replies to it, or a forfeit."""
        moves, progress = self.moves(game), self.batch.progress[game]
        kept, start, seat = len(moves), int(progress["start"]), int(progress["seat"])
        with self.all_or_nothing():
            if not (self.episodes.terminated[game] and self.episodes.illegal[game]):
                own = (self.rewind(game, moves) == seat) | (self.options.opponent is None)
                kept = int(np.flatnonzero(own).max(initial=-1))
            if kept < start:
                raise IllegalMoveError("there is no move to undo: this is the start of the game")
            self.rewind(game, moves[:kept])
        progress["start"] = start

    def rewind(self, game: int, moves: Sequence[int], chance: int | None = None) -> Ints:
        """Play a game again from its origin, and give the caller the seat that is then to move.

        `chance` replaces the stream that chance began with. Returns the seat that made each move.
        """
        progress, number = self.batch.progress[game], self.episodes.numbers[game]
        with self.all_or_nothing():
            progress["chance"] = progress["chance"] if chance is None else chance
            self._replay(game, movers := np.array(moves, np.int64))
            progress["start"], progress["winner"] = len(moves), at.NOBODY
            progress["seat"], self.paid[game] = self.batch.positions[game, at.TURN], 0
            self.batch.potentials[game] = self.rulebook.potentials(self.batch.positions[[game]])[0]
        self.episodes.numbers[game] = number  # It is still the same episode.
        return movers

    def _replay(self, game: int, moves: Ints) -> int:
        batch = self.batch
        initial_position = (
            self.batch.initial_positions[game]
            if batch.progress[game]["from_board"]
            else batch.first
        )
        batch.sides[game] ^= 1
        with self.rulebook.naming_faults():
            return turn_kernel.replay(
                self.rulebook.rules, self.episodes, batch, game, initial_position, moves
            )

    # Starts.

    def _load(self, start: Start, games: Ints) -> None:
        if self.rulebook.outcomes:
            self.batch.progress["chance"][games] = random_bits_each(self.rng_states, games)
        moves = None
        for game in games.tolist():
            with start.naming(game):
                if moves is None or start.each:
                    initial_position, moves = self._read(
                        start.option, start.of(game), start.turn_of(game)
                    )
                self._start_from(start.option, game, initial_position, moves)
                self._require_turn(game, start.turn_of(game))

    def _read(self, option: str, given: object, turn: int | None) -> tuple[Bytes | None, Ints]:
        """A user's start, as a position if it is not the game's first, and the moves from there."""
        if option == "moves":
            return None, checked_moves(given, self.action_count, self.game.longest())
        shown = checked_board(given, self.rulebook.shown(self.batch.first[None]).shape[1:])
        if (moves := self.game.moves_to(shown)) is not None:
            return None, checked_moves(moves, self.action_count, self.game.longest())
        turns = None if turn is None else np.full(1, turn)
        return self.rulebook.from_shown(shown[None], turns)[0], np.zeros(0, np.int64)

    def _require_turn(self, game: int, turn: int | None) -> None:
        """A game that begins with the moves that lead to a board leaves no choice of the seat."""
        mover = self.batch.positions[game, at.TURN]
        if turn not in (None, mover):
            raise ValueError(f"turn can't be {turn}: on this board seat {mover} is to move")

    def _start_from(
        self, option: str, game: int, initial_position: Bytes | None, moves: Ints
    ) -> None:
        self.batch.progress["from_board"][game] = initial_position is not None
        if initial_position is not None:
            self.batch.initial_positions[game] = initial_position
        made = self._replay(game, moves.copy())
        if self.batch.positions[game, at.PHASE] == at.ENDED:
            when = ": no move is left" if option == "board" else f" after move {made}"
            raise ValueError(f"{option}: the game is already decided{when}")
        if made < len(moves):
            reason = self.why_illegal(game, int(moves[made]))
            raise IllegalMoveError(f"moves: move {made + 1} is illegal: {reason}")

    def _start_table(self, rulebook: Rulebook[GameT]) -> dict[str, Array]:
        """The `starts`, as the fields of `Batch` hold them."""
        starts = np.zeros(len(rulebook.options.starts or ()), START)
        positions, moves = np.zeros((len(starts), rulebook.width), np.int8), list[int]()
        for number, probe in self._each_start(rulebook.options):
            own, from_board = probe.moves(0), probe.batch.progress["from_board"][0]
            holds_moves = bool(own) and not rulebook.outcomes
            starts[number] = len(moves), len(own), True, from_board
            initial_position = (
                probe.batch.initial_positions if from_board else probe.batch.first[None]
            )
            positions[number] = rulebook.adopt(
                probe.batch.positions if holds_moves else initial_position
            )[0]
            moves += own
        return dict(zip(_NO_STARTS, (starts, positions, np.array(moves, np.int16)), strict=True))

    # Options and opponents.

    def close(self) -> None:
        for agent in self._owned:
            agent.close()

    def _equip(self, options: Options[GameT]) -> None:
        self._take_on(Rulebook(options), options.opponent is not self.options.opponent)

    def _take_on(self, rulebook: Rulebook[GameT], opponents_differ: bool) -> None:
        """Switch to a rulebook. All that can fail comes first."""
        options = rulebook.options
        positions = rulebook.adopt(self.batch.positions)
        potentials = rulebook.potentials(positions) if self.episodes.numbers.any() else 0
        batch = self.batch._replace(
            positions=positions, first=rulebook.first, **self._start_table(rulebook)
        )
        arguments = (
            rulebook.scope(),
            seating_of(rulebook),
            Scope("episodes", self.episodes._asdict(), free_axes=1),
            Scope("batch", batch._asdict(), free_axes=1),
        )
        kernel = self._new_kernel(self.every_game, self.new_report(), arguments)
        self._rulebooks: dict[str, Rulebook[GameT]] = {}
        if opponents_differ:
            self._seat_opponents(options)

        self.rulebook = rulebook
        self.batch = batch
        self.batch.potentials[:] = potentials
        self._fields = rulebook.fields(positions)
        self._own_paid = self.paid[0]
        among_rivals = self._info_with_rewards if options.opponent is None else TurnEngine.info
        self.info = _info_with_score if options.players == 1 else among_rivals  # type: ignore[method-assign]
        self.calls_out = bool(self._outside) or rulebook.game.CHECKED
        self._pin(options, kernel)

    def _seat_opponents(self, options: Options[GameT]) -> None:
        outside, owned = {}, []
        with contextlib.ExitStack() as on_failure:
            for place, entry in enumerate(options.opponents, 1):
                if plays_outside(options, entry):
                    outside[place] = as_opponent(entry, self)
                    if outside[place] is not entry:
                        owned.append(on_failure.enter_context(outside[place]))
            on_failure.pop_all()
        self.close()
        self._outside, self._owned = outside, owned

    # What `Engine` asks for.

    def get_state(self) -> State:
        memories = {place: agent.memory(self) for place, agent in self._outside.items()}
        return dataclasses.replace(super().get_state(), memories=memories)

    def set_state(self, state: State) -> None:
        super().set_state(state)
        for place, agent in self._outside.items():
            agent.set_memory(self, (state.memories or {}).get(place))

    def _for_kernel(self, report: Report) -> Report:
        """With observations as bytes, so that one kernel serves every dtype."""
        return Report(report.observations.view(np.int8), *report[1:])

    def _run(self, commands: Ints, report: Report, games: Ints | None = None) -> None:
        try:
            super()._run(commands, report, games)
            while self._outside and self.batch.progress["waiting"].any():
                self._ask_opponents(report)
        except Exception as error:
            self.rulebook.name_fault(error)
            raise

    def _run_with_custom_rewards(self, actions: Ints, report: Report) -> None:
        super()._run_with_custom_rewards(actions, report)
        report.numbers[REWARDS:] = self.paid.T.view(np.int64)

    def _ask_opponents(self, report: Report) -> None:
        for place, agent in self._outside.items():
            is_due = (self.turns() - self.seats()) % self.options.players == place
            games = np.flatnonzero(self.batch.progress["waiting"] & is_due).astype(np.int64)
            if len(games):
                answer = agent.choose(self, games, random_bits_each(self.rng_states, games))
                replies = np.empty(self.count, np.int64)
                replies[games] = checked_reply("the opponent", answer, self, games)
                super()._run(replies, report, games)

    def _seen_by(self, games: Ints, seats: Ints) -> Array:
        if "board" in self.game.OBSERVATIONS:
            return self.view(games, seats, "board")
        return self.rulebook.shown(self.batch.positions.take(games, 0))

    def _saved(self) -> list[Array]:
        batch = self.batch
        own = [batch.chances, batch.progress, self.batch.initial_positions, batch.positions]
        return [*self.episodes[:-1], self.rng_states, self.lengths, *own]

    def _derived(self) -> list[Array]:
        return [self.batch.sides, self.batch.potentials]

    def _export(self, games: Ints) -> list[bytes]:
        return [*super()._export(games), self._log.export(games)]

    def _import(self, games: Ints, parts: Sequence[bytes]) -> None:
        *others, rows, log = parts
        stored = np.frombuffer(rows, np.int8).reshape(len(games), -1)
        positions = self.rulebook.adopt(stored.copy())
        super()._import(games, [*others, positions.tobytes()])
        self._log.restore(games, log)
        self.batch.potentials[games] = self.rulebook.potentials(positions)


def _info_with_score(mask: Bytes, flags: Any, numbers: Any) -> dict[str, Any]:
    score = np.asarray(numbers)[SCORE].view(np.float64)
    return TurnEngine.info(mask, flags, numbers) | {"score": score}
