"""An SB3 model or policy as an agent."""

from typing import Any, cast

from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.core.batch.engine import Engine
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.sb3.models.loading import FilePath, Trained, trained
from grid_envs.sb3.models.model_evaluator import ModelEvaluator
from grid_envs.sb3.models.seat_memory import SeatMemory
from grid_envs.support.arrays import Array, Ints


class ModelAgent(EvaluatorAgent):
    """Plays a model's best legal action, or samples one. Models trained without masks work too.

    It gives the model the kind of observation that it was trained on, whatever the env shows.
    A recurrent model has a memory for each game and seat, which starts empty in every game.

    :param model: An SB3 model or policy, or the path of a model file or run folder.
    :param statistics: The `VecNormalize` that the model was trained under, or its file. It is
        only needed if it is neither the model's env nor was saved with the model.
    """

    evaluator: ModelEvaluator

    def __init__(
        self,
        model: object,
        deterministic: bool = True,
        statistics: VecNormalize | FilePath | None = None,
    ) -> None:
        self.model = trained(model, statistics)
        super().__init__(ModelEvaluator(self.model), deterministic)
        self.policy: BasePolicy = self.model.policy
        self._memory: SeatMemory | None = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"evaluator": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.model = state.get("model") or Trained(self.policy)  # Version 0.1 had the policy alone.
        self.evaluator = ModelEvaluator(self.model)
        self._memory = None

    def memory(self, engine: Engine[Any]) -> object:
        return None if self._memory is None else self._memory.stored(engine)

    def set_memory(self, engine: Engine[Any], memory: object) -> None:
        if self.evaluator.heads.is_recurrent:
            self._seat_memory().restore(engine, memory)

    def _seat_memory(self) -> SeatMemory:
        if self._memory is None:
            layers, _, units = cast(Any, self.policy).lstm_hidden_state_shape
            self._memory = SeatMemory((2, layers, units))
        return self._memory

    def _logits(self, engine: Engine[Any], games: Ints) -> Array:
        if not self.evaluator.heads.is_recurrent:
            return super()._logits(engine, games)
        memory = self._seat_memory()
        inputs = *engine.observe(games, self._kind(engine)), memory.recall(engine, games, 0.0)
        logits, remembered = self._recur(*inputs)
        memory.store(engine, games, remembered)
        return self._settled(logits, lambda *alone: self._recur(*alone)[0], *inputs)

    def _recur(self, *inputs: Array) -> tuple[Array, Array]:
        heads = self.evaluator.heads
        with heads.playing():
            logits, memory = heads.recurrent_logits(*heads.tensors(*inputs))
        return logits.cpu().numpy(), memory.cpu().numpy()
