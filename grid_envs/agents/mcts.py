"""The agent that runs a Monte Carlo tree search, with a model or with random playouts."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from grid_envs.agents.evaluators import as_evaluator
from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, MoveStats, name_of
from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance import permissions
from grid_envs.core.provenance.fingerprint import kept_rules, storable
from grid_envs.core.provenance.permissions import Permissions, permitting
from grid_envs.core.provenance.training_setup import Discount
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.reward_terms import Reward, Shaping
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.planning.tree_search.search import Search, Settings
from grid_envs.planning.tree_search.search_setup import SearchSetup, setup_for
from grid_envs.planning.tree_search.subtrees import Subtree
from grid_envs.planning.tree_search.tree import NODE
from grid_envs.runs.storage.stored_model import model_source
from grid_envs.support import checks
from grid_envs.support.arrays import Ints, Words

_DEFAULT_SIMULATIONS = 200
_SIMULATIONS_PER_LEAF = 32  # These two give the default of `leaves`.
_MAX_LEAVES = 16
_SUBTREE_BYTES = 2**28  # For the reused subtrees of all of an engine's games.
_CONSTANTS = ("width", "curiosity", "caution", "c_visit", "c_scale", "logit_gap")
_PERMISSION_KEYS = ("trust", "named", "options")  # What a pickle calls the fields of `Permissions`.


class _SavedSubtree(NamedTuple):
    episode: int  # The number of the episode in which it was searched.
    subtree: Subtree


@dataclasses.dataclass
class _EngineState:
    """What the agent holds for one engine, for as long as the engine has these options."""

    options: Options[Game]
    setup: SearchSetup
    subtrees: dict[int, _SavedSubtree] = dataclasses.field(default_factory=dict)
    """For each game, the subtree below the agent's last move."""


