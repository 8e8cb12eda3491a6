"""An SB3 model or policy as an agent."""

from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.core.agent import Agent
from grid_envs.core.engine import Engine
from grid_envs.sb3.fitting import observation_for
from grid_envs.sb3.heads import Heads
from grid_envs.sb3.loading import FilePath, Trained, trained
from grid_envs.sb3.policy import BoardPolicy
from grid_envs.sb3.seat_memory import SeatMemory
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Floats, Ints, Words

_CLOSE_CALL = 2e-5  # Relative to the logits' size. Rounding moves them by a tenth of this.


class ModelAgent(Agent):
    """Plays a model's best legal action, or samples one. Models trained without masks work too.

    It gives the model the kind of observation that it was trained on, whatever the env shows.
    A recurrent model has a memory for each game and seat, which starts empty in every game.

    :param model: An SB3 model or policy, or the path of a model file or run folder.
    :param statistics: The `VecNormalize` that the model was trained under, or its file. It is
        only needed if it is neither the model's env nor was saved with the model.
    """

    def __init__(
        self,
        model: object,
        seed: int | None = None,
        deterministic: bool = True,
        statistics: VecNormalize | FilePath | None = None,
    ) -> None:
        super().__init__(seed)
        self.deterministic = checks.flag("deterministic", deterministic)
        self._take(trained(model, statistics))

    def _take(self, model: Trained) -> None:
        self.model = model
        self.policy: BasePolicy = model.policy
        self._heads = Heads(model)
        self._kinds: dict[str, str] = {}
        self._memories: WeakKeyDictionary[Engine[Any], SeatMemory] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_heads": None, "_memories": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # The first release pickled the policy alone.
        self._take(state.get("model") or Trained(state["policy"]))

    def check(self, engine: Engine[Any]) -> None:
        self._kind(engine)

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        boards, masks = engine.observe(games, self._kind(engine))
        inputs: list[Array] = [boards, masks]
        if self._heads.is_recurrent:
            inputs.append(self._memory(engine).recall(engine, games, 0.0))
        logits, memory = self._run(inputs)
        if memory is not None:
            self._memory(engine).store(engine, games, memory)
        if not self.deterministic:
            return _sample(logits, seeds)
        # Rounding depends on the batch, so a game with a close call is decided by itself.
        if len(games) > 1:
            for row in self._close_calls(logits):
                logits[row] = self._run([array[row : row + 1] for array in inputs])[0]
        return np.asarray(logits.argmax(1), np.int64)

    def _run(self, inputs: list[Array]) -> tuple[Array, Array | None]:
        """The logits, with minus infinity for illegal actions, and a recurrent model's memory."""
        heads, memory = self._heads, None
        with torch.no_grad():
            if heads.is_recurrent:
                outputs, remembered = heads.recurrent_logits(*heads.tensors(*inputs))
                memory = remembered.cpu().numpy()
            else:
                outputs = heads.logits(*heads.tensors(*inputs))
        logits, masks = outputs.cpu().numpy(), inputs[1]
        if not np.isfinite(logits).all():
            raise ValueError("the model's outputs are not finite: its training diverged")
        return np.where(masks, logits, -np.inf), memory

    def _close_calls(self, logits: Array) -> Ints:
        """The rows whose best action another comes within rounding of."""
        best = logits.max(1, keepdims=True)
        size = np.abs(logits, where=np.isfinite(logits), out=np.zeros_like(logits)).max(1)
        near = logits >= best - _CLOSE_CALL * (1 + size[:, None])
        if isinstance(self.policy, BoardPolicy):  # Moves that look alike to it tie in any batch.
            return np.flatnonzero((near & (logits < best)).any(1))
        return np.flatnonzero(near.sum(1) > 1)

    def _memory(self, engine: Engine[Any]) -> SeatMemory:
        if engine not in self._memories:
            layers, _, units = cast(Any, self.policy).lstm_hidden_state_shape
            self._memories[engine] = SeatMemory(engine, (2, layers, units))
        return self._memories[engine]

    def _kind(self, engine: Engine[Any]) -> str:
        """Which of the game's observations fits the model."""
        key = repr((engine.options.family, engine.options.rules(), engine.options.observation))
        if key not in self._kinds:
            self._kinds[key] = observation_for(self.model, engine)
        return self._kinds[key]


def _sample(logits: Array, seeds: Words) -> Ints:
    """The first action of each row whose running sum of odds reaches a draw from (0, total]."""
    running = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1)
    drawn = (1 - fractions(seeds)) * running[:, -1]
    return np.asarray((running < drawn[:, None]).sum(1), np.int64)


def fractions(words: Words) -> Floats:
    """Turn random words into numbers from 0 up to 1."""
    return np.asarray((words >> np.uint64(11)) / 2**53, np.float64)
