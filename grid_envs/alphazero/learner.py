"""The learner, which ties self-play, fitting and the run folder together."""

import dataclasses
import math
import os
import secrets
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from grid_envs.agents import MCTS
from grid_envs.agents.module_evaluator import ModuleEvaluator
from grid_envs.alphazero.fitting import Fitter, new_optimizer, resumed_optimizer
from grid_envs.alphazero.learner_file import LearnerState, read_state, write_state
from grid_envs.alphazero.network_file import NetworkFile
from grid_envs.alphazero.network_state import (
    Attributes,
    NetworkState,
    learnt_attributes,
    loose_attributes,
    set_value_unit,
)
from grid_envs.alphazero.networks import BoardNetwork, LineNetwork, default_network
from grid_envs.alphazero.positions_file import read_positions, write_positions
from grid_envs.alphazero.replay import Experience
from grid_envs.alphazero.rounds import Rounds
from grid_envs.alphazero.sample import Sample, allowed_opening
from grid_envs.alphazero.self_play import Turn
from grid_envs.alphazero.settings import Settings
from grid_envs.core.envs.factory import make_options
from grid_envs.core.players.evaluator import checked
from grid_envs.core.provenance.fingerprint import kept_rules
from grid_envs.core.provenance.training_setup import MARK, Provenance
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.networks.devices import checked_device
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search.search_setup import reward_to_learn
from grid_envs.runs import Player, Run, RunInfo
from grid_envs.runs.run import resume_seed
from grid_envs.support import checks
from grid_envs.support.torch_modules import eval_copy, uncompiled, weight_shapes

CURVE_SIMULATIONS = 16  # The same in all runs, so that their curves can be compared.
_EVALUATED = ("observation", "starts", "opening", "seat")  # The curve's options, beside the rules.
_ORDINARY_LENGTH = 80  # Of random games, in moves. Up to here the curve's `mcts` is the usual one.
_RIVAL_SIMULATIONS = 200
_FEWEST_RIVAL_SIMULATIONS = 10
_LONGEST_OPENING = 14
_OPENING_SHARE = 0.7  # Of a random game's length.
_LAST_RATE = 0.03  # The share of the learning rate that is left at the end of the budget.


