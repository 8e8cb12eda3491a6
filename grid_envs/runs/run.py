"""One training run, from its flags to its final evaluation."""

import argparse
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from grid_envs.registry import Family, preset
from grid_envs.runs import claiming, flags
from grid_envs.runs.budget import Budget, unspent
from grid_envs.runs.checkpoints import Checkpoints, warning_on_failure
from grid_envs.runs.folder import (
    RunInfo,
    check_same_run,
    checked_game,
    holds_model,
    read_run,
    write_run,
)
from grid_envs.runs.stopping import StopRequests
from grid_envs.support.console import progress_bar, tell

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
    """A run folder in use. A script calls `start`, trains within `training`, then `finish`es.

    With Stable-Baselines3, `grid_envs.sb3.RunCallback` calls `training` for the script.

    :ivar path: The folder.
    :ivar info: What its `run.json` holds.
    :ivar game: The env's options, checked and with their defaults.
    :ivar resumed: Whether there is a saved model to go on from.
    :ivar seed: The seed for this sitting. It changes on resuming, so that new games are played.
    :ivar device: The value of `--device`.
    :ivar tensorboard: The folder for TensorBoard's logs, if they are wanted.
    :ivar results: The script appends each finished game's result, for the curve.
    :ivar stopping: Whether Ctrl-C or another signal has asked the training to stop.
    """

    _HOW_TO_RESUME = "add: --resume --out {}"

    def __init__(
        self, args: argparse.Namespace, path: Path, info: RunInfo, held: ExitStack
    ) -> None:
        self.path, self.info, self._held = path, info, held
        self.game = checked_game(info.env_id, info.env_options)
        self.resumed = holds_model(path) or info.steps > 0
        self.seed = (info.seed + info.steps) & flags.MAX_SEED
        self.device: str = args.device
        self.tensorboard = path / "tensorboard" if args.tensorboard else None
        self.results: list[float] = []
        self.stopping = False
        self._episodes: int | None = args.episodes
        self._add_scalar: Callable[[str, float, int], None] | None = None
        only_evaluation_is_left = self.resumed and not info.left and info.evaluation is None
        if args.steps is not None:
            info.left = unspent("steps", args.steps)
        elif args.minutes is not None:
            info.left = unspent("seconds", 60 * args.minutes)
        elif only_evaluation_is_left:
            tell("The training had ended. To train more, add --minutes or --steps.")
        elif not info.left:
            info.left = unspent("seconds", 60 * args.default_minutes)

    @classmethod
    def start(
        cls,
        args: argparse.Namespace,
        family: Family,
        options_for: flags.OptionsFor,
        **settings: object,
    ) -> Self:
        """Begin or resume a run, and lock its folder.

        :param args: Flags parsed by `argument_parser`.
        :param family: The games that the script can train on.
        :param options_for: Gives, for the settings, the env options that `--option` adds to.
        :param settings: The defaults of the script's own flags, which a resumed run must keep.
        """
        flags.check_numbers(args)
        with ExitStack() as held:
            if args.resume:
                path = args.out or claiming.latest(args.run_name)
                read_run(path)  # Claiming a folder that holds no run would create it.
                claiming.claim(path, held)
                info = flags.resumed_run(args, family, read_run(path), settings)
            else:
                info = flags.new_run(args, family, options_for, settings)
                path = claiming.claim_new(args.out, args.run_name, held)
            return cls(args, path, info, held.pop_all())

    @property
    def remaining(self) -> float:
        """The share of the budget that is left, from 1 down to 0."""
        return min(self.info.left.get("share", 0), 1)

    @contextmanager
    def training(
        self, measure: str, save: Callable[[], None], in_use: Callable[[], bool] | None = None
    ) -> Iterator[Callable[[int], bool]]:
        """Yield `go_on(steps)`, which takes the run's total steps and says whether to continue.

        It shows progress, and calls `save` every few minutes and at the end. Ctrl-C makes it say
        no, save, and raise `KeyboardInterrupt`. With no budget left, it says no and saves nothing.

        :param measure: What the curve calls the mean of `results`.
        :param save: Writes the model into `path`.
        :param in_use: For a caller that can't be sure to leave the block, such as a callback:
            signals are held back only while this says yes.
        """
        from grid_envs.runs import curve  # Matplotlib is optional.

        info = self.info
        if not info.left:
            yield lambda _: False
            return
        info.evaluation, info.versions = None, _versions()
        write_run(self.path, info)
        budget, percent_shown = Budget(info), -1
        checkpoints = Checkpoints(
            self.path, info, save, lambda: curve.save_picture(info, measure, self.path)
        )

        def add_point() -> None:
            if (mean := curve.add_point(info, self.results)) is not None:
                self.log(measure.replace(" ", "_"), mean)

        def go_on(steps: int) -> bool:
            nonlocal percent_shown
            budget.spend(steps)
            self.stopping = requests.received
            if self.stopping:
                return False
            if (percent := int(100 * (1 - self.remaining))) > percent_shown:
                add_point()
                bar.update(task, completed=percent, description=curve.describe(info, measure))
                if bar.disable and percent // 10 > percent_shown // 10:
                    tell(f"{percent:3}%  {curve.describe(info, measure)}")
                percent_shown = percent
            if info.left:
                checkpoints.write_if_due()
            return bool(info.left)

        saved = f"Saved. To go on, {self._HOW_TO_RESUME.format(self.path)}"
        with StopRequests(in_use) as requests, self._logging(), progress_bar() as bar:
            task = bar.add_task("", total=100)
            try:
                yield go_on
            except Exception:
                # A signal reaches worker processes too, whose death then breaks the training.
                if requests.received:
                    checkpoints.write_last()
                    tell(saved)
                raise
            add_point()
            bar.update(task, description="saving")
            checkpoints.write_last()
        if requests.received:
            tell(saved)
            raise KeyboardInterrupt

    def log(self, name: str, value: float) -> None:
        """Within `training`, add a number to the TensorBoard log, if the run keeps one."""
        if self._add_scalar is not None:
            self._add_scalar(name, value, self.info.steps)

    def evaluation_settings(self) -> dict[str, Any]:
        """Arguments for `evaluate` that play unseen games and end in reasonable time."""
        judge = preset(self.info.env_id).family.load("judge", "evaluation")
        settings = {"episodes": 1000, "seed": EVALUATION_SEED, "options": self.info.env_options}
        settings |= judge.quick_settings(self.game)
        return settings | {"episodes": self._episodes or settings["episodes"], "progress": True}

    def finish(self, evaluation: Mapping[str, Any]) -> None:
        """Store the final evaluation and release the folder."""
        self.info.evaluation = dict(evaluation)
        with warning_on_failure("the evaluation was not saved"):
            write_run(self.path, self.info)
        self._held.close()

    @contextmanager
    def _logging(self) -> Iterator[None]:
        if self.tensorboard is None:
            yield
            return
        from grid_envs.runs.scalars import ScalarLog  # TensorBoard is optional.

        with closing(ScalarLog(self.tensorboard)) as log:
            self._add_scalar = log.add
            yield


class FlaglessRun(Run):
    """A run that a program describes in code, and gives a budget by setting `info.left`.

    It keeps the folder locked until `held` is closed.
    """

    _HOW_TO_RESUME = "pass resume=True"

    def __init__(
        self, path: Path, wanted: RunInfo, held: ExitStack, *, resume: bool, tensorboard: bool
    ) -> None:
        claiming.claim(path, held)
        info = wanted
        if holds_model(path):  # A training that failed before it saved has left nothing to keep.
            if not resume:
                raise FileExistsError(
                    f"{path} already holds a run: pass resume=True, or choose another folder"
                )
            info = read_run(path)
            check_same_run(info, wanted)
        args = argparse.Namespace(device="auto", tensorboard=tensorboard, episodes=None, steps=0)
        super().__init__(args, path, info, ExitStack())


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
