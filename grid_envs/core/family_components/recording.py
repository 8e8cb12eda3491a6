"""How a family's games are recorded as they are played, and set up again to be replayed."""

from collections.abc import Mapping
from typing import ClassVar, Generic, TypeAlias, TypedDict, TypeVar

from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.position import NOBODY
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.pickling import Stored
from grid_envs.support import checks

NO_WINNER = -1  # A record's winner after a draw.

EngineT = TypeVar("EngineT", bound=Engine[Game], covariant=True)

Board: TypeAlias = list["int | Board"]  # A board as nested lists.


class Transcript(TypedDict):
    """A game so far, under the names of `Record`'s fields."""

    options: dict[str, object]
    actions: list[int]
    board: Board | None
    turn: int | None
    stream: int | None  # The RNG state.
    score: int | None
    forfeit: bool
    winner: int | None


class Recording(Stored, Generic[EngineT]):
    """Follows the game with the index `game` in an engine, from just after that game's reset.

    This class keeps the first board, the RNG state at that moment and the caller's actions. That is
    enough for a game with one player.
    """

    LETTERS: ClassVar[str] = ""  # A character for each action, to keep long games' files short.
    FIXED_OPTIONS: ClassVar[Mapping[str, object]] = {}  # What an env needs to replay a record.

    STORED: ClassVar = {
        "engine": "engine",
        "game": "game",
        "board": "board",
        "turn": "turn",
        "rng_state": "rng_state",
        "accepted": "accepted",
        "refused": "refused",
    }

    def __init__(self, engine: EngineT, game: int = 0) -> None:
        self.engine = engine
        self.game = game
        self.board = self.first_board()
        self.turn = self.first_turn()
        self.rng_state = self.first_rng_state()
        self.accepted: list[int] = []  # The caller's legal actions.
        self.refused: int | None = None  # The caller's latest action, if it was illegal.

    # What a family may override.

    def first_board(self) -> Board | None:
        """The board that `moves` begin from, or None if every game begins alike."""
        board: Board = self.engine.boards()[self.game].tolist()
        return board

    def first_turn(self) -> int | None:
        """The seat to move on the first board, or None if the board tells which seat that is."""
        return None

    def first_rng_state(self) -> int | None:
        """The game's RNG state at the first board, or None if no chance follows a move."""
        return int(self.engine.rng_states[self.game])

    def moves(self) -> list[int]:
        """Every legal move so far."""
        return self.accepted

    def score(self) -> int | None:
        """The score that a replay must arrive at, if the game has one."""
        return None

    def winner(self) -> int | None:
        """A seat, `NO_WINNER`, or None while the game has no such result."""
        return None

    def position(self) -> dict[str, object]:
        """The `options` for a `reset` to the current position."""
        return {"board": self.engine.boards()[self.game].tolist()}

    @staticmethod
    def seat_name(seat: int, players: int) -> str:
        """What the family's scenes call a seat."""
        return f"seat {seat}"

    @classmethod
    def set_up(
        cls, env: GridEnv[EngineT], board: Board | None, turn: int | None, rng_state: int | None
    ) -> None:
        """Reset an env to the beginning of a record. The values come unchecked from a file."""
        if board is None:
            raise ValueError("a record of this game needs its first board")
        env.reset(options={"board": board, "turn": turn})
        env.engine.rng_states[0] = _checked_rng_state(rng_state)

    # What records and matches call.

    def note(self, action: int) -> None:
        """Call this after each step of the game, with the caller's action."""
        if self.engine.episodes.illegal[self.game]:
            self.refused = action
        else:
            self.refused = None
            self.accepted.append(action)

    def forfeit(self) -> list[int]:
        """The illegal action that ended the game, as a list of one. Otherwise the list is empty."""
        if self.refused is not None and self.engine.episodes.terminated[self.game]:
            return [self.refused]
        return []

    def transcript(self) -> Transcript:
        return Transcript(
            options=self.engine.options.rules(),
            actions=self.moves() + self.forfeit(),
            board=self.board,
            turn=self.turn,
            stream=self.rng_state,
            score=self.score(),
            forfeit=bool(self.forfeit()),
            winner=self.winner(),
        )


class TurnRecording(Recording[TurnEngine[Game]]):
    """Records any game on the turn machine, whose engine keeps every seat's moves itself."""

    FIXED_OPTIONS: ClassVar = {"opponent": None}

    def first_board(self) -> Board | None:
        initial_position = self.engine.initial_position(self.game)
        return None if initial_position is None else list(initial_position.tolist())

    def first_turn(self) -> int | None:
        return self.engine.initial_turn(self.game)

    def first_rng_state(self) -> int | None:
        has_chance = self.engine.rulebook.outcomes > 0
        return int(self.engine.batch.progress[self.game]["chance"]) if has_chance else None

    def moves(self) -> list[int]:
        return self.engine.moves(self.game)

    def winner(self) -> int | None:
        episodes = self.engine.episodes
        if not episodes.terminated[self.game] or self.engine.options.players == 1:
            return None
        winner = int(self.engine.winners()[self.game])
        if winner != NOBODY:
            return winner
        # A forfeit among three or more players leaves no winner, and is no draw either.
        return None if episodes.illegal[self.game] else NO_WINNER

    def position(self) -> dict[str, object]:
        if self.board is None and self.rng_state is None:
            return {"moves": self.moves()}
        game = self.engine.game
        turn = int(self.engine.turns()[self.game])
        board_tells_turn = game.mover(game.load(self.engine.boards()[self.game])) == turn
        if board_tells_turn:
            return super().position()
        return super().position() | {"turn": turn}

    @classmethod
    def set_up(
        cls,
        env: GridEnv[TurnEngine[Game]],
        board: Board | None,
        turn: int | None,
        rng_state: int | None,
    ) -> None:
        env.reset(seed=0, options={"board": board, "turn": turn})
        if env.engine.rulebook.outcomes:
            env.engine.rewind(0, [], _checked_rng_state(rng_state))
            env.set_state(env.get_state())  # The env catches up with its engine.


def _checked_rng_state(rng_state: object) -> int:
    return checks.integer("stream", rng_state, 0, 2**64 - 1)  # That is its name in a record.
