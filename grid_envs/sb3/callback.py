"""An SB3 callback that gives any training a run folder, a budget, resuming and a safe Ctrl-C."""

import atexit
import numbers
import os
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from grid_envs.core.making import make_options
from grid_envs.registry import Curve, preset
from grid_envs.runs.budget import unspent
from grid_envs.runs.folder import RunInfo, storable_options
from grid_envs.runs.run import FlaglessRun, Run
from grid_envs.sb3.resuming import restore_model, save_model
from grid_envs.support import checks
from grid_envs.support.console import tell

MEAN_RETURN = Curve("mean return", lambda info: info.get("episode", {}).get("r", np.nan))
GAME_LENGTH = Curve("moves a game", lambda info: info.get("episode", {}).get("l", np.nan))

# SB3 tells no callback when `learn` raises. What such a training still holds (its folder's lock,
# its progress bar) is let go when its thread starts another, or at exit.
_held_by_thread: dict[int, ExitStack] = {}


class RunCallback(BaseCallback):
    """Trains any on-policy or off-policy SB3 model into a run folder.

    It saves every few minutes and at the end, draws the curve and shows progress. Ctrl-C, or a
    scheduler's signal, makes it save and then raise `KeyboardInterrupt`. Schedules, such as that
    of the learning rate, run over the whole budget, however often the run is resumed.

    :param run: A folder. Or a `Run` from a script's flags, which then decide the budget,
        resuming and logging: give `learn` a `total_timesteps` that it will never reach.
    :param minutes: The training time of the whole run. Without it, the budget is `learn`'s
        `total_timesteps`. With it, whichever is spent first ends the training.
    :param resume: If the folder holds a run, go on with it: the model gets its network, optimizer,
        step count and `VecNormalize` statistics. Without this, such a folder is refused.
    :param tensorboard: Log the curve and SB3's own figures to the folder's `tensorboard`.
    :param env_options: The options to store, which the folder is later evaluated and watched
        with. They default to the env's own, which must then hold no function or agent object.
    :ivar run: The `Run`, once training has begun.
    """

    run: Run

    def __init__(
        self,
        run: str | os.PathLike[str] | Run,
        *,
        minutes: float | None = None,
        resume: bool = False,
        tensorboard: bool = False,
        env_options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._minutes = None if minutes is None else checks.number("minutes", minutes, 0.001)
        self._resume = checks.flag("resume", resume)
        self._tensorboard = checks.flag("tensorboard", tensorboard)
        self._env_options = env_options
        self._folder: Path | None = None
        if not isinstance(run, Run):
            self._folder = Path(run).expanduser()
        elif minutes is not None or resume or tensorboard or env_options is not None:
            raise TypeError("a Run has its settings from its flags: give RunCallback no others")
        else:
            self.run = run
        self._trained: BaseAlgorithm | None = None
        self._held = ExitStack()
        self._go_on: Callable[[int], bool] = lambda _: False

    def _init_callback(self) -> None:
        """Resume here, since the other callbacks may look at the model when training starts."""
        model = self.model
        if not isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm):
            raise TypeError(f"{type(model).__name__} ignores a callback's request to stop")
        _let_go(threading.get_ident())
        with ExitStack() as held:
            if self._folder is not None:
                self.run = self._open(self._folder, held)
            run = self.run
            is_up_to_date = 0 < model.num_timesteps == run.info.steps
            if run.resumed and not is_up_to_date:
                restore_model(model, run.path, run.seed)
            # After a kill between the two files of a checkpoint, the model is the one to believe.
            run.info.steps = min(run.info.steps, model.num_timesteps)
            if self._folder is not None:
                self._set_budget()
            self._held = _held_by_thread[threading.get_ident()] = held.pop_all()
        self._trained = model

    def _open(self, folder: Path, held: ExitStack) -> Run:
        env_id, options = _game_of(self.training_env)
        if self._env_options is not None:
            options = checks.mapping("env_options", self._env_options)
        elif options.get("opponent", "") is None:  # The folder is for playing against someone.
            options = {name: value for name, value in options.items() if name != "opponent"}
        settings = {"algorithm": type(self.model).__name__}
        wanted = RunInfo(env_id, storable_options(env_id, options), self.model.seed or 0, settings)
        resume = self._resume or self.model is self._trained
        return FlaglessRun(folder, wanted, held, resume=resume, tensorboard=self._tensorboard)

    def _set_budget(self) -> None:
        info, total_steps = self.run.info, self.model._total_timesteps
        info.steps = self.model.num_timesteps
        info.left = unspent("steps", total_steps, info.steps)
        if info.left and self._minutes is not None:
            info.left = unspent("seconds", 60 * self._minutes, info.seconds)
        if not info.left:
            tell(
                f"{self.run.path} has spent its budget, in {info.steps:,} steps. To train it more, "
                f"raise total_timesteps{'' if self._minutes is None else ' or minutes'}."
            )

    def _on_training_start(self) -> None:
        run, model, held = self.run, self.model, self._held
        self._had_budget, self._first_step = bool(run.info.left), model.num_timesteps
        self._curve = _curve_for(run.info.env_id, model)
        held.enter_context(_schedules_following(run, model))
        if run.tensorboard is not None:
            writer = _LogToRun(run)
            model.logger.output_formats.append(writer)
            held.callback(model.logger.output_formats.remove, writer)
        self._go_on = held.enter_context(
            run.training(self._curve.measure, lambda: save_model(model, run.path), _is_learning)
        )

    def _on_step(self) -> bool:
        infos, ended = self.locals["infos"], np.flatnonzero(self.locals["dones"]).tolist()
        whole_games = [infos[game] for game in ended if not infos[game].get("late_start")]
        self.run.results.extend(map(self._curve.result, whole_games))
        if self._go_on(self.num_timesteps):
            return True
        # At its own limit `learn` finishes the last update and then stops, as with no callback.
        return self.num_timesteps >= self.model._total_timesteps and not self.run.stopping

    def _on_training_end(self) -> None:
        if not self._had_budget:  # SB3 takes a step before it asks whether to go on.
            self.model.num_timesteps = self._first_step
        _held_by_thread.pop(threading.get_ident(), None)
        self._held.close()


