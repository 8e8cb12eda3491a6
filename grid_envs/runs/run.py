"""One training run, from its folder to its final evaluation."""

import argparse
import functools
import math
import os
import platform
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from grid_envs.core.defaults.metrics import metrics_class
from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.fingerprint import RULES, kept_rules
from grid_envs.core.provenance.permissions import Permissions, permitting
from grid_envs.core.validation.hidden import is_hidden
from grid_envs.registry import Family
from grid_envs.runs import history
from grid_envs.runs.budget import Meter, unspent
from grid_envs.runs.scripts import flags, launch
from grid_envs.runs.stopping import StopRequests
from grid_envs.runs.storage import transaction
from grid_envs.runs.storage.checkpoints import Player, Saver, saved_files, warning_on_failure
from grid_envs.runs.storage.checksums import check_files
from grid_envs.runs.storage.folder import RUN_FILE, RunInfo, holds_model, read_figures, write_run
from grid_envs.runs.storage.locking import Claim
from grid_envs.runs.storage.stored_options import storable_options
from grid_envs.runs.tracking import EVALUATION_SEED, Tracker, stored_best
from grid_envs.support import checks
from grid_envs.support.console import progress_bar, tell
from grid_envs.support.plain import plain

if TYPE_CHECKING:
    from grid_envs.runs.tensorboard_log import TensorBoardLog

