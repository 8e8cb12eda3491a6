"""What an agent thinks of each move in a position, as figures and as a heat map."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, ClassVar, cast

import numpy as np
from gymnasium.error import ResetNeeded
from rich.text import Text

from grid_envs import registry
from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import innermost
from grid_envs.core.players.agent import Agent, CallableAgent, MoveStats
from grid_envs.core.players.evaluator import Evaluate, Evaluator, is_pair
from grid_envs.core.rules.game import Game
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.display.grid import GridScene
from grid_envs.pickling import Stored
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.support.arrays import Array
from grid_envs.support.tables import table_text

_MOVES_SHOWN = 9
_LINE_SHOWN = 6  # The moves of a line, its first included.
_LEAST_PRIOR_SHOWN = 0.005  # A lower one would show as 0% on the heat map.


class Move(dict[str, object]):
    """One entry of `Analysis.moves`. Its keys are attributes too."""

    action: int
    name: str
    prior: float
    visits: int
    value: float
    proven: bool
    line: list[int]

    def __getattr__(self, name: str) -> object:
        if name not in self:
            raise AttributeError(f"a move has no {name!r}")
        return self[name]


class Analysis(Stored):
    """What `analyse` returns. Printing it gives a heat map of the board beside a table.

    :ivar moves: For each legal move, best first: its `action` and `name`; the `prior` that the
        model gave it; its `visits`; its `value`, which is the Q-value for the seat to move; whether
        the value is `proven`; and the expected `line` of actions (the principal variation), which
        begins with the move itself. A prior or value that the agent doesn't have is NaN.
    :ivar seat: The seat to move.
    """

    STORED: ClassVar = {
        "seat": "seat",
        "action_names": "_action_names",
        "scene": "_scene",
        "legend": "_legend",
    }
    NOT_STORED = ("moves",)

    def __init__(self, engine: Engine[Game], move_stats: list[MoveStats]) -> None:
        self.seat = int(engine.turns()[0])
        name_of = engine.game.action_name
        is_legal = engine.masks(engine.every_game)[0] & ~engine.over()
        by_action = {stats.action: stats for stats in move_stats}
        for action in np.flatnonzero(is_legal).tolist():
            by_action.setdefault(action, MoveStats(action))
        self.moves = [
            Move(stats._asdict(), name=name_of(action), line=list(stats.line or [action]))
            for action, stats in by_action.items()
        ]
        in_lines = {action for move in self.moves for action in move.line}
        self._action_names = {action: name_of(action) for action in in_lines}
        self._scene = engine.plain_scene(0)
        self._legend = ""
        if isinstance(self._scene, GridScene) and self._scene.cell_of:
            self._legend = self._add_heat(self._scene)

    def table(self, moves: int = _MOVES_SHOWN) -> str:
        """The best moves as text. A proven value has an = before it."""
        header = ["move", "prior", "visits", "value", "line"]
        rows = [self._table_row(move) for move in self.moves[:moves]]
        filled = [column for column in range(len(header)) if any(row[column] for row in rows)]
        if not filled:
            return ""
        return table_text([[row[column] for column in filled] for row in [header, *rows]])

    def text(self, color: bool) -> str:
        """The heat map beside the table, with or without ANSI colours."""
        board = [*self._scene.text(color).splitlines(), self._legend]
        board_width = max(map(_screen_width, board))
        lines = []
        for left, right in itertools.zip_longest(board, self.table().splitlines(), fillvalue=""):
            padding = " " * (board_width - _screen_width(left))
            lines.append(f"{left}{padding}   {right}".rstrip())
        return "\n".join(lines).rstrip() + "\n"

    def picture(self) -> Array:
        """The heat map as RGB, `(height, width, 3)` uint8. It needs the `render` extra."""
        return self._scene.picture()

    def __str__(self) -> str:
        return self.text(color=False).rstrip()

    __repr__ = __str__

    def to_stored(self) -> dict[str, object]:
        return super().to_stored() | {"moves": [dict(move) for move in self.moves]}

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self.moves = [Move(move) for move in fields["moves"]]

    def _table_row(self, move: Move) -> list[str]:
        prior = "" if math.isnan(move.prior) else f"{move.prior:.1%}"
        visits = f"{move.visits:,}" if move.visits else ""
        value = ("=" if move.proven else "") + value_text(move.value)
        line = " ".join(self._action_names[action] for action in move.line[1:_LINE_SHOWN])
        return [move.name, prior, visits, value, line]

    def _add_heat(self, scene: GridScene) -> str:
        """Show the most telling figure that the agent has on the board, and return its legend."""
        moves = self.moves
        total = sum(move.visits for move in moves)
        visits = {m.action: 100 * m.visits / total for m in moves if m.visits}
        priors = {m.action: 100 * m.prior for m in moves if m.prior >= _LEAST_PRIOR_SHOWN}
        values = {m.action: m.value for m in moves if not math.isnan(m.value)}
        if visits:
            scene.add_heat(visits, ".0f")
            return "On the board: % of visits"
        if priors:
            scene.add_heat(priors, ".0f")
            return "On the board: prior, %"
        scene.add_heat(values, ".3g")
        return "On the board: value" if values else ""


def _screen_width(line: str) -> int:
    return Text.from_ansi(line).cell_len


def value_text(value: float) -> str:
    """A value as tables show it. NaN is left blank."""
    if math.isnan(value):
        return ""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value + 0.0:+.3f}"  # Adding 0.0 turns -0.0 into 0.0.


def analyse(
    env: object, agent: object, *, seed: int | None = None, trust: bool = False
) -> Analysis:
    """Say what an agent makes of each legal move in an env's position, which stays as it is.

    :param env: An env of one game, in any form.
    :param agent: Anything that `agents.make` takes. An agent that has no figures for the moves
        only ranks its own move first.
    :param seed: As for `agents.make`.
    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    """
    inner = innermost(env)
    refuse_if_hidden(inner.engine.game, "analyse")
    inner.require_reset("analyse")
    if inner.engine.count != 1:
        raise ValueError(f"analyse takes one game, and this env has {inner.engine.count}")
    if inner.engine.over()[0]:
        raise ResetNeeded("the episode is over: there is no move to analyse")
    player = registry.service("agent")(agent, env, seed, trust=trust)
    try:
        return analysis_of(inner.engine, player)
    finally:
        if player is not agent:
            player.close()


def analysis_of(engine: Engine[Game], agent: Agent, also: int | None = None) -> Analysis:
    """`analyse`, for a game that may be over. `also` is as for `Agent.assess`."""
    refuse_if_hidden(engine.game, "analyse")
    if engine.over()[0]:
        return Analysis(engine, [])
    seeds = agent.sample_seeds(1)
    if isinstance(agent, CallableAgent) and is_pair(agent.call(engine, engine.every_game)):
        # The function gives logits and values, which say more than its move does.
        agent = EvaluatorAgent(Evaluator(cast("Evaluate", agent.policy)))
    return Analysis(engine, agent.assess(engine, seeds, also))
