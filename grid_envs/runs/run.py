"""One training run, from its folder to its final evaluation."""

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

from grid_envs.core.envs.factory import make_options
from grid_envs.core.family_components.metrics import metrics_class
from grid_envs.core.provenance.fingerprint import RULES, kept_rules
from grid_envs.core.provenance.permissions import Permissions, permitting
from grid_envs.core.validation.hidden import is_hidden
from grid_envs.registry import Family
from grid_envs.runs import history
from grid_envs.runs.budget import Meter, share_left, unspent
from grid_envs.runs.periodic_evaluation import EVALUATION_SEED, Tracker, stored_best
from grid_envs.runs.reporting import Reporter
from grid_envs.runs.scripts import flags
from grid_envs.runs.scripts.launch import OptionsFor, read_flags
from grid_envs.runs.stopping import StopRequests
from grid_envs.runs.storage import transaction
from grid_envs.runs.storage.checkpoints import Player, Saver, saved_files, warning_on_failure
from grid_envs.runs.storage.checksums import check_files
from grid_envs.runs.storage.folder import RunInfo, holds_model, holds_run, read_figures, write_run
from grid_envs.runs.storage.locking import Claim
from grid_envs.runs.storage.stored_options import storable_options
from grid_envs.runs.training_loop import TrainingLoop
from grid_envs.support import checks
from grid_envs.support.console import progress_bar, tell
from grid_envs.support.plain import plain
from grid_envs.version import __version__

if TYPE_CHECKING:
    from argparse import Namespace

    from grid_envs.runs.tensorboard_log import TensorBoardLog

