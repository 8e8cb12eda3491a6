"""What an agent thinks of each move in a position, as figures and as a heat map."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from rich.text import Text

from grid_envs import registry
from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import innermost
from grid_envs.core.players.agent import Agent, CallableAgent, Finding
from grid_envs.core.players.evaluator import Evaluator, is_pair
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.display.grid import GridScene
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.support.arrays import Array
from grid_envs.support.tables import table_text

_MOVES_SHOWN, _LINE_SHOWN = 9, 6


class Move(dict[str, Any]):
    """One entry of `Analysis.moves`. Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"a move has no {name!r}")
        return self[name]


class Analysis:
    """What `analyse` returns. Printing it gives a heat map of the board beside a table.

    :ivar moves: For each legal move, best first: its `action` and `name`; the `prior` that the
        model gave it; its `visits`; its `value`, which is the mover's return; whether that is
        `proven`; and the expected `line` of actions, which begins with its own. A prior or value
        that the agent doesn't have is NaN.
    :ivar seat: The seat to move.
    """

    def __init__(self, engine: Engine[Any], findings: list[Finding]) -> None:
        self.seat, self._name = int(engine.turns()[0]), engine.game.action_name
        legal = np.flatnonzero(engine.masks(engine.every_game)[0] & ~engine.over()).tolist()
        known = {finding.action: finding for finding in findings}
        known |= {action: Finding(action) for action in legal if action not in known}
        self.moves = [
            Move(each._asdict(), name=self._name(action), line=list(each.line or [action]))
            for action, each in known.items()
        ]
        self._scene, self._legend = engine.plain_scene(0), ""
        if isinstance(self._scene, GridScene) and self._scene.cell_of:
            self._legend = self._add_heat(self._scene)

    def table(self, moves: int = _MOVES_SHOWN) -> str:
        """The best moves as text. A proven value has an = before it."""
        rows = [["move", "prior", "visits", "value", "line"]]
        for move in self.moves[:moves]:
            prior = "" if math.isnan(move.prior) else f"{move.prior:.1%}"
            value = "=" * move.proven + value_text(move.value)
            line = " ".join(map(self._name, move.line[1:_LINE_SHOWN]))
            rows.append([move.name, prior, f"{move.visits:,}" if move.visits else "", value, line])
        columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
        return table_text([list(row) for row in zip(*columns, strict=True)]) if columns else ""

    def text(self, color: bool) -> str:
        """The heat map beside the table, with or without ANSI colours."""
        board = [*self._scene.text(color).splitlines(), self._legend]
        widths = [Text.from_ansi(line).cell_len for line in board]
        padded = (
            line + " " * (max(widths) - width) for line, width in zip(board, widths, strict=True)
        )
        pairs = itertools.zip_longest(padded, self.table().splitlines())
        lines = (f"{left or ' ' * max(widths)}   {right or ''}".rstrip() for left, right in pairs)
        return "\n".join(lines).rstrip() + "\n"

    def picture(self) -> Array:
        """The heat map as RGB, `(height, width, 3)` uint8. It needs the `render` extra."""
        return self._scene.picture()

    def __str__(self) -> str:
        return self.text(color=False).rstrip()

    __repr__ = __str__

    def _add_heat(self, scene: GridScene) -> str:
        """Draw the most telling figure that the agent has, and say which that is."""
        total = sum(move.visits for move in self.moves)
        figures = {
            "% of visits": {m.action: 100 * m.visits / total for m in self.moves if m.visits},
            "prior, %": {m.action: 100 * m.prior for m in self.moves if m.prior >= 0.005},
            "value": {m.action: m.value for m in self.moves if not math.isnan(m.value)},
        }
        name = next((name for name, amounts in figures.items() if amounts), "value")
        scene.add_heat(figures[name], ".3g" if name == "value" else ".0f")
        return f"On the board: {name}" if figures[name] else ""


def value_text(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0.0:+.3f}"


def analyse(
    env: object, agent: object, *, seed: int | None = None, trust: bool = False
) -> Analysis:
    """Say what an agent makes of each legal move in an env's position, which stays as it is.

    :param env: An env of one game, in any form.
    :param agent: Anything that `agents.make` takes. One that can't say more ranks its move first.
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


def analysis_of(engine: Engine[Any], agent: Agent, also: int | None = None) -> Analysis:
    """`analyse`, for a game that may be over. `also` is as for `Agent.assess`."""
    refuse_if_hidden(engine.game, "analyse")
    if engine.over()[0]:
        return Analysis(engine, [])
    seeds = agent.sample_seeds(1)
    if isinstance(agent, CallableAgent) and is_pair(agent.call(engine, engine.every_game)):
        agent = EvaluatorAgent(Evaluator(agent.policy))
    return Analysis(engine, agent.assess(engine, seeds, also))
