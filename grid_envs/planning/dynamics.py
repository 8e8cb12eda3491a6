"""What moves and chance do to positions, and what they pay. The simulator and search share it."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Generic

import numpy as np

from grid_envs.compiled.jit import inline, kernel, subroutine
from grid_envs.compiled.memory import copy_bytes, stack_array
from grid_envs.core.batch.custom_rewards import CustomRewards
from grid_envs.core.batch.episode import shaping
from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import defines
from grid_envs.core.rules.options import MAX_PLAYERS, GameT, Options
from grid_envs.core.rules.position import ENDED, PHASE, TO_MOVE, TO_RESOLVE, TURN
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.assumptions import forced_move_fault, require_repeatable
from grid_envs.errors import IllegalMoveError
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct


class Dynamics(Generic[GameT]):
    """A game's rules and rewards, on batches of a `Rulebook`'s positions.

    A step is a move and then, if the game says so, an outcome of chance. Between the two lies an
    afterstate. No method changes its arguments.

    :param guide: One of the game's `OPPONENTS`, if a search is to ask it for moves.
    """

    CANT_CARRY: ClassVar[Mapping[str, object]] = {"opponent": None, "seat": "random"}
    """The options that need more than a position, with the value that turns each off."""

    def __init__(self, options: Options[GameT], guide: str | None = None) -> None:
        self.options = options.changed(**{**self.CANT_CARRY, "opponent": guide})
        self.rulebook = Rulebook(self.options)
        self.rulebook.rules  # noqa: B018 (rules that don't compile are refused now, not in a search)
        self.custom_rewards = CustomRewards(self.options)
        require_repeatable(self.options.game)
        self.guide = self.rulebook.method(guide) if guide else None
        # Whether only the outcome pays, so that nothing beats a win.
        self.is_decisive = options.reward_terms == ({"outcome": 1}, []) and not options.shaping

    @functools.cached_property
    def has_forced_move(self) -> bool:
        """Whether the game has its own `forced_move`, and that has stood its test."""
        game = self.options.game
        return defines(game, "forced_move") and forced_move_fault(game) is None

    @staticmethod
    def for_playing(trained: Options[GameT]) -> Mapping[str, object]:
        """Options that the `mcts` agent changes, if its model was trained with the given ones."""
        return {}

    def step(self, before: Bytes, actions: Ints) -> tuple[Bytes, Floats]:
        """The afterstates of legal moves, and each seat's mean reward over what chance may do."""
        after, rewards = self._advance(before, actions)
        if self.custom_rewards.has_functions or self._chance_gives_rewards:
            ends, parents, odds, paid = self.outcomes(after)
            if self.custom_rewards.has_functions:
                paid += self.custom_reward(before.take(parents, 0), actions[parents], ends)
            np.add.at(rewards, parents, paid * odds[:, None])
        return after, rewards

    def outcomes(self, afterstates: Bytes) -> tuple[Bytes, Ints, Floats, Floats]:
        """Every position that chance may lead to, with its parent, probability and rewards."""
        due, odds = self._odds(afterstates)
        parents, outcomes = (each.astype(np.int64) for each in np.nonzero(odds))
        ends, paid = self._advance(due.take(parents, 0), outcomes, only_chance=True)
        return ends, parents, odds[parents, outcomes], paid

    def sample(self, afterstates: Bytes, rng: np.random.Generator) -> Bytes:
        """One outcome of each afterstate."""
        if not self.rulebook.outcomes:
            return afterstates.copy()
        due, odds = self._odds(afterstates)
        running = odds.cumsum(1)
        # The first outcome whose running sum reaches a draw from (0, total] has odds above 0.
        drawn = (1 - rng.random(len(due))) * running[:, -1]
        outcomes = (running < drawn[:, None]).sum(1, dtype=np.int64)
        return self._advance(due, outcomes, only_chance=True)[0]

    def require_moves(self, positions: Bytes) -> None:
        """Refuse positions in which no seat is to move."""
        if len(idle := np.flatnonzero(positions[:, PHASE] != TO_MOVE)):
            ended = positions[idle[0], PHASE] == ENDED
            why = "a finished game: it has no moves" if ended else "an afterstate: chance is next"
            raise IllegalMoveError(f"state {idle[0]} is {why}")

    def masks(self, positions: Bytes) -> Bools:
        """The masks as an env shows them: a finished game allows everything."""
        masks: Bools = self.rulebook.fields(positions)["legal"].copy()
        masks[positions[:, PHASE] == ENDED] = True
        return masks

    def observe(self, positions: Bytes) -> Any:
        """The observations of the seats to move, in the form of the env's."""
        seen = self.rulebook.observe(positions, positions[:, TURN])
        if self.options.mask_in_observation:
            return {"observation": seen, "action_mask": self.masks(positions).view(np.int8)}
        return seen

    def custom_reward(self, before: Bytes, actions: Ints, after: Bytes) -> Floats:
        """What users' functions pay each seat for whole steps. A reward goes to the mover."""
        custom_rewards, movers = self.custom_rewards, before[:, TURN].astype(np.int64)
        paid = np.zeros((len(before), self.options.players))
        if len(paid) and self.options.shaping_terms.functions:
            paid += custom_rewards.shaping(self._potentials(before), self._potentials(after))
        if len(paid) and self.options.reward_terms.functions:
            boards, results = self._seen_by(before, movers), self._seen_by(after, movers)
            info = functools.partial(self._info, after)
            paid[np.arange(len(paid)), movers] += custom_rewards.rewards(
                boards, actions, results, info
            )
        return paid

    @property
    def _chance_gives_rewards(self) -> bool:
        """Whether the named rewards of a step may depend on its outcome."""
        return self.rulebook.outcomes > 0

    def _info(self, positions: Bytes) -> dict[str, Array]:
        """The `info` that an env would give a reward function."""
        masks, illegal = self.masks(positions).view(np.int8), np.zeros(len(positions), np.bool_)
        return {
            "action_mask": masks,
            "illegal": illegal,
            **self._facts(self.rulebook.fields(positions)),
        }

    def _facts(self, fields: Array) -> dict[str, Array]:
        seats, winners = fields["turn"].astype(np.int64), fields["winner"].astype(np.int64)
        alone = {"score": fields["scores"][:, 0].copy()} if self.options.players == 1 else {}
        return {"seat": seats, "winner": winners, **alone}

    def _advance(
        self, before: Bytes, choices: Ints, only_chance: bool = False
    ) -> tuple[Bytes, Floats]:
        after, paid = np.empty_like(before), np.zeros((len(before), self.options.players))
        rules, gamma = self.rulebook.rules, self.options.discount
        with self.rulebook.naming_faults():
            _advance_each(rules, gamma, before, choices, only_chance, after, paid)
        return after, paid

    def _odds(self, afterstates: Bytes) -> tuple[Bytes, Floats]:
        """The positions that chance acts on, and its odds. Any other has one sure outcome."""
        odds = np.zeros((len(afterstates), max(self.rulebook.outcomes, 1)))
        with self.rulebook.naming_faults():
            _fill_odds(self.rulebook.rules, afterstates, odds)
        return afterstates, odds

    def _potentials(self, positions: Bytes) -> Floats:
        seats = np.tile(np.arange(self.options.players), (len(positions), 1))
        seen_by = functools.partial(self._seen_by, positions)
        return self.custom_rewards.potentials(seen_by, seats, positions[:, PHASE] == ENDED)

    def _seen_by(self, positions: Bytes, seats: Ints) -> Array:
        if "board" not in self.options.game.OBSERVATIONS:
            return self.rulebook.shown(positions)
        return self._board_book.observe(self._board_book.adopt(positions), seats)

    @functools.cached_property
    def _board_book(self) -> Rulebook[GameT]:
        return Rulebook(self.options.changed(observation="board"))