class _LogToRun(KVWriter):
    """Passes SB3's figures on to the run's TensorBoard log."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0
    ) -> None:
        for name, value in key_values.items():
            if isinstance(value, numbers.Real) and "tensorboard" not in key_excluded[name]:
                self._run.log(name, float(value))

    def close(self) -> None:
        """The run closes its log."""


def _game_of(env: VecEnv) -> tuple[str, dict[str, Any]]:
    """The ID and options that an env was made with."""
    spec = env.get_attr("spec", 0)[0]
    if spec is None:
        raise ValueError("RunCallback needs an env that was made from a grid_envs ID")
    names = make_options(spec.id).as_dict()
    return spec.id, {name: value for name, value in spec.kwargs.items() if name in names}


def _curve_for(env_id: str, model: BaseAlgorithm) -> Curve:
    if getattr(model, "gamma", 1) < 0:  # It learns from both seats, so it has no win rate.
        return GAME_LENGTH
    return preset(env_id).family.curve or MEAN_RETURN


@contextmanager
def _schedules_following(run: Run, model: BaseAlgorithm) -> Iterator[None]:
    """Have SB3 measure its progress, which all its schedules read, by the run's budget.

    It has no hook for this, so two of the model's methods are replaced for a while.
    """

    def update_progress(steps: int, total_steps: int) -> None:
        own = 1 - steps / total_steps
        model._current_progress_remaining = min(own, run.remaining)

    unsaved = model._excluded_save_params()
    replaced: dict[str, object] = {
        "_update_current_progress_remaining": update_progress,
        "_excluded_save_params": lambda: [*unsaved, *replaced],
    }
    vars(model).update(replaced)
    try:
        yield
    finally:
        for name in replaced:
            del vars(model)[name]


def _is_learning() -> bool:
    """Whether this thread is still within `learn`."""
    return any(frame.f_code.co_name == "learn" for frame, _ in traceback.walk_stack(None))


class _AbandonedError(Exception):
    """Leaves a training's blocks in place of the error that ended `learn`."""


def _let_go(thread: int) -> None:
    with suppress(_AbandonedError), _held_by_thread.pop(thread, ExitStack()):
        raise _AbandonedError


atexit.register(lambda: _let_go(threading.get_ident()))
