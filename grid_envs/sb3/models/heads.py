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

    Q-values serve as logits, and the best of them as the value. ARS learns no value, so it has 0.
    """

    def __init__(self, model: Trained) -> None:
        super().__init__()
        policy = model.policy
        known = isinstance(policy, ActorCritic | QLearner | ARSPolicy)
        if not (known and isinstance(policy.action_space, spaces.Discrete)):
            raise ValueError(
                f"a model must be an actor-critic, DQN, QR-DQN or ARS model with discrete actions, "
                f"and this is a {type(policy).__name__} with actions {policy.action_space}"
            )
        self.policy: BasePolicy = policy
        self.actions = int(policy.action_space.n)
        self.statistics = model.statistics
        self.is_recurrent = isinstance(policy, RecurrentActorCriticPolicy)
        self.has_value = not isinstance(policy, ARSPolicy)
        has_parts = isinstance(policy.observation_space, spaces.Dict)  # By `mask_in_observation`.
        self.takes_masks = has_parts and not isinstance(policy, BoardPolicy)

    @contextmanager
    def playing(self) -> Iterator[None]:
        """Within this the policy is in eval mode, and keeps no gradients."""
        with in_eval_mode(self.policy), torch.no_grad():
            yield

    def tensors(self, *arrays: Array) -> list[Tensor]:
        """Put arrays where the policy is."""
        device = self.policy.device
        return [torch.as_tensor(array, device=device) for array in arrays]

    def forward(self, boards: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Logits `(n, actions)`, which are not masked, and values `(n,)` in the env's reward."""
        policy, given = self.policy, self._inputs(boards, masks)
        if isinstance(policy, BoardPolicy):
            logits, values = policy.score(boards_of(given))
        else:
            logits = self._logits(given)
            if isinstance(policy, ActorCritic):
                values = policy.predict_values(given)[:, 0]
            elif self.has_value:
                values = masked(logits, masks).amax(1)
            else:
                values = torch.zeros_like(logits[:, 0])
        if self.statistics is not None and self.statistics.norm_reward:
            values = values * float(np.sqrt(self.statistics.ret_rms.var + self.statistics.epsilon))
        return logits, values

    def logits(self, boards: Tensor, masks: Tensor) -> Tensor:
        """The logits alone, which spares running a critic."""
        return self._logits(self._inputs(boards, masks))

    def recurrent_logits(
        self, boards: Tensor, masks: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A recurrent policy's logits and next states, which are `(n, 2, layers, units)` float64.

        In single precision, rounding that depends on the batch would build up in the memory.
        """
        policy = self.policy
        assert isinstance(policy, RecurrentActorCriticPolicy)
        given = self._inputs(boards, masks)
        features = BaseModel.extract_features(policy, given, policy.pi_features_extractor)
        weights = {name: each.double() for name, each in policy.lstm_actor.named_parameters()}
        states = memory.permute(1, 2, 0, 3).contiguous().unbind()
        outputs, states = torch.func.functional_call(
            policy.lstm_actor, weights, (features.double()[None], states)
        )
        logits = policy.action_net(policy.mlp_extractor.forward_actor(outputs[0].float()))
        return logits, torch.stack(states).permute(2, 0, 1, 3)

    def _logits(self, given: PyTorchObs) -> Tensor:
        policy = self.policy
        if isinstance(policy, BoardPolicy):
            logits: Tensor = policy.score(boards_of(given))[0]
        elif isinstance(policy, ActorCritic):
            logits = policy.get_distribution(given).distribution.logits  # type: ignore[union-attr]
        elif isinstance(policy, DQNPolicy):
            logits = policy.q_net(given)
        elif isinstance(policy, QRDQNPolicy):
            logits = policy.quantile_net(given).mean(1)
        else:
            assert isinstance(policy, ARSPolicy)
            logits = policy.action_net(policy.extract_features(given, policy.features_extractor))
        return logits

    def _inputs(self, boards: Tensor, masks: Tensor | None) -> PyTorchObs:
        """What the policy would have got from its training env."""
        space, statistics = self.policy.observation_space, self.statistics
        if len(board_space(space).shape) == 1:  # As under Gymnasium's FlattenObservation.
            boards = boards.flatten(1)
        moments = statistics.obs_rms if statistics is not None and statistics.norm_obs else {}
        if not isinstance(moments, dict):
            return self._scaled(boards, moments)
        if not self.takes_masks:
            return self._scaled(boards, moments.get("observation"))
        assert masks is not None
        parts = {"observation": boards, "action_mask": masks}
        return {key: self._scaled(part, moments.get(key)) for key, part in parts.items()}

    def _scaled(self, values: Tensor, moments: RunningMeanStd | None) -> Tensor:
        """`VecNormalize.normalize_obs`, in double precision like it, but fit for export."""
        if moments is None or self.statistics is None:
            return values
        mean = torch.as_tensor(moments.mean, device=values.device)
        spread = torch.as_tensor(moments.var + self.statistics.epsilon, device=values.device).sqrt()
        limit = self.statistics.clip_obs
        return ((values.double() - mean) / spread).float().clamp(-limit, limit)
