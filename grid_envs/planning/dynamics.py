"""A game's transitions and rewards on batches of positions, for the simulator and the search."""

import functools
from collections.abc import Mapping
from typing import ClassVar, Generic

import numpy as np

from grid_envs.compiled.jit import inline, kernel, subroutine
from grid_envs.compiled.memory import copy_bytes, stack_array
from grid_envs.core.batch.custom_rewards import CustomRewards
from grid_envs.core.batch.engine import Observation
from grid_envs.core.batch.episode import shaping
from grid_envs.core.rules.game import defines
from grid_envs.core.rules.options import MAX_PLAYERS, GameT, Options
from grid_envs.core.rules.position import (
    ENDED,
    PHASE,
    TO_MOVE,
    TO_RESOLVE,
    TURN,
    fill_odds,
    named_reward,
    play,
    potential,
    resolve,
)
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.assumptions import forced_move_fault, require_repeatable
from grid_envs.errors import IllegalMoveError
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct


class Dynamics(Generic[GameT]):
    """A game's rules and rewards, on batches of a `Rulebook`'s positions.

    A step is a move and then, if the game says so, an outcome of chance. Between the two lies an
    afterstate. No method changes its arguments. A family may name a subclass as its `dynamics`.

    :param guide: One of the game's `OPPONENTS`, if a search is to ask it for moves.
    :ivar is_decisive: Whether the game's outcome is the only reward, so that nothing beats a win.
    """

    UNSUPPORTED_OPTIONS: ClassVar[Mapping[str, object]] = {"opponent": None, "seat": "random"}
    """The options that need more than a position, with the value that turns each off."""

    def __init__(self, options: Options[GameT], guide: str | None = None) -> None:
        self.options = options.changed(**{**self.UNSUPPORTED_OPTIONS, "opponent": guide})
        self.rulebook = Rulebook(self.options)
        self.rulebook.rules  # noqa: B018 (rules that don't compile are refused now, not in a search)
        self.custom_rewards = CustomRewards(self.options)
        require_repeatable(self.options.game)
        self.guide = self.rulebook.method(guide) if guide else None
        terms = options.reward_terms
        has_other_rewards = bool(terms.functions or options.shaping)
        self.is_decisive = terms.named == {"outcome": 1} and not has_other_rewards

    @functools.cached_property
    def has_forced_move(self) -> bool:
        """Whether the game has its own `forced_move`, and a test of that method found no fault."""
        game = self.options.game
        return defines(game, "forced_move") and forced_move_fault(game) is None

    def step(self, before: Bytes, actions: Ints) -> tuple[Bytes, Floats]:
        """The afterstates of legal moves, and each seat's mean reward over what chance may do."""
        after, rewards = self._advance(before, actions)
        if self.custom_rewards.has_functions or self.chance_gives_rewards:
            results, parents, odds, outcome_rewards = self.outcomes(after)
            if self.custom_rewards.has_functions:
                repeated = before.take(parents, axis=0)
                outcome_rewards += self.custom_reward(repeated, actions[parents], results)
            np.add.at(rewards, parents, outcome_rewards * odds[:, None])
        return after, rewards

    def outcomes(self, afterstates: Bytes) -> tuple[Bytes, Ints, Floats, Floats]:
        """Every position that chance may lead to, with its parent, probability and rewards."""
        chance_positions, odds = self.chance_odds(afterstates)
        parents, outcomes = (indices.astype(np.int64) for indices in np.nonzero(odds))
        repeated = chance_positions.take(parents, axis=0)
        results, rewards = self._advance(repeated, outcomes, only_chance=True)
        return results, parents, odds[parents, outcomes], rewards

    def sample(self, afterstates: Bytes, rng: np.random.Generator) -> Bytes:
        """One outcome of each afterstate."""
        if not self.rulebook.outcomes:
            return afterstates.copy()
        chance_positions, odds = self.chance_odds(afterstates)
        cumulative = odds.cumsum(axis=1)
        # The threshold lies in (0, total], so the first outcome to reach it has odds above 0.
        thresholds = (1 - rng.random(len(odds))) * cumulative[:, -1]
        outcomes = (cumulative < thresholds[:, None]).sum(axis=1, dtype=np.int64)
        results, _ = self._advance(chance_positions, outcomes, only_chance=True)
        return results

    def require_moves(self, positions: Bytes) -> None:
        """Refuse positions in which no seat is to move."""
        without_moves = np.flatnonzero(positions[:, PHASE] != TO_MOVE)
        if len(without_moves) == 0:
            return
        first = without_moves[0]
        if positions[first, PHASE] == ENDED:
            raise IllegalMoveError(f"state {first} is a finished game: it has no moves")
        raise IllegalMoveError(f"state {first} is an afterstate: chance is next")

    def masks(self, positions: Bytes) -> Bools:
        """The masks as an env shows them: a finished game allows everything."""
        masks: Bools = self.rulebook.fields(positions)["legal"].copy()
        masks[positions[:, PHASE] == ENDED] = True
        return masks

    def observe(self, positions: Bytes) -> Array:
        """The observations of the seats to move, without their masks."""
        return self.rulebook.observe(positions, positions[:, TURN])

    def observe_as_env(self, positions: Bytes) -> Observation:
        """Like `observe`, but as an env's dict under the option `mask_in_observation`."""
        observations = self.observe(positions)
        if self.options.mask_in_observation:
            return {"observation": observations, "action_mask": self.masks(positions).view(np.int8)}
        return observations

    def custom_reward(self, before: Bytes, actions: Ints, after: Bytes) -> Floats:
        """Each seat's reward from users' functions, for whole steps.

        A shaping function rewards every seat, and a reward function only the seat that moved.
        """
        rewards = np.zeros((len(before), self.options.players))
        if len(before) == 0:
            return rewards
        if self.options.shaping_terms.functions:
            potentials_before = self._potentials(before)
            rewards += self.custom_rewards.shaping(potentials_before, self._potentials(after))
        if self.options.reward_terms.functions:
            movers = before[:, TURN].astype(np.int64)
            rewards[np.arange(len(before)), movers] += self.custom_rewards.rewards(
                self._boards_seen_by(before, movers),
                actions,
                self._boards_seen_by(after, movers),
                functools.partial(self._info, after),
            )
        return rewards

    # What a family's subclass may override, besides `UNSUPPORTED_OPTIONS` and `step`.

    @staticmethod
    def goals_switched_off(trained: Options[GameT]) -> Mapping[str, object]:
        """The options that end a game at an unrewarded goal, with the values that turn them off.

        A search would avoid such a goal. 2048 gives `{"target": None}`, unless a win is rewarded.
        """
        return {}

    @property
    def chance_gives_rewards(self) -> bool:
        """Whether a step's named reward terms may depend on its outcome of chance."""
        return self.rulebook.outcomes > 0

    @property
    def forced_move_for_models(self) -> str:
        """The game's method that a search with a model asks for forced moves.

        Beside a call of a model, it can afford more work than a move of a playout can.
        """
        return "forced_move"

    def varied_openings(self, openings: Bytes, rng: np.random.Generator) -> Bytes:
        """The positions that self-play is to begin from, given the game's random openings."""
        return openings

    def game_info(self, fields: Array) -> dict[str, Array]:
        """The entries of an env's `info` that describe the game, from `Rulebook.fields`."""
        info = {
            "seat": fields["turn"].astype(np.int64),
            "winner": fields["winner"].astype(np.int64),
        }
        if self.options.players == 1:
            info["score"] = fields["scores"][:, 0].copy()
        return info

    def chance_odds(self, afterstates: Bytes) -> tuple[Bytes, Floats]:
        """The positions that chance acts on, and the odds of its outcomes in each.

        A position in which chance is not next has one sure outcome, which changes nothing.
        """
        odds = np.zeros((len(afterstates), max(self.rulebook.outcomes, 1)))
        with self.rulebook.naming_faults():
            _fill_odds_each(self.rulebook.rules, afterstates, odds)
        return afterstates, odds

    # Internals.

    def _advance(
        self, before: Bytes, choices: Ints, only_chance: bool = False
    ) -> tuple[Bytes, Floats]:
        """`advance` on copies. `only_chance` leaves the positions where chance isn't next alone."""
        after = np.empty_like(before)
        rewards = np.zeros((len(before), self.options.players))
        gamma = self.options.discount
        with self.rulebook.naming_faults():
            _advance_each(self.rulebook.rules, gamma, before, choices, only_chance, after, rewards)
        return after, rewards

    def _info(self, positions: Bytes) -> dict[str, Array]:
        """The `info` that an env would give a reward function."""
        return {
            "action_mask": self.masks(positions).view(np.int8),
            "illegal": np.zeros(len(positions), np.bool_),
            **self.game_info(self.rulebook.fields(positions)),
        }

    def _potentials(self, positions: Bytes) -> Floats:
        """Each seat's potential under users' shaping functions."""
        seats = np.tile(np.arange(self.options.players), (len(positions), 1))
        seen_by = functools.partial(self._boards_seen_by, positions)
        return self.custom_rewards.potentials(seen_by, seats, positions[:, PHASE] == ENDED)

    def _boards_seen_by(self, positions: Bytes, seats: Ints) -> Array:
        """The boards as users' functions get them."""
        if "board" not in self.options.game.OBSERVATIONS:
            return self.rulebook.shown(positions)
        return self._board_rulebook.observe(self._board_rulebook.adopt(positions), seats)

    @functools.cached_property
    def _board_rulebook(self) -> Rulebook[GameT]:
        return Rulebook(self.options.changed(observation="board"))