_FINAL_GAME_LENGTHS = 10  # If the curve had to stop games, the final ones may be so much longer.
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
    """A run folder in use. Give it a budget, train within `training`, and then `finish` it.

    A script makes one from its flags with `start`. With Stable-Baselines3,
    `grid_envs.sb3.RunCallback` calls `training`.

    :param folder: Where the run is, or is to be.
    :param options: The env's options, which must be names and numbers.
    :param seed: By default a resumed run keeps its own, and a new one has 0.
    :param settings: Values of your own that a resumed run must have too.
    :param resume: If the folder holds a run, go on with it. Without this it is refused.
    :param may_differ: The options in which the game may differ from the run's, or `"rules"` for
        any rule and for an edit to how the game plays.
    :param curriculum: The options that the training has changed, and records by itself.
    :param script: The name of the script whose flags describe the run. No other may resume it.
    :param also_resumes: The name of another script whose runs this one may resume.
    :param imports: The modules that register the game, for `command`.
    :param episodes: The games of the final evaluation.
    :ivar path: The folder.
    :ivar info: What its `run.json` holds.
    :ivar game: The `Game`, whose fields hold its rules, such as `size`, with their defaults.
    :ivar resumed: Whether there is a saved model to go on from.
    :ivar rules_changed: Whether `may_differ` let the game differ from that of the saved model.
    :ivar seed: The seed for this sitting. It changes on resuming, so that new games are played.
    :ivar device: The PyTorch device to train on.
    :ivar trust: Whether the folder is resumed even if opening it could run its code.
    :ivar tensorboard: The folder for TensorBoard's logs, if they are wanted.
    :ivar results: The script appends each finished training game's result, for `info.curve`.
    :ivar opponent: Who the curve's evaluations are against, if not the env's own opponent.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | Claim,
        env_id: str,
        options: Mapping[str, Any] | None = None,
        *,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        hyperparameters: Mapping[str, object] | None = None,
        resume: bool = False,
        may_differ: Collection[str] = (),
        curriculum: Collection[str] = (),
        trust: bool = False,
        tensorboard: bool = False,
        device: str = "cpu",
        script: str | None = None,
        also_resumes: str | None = None,
        imports: Sequence[str] = (),
        episodes: int | None = None,
    ) -> None:
        env_id = env_id.removeprefix("grid_envs:")
        self.trust = checks.flag("trust", trust)
        with permitting(trust):
            options = storable_options(env_id, checks.mapping("options", options or {}))
        settings = checks.mapping("settings", settings or {})
        seed = None if seed is None else checks.integer("seed", seed, 0)
        resume = checks.flag("resume", resume)
        game = make_options(env_id, **options)
        self.may_differ = _checked_differences(may_differ, game.as_dict())
        self._claim = folder if isinstance(folder, Claim) else Claim(Path(folder).expanduser())
        self.path = self._claim.folder
        self.script = script

        self.info = RunInfo(env_id, options, seed or 0, settings, rules=kept_rules(game), files=[])
        self.rules_changed = False
        if (stored := _stored_run(self.path)) is not None:
            if not resume:
                raise FileExistsError(
                    f"{self.path} already holds a run: pass resume=True, or choose another folder"
                )
            self._require_own(stored, also_resumes)
            self._go_on_with(stored, seed, curriculum)
        self.info.script = script or self.info.script

        self.game = make_options(env_id, **self.info.env_options).game
        self.resumed = holds_model(self.path) or self.info.steps > 0
        if hyperparameters:
            history.set_recipe(self.info, hyperparameters, self.resumed)
        self.hyperparameters = self.info.recipe
        self.seed = resume_seed(self.info.seed, self.info.steps)
        self.device = device
        self.tensorboard = None
        if checks.flag("tensorboard", tensorboard):
            self.tensorboard = self.path / transaction.LOG_FOLDER
        self.results: list[float] = []
        self.opponent: object = None
        self.how_to_resume = "Saved. To go on, pass resume=True"
        if script is not None:
            folder_flag = flags.command_line(self.typed_path)
            self.how_to_resume = f"Saved. To go on, add: --resume --out {folder_flag}"
        self._imports = imports
        self._episodes = episodes
        self._default_opponent: object = None
        self._saved_steps = self.info.steps
        self._has_unsaved_steps = False
        self._has_budget = script is not None
        self._step_limit = math.inf
        self._losses: list[dict[str, float]] = []
        self._meter: Meter | None = None
        self._requests = StopRequests()
        self._log: TensorBoardLog | None = None

    @classmethod
    def start(
        cls,
        args: argparse.Namespace,
        family: Family | None,
        options_for: launch.OptionsFor,
        **settings: object,
    ) -> Self:
        """Begin a run in a folder of its own, or resume one, as a script's flags say.

        :param args: Flags parsed by `argument_parser`.
        :param family: The games that the script can train on, or None for any.
        :param options_for: Gives, for the settings, the env options that `--option` adds to.
        :param settings: The defaults of the script's own flags, which a resumed run must keep.
        """
        wanted = launch.read_flags(args, family, options_for, settings)
        run = cls(
            wanted.claim,
            wanted.env_id,
            wanted.options,
            seed=args.seed,
            settings=wanted.settings,
            hyperparameters=wanted.hyperparameters,
            resume=args.resume,
            may_differ=args.may_differ,
            trust=args.trust,
            tensorboard=args.tensorboard,
            device=args.device,
            script=args.script.name,
            imports=args.modules,
            episodes=args.episodes,
        )
        run.track(args.evaluate_every, args.keep)
        run.info.command = run.info.command if args.resume else args.command_line
        launch.add_budget(args, run.info, run.resumed)
        return run

    @property
    def remaining(self) -> float:
        """The share of the budget that is left, from 1 down to 0."""
        return min(self.info.left.get("share", 0), 1)

    @property
    def is_hidden(self) -> bool:
        """Whether the game hides part of its board, so that `greedy` and `mcts` can't play it."""
        return is_hidden(self.game)

    @property
    def stopping(self) -> bool:
        """Whether Ctrl-C or another signal has asked the training to stop."""
        return self._requests.received

    def set_budget(self, steps: float = math.inf, minutes: float | None = None) -> None:
        """Train until either is spent. Both count the whole run, over all its sittings."""
        info = self.info
        if steps != math.inf:
            checks.number("steps", steps, 0)
        info.left = unspent("steps", steps, info.steps)
        if info.left and minutes is not None:
            info.left = unspent("seconds", 60 * checks.number("minutes", minutes, 0), info.seconds)
        self._has_budget = True
        self._step_limit = steps
        if not info.left:
            tell(
                f"{self.path} has spent its budget, in {info.steps:,} steps. To train it more, "
                f"raise its steps{'' if minutes is None else ' or minutes'}."
            )

    def track(
        self,
        evaluate_every: int | None = None,
        keep: int | None = None,
        opponent: object = None,
        default_opponent: object = None,
    ) -> None:
        """Say how the model is followed as it learns. What is left out stays as the run has it.

        :param evaluate_every: The steps between evaluations.
        :param keep: How many evenly spread checkpoints to keep.
        :param opponent: Who the curve is against. A curve that has begun refuses another.
        :param default_opponent: For a new curve, unless the options name an opponent.
        """
        self.info.tracking |= checked_tracking(evaluate_every, keep)
        if opponent is not None:
            self.opponent = opponent
        if default_opponent is not None:
            self._default_opponent = default_opponent

    def settle(
        self,
        given: Mapping[str, Any],
        defaults: Mapping[str, Any] | None = None,
        fixed: Collection[str] = (),
    ) -> dict[str, Any]:
        """The learner's settings: those given, or else the run's own, or else their defaults.

        They become `info.hyperparameters`. A given value that is not the run's is recorded in
        `info.stages`, or refused if its name is among `fixed`.
        """
        if not (self.resumed or self._saved_steps):  # Nothing was learnt under the stored ones.
            self.info.hyperparameters = {}
        history.settle(self.info, given, defaults or {}, fixed)
        return dict(self.info.hyperparameters)

    @contextmanager
    def training(
        self,
        measure: str,
        save: Callable[[], None] | None = None,
        player: Player | None = None,
        *,
        save_state: Callable[[Path], None] | None = None,
    ) -> Iterator[Callable[[int], bool]]:
        """Yield `go_on(steps)`, which takes the run's total steps and says whether to continue.

        It locks the folder and shows progress. It saves every few minutes, at each new best, at
        the end, and if the block fails. Ctrl-C makes it say no, save, and raise
        `KeyboardInterrupt`. With no budget left, it says no and saves nothing.

        Each save is one transaction. If the model is not fit to be saved, as when its weights
        are NaN, any of the writers raises `ValueError`, which ends the training.

        :param measure: What to call the mean of `results`.
        :param save: Writes the model into `path`. Its earlier files are copied first, so that they
            can be put back. Without it the player's files are the model, which needs no copy.
        :param player: With it, the model is evaluated as it learns, and its best is kept.
        :param save_state: Writes what else it takes to resume into the folder that it is given.
        """
        from grid_envs.runs import curve  # Matplotlib is optional.
        from grid_envs.runs.training_loop import TrainingLoop

        info = self.info
        if not (info.left or self._has_budget):
            raise ValueError("the run has no budget: call set_budget before training")
        if not info.left:
            yield lambda _: False
            return
        self._requests = requests = StopRequests()
        with ExitStack() as held:
            info.evaluations = [each for each in info.evaluations if each["steps"] <= info.steps]
            tracker = None
            if player is not None:
                permissions = Permissions(self.trust, frozenset(self.may_differ))
                tracker = Tracker(
                    info, self.path, self.opponent, self._default_opponent, permissions
                )
            held.enter_context(self._claim)
            held.enter_context(requests.listening())
            held.enter_context(self._logging())
            bar = held.enter_context(progress_bar())
            info.versions = _versions()
            self._meter = meter = Meter(info, self._step_limit)
            draw = functools.partial(curve.save_picture, info, measure)
            saver = Saver(self.path, info, save, player, save_state, draw, self._saved_steps)
            held.callback(self._end_sitting, saver)
            sitting = TrainingLoop(
                measure, self.results, self._losses, meter, saver, tracker, requests, bar, self.log
            )
            sitting.begin()
            try:
                yield sitting.go_on
            except (Exception, KeyboardInterrupt, SystemExit) as error:
                if requests.is_abandoned:
                    raise
                # A signal reaches worker processes too, whose death then breaks the training.
                if not (requests.received and isinstance(error, Exception)):
                    if sitting.rescue():
                        tell(self.how_to_resume)
                    raise
            sitting.end()
        if requests.received:
            tell(self.how_to_resume)
            raise KeyboardInterrupt

    def count(self, steps: int) -> None:
        """Within `training`, note the run's total steps, as `go_on` does before it acts on them."""
        if self._meter is not None:
            self._meter.count(steps)

    def log(self, name: str, value: float) -> None:
        """Within `training`, add a number to the TensorBoard log, if the run keeps one."""
        if self._log is not None:
            self._log.add(name, value, self.info.steps)

    def log_losses(self, **losses: float) -> None:
        """Within `training`, report the losses of an update, such as `policy=1.2, value=0.3`.

        At each percent of the budget their means go to the progress line, to `info.losses`, and
        to TensorBoard as `train/policy_loss` and so on.
        """
        self._losses.append({name: float(loss) for name, loss in losses.items()})

    def evaluation_settings(self) -> dict[str, Any]:
        """Arguments for `evaluate` that play unseen games and end in reasonable time."""
        info = self.info
        metrics = metrics_class(info.env_id, self.game.players == 1)
        settings: dict[str, Any] = {"episodes": 1000, "seed": EVALUATION_SEED}
        settings["options"] = info.env_options
        settings |= metrics.quick_settings(make_options(info.env_id, **info.env_options))
        if cut_at := [point["max_steps"] for point in info.evaluations if "max_steps" in point]:
            bound = _FINAL_GAME_LENGTHS * cut_at[-1]
            settings["max_steps"] = min(settings.get("max_steps", bound), bound)
        return settings | {"episodes": self._episodes or settings["episodes"], "progress": True}

    def finish(self, evaluation: Mapping[str, Any]) -> None:
        """Store the final evaluation."""
        self.info.evaluation = dict(evaluation)
        with warning_on_failure("the evaluation was not saved"), self._claim:
            if self._has_unsaved_steps:
                raise OSError("it is of a model that has not been saved")
            transaction.finish(self.path)
            write_run(self.path, self.info)

    def command(self, name: str, *arguments: str) -> str:
        """A `grid-envs` command on this run, such as `"watch"`, quoted for pasting into a shell."""
        imports = [word for module in self._imports for word in ("--import", module)]
        return flags.command_line("grid-envs", *imports, name, self.typed_path, *arguments)

    @property
    def typed_path(self) -> str:
        """The folder for a command, where a bare name could pass for a flag, an ID or an agent."""
        return flags.typed_path(self.path)

    def _go_on_with(self, stored: RunInfo, seed: int | None, curriculum: Collection[str]) -> None:
        """Put the stored run in place of the new one, unless the two contradict each other."""
        wanted = self.info
        history.require_same({"env": stored.env_id}, {"env": wanted.env_id})
        if seed is not None:
            history.require_same({"seed": stored.seed}, {"seed": seed})
        history.require_same(stored.settings, plain(wanted.settings, str))
        if self.script is None:  # A script's flags are laid over the latest options.
            staged = (name for stage in stored.stages for name in stage["options"])
            curriculum = {*curriculum, *staged}
        with permitting(self.trust):
            self.rules_changed = history.resume_game(
                self.path, stored, wanted.env_options, self.may_differ, curriculum
            )
        check_files(self.path, stored, saved_files(self.path, stored))
        stored.settings = wanted.settings
        self.info = stored

    def _require_own(self, stored: RunInfo, also_resumes: str | None) -> None:
        """A program is known by its name, and by those of its settings, to which it may add."""
        settings = self.info.settings
        has_them = stored.settings.keys() <= settings.keys() and (stored.settings or not settings)
        if has_them and stored.script in (None, self.script, also_resumes):
            return
        if self.script is not None:
            raise ValueError(f"can't resume a run that another script than {self.script} began")
        if stored.script is not None:
            raise ValueError(f"can't resume {self.path}, which a script began: give that --resume")
        raise ValueError(f"can't resume {self.path}, which another kind of learner began")

    def _end_sitting(self, saver: Saver) -> None:
        self._saved_steps = saver.steps
        self._has_unsaved_steps = self.info.steps != saver.steps
        self._meter = None

    @contextmanager
    def _logging(self) -> Iterator[None]:
        if self.tensorboard is None:
            yield
            return
        from grid_envs.runs.tensorboard_log import TensorBoardLog  # It is slow to import.

        self._log = log = TensorBoardLog(self.tensorboard)
        try:
            yield
        finally:
            self._log = None
            log.close()


def checked_tracking(evaluate_every: object, keep: object) -> dict[str, int]:
    """Those of the two that a program has given."""
    given = {} if keep is None else {"keep": checks.integer("keep", keep, 0)}
    if evaluate_every is not None:
        given["evaluate_every"] = checks.integer("evaluate_every", evaluate_every, 1)
    return given


def resume_seed(seed: int, steps: int) -> int:
    """The seed to go on with after so many steps. No two runs or sittings share their games."""
    return int(np.random.SeedSequence([seed, steps]).generate_state(1)[0]) if steps else seed


def _stored_run(folder: Path) -> RunInfo | None:
    """The folder's run. A training that failed before it saved has left nothing to keep."""
    if not ((folder / RUN_FILE).exists() or holds_model(folder)):
        return None
    info = read_figures(folder)
    has_content = holds_model(folder) or info.steps or info.evaluation or stored_best(folder)
    return info if has_content or info.script else None


def _checked_differences(given: Collection[str], options: Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else given
    return [checks.choice("may_differ", name, [RULES, *options]) for name in names]


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