class AlphaZero:
    """Learns a game from nothing but its own searched games.

    A resumed run keeps its own seed, and its own value of each setting, unless you give one.

    :param env_id: Any ID with a simulator: 1 to 10 players, with or without chance, and with no
        hidden information.
    :param network: A module from a batch of observations to `(logits, values)`. It is trained in
        place. The default suits the game's observation.
    :param options: The env's options. Rivals learn to win, unless these name another `reward`.
    :param seed: That of a new run is 0 by default.
    :param device: Where the network runs. By default that is where it is.
    :param settings: `simulations`, `games`, `opening`, `discount`, `trace`, `memory`, `batch_size`,
        `reuse`, `learning_rate` and `value_weight`.
    :ivar network: It plays as an agent, and as the model of `MCTS`.
    :ivar steps: The moves that it has learnt from.
    :ivar evaluations: As in `run.json`, once it has learnt.
    """

    network: nn.Module
    settings: Settings
    _dynamics: Dynamics[Any]
    _provenance: Provenance

    def __init__(
        self,
        env_id: str,
        network: nn.Module | None = None,
        options: Mapping[str, Any] | None = None,
        seed: int | None = None,
        *,
        device: str | None = None,
        **settings: Any,
    ) -> None:
        if not (network is None or isinstance(network, nn.Module)):
            raise TypeError(f"network must be a torch.nn.Module, not {checks.brief(network)}")
        self.env_id = env_id.removeprefix("grid_envs:")
        self.seed = 0 if seed is None else checks.integer("seed", seed, 0)
        self.steps = 0
        self.evaluations: list[dict[str, Any]] = []
        self._is_seeded = seed is not None
        self._is_default = network is None
        self._given_settings = settings
        self._device = checked_device(device) if device else None
        self._saves: list[str] = []  # Names of the saves that it descends from.
        self._experience: Experience | None = None
        self._last_run: Run | None = None

        self._options = checks.mapping("options", {} if options is None else options)
        self._game = game = make_options(env_id, **self._options)
        refuse_if_hidden(game.game, "AlphaZero")
        if game.rules().get("undo"):
            raise ValueError("AlphaZero searches positions, which can't be undone: leave out undo")
        defaults: dict[str, Any] = {"opening": 0, "discount": 0.99 if game.players > 1 else 0.998}
        self._use(Settings(**defaults | settings))
        self._sample = Sample.of(self._dynamics)
        if "opening" not in settings and game.players > 1 and game.starts is None:
            wanted = min(int(_OPENING_SHARE * self._sample.mean_length), _LONGEST_OPENING)
            opening = allowed_opening(game, wanted)
            self.settings = dataclasses.replace(self.settings, opening=opening)

        self._take(self._default_network({}) if network is None else uncompiled(network))
        self._optimizer = new_optimizer(self.network)
        set_value_unit(self.network, self._sample.largest_return or 1)
        setattr(self.network, MARK, self._provenance.text())

    def learn(
        self,
        steps: int | None = None,
        minutes: float | None = None,
        run: str | os.PathLike[str] | Run | None = None,
        resume: bool = False,
        *,
        opponent: object = None,
        evaluate_every: int | None = None,
        keep: int | None = None,
        tensorboard: bool = False,
        may_differ: Collection[str] = (),
    ) -> Self:
        """Learn for so many moves or minutes, whichever is spent first. Ctrl-C saves the run.

        :param run: A folder, for which the budget counts the whole run. Or a `Run` that has its
            budget, as a script's does.
        :param resume: If the folder holds a run, go on with it. Without this it is refused.
        :param opponent: Who it is evaluated against as it learns. A resumed run keeps its own. The
            default is the `opponent` among the options, or else `"mcts"`, which gets fewer
            simulations in long games. In the in-a-row games it is `"greedy"`.
        :param evaluate_every: This and the others are as for `RunCallback`.
        """
        limit = math.inf if steps is None else checks.integer("steps", steps, 1)
        minutes = None if minutes is None else checks.number("minutes", minutes, 0.001)
        has_budget = steps is not None or minutes is not None
        if not (has_budget or isinstance(run, Run)):
            raise TypeError("learn needs a budget: give steps or minutes")
        is_stored = run is not None
        with tempfile.TemporaryDirectory() as scratch:
            if run is None:
                opponent = self._last_opponent() if opponent is None else opponent
                run = self._unstored_run(scratch, opponent)
                limit += self.steps
            elif not isinstance(run, Run):
                run = Run(
                    run,
                    self.env_id,
                    self._options,
                    seed=self.seed if self._is_seeded or self.steps else None,
                    resume=resume,
                    may_differ=may_differ,
                    tensorboard=tensorboard,
                    also_resumes="alphazero",
                )
            is_in_a_row = self._provenance.family == "in-a-row"
            rival = "greedy" if is_in_a_row else _affordable_rival(self._sample.mean_length)
            if self._game.players == 1:
                run.track(evaluate_every, keep)
            else:
                run.track(evaluate_every, keep, opponent, self._options.get("opponent") or rival)
            self._join(run)
            if has_budget and run.script is None:
                run.set_budget(limit, minutes)
            try:
                if run.info.left:
                    most_steps = min(limit, self.steps + run.info.left.get("steps", math.inf))
                    self._train(run, most_steps, is_stored)
            finally:
                self.evaluations = run.info.evaluations
                self._last_run = run
        return self

    # Training.

    def _train(self, run: Run, most_steps: float, is_stored: bool) -> None:
        seed = resume_seed(self.seed, self.steps)
        fitter = Fitter(self.network, self._optimizer, self._dynamics, self.settings)
        rounds = Rounds(fitter, self._dynamics, self.settings, seed, most_steps)
        if self._experience is not None:
            rounds.replay.restore(self._experience)
        simulations = _curve_simulations(run.info)
        player = Player(lambda: self._agent(simulations), lambda folder: None)
        if is_stored:
            actions = self._dynamics.rulebook.actions
            file = NetworkFile(self.network, self._provenance, self._sample.observations, actions)
            player = Player(player.agent, file.write)

        def save_state(folder: Path) -> None:
            if is_stored:
                self._saves.append(secrets.token_hex(8))
                write_state(folder, self._state())
                write_positions(folder, self._dynamics.rulebook, rounds.replay.experience())

        self._experience = None  # The replay buffer has it for now.
        try:
            with (
                rounds.torch_for_training(),
                run.training("moves a game", player=player, save_state=save_state) as go_on,
            ):
                rate = self._learning_rate(run)
                while go_on(self.steps):
                    rate = self._learning_rate(run)
                    if turns := rounds.play_and_learn(rate, lambda: run.stopping):
                        self._check_one_value_serves(turns)
                        run.results += rounds.replay.add(turns)
                        self.steps += rounds.moves
                rounds.learn(rate, lambda: run.stopping)  # From the last round too.
        finally:
            self._experience = rounds.replay.experience()

    def _learning_rate(self, run: Run) -> float:
        return self.settings.learning_rate * (_LAST_RATE + (1 - _LAST_RATE) * run.remaining)

    def _check_one_value_serves(self, turns: list[Turn]) -> None:
        players = self._game.players
        is_zero_sum = all(np.abs(turn.rewards.sum(1)).max() <= 1e-6 for turn in turns)
        if self._has_one_value and players > 1 and not is_zero_sum:
            raise ValueError(
                "under this reward one seat's gain is not the others' loss, so the network must "
                f"give a value for each seat: (n, {players})"
            )

    def _agent(self, simulations: int | None) -> nn.Module | MCTS:
        """The network as it is now, with a search that pays what it learns from."""
        network = eval_copy(self.network)
        if simulations is None:
            return network
        paid = self._dynamics.options
        return MCTS(network, simulations, reward=paid.reward, shaping=paid.shaping)

    # The settings and the network.

    def _use(self, settings: Settings) -> None:
        """Take on settings, and set the game up for their discount."""
        game = self._game
        if game.shaping and game.gamma not in (None, settings.discount):
            raise ValueError(
                f"shaping must use the learner's discount, {settings.discount}: leave out gamma"
            )
        reward = game.reward if "reward" in self._options else reward_to_learn(game)
        game = game.changed(reward=reward, gamma=settings.discount)
        steps: type[Dynamics[Any]] = game.family.load("dynamics")
        self.settings = settings
        self._dynamics = steps(game.changed(mask_in_observation=False, **steps.for_playing(game)))
        self._provenance = Provenance.of(self.env_id, [game])
        self._provenance.discount = -settings.discount  # It counts for each move.

    def _default_network(self, sizes: dict[str, int]) -> nn.Module:
        with torch.random.fork_rng([]):
            torch.manual_seed(self.seed)
            return default_network(self._dynamics, self._sample.observations, **sizes)

    def _take(self, network: nn.Module) -> None:
        """Check a network on the game, and make it the one that learns."""
        observations = self._sample.observations[:3]
        masks = np.ones((len(observations), self._dynamics.rulebook.actions), np.bool_)
        answer = ModuleEvaluator(network.to(self._device))(observations, masks)
        checked(answer, masks.shape, self._game.players)
        self.network = network
        self._has_one_value = answer[1].ndim == 1
        self._attributes_at_first = loose_attributes(network)

    # The run.

    def _last_opponent(self) -> object:
        return None if self._last_run is None else self._last_run.opponent

    def _unstored_run(self, folder: str, opponent: object) -> Run:
        """A run that only follows the learner. Against the same opponent, its curve goes on."""
        evaluated = {name: each for name, each in self._options.items() if name in _EVALUATED}
        run = Run(folder, self.env_id, self._game.rules() | evaluated, seed=self.seed)
        run.how_to_resume = "Stopped."
        if self._last_run is not None:
            last = self._last_run.info
            if opponent in (None, self._last_run.opponent, last.measured.get("opponent")):
                run.info.evaluations = list(last.evaluations)
                run.info.measure = last.measure
                run.info.measured = last.measured | {"opponent_fingerprint": None}
        return run

    def _join(self, run: Run) -> None:
        """Go on from what a run has saved, and settle the settings with it."""
        info = run.info
        if kept_rules(self._game) != kept_rules(make_options(info.env_id, **info.env_options)):
            raise ValueError(
                "this learner was made for other rules than the run's game has now: make a new one"
            )
        if run.resumed:
            self._restore(run)
        info.steps = self.steps
        info.seeds = info.seeds or {"model": self.seed}
        facts = {
            "algorithm": "AlphaZero",
            "policy": type(self.network).__name__,
            "network": weight_shapes(self.network),
        }
        own = dataclasses.asdict(self.settings)
        settled = run.settle(facts | self._given_settings, own)
        self._use(Settings(**{name: settled[name] for name in own}))
        setattr(self.network, MARK, self._provenance.text())

    def _state(self) -> LearnerState:
        network = self.network
        sizes = None
        attributes: Attributes = {}
        if isinstance(network, BoardNetwork | LineNetwork):  # All else follows from its sizes.
            sizes = network.settings
        else:
            attributes = learnt_attributes(network, self._attributes_at_first)
        state = NetworkState.of(network, attributes, self._sample.observations)
        return LearnerState(state, self._optimizer.state_dict(), sizes, self.steps, self._saves)

    def _restore(self, run: Run) -> None:
        """Take on a run's weights and positions, unless this learner has gone on from them."""
        state = read_state(run.path, run.info.steps)
        if state.saves and state.saves[-1] in self._saves:
            return
        if self.steps:
            raise ValueError(
                f"this learner was trained elsewhere, or {run.path} has gone on without it, so "
                "one of the two would be lost: resume with a new one, or choose another folder"
            )
        # What the search found in another game would mislead.
        experience = (
            None if run.rules_changed else read_positions(run.path, self._dynamics.rulebook)
        )
        if self._is_default and state.sizes not in (None, self.network.settings):
            self._take(self._default_network(state.sizes or {}))
            self._optimizer = new_optimizer(self.network)
        optimizer = resumed_optimizer(self.network, state.optimizer)
        state.network.load_into(self.network)
        self._optimizer = optimizer
        self._experience = experience
        self._saves = state.saves
        self.steps = state.steps
        self.seed = self.seed if self._is_seeded else run.info.seed


def _affordable_rival(game_length: float) -> str:
    """Each move of `mcts` plays games out, so its work grows with the square of their length."""
    if game_length <= _ORDINARY_LENGTH:
        return "mcts"
    simulations = int(_RIVAL_SIMULATIONS * (_ORDINARY_LENGTH / game_length) ** 2)
    is_useful = simulations >= _FEWEST_RIVAL_SIMULATIONS
    return f"mcts:simulations={simulations}" if is_useful else "random"


def _curve_simulations(info: RunInfo) -> int | None:
    """A curve keeps its measure. That of an earlier release is of the network with no search."""
    kept = info.measured.setdefault("simulations", None if info.evaluations else CURVE_SIMULATIONS)
    return None if kept is None else checks.integer("the curve's simulations", kept, 1, 10_000)
