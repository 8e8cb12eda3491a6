"""A match between people and agents, which takes commands and gives a position and a message."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

from grid_envs import registry
from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.envs.factory import make_env, make_options
from grid_envs.core.family_components.recording import Recording, Transcript
from grid_envs.core.players.agent import Agent, name_of
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.turn_machine.seat_view import SeatView, seat_name
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.core.validation.hidden import is_hidden
from grid_envs.display.grid import GridScene
from grid_envs.display.scene import Scene
from grid_envs.support.console import printable

HUMAN = "human"
YES = ("y", "yes")
NO = ("n", "no")

# The match moves for every seat and refuses illegal moves itself, and a person may take their time.
_ENV_OPTIONS = {"opponent": None, "illegal": "raise", "max_stall": 2**31 - 1}
_STRONGEST_FIRST = ("search", "mcts")

EngineT = TypeVar("EngineT", bound=Engine[Game], covariant=True)


def strongest_agent(options: Options[Game]) -> str:
    """The name of the agent that gives hints, and plays the other seats by default."""
    if is_hidden(options.game):
        return "random"  # The other agents look at the whole board.
    offered = registry.agent_entry_points(options.family)
    return next(name for name in _STRONGEST_FIRST if name in offered)


class Move(NamedTuple):
    action: int
    by_person: bool


class Match(Generic[EngineT]):
    """People and agents playing a game. A front end passes what a person does to `command`.

    This class plays any game by typed moves, which the game's `parse_action` reads, or by clicks
    if the game's `look` allows. A family's subclass can add single keys and a cursor.

    In a game with hidden information, the match shows only the view of one person's seat. When it
    is another person's turn, it shows nothing until that person takes the screen by `hand_over`.

    :param start: The `options` of each `reset`.
    :param seats: Who plays each seat: `"human"`, or anything that `agents.make` takes.
    """

    MOVE_HELP: ClassVar[str] = "Type a move, then Enter."
    TYPED: ClassVar[bool] = True  # Whether letters wait for Enter. If not, each key is a command.

    def __init__(
        self,
        env_id: str,
        options: Mapping[str, object],
        seed: int | None,
        start: Mapping[str, object] | None,
        seats: Sequence[object] = (HUMAN,),
    ) -> None:
        players = make_options(env_id, **options).players
        if len(seats) != players:
            raise ValueError(f"seats must name {players} players, not {len(seats)}")
        self.env_id = env_id
        self.seed = seed
        self.message = ""
        self.quit = False
        self.names = [name_of(player) for player in seats]
        self.explain: Callable[[], tuple[int, str]] | None = None  # Gives a hint and its reasons.
        self.on_change: Callable[[], None] | None = None  # Called after each move or command.
        self._start = cast("dict[str, object] | None", start)  # `reset` checks it.
        self._hint_agent: Agent | None = None
        self._view: SeatView | None = None  # In a hidden game, that of the person at the screen.
        self._previous_game: tuple[Transcript, list[str]] | None = None
        with ExitStack() as owned:
            env = owned.enter_context(make_env(env_id, **{**options, **_ENV_OPTIONS}))
            self.env = cast(GridEnv[EngineT], env)
            self.env.reset(seed=seed, options=self._start)
            self._move_names = set(map(self.env.action_name, range(self.env.engine.action_count)))
            self._is_hidden = is_hidden(self.env.engine.game)
            self._agents = [self._agent_for(who, seat, owned) for seat, who in enumerate(seats)]
            self.begin_game()
            self.announce()
            self._owned = owned.pop_all()

    # What front ends call.

    @property
    def over(self) -> bool:
        return bool(self.env.engine.over()[0])

    @property
    def computer_to_move(self) -> bool:
        return not self.over and self._agent_to_move() is not None

    @property
    def awaited_person(self) -> int | None:
        """The seat of a person who must take the screen before a hidden game can go on."""
        if not self._hides or self.over or self.computer_to_move:
            return None
        seat = self._seat_to_move()
        has_the_screen = self._view is not None and self._view.seat == seat
        return None if has_the_screen else seat

    def hand_over(self) -> None:
        """Give the screen to the `awaited_person`, if there is one."""
        seat = self.awaited_person
        if seat is not None:
            self._view = self._view_of(seat)
            self.message = ""

    def scene(self) -> Scene | None:
        """What the person at the screen may see, or None if they may see nothing."""
        if not self._hides:
            return self.any_scene()
        if self._view is None or self.awaited_person is not None:
            return None
        return self._view.scene(made_last_move=self._last_mover == self._view.seat)

    def any_scene(self) -> Scene:
        """A scene of the kind that `scene` gives, for a window's layout. It may be any seat's."""
        if self._hides:
            return self._view_of(0).scene(made_last_move=False)
        return self.env.engine.scene(0)

    def advance(self) -> None:
        """Let the computer make one move, if it is the computer's turn."""
        agent = self._agent_to_move()
        if agent is not None:
            self._step(agent.act(self.env))
            self._after_change()

    def command(self, text: str) -> None:
        """Obey one command. If the command can't be carried out, only `message` changes."""
        self.message = ""
        try:
            word = " ".join(text.split())
            self.obey(word if word in self._move_names else word.lower())
        except ValueError as error:
            self.message = printable(str(error))
        self._after_change()

    def is_clickable(self) -> bool:
        """Whether `click` makes moves."""
        scene = self.any_scene()
        return isinstance(scene, GridScene) and scene.look.actions is not None

    def click(self, x: int, y: int) -> None:
        """Take a click on the scene's picture."""
        scene = self.scene()
        action = scene.action_at(x, y) if isinstance(scene, GridScene) else None
        if action is not None:
            self.command(self.env.action_name(action))

    def buttons(self) -> dict[str, str]:
        """The commands besides moves and quitting, with their labels."""
        labels = {"undo": "Undo", "restart": "Restart", "hint": "Hint"}
        if self._hides:
            del labels["undo"]
        if self._has_several_seats:
            labels["begin"] = "Next begins"
        return labels

    def caption(self) -> str:
        """What a window says while there is no message."""
        return "Order: " + ", ".join(self.names) if self._has_several_seats else self.MOVE_HELP

    def transcript(self) -> tuple[Transcript, list[str]]:
        """The current game or, if it has no move yet, the one before, with its players' names."""
        if self._previous_game is not None and not self._recording.moves():
            return self._previous_game
        names = list(self.names) if self._has_several_seats else []
        return self._recording.transcript(), names

    def make_agent(self, who: object) -> Agent:
        """An agent for this game. If the match has to build the agent, it also closes it."""
        agent: Agent = registry.make_agent(who, self.env, self.seed)
        return agent if agent is who else self._owned.enter_context(agent)

    def close(self) -> None:
        self._owned.close()

    # What front ends call, and a family may override.

    def text(self, color: bool, cursor: bool = False) -> str:
        """The position and the message. With `cursor`, a person can use the arrow keys."""
        scene = self.scene()
        return self.message if scene is None else f"{scene.text(color)}{self.message}"

    def help(self, cursor: bool = False) -> str:
        """What a person can do, in lines that fit 80 columns."""
        commands = self._commands()
        entries = []
        for word, label in (self.buttons() | {"quit": "Quit"}).items():
            key = word[0] if word[0] in commands else word
            entries.append(f"{key}: {label.lower()}")
        return f"{self.MOVE_HELP}\n" + "   ".join(entries)

    def focus(self) -> int:
        """The line of `text` to keep in view on a terminal that is too low for all the lines."""
        return 0

    # What a family's subclass may override or call. A `ValueError` becomes the message.

    def begin_game(self) -> None:
        """Take the env's position as the start of a game."""
        family = registry.preset(self.env_id).family
        self.history: list[Move] = []
        self._first_state = self.env.get_state()
        self._recording: Recording[EngineT] = family.load("recording")(self.env.engine)
        self._last_mover: int | None = None
        self._view = None
        if self._hides and self._agents.count(None) == 1:  # The only person keeps the screen.
            self._view = self._view_of(self._agents.index(None))

    def obey(self, word: str) -> None:
        """Carry out what a person typed: an answer, a command or a move."""
        commands = self._commands()
        if self.over and word in YES:
            self._restart()
        elif self.over and word in NO:
            self.leave()
        elif word in commands:
            commands[word]()
        elif self.over:
            raise ValueError("The game is over.")
        elif self.awaited_person is None:
            self.enter_move(word)
        elif not word:
            self.hand_over()

    def enter_move(self, word: str) -> None:
        """Take a word that is no command."""
        self.play(self.env.engine.parse_action(word))

    def play(self, action: int) -> None:
        """Make a person's move, or say why it is illegal."""
        if self.env.action_masks()[action]:
            self._step(action)
            return
        if self._view is None:
            reason = self.env.engine.why_illegal(0, action)
        else:
            reason = self._view.why_illegal(action)
        raise ValueError(f"{reason[:1].upper()}{reason[1:]}.")

    def undo(self) -> None:
        """Go back to before the last move that a person made."""
        if self._hides:
            raise ValueError("There is no undo, since a move can uncover what was hidden.")
        by_people = [number for number, move in enumerate(self.history) if move.by_person]
        if not by_people:
            raise ValueError("There is no move to undo.")
        earlier_moves = self.history[: by_people[-1]]
        self.env.set_state(self._first_state)
        self.begin_game()
        for move in earlier_moves:
            self._step(move.action)

    def suggest(self, action: int) -> None:
        """Show a hint."""
        self.message = f"Hint: {printable(self.env.engine.action_name(action))}"

    def announce(self) -> None:
        """Set `message` if the new position calls for one."""
        awaited = self.awaited_person
        if self.over:
            self.message = "Game over. Play again? (y/n)"
        elif awaited is not None:
            name = printable(seat_name(self.env.engine.game, awaited))
            self.message = f"{name} is next. When nobody else is looking, press Enter."

    def leave(self) -> None:
        self.quit = True

    # Internals.

    @property
    def _has_several_seats(self) -> bool:
        return len(self.names) > 1

    @property
    def _hides(self) -> bool:
        """Whether anything is kept off the screen. If only agents play, people may see it all."""
        return self._is_hidden and None in self._agents

    def _after_change(self) -> None:
        self.announce()
        if self.on_change is not None:
            self.on_change()

    def _commands(self) -> dict[str, Callable[[], None]]:
        """Each command under its word and under the word's first letter, unless that is a move."""
        by_word = {
            "undo": self.undo,
            "restart": self._restart,
            "hint": self._hint,
            "quit": self.leave,
            "exit": self.leave,
        }
        if self._has_several_seats:
            by_word["begin"] = self._rotate_seats
        by_letter = {word[0]: command for word, command in by_word.items()}
        moves = {name.lower() for name in self._move_names}
        return {key: command for key, command in (by_word | by_letter).items() if key not in moves}

    def _agent_for(self, who: object, seat: int, owned: ExitStack) -> Agent | None:
        """The agent that plays a seat, or None if a person does."""
        if isinstance(who, str) and who.lower() == HUMAN:
            return None
        seed = None if self.seed is None else self.seed + seat
        agent: Agent = registry.make_agent(who, self.env, seed)
        return agent if agent is who else owned.enter_context(agent)

    def _agent_to_move(self) -> Agent | None:
        return self._agents[self._seat_to_move()]

    def _seat_to_move(self) -> int:
        return int(self.env.engine.seats()[0])

    def _view_of(self, seat: int) -> SeatView:
        # Only the turn machine plays games with hidden information.
        return SeatView(cast(TurnEngine[Game], self.env.engine), seat)

    def _step(self, action: int) -> None:
        by_person = self._agent_to_move() is None
        self._last_mover = self._seat_to_move()
        self.env.step(action)
        self.history.append(Move(action, by_person))
        self._recording.note(action)

    def _restart(self) -> None:
        self._previous_game = self.transcript()
        self.env.reset(options=self._start)
        self.begin_game()

    def _rotate_seats(self) -> None:
        """Start again with the next player beginning."""
        self._restart()
        self.names = self.names[1:] + self.names[:1]
        self._agents = self._agents[1:] + self._agents[:1]
        self.begin_game()  # A person's view moves with them to their new seat.

    def _hint(self) -> None:
        if self.over:
            raise ValueError("The game is over.")
        if self._hides and (self.computer_to_move or self.awaited_person is not None):
            raise ValueError("It is not your turn.")
        if self.explain is not None:
            action, reasons = self.explain()
            self.suggest(action)
            self.message += f"\n{reasons}"
            return
        if self._hint_agent is None:
            self._hint_agent = self.make_agent(strongest_agent(self.env.engine.options))
        self.suggest(self._hint_agent.act(self.env))
        if self._is_hidden:
            self.message += " (at random, since a search would see what is hidden)"
