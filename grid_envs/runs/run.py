"""One training run, from its flags to its final evaluation."""

import argparse
import platform
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from grid_envs.game2048.family import GAME_2048
from grid_envs.registry import Family, preset
from grid_envs.runs import claiming, flags
from grid_envs.runs.folder import (
    MODEL_FILE,
    WEIGHTS_FILE,
    RunInfo,
    checked_game,
    read_run,
    write_run,
)
from grid_envs.support.console import progress_bar

CHECKPOINT_SECONDS = 240
EVALUATION_SEED = 10**12  # Far above any seed that training uses.
_LIBRARIES = (
    "grid-envs",
    "gymnasium",
    "numpy",
    "numba",
    "torch",
    "stable-baselines3",
    "sb3-contrib",
)


class Run:
    """A run folder in use. A script calls `start`, trains within `training`, then `finish`es."""

    def __init__(
        self, args: argparse.Namespace, path: Path, info: RunInfo, held: ExitStack
    ) -> None:
        self.path, self.info, self._held = path, info, held
        self.game = checked_game(info.env_id, info.env_options)
        saved = any((path / name).exists() for name in (MODEL_FILE, WEIGHTS_FILE))
        self.resumed = saved or info.steps > 0  # Whether there is a model to go on from.
        self.seed = (info.seed + info.steps) & flags.MAX_SEED  # A resumed run plays new games.
        self.device: str = args.device
        self.tensorboard = path / "tensorboard" if args.tensorboard else None
        self.results: list[float] = []  # The script appends each finished game's result.
        self._episodes: int | None = args.episodes
        if args.steps is not None:
            info.left = {"steps": args.steps, "share": 1}
        elif args.minutes is not None or not info.left:
            info.left = {"seconds": 60 * (args.minutes or args.default_minutes), "share": 1}

    @classmethod
    def start(
        cls,
        args: argparse.Namespace,
        family: Family,
        options_for: flags.OptionsFor,
        **settings: Any,
    ) -> Self:
        """Begin or resume a run, from flags parsed by `argument_parser`.

        `settings` are the defaults of the script's own flags, which a resumed run must keep.
        `options_for(settings)` gives the env options that `--option` adds to.
        """
        flags.check_numbers(args)
        with ExitStack() as held:
            if args.resume:
                path = args.out or claiming.latest(args.run_name)
                flags.check_resumable(args, family, read_run(path), settings)
                claiming.claim_old(path, held)
                info = read_run(path)
            else:
                info = flags.new_run(args, family, options_for, settings)
                path = claiming.claim_new(args.out, args.run_name, held)
            return cls(args, path, info, held.pop_all())

    @property
    def remaining(self) -> float:
        """The share of the budget that is left, from 1 down to 0."""
        return min(self.info.left.get("share", 0), 1)

    @contextmanager
    def training(self, measure: str, save: Callable[[], None]) -> Iterator[Callable[[int], bool]]:
        """Yield `go_on(steps)`, which takes the run's total steps and says whether to continue.

        It shows progress, follows the mean of `results` under the name `measure`, and calls
        `save` every few minutes and at the end. Ctrl-C makes it say no, save, and exit.
        """
        from grid_envs.runs.curve import Curve  # Matplotlib is optional.

        info, spend = self.info, _spender(self.info)
        info.evaluation, info.versions = None, _versions()
        write_run(self.path, info)
        saved_at, percent = time.monotonic(), -1

        def checkpoint() -> None:
            save()
            write_run(self.path, info)
            curve.save(self.path)

        def go_on(steps: int) -> bool:
            nonlocal saved_at, percent
            spend(steps)
            before, percent = percent, int(100 * (1 - self.remaining))
            if percent > before:
                curve.add(self.results)
                bar.update(task, completed=percent, description=curve.describe())
                if bar.disable and percent // 10 > before // 10:
                    print(f"{percent:3}%  {curve.describe()}", file=sys.stderr, flush=True)
            if info.left and time.monotonic() > saved_at + CHECKPOINT_SECONDS:
                checkpoint()
                saved_at = time.monotonic()
            return bool(info.left and not signals)

        with _deferring_signals() as signals:
            with closing(Curve(info, measure, self.tensorboard)) as curve, progress_bar() as bar:
                task = bar.add_task("", total=100)
                yield go_on
                curve.add(self.results)
            checkpoint()
        if signals:
            print(f"Saved. To go on, add: --resume --out {self.path}", file=sys.stderr)
            raise KeyboardInterrupt

    def evaluation_settings(self) -> dict[str, Any]:
        """Arguments for `evaluate` that play unseen games and end in reasonable time."""
        settings = {"episodes": 1000, "seed": EVALUATION_SEED, "options": self.info.env_options}
        if preset(self.info.env_id).family == GAME_2048:
            settings["optimum"] = self.game.cells <= 6  # Solving a larger board takes minutes.
            if self.game.cells > 16:  # Such games hardly ever end.
                settings |= {"episodes": 100, "max_steps": 10_000}
        return settings | {"episodes": self._episodes or settings["episodes"], "progress": True}

    def finish(self, evaluation: Mapping[str, Any]) -> None:
        """Store the final evaluation and release the folder."""
        self.info.evaluation = dict(evaluation)
        write_run(self.path, self.info)
        self._held.close()


def _spender(info: RunInfo) -> Callable[[int], None]:
    """A function that takes the run's total steps and updates its counts and `left`."""
    began, first_step, first_second = time.monotonic(), info.steps, info.seconds
    unit = "steps" if "steps" in info.left else "seconds"
    amount, share = info.left[unit], info.left["share"]

    def spend(steps: int) -> None:
        seconds = time.monotonic() - began
        info.steps, info.seconds = steps, round(first_second + seconds, 3)
        left = amount - (steps - first_step if unit == "steps" else seconds)
        info.left = {unit: left, "share": share * left / amount} if left > 0 else {}

    return spend


@contextmanager
def _deferring_signals() -> Iterator[list[int]]:
    """Collect a request to stop, so that no update is cut in half. A second one acts at once."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(ValueError):  # Only the main thread may handle signals.
                restore.callback(signal.signal, number, signal.signal(number, note))
        yield received


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