_FINAL_EPISODES = 1000
_FINAL_LENGTH_FACTOR = 10  # If the curve had to stop games, the final ones may be so much longer.
_LIBRARIES = (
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
    :param seed: By default a resumed run keeps its own seed, and a new run has 0.
    :param settings: Values of your own that must be the same when the run is resumed.
    :param hyperparameters: Values of your own that may change. A change is recorded in `stages`.
    :param resume: If the folder holds a run, go on with it. Without this the folder is refused.
    :param may_differ: The options in which the game may differ from the run's, or `"rules"` for
        any rule and for an edit to how the game plays.
    :param curriculum: The options that the training has changed, and records by itself.
    :param script: The name of the script whose flags describe the run. No other may resume it.
    :param also_resumes: The name of another script whose runs this `Run` may resume.
    :param command: The command line that begins the run, for `info.command`.
    :param imports: The modules that register the game, for the commands that `command` spells.
    :param episodes: The number of games in the final evaluation.
    :ivar path: The folder.
    :ivar info: The content of the folder's `run.json`.
    :ivar game: The `Game`, whose fields hold its rules, such as `size`, with their defaults.
    :ivar resumed: Whether there is a saved model to go on from.
    :ivar rules_changed: Whether `may_differ` let the game differ from the saved model's.
    :ivar seed: The seed to train with now. It changes on resuming, so that new games are played.
    :ivar device: The PyTorch device to train on.
    :ivar trust: Whether the folder is resumed even if opening it could run its code.
    :ivar tensorboard: The folder for TensorBoard's logs, if they are wanted.
    :ivar results: Append each finished training game's result here. Their means go to
        TensorBoard, and make the learning curve of a model that can't be evaluated.
    :ivar opponent: The opponent in the curve's evaluations, if that is not the env's own.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | Claim,
        env_id: str,
        options: Mapping[str, object] | None = None,
        *,
        seed: int | None = None,
        settings: Mapping[str, object] | None = None,
        hyperparameters: Mapping[str, object] | None = None,
        resume: bool = False,
        may_differ: Collection[str] = (),
        curriculum: Collection[str] = (),
        trust: bool = False,
        tensorboard: bool = False,
        device: str = "cpu",
        script: str | None = None,
        also_resumes: str | None = None,
        command: str | None = None,
        imports: Sequence[str] = (),
        episodes: int | None = None,
    ) -> None:
        env_id = flags.bare_id(env_id)
        self.trust = checks.flag("trust", trust)
        with permitting(trust):
            options = storable_options(env_id, checks.mapping("options", options or {}))
        settings = checks.mapping("settings", settings or {})
        hyperparameters = checks.mapping("hyperparameters", hyperparameters or {})
        if seed is not None:
            seed = checks.integer("seed", seed, 0)
        resume = checks.flag("resume", resume)
        tensorboard = checks.flag("tensorboard", tensorboard)
        checked = make_options(env_id, **options)
        self.may_differ = _checked_differences(may_differ, checked.as_dict())
        self._claim = folder if isinstance(folder, Claim) else Claim(Path(folder).expanduser())
        self.path = self._claim.folder
        self.script = script

        self.info = RunInfo(
            env_id,
            options,
            seed or 0,
            settings,
            rules=kept_rules(checked),
            files=[],
            command=command,
        )
        self.rules_changed = False
        stored = _stored_run(self.path)
        if stored is not None:
            if not resume:
                raise FileExistsError(
                    f"{self.path} already holds a run: pass resume=True, or choose another folder"
                )
            self._require_same_program(stored, also_resumes)
            self._resume(stored, seed, curriculum)
        self.info.script = script or self.info.script
        self.resumed = holds_model(self.path) or self.info.steps > 0
        if hyperparameters:
            history.set_script_hyperparameters(self.info, hyperparameters, has_learnt=self.resumed)

        # Scripts read rules such as `game.size`, which only their own family's class declares.
        self.game: Any = make_options(env_id, **self.info.env_options).game
        self.seed = resume_seed(self.info.seed, self.info.steps)
        self.device = device
        self.tensorboard = self.path / transaction.LOG_FOLDER if tensorboard else None
        self.results: list[float] = []
        self.opponent: object = None
        self.how_to_resume = _how_to_resume(self.path, is_script=script is not None)
        self._imports = imports
        self._episodes = episodes
        self._default_opponent: object = None
        self._saved_steps = self.info.steps
        self._has_unsaved_steps = False
        self._has_budget = script is not None
        self._step_limit = math.inf
        self._loop: TrainingLoop | None = None
        self._requests = StopRequests()
        self._log: TensorBoardLog | None = None

    @classmethod
    def start(
        cls, args: "Namespace", family: Family | None, options_for: OptionsFor, **settings: object
    ) -> Self:
        """Begin a run in a folder of its own, or resume one, as a script's flags say.

        :param args: Flags that the parser from `argument_parser` has parsed.
        :param family: The games that the script can train on, or None for any game.
        :param options_for: A function from the script's settings to the env options that
            `--option` adds to.
        :param settings: The script's settings, which a resumed run must keep. A flag of the same
            name overrides each.
        """
        launch = read_flags(args, family, options_for, settings)
        run = cls(launch.claim, launch.env_id, launch.options, **launch.keywords)
        run.track(launch.evaluate_every, launch.keep)
        launch.grant_budget(run.info, run.resumed)
        return run

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """A script's hyperparameters: those of `--set`, or else the run's, or else the defaults.

        They are stored as `info.recipe`. For `info.hyperparameters`, see `settle`.
        """
        return self.info.recipe

    @property
    def remaining(self) -> float:
        """The share of the budget that is left, from 1 down to 0."""
        return share_left(self.info)

    @property
    def is_hidden(self) -> bool:
        """Whether the game hides part of its board, so that `greedy` and `mcts` can't play it."""
        return is_hidden(self.game)

    @property
    def stopping(self) -> bool:
        """Whether Ctrl-C or another signal has asked the training to stop."""
        return self._requests.received

    @property
    def typed_path(self) -> str:
        """The folder for a command, where a bare name could pass for a flag, an ID or an agent."""
        return flags.typed_path(self.path)

    def set_budget(self, steps: float = math.inf, minutes: float | None = None) -> None:
        """Train until either limit is reached. Both count the whole run, before resuming too."""
        info = self.info
        if steps != math.inf:
            checks.number("steps", steps, 0)
        info.left = unspent("steps", steps, info.steps)
        if info.left and minutes is not None:
            info.left = unspent("seconds", 60 * checks.number("minutes", minutes, 0), info.seconds)
        self._has_budget = True
        self._step_limit = steps
        if not info.left:
            limits = "steps" if minutes is None else "steps or minutes"
            tell(
                f"{self.path} has spent its budget, in {info.steps:,} steps. To train it more, "
                f"raise its {limits}."
            )

    def track(
        self,
        evaluate_every: int | None = None,
        keep: int | None = None,
        opponent: object = None,
        default_opponent: object = None,
    ) -> None:
        """Say how the model is evaluated as it learns. What is left out stays as the run has it.

        :param evaluate_every: The steps between evaluations.
        :param keep: How many evenly spread checkpoints to keep.
        :param opponent: The opponent in the evaluations. A curve that has begun refuses another.
        :param default_opponent: The opponent of a new curve, unless the options name one.
        """
        self.info.tracking |= checked_tracking(evaluate_every, keep)
        if opponent is not None:
            self.opponent = opponent
        if default_opponent is not None:
            self._default_opponent = default_opponent

    def settle(
        self,
        given: Mapping[str, object],
        defaults: Mapping[str, object] | None = None,
        fixed: Collection[str] = (),
    ) -> dict[str, Any]:
        """Return the learner's settings: those given, or else the run's own, or else the defaults.

        They become `info.hyperparameters`. A given value that is not the run's is recorded in
        `info.stages`, or refused if its name is among `fixed`.
        """
        has_learnt = self.resumed or self._saved_steps > 0
        if not has_learnt:
            self.info.hyperparameters = {}
        history.set_learner_hyperparameters(self.info, given, defaults or {}, fixed)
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

        Within the block the folder is locked and progress is shown. The run is saved every few
        minutes, at each new best, at the end, and if the block fails. After Ctrl-C, `go_on` says
        no, the run is saved, and `KeyboardInterrupt` is raised. With no budget left, `go_on` says
        no and nothing is saved.

        Each save is one transaction. If the model is not fit to be saved, as when its weights
        are NaN, any of the three writers should raise `ValueError`, which ends the training.

        :param measure: What to call the mean of `results`, such as "mean score".
        :param save: Writes the model into `path`. The model's earlier files are copied first, so
            that they can be put back. Without `save`, the files of `player` are the model.
        :param player: With a player, the model is evaluated as it learns, and its best is kept.
        :param save_state: Writes whatever else resuming needs into the folder that it is given.
        """
        from grid_envs.runs import curve  # Matplotlib is optional.

        info = self.info
        if not (info.left or self._has_budget):
            raise ValueError("the run has no budget: call set_budget before training")
        if not info.left:
            yield lambda _: False
            return
        self._requests = StopRequests()
        info.evaluations = [point for point in info.evaluations if point["steps"] <= info.steps]
        tracker = None if player is None else self._new_tracker()
        with ExitStack() as held:
            held.enter_context(self._claim)
            held.enter_context(self._requests.listening())
            held.enter_context(self._logging())
            bar = held.enter_context(progress_bar())
            info.versions = _versions()
            plot = functools.partial(curve.save_picture, info, measure)
            saver = Saver(self.path, info, save, player, save_state, plot, self._saved_steps)
            held.callback(self._leave_loop, saver)
            meter = Meter(info, self._step_limit)
            reporter = Reporter(info, measure, self.results, bar, self.log)
            loop = TrainingLoop(meter, saver, tracker, reporter, self._requests)
            self._loop = loop
            loop.begin()
            with self._rescuing(loop):
                yield loop.go_on
            loop.end()
        if self.stopping:
            tell(self.how_to_resume)
            raise KeyboardInterrupt

    def count(self, steps: int) -> None:
        """Within `training`, note the run's total steps, as `go_on` does before it acts on them."""
        if self._loop is not None:
            self._loop.meter.count(steps)

    def log(self, name: str, value: float) -> None:
        """Within `training`, add a number to the TensorBoard log, if the run keeps one."""
        if self._log is not None:
            self._log.add(name, value, self.info.steps)

    def log_losses(self, **losses: float) -> None:
        """Within `training`, report the losses of an update, such as `policy=1.2, value=0.3`.

        At each percent of the budget their means go to the progress line, to `info.losses`, and
        to TensorBoard as `train/policy_loss` and so on.
        """
        if self._loop is not None:
            self._loop.reporter.add_losses(losses)

    def evaluation_settings(self) -> dict[str, Any]:
        """Return arguments for `evaluate` that play unseen games and end in reasonable time."""
        info = self.info
        metrics = metrics_class(info.env_id, self.game.players == 1)
        settings: dict[str, Any] = {
            "episodes": _FINAL_EPISODES,
            "seed": EVALUATION_SEED,
            "options": info.env_options,
            "progress": True,
        }
        settings |= metrics.quick_settings(make_options(info.env_id, **info.env_options))
        if self._episodes is not None:
            settings["episodes"] = self._episodes
        stopped_at = [point["max_steps"] for point in info.evaluations if "max_steps" in point]
        if stopped_at:
            longest = _FINAL_LENGTH_FACTOR * stopped_at[-1]
            settings["max_steps"] = min(settings.get("max_steps", longest), longest)
        return settings

    def finish(self, evaluation: Mapping[str, object]) -> None:
        """Store the final evaluation."""
        self.info.evaluation = dict(evaluation)
        with warning_on_failure("the evaluation was not saved"), self._claim:
            if self._has_unsaved_steps:
                raise OSError("it is of a model that has not been saved")
            transaction.finish(self.path)
            write_run(self.path, self.info)

    def command(self, name: str, *arguments: str) -> str:
        """Spell a `grid-envs` command on this run, such as `"watch"`, for pasting into a shell."""
        imports = [word for module in self._imports for word in ("--import", module)]
        return flags.command_line("grid-envs", *imports, name, self.typed_path, *arguments)

    def _require_same_program(self, stored: RunInfo, also_resumes: str | None) -> None:
        """Refuse another program's run.

        A script is known by its name. Any program is also known by the names of its settings, to
        which a later version may add.
        """
        own_names = self.info.settings.keys()
        stored_names = stored.settings.keys()
        # A run with no settings fits only a program with none.
        is_same_kind = stored_names <= own_names and bool(stored_names) == bool(own_names)
        if is_same_kind and stored.script in (None, self.script, also_resumes):
            return
        if self.script is not None:
            raise ValueError(f"can't resume a run that another script than {self.script} began")
        if stored.script is not None:
            raise ValueError(f"can't resume {self.path}, which a script began: give that --resume")
        raise ValueError(f"can't resume {self.path}, which another kind of learner began")

    def _resume(self, stored: RunInfo, seed: int | None, curriculum: Collection[str]) -> None:
        """Put the stored run in place of the new one, unless the two contradict each other."""
        wanted = self.info
        history.require_same({"env": stored.env_id}, {"env": wanted.env_id})
        if seed is not None:
            history.require_same({"seed": stored.seed}, {"seed": seed})
        history.require_same(stored.settings, plain(wanted.settings, str))
        # Without a script, the caller builds its env with the first stage's options, so the options
        # that a curriculum changed may differ. A script reads the latest ones from the run.
        if self.script is None:
            staged = (name for stage in stored.stages for name in stage["options"])
            curriculum = {*curriculum, *staged}
        with permitting(self.trust):
            self.rules_changed = history.resume_game(
                self.path, stored, wanted.env_options, self.may_differ, curriculum
            )
        check_files(self.path, stored, saved_files(self.path, stored))
        stored.settings = wanted.settings
        self.info = stored

    def _new_tracker(self) -> Tracker:
        permissions = Permissions(self.trust, frozenset(self.may_differ))
        return Tracker(self.info, self.path, self.opponent, self._default_opponent, permissions)

    @contextmanager
    def _rescuing(self, loop: TrainingLoop) -> Iterator[None]:
        """If the training in the block fails, save what it has learnt before the error goes on."""
        try:
            yield
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            if self._requests.is_abandoned:
                raise
            # A signal reaches worker processes too, whose death then breaks the training. Such an
            # error is part of the stop, which goes on to the usual last save.
            if self.stopping and isinstance(error, Exception):
                return
            if loop.rescue():
                tell(self.how_to_resume)
            raise

    def _leave_loop(self, saver: Saver) -> None:
        self._saved_steps = saver.steps
        self._has_unsaved_steps = self.info.steps != saver.steps
        self._loop = None

    @contextmanager
    def _logging(self) -> Iterator[None]:
        """Keep the TensorBoard log open within the block, if the run has one."""
        if self.tensorboard is None:
            yield
            return
        from grid_envs.runs.tensorboard_log import TensorBoardLog  # It is slow to import.

        log = TensorBoardLog(self.tensorboard)
        self._log = log
        try:
            yield
        finally:
            self._log = None
            log.close()


