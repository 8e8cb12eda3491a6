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
from grid_envs.sb3 import compatibility
from grid_envs.sb3.models.model_provenance import env_provenance, keep_provenance
from grid_envs.sb3.training.hyperparameters import hyperparameters
from grid_envs.sb3.training.resuming import resume_model, save_model
from grid_envs.sb3.training.stages import Stages
from grid_envs.support import checks

_MEASURES: dict[str, Callable[[dict[str, Any]], float]] = {  # Of a game, by its last info.
    "mean score": lambda info: info["score"],
    "win rate": lambda info: info["winner"] == info["seat"],
    "moves a game": lambda info: info.get("episode", {}).get("l", np.nan),
}

Method = Callable[..., object]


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
        keeps its own value of this and of `evaluate_every`, unless you give another.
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
        env_options: Mapping[str, Any] | None = None,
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
        self._trained: BaseAlgorithm | None = None
        self._held = ExitStack()
        self._go_on: Callable[[int], bool] | None = None

    def _init_callback(self) -> None:
        """Resume here, since the other callbacks may look at the model when training starts."""
        model = self.model
        env = self.training_env
        if not isinstance(model, OnPolicyAlgorithm | OffPolicyAlgorithm):
            raise TypeError(f"{type(model).__name__} ignores a callback's request to stop")
        if self._folder is not None:
            self.run = self._open(self._folder)
        self.run.trust |= self._trust
        compatibility.adapt(model, env)
        resume_model(model, self.run)
        keep_provenance(model)
        info = self.run.info
        if info.env_options.get("shaping"):
            info.env_options["gamma"] = abs(model.gamma)
        info.steps = model.num_timesteps
        if self._folder is not None:
            self.run.set_budget(model._total_timesteps, self._minutes)
        self.run.track(**self._tracking)
        self._trained = model

    def _open(self, folder: Path) -> Run:
        env_id, options, changed = _game_of(self.training_env)
        if self._env_options is not None:
            options = checks.mapping("env_options", self._env_options)
            changed = {}
        elif (provenance := env_provenance(self.training_env)) and (mixed := provenance.mixed()):
            raise ValueError(
                f"the env's games differ in {', '.join(mixed)}, and a run folder holds one set of "
                "options: give RunCallback the env_options to evaluate with"
            )
        elif options.get("opponent", "") is None:  # The folder is for playing against someone.
            del options["opponent"]
        return Run(
            folder,
            env_id,
            options,
            seed=self.model.seed,
            settings={"algorithm": type(self.model).__name__},
            resume=self._resume or self.model is self._trained,
            may_differ=self._may_differ,
            curriculum=changed,
            trust=self._trust,
            tensorboard=self._tensorboard,
        )

    def _on_training_start(self) -> None:
        """SB3 lacks some hooks, so methods of the model and the callbacks are replaced for a while.

        Above all, it tells no callback when `learn` fails.
        """
        run = self.run
        model = self.model
        self._had_budget = bool(run.info.left)
        self._first_step = model.num_timesteps
        self._go_on = None
        callbacks = list(_with_inner_ones(self.locals["callback"]))
        for callback in callbacks:
            if isinstance(callback, EvalCallback):
                _keep_evaluations(callback, run.resumed)
        for callback in callbacks:
            self._replace(
                callback, self._letting_go(callback, "on_training_start", "on_training_end")
            )

        def update_progress(steps: int, total_steps: int) -> None:  # All schedules read this.
            model._current_progress_remaining = min(1 - steps / total_steps, run.remaining)

        methods = self._letting_go(model, "collect_rollouts", "train", "dump_logs")
        if isinstance(model, OffPolicyAlgorithm):
            methods["train"] = _once_refilled(model, methods["train"])
        unsaved = model._excluded_save_params()
        methods["_update_current_progress_remaining"] = update_progress
        methods["_excluded_save_params"] = lambda: [*unsaved, *methods]
        self._replace(model, methods)

    def _on_rollout_start(self) -> None:
        """Begin to write only now, when every other callback has had its chance to refuse."""
        if self._go_on is not None:
            self._stages.follow()
            return
        run = self.run
        model = self.model
        compatibility.check_seats(model, self.training_env)
        among_rivals = "moves a game" if getattr(model, "gamma", 1) < 0 else "win rate"
        self._measure = among_rivals if run.game.players > 1 else "mean score"
        if run.tensorboard is not None:
            writer = _LogToRun(run)
            model.logger.output_formats.append(writer)
            self._held.callback(model.logger.output_formats.remove, writer)
        self._recent: deque[float] = deque(maxlen=model._stats_window_size)
        self._logged = len(run.info.evaluations)
        self._stages = Stages(run.info, self.training_env, self._env_options is None)
        if run.info.left:
            run.settle(hyperparameters(model))
            self._stages.follow()
        player = Player(lambda: model, lambda folder: save_model(model, folder))
        self._go_on = self._held.enter_context(run.training(self._measure, player=player))

    def _on_rollout_end(self) -> None:
        """Give SB3's logger the score or win rate, which no design of the reward changes."""
        info = self.run.info
        record = self.model.logger.record
        if self._recent:
            record(f"rollout/{self._measure.replace(' ', '_')}", float(np.mean(self._recent)))
        if len(info.evaluations) > self._logged:
            record(f"eval/{info.measured['key']}", info.evaluations[-1]["value"])
            self._logged = len(info.evaluations)

    def _on_step(self) -> bool:
        assert self._go_on is not None
        infos = self.locals["infos"]
        ended = np.flatnonzero(self.locals["dones"]).tolist()
        whole_games = [infos[game] for game in ended if not infos[game].get("late_start")]
        results = [*map(_MEASURES[self._measure], whole_games)]
        self.run.results += results
        self._recent += results
        if self._go_on(self.num_timesteps):
            return True
        # At its own limit `learn` finishes the last update and then stops, as with no callback.
        return self.num_timesteps >= self.model._total_timesteps and not self.run.stopping

    def _on_training_end(self) -> None:
        if self._had_budget and self._go_on is not None:
            self._stages.follow()
        if not self._had_budget:  # SB3 takes a step before it asks whether to go on.
            self.model.num_timesteps = self._first_step
        self._held.close()

    def _letting_go(self, owner: object, *names: str) -> dict[str, Method]:
        """The owner's methods, changed so that their failure saves the run and frees its folder."""

        def guarded(method: Method) -> Method:
            def call(*args: object, **kwargs: object) -> object:
                try:
                    return method(*args, **kwargs)
                except BaseException:
                    self.run.count(self.model.num_timesteps)
                    with self._held:
                        raise

            return call

        return {name: guarded(getattr(owner, name)) for name in names}

    def _replace(self, owner: object, methods: Mapping[str, Method]) -> None:
        """Until the training ends."""
        own = vars(owner)
        self._held.callback(own.update, {name: own[name] for name in own.keys() & methods.keys()})
        for name, method in methods.items():
            own[name] = method
            self._held.callback(own.pop, name)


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