@subroutine
def advance(rules: Struct, gamma: float, position: Bytes, choice: int, paid: Floats) -> None:
    """Make a move in place, or an outcome if chance is due, and say what the named terms pay.

    The shaping of a step with chance is paid in two halves, as if its afterstate had no potential.
    """
    mover = position[TURN] if position[PHASE] == TO_MOVE else at.NOBODY
    before = stack_array(MAX_PLAYERS, np.float64)
    for seat in range(rules.players * (rules.shaping_count > 0)):
        before[seat] = _potential(rules, position, seat)
    if mover == at.NOBODY:
        at.resolve(rules, position, choice, paid)
    else:
        at.play(rules, position, choice, paid)
    for seat in range(rules.players):
        paid[seat] = at.named_reward(rules, position, seat, paid[seat], seat == mover)
        if rules.shaping_count:
            paid[seat] += shaping(gamma, before[seat], _potential(rules, position, seat), False)


@inline
def copy_position(target: Bytes, source: Bytes) -> None:
    copy_bytes(target.ctypes.data, source.ctypes.data, len(source))


@inline
def _potential(rules: Struct, position: Bytes, seat: int) -> float:
    return 0.0 if position[PHASE] == TO_RESOLVE else at.potential(rules, position, seat)


@kernel
def _advance_each(
    rules: Struct,
    gamma: float,
    before: Bytes,
    choices: Ints,
    only_chance: bool,
    after: Bytes,
    paid: Floats,
) -> None:
    for i in range(len(before)):
        copy_position(after[i], before[i])
        if before[i, PHASE] == TO_RESOLVE or not only_chance:
            advance(rules, gamma, after[i], choices[i], paid[i])


@kernel
def _fill_odds(rules: Struct, positions: Bytes, odds: Floats) -> None:
    for i in range(len(positions)):
        if positions[i, PHASE] == TO_RESOLVE:
            at.fill_odds(rules, positions[i], odds[i])
        else:
            odds[i, 0] = 1.0
