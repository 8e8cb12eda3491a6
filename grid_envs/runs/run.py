"""One training run, from its flags to its final evaluation."""

import argparse
import dataclasses
import os
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np

from grid_envs.core.consent import consenting
from grid_envs.core.judge import judge_class
from grid_envs.errors import needs_extra
from grid_envs.registry import Family
from grid_envs.runs import checkpoints, claiming, flags
from grid_envs.runs.checkpoints import warning_on_failure
from grid_envs.runs.folder import (
    RUN_FILE,
    RunInfo,
    check_same_run,
    checked_game,
    holds_model,
    read_run,
    unspent,
    write_run,
)
from grid_envs.runs.stopping import StopRequests
from grid_envs.runs.tracking import Player, Tracker
from grid_envs.support import checks
from grid_envs.support.console import import_games, progress_bar, tell

EVALUATION_SEED = 10**5  # Its games' seeds are far above any that training uses.
_CURVE_EPISODES = 100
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
    :ivar game: The `Game`, whose fields hold its rules, such as `size`, with their defaults.
    :ivar resumed: Whether there is a saved model to go on from.
    :ivar seed: The seed for this sitting. It changes on resuming, so that new games are played.
    :ivar device: The value of `--device`.
    :ivar trust: The value of `--trust`.
    :ivar tensorboard: The folder for TensorBoard's logs, if they are wanted.
    :ivar results: The script appends each finished training game's result, for `info.curve`.
    :ivar opponent: Who the curve's evaluations are against, if not the env's own opponent.
    :ivar stopping: Whether Ctrl-C or another signal has asked the training to stop.
    """

    how_to_resume = "Saved. To go on, add: --resume --out {}"

    def __init__(self, args: argparse.Namespace, claim: claiming.Claim, info: RunInfo) -> None:
        self.path = path = claim.folder
        self.info, self._claim = info, claim
        self._options = checked_game(info.env_id, info.env_options)
        self.game = self._options.game
        self.resumed = holds_model(path) or info.steps > 0
        self.seed = sitting_seed(info.seed, info.steps)
        self.device: str = args.device
        self.trust: bool = args.trust
        self.tensorboard = path / "tensorboard" if args.tensorboard else None
        self.results: list[float] = []
        self.opponent: object = None
        self.evaluate_every: int | None = args.evaluate_every
        self.keep: int = args.keep
        self.stopping = False
        self._args = args
        self._add_scalar: Callable[[str, float], None] = lambda name, value: None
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
        family: Family | None,
        options_for: flags.OptionsFor,
        **settings: object,
    ) -> Self:
        """Begin a run in a folder of its own, or resume one.

        :param args: Flags parsed by `argument_parser`.
        :param family: The games that the script can train on, or None for any.
        :param options_for: Gives, for the settings, the env options that `--option` adds to.
        :param settings: The defaults of the script's own flags, which a resumed run must keep.
        """
        flags.check_numbers(args)
        import_games(args.modules)
        with consenting(args.trust):
            if not args.resume:
                info = flags.new_run(args, family, options_for, settings)
                return cls(args, claiming.claim_new(args.out, args.run_name), info)
            claim = claiming.Claim(args.out or claiming.latest(args.run_name))
            info = flags.resumed_run(args, family, read_run(claim.folder), settings)
            with claim:  # Only to learn at once whether the folder is free.
                return cls(args, claim, info)

    @property
    def remaining(self) -> float:
        """The share of the budget that is left, from 1 down to 0."""
        return min(self.info.left.get("share", 0), 1)

    @contextmanager
    def training(
        self, measure: str, save: Callable[[], None], player: Player | None = None
    ) -> Iterator[Callable[[int], bool]]:
        """Yield `go_on(steps)`, which takes the run's total steps and says whether to continue.

        It locks the folder, shows progress, and calls `save` every few minutes and at the end.
        Ctrl-C makes it say no, save, and raise `KeyboardInterrupt`. With no budget left, it says
        no and saves nothing.

        :param measure: What to call the mean of `results`.
        :param save: Writes the model into `path`. If the model is not fit to be saved, as when
            its weights are NaN, it raises `ValueError`, which ends the training.
        :param player: With it, the model is evaluated as it learns, and its best is kept.
        """
        from grid_envs.runs import curve  # Matplotlib is optional.

        info = self.info
        if not info.left:
            yield lambda _: False
            return

        before, unit = dataclasses.replace(info), "steps" if "steps" in info.left else "seconds"
        requests, percent_shown = StopRequests(), -1
        began = saved_at = 0.0  # The clock starts after the first evaluation.
        tracker = Tracker(
            info,
            self.path,
            player,
            self._curve_settings,
            self.evaluate_every,
            self.keep,
            lambda name, value: self.log(f"evaluation/{name}", value),
        )

        def add_point() -> None:
            if (mean := curve.add_point(info, self.results)) is not None:
                self.log(measure.replace(" ", "_"), mean)

        def checkpoint() -> None:
            add_point()
            save()
            write_figures()  # After the model, so that they never run ahead of it.

        def write_figures() -> None:
            write_run(self.path, info)
            with warning_on_failure("the curve's picture was not saved"):
                curve.save_picture(info, measure, self.path)

        def go_on(steps: int) -> bool:
            nonlocal percent_shown, saved_at
            spent = {"steps": steps - before.steps, "seconds": time.monotonic() - began}
            info.steps, info.seconds = int(steps), round(before.seconds + spent["seconds"], 3)
            info.left = unspent(unit, before.left[unit], spent[unit], before.left["share"])
            if spent["steps"]:
                info.evaluation = None  # It was of a model that has changed since.
            self.stopping = requests.received
            if self.stopping:
                return False
            if info.left:
                tracker.follow()
            if (percent := int(100 * (1 - self.remaining))) > percent_shown:
                add_point()
                bar.update(task, completed=percent, description=curve.describe(info, measure))
                if bar.disable and percent // 10 > percent_shown // 10:
                    tell(f"{percent:3}%  {curve.describe(info, measure)}")
                percent_shown = percent
            if info.left and time.monotonic() - saved_at >= checkpoints.CHECKPOINT_SECONDS:
                with warning_on_failure("a checkpoint failed, and training goes on", ValueError):
                    checkpoint()
                saved_at = time.monotonic()
            return bool(info.left)

        with self._claim, requests.listening(), self._logging(), progress_bar() as bar:
            info.versions = _versions()
            info.budget = {unit: float(f"{getattr(info, unit) + info.left[unit]:.3g}")}
            info.evaluations = [each for each in info.evaluations if each["steps"] <= info.steps]
            write_run(self.path, info)
            task = bar.add_task("evaluating", total=100)
            tracker.begin()
            began = saved_at = time.monotonic()
            try:
                yield go_on
            except Exception:
                # A signal reaches worker processes too, whose death then breaks the training.
                if not requests.received:
                    raise
            bar.update(task, description="saving")
            checkpoints.insist(checkpoint, self.path)
            if tracker.player is not None and not requests.received:
                bar.update(task, description="evaluating")
                tracker.evaluate()
                tracker.keep_checkpoint()
                checkpoints.insist(write_figures, self.path)
        if requests.received:
            tell(self.how_to_resume.format(flags.command_line(self.typed_path)))
            raise KeyboardInterrupt

    def log(self, name: str, value: float) -> None:
        """Within `training`, add a number to the TensorBoard log, if the run keeps one."""
        with suppress(OSError):  # The writer reports its failure by itself.
            self._add_scalar(name, value)

    def evaluation_settings(self) -> dict[str, Any]:
        """Arguments for `evaluate` that play unseen games and end in reasonable time."""
        judge = judge_class(self.info.env_id, self.game.players == 1)
        settings = {"episodes": 1000, "seed": EVALUATION_SEED, "options": self.info.env_options}
        settings |= judge.quick_settings(self._options)
        return settings | {
            "episodes": self._args.episodes or settings["episodes"],
            "progress": True,
        }

    def _curve_settings(self) -> dict[str, Any]:
        """Other games than the final evaluation's, so that choosing the best doesn't flatter it."""
        own = {
            "episodes": _CURVE_EPISODES,
            "seed": EVALUATION_SEED + 1 + self.info.seed,
            # Every rule is named, since a curriculum may be training on others meanwhile.
            "options": self._options.rules() | self.info.env_options,
            "optimum": False,
            "progress": False,
            "trust": self.trust,
        }
        against = {} if self.opponent is None else {"opponent": self.opponent}
        return self.evaluation_settings() | own | against

    def finish(self, evaluation: Mapping[str, Any]) -> None:
        """Store the final evaluation."""
        self.info.evaluation = dict(evaluation)
        with warning_on_failure("the evaluation was not saved"), self._claim:
            write_run(self.path, self.info)

    def command(self, name: str, *arguments: str) -> str:
        """A `grid-envs` command on this run, such as `"watch"`, quoted for pasting into a shell."""
        imports = [word for module in self._args.modules for word in ("--import", module)]
        return flags.command_line("grid-envs", *imports, name, self.typed_path, *arguments)

    @property
    def typed_path(self) -> str:
        """The folder for a command, where a bare name could pass for a flag, an ID or an agent."""
        is_plain = len(self.path.parts) > 1 and not str(self.path).startswith("-")
        return str(self.path) if is_plain else f".{os.sep}{self.path}"

    @contextmanager
    def _logging(self) -> Iterator[None]:
        if self.tensorboard is None:
            yield
            return
        with needs_extra("train"):  # TensorBoard's own writer needs no PyTorch.
            from tensorboard.compat.proto.event_pb2 import Event
            from tensorboard.summary.writer.event_file_writer import EventFileWriter

        def add_scalar(name: str, value: float) -> None:
            summary = {"value": [{"tag": name, "simple_value": value}]}
            writer.add_event(Event(wall_time=time.time(), step=self.info.steps, summary=summary))

        writer = EventFileWriter(str(self.tensorboard), flush_secs=5)
        self._add_scalar = add_scalar
        try:
            yield
        finally:
            with warning_on_failure("the TensorBoard log is cut short"):
                writer.close()


class FlaglessRun(Run):
    """A run that a program describes in code, and then gives a budget.

    :param free: The options in which `wanted` may differ from the folder's run.
    :param script: A script whose runs it may resume.
    """

    how_to_resume = "Saved. To go on, pass resume=True"

    def __init__(
        self,
        path: Path,
        wanted: RunInfo,
        free: Iterable[str],
        *,
        resume: bool,
        tensorboard: bool,
        script: str | None = None,
    ) -> None:
        claim = claiming.Claim(path)
        info = read_run(path) if (path / RUN_FILE).exists() or holds_model(path) else wanted
        # A training that failed before it saved has left nothing to keep.
        if not (holds_model(path) or info.steps or info.script or info.evaluation):
            info = wanted
        elif not resume:
            raise FileExistsError(
                f"{path} already holds a run: pass resume=True, or choose another folder"
            )
        elif info.settings.keys() != wanted.settings.keys() or info.script not in (None, script):
            raise ValueError(f"can't resume {path}, which a script began: give that --resume")
        check_same_run(info, wanted, free)
        args = argparse.Namespace(
            device="auto", tensorboard=tensorboard, episodes=None, steps=0, trust=False, modules=[]
        )
        args.evaluate_every, args.keep = None, 0
        super().__init__(args, claim, info)

    def set_budget(self, steps: float, minutes: float | None) -> None:
        """Both count the whole run. With `minutes`, the learner itself must stop at `steps`."""
        info = self.info
        info.left = unspent("steps", steps, info.steps)
        if info.left and minutes is not None:
            info.left = unspent("seconds", 60 * minutes, info.seconds)
        if not info.left:
            tell(
                f"{self.path} has spent its budget, in {info.steps:,} steps. To train it more, "
                f"raise its steps{'' if minutes is None else ' or minutes'}."
            )


def checked_tracking(evaluate_every: object, keep: object) -> dict[str, int]:
    """Those of the two attributes of a `Run` that a program has given."""
    given = {"keep": checks.integer("keep", keep, 0)} if keep else {}
    if evaluate_every is not None:
        given["evaluate_every"] = checks.integer("evaluate_every", evaluate_every, 1)
    return given


def sitting_seed(seed: int, steps: int) -> int:
    """The seed to go on with after so many steps. No two runs or sittings share their games."""
    return int(np.random.SeedSequence([seed, steps]).generate_state(1)[0]) if steps else seed


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
