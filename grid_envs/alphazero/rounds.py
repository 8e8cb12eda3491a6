"""A round of training: some threads play a few moves of every game, while another one learns."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from grid_envs.agents.module_evaluator import ModuleEvaluator
from grid_envs.alphazero.fitting import Fitter
from grid_envs.alphazero.replay import Replay, ring_size, row_bytes
from grid_envs.alphazero.sample import openings
from grid_envs.alphazero.self_play import TURNS, SelfPlay, Turn, cache_bytes
from grid_envs.alphazero.settings import Settings
from grid_envs.compiled.interrupts import stopped_by
from grid_envs.compiled.threads import usable_cores
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support import memory_limit
from grid_envs.support.arrays import Array, Bools, Bytes
from grid_envs.support.torch_modules import eval_copy, in_mode

_GROUP = 256  # Games that one thread plays side by side.
_POLL_SECONDS = 0.1


class Rounds:
    """The games and the learning of one call of `learn`.

    They meet only between rounds, so a seeded run repeats. A round that fails or is stopped
    leaves the games and the replay buffer as they were.

    :param most_steps: The moves that the run may reach, which may be infinite.
    :raises MemoryError: If that would not fit, before any work is done.
    """

    def __init__(
        self,
        fitter: Fitter,
        dynamics: Dynamics[Any],
        settings: Settings,
        seed: int,
        most_steps: float,
    ) -> None:
        self._network = fitter.network
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._fitter = fitter
        self._stop = threading.Event()
        self.moves = TURNS * settings.games
        self._updates = math.ceil(settings.reuse * self.moves / settings.batch_size)

        group_sizes = [len(group) for group in _in_groups(np.arange(settings.games))]
        size = ring_size(settings, most_steps)
        _require_memory(dynamics, settings, size, min(len(group_sizes), usable_cores()))
        firsts = openings(dynamics, settings.opening, self._rng)
        rngs = self._rng.spawn(len(group_sizes))
        self._groups = [SelfPlay(dynamics, settings, firsts, rng) for rng in rngs]
        games = np.concatenate([*map(SelfPlay.new_games, self._groups, group_sizes)])
        self.replay = Replay(dynamics, settings, size, games)

    @contextmanager
    def torch_for_training(self) -> Iterator[None]:
        """Our threads fill the cores, so PyTorch's would only get in their way.

        Nor can it compile a part of the network on one thread while another thread calls that.
        """
        threads = torch.get_num_threads()
        with (
            torch.random.fork_rng([]),
            torch.compiler.set_stance("force_eager"),
            in_mode(self._network, training=True),
        ):
            torch.manual_seed(self._seed)  # For dropout.
            torch.set_num_threads(1)
            try:
                yield
            finally:
                torch.set_num_threads(threads)

    def play_and_learn(self, rate: float, should_stop: Callable[[], bool]) -> list[Turn] | None:
        """Play new turns, while learning from earlier ones. None means that it was stopped."""
        evaluator = ModuleEvaluator(eval_copy(self._network))

        def evaluate(observations: Array, masks: Bools) -> tuple[Array, Array]:
            if self._stop.is_set():
                raise CancelledError
            return evaluator(observations, masks)

        def play(group: SelfPlay, positions: Bytes) -> list[Turn]:
            with stopped_by(self._stop):
                return group.play(positions, evaluate)

        with self._threads() as pool:
            learning = pool.submit(self.learn, rate, self._stop.is_set)
            games = _in_groups(self.replay.games)
            playing = [pool.submit(play, *pair) for pair in zip(self._groups, games, strict=True)]
            if not _finish([learning, *playing], should_stop):
                return None
        by_turn = zip(*(group.result() for group in playing), strict=True)
        return [Turn(*map(np.concatenate, zip(*parts, strict=True))) for parts in by_turn]

    def learn(self, rate: float, should_stop: Callable[[], bool]) -> None:
        """One round's gradient steps."""
        for _ in range(self._updates):
            if should_stop() or not self.replay.held:
                return
            self._fitter.update(self.replay, rate, self._rng)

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
    return np.split(games, range(_GROUP, len(games), _GROUP))


def _finish(futures: list[Future[Any]], should_stop: Callable[[], bool]) -> bool:
    """Wait for all, and say whether they finished. The first failure is raised at once."""
    while not should_stop():
        done, waiting = wait(futures, _POLL_SECONDS, FIRST_EXCEPTION)
        for future in done:
            future.result()
        if not waiting:
            return True
    return False


def _require_memory(dynamics: Dynamics[Any], settings: Settings, size: int, threads: int) -> None:
    stored = 2 * size * row_bytes(dynamics)  # A save copies them.
    caches = threads * cache_bytes(dynamics, settings, min(settings.games, _GROUP))
    batch = 4 * settings.batch_size * dynamics.rulebook.box.low.size
    what = f"{size:,} stored positions, their batches and the search's caches"
    memory_limit.require(stored + caches + batch, what, "the setting memory, games or batch_size")
