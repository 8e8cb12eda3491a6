"""The learner, which ties self-play, the gradient steps and the run folder together."""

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
from grid_envs.alphazero.fitting import Fitter, Losses, new_optimizer
from grid_envs.alphazero.learner_file import (
    Attributes,
    LearnerState,
    NetworkState,
    learnt_attributes,
    loose_attributes,
    read_state,
    resumed_optimizer,
    set_value_unit,
    write_state,
)
from grid_envs.alphazero.network_file import NetworkFile
from grid_envs.alphazero.networks import DefaultNetwork
from grid_envs.alphazero.positions_file import read_positions, write_positions
from grid_envs.alphazero.random_games import Survey, allowed_opening
from grid_envs.alphazero.replay_buffer import Experience
from grid_envs.alphazero.rounds import Rounds
from grid_envs.alphazero.self_play import Turn
from grid_envs.alphazero.settings import Settings, default_settings, require_known
from grid_envs.core.envs.factory import make_options
from grid_envs.core.players.evaluator import checked
from grid_envs.core.provenance.fingerprint import kept_rules
from grid_envs.core.provenance.training_setup import PROVENANCE_ATTRIBUTE, Discount, Provenance
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.migrations import learner_state
from grid_envs.networks.devices import checked_device
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search.search_setup import reward_to_learn
from grid_envs.runs import Player, Run, RunInfo
from grid_envs.runs.run import resume_seed
from grid_envs.runs.storage.folder import Point
from grid_envs.support import checks
from grid_envs.support.torch_modules import eval_copy, uncompiled, weight_shapes

CURVE_SIMULATIONS = 16  # The same in all runs, so that their curves can be compared.
_CURVE_OPTIONS = ("observation", "starts", "opening", "seat")  # Beside the rules.
_ORDINARY_LENGTH = 80  # Of random games, in moves. Up to here the curve's `mcts` is the usual one.
_OPPONENT_SIMULATIONS = 200
_FEWEST_OPPONENT_SIMULATIONS = 10
_LONGEST_OPENING = 14
_OPENING_SHARE = 0.7  # Of a random game's length.
_FINAL_RATE_SHARE = 0.03  # Of the learning rate, at the end of the budget.


