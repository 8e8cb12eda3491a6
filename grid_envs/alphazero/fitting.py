"""The positions of recent games, and fitting a network to what the search made of them."""

from collections import deque
from typing import Any

import numpy as np
import torch
from torch import nn

from grid_envs.agents.module_evaluator import as_input, outputs
from grid_envs.alphazero.self_play import Moves
from grid_envs.alphazero.settings import Settings
from grid_envs.core.position import TURN
from grid_envs.planning import Simulator
from grid_envs.support import memory
from grid_envs.support.arrays import Array, Ints

_LOOKAHEAD = 24  # Moves for which a position's value goes on being corrected by its game.
_WINDOW_SHARE = 0.25  # Early positions come from much weaker play, so only the latest are used.
_LONGEST_GRADIENT = 2.0
_ILLEGAL = -1e4


class Replay:
    """A ring of positions, with the policy and the values that the network should give each."""

    def __init__(self, sim: Simulator, settings: Settings) -> None:
        self._settings, width = settings, sim._steps.book.width
        self._size = max(settings.memory, _LOOKAHEAD * settings.games)
        row_bytes = width + 2 * sim.action_count + 4 * sim.players
        memory.require(self._size * row_bytes, f"{self._size:,} positions", "the setting memory")
        self.positions = np.zeros((self._size, width), np.int8)
        self.policies = np.zeros((self._size, sim.action_count), np.float16)
        self.values = np.zeros((self._size, sim.players), np.float32)  # From seat 0 on.
        self.seen = 0
        self._latest: deque[tuple[Ints, Moves]] = deque(maxlen=_LOOKAHEAD)

    def add(self, turns: list[Moves]) -> None:
        """Take in some turns of all games.

        A value is a λ-return: going backwards, what happened is blended with what the search
        expected. That is far less noisy than the result alone, and needs no game to end.
        """
        for moves in turns:
            places = (self.seen + np.arange(len(moves.ended))) % self._size
            self.positions[places], self.policies[places] = moves.positions, moves.policies
            self._latest.append((places, moves))
            self.seen += len(places)
        discount, trace, following = self._settings.discount, self._settings.trace, None
        for places, moves in reversed(self._latest):
            going = ~moves.ended[:, None]
            if following is None:
                happened = np.where(going, moves.values, moves.rewards)
            else:
                happened = moves.rewards + discount * following * going
            following = self.values[places] = trace * happened + (1 - trace) * moves.values

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        window = min(
            self.seen, self._size, int(_WINDOW_SHARE * self.seen) + 4 * self._settings.games
        )
        return (self.seen - 1 - rng.integers(window, size=count)) % self._size


class Fitter:
    """Takes gradient steps on batches of a replay, each turned by a random symmetry."""

    def __init__(self, network: nn.Module, sim: Simulator, settings: Settings, unit: float) -> None:
        self._network, self._steps, self._settings, self._unit = network, sim._steps, settings, unit
        self._symmetries = [each for each in sim.symmetries if each.refusal is None]
        learnt = [weights for weights in network.parameters() if weights.requires_grad]
        if not learnt:
            raise ValueError(f"{type(network).__name__} has no weights to learn")
        self._learnt = learnt
        self.optimizer = torch.optim.AdamW(learnt, betas=(0.9, 0.99), weight_decay=0.02, fused=True)

    def fit(self, replay: Replay, updates: int, rate: float, rng: np.random.Generator) -> None:
        self.optimizer.param_groups[0]["lr"] = rate
        for _ in range(updates if replay.seen else 0):
            loss = self._loss(*self._batch(replay, rng))
            if not loss.isfinite():
                raise ValueError("the training diverged: lower the learning_rate")
            self.optimizer.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(self._learnt, _LONGEST_GRADIENT, foreach=True)
            self.optimizer.step()

    def _batch(self, replay: Replay, rng: np.random.Generator) -> tuple[Array, ...]:
        places = replay.draw(self._settings.batch_size, rng)
        positions, players = replay.positions.take(places, 0), replay.values.shape[1]
        seats = (positions[:, TURN, None] + np.arange(players)) % players
        values = replay.values[places[:, None], seats] / np.float32(self._unit)
        seen, masks = self._steps.observe(positions), self._steps.masks(positions)
        policies = replay.policies.take(places, 0)
        if len(self._symmetries) > 1:
            turn = self._symmetries[rng.integers(len(self._symmetries))]
            seen, masks, policies = turn.observations(seen), turn.masks(masks), turn.masks(policies)
        return seen, masks, policies, values

    def _loss(self, seen: Array, *targets: Array) -> Any:
        logits, guesses = outputs(self._network, as_input(self._network, seen))
        masks, policies, values = (torch.as_tensor(each).to(logits) for each in targets)
        log_odds = logits.masked_fill(masks == 0, _ILLEGAL).log_softmax(1)
        values = values[:, 0] if guesses.ndim == 1 else values
        # Returns may grow far past their unit, which must not drown out the policy.
        value_loss = (guesses - values).square().mean() / values.var().clamp(min=1)
        return self._settings.value_weight * value_loss - (policies * log_odds).sum(1).mean()
