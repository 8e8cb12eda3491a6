"""Evaluating a run as it trains, and keeping its best model and some of its earlier ones."""

import dataclasses
import shutil
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from grid_envs import registry
from grid_envs.runs.checkpoints import warning_on_failure
from grid_envs.runs.folder import RUN_FILE, RunInfo, write_run

BEST_FOLDER, KEPT_FOLDER = "best", "checkpoints"
_TRAINING_PER_EVALUATION = 22  # In time, which keeps evaluations under 5% of it.
_LEAST_GAP = 0.02  # Of the time so far. More points would show nothing new.
_ENDLESS = 2**50  # Of a budget that only Ctrl-C will end.


class Player(NamedTuple):
    """A model that is being trained.

    :param agent: Gives it as it is now, in any form that `agents.make` takes.
    :param save: Writes what it takes to play it into a folder.
    """

    agent: Callable[[], object]
    save: Callable[[Path], None]


@dataclasses.dataclass
class Tracker:
    """Adds to `info.evaluations`. Every evaluation plays the same seeds, and draws from no other.

    :param settings: Gives the arguments for `evaluate`.
    :param every: The steps between evaluations, or None to go by their cost.
    """

    info: RunInfo
    folder: Path
    player: Player | None
    settings: Callable[[], dict[str, Any]]
    every: int | None
    keep: int
    log: Callable[[str, float], None]

    def __post_init__(self) -> None:
        self._due = self.info.seconds * (1 + _LEAST_GAP)
        self._last = self.info.steps, self._part()

    def begin(self) -> None:
        """Evaluate before any learning. A model that can't be evaluated is not tried again."""
        player, works = self.player, False
        with warning_on_failure("this run gets no evaluations, so its curve is of training games"):
            if player is not None:  # This also compiles, which is no part of an evaluation's cost.
                self._play(player, episodes=1, max_steps=1)
                works = True
        self.player = player if works else None
        self.evaluate()

    def follow(self) -> None:
        """Call after each piece of training but the last."""
        info, (steps, part) = self.info, self._last
        if self.every is None:
            is_due = info.seconds >= self._due
        else:
            is_due = info.steps // self.every > steps // self.every
        self._last = info.steps, self._part()
        if is_due:
            self.evaluate()
        if self._last[1] > part or (is_due and max(info.budget.values()) > _ENDLESS):
            self.keep_checkpoint()

    def evaluate(self) -> None:
        """Evaluate the model, unless that was done at this step, and save it if it is the best."""
        info, began = self.info, time.monotonic()
        if self.player is None or (
            info.evaluations and info.evaluations[-1]["steps"] == info.steps
        ):
            return
        with warning_on_failure("an evaluation failed"):
            info.measure, value, interval = headline(self._play(self.player))
            # A stage that the evaluations follow is another game, which has its own best.
            followed = (s for s in info.stages if s["options"].items() <= info.env_options.items())
            since = max((stage["steps"] for stage in followed), default=0)
            earlier = [each["value"] for each in info.evaluations if each["steps"] > since]
            info.evaluations.append(
                {"steps": info.steps, "seconds": info.seconds, "value": value, "interval": interval}
            )
            self.log("win_rate" if "rate" in info.measure else "mean_score", value)
            if info.steps and all(value >= each for each in earlier):
                self._save(self.folder / BEST_FOLDER)
        cost = time.monotonic() - began
        self._due = info.seconds + max(_TRAINING_PER_EVALUATION * cost, _LEAST_GAP * info.seconds)

    def keep_checkpoint(self) -> None:
        """Save the model. If that makes too many, drop the one that leaves the smallest gap."""
        if not self.keep or self.player is None:
            return
        with warning_on_failure("a checkpoint was not kept"):
            self._save(self.folder / KEPT_FOLDER / f"{self.info.steps:010d}")
            while len(kept := kept_checkpoints(self.folder)) > self.keep:
                steps = [0, *(int(path.name) for path in kept)]
                gaps = [steps[j + 2] - steps[j] for j in range(len(kept) - 1)]
                shutil.rmtree(kept[gaps.index(min(gaps))])

    def _part(self) -> int:
        """Which of `keep` equal parts of the budget the run is in."""
        return int(self.keep * (1 - self.info.left.get("share", 0)))

    def _play(self, player: Player, **changes: int) -> dict[str, Any]:
        with warnings.catch_warnings(action="ignore"):  # An interval shows repeats by itself.
            settings = self.settings() | changes
            return dict(registry.service("evaluate")(self.info.env_id, player.agent(), **settings))

    def _save(self, folder: Path) -> None:
        """Write a run folder of its own."""
        assert self.player is not None
        self.player.save(folder)
        write_run(folder, dataclasses.replace(self.info, left={}, evaluation=None))


def headline(figures: dict[str, Any]) -> tuple[str, float, list[float] | None]:
    """An evaluation's one figure: what it is, its value and its interval."""
    if "mean_score" in figures:
        return "mean score", figures["mean_score"], figures.get("mean_score_interval")
    measure = f"win rate against {figures['opponent']}"
    return measure, figures["win_rate"], figures.get("win_rate_interval")


def kept_checkpoints(run: Path) -> list[Path]:
    """The folders of a run's kept checkpoints, earliest first."""
    folders = (file.parent for file in run.glob(f"{KEPT_FOLDER}/*/{RUN_FILE}"))
    return sorted(folder for folder in folders if folder.name.isdecimal())
