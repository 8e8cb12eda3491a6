"""One step of a vector env, in the engine's own arrays: buffers, the step limit and resets."""

from collections.abc import Iterable
from itertools import starmap
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import brief_kernel, unsigned
from grid_envs.core.batch.engine import Engine, Observation
from grid_envs.core.batch.episode import COMMON_FLAGS, TERMINATED, TRUNCATED, Report
from grid_envs.core.rules.game import Game
from grid_envs.support.arrays import Bools, Bytes, Ints

_LARGEST_BLOCK = 30 * 2**20  # Freeing a block of over 32 MB has no effect on glibc. See `Stepper`.


class Endings(NamedTuple):
    """The games that a step ended, as they were before they were reset.

    The report's observations have a row for each of `games`. Its masks, flags and numbers have an
    entry for every game of the batch, which is 0 unless that game `ended`.
    """

    games: Ints
    report: Report
    ended: Bools

    def observations(self, engine: Engine[Game]) -> Iterable[Observation]:
        """Return the last observation of each of `games`, as a single env gives it."""
        boards = self.report.observations.reshape(-1, *engine.observation_shape)
        if not engine.options.mask_in_observation:
            return boards
        masks = self.report.masks.take(self.games, 0)
        pairs = zip(boards, masks, strict=True)
        return [{"observation": board, "action_mask": mask} for board, mask in pairs]


class Stepper:
    """Steps an engine into a new report each time, or with `copy=False` into `reused_report`."""

    def __init__(self, engine: Engine[Game], step_limit: int | None, copy: bool) -> None:
        self._engine = engine
        self._step_limit = step_limit
        report = engine.new_report()
        self._layouts = [(array.shape, array.dtype) for array in report]
        self.reused_report = None if copy else report
        # glibc hands each step's arrays back to the system, which is slow, unless it has once freed
        # a larger block. This block is never written to, so it costs no memory.
        np.empty(min(8 * sum(array.nbytes for array in report), _LARGEST_BLOCK), np.int8)
        self._unwanted_rewards = np.empty(engine.count, np.float64)

    def step(self, actions: Ints) -> Report:
        """Play checked actions. A game that was over is reset instead."""
        engine = self._engine
        report = self.reused_report or Report._make(starmap(np.empty, self._layouts))
        if self._step_limit is None:
            engine.step(actions, report)
        else:
            running = ~engine.over()
            engine.step(actions, report)
            engine.lengths[:] = (engine.lengths + 1) * running
            engine.episodes.truncated[engine.lengths >= self._step_limit] = True
            report.flags[TRUNCATED] = engine.episodes.truncated
        return report

    def truncate(self, games: Bools, last: Report | None) -> Report:
        """Truncate some games in place of a step, and report the others as they stand.

        :param last: The report of the engine that this one has replaced. The truncated episodes
            were played there, so their last observations and info come from it.
        """
        report = self.reused_report or self._engine.new_report()
        self._engine.episodes.truncated[games] = True
        self._engine.look(report)
        if last is not None:
            report.observations[games] = last.observations[games]
            report.masks[games] = last.masks[games]
            report.flags[COMMON_FLAGS:, games] = last.flags[COMMON_FLAGS:, games]
            report.numbers[:, games] = last.numbers[:, games]
        return report

    def restart_ended(self, report: Report) -> Endings | None:
        """Reset the games that a step ended. Their rows of the report change, but not rewards."""
        observations, masks, rewards, flags, numbers = report
        ended = flags[TERMINATED] | flags[TRUNCATED]
        games = ended.nonzero()[0]
        if not len(games):
            return None
        last_masks, last_flags, last_numbers = copy_info_of(report, games)
        last = Report(observations.take(games, 0), last_masks, rewards, last_flags, last_numbers)
        first = Report(observations, masks, self._unwanted_rewards, flags, numbers)
        self._engine.restart_ended(first, games)
        if self._step_limit is not None:
            self._engine.lengths[games] = 0
        return Endings(games, last, ended)


def copy_info_of(report: Report, games: Ints) -> tuple[Bytes, Bools, Ints]:
    """Return copies of a report's masks, flags and numbers, with 0 for all but `games`."""
    masks = np.zeros(report.masks.shape, np.int8)
    flags = np.zeros(report.flags.shape, np.bool_)
    numbers = np.zeros(report.numbers.shape, np.int64)
    _copy_games(games, report.masks, report.flags, report.numbers, masks, flags, numbers)
    return masks, flags, numbers


@brief_kernel
def _copy_games(
    games: Ints,
    masks: Bytes,
    flags: Bools,
    numbers: Ints,
    new_masks: Bytes,
    new_flags: Bools,
    new_numbers: Ints,
) -> None:
    for j in range(len(games)):
        game = unsigned(games[j])
        for action in range(masks.shape[1]):
            new_masks[game, action] = masks[game, action]
        for row in range(len(flags)):
            new_flags[row, game] = flags[row, game]
        for row in range(len(numbers)):
            new_numbers[row, game] = numbers[row, game]
