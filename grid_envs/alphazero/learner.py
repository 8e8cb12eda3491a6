"""The learner, which ties self-play, fitting and the run folder together."""

import copy
import dataclasses
import math
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from grid_envs.agents.module_evaluator import ModuleEvaluator
from grid_envs.alphazero import saving
from grid_envs.alphazero.fitting import Fitter, Replay
from grid_envs.alphazero.networks import default_network
from grid_envs.alphazero.self_play import Moves, SelfPlay, allowed_opening, first_positions
from grid_envs.alphazero.settings import Sample, Settings
from grid_envs.compiled.threads import usable_cores
from grid_envs.core.evaluator import checked
from grid_envs.core.making import make_options
from grid_envs.core.origin import MARK, Origin
from grid_envs.planning import Simulator
from grid_envs.planning.plans import reward_to_learn
from grid_envs.runs.folder import RunInfo, storable_options
from grid_envs.runs.run import FlaglessRun, Run, checked_tracking, sitting_seed
from grid_envs.runs.tracking import Player
from grid_envs.sb3.devices import checked_device
from grid_envs.support import checks

_TURNS = 4  # Of every game, before the players get the newest weights.
_GROUP = 256  # Games that one thread plays side by side.
_LONGEST_OPENING, _OPENING_SHARE = 14, 0.7  # The share is of a random game's length.
_LAST_RATE = 0.03  # The share of the learning rate that is left at the end of the budget.


