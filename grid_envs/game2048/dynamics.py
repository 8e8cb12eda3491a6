"""2048's rules on bare positions, for the simulator.

A position is one int8 row: the board's exponents, then the eight bytes of the score. Outcome
`2 * cell` of an afterstate is a 2 on that cell, and `2 * cell + 1` is a 4.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.dynamics import Dynamics
from grid_envs.core.options import Options
from grid_envs.game2048 import moves, observations, rewards
from grid_envs.game2048.boards import to_exponents, to_exponents_at_once, to_tiles
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.moves import Table
from grid_envs.game2048.rules import DIRECTIONS, EMPTY, top_exponent
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct

_SCORE_BYTES = 8


class Dynamics2048(Dynamics[Engine2048]):
    CANT_CARRY: ClassVar = {"undo": False}
    CHANCE = True
    CHANCE_TERMS = ("new_max_tile", "loss")

    @staticmethod
    def for_playing(trained: Options) -> Mapping[str, object]:
        # A target cuts off the rewards to come, so a search would dodge it unless it pays.
        return {} if "win" in trained.reward_terms.named else {"target": None}

    def from_engine(self, engine: Engine2048) -> Bytes:
        return _join(engine.batch.boards, engine.batch.scores)

    def from_boards(self, boards: Array, seats: Ints | None) -> Bytes:
        options = self.engine.options
        exponents = to_exponents_at_once(boards, options)
        if exponents is None:
            exponents = np.empty((len(boards), options.cells), np.int8)
            for index, board in enumerate(boards):
                try:
                    exponents[index] = to_exponents(board, options)
                except ValueError as error:
                    raise ValueError(f"board {index}: {error}") from None
        return _join(exponents, np.zeros(len(boards), np.int64))

    def play(self, positions: Bytes, actions: Ints) -> Bytes:
        boards, scores = _exponents(positions), _scores(positions)
        _slide(self.engine.rules, self.engine.table, boards, actions, scores)
        return _join(boards, scores)

    def odds(self, afterstates: Bytes) -> Floats:
        odds = np.empty((len(afterstates), 2 * self.engine.options.cells))
        _fill_odds(self.engine.options.four_probability, afterstates, odds)
        return odds

    def resolve(self, afterstates: Bytes, outcomes: Ints) -> Bytes:
        positions = afterstates.copy()
        positions[np.arange(len(outcomes)), outcomes >> 1] = 1 + (outcomes & 1)
        return positions

    def pay(self, before: Bytes, actions: Ints, after: Bytes) -> Floats:
        paid, boards = np.empty((len(after), 1)), (_exponents(before), _exponents(after))
        _pay(self.engine.rules, self.engine.table, *boards, actions, paid)
        return paid

    def potentials(self, positions: Bytes) -> Floats:
        boards, worths = _exponents(positions), np.empty(len(positions))
        tops = boards.max(1).astype(np.int64)
        rewards.fill_potentials(self.engine.rules, self.engine.table, boards, tops, worths)
        return worths[:, None]

    def info(self, positions: Bytes) -> dict[str, Array]:
        tops = _exponents(positions).max(1).astype(np.int64)
        won = tops >= self.engine.rules["goal"]
        return {"score": _scores(positions), "max_tile": 1 << tops, "won": won}

    def observe(self, positions: Bytes) -> Array:
        seen = self.new_observations(len(positions))
        observations.observe_all(self.engine.rules, self.engine.table, _exponents(positions), seen)
        return seen

    def masks(self, positions: Bytes) -> Bools:
        masks = np.empty((len(positions), DIRECTIONS), np.bool_)
        _fill_masks(self.engine.rules, self.engine.table, _exponents(positions), masks)
        return masks

    def terminated(self, positions: Bytes) -> Bools:
        return np.asarray(self.masks(positions).view(np.uint32)[:, 0] == 0)  # Quicker than `any`.

    def boards(self, positions: Bytes) -> Ints:
        return to_tiles(_exponents(positions)).reshape(-1, *self.engine.options.size)


def _join(boards: Bytes, scores: Ints) -> Bytes:
    return np.concatenate([boards, scores[:, None].view(np.int8)], axis=1)


def _exponents(positions: Bytes) -> Bytes:
    return positions[:, :-_SCORE_BYTES].copy()


def _scores(positions: Bytes) -> Ints:
    return positions[:, -_SCORE_BYTES:].copy().view(np.int64).reshape(-1)


@inline
def _legal(rules: Struct, table: Table, boards: Bytes, i: int) -> int:
    """A bit for each legal direction. With none, the game is over."""
    return 0 if moves.has_won(rules, boards, i) else moves.legal_directions(rules, table, boards, i)


@kernel
def _fill_masks(rules: Struct, table: Table, boards: Bytes, masks: Bools) -> None:
    for i in range(len(boards)):
        bits = _legal(rules, table, boards, i)
        for direction in range(DIRECTIONS):
            masks[i, direction] = (bits >> direction) & 1


@kernel
def _slide(rules: Struct, table: Table, boards: Bytes, actions: Ints, scores: Ints) -> None:
    for i in range(len(boards)):
        scores[i] += moves.afterstate(rules, table, boards, i, actions[i], boards, i)[0]


@kernel
def _fill_odds(four_probability: float, positions: Bytes, odds: Floats) -> None:
    cells = odds.shape[1] // 2
    for i in range(len(positions)):
        empty = 0
        for cell in range(cells):
            empty += positions[i, cell] == EMPTY
        each = 1 / max(empty, 1)
        for cell in range(cells):
            here = each * (positions[i, cell] == EMPTY)
            odds[i, 2 * cell] = here * (1 - four_probability)
            odds[i, 2 * cell + 1] = here * four_probability


@kernel
def _pay(
    rules: Struct, table: Table, before: Bytes, after: Bytes, actions: Ints, paid: Floats
) -> None:
    """It slides `before` again, in place, to see what merged."""
    for i in range(len(after)):
        old_top, old_empty = top_exponent(before[i]), moves.empty_cells(table, before, i)
        gain, _ = moves.afterstate(rules, table, before, i, actions[i], before, i)
        merges = moves.empty_cells(table, before, i) - old_empty
        top, over = top_exponent(after[i]), _legal(rules, table, after, i) == 0
        paid[i, 0] = rewards.move_reward(rules, gain, merges, old_top, top, over)
