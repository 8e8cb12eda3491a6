"""An SB3 callback that gives any training a run folder, a budget, resuming and a safe Ctrl-C."""

import numbers
import os
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.logger import KVWriter
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from grid_envs.core.envs.factory import make_options
from grid_envs.core.players.agent import Agent
from grid_envs.runs.run import Run, checked_tracking
from grid_envs.runs.storage.checkpoints import Player
from grid_envs.sb3 import patches
from grid_envs.sb3.envs.queries import made_with, options_of
from grid_envs.sb3.models.model_provenance import env_provenance, keep_provenance
from grid_envs.sb3.training import agreement
from grid_envs.sb3.training.hyperparameters import hyperparameters
from grid_envs.sb3.training.resuming import resume_eval_callback, resume_model, save_model
from grid_envs.sb3.training.stacking import refuse_truncating_stack
from grid_envs.sb3.training.stages import Stages
from grid_envs.support import checks

# How each measure of the training games is read from a game's last info.
_MEASURES: dict[str, Callable[[dict[str, Any]], float]] = {
    "mean score": lambda info: info["score"],
    "win rate": lambda info: info["winner"] == info["seat"],
    "moves a game": lambda info: info.get("episode", {}).get("l", np.nan),
}


class RunCallback(BaseCallback):
    """Trains any on-policy or off-policy SB3 model into a run folder.

    It evaluates the model as it learns, and saves it every few minutes, at each new best, at the
    end, and if the training fails. Ctrl-C, or a scheduler's signal, makes it save and then raise
    `KeyboardInterrupt`. Schedules, such as that of the learning rate, run over the whole budget,
    however often the run is resumed.

    :param run: A folder. Or a `Run` from a script's flags, which then decide the budget,
        resuming and logging: give `learn` a `total_timesteps` that it will never reach.
    :param evaluate_every: The steps between evaluations on whole games. By default there is one
        at each tenth of the budget. The best model so far is kept in the folder's `best`.
    :param keep: How many evenly spread checkpoints to keep in its `checkpoints`. A resumed run
        keeps its own `keep` and `evaluate_every`, unless you give others.
    :param minutes: The training time of the whole run. Without it, the budget is `learn`'s
        `total_timesteps`. With it, whichever is spent first ends the training.
    :param resume: If the folder holds a run, go on with it, as `resume_model` describes. Without
        this, such a folder is refused.
    :param tensorboard: Log the curve and SB3's own figures to the folder's `tensorboard`.
    :param env_options: The options to store, which the folder is later evaluated and watched
        with. They default to the env's own, which must then hold no function or agent object.
    :param trust: Resume a folder even if opening it could run its code.
    :param may_differ: The options in which the game may differ from that of the run that is
        resumed, or `"rules"` for any rule and for an edit to how the game plays.
    :ivar run: The `Run`, once training has begun.
    """

    run: Run
    # These are set anew in each call of `learn`.
    _had_budget: bool  # Whether the run had any training left to do.
    _first_step: int
    _measure: str  # A key of `_MEASURES`.
    _recent_results: deque[float]
    _logged_evaluations: int  # How many of the run's evaluations SB3's logger has been given.
    _stages: Stages

    def __init__(
        self,
        run: str | os.PathLike[str] | Run,
        evaluate_every: int | None = None,
        keep: int | None = None,
        *,
        minutes: float | None = None,
        resume: bool = False,
        tensorboard: bool = False,
        env_options: Mapping[str, object] | None = None,
        trust: bool = False,
        may_differ: Collection[str] = (),
    ) -> None:
        super().__init__()
        self._minutes = None if minutes is None else checks.number("minutes", minutes, 0.001)
        self._tracking = checked_tracking(evaluate_every, keep)
        self._resume = checks.flag("resume", resume)
        self._tensorboard = checks.flag("tensorboard", tensorboard)
        self._trust = checks.flag("trust", trust)
        self._may_differ = may_differ
        self._env_options = env_options
        self._folder: Path | None = None
        if not isinstance(run, Run):
            self._folder = Path(run).expanduser()
        elif minutes is not None or resume or tensorboard or env_options is not None or may_differ:
            raise TypeError("a Run has its settings from its flags: give RunCallback no others")
        else:
            self.run = run
        self._last_model: BaseAlgorithm | None = None
        # Closing this stack saves the run, frees its folder and undoes the patches.
        self._cleanup = ExitStack()
        # The run's test of whether to train more. It is None until the first rollout begins.
        self._go_on: Callable[[int], bool] | None = None

    def _init_callback(self) -> None:
        """Resume here, since the other callbacks may look at the model when training starts."""
        model = self.model
        if not isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm):
            raise TypeError(f"{type(model).__name__} ignores a callback's request to stop")
        refuse_truncating_stack(self.training_env)
        if self._folder is not None:
            self.run = self._open(self._folder)
        self.run.trust |= self._trust
        agreement.adapt(model, self.training_env)
        resume_model(model, self.run)
        keep_provenance(model)
        info = self.run.info
        if info.env_options.get("shaping"):
            # A negative gamma means that the model plays both seats: see `Discount.from_signed`.
            info.env_options["gamma"] = abs(model.gamma)
        info.steps = model.num_timesteps
        if self._folder is not None:
            self.run.set_budget(patches.step_limit(model), self._minutes)
        self.run.track(**self._tracking)
        self._last_model = model

    def _on_training_start(self) -> None:
        self._had_budget = bool(self.run.info.left)
        self._first_step = self.model.num_timesteps
        self._go_on = None
        callbacks = list(_with_inner_callbacks(self.locals["callback"]))
        for callback in callbacks:
            if isinstance(callback, EvalCallback):
                resume_eval_callback(callback, self.run.resumed)

        model = self.model
        self._cleanup.enter_context(patches.saving_without_patches(model))
        self._cleanup.enter_context(patches.reporting_failures(model, callbacks, self._on_failure))
        self._cleanup.enter_context(patches.schedules_following(model, lambda: self.run.remaining))
        if isinstance(model, OffPolicyAlgorithm):
            self._cleanup.enter_context(patches.waiting_for_replay_buffer(model))

    def _on_rollout_start(self) -> None:
        if self._go_on is None:
            self._begin_run()
        else:
            self._stages.record_changes()

    def _on_step(self) -> bool:
        assert self._go_on is not None
        agreement.store_step_as_floats(self.model)
        self._collect_results()
        if self._go_on(self.num_timesteps):
            return True
        # At its own limit `learn` finishes the last update and then stops, as with no callback.
        is_at_limit = self.num_timesteps >= patches.step_limit(self.model)
        return is_at_limit and not self.run.stopping

    def _on_rollout_end(self) -> None:
        """Give SB3's logger the score or win rate, which don't depend on how rewards are shaped."""
        info = self.run.info
        if self._recent_results:
            name = self._measure.replace(" ", "_")
            self.logger.record(f"rollout/{name}", float(np.mean(self._recent_results)))
        if len(info.evaluations) > self._logged_evaluations:
            self.logger.record(f"eval/{info.measured['key']}", info.evaluations[-1]["value"])
            self._logged_evaluations = len(info.evaluations)

    def _on_training_end(self) -> None:
        if not self._had_budget:  # SB3 takes a step before it asks whether to go on.
            self.model.num_timesteps = self._first_step
        elif self._go_on is not None:
            self._stages.record_changes()
        self._cleanup.close()

    def _on_failure(self, error: BaseException) -> None:
        """Clean up with the error in flight, so that the run knows that the training failed."""
        self.run.count(self.model.num_timesteps)
        with self._cleanup:
            raise error

    def _open(self, folder: Path) -> Run:
        """Make the `Run` for a folder, from the model and its env. Nothing is written yet."""
        env_id, given = made_with(self.training_env)
        if self._env_options is not None:
            curriculum = {}
            options = checks.mapping("env_options", self._env_options)
        else:
            _refuse_mixed_games(self.training_env)
            curriculum = _options_changed_since_made(self.training_env)
            options = given | curriculum
            if "opponent" in options and options["opponent"] is None:
                del options["opponent"]  # The folder is evaluated and watched with an opponent.
        return Run(
            folder,
            env_id,
            options,
            seed=self.model.seed,
            settings={"algorithm": type(self.model).__name__},
            resume=self._resume or self.model is self._last_model,
            may_differ=self._may_differ,
            curriculum=curriculum,
            trust=self._trust,
            tensorboard=self._tensorboard,
        )

    def _begin_run(self) -> None:
        """Begin to write. By the first rollout, every other callback has had a chance to refuse."""
        run = self.run
        model = self.model
        agreement.check_seats(model, self.training_env)
        if run.tensorboard is not None:
            writer = _LogToRun(run)
            self.logger.output_formats.append(writer)
            self._cleanup.callback(self.logger.output_formats.remove, writer)
        self._measure = _measure_for(run.game.players, getattr(model, "gamma", 1.0))
        assert model.ep_info_buffer is not None  # SB3's own window of recent episodes.
        self._recent_results = deque(maxlen=model.ep_info_buffer.maxlen)
        self._logged_evaluations = len(run.info.evaluations)
        self._stages = Stages(run.info, self.training_env, is_evaluated=self._env_options is None)
        if run.info.left:
            run.settle(hyperparameters(model))
            self._stages.record_changes()
        player = Player(lambda: model, lambda folder: save_model(model, folder))
        self._go_on = self._cleanup.enter_context(run.training(self._measure, player=player))

    def _collect_results(self) -> None:
        """Note the result of each whole game that the last step ended."""
        infos = self.locals["infos"]
        result_of = _MEASURES[self._measure]
        ended = np.flatnonzero(self.locals["dones"]).tolist()
        results = [result_of(infos[game]) for game in ended if not infos[game].get("late_start")]
        self.run.results += results
        self._recent_results += results