class AlphaZero:
    """Learns a game from nothing but its own searched games.

    :param env_id: Any ID with a simulator: 1 to 10 players, with or without chance.
    :param network: A module from a batch of observations to `(logits, values)`. It is trained in
        place. The default suits the game's observation.
    :param options: The env's options. Rivals learn to win, unless these name another `reward`.
    :param device: Where the network runs. By default that is where it is.
    :param settings: `simulations`, `games`, `opening`, `discount`, `trace`, `memory`, `batch_size`,
        `reuse`, `learning_rate` and `value_weight`.
    :ivar network: It plays as an agent, and as the model of `MCTS`.
    :ivar steps: The moves that it has learnt from.
    :ivar evaluations: As in `run.json`, once it has learnt.
    """

    def __init__(
        self,
        env_id: str,
        network: nn.Module | None = None,
        options: Mapping[str, Any] | None = None,
        seed: int = 0,
        *,
        device: str | None = None,
        **settings: Any,
    ) -> None:
        self.env_id, self.seed = env_id.removeprefix("grid_envs:"), checks.integer("seed", seed, 0)
        self._options = checks.mapping("options", {} if options is None else options)
        if not (network is None or isinstance(network, nn.Module)):
            raise TypeError(f"network must be a torch.nn.Module, not {checks.brief(network)}")
        game = make_options(env_id, **self._options)
        game = game.changed(
            reward=game.reward if "reward" in self._options else reward_to_learn(game)
        )
        if game.rules().get("undo"):
            raise ValueError("AlphaZero searches positions, which can't be undone: leave out undo")
        discount = settings.setdefault("discount", 0.99 if game.players > 1 else 0.998)
        if game.shaping and game.gamma not in (None, discount):
            raise ValueError(
                f"shaping must use the learner's discount, {discount}: leave out gamma"
            )
        endless = game.family.load("steps").for_playing(game)
        self._sim = Simulator._of(
            game.changed(mask_in_observation=False, gamma=discount, **endless)
        )
        self._sample = Sample.of(self._sim)
        opening = min(int(_OPENING_SHARE * self._sample.mean_length), _LONGEST_OPENING)
        is_varied = game.players == 1 or self._options.get("starts") is not None
        opening = 0 if is_varied else allowed_opening(game, opening)
        self.settings = Settings(**{"opening": opening} | settings)
        self._origin = Origin.of(self.env_id, [game.changed(gamma=discount)])
        self._origin.discount, self._origin.value_unit = -discount, self._sample.largest_return or 1
        self._device, self._is_default = device and checked_device(device), network is None
        self.steps, self.evaluations = 0, list[dict[str, Any]]()
        self._saves: list[str] = []  # Names of the saves that it descends from.
        self._groups: list[SelfPlay] = []
        self._take(self._default_network({}) if network is None else network)

    def learn(
        self,
        steps: int | None = None,
        minutes: float | None = None,
        run: str | os.PathLike[str] | Run | None = None,
        resume: bool = False,
        *,
        opponent: object = None,
        evaluate_every: int | None = None,
        keep: int = 0,
        tensorboard: bool = False,
    ) -> "AlphaZero":
        """Learn for so many moves or minutes, whichever is spent first. Ctrl-C saves the run.

        :param run: A folder, for which the budget counts the whole run. Or a script's `Run`.
        :param resume: If the folder holds a run, go on with it. Without this it is refused.
        :param opponent: Who it is evaluated against as it learns. The default is the `opponent`
            among the options, or else `"mcts"`, but `"greedy"` in the in-a-row games.
        :param evaluate_every: This and the others are as for `RunCallback`.
        """
        tracking, limit = checked_tracking(evaluate_every, keep), math.inf
        is_stored = run is not None
        with ExitStack() as held:
            if not isinstance(run, Run):
                if steps is None and minutes is None:
                    raise TypeError("learn needs a budget: give steps or minutes")
                limit = limit if steps is None else checks.integer("steps", steps, 1)
                minutes = None if minutes is None else checks.number("minutes", minutes, 0.001)
                folder = held.enter_context(tempfile.TemporaryDirectory()) if run is None else run
                run = self._open(Path(folder).expanduser(), resume, tensorboard, is_stored)
                limit += 0 if is_stored else self.steps
            if run.resumed and is_stored:
                self._restore(run)
            run.info.steps = self.steps
            if isinstance(run, FlaglessRun):
                run.set_budget(limit, minutes)
            vars(run).update(tracking)
            if self._sim.players > 1:
                default = "greedy" if self._origin.family == "in-a-row" else "mcts"
                run.opponent = opponent or self._options.get("opponent") or default
            if run.info.left:
                self._train(run, limit, is_stored)
            self.evaluations = run.info.evaluations
        return self

    # Training.

    def _train(self, run: Run, limit: float, is_stored: bool) -> None:
        info, settings = run.info, self.settings
        info.seeds = {"model": self.seed}
        info.hyperparameters = {
            "algorithm": "AlphaZero",
            "policy": type(self.network).__name__,
            "network": {name: list(each.shape) for name, each in self.network.named_parameters()},
            **dataclasses.asdict(settings),
        }
        save: Callable[[Path], None] = lambda folder: None  # noqa: E731
        if is_stored:
            seen, actions = self._sample.observations, self._sim.action_count
            save = saving.NetworkFile(self.network, self._origin, seen, actions).save

        def checkpoint() -> None:
            save(run.path)
            self._saves.append(secrets.token_hex(8))
            saving.write_state(run.path, self._state())

        if not self._groups:
            self._begin_games()
        player = self._player
        player.load_state_dict(self.network.state_dict())
        updates = math.ceil(settings.reuse * _TURNS * settings.games / settings.batch_size)
        with (
            self._torch_for_training(),
            run.training("moves a game", checkpoint, Player(lambda: player, save)) as go_on,
            ThreadPoolExecutor(usable_cores()) as pool,
        ):
            while go_on(self.steps) and self.steps < limit:
                left = min(run.remaining, 1 - self.steps / limit)
                rate = settings.learning_rate * (_LAST_RATE + (1 - _LAST_RATE) * left)
                # Learning and play meet only between rounds, so a seeded run repeats.
                learning = pool.submit(self._fitter.fit, self._replay, updates, rate, self._rng)
                playing = [pool.submit(group.play, _TURNS) for group in self._groups]
                parts = [each.result() for each in playing]
                learning.result()
                self._remember(parts, run.results)
                player.load_state_dict(self.network.state_dict())
            if self.steps >= limit:
                info.left = {}

    def _remember(self, parts: list[list[Moves]], lengths: list[float]) -> None:
        turns = [
            Moves(*map(np.concatenate, zip(*t, strict=True))) for t in zip(*parts, strict=True)
        ]
        unshared = any(np.abs(moves.rewards.sum(1)).max() > 1e-6 for moves in turns)
        if unshared and self._sim.players > 1 and self._has_one_value:
            raise ValueError(
                "under this reward one seat's gain is not the others' loss, so the network must "
                f"give a value for each seat: (n, {self._sim.players})"
            )
        self._replay.add(turns)
        self.steps += _TURNS * self.settings.games
        for group in self._groups:
            lengths += group.ended_lengths
            group.ended_lengths.clear()

    def _begin_games(self) -> None:
        settings, self._rng = (
            self.settings,
            np.random.default_rng(sitting_seed(self.seed, self.steps)),
        )
        self._replay = Replay(self._sim, settings)
        self._player = copy.deepcopy(self.network).eval()  # It plays while the network learns.
        firsts = first_positions(self._sim, settings.opening, self._rng)
        sizes = [min(_GROUP, settings.games - first) for first in range(0, settings.games, _GROUP)]
        self._groups = [
            SelfPlay(self._sim._steps, ModuleEvaluator(self._player), firsts, size, settings, rng)
            for size, rng in zip(sizes, self._rng.spawn(len(sizes)), strict=True)
        ]

    @contextmanager
    def _torch_for_training(self) -> Iterator[None]:
        """Our threads fill the cores, so PyTorch's would only get in their way."""
        threads, was_training = torch.get_num_threads(), self.network.training
        with torch.random.fork_rng([]):
            torch.manual_seed(sitting_seed(self.seed, self.steps))  # For dropout.
            torch.set_num_threads(1)
            self.network.train()
            try:
                yield
            finally:
                torch.set_num_threads(threads)
                self.network.train(was_training)

    # The network and the folder.

    def _default_network(self, sizes: dict[str, int]) -> nn.Module:
        with torch.random.fork_rng([]):
            torch.manual_seed(self.seed)
            return default_network(self._sim, self._sample.observations, **sizes)

    def _take(self, network: nn.Module) -> None:
        """Check a network on the game, and note on it what it learns from."""
        seen, sim = self._sample.observations[:3], self._sim
        masks = np.ones((len(seen), sim.action_count), np.bool_)
        answer = ModuleEvaluator(network.to(self._device or None))(seen, masks)
        checked(answer, masks.shape, sim.players)
        self.network, self._has_one_value = network, answer[1].ndim == 1
        self._fitter = Fitter(network, sim, self.settings, self._origin.value_unit)
        setattr(network, MARK, self._origin.text())

    def _open(self, folder: Path, resume: bool, tensorboard: bool, is_stored: bool) -> FlaglessRun:
        # With no folder to keep, only the rules matter: they are what it is evaluated on.
        options = self._options if is_stored else make_options(self.env_id, **self._options).rules()
        wanted = RunInfo(self.env_id, storable_options(self.env_id, options), self.seed)
        resume = checks.flag("resume", resume)
        run = FlaglessRun(
            folder, wanted, (), resume=resume, tensorboard=tensorboard, script="alphazero"
        )
        if not is_stored:
            run.how_to_resume, run.info.evaluations = "Stopped.", self.evaluations
        return run

    def _state(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimizer": self._fitter.optimizer.state_dict(),
            "sizes": vars(self.network)["settings"] if self._is_default else None,
            "steps": self.steps,
            "saves": self._saves,
            "value_unit": self._origin.value_unit,
        }

    def _restore(self, run: Run) -> None:
        """Take on a run's weights, unless this learner has gone on from them."""
        state = saving.read_state(run.path)
        if state["saves"] and state["saves"][-1] in self._saves:
            return
        if self.steps:
            raise ValueError(
                f"this learner was trained elsewhere, or {run.path} has gone on without it, so "
                "one of the two would be lost: resume with a new one, or choose another folder"
            )
        network = self.network
        if self._is_default and state["sizes"] not in (None, vars(network)["settings"]):
            network = self._default_network(state["sizes"])
        try:
            copy.deepcopy(network).load_state_dict(state["network"])
        except RuntimeError as error:
            difference = " ".join(str(error).split())[:200]
            raise ValueError(
                f"can't resume with another network than the run's: {difference}"
            ) from None
        network.load_state_dict(state["network"])
        self._origin.value_unit = state["value_unit"]
        self._take(network)
        if "optimizer" in state:
            self._fitter.optimizer.load_state_dict(state["optimizer"])
        self.steps, self._saves, self._groups = (
            state.get("steps", run.info.steps),
            state["saves"],
            [],
        )
