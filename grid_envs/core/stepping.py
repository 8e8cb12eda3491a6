"""One step of a vector env, in the engine's own arrays: buffers, the step limit and restarts."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from grid_envs.compiled.jit import brief_kernel
from grid_envs.core.engine import Engine
from grid_envs.core.episode import TERMINATED, TRUNCATED, Report
from grid_envs.support.arrays import Bools, Bytes, Ints

_SMALL_REPORT = 64 * 1024  # Up to so many bytes, copying a report beats passing a new one.


class Endings(NamedTuple):
    """The games that a step ended, as they were before they restarted.

    The report's observations have a row for each of `games`. Its masks, flags and counts have an
    entry for every game of the batch, which is 0 unless that game `ended`.
    """

    games: Ints
    report: Report
    ended: Bools

    def observations(self, engine: Engine[Any]) -> Iterable[Any]:
        """The last observation of each of `games`, as a single env gives it."""
        boards = self.report.observations.reshape(-1, *engine.observation_shape)
        if not engine.options.mask_in_observation:
            return boards
        masks = self.report.masks.take(self.games, 0)
        pairs = zip(boards, masks, strict=True)
        return [{"observation": board, "action_mask": mask} for board, mask in pairs]


class Stepper:
    """Steps an engine into reports that the caller may keep.

    With `copy=False`, every report has the same array of observations.
    """

    def __init__(self, engine: Engine[Any], step_limit: int | None, copy: bool) -> None:
        self._engine = engine
        self._step_limit = step_limit
        self._copy = copy
        self._raises = engine.options.illegal == "raise"
        self._actions = np.zeros(engine.count, np.int64)
        self._report = report = engine.new_report()
        copied = sum(array.nbytes for array in report) - (0 if copy else report.observations.nbytes)
        self._pinned = engine.threads == 1 and copied <= _SMALL_REPORT
        if self._pinned:
            engine.pin(self._actions, report)

    def step(self, actions: Ints) -> Report:
        """Play checked actions. A game that was over restarts instead."""
        engine = self._engine
        restarting = None if self._step_limit is None else engine.over()
        if self._pinned:
            if self._raises:
                engine.refuse_illegal(actions)
            self._actions[:] = actions
            engine.step_pinned()
            observations, masks, rewards, flags, counts = self._report
            if self._copy:
                observations = observations.copy()
            report = Report(observations, masks.copy(), rewards.copy(), flags.copy(), counts.copy())
        else:
            report = engine.new_report()
            if not self._copy:
                report = report._replace(observations=self._report.observations)
            engine.step(actions, report)
        if restarting is not None and self._step_limit is not None:
            truncated = engine.episodes.truncated
            _count_steps(engine.lengths, restarting, self._step_limit, truncated, report.flags)
        return report

    def restart_ended(self, report: Report) -> Endings | None:
        """Deal new games where a step ended any. Their rows change, but for the rewards."""
        ended = report.flags[TERMINATED] | report.flags[TRUNCATED]
        games = ended.nonzero()[0].astype(np.int64, copy=False)
        if not len(games):
            return None
        masks, flags, counts = info_rows(report, games)
        last = Report(report.observations.take(games, 0), masks, report.rewards, flags, counts)
        unwanted_rewards = self._report.rewards
        self._engine.restart_ended(
            Report(
                report.observations, report.masks, unwanted_rewards, report.flags, report.counts
            ),
            games,
        )
        if self._step_limit is not None:
            self._engine.lengths[games] = 0
        return Endings(games, last, ended)


def info_rows(report: Report, games: Ints) -> tuple[Bytes, Bools, Ints]:
    """New masks, flags and counts, which are the report's for `games` and 0 for the others."""
    masks = np.zeros(report.masks.shape, np.int8)
    flags, counts = np.zeros(report.flags.shape, np.bool_), np.zeros(report.counts.shape, np.int64)
    _copy_games(games, report.masks, report.flags, report.counts, masks, flags, counts)
    return masks, flags, counts


@brief_kernel
def _copy_games(
    games: Ints,
    masks: Bytes,
    flags: Bools,
    counts: Ints,
    new_masks: Bytes,
    new_flags: Bools,
    new_counts: Ints,
) -> None:
    for j in range(len(games)):
        game = np.uint64(games[j])
        for action in range(masks.shape[1]):
            new_masks[game, action] = masks[game, action]
        for row in range(len(flags)):
            new_flags[row, game] = flags[row, game]
        for row in range(len(counts)):
            new_counts[row, game] = counts[row, game]


@brief_kernel
def _count_steps(
    lengths: Ints, restarted: Bools, limit: int, truncated: Bools, flags: Bools
) -> None:
    for i in range(len(lengths)):
        lengths[i] = 0 if restarted[i] else lengths[i] + 1
        truncated[i] |= lengths[i] >= limit
        flags[TRUNCATED, i] = truncated[i]
