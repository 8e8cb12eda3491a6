"""The simulator: any game's `Dynamics`, behind checks of everything that a user passes in."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from grid_envs.core.batch.action_checks import checked_actions
from grid_envs.core.batch.engine import Observation
from grid_envs.core.batch.reset_options import as_array
from grid_envs.core.envs.env import engine_of
from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.position import ENDED, PHASE, TURN
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.rules.symmetry import Symmetry
from grid_envs.errors import IllegalMoveError
from grid_envs.pickling import Stored
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.hashing import fill_keys
from grid_envs.planning.states import States, positions_of, require_same_rules, rules_of
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Words

_ILLEGAL_ACTION_OPTIONS = ("illegal", "illegal_reward", "max_stall")


class Simulator(Stored):
    """The rules of a game, as functions of batches of positions.

    No call changes its arguments, and the caller plays every seat. The attributes `players`,
    `observation_space`, `action_count` and `symmetries` describe one game.

    :param env_id: Any registered ID.
    :param options: The ID's rule, observation and reward options. Those that need more than a
        position, such as `undo` and `opponent`, are refused.
    """

    NOT_STORED = (
        "_dynamics",
        "_rulebook",
        "_engine",
        "_rules",
        "players",
        "action_count",
        "observation_space",
        "symmetries",
    )
    STORED: ClassVar = {"given_options": "_given_options"}

    def __init__(self, env_id: str, /, **options: object) -> None:
        checked = make_options(env_id, **options)
        _refuse_episode_options(checked, options, make_options(env_id, **checked.rules()))
        self._set_up(checked)
        self._given_options = list(options)  # A model may be searched although these differ.

    def _set_up(self, options: Options[Game]) -> None:
        self._dynamics: Dynamics[Game] = options.family.load("dynamics")(options)
        self._rulebook: Rulebook[Game] = self._dynamics.rulebook
        self._engine = make_engine(self._dynamics.options)
        self._rules = rules_of(self._engine.options)
        self.players: int = options.players
        self.action_count: int = self._engine.action_count
        self.observation_space = self._engine.observation_space()

    @functools.cached_property
    def symmetries(self) -> list[Symmetry]:
        """The game's symmetries, the identity first. A user's game that lacks one is refused."""
        return self._engine.symmetries()

    def to_stored(self) -> dict[str, object]:
        return super().to_stored() | {"options": self._dynamics.options}

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._set_up(fields["options"])

    # Making states.

    def initial(self, n: int, seed: int | None = None) -> States:
        """`n` new games: the same that a vector env with no opponent resets to with this seed."""
        engine = make_engine(self._dynamics.options, checks.integer("n", n, 1))
        engine.reset(engine.new_report(), engine.every_game, checked_seeds(seed, n))
        return self.from_env(engine)

    def from_env(self, env: object) -> States:
        """The positions of an env of any form that has the same rules, wrapped or not.

        A position doesn't record that its episode was cut short or forfeited.
        """
        engine = engine_of(env)
        if not engine.episodes.numbers.all():
            raise ResetNeeded("call reset() before from_env")
        require_same_rules("the env is", rules_of(engine.options), self._rules)
        return self._states(engine.positions(engine.every_game, self._rulebook))

    def from_boards(self, boards: ArrayLike, seats: ArrayLike | None = None) -> States:
        """Any positions, finished ones too.

        :param boards: A batch of boards, or one, in the form of `env.unwrapped.board`.
        :param seats: Who moves, as one seat or `n`. Without it, the boards must tell whose turn
            it is; with it, any stone counts will do.
        """
        shape = self._rulebook.shown(self._rulebook.first[None]).shape[1:]
        given = as_array(boards)
        if given.dtype.kind not in "iu" or shape not in (given.shape, given.shape[1:]):
            raise ValueError(
                f"boards must be integers of shape (n, {', '.join(map(str, shape))}), "
                f"not {checks.brief(boards)}"
            )
        given = given.reshape(-1, *shape)
        movers = None if seats is None else self._checked_seats(seats, len(given))
        try:
            return self._states(self._rulebook.from_shown(given, movers))
        except ValueError as error:
            # Say which board is at fault, and whether naming the seat to move would mend it.
            bad = next(i for i, board in enumerate(given) if not self._is_valid(board, movers))
            seat_would_help = self._is_valid(given[bad], np.zeros(1))
            cure = ". With seats=, any will do" if seat_would_help else ""
            error.args = (f"board {bad}: {error}{cure}",)
            raise

    def concatenate(self, list_of_states: Iterable[States]) -> States:
        """One batch that holds the positions of several, in order."""
        parts = [self._positions(states) for states in list_of_states]
        if not parts:
            return self.initial(1, seed=0)[:0]  # An empty batch.
        return self._states(np.concatenate(parts))

    # Moves and chance.

    def step(self, states: States, actions: ArrayLike) -> tuple[States, Floats]:
        """Play one action in each state. Return the afterstates and rewards `(n, players)`.

        No outcome of chance is sampled. A reward that depends on what chance does next is given as
        its exact mean over the outcomes. An illegal action or a finished game raises
        `IllegalMoveError`.
        """
        before = self._positions(states)
        moves = checked_actions(actions, len(before), self.action_count)
        legal = self._rulebook.fields(before)["legal"][np.arange(len(moves)), moves]
        if not legal.all():
            state = legal.argmin()
            self._dynamics.require_moves(before[: state + 1])  # It may be a finished game.
            raise IllegalMoveError(f"action {moves[state]} is illegal in state {state}")
        after, rewards = self._dynamics.step(before, moves)
        return self._states(after), rewards

    def outcomes(self, afterstates: States) -> tuple[States, Ints, Floats]:
        """Everything that chance may do next: `(states, parents, probabilities)`.

        `states[j]` follows `afterstates[parents[j]]` with a probability above 0, and `parents` is
        in rising order. A position in which chance is not next is its own only outcome.
        """
        positions, parents, odds, _ = self._dynamics.outcomes(self._positions(afterstates))
        return self._states(positions), parents, odds

    def sample(self, afterstates: States, rng: np.random.Generator) -> States:
        """One outcome of each afterstate, sampled with a NumPy `Generator`."""
        if not isinstance(rng, np.random.Generator):
            raise TypeError(f"rng must come from np.random.default_rng, not be {checks.brief(rng)}")
        return self._states(self._dynamics.sample(self._positions(afterstates), rng))

    # Reading states.

    def observe(self, states: States) -> Observation:
        """The observation of the seat to move: an array `(n, ...)`, or a dict as in the env."""
        return self._dynamics.observe_as_env(self._positions(states))

    def masks(self, states: States) -> Bools:
        """Which actions are legal, `(n, actions)`. As in an env, all are once a game is over."""
        return self._dynamics.masks(self._positions(states))

    def terminated(self, states: States) -> Bools:
        """Which games are over, `(n,)`."""
        return np.asarray(self._positions(states)[:, PHASE] == ENDED)

    def seats(self, states: States) -> Ints:
        """The seat to move, `(n,)`. In an afterstate it is the seat that has just moved."""
        return self._positions(states)[:, TURN].astype(np.int64)

    def boards(self, states: States) -> Array:
        """The boards, `(n, ...)`, in the form of `env.unwrapped.board`."""
        return self._rulebook.shown(self._positions(states))

    def keys(self, states: States, symmetric: bool = False) -> Words:
        """A uint64 hash of each board and its seat to move, the same in every process.

        With `symmetric`, a position has the same key as all its rotations and reflections.
        """
        positions = self._positions(states)
        shown = self._rulebook.shown(positions)
        cells = math.prod(shown.shape[1:])
        orders = np.arange(cells, dtype=np.int64)[None]
        if checks.flag("symmetric", symmetric):
            orders = np.array(
                [symmetry.cell_order.ravel() for symmetry in self.symmetries], np.int64
            )
        keys = np.empty(len(states), np.uint64)
        fill_keys(shown.reshape(-1, cells).astype(np.int64), positions, orders, keys)
        return keys

    # Internals. `search` uses `_positions` too.

    def _states(self, positions: Bytes) -> States:
        return States(self._rules, positions)

    def _positions(self, states: States) -> Bytes:
        return self._rulebook.adopt(positions_of(states, self._rules))

    def _is_valid(self, board: Array, movers: Array | None) -> bool:
        """Whether one board is a position, with the first of any `movers` to move."""
        try:
            self._rulebook.from_shown(board[None], None if movers is None else movers[:1])
        except ValueError:
            return False
        return True

    def _checked_seats(self, seats: ArrayLike, count: int) -> Ints:
        given = np.asarray(seats)
        fits = given.dtype.kind in "iu" and given.shape in ((), (count,))
        if not fits or ((given < 0) | (given >= self.players)).any():
            raise ValueError(
                f"seats must be one integer, or {count}, from 0 to {self.players - 1}, "
                f"not {checks.brief(seats)}"
            )
        return np.full(count, given, np.int64)


def checked_seeds(seed: int | None, count: int) -> list[int] | None:
    """`seed + i` for each of `count` games."""
    if seed is None:
        return None
    first = checks.integer("seed", seed, 0)
    return list(range(first, first + count))


def _refuse_episode_options(
    options: Options[Game], given: Mapping[str, object], defaults: Options[Game]
) -> None:
    """Refuse the options that need more than a position, or that only an env can follow."""
    values = options.as_dict()
    for name, off in options.family.load("dynamics").UNSUPPORTED_OPTIONS.items():
        # An ID's default opponent is merely left out, but an ID's rule can't be.
        is_required = name in given or name in options.rules()
        if is_required and values[name] != off:
            raise ValueError(
                f"a Simulator can't have {name}={checks.brief(values[name])}: "
                "a position doesn't carry it"
            )
    for name in _ILLEGAL_ACTION_OPTIONS:
        if values[name] not in (getattr(defaults, name), "raise"):
            raise ValueError(f"a Simulator has no use for {name}: an illegal action always raises")
