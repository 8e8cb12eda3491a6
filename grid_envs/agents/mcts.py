"""The agent that searches a tree, by random playouts or under a model's guidance."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from grid_envs.agents.evaluators import as_evaluator
from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, Finding, name_of
from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance import permissions
from grid_envs.core.provenance.fingerprint import kept_rules, storable
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.reward_terms import Reward, Shaping
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.planning.tree_search.search import Search, Settings
from grid_envs.planning.tree_search.search_setup import Plan, plan_for
from grid_envs.planning.tree_search.subtrees import Subtree
from grid_envs.planning.tree_search.tree import NODE
from grid_envs.runs.storage.stored_model import stored_file
from grid_envs.support import checks
from grid_envs.support.arrays import Ints, Words

_MOST_LEAVES, _SIMULATIONS_PER_LEAF = 16, 32
_KEPT_BYTES = 2**28  # For the subtrees of all games.


class _Default(int):
    """A number that the caller didn't give."""


_SIMULATIONS = _Default(200)


@dataclass
class _Table:
    """What the agent keeps for one engine, for as long as that has these options."""

    options: Options[Game]
    plan: Plan
    subtrees: dict[int, tuple[int, Subtree]] = field(default_factory=dict)
    """For each game, the number of its episode and the tree below the last move."""