def _game_of(env: VecEnv) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """An env's ID and options, and those of them that have changed since it was made."""
    env_id, given = compatibility.made_with(env)
    made = make_options(env_id, **given).as_dict()
    changed = {
        name: value
        for name, value in compatibility.options_of(env).as_dict().items()
        if value != made[name] and not isinstance(value, Agent)  # Such as SelfPlay's pool.
    }
    return env_id, given | changed, changed


def _with_inner_ones(callback: BaseCallback) -> Iterator[BaseCallback]:
    yield callback
    for inner in getattr(callback, "callbacks", [getattr(callback, "callback", None)]):
        if isinstance(inner, BaseCallback):
            yield from _with_inner_ones(inner)


def _keep_evaluations(callback: EvalCallback, resumed: bool) -> None:
    """Have it go on from its log, or its first result would replace the log and the best model."""
    if callback.log_path is None and callback.best_model_save_path is not None:
        callback.log_path = str(Path(callback.best_model_save_path, "evaluations"))
    log = Path(f"{callback.log_path}.npz")
    if not (resumed and callback.log_path and log.exists()) or callback.evaluations_timesteps:
        return
    with np.load(log) as stored:
        steps, results, lengths = stored["timesteps"], stored["results"], stored["ep_lengths"]
    if results.shape[1] != callback.n_eval_episodes:
        raise ValueError(
            f"can't resume with n_eval_episodes={callback.n_eval_episodes}: "
            f"{log} has {results.shape[1]}"
        )
    callback.evaluations_timesteps, callback.evaluations_results = steps.tolist(), results.tolist()
    callback.evaluations_length = lengths.tolist()
    callback.best_mean_reward = max(callback.best_mean_reward, float(results.mean(1).max()))


def _once_refilled(model: OffPolicyAlgorithm, train: Method) -> Method:
    """A replay buffer is not saved, so `learning_starts` must count what the buffer holds."""

    def call(*args: object, **kwargs: object) -> None:
        buffer = model.replay_buffer
        if buffer is None or buffer.full or buffer.size() * model.n_envs > model.learning_starts:
            train(*args, **kwargs)

    return call
