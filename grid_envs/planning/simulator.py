"""The simulator: any family's `Dynamics`, behind checks of everything that a user passes in."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.core.actions import checked_actions
from grid_envs.core.dynamics import Dynamics
from grid_envs.core.engine import Engine
from grid_envs.core.env import GridEnv, engine_of
from grid_envs.core.making import make_options
from grid_envs.core.options import Options
from grid_envs.core.turns import TurnOptions
from grid_envs.core.vector import GridVectorEnv
from grid_envs.errors import IllegalMoveError
from grid_envs.planning.keys import Hasher
from grid_envs.planning.states import States, positions_of, require_same_rules
from grid_envs.registry import FAMILIES, Family
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Floats, Ints, Words

_ONLY_IN_EPISODES = ("illegal", "illegal_reward", "max_stall")
_NO_OPPONENT = {"opponent": None, "seat": "random"}


class Simulator:
    """The rules of a game, as functions of batches of positions.

    No call changes its arguments, and the caller plays every seat. The attributes `players`,
    `observation_space`, `action_count` and `symmetries` describe one game.

    :param env_id: Any registered ID whose family offers a simulator.
    :param options: The ID's rule, observation and reward options. Those that need more than a
        position, such as `undo` and `opponent`, are refused.
    """

    def __init__(self, env_id: str, /, **options: object) -> None:
        game = make_options(env_id, **options)
        _refuse_episode_options(game, options, make_options(env_id))
        self._set_up(game)

    @classmethod
    def _of(cls, game: Options) -> Self:
        """The simulator of an env's options, less those that a position can't carry."""
        simulator = cls.__new__(cls)
        simulator._set_up(game)
        return simulator

    def _set_up(self, game: Options) -> None:
        self._options = game.as_dict() | _turned_off(game)
        self._vector_env = _family(game).load("vector_env")
        engine: Engine[Any] = self._vector_env.ENGINE.build(self._options)
        self._dynamics = dynamics_class(game)(engine)
        self._rules = _rules_of(engine.options)
        self.players: int = game.players
        self.action_count: int = engine.action_count
        self.observation_space = engine.observation_space()
        self.symmetries = engine.symmetries()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self._dynamics.engine.options,)

    # Making states.

    def initial(self, n: int, seed: int | None = None) -> States:
        """`n` new games: those that a vector env with no opponent deals from the same seed."""
        envs = self._vector_env(checks.integer("n", n, 1), **self._options)
        envs.reset(seed=seed)
        return self._states(self._dynamics.from_engine(envs.engine))

    def from_env(self, env: object) -> States:
        """The positions of a single or vector env with the same rules, wrapped or not.

        A position doesn't record that its episode was cut short or forfeited.
        """
        engine, inner = engine_of(env), getattr(env, "unwrapped", env)
        if isinstance(inner, GridEnv | GridVectorEnv):
            inner.require_reset("from_env")
        require_same_rules("the env is", _rules_of(engine.options), self._rules)
        return self._states(self._dynamics.from_engine(engine))

    def from_boards(self, boards: ArrayLike, seats: ArrayLike | None = None) -> States:
        """Any positions, finished ones too.

        :param boards: `(n, rows, cols)`, or one board, in the form of `env.unwrapped.board`.
        :param seats: Who moves, as one seat or `n`. Without it, the boards must tell whose turn
            it is; with it, any stone counts will do.
        """
        size = self._dynamics.engine.options.size
        grids = _integers(boards)
        if grids is None or grids.ndim not in (2, 3) or grids.shape[-2:] != size:
            raise ValueError(
                f"boards must be integers of shape (n, {size[0]}, {size[1]}), "
                f"not {checks.brief(boards)}"
            )
        grids = grids.reshape(-1, *size)
        movers = None if seats is None else self._checked_seats(seats, len(grids))
        return self._states(self._dynamics.from_boards(grids, movers))

    def concatenate(self, list_of_states: Iterable[States]) -> States:
        """One batch that holds the positions of several, in order."""
        parts = [self._positions(states) for states in list_of_states]
        return self._states(np.concatenate(parts)) if parts else self.initial(1, 0)[:0]

    # Moves and chance.

    def step(self, states: States, actions: ArrayLike) -> tuple[States, Floats]:
        """Play one action in each state. Return the afterstates and rewards `(n, players)`.

        No chance is drawn. A reward that depends on what chance does next, such as 2048's `loss`,
        is given as its exact mean over the outcomes. An illegal action or a finished game raises
        `IllegalMoveError`.
        """
        dynamics, before = self._dynamics, self._positions(states)
        moves = self._legal_actions(before, actions)
        after = dynamics.play(before, moves)
        if not dynamics.CHANCE or dynamics.pays_before_chance:
            return self._states(after), dynamics.rewards(before, moves, after)
        outcomes, parents, odds = self._outcomes(after)
        paid = dynamics.rewards(before.take(parents, axis=0), moves[parents], outcomes)
        rewards = np.zeros((len(before), self.players))
        np.add.at(rewards, parents, paid * odds[:, None])
        return self._states(after), rewards

    def outcomes(self, afterstates: States) -> tuple[States, Ints, Floats]:
        """Everything that chance may do next: `(states, parents, probabilities)`.

        `states[j]` follows `afterstates[parents[j]]` with a probability above 0, and `parents` is
        in rising order. In a game without chance, each position is its own only outcome.
        """
        positions, parents, odds = self._outcomes(self._positions(afterstates))
        return self._states(positions), parents, odds

    def sample(self, afterstates: States, rng: np.random.Generator) -> States:
        """One outcome of each afterstate, drawn from a NumPy `Generator`."""
        positions = self._positions(afterstates)
        if not isinstance(rng, np.random.Generator):
            raise TypeError(f"rng must come from np.random.default_rng, not be {checks.brief(rng)}")
        if not self._dynamics.CHANCE:
            return self._states(positions.copy())
        running = self._odds(positions).cumsum(1)
        # The first outcome whose running sum reaches a draw from (0, total] has odds above 0.
        drawn = (1 - rng.random(len(positions))) * running[:, -1]
        chosen = (running < drawn[:, None]).sum(1, dtype=np.int64)
        return self._states(self._dynamics.resolve(positions, chosen))

    # Reading states.

    def observe(self, states: States) -> Any:
        """The observation of the seat to move: an array `(n, ...)`, or a dict as in the env."""
        return self._observe(self._positions(states))

    def masks(self, states: States) -> Bools:
        """Which actions are legal, `(n, actions)`. As in an env, all are once a game is over."""
        return self._dynamics.shown_masks(self._positions(states))

    def terminated(self, states: States) -> Bools:
        """Which games are over, `(n,)`."""
        return self._dynamics.terminated(self._positions(states))

    def seats(self, states: States) -> Ints:
        """The seat to move, `(n,)`."""
        return self._dynamics.seats(self._positions(states))

    def boards(self, states: States) -> Array:
        """The boards, `(n, rows, cols)`, in the form of `env.unwrapped.board`."""
        return self._dynamics.boards(self._positions(states))

    def keys(self, states: States, symmetric: bool = False) -> Words:
        """A uint64 hash of each board and its seat to move, the same in every process.

        With `symmetric`, a position has the same key as all its rotations and reflections.
        """
        symmetric = checks.flag("symmetric", symmetric)
        return self._hasher.keys(self.boards(states), self.seats(states), symmetric)

    # Internals, which the search shares.

    @functools.cached_property
    def _hasher(self) -> Hasher:
        return Hasher(self.symmetries)

    def _states(self, positions: Array) -> States:
        return States(self._rules, positions)

    def _positions(self, states: States) -> Array:
        return self._dynamics.adopt(positions_of(states, self._rules))

    def _observe(self, positions: Array) -> Any:
        engine = self._dynamics.engine
        seen = self._dynamics.observe(positions).reshape(len(positions), *engine.observation_shape)
        if engine.options.mask_in_observation:
            masks = self._dynamics.shown_masks(positions)
            return {"observation": seen, "action_mask": masks.view(np.int8)}
        return seen

    def _odds(self, afterstates: Array) -> Floats:
        odds = self._dynamics.odds(afterstates)
        if len(stuck := np.flatnonzero(~odds.any(1))):
            raise ValueError(f"state {stuck[0]} is no afterstate: chance can do nothing in it")
        return odds

    def _outcomes(self, afterstates: Array) -> tuple[Array, Ints, Floats]:
        if not self._dynamics.CHANCE:
            count = len(afterstates)
            return afterstates.copy(), np.arange(count, dtype=np.int64), np.ones(count)
        odds = self._odds(afterstates)
        parents, outcomes = (np.ascontiguousarray(each, np.int64) for each in np.nonzero(odds))
        positions = self._dynamics.resolve(afterstates.take(parents, axis=0), outcomes)
        return positions, parents, odds[parents, outcomes]

    def _legal_actions(self, positions: Array, actions: ArrayLike) -> Ints:
        moves = checked_actions(actions, len(positions), self.action_count)
        legal = self._dynamics.masks(positions)[np.arange(len(moves)), moves]
        if not legal.all():
            state = int(legal.argmin())
            if self._dynamics.terminated(positions)[state]:
                raise IllegalMoveError(f"state {state} is a finished game: it has no moves")
            raise IllegalMoveError(f"action {moves[state]} is illegal in state {state}")
        return moves

    def _checked_seats(self, seats: ArrayLike, count: int) -> Ints:
        given = _integers(seats)
        fits = given is not None and given.shape in ((), (count,))
        if given is None or not fits or ((given < 0) | (given >= self.players)).any():
            raise ValueError(
                f"seats must be one integer, or {count}, from 0 to {self.players - 1}, "
                f"not {checks.brief(seats)}"
            )
        return np.full(count, given, np.int64)


def _integers(values: ArrayLike) -> Array | None:
    try:
        array = np.asarray(values)
    except ValueError:  # Ragged nesting.
        return None
    return array if array.dtype.kind in "iu" else None


def _family(game: Options) -> Family:
    if game.FAMILY not in FAMILIES:
        raise ValueError("planning is not offered for this game: it belongs to no family")
    return FAMILIES[game.FAMILY]


def dynamics_class(game: Options) -> type[Dynamics[Any]]:
    found: type[Dynamics[Any]] = _family(game).load("simulator", "planning")
    return found


def _rules_of(game: Options) -> dict[str, object]:
    return {"family": game.FAMILY, **game.game()}


def _turned_off(game: Options) -> dict[str, object]:
    """The options that a position can't carry, each with the only value that will do."""
    of_turns = _NO_OPPONENT if isinstance(game, TurnOptions) else {}
    return {**dynamics_class(game).CANT_CARRY, **of_turns}


def _refuse_episode_options(game: Options, given: Mapping[str, object], defaults: Options) -> None:
    for name, off in _turned_off(game).items():
        # An ID's own opponent is merely left out, but a rule such as its undo can't be.
        if (name in given or name in game.game()) and getattr(game, name) != off:
            raise ValueError(
                f"a Simulator can't have {name}={checks.brief(getattr(game, name))}: "
                "a position doesn't carry it"
            )
    for name in _ONLY_IN_EPISODES:
        if getattr(game, name) not in (getattr(defaults, name), "raise"):
            raise ValueError(f"a Simulator has no use for {name}: an illegal action always raises")
