"""Rounds of training. In each, some threads play a few moves of every game while another learns."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from grid_envs.agents.module_evaluator import ModuleEvaluator
from grid_envs.alphazero.fitting import Fitter, Losses
from grid_envs.alphazero.random_games import openings, staggered
from grid_envs.alphazero.replay_buffer import ReplayBuffer, buffer_capacity, row_bytes
from grid_envs.alphazero.self_play import TURNS_PER_ROUND, SelfPlay, Turn, cache_bytes
from grid_envs.alphazero.settings import Settings
from grid_envs.compiled.interrupts import stopped_by
from grid_envs.compiled.threads import usable_cores
from grid_envs.core.players.evaluator import Evaluate
from grid_envs.core.rules.game import Game
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support import memory_limit
from grid_envs.support.arrays import Array, Bools, Bytes
from grid_envs.support.torch_modules import eval_copy, in_mode

_GROUP_SIZE = 512  # Games that one thread plays side by side.
_POLL_SECONDS = 0.1
# In bfloat16, PyTorch generates code for each new shape, which takes longer than the work itself.
# So batches are padded to a multiple of this length.
_BATCH_MULTIPLE = 32


class Rounds:
    """The self-play and the gradient steps of one call of `learn`.

    The two meet only between rounds, so a seeded run repeats. A round that fails or is stopped
    leaves the games and the replay buffer as they were.

    :param game_length: The mean length of random games.
    :param most_steps: The moves that the run may reach, which may be infinite.
    :param report: Is given the losses of each gradient step.
    :ivar moves: The moves that a round plays, over all its games.
    :raises MemoryError: If the run would not fit, before any work is done.
    """

    def __init__(
        self,
        fitter: Fitter,
        dynamics: Dynamics[Game],
        settings: Settings,
        seed: int,
        game_length: float,
        most_steps: float,
        report: Callable[[Losses], None],
    ) -> None:
        self._fitter = fitter
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._report = report
        self._stop = threading.Event()
        self.moves = TURNS_PER_ROUND * settings.games
        self._updates = math.ceil(settings.reuse * self.moves / settings.batch_size)

        group_sizes = [len(group) for group in _in_groups(np.arange(settings.games))]
        capacity = buffer_capacity(settings, most_steps)
        _require_memory(dynamics, settings, capacity, min(len(group_sizes), usable_cores()))
        first_positions = openings(dynamics, settings.opening, self._rng)
        self._groups = [
            SelfPlay(dynamics, settings, first_positions, size, rng)
            for size, rng in zip(group_sizes, self._rng.spawn(len(group_sizes)), strict=True)
        ]
        games = np.concatenate([*map(SelfPlay.new_games, self._groups, group_sizes)])
        if settings.opening > 0:
            # Games that began together would all be at one stage, and so would the latest positions
            # in the replay buffer. The network would forget openings while it learnt endings.
            games = staggered(dynamics, games, int(game_length), self._rng)
        self.buffer = ReplayBuffer(dynamics, settings, capacity, games)

    @contextmanager
    def torch_for_training(self) -> Iterator[None]:
        """Set PyTorch up for the rounds, and afterwards leave it as it was.

        The rounds' threads fill the cores, so PyTorch's own would only get in their way. Nor can
        PyTorch compile a part of the network on one thread while another thread calls that part.
        """
        threads = torch.get_num_threads()
        with (
            torch.random.fork_rng([]),
            torch.compiler.set_stance("force_eager"),
            in_mode(self._fitter.network, training=True),
        ):
            torch.manual_seed(self._seed)  # For dropout.
            torch.set_num_threads(1)
            try:
                yield
            finally:
                torch.set_num_threads(threads)

    def play_and_learn(
        self, learning_rate: float, should_stop: Callable[[], bool]
    ) -> list[Turn] | None:
        """Play new turns while learning from earlier ones. Return None if that was stopped."""
        evaluate = self._frozen_evaluator()

        def play(group: SelfPlay, positions: Bytes) -> list[Turn]:
            with stopped_by(self._stop), self._fitter.precision():
                return group.play(positions, evaluate)

        with self._threads() as pool:
            learning = pool.submit(self.learn, learning_rate, self._stop.is_set)
            games = _in_groups(self.buffer.games)
            playing = [pool.submit(play, *pair) for pair in zip(self._groups, games, strict=True)]
            if not _finish([learning, *playing], should_stop):
                return None
        by_turn = zip(*(group.result() for group in playing), strict=True)
        return [_joined(parts) for parts in by_turn]

    def learn(self, learning_rate: float, should_stop: Callable[[], bool]) -> None:
        """Take one round's gradient steps."""
        for _ in range(self._updates):
            if should_stop() or self.buffer.size == 0:
                return
            self._report(self._fitter.update(self.buffer, learning_rate, self._rng))

    def _frozen_evaluator(self) -> Evaluate:
        """Evaluates with a copy of the network as it is now, until the round is stopped."""
        evaluator = ModuleEvaluator(eval_copy(self._fitter.network))
        multiple = _BATCH_MULTIPLE if self._fitter.uses_bfloat16 else 1

        def evaluate(observations: Array, masks: Bools) -> tuple[Array, Array]:
            if self._stop.is_set():
                raise CancelledError
            count = len(masks)
            rows = np.arange(math.ceil(count / multiple) * multiple) % count
            logits, values = evaluator(observations.take(rows, 0), masks.take(rows, 0))
            return logits[:count], values[:count]

        return evaluate

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        """However the block is left, each thread ends at its next call of the network."""
        self._stop = threading.Event()
        with ThreadPoolExecutor(usable_cores()) as pool:
            try:
                yield pool
            finally:
                self._stop.set()


def _in_groups(games: Array) -> list[Array]:
    return np.split(games, range(_GROUP_SIZE, len(games), _GROUP_SIZE))


def _joined(turns: Sequence[Turn]) -> Turn:
    """The same turn of several groups, as one."""
    return Turn(*map(np.concatenate, zip(*turns, strict=True)))


def _finish(futures: Sequence[Future[Any]], should_stop: Callable[[], bool]) -> bool:
    """Wait for all the futures, and say whether they finished. A failure is raised at once."""
    while not should_stop():
        done, waiting = wait(futures, _POLL_SECONDS, FIRST_EXCEPTION)
        for future in done:
            future.result()
        if not waiting:
            return True
    return False


def _require_memory(
    dynamics: Dynamics[Game], settings: Settings, capacity: int, threads: int
) -> None:
    buffer = 2 * capacity * row_bytes(dynamics.rulebook)  # A save copies the buffer.
    caches = threads * cache_bytes(dynamics, settings, min(settings.games, _GROUP_SIZE))
    batch = 4 * settings.batch_size * dynamics.rulebook.box.low.size
    what = f"{capacity:,} stored positions, their batches and the search's caches"
    memory_limit.require(buffer + caches + batch, what, "the setting memory, games or batch_size")
