"""How a family's games are written down as they are played, and set up again to be replayed."""

from typing import Any, ClassVar, Generic, TypedDict, TypeVar

from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.rules.position import NOBODY
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.support import checks

NO_WINNER = -1  # In place of a record's winner.

EngineT = TypeVar("EngineT", bound=Engine[Any])

Board = list[Any]  # Nested lists of integers.


class Transcript(TypedDict):
    """What a game has come to so far, under the names of `Record`'s fields."""

    options: dict[str, Any]
    actions: list[int]
    board: Board | None
    turn: int | None
    stream: int | None
    score: int | None
    forfeit: bool
    winner: int | None


class Recording(Generic[EngineT]):
    """Follows one game of an engine, from just after its reset.

    As it stands, it keeps the first board, the random stream as it stood then, and the caller's
    actions, which is all that 2048 needs.
    """

    LETTERS: ClassVar[str] = ""  # A character for each action, to keep long games' files short.
    FIXED_OPTIONS: ClassVar[dict[str, Any]] = {}  # What an env needs in order to replay a record.

    turn: int | None = None  # A pickle from before starts could name a seat has none of its own.

    def __init__(self, engine: EngineT, game: int = 0) -> None:
        self.engine = engine
        self.game = game
        self.board = self.first_board()
        self.turn = self.first_turn()
        self.stream = self.first_stream()
        self.accepted: list[int] = []  # The caller's legal actions.
        self.refused: int | None = None  # The caller's latest action, if it was illegal.

    # What a family may override.

    def first_board(self) -> Board | None:
        """The board that `moves` begin from, or None if every game begins alike."""
        board: Board = self.engine.boards()[self.game].tolist()
        return board

    def first_turn(self) -> int | None:
        """The seat to move on the first board, or None if the board tells it."""
        return None

    def first_stream(self) -> int | None:
        """The state of the game's random stream, or None if no chance follows a move."""
        return int(self.engine.rng_states[self.game])

    def moves(self) -> list[int]:
        """Every legal move so far."""
        return self.accepted

    def score(self) -> int | None:
        """A figure that replaying must arrive at, if the game has one."""
        return None

    def winner(self) -> int | None:
        """A seat, `NO_WINNER`, or None while the game has no such result."""
        return None

    def position(self) -> dict[str, Any]:
        """The `options` for a `reset` to the position as it stands."""
        return {"board": self.engine.boards()[self.game].tolist()}

    @staticmethod
    def seat_name(seat: int, players: int) -> str:
        """What the family's scenes call a seat."""
        return f"seat {seat}"

    @classmethod
    def set_up(
        cls, env: GridEnv[EngineT], board: Board | None, turn: int | None, stream: int | None
    ) -> None:
        """Reset an env to the beginning of a record. The values come unchecked from a file."""
        if board is None:
            raise ValueError("a record of this game needs its first board")
        env.reset(options={"board": board, "turn": turn})
        env.engine.rng_states[0] = checks.integer("stream", stream, 0, 2**64 - 1)

    # What records and matches call.

    def note(self, action: int) -> None:
        """Call after each step of the game, with the caller's action."""
        if self.engine.episodes.illegal[self.game]:
            self.refused = action
        else:
            self.refused = None
            self.accepted.append(action)

    def forfeit(self) -> list[int]:
        """The illegal action that ended the game, if one did. An ignored one changes nothing."""
        if self.refused is not None and self.engine.episodes.terminated[self.game]:
            return [self.refused]
        return []

    def transcript(self) -> Transcript:
        return Transcript(
            options=self.engine.options.rules(),
            actions=self.moves() + self.forfeit(),
            board=self.board,
            turn=self.turn,
            stream=self.stream,
            score=self.score(),
            forfeit=bool(self.forfeit()),
            winner=self.winner(),
        )


class TurnRecording(Recording[TurnEngine[Any]]):
    """Records any game on the turn machine, which keeps every seat's moves by itself."""

    FIXED_OPTIONS: ClassVar[dict[str, Any]] = {"opponent": None}

    def first_board(self) -> Board | None:
        initial_position = self.engine.initial_position(self.game)
        return None if initial_position is None else list(initial_position.tolist())

    def first_turn(self) -> int | None:
        return self.engine.initial_turn(self.game)

    def first_stream(self) -> int | None:
        has_chance = self.engine.rulebook.outcomes > 0
        return int(self.engine.batch.progress[self.game]["chance"]) if has_chance else None

    def moves(self) -> list[int]:
        return self.engine.moves(self.game)

    def winner(self) -> int | None:
        episodes, winner = self.engine.episodes, int(self.engine.winners()[self.game])
        if not episodes.terminated[self.game] or self.engine.options.players == 1:
            return None
        if winner != NOBODY:
            return winner
        # A forfeit among three or more players leaves no winner, and is no draw either.
        return None if episodes.illegal[self.game] else NO_WINNER

    def position(self) -> dict[str, Any]:
        if self.board is None and self.stream is None:
            return {"moves": self.moves()}
        game = self.engine.game
        turn = int(self.engine.turns()[self.game])
        board_tells_turn = game.mover(game.load(self.engine.boards()[self.game])) == turn
        return super().position() | ({} if board_tells_turn else {"turn": turn})

    @classmethod
    def set_up(
        cls,
        env: GridEnv[TurnEngine[Any]],
        board: Board | None,
        turn: int | None,
        stream: int | None,
    ) -> None:
        env.reset(seed=0, options={"board": board, "turn": turn})
        if env.engine.rulebook.outcomes:
            env.engine.rewind(0, [], checks.integer("stream", stream, 0, 2**64 - 1))
            env.set_state(env.get_state())  # The env catches up with its engine.