class MCTS(Agent):
    """Monte Carlo tree search, with a model's policy as the prior and its values at the leaves.

    With no model, random playouts evaluate the leaves. The agent then maximises the score in a
    one-player game, and the chance of winning in other games. `planning.search` gives the formulas.

    The search must use the rewards that the model's values predict. It takes the reward and
    shaping from the model's training, and refuses a model for which they are in doubt. Your own
    function or module is taken to predict the env's `reward` if you chose one, and otherwise the
    reward that playouts use.

    :param model: Any evaluator, a weights file of TD learning, `"pretrained"`, or None.
    :param simulations: The simulations for each move. The default is 200, or no limit with
        `seconds`.
    :param seconds: Search each move for this long, or until `simulations` if you give both.
    :param leaves: As for `search`. The default is one for every 32 simulations, up to 16.
    :param reuse: Keep the subtree between moves. The default is to do so only with `seconds`,
        since reuse makes a move depend on the searches before it.
    :param width: `max_num_considered_actions`, as for `search`. With `seconds` or `reuse` it is 0,
        so the root uses PUCT.
    :param curiosity: c_puct, as for `search`.
    :param caution: The reduction of first-play urgency, as for `search`.
    :param c_visit: Gumbel MuZero's c_visit, as for `search`.
    :param c_scale: Gumbel MuZero's c_scale, as for `search`. The default is 1.
    :param logit_gap: The widest gap between the root's logits that counts in full, as for `search`.
    :param reward: The env's `reward` option in training, if the model doesn't say.
    :param shaping: The env's `shaping` option in training, if the model doesn't say.
    :param observation: The env's `observation` option in training, if the model doesn't say.
    :param discount: The `gamma` of the training, if the model doesn't hold it. A positive one
        counts for a round of all seats' moves, as in training against an opponent. A negative one
        counts for each move, as in training that plays every seat.
    :param statistics: The `VecNormalize` of the training, or its file, if the model lacks it.
    :param seed: Seeds the agent's own RNG, which `act` uses.
    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    """

    RUNS_CODE = True
    STORED: ClassVar = {
        "model": "_model",
        "simulations": "_simulations",
        "seconds": "seconds",
        "leaves": "_leaves",
        "reuse": "_reuse",
        "training_options": "_training_options",
        "discount": "_discount",
        "statistics": "_statistics",
    }
    NOT_STORED = ("_constants", "_permissions", "_evaluator", "_engine_states")

    def __init__(
        self,
        model: object = None,
        simulations: int | None = None,
        seconds: float | None = None,
        *,
        leaves: int | None = None,
        reuse: bool | None = None,
        width: int = Settings.width,
        curiosity: float = Settings.curiosity,
        caution: float = Settings.caution,
        c_visit: float = Settings.c_visit,
        c_scale: float | None = Settings.c_scale,
        logit_gap: float = Settings.logit_gap,
        reward: Reward = None,
        shaping: Shaping = None,
        observation: str | None = None,
        discount: float | None = None,
        statistics: object = None,
        seed: int | None = None,
        trust: bool = False,
    ) -> None:
        super().__init__(seed)
        if model is None and statistics is not None:
            raise ValueError("mcts has no use for statistics without a model")
        self._simulations: int | None = None
        if simulations is not None:
            self.simulations = simulations
        self.seconds = None if seconds is None else checks.number("seconds", seconds, 0)
        self._leaves = leaves
        self._reuse = None if reuse is None else checks.flag("reuse", reuse)
        self._constants = Settings(
            simulations=None,
            width=width,
            curiosity=curiosity,
            caution=caution,
            c_visit=c_visit,
            c_scale=c_scale,
            logit_gap=logit_gap,
        )
        self._settings()  # A bad setting is refused now, not at the first move.

        self._discount = None if discount is None else checks.number("discount", discount, -1, 1)
        given = {"reward": reward, "shaping": shaping, "observation": observation}
        self._training_options = {name: value for name, value in given.items() if value is not None}
        self._model = model_source(model)
        self._statistics = statistics
        with permitting(trust):
            self._permissions = permissions.current()
        self._clear_caches()

    @property
    def simulations(self) -> int:
        """The simulations for each move. With `seconds`, only a number that was given limits."""
        return _DEFAULT_SIMULATIONS if self._simulations is None else self._simulations

    @simulations.setter
    def simulations(self, simulations: int) -> None:
        self._simulations = checks.integer("simulations", simulations, 1)

    @property
    def __name__(self) -> str:
        """The agent's name in tables and records."""
        if self.seconds is None:
            budget = f"simulations={self.simulations}"
        else:
            budget = f"seconds={self.seconds:g}"
        if self._model is None:
            return f"mcts:{budget}"
        return f"mcts:model={name_of(self._model)},{budget}"

    @property
    def file(self) -> Path | None:
        """The model's file, if the agent was given a path."""
        return self._model if isinstance(self._model, Path) else None

    def follows_clock(self) -> bool:
        return self.seconds is None and self._simulations is None

    def check(self, engine: Engine[Game]) -> None:
        self._search(engine)

    def choose(self, engine: Engine[Game], games: Ints, seeds: Words) -> Ints:
        search = self._search(engine)
        roots = engine.positions(games, search.dynamics.rulebook)
        if not self._reuses_subtrees:
            return search.choose(roots, seeds)
        saved = self._state_for(engine).subtrees
        max_bytes = _SUBTREE_BYTES // engine.count
        actions = np.empty(len(games), np.int64)
        for i, game in enumerate(games.tolist()):
            previous = self._usable_subtree(engine, game)
            saved.pop(game, None)
            actions[i], subtree = search.choose_reusing(previous, roots[i], seeds[i : i + 1])
            if subtree is not None and subtree.nbytes <= max_bytes:
                saved[game] = _SavedSubtree(int(engine.episodes.numbers[game]), subtree)
        return actions

    def assess(
        self, engine: Engine[Game], seeds: Words, also: int | None = None
    ) -> list[MoveStats]:
        search = self._search(engine, exact=True)
        root = engine.positions(engine.every_game, search.dynamics.rulebook)[0]
        return search.assess(root, seeds, None if also == engine.undo_action else also)

    def memory(self, engine: Engine[Game]) -> object:
        subtrees = {}
        for game in self._state_for(engine).subtrees:
            subtree = self._usable_subtree(engine, game)
            if subtree is not None:
                subtrees[game] = subtree._asdict()
        return {"search": self._description(engine), "subtrees": subtrees} if subtrees else None

    def set_memory(self, engine: Engine[Game], memory: object) -> None:
        saved = self._state_for(engine).subtrees
        saved.clear()
        if isinstance(memory, dict) and memory.get("search") == self._description(engine):
            for game, arrays in memory["subtrees"].items():
                saved[game] = _SavedSubtree(int(engine.episodes.numbers[game]), Subtree(**arrays))

    def to_stored(self) -> dict[str, object]:
        constants = {name: getattr(self._constants, name) for name in _CONSTANTS}
        allowed = dict(zip(_PERMISSION_KEYS, self._permissions, strict=True))
        extra = {"constants": constants, "permissions": allowed}
        return super().to_stored() | extra

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._constants = Settings(simulations=None, **fields["constants"])
        allowed = fields["permissions"]
        self._permissions = Permissions(
            *(allowed[key] for key in _PERMISSION_KEYS if key in allowed)
        )
        self._clear_caches()

    def _clear_caches(self) -> None:
        self._evaluator: Evaluator | None = None  # The model is opened for the first game.
        self._engine_states: WeakKeyDictionary[Engine[Game], _EngineState] = WeakKeyDictionary()

    @property
    def _reuses_subtrees(self) -> bool:
        return self.seconds is not None if self._reuse is None else self._reuse

    def _settings(self) -> Settings:
        """The settings for the next move. A match's clock may have changed `seconds`."""
        is_timed = self.seconds is not None
        simulations = self._simulations if is_timed else self.simulations
        # Sequential halving must know its budget, and must begin with unvisited moves.
        can_halve = not is_timed and not self._reuses_subtrees
        return dataclasses.replace(
            self._constants,
            simulations=simulations,
            seconds=math.inf if self.seconds is None else self.seconds,
            leaves_per_batch=_default_leaves(simulations) if self._leaves is None else self._leaves,
            width=self._constants.width if can_halve else 0,
        )

    def _search(self, engine: Engine[Game], exact: bool = False) -> Search:
        return self._state_for(engine).setup.search(self._settings(), exact)

    def _state_for(self, engine: Engine[Game]) -> _EngineState:
        """Each engine has its own state, since equal options may stand for an edited class."""
        state = self._engine_states.get(engine)
        if state is None or state.options is not engine.options:
            state = _EngineState(engine.options, self._setup(engine))
            self._engine_states[engine] = state
        return state

    def _setup(self, engine: Engine[Game]) -> SearchSetup:
        refuse_if_hidden(engine.game, "mcts")
        discount = None if self._discount is None else Discount.from_signed(self._discount)
        with permitting(*self._permissions), permitting(may_differ=self.may_differ):
            if self._model is not None and self._evaluator is None:
                family = engine.options.family
                self._evaluator = as_evaluator(self._model, self._statistics, family=family)
            return setup_for(engine, self._evaluator, self._training_options, discount)

    def _usable_subtree(self, engine: Engine[Game], game: int) -> Subtree | None:
        """The subtree below the agent's last move in a game, if the next search may reuse it."""
        saved = self._state_for(engine).subtrees.get(game)
        if saved is None:
            return None
        # A seeded episode must not depend on the one before. A timed one never repeats anyway.
        if self.seconds is None and saved.episode != engine.episodes.numbers[game]:
            return None
        return saved.subtree

    def _description(self, engine: Engine[Game]) -> str:
        """All that another agent must share with this one to go on from its subtrees."""
        setup = self._state_for(engine).setup
        options = setup.dynamics.options
        rewards = storable([options.reward, options.shaping, options.gamma, setup.discount])
        layout = (NODE.descr, setup.dynamics.rulebook.width)
        return repr((self.__name__, kept_rules(options), rewards, layout))


def _default_leaves(simulations: int | None) -> int:
    if simulations is None:
        return _MAX_LEAVES
    return min(max(simulations // _SIMULATIONS_PER_LEAF, 1), _MAX_LEAVES)