class _LogToRun(KVWriter):
    """Passes SB3's figures on to the run's TensorBoard log."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def write(
        self, key_values: dict[str, object], key_excluded: dict[str, tuple[str, ...]], step: int = 0
    ) -> None:
        for name, value in key_values.items():
            if isinstance(value, numbers.Real) and "tensorboard" not in key_excluded[name]:
                self._run.log(name, float(value))

    def close(self) -> None:
        """The run closes its own log."""


def _measure_for(players: int, gamma: float) -> str:
    if players == 1:
        return "mean score"
    # A model with a negative gamma plays both seats (`Discount.from_signed`), so has no win rate.
    plays_both_seats = gamma < 0
    return "moves a game" if plays_both_seats else "win rate"


def _refuse_mixed_games(env: VecEnv) -> None:
    provenance = env_provenance(env)
    if provenance is not None and provenance.mixed():
        raise ValueError(
            f"the env's games differ in {', '.join(provenance.mixed())}, and a run folder holds "
            "one set of options: give RunCallback the env_options to evaluate with"
        )


def _options_changed_since_made(env: VecEnv) -> dict[str, object]:
    """The options that have been set on an env, but for agent objects such as `SelfPlay`'s pool."""
    env_id, given = made_with(env)
    at_first = make_options(env_id, **given).as_dict()
    return {
        name: value
        for name, value in options_of(env).as_dict().items()
        if value != at_first[name] and not isinstance(value, Agent)
    }


def _with_inner_callbacks(callback: BaseCallback) -> Iterator[BaseCallback]:
    """A callback and all within it. A `CallbackList` has `callbacks`, an `EventCallback` one."""
    yield callback
    children = getattr(callback, "callbacks", [getattr(callback, "callback", None)])
    for child in children:
        if isinstance(child, BaseCallback):
            yield from _with_inner_callbacks(child)