@subroutine
def advance(rules: Struct, gamma: float, position: Bytes, choice: int, rewards: Floats) -> None:
    """Make a move in place, or an outcome if chance is next, and fill in each seat's reward.

    The rewards are those of the named terms, shaping included. The shaping of a step with chance
    comes in two halves, as if the afterstate had a potential of 0.
    """
    is_move = position[PHASE] == TO_MOVE
    mover = position[TURN]
    has_shaping = rules.shaping_count > 0
    potentials_before = stack_array(MAX_PLAYERS, np.float64)
    if has_shaping:
        for seat in range(rules.players):
            potentials_before[seat] = _potential(rules, position, seat)
    if is_move:
        play(rules, position, choice, rewards)
    else:
        resolve(rules, position, choice, rewards)
    for seat in range(rules.players):
        has_moved = is_move and seat == mover
        rewards[seat] = named_reward(rules, position, seat, rewards[seat], has_moved)
        if has_shaping:
            potential_after = _potential(rules, position, seat)
            rewards[seat] += shaping(gamma, potentials_before[seat], potential_after, False)


@inline
def copy_position(target: Bytes, source: Bytes) -> None:
    copy_bytes(target.ctypes.data, source.ctypes.data, len(source))


@inline
def _potential(rules: Struct, position: Bytes, seat: int) -> float:
    return 0.0 if position[PHASE] == TO_RESOLVE else potential(rules, position, seat)


@kernel
def _advance_each(
    rules: Struct,
    gamma: float,
    before: Bytes,
    choices: Ints,
    only_chance: bool,
    after: Bytes,
    rewards: Floats,
) -> None:
    for i in range(len(before)):
        copy_position(after[i], before[i])
        if before[i, PHASE] == TO_RESOLVE or not only_chance:
            advance(rules, gamma, after[i], choices[i], rewards[i])


@kernel
def _fill_odds_each(rules: Struct, positions: Bytes, odds: Floats) -> None:
    for i in range(len(positions)):
        if positions[i, PHASE] == TO_RESOLVE:
            fill_odds(rules, positions[i], odds[i])
        else:
            odds[i, 0] = 1.0