class MCTS(Agent):
    """Tree search, with a model's policy to propose moves and its values to judge them.

    With no model, random playouts judge the moves. It then plays to win, or alone for the score.

    The search must pay what the model learnt to expect. It takes the reward and shaping from the
    model's training, and refuses a model for which they are in doubt. A function or a module of
    your own is taken to expect the env's `reward` if you chose one, and else that of playouts.

    :param model: Any evaluator, a weights file of TD learning, or None.
    :param simulations: Walks down the tree for each move.
    :param seconds: Search each move for this long instead, or until `simulations` if you give both.
    :param leaves: As for `search`. The default is one for every 32 simulations, up to 16.
    :param reuse: Keep the subtree between moves. The default is to do so with `seconds`, since a
        move then depends on the searches before it.
    :param width: As for `search`. It is 0 with `seconds` or `reuse`.
    :param curiosity: As for `search`.
    :param caution: As for `search`.
    :param reward: The env's `reward` option in training, if it can't be found that way.
    :param shaping: The same for `shaping`.
    :param observation: The same for `observation`.
    :param discount: The `gamma` of the training, if the model doesn't hold it.
    :param statistics: The `VecNormalize` of the training, or its file, if the model lacks it.
    :param seed: Of the agent's own random stream, which `act` draws from.
    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    """

    RUNS_CODE = True
    _evaluator: Evaluator | None = None  # It is opened for the first game.
    # The defaults of what one lacks that an earlier release pickled.
    seconds: float | None = None
    _statistics, _permissions = None, permissions.Permissions()
    _leaves: int | None = 1
    _reuse: bool | None = None
    _constants: tuple[int, float, float] = Settings.width, Settings.curiosity, Settings.caution

    def __init__(
        self,
        model: object = None,
        simulations: int = _SIMULATIONS,
        seconds: float | None = None,
        *,
        leaves: int | None = None,
        reuse: bool | None = None,
        width: int = Settings.width,
        curiosity: float = Settings.curiosity,
        caution: float = Settings.caution,
        reward: Reward = None,
        shaping: Shaping = None,
        observation: str | None = None,
        discount: float | None = None,
        statistics: Any = None,
        seed: int | None = None,
        trust: bool = False,
    ) -> None:
        super().__init__(seed)
        if model is None and statistics is not None:
            raise ValueError("mcts has no use for statistics without a model")
        checks.integer("simulations", simulations, 1)
        self.simulations = simulations
        self.seconds = None if seconds is None else checks.number("seconds", seconds, 0)
        self._leaves, self._constants = leaves, (width, curiosity, caution)
        self._reuse = None if reuse is None else checks.flag("reuse", reuse)
        self._discount = None if discount is None else checks.number("discount", discount, -1, 1)
        given = {"reward": reward, "shaping": shaping, "observation": observation}
        self._given = {name: value for name, value in given.items() if value is not None}
        named = isinstance(model, str | os.PathLike) or checks.is_integer(model)
        self._model = stored_file(Path(str(model)).expanduser()) if named else model
        with permissions.permitting(trust):
            self._statistics, self._permissions = statistics, permissions.current()
        self._tables: WeakKeyDictionary[Engine[Any], _Table] = WeakKeyDictionary()
        self._settings()

    @property
    def __name__(self) -> str:
        """What tables and records call it."""
        model = name_of(self._model)
        budget = (
            f"simulations={self.simulations}"
            if self.seconds is None
            else f"seconds={self.seconds:g}"
        )
        return f"mcts:{budget}" if self._model is None else f"mcts:model={model},{budget}"

    @property
    def file(self) -> Path | None:
        return self._model if isinstance(self._model, Path) else None

    def follows_clock(self) -> bool:
        return self.seconds is None and isinstance(self.simulations, _Default)

    def check(self, engine: Engine[Any]) -> None:
        self._search(engine)

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        search = self._search(engine)
        roots = engine.positions(games, search.dynamics.rulebook)
        if not self._reuses:
            return search.choose(roots, seeds)
        subtrees = self._table(engine).subtrees
        actions = np.empty(len(games), np.int64)
        room = _KEPT_BYTES // engine.count
        for j, game in enumerate(games.tolist()):
            kept = self._subtree(engine, game)
            subtrees.pop(game, None)
            actions[j], kept = search.choose_reusing(kept, roots[j], seeds[j : j + 1])
            if kept and sum(array.nbytes for array in kept) <= room:
                subtrees[game] = (int(engine.episodes.numbers[game]), kept)
        return actions

    def assess(self, engine: Engine[Any], seeds: Words, also: int | None = None) -> list[Finding]:
        search = self._search(engine, exact=True)
        root = engine.positions(engine.every_game, search.dynamics.rulebook)[0]
        return search.assess(root, seeds, None if also == engine.undo_action else also)

    def memory(self, engine: Engine[Any]) -> object:
        subtrees = {
            game: kept._asdict()
            for game in self._table(engine).subtrees
            if (kept := self._subtree(engine, game))
        }
        return {"search": self._description(engine), "subtrees": subtrees} if subtrees else None

    def set_memory(self, engine: Engine[Any], memory: object) -> None:
        subtrees = self._table(engine).subtrees
        subtrees.clear()
        if isinstance(memory, dict) and memory.get("search") == self._description(engine):
            for game, arrays in memory["subtrees"].items():
                subtrees[game] = (int(engine.episodes.numbers[game]), Subtree(**arrays))

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = ("_tables", "_evaluator")
        return {name: value for name, value in vars(self).items() if name not in rebuilt}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._tables = WeakKeyDictionary()

    @property
    def _reuses(self) -> bool:
        return self.seconds is not None if self._reuse is None else self._reuse

    def _settings(self) -> Settings:
        (width, curiosity, caution), is_timed = self._constants, self.seconds is not None
        simulations = (
            None if is_timed and isinstance(self.simulations, _Default) else self.simulations
        )
        leaves = max(1, simulations // _SIMULATIONS_PER_LEAF) if simulations else _MOST_LEAVES
        return Settings(
            simulations,
            math.inf if self.seconds is None else self.seconds,
            leaves=min(leaves, _MOST_LEAVES) if self._leaves is None else self._leaves,
            width=0 if is_timed or self._reuses else width,
            curiosity=curiosity,
            caution=caution,
        )

    def _search(self, engine: Engine[Any], exact: bool = False) -> Search:
        return self._table(engine).plan.search(self._settings(), exact)

    def _table(self, engine: Engine[Any]) -> _Table:
        """Each engine has its own, since equal options may stand for a class that was edited."""
        table = self._tables.get(engine)
        if table is None or table.options is not engine.options:
            table = self._tables[engine] = _Table(engine.options, self._plan(engine))
        return table

    def _plan(self, engine: Engine[Any]) -> Plan:
        refuse_if_hidden(engine.game, "mcts")
        named = self._permissions.named | self.may_differ | engine.allowed.named
        with permissions.permitting(self._permissions.trust, named):
            if self._model is not None and self._evaluator is None:
                self._evaluator = as_evaluator(self._model, self._statistics)
            return plan_for(engine, self._evaluator, self._given, self._discount)

    def _subtree(self, engine: Engine[Any], game: int) -> Subtree | None:
        """The tree from a game's last move. A seeded episode must not depend on the one before."""
        episode, kept = self._table(engine).subtrees.get(game, (None, None))
        is_timed = self.seconds is not None  # It repeats in no case, so any tree may help it.
        return kept if is_timed or episode == engine.episodes.numbers[game] else None

    def _description(self, engine: Engine[Any]) -> str:
        """All that another agent must share with this one to go on from its trees."""
        plan = self._table(engine).plan
        searched = plan.dynamics.options
        rewards = storable([searched.reward, searched.shaping, searched.gamma, plan.discount])
        layout = (NODE.descr, plan.dynamics.rulebook.width)
        return repr((self.__name__, kept_rules(searched), rewards, layout))


MctsAgent = MCTS  # Stored pickles name it so.