class AlphaZero:
    """Learns a game from nothing but its own searched games.

    This is AlphaZero (Silver et al., 2018) with the search and the policy target of Gumbel
    AlphaZero (Danihelka et al., 2022), which need only a few simulations a move. Its value target
    is a λ-return over the search's values. A resumed run keeps its own seed, and its own value of
    each setting, unless you give one. The settings are:

    - `simulations`: of the search, for each move of self-play.
    - `games`: how many are played side by side.
    - `opening`: a game begins with up to so many random moves.
    - `balance_rate`: the share of games that begin from a balanced opening, which is the one among
      16 whose value is closest to 0. It suits games in which most random openings are decided.
    - `fork_rate`, `fork_length`: the share of games in which the network, with no search, meets a
      weak player, and the most moves that this player makes. Lost forks are tried again.
    - `width`, `curiosity`, `caution`, `c_scale`, `c_visit`, `logit_gap`: as for `planning.search`.
    - `discount`: the discount factor, for each move.
    - `trace`: the λ of the λ-return. With 1 the target is the game's result, and with 0 the
      search's value.
    - `memory`: the capacity of the replay buffer, in positions.
    - `reuse`: the replay ratio, which is how often a position is learnt from on average.
    - `batch_size`, `learning_rate`, `weight_decay`: the rate falls linearly over the budget.
    - `value_weight`: of the value loss, where the policy loss has 1.
    - `muon`: update the weight matrices with Muon, and not with AdamW.
    - `mixed_precision`: use bfloat16 on a CPU that has instructions for it.

    The last two are on for a default network, and off for your own.

    :param env_id: Any ID with a simulator: 1 to 10 players, with or without chance, and with no
        hidden information.
    :param network: A module from a batch of observations to `(logits, values)`. It is trained in
        place. The default suits the game's observation.
    :param options: The env's options. Several players learn to win, unless these name a `reward`.
    :param seed: The seed of a new run is 0 by default.
    :param device: Where the network runs. By default it stays where it is.
    :param sizes: Of the default network: `width`, `layers` and `focus` in the in-a-row games,
        `embedding`, `width` and `blocks` in Connect Four and Othello, and `channels`, `width` and
        `blocks` in any game. A resumed run keeps its own.
    :param settings: Any of those above.
    :ivar network: It plays as an agent, and as the model of `MCTS`.
    :ivar steps: The moves that the learner has learnt from.
    :ivar evaluations: The points of the learning curve, as in `run.json`.
    """

    network: nn.Module
    settings: Settings
    _dynamics: Dynamics[Game]
    _provenance: Provenance

    def __init__(
        self,
        env_id: str,
        network: nn.Module | None = None,
        options: Mapping[str, object] | None = None,
        seed: int | None = None,
        *,
        device: str | None = None,
        sizes: Mapping[str, int] | None = None,
        **settings: Any,
    ) -> None:
        if not (network is None or isinstance(network, nn.Module)):
            raise TypeError(f"network must be a torch.nn.Module, not {checks.brief(network)}")
        if network is not None and sizes:
            raise ValueError("sizes are those of the default network: leave out network or sizes")
        require_known(settings)
        self.env_id = env_id.removeprefix("grid_envs:")
        self.seed = 0 if seed is None else checks.integer("seed", seed, 0)
        self.steps = 0
        self.evaluations: list[Point] = []
        self._is_seeded = seed is not None
        self._has_default_network = network is None
        self._given_sizes = checks.mapping("sizes", {} if sizes is None else sizes)
        self._given_settings = settings
        self._device = checked_device(device) if device else None
        self._saves: list[str] = []  # Names of the saves that the learner descends from.
        self._experience: Experience | None = None
        self._last_run: Run | None = None

        self._given_options = checks.mapping("options", {} if options is None else options)
        self._options = make_options(env_id, **self._given_options)
        _require_searchable(self._options)
        players = self._options.players
        self._use_settings(default_settings(players, self._has_default_network, settings))
        self._survey = Survey.of(self._dynamics)
        if "opening" not in settings and players > 1 and self._options.starts is None:
            wanted = min(int(_OPENING_SHARE * self._survey.mean_length), _LONGEST_OPENING)
            opening = allowed_opening(self._options, wanted)
            self.settings = dataclasses.replace(self.settings, opening=opening)

        if network is None:
            network = self._default_network(self._given_sizes)
        self._use_network(uncompiled(network))
        self._optimizer = new_optimizer(self.network)
        set_value_unit(self.network, self._survey.largest_return or 1)
        setattr(self.network, PROVENANCE_ATTRIBUTE, self._provenance.text())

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
        :param opponent: Who the learning curve is measured against. A resumed run keeps its own.
            The default is the `opponent` among the options, or else `"mcts"`, which gets fewer
            simulations in long games. In the in-a-row games it is `"greedy"`.
        :param evaluate_every: This and the others are as for `RunCallback`.
        """
        step_limit = math.inf if steps is None else checks.integer("steps", steps, 1)
        minutes = None if minutes is None else checks.number("minutes", minutes, 0.001)
        has_budget = steps is not None or minutes is not None
        if not (has_budget or isinstance(run, Run)):
            raise TypeError("learn needs a budget: give steps or minutes")
        is_stored = run is not None
        with tempfile.TemporaryDirectory() as scratch:
            if run is None:
                if opponent is None and self._last_run is not None:
                    opponent = self._last_run.opponent
                run = self._unstored_run(scratch, opponent)
                step_limit += self.steps
            elif not isinstance(run, Run):
                run = Run(
                    run,
                    self.env_id,
                    self._given_options,
                    seed=self.seed if self._is_seeded or self.steps else None,
                    resume=resume,
                    may_differ=may_differ,
                    tensorboard=tensorboard,
                    also_resumes="alphazero",
                )
            if self._options.players == 1:
                run.track(evaluate_every, keep)
            else:
                run.track(evaluate_every, keep, opponent, self._default_opponent())
            self._join(run)
            if has_budget and run.script is None:
                run.set_budget(step_limit, minutes)
            try:
                if run.info.left:
                    most_steps = min(step_limit, self.steps + run.info.left.get("steps", math.inf))
                    self._train(run, most_steps, is_stored)
            finally:
                self.evaluations = run.info.evaluations
                self._last_run = run
        return self

    # Training.

    def _train(self, run: Run, most_steps: float, is_stored: bool) -> None:
        def report(losses: Losses) -> None:
            run.log_losses(policy=losses.policy, value=losses.value)

        seed = resume_seed(self.seed, self.steps)
        fitter = Fitter(self.network, self._optimizer, self._dynamics, self.settings)
        game_length = self._survey.mean_length
        rounds = Rounds(
            fitter, self._dynamics, self.settings, seed, game_length, most_steps, report
        )
        if self._experience is not None:
            rounds.buffer.restore(self._experience)
        player = self._player(run.info, is_stored)

        def save_state(folder: Path) -> None:
            if is_stored:
                self._saves.append(secrets.token_hex(8))
                write_state(folder, self._state())
                write_positions(folder, self._dynamics.rulebook, rounds.buffer.experience())

        self._experience = None  # The replay buffer has it for now.
        try:
            with (
                rounds.torch_for_training(),
                run.training("moves a game", player=player, save_state=save_state) as go_on,
            ):
                learning_rate = self._learning_rate(run)
                while go_on(self.steps):
                    learning_rate = self._learning_rate(run)
                    turns = rounds.play_and_learn(learning_rate, lambda: run.stopping)
                    if turns is not None:
                        self._require_enough_values(turns)
                        run.results += rounds.buffer.add(turns)
                        self.steps += rounds.moves
                rounds.learn(learning_rate, lambda: run.stopping)  # From the last round too.
        finally:
            self._experience = rounds.buffer.experience()

    def _learning_rate(self, run: Run) -> float:
        share = _FINAL_RATE_SHARE + (1 - _FINAL_RATE_SHARE) * run.remaining
        return share * self.settings.learning_rate

    def _require_enough_values(self, turns: list[Turn]) -> None:
        """A network with a single value serves several seats only in a zero-sum game."""
        players = self._options.players
        is_zero_sum = all(np.abs(turn.rewards.sum(1)).max() <= 1e-6 for turn in turns)
        if self._has_one_value and players > 1 and not is_zero_sum:
            raise ValueError(
                "under this reward one seat's gain is not the others' loss, so the network must "
                f"give a value for each seat: (n, {players})"
            )

    # The learning curve.

    def _player(self, info: RunInfo, is_stored: bool) -> Player:
        """How the run evaluates the network, and writes it as a file that plays."""
        simulations = info.measured.setdefault("simulations", CURVE_SIMULATIONS)
        if simulations is not None:
            checks.integer("the curve's simulations", simulations, 1, 10_000)
        learnt = self._dynamics.options

        def agent() -> nn.Module | MCTS:
            network = eval_copy(self.network)
            if simulations is None:
                return network
            return MCTS(network, simulations, reward=learnt.reward, shaping=learnt.shaping)

        if not is_stored:
            return Player(agent, lambda folder: None)
        actions = self._dynamics.rulebook.actions
        file = NetworkFile(self.network, self._provenance, self._survey.observations, actions)
        return Player(agent, file.write)

    def _default_opponent(self) -> object:
        return (
            self._given_options.get("opponent")
            or self._options.family.curve_opponent
            or _affordable_opponent(self._survey.mean_length)
        )

    # The settings and the network.

    def _use_settings(self, settings: Settings) -> None:
        """Take on settings, and set the game up for their discount."""
        options = self._options
        if options.shaping and options.gamma not in (None, settings.discount):
            raise ValueError(
                f"shaping must use the learner's discount, {settings.discount}: leave out gamma"
            )
        reward = options.reward if "reward" in self._given_options else reward_to_learn(options)
        options = options.changed(reward=reward, gamma=settings.discount)
        dynamics_class: type[Dynamics[Game]] = options.family.load("dynamics")
        goals_off = dynamics_class.goals_switched_off(options)
        searched = options.changed(mask_in_observation=False, **goals_off)
        self.settings = settings
        self._dynamics = dynamics_class(searched)
        self._provenance = Provenance.of(self.env_id, [options])
        self._provenance.discount = Discount(settings.discount, per="move")

    def _default_network(self, sizes: Mapping[str, int]) -> DefaultNetwork:
        build = self._options.family.load("network")
        with torch.random.fork_rng([]):
            torch.manual_seed(self.seed)
            network: DefaultNetwork = build(self._dynamics, self._survey.observations, sizes)
        return network

    def _use_network(self, network: nn.Module) -> None:
        """Try a network on the game, and make it the one that learns."""
        observations = self._survey.observations[:3]
        masks = np.ones((len(observations), self._dynamics.rulebook.actions), np.bool_)
        logits, values = ModuleEvaluator(network.to(self._device))(observations, masks)
        checked((logits, values), masks.shape, self._options.players)
        self.network = network
        self._has_one_value = values.ndim == 1
        self._attributes_at_first = loose_attributes(network)

    # The run.

    def _unstored_run(self, folder: str, opponent: object) -> Run:
        """A run that only follows the learner. Against the same opponent, its curve goes on."""
        given = self._given_options
        curve_options = {name: given[name] for name in _CURVE_OPTIONS if name in given}
        run = Run(folder, self.env_id, self._options.rules() | curve_options, seed=self.seed)
        run.how_to_resume = "Stopped."
        if self._last_run is not None:
            last = self._last_run.info
            if opponent in (None, self._last_run.opponent, last.measured.get("opponent")):
                run.info.evaluations = list(last.evaluations)
                run.info.measure = last.measure
                run.info.measured = last.measured | {"opponent_fingerprint": None}
        return run

    def _join(self, run: Run) -> None:
        """Go on from what a run has saved, and settle the settings with the run's."""
        info = run.info
        if kept_rules(self._options) != kept_rules(make_options(info.env_id, **info.env_options)):
            raise ValueError(
                "this learner was made for other rules than the run's game has now: make a new one"
            )
        if run.resumed:
            self._restore(run)
        learner_state.upgrade_curve(info)
        info.steps = self.steps
        info.seeds = info.seeds or {"model": self.seed}
        facts = {
            "algorithm": "AlphaZero",
            "policy": type(self.network).__name__,
            "network": weight_shapes(self.network),
        }
        own = dataclasses.asdict(self.settings)
        settled = run.settle(facts | self._given_settings, own)
        self._use_settings(Settings(**{name: settled[name] for name in own}))
        setattr(self.network, PROVENANCE_ATTRIBUTE, self._provenance.text())

    def _state(self) -> LearnerState:
        network = self.network
        sizes = None
        attributes: Attributes = {}
        if isinstance(network, DefaultNetwork):
            sizes = network.settings
        else:
            attributes = learnt_attributes(network, self._attributes_at_first)
        state = NetworkState.of(network, attributes, self._survey.observations)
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
        experience = None  # What the search found under other rules would mislead.
        if not run.rules_changed:
            experience = read_positions(run.path, self._dynamics.rulebook)
        if self._has_default_network and state.sizes is not None:
            self._take_sizes(state.sizes)
        optimizer = resumed_optimizer(self.network, state.optimizer)
        state.network.load_into(self.network)
        self._optimizer = optimizer
        self._experience = experience
        self._saves = state.saves
        self.steps = state.steps
        self.seed = self.seed if self._is_seeded else run.info.seed

    def _take_sizes(self, sizes: Mapping[str, int]) -> None:
        """Give the default network a run's sizes, unless the caller has asked for others."""
        assert isinstance(self.network, DefaultNetwork)
        own = self.network.settings
        if sizes == own:
            return
        for name in self._given_sizes:
            if own[name] != sizes.get(name):
                raise ValueError(
                    f"can't resume with a network of {name} {own[name]}: the run's has {sizes}"
                )
        self._use_network(self._default_network(sizes))
        self._optimizer = new_optimizer(self.network)


def _require_searchable(options: Options[Game]) -> None:
    """Refuse a game whose positions don't tell a search all that it needs."""
    refuse_if_hidden(options.game, "AlphaZero")
    rules = options.rules()
    for name, off in options.family.load("dynamics").UNSUPPORTED_OPTIONS.items():
        if rules.get(name, off) != off:
            raise ValueError(
                f"AlphaZero searches positions, which don't carry {name}={rules[name]!r}: "
                f"set {name}={off!r}"
            )


def _affordable_opponent(game_length: float) -> str:
    """Each move of `mcts` plays games out, so its work grows with the square of their length."""
    if game_length <= _ORDINARY_LENGTH:
        return "mcts"
    simulations = int(_OPPONENT_SIMULATIONS * (_ORDINARY_LENGTH / game_length) ** 2)
    is_useful = simulations >= _FEWEST_OPPONENT_SIMULATIONS
    return f"mcts:simulations={simulations}" if is_useful else "random"