def checked_tracking(evaluate_every: object, keep: object) -> dict[str, int]:
    """Check the two values, and return those that are not None as `RunInfo.tracking`."""
    tracking = {}
    if keep is not None:
        tracking["keep"] = checks.integer("keep", keep, 0)
    if evaluate_every is not None:
        tracking["evaluate_every"] = checks.integer("evaluate_every", evaluate_every, 1)
    return tracking


def resume_seed(seed: int, steps: int) -> int:
    """Return the seed to go on with after so many steps, so that no games are played twice."""
    if steps == 0:
        return seed
    return int(np.random.SeedSequence([seed, steps]).generate_state(1)[0])


def _stored_run(folder: Path) -> RunInfo | None:
    """Read the folder's run. A program that failed before it saved has left nothing to keep."""
    if not holds_run(folder):
        return None
    info = read_figures(folder)
    has_content = holds_model(folder) or info.steps or info.evaluation or stored_best(folder)
    return info if has_content or info.script else None


def _how_to_resume(folder: Path, is_script: bool) -> str:
    if not is_script:
        return "Saved. To go on, pass resume=True"
    return f"Saved. To go on, add: --resume --out {flags.command_line(flags.typed_path(folder))}"


def _checked_differences(given: Collection[str], options: Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else given
    return [checks.choice("may_differ", name, [RULES, *options]) for name in names]


def _versions() -> dict[str, str]:
    # Our own metadata may be out of date, as in an editable install.
    versions = {"python": platform.python_version(), "grid-envs": __version__}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
