"""One way to ask any discrete-action policy of SB3 or sb3-contrib for logits and values."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BaseModel, BasePolicy
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn

from grid_envs.sb3.models.loading import Trained
from grid_envs.sb3.policies.board_policy import BoardPolicy, masked
from grid_envs.sb3.policies.inputs import board_space, boards_of
from grid_envs.support.arrays import Array
from grid_envs.support.torch_modules import in_eval_mode

ActorCritic = ActorCriticPolicy | MaskableActorCriticPolicy
QLearner = DQNPolicy | QRDQNPolicy


class Heads(nn.Module):
    """A policy behind its `VecNormalize` statistics, as plain tensor operations.

    For DQN and QR-DQN, the Q-values serve as logits, and the highest legal one as the value. ARS
    learns no value, so its value is 0.

    :ivar memory_shape: For a recurrent policy, the shape of one game's hidden and cell states.
    """

    def __init__(self, model: Trained) -> None:
        super().__init__()
        policy = model.policy
        is_known = isinstance(policy, ActorCritic | QLearner | ARSPolicy)
        if not (is_known and isinstance(policy.action_space, spaces.Discrete)):
            raise ValueError(
                f"a model must be an actor-critic, DQN, QR-DQN or ARS model with discrete actions, "
                f"and this is a {type(policy).__name__} with actions {policy.action_space}"
            )
        self.policy: BasePolicy = policy
        self.actions = int(policy.action_space.n)
        self.statistics = model.statistics
        self.memory_shape: tuple[int, ...] | None = None
        if isinstance(policy, RecurrentActorCriticPolicy):
            layers, _, units = policy.lstm_hidden_state_shape
            self.memory_shape = (2, layers, units)
        self.has_value = not isinstance(policy, ARSPolicy)
        has_mask_in_observation = isinstance(policy.observation_space, spaces.Dict)
        self.takes_masks = has_mask_in_observation and not isinstance(policy, BoardPolicy)

    @contextmanager
    def playing(self) -> Iterator[None]:
        """Within this block the policy is in eval mode, and records no gradients."""
        with in_eval_mode(self.policy), torch.no_grad():
            yield

    def tensors(self, *arrays: Array) -> list[Tensor]:
        """Return arrays as tensors on the policy's device."""
        device = self.policy.device
        return [torch.as_tensor(array, device=device) for array in arrays]

    def forward(self, boards: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return unmasked logits `(n, actions)`, and values `(n,)` in the env's unit of reward."""
        policy = self.policy
        observations = self._inputs(boards, masks)
        if isinstance(policy, BoardPolicy):
            logits, values = policy.score(boards_of(observations))
        else:
            logits = self._logits(observations)
            if isinstance(policy, ActorCritic):
                values = policy.predict_values(observations)[:, 0]
            elif self.has_value:
                values = masked(logits, masks).amax(1)
            else:
                values = torch.zeros_like(logits[:, 0])
        if self.statistics is not None and self.statistics.norm_reward:
            return_scale = np.sqrt(self.statistics.ret_rms.var + self.statistics.epsilon)
            values = values * float(return_scale)
        return logits, values

    def logits(self, boards: Tensor, masks: Tensor) -> Tensor:
        """Return the logits alone, without running the critic."""
        return self._logits(self._inputs(boards, masks))

    def recurrent_logits(
        self, boards: Tensor, masks: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return a recurrent policy's logits, and its next states as `(n, 2, layers, units)`.

        The LSTM runs in double precision. In single precision, rounding errors that depend on the
        batch would build up in its states.
        """
        policy = self.policy
        assert isinstance(policy, RecurrentActorCriticPolicy)
        observations = self._inputs(boards, masks)
        features = BaseModel.extract_features(policy, observations, policy.pi_features_extractor)
        weights = {name: weight.double() for name, weight in policy.lstm_actor.named_parameters()}
        states = memory.permute(1, 2, 0, 3).contiguous().unbind()
        outputs, states = torch.func.functional_call(
            policy.lstm_actor, weights, (features.double()[None], states)
        )
        logits = policy.action_net(policy.mlp_extractor.forward_actor(outputs[0].float()))
        return logits, torch.stack(states).permute(2, 0, 1, 3)

    def _logits(self, observations: PyTorchObs) -> Tensor:
        policy = self.policy
        if isinstance(policy, BoardPolicy):
            logits: Tensor = policy.score(boards_of(observations))[0]
        elif isinstance(policy, ActorCritic):
            logits = policy.get_distribution(observations).distribution.logits  # type: ignore[union-attr]
        elif isinstance(policy, DQNPolicy):
            logits = policy.q_net(observations)
        elif isinstance(policy, QRDQNPolicy):
            logits = policy.quantile_net(observations).mean(1)
        else:
            assert isinstance(policy, ARSPolicy)
            logits = policy.action_net(
                policy.extract_features(observations, policy.features_extractor)
            )
        return logits

    def _inputs(self, boards: Tensor, masks: Tensor | None) -> PyTorchObs:
        """Return the observations that the policy would have got from its training env."""
        space = self.policy.observation_space
        statistics = self.statistics
        if len(board_space(space).shape) == 1:  # As under Gymnasium's FlattenObservation.
            boards = boards.flatten(1)
        moments = statistics.obs_rms if statistics is not None and statistics.norm_obs else {}
        if isinstance(moments, RunningMeanStd):
            return self._scaled(boards, moments)
        if not self.takes_masks:
            return self._scaled(boards, moments.get("observation"))
        assert masks is not None
        parts = {"observation": boards, "action_mask": masks}
        return {key: self._scaled(part, moments.get(key)) for key, part in parts.items()}

    def _scaled(self, values: Tensor, moments: RunningMeanStd | None) -> Tensor:
        """Do as `VecNormalize.normalize_obs`, in double precision, with exportable operations."""
        if moments is None or self.statistics is None:
            return values
        mean = torch.as_tensor(moments.mean, device=values.device)
        std = torch.as_tensor(moments.var + self.statistics.epsilon, device=values.device).sqrt()
        limit = self.statistics.clip_obs
        return ((values.double() - mean) / std).float().clamp(-limit, limit)
