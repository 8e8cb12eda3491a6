"""A sitting at one game, whatever shows it: commands in, a position and a message out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, Generic, TypeVar, cast

from grid_envs import registry
from grid_envs.core.defaults.recording import Recording, Transcript
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.envs.factory import make_env, make_options
from grid_envs.core.players.agent import Agent, name_of
from grid_envs.core.rules.options import Options
from grid_envs.core.turn_machine.seat_view import SeatView, seat_name
from grid_envs.core.validation.hidden import is_hidden
from grid_envs.display.grid import GridScene
from grid_envs.display.scene import Scene
from grid_envs.support.console import printable

HUMAN = "human"
YES, NO = ("y", "yes"), ("n", "no")

_NEVER_STALLS = {"illegal": "raise", "max_stall": 2**31 - 1}
_STRONGEST_FIRST = ("search", "mcts")

EnvT = TypeVar("EnvT", bound=GridEnv[Any])


def strongest_agent(options: Options[Any]) -> str:
    """The name of the agent that gives hints, and plays the other seats by default."""
    if is_hidden(options.game):
        return "random"  # The others look at the whole board.
    offered = registry.agent_entry_points(options.family)
    return next(name for name in _STRONGEST_FIRST if name in offered)


class Match(Generic[EnvT]):
    """People and agents playing a game. Front ends pass on what a person does as `command`s.

    As it stands, it plays any game by typed moves, which the game's `parse_action` reads, or by
    clicks if its `look` allows. A family's subclass can add single keys and a cursor.

    `start` is the `options` of each `reset`. `seats` names who plays each seat: `"human"`, or
    anything that `agents.make` takes.

    In a game with hidden information, it shows only the view of one person's seat. When another
    person is due, it shows nothing until they have taken the screen by `hand_over`.
    """

    MOVE_HELP: ClassVar[str] = "Type a move, then Enter."
    TYPED: ClassVar[bool] = True  # Whether letters wait for Enter, or each key is a command.

    def __init__(
        self,
        env_id: str,
        options: Mapping[str, Any],
        seed: int | None,
        start: dict[str, Any] | None,
        seats: Sequence[object] = (HUMAN,),
    ) -> None:
        players = make_options(env_id, **options).players
        if len(seats) != players:
            raise ValueError(f"seats must name {players} players, not {len(seats)}")
        fixed = _NEVER_STALLS | {"opponent": None}
        self.env_id = env_id
        self.seed = seed
        self.message = ""
        self.quit = False
        self.names = [*map(name_of, seats)]
        self.explain: Callable[[], tuple[int, str]] | None = None  # A hint with its reasons.
        self.on_change: Callable[[], None] | None = None  # Called after each move or command.
        self._start = start
        self._adviser: Agent | None = None
        self._view: SeatView | None = None  # That of the person at the screen, in a hidden game.
        self._earlier: tuple[Transcript, list[str]] | None = None
        with ExitStack() as owned:
            self.env = cast(EnvT, owned.enter_context(make_env(env_id, **{**options, **fixed})))
            self.env.reset(seed=seed, options=start)
            self._move_names = set(map(self.env.action_name, range(self.env.engine.action_count)))
            self._is_hidden = is_hidden(self.env.engine.game)
            self._agents = [self._seat(who, seat, owned) for seat, who in enumerate(seats)]
            self._begin()
            self._announce()
            self._owned = owned.pop_all()

    # What front ends call.

    @property
    def over(self) -> bool:
        return bool(self.env.engine.over()[0])

    @property
    def computer_to_move(self) -> bool:
        return not self.over and self._mover() is not None

    @property
    def awaited_person(self) -> int | None:
        """The seat of a person who must take the screen before a hidden game can go on."""
        if not self._hides or self.over or self.computer_to_move:
            return None
        seat = self._seat_to_move()
        return None if self._view is not None and self._view.seat == seat else seat

    def hand_over(self) -> None:
        """Give the screen to the `awaited_person`, if there is one."""
        if (seat := self.awaited_person) is not None:
            self._view = SeatView(self.env.engine, seat)
            self.message = ""

    def scene(self) -> Scene | None:
        """What the person at the screen may see, or None if that is nothing."""
        if not self._hides:
            return self.any_scene()
        if self._view is None or self.awaited_person is not None:
            return None
        return self._view.scene(made_last_move=self._last_mover == self._view.seat)

    def advance(self) -> None:
        """Let the computer make one move, if it is its turn."""
        if (agent := self._mover()) is not None:
            self._step(agent.act(self.env))
            self._settle()

    def command(self, text: str) -> None:
        """Obey one command. If it can't be done, only `message` changes."""
        self.message = ""
        try:
            word = " ".join(text.split())
            self._obey(word if word in self._move_names else word.lower())
        except ValueError as error:
            self.message = printable(str(error))
        self._settle()

    def buttons(self) -> dict[str, str]:
        """The commands besides moves and quitting, with their labels."""
        labels = {"undo": "Undo", "restart": "Restart", "hint": "Hint"}
        if self._hides:
            del labels["undo"]
        return labels | {"begin": "Next begins"} if len(self.names) > 1 else labels

    def help(self, cursor: bool = False) -> str:
        """What a person can do, in lines that fit 80 columns."""
        labels = self.buttons() | {"quit": "Quit"}
        known = self._commands()
        keys = {word: word[0] if word[0] in known else word for word in labels}
        commands = [f"{keys[word]}: {label.lower()}" for word, label in labels.items()]
        return f"{self.MOVE_HELP}\n" + "   ".join(commands)

    def transcript(self) -> tuple[Transcript, list[str]]:
        """The current game or, if it has no move yet, the one before, with its players' names."""
        if self._earlier is not None and not self._recording.moves():
            return self._earlier
        return self._recording.transcript(), list(self.names) if len(self.names) > 1 else []

    def hire(self, who: object) -> Agent:
        """An agent for this game, which is closed with the match if the match has built it."""
        agent: Agent = registry.make_agent(who, self.env, self.seed)
        return agent if agent is who else self._owned.enter_context(agent)

    def close(self) -> None:
        self._owned.close()

    # What a family may override.

    def text(self, color: bool, cursor: bool = False) -> str:
        """The position and the message. With `cursor`, a person can use the arrow keys."""
        scene = self.scene()
        return self.message if scene is None else f"{scene.text(color)}{self.message}"

    def focus(self) -> int:
        """The line of `text` to keep in view on a terminal that is too low for all of it."""
        return 0

    def caption(self) -> str:
        """What a window says while there is no message."""
        return "Order: " + ", ".join(self.names) if len(self.names) > 1 else self.MOVE_HELP

    def is_clickable(self) -> bool:
        """Whether `click` makes moves."""
        scene = self.any_scene()
        return isinstance(scene, GridScene) and scene.look.actions is not None

    def any_scene(self) -> Scene:
        """A scene of the kind that `scene` gives, for a window's layout. It may be any seat's."""
        if self._hides:
            return SeatView(self.env.engine, 0).scene(made_last_move=False)
        whole: Scene = self.env.engine.scene(0)
        return whole

    def click(self, x: int, y: int) -> None:
        """Take a click on the scene's picture."""
        scene = self.scene()
        if isinstance(scene, GridScene) and (action := scene.action_at(x, y)) is not None:
            self.command(self.env.action_name(action))

    def _move(self, word: str) -> None:
        self._play(self.env.engine.parse_action(word))

    def _undo(self) -> None:
        """Go back to before the last move that a person made."""
        if self._hides:
            raise ValueError("There is no undo, since a move can uncover what was hidden.")
        by_people = [number for number, (_, human) in enumerate(self._history) if human]
        if not by_people:
            raise ValueError("There is no move to undo.")
        kept = self._history[: by_people[-1]]
        self.env.set_state(self._first_state)
        self._begin()
        for action, _ in kept:
            self._step(action)

    def _suggest(self, action: int) -> None:
        self.message = f"Hint: {printable(self.env.engine.action_name(action))}"

    def _announce(self) -> None:
        """Add to `message` whatever the new position calls for."""
        if self.over:
            self.message = "Game over. Play again? (y/n)"
        elif (seat := self.awaited_person) is not None:
            name = printable(seat_name(self.env.engine.game, seat))
            self.message = f"{name} is next. When nobody else is looking, press Enter."

    # Internals.

    def _settle(self) -> None:
        self._announce()
        if self.on_change is not None:
            self.on_change()

    def _obey(self, word: str) -> None:
        commands = self._commands()
        if self.over and word in YES:
            self._restart()
        elif self.over and word in NO:
            self._leave()
        elif word in commands:
            commands[word]()
        elif self.over:
            raise ValueError("The game is over.")
        elif self.awaited_person is None:
            self._move(word)
        elif not word:
            self.hand_over()

    def _commands(self) -> dict[str, Callable[[], None]]:
        """Each command under its word, and under the word's first letter unless that is a move."""
        words = {"undo": self._undo, "restart": self._restart, "hint": self._hint}
        words |= {"quit": self._leave, "exit": self._leave}
        if len(self.names) > 1:
            words["begin"] = self._rotate
        taken = {name.lower() for name in self._move_names}
        commands = words | {word[0]: command for word, command in words.items()}
        return {word: command for word, command in commands.items() if word not in taken}

    def _seat(self, who: object, number: int, owned: ExitStack) -> Agent | None:
        if isinstance(who, str) and who.lower() == HUMAN:
            return None
        seed = None if self.seed is None else self.seed + number
        agent: Agent = registry.make_agent(who, self.env, seed)
        return agent if agent is who else owned.enter_context(agent)

    def _mover(self) -> Agent | None:
        return self._agents[self._seat_to_move()]

    def _seat_to_move(self) -> int:
        return int(self.env.engine.seats()[0])

    @property
    def _hides(self) -> bool:
        """Whether anything is kept off the screen. If only agents play, people may see it all."""
        return self._is_hidden and None in self._agents

    def _begin(self) -> None:
        """Take the env's position as the start of a game."""
        family = registry.preset(self.env_id).family
        self._first_state = self.env.get_state()
        self._history: list[tuple[int, bool]] = []  # Each action, and whether a person chose it.
        self._recording: Recording[Any] = family.load("recording")(self.env.engine)
        self._last_mover: int | None = None
        self._view = None
        if self._hides and self._agents.count(None) == 1:
            self._view = SeatView(self.env.engine, self._agents.index(None))

    def _play(self, action: int) -> None:
        """Make a person's move, or say why not."""
        if not self.env.action_masks()[action]:
            view = self._view
            reason = view.why_illegal(action) if view else self.env.engine.why_illegal(0, action)
            raise ValueError(f"{reason[:1].upper()}{reason[1:]}.")
        self._step(action)

    def _step(self, action: int) -> None:
        human = self._mover() is None
        self._last_mover = self._seat_to_move()
        self.env.step(action)
        self._history.append((action, human))
        self._recording.note(action)

    def _restart(self) -> None:
        self._earlier = self.transcript()
        self.env.reset(options=self._start)
        self._begin()

    def _rotate(self) -> None:
        """Start again with the next player beginning."""
        self._restart()
        self.names = self.names[1:] + self.names[:1]
        self._agents = self._agents[1:] + self._agents[:1]
        self._begin()  # A person's view moves with them.

    def _leave(self) -> None:
        self.quit = True

    def _hint(self) -> None:
        if self.over:
            raise ValueError("The game is over.")
        if self._hides and (self.computer_to_move or self.awaited_person is not None):
            raise ValueError("It is not your turn.")
        if self.explain is not None:
            action, reasons = self.explain()
            self._suggest(action)
            self.message += f"\n{reasons}"
            return
        if self._adviser is None:
            self._adviser = self.hire(strongest_agent(self.env.engine.options))
        self._suggest(self._adviser.act(self.env))
        if self._is_hidden:
            self.message += " (at random, since a search would see what is hidden)"
